"""Answers a client's hook."""

import json
import os
import sys
import threading
import traceback
from collections.abc import Mapping
from pathlib import Path

from .. import settings
from ..model import fields
from ..model.errors import InvalidInputError, MemoryFtsError
from ..projects import repositories
from ..projects.projects import AUTO
from ..sessions import triggers
from ..storage import hook_log
from ..store import MemoryStore
from . import activity, events
from .events import Event, Moment

SECONDS = 8  # then a hook gives up, well before its client would
_MOST_BYTES = 32_000_000


def hook(
    store: MemoryStore,
    client: str,
    event: Mapping[str, object],
    *,
    project: str | None = None,
    capture: bool = False,
) -> str:
    """What to print for one event of a client: JSON in its shape, or "".

    :param store: The memories.
    :param client: claude-code, codex, gemini, cursor or vscode.
    :param event: The object that the client sent.
    :param project: As in `recall`, but `auto` looks at the event's folder.
    :param capture: Leave a handoff, and ask the agent once to store what it learned.
    """
    return _answer(store, client, _parsed(client, event), project, capture)


def _parsed(client: str, event: object) -> Event:
    if client not in events.EVENTS:
        raise InvalidInputError(f"The client must be one of {', '.join(events.EVENTS)}.")
    if not isinstance(event, Mapping):
        raise InvalidInputError("The event is not a JSON object.")
    return events.parse(client, event)


def _is_ours(event: Event, capture: bool) -> bool:
    return event.moment is not None and (capture or event.moment not in events.CAPTURING)


def _folder(event: Event) -> Path:
    """An event's folder follows the agent's `cd`. Outside a repository, only the client can say
    which folder the session is about."""
    folder = Path(event.folder or ".").absolute()
    start = Path(os.environ.get("CLAUDE_PROJECT_DIR") or folder).absolute()
    return start if folder.is_relative_to(start) and not repositories.find(folder) else folder


def _trigger(event: Event) -> str:
    if event.moment is Moment.PROMPT:
        return triggers.of_prompt(event.text)
    return triggers.of_failure(event.command, event.text)


def _answer(
    store: MemoryStore, client: str, event: Event, project: str | None, capture: bool
) -> str:
    if not _is_ours(event, capture):
        return ""
    if project == AUTO:
        project = store.project_of(_folder(event))
    session, text = event.session, ""
    if event.moment is Moment.START:
        text = store.session_start(session, project=project, resumed=event.resumed)
    elif event.moment in (Moment.PROMPT, Moment.FAILURE):
        is_request = capture and event.moment is Moment.PROMPT
        text = store.session_notes(session, _trigger(event), project=project, capture=is_request)
    elif session and event.moment is Moment.COMPACTION:
        store.session_compacted(session)
    elif session and event.moment in events.CAPTURING and not event.continued:
        done = activity.read(event.transcript)
        text = store.session_reply(
            session,
            event.text or done.outcome,
            project=project,
            request=event.request or done.request,
            tool_calls=done.tool_calls,
            may_ask=event.moment is Moment.STOP and not done.stored,
        )
    return events.answer(client, event, text) if text else ""


def run(client: str, database: str | None, project: str | None, capture: bool) -> None:
    """Be the hook's process: read the event, print the answer, and end in time whatever happens."""

    def give_up() -> None:
        report(database, f"hook {client} gave up after {SECONDS} s.")
        os._exit(0)

    timer = threading.Timer(SECONDS, give_up)
    timer.daemon = True
    timer.start()
    try:
        event = _parsed(client, _read_event())
        if _is_ours(event, capture):
            project = settings.project(project)
            with MemoryStore(database, project=fields.NO_PROJECT) as store:
                if printed := _answer(store, client, event, project, capture):
                    os.write(sys.stdout.fileno(), f"{printed}\n".encode())
    except (MemoryFtsError, OSError) as error:
        report(database, f"hook {client}: {error}")
    except Exception as error:  # its message might quote a prompt or a memory
        place = traceback.extract_tb(error.__traceback__)[-1]
        where = f"{Path(place.filename).name}:{place.lineno}"
        report(database, f"hook {client}: {type(error).__name__} at {where}.")
    finally:
        timer.cancel()


def _read_event() -> object:
    raw = sys.stdin.buffer.read(_MOST_BYTES + 1)
    if len(raw) > _MOST_BYTES:
        raise InvalidInputError(f"The event is larger than {_MOST_BYTES:,} bytes.")
    try:
        # PowerShell may send a byte order mark, or UTF-16.
        return json.loads(raw.decode(json.detect_encoding(raw), "replace"))
    except (ValueError, RecursionError):
        raise InvalidInputError("Its input is not JSON.") from None


def report(database: str | None, reason: str) -> None:
    """Leave the reason for `doctor`. A person who tries the hook in a terminal sees it too."""
    try:
        path = settings.database_path(database)
    except (MemoryFtsError, OSError):
        path = Path(os.devnull, "memory.db")  # nothing can be written beside this
    hook_log.record(path, reason)
    if sys.stderr and sys.stderr.isatty():
        print(reason, file=sys.stderr)
