"""Answers a client's hook events with the memories that its agent should see."""

import json
import os
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from .. import settings
from ..catalog import CLIENTS, Client, Moment
from ..core import fields, records
from ..core.errors import InvalidInputError, MemoryFtsError, StorageError
from ..hooks import query_extraction, store_suggestions
from ..hooks.agent import Agent
from ..hooks.notes import NOTHING, Notes, joined
from ..hooks.responder import Responder, users_words
from ..memories import activity
from ..projects import repositories
from ..projects.projects import AUTO
from ..storage import hook_log
from ..store import MemoryStore, responder_for
from . import events, loaded_files, transcript_tail
from .events import Event

SECONDS = 8  # A hook gives up after this time, well before its client's timeout.
_MOST_BYTES = 32_000_000
_LONGEST_REASON = 300


def hook(
    store: MemoryStore,
    client: str,
    event: Mapping[str, object],
    *,
    project: str | None = None,
    capture: bool = False,
) -> str:
    """Return the answer to one event: JSON in the client's format, or "".

    :param store: The memories. For a restricted view, no folder or transcript is read.
    :param client: claude-code, codex, copilot, cursor, gemini, opencode, pi or vscode.
    :param event: The object that the client sent.
    :param project: As in `recall`, but `auto` looks at the event's folder.
    :param capture: Leave a handoff, and ask the agent once to store what it learned.
    """
    return answer(
        store, events.parse(client, event, is_local=not store.is_restricted), project, capture
    )


def trial_responder(
    store: MemoryStore, client: str, project: str, folder: Path | None
) -> Responder:
    """Return the `Responder` for a simulated new session, to preview what hooks would say."""
    event = events.parse(client, {"hook_event_name": "trial", "cwd": folder and str(folder)})
    return responder_for(store, _agent(event, is_local=True), project)


def session_folder(event: Event) -> Path:
    """Return the folder that decides the session's project.

    An event's folder follows the agent's `cd`. So outside a repository, the folder in which Claude
    Code started is used if it contains the event's folder.
    """
    folder = Path(event.folder or ".").absolute()
    start = Path(os.environ.get("CLAUDE_PROJECT_DIR") or folder).absolute()
    return start if folder.is_relative_to(start) and not repositories.find(folder) else folder


def _agent(event: Event, is_local: bool) -> Agent:
    """Describe the agent that caused an event: its session, its folder and its client's limits.

    Files are read only if `is_local`, which means that the agent runs on this machine.
    """
    working = session_folder(event) if event.folder and is_local else None
    worktree = working and (repositories.worktree(working) or working)
    agent = Agent(
        session=event.session,
        subagent=event.subagent,
        folder=str(worktree) if worktree else event.folder,
        local_folder=worktree,
        loaded=loaded_files.patterns(event.client, working),
        is_scripted=is_local and transcript_tail.is_scripted(event.client.name, event.transcript),
        position=transcript_tail.size(event.transcript),
        most_characters=event.client.most_characters,
        working_folder=event.folder,
    )
    if event.moment is Moment.SUBAGENT and not event.subagent:
        # A subagent without an id must not be recorded as its parent session.
        return agent._replace(session=None, subagent="unnamed")
    return agent


def answer(
    store: MemoryStore,
    event: Event,
    project: str | None,
    capture: bool,
    *,
    is_process: bool = False,
    is_off: bool = False,
) -> str:
    """Answer a parsed event, as `hook` does.

    :param is_process: The hook runs as a command, and not in the client's server.
    :param is_off: A remote client has set MEMORY_OFF. It gets no answer, and its session is marked
        so that its transcript is never imported.
    """
    if not event.moment:
        return ""
    if is_off or settings.is_off():
        responder_for(store, Agent(event.session), fields.NO_PROJECT).exclude_from_history()
        return ""
    is_local, client = not store.is_restricted, event.client
    is_auto = project == AUTO and is_local
    if is_auto:
        project = store.project_of(session_folder(event))
    agent, news = _agent(event, is_local), ""
    if event.moment is Moment.START and is_local:
        is_unattended = agent.is_scripted or agent.subagent
        is_interactive = not (is_unattended or responder_for(store, agent, project).is_off)
        try:
            if is_interactive and client.shows_messages:
                news = store.take_learning_news()
            store.follow(learn=client.name if is_interactive else None)
        except (StorageError, OSError) as error:
            # The start must be given even if the disk is full.
            hook_log.record(store.path, f"The followed notes could not be read in. {error}")
    responder = responder_for(store, agent, project)
    activity.expire(responder.access.database, responder.now)  # A server may run for months.
    notes = _respond(responder, event, capture)
    is_users_turn = not event.subagent and event.moment in (Moment.START, Moment.PROMPT)
    if is_process and is_auto and is_users_turn:
        # The client's server is another process, and learns the session's folder from the store.
        with responder.locked_state() as state:
            state.client = client.name
    message = "\n".join(filter(None, [notes.summary, news]))
    return events.answer(event, notes.text, "" if event.moment is Moment.SUBAGENT else message)


def _respond(responder: Responder, event: Event, capture: bool) -> Notes:
    """Pass an event to the responder, and return the text for the agent."""
    if event.moment in (Moment.START, Moment.SUBAGENT):
        return _start(responder, event)
    if event.moment is Moment.COMPACTION:
        responder.defer_start(again=True)
        return NOTHING
    if event.moment in events.CAPTURING:
        return _replied(responder, event, capture)
    is_prompt = event.moment is Moment.PROMPT
    # Some clients run no hook after a command that succeeds, so the transcript must show that.
    steps = []
    if is_prompt or store_suggestions.awaits_success(responder):
        steps = transcript_tail.read(event.transcript, transcript_tail.LATEST_BYTES).steps
    responder.observe([*steps, event.step])
    store_suggestions.follow(responder, steps, event.step, capture=capture)
    if is_prompt:
        if _running_client(event.client).prompt_races_start or event.client.prompt_races_start:
            responder.defer_start(again=False)
        if capture and not event.subagent:
            responder.note_request(users_words(event.text))
        notes = responder.notes_for(query_extraction.from_prompt(event.text))
    elif event.moment is Moment.FAILURE:
        notes = responder.notes_for(query_extraction.from_failure(event.step.command, event.text))
    else:
        notes = responder.notes_on_files(event.files)
    return joined(notes, Notes(store_suggestions.suggestion(responder), []))


def _replied(responder: Responder, event: Event, capture: bool) -> Notes:
    """Handle the end of the agent's reply: record which of the given memories it used.

    With `capture`, also save a handoff (a summary for the next session), and perhaps return a
    reminder to store what was learned.
    """
    done = transcript_tail.read(event.transcript, of_subagent=bool(event.subagent))
    responder.observe([*done.steps, event.step])
    store_suggestions.follow(responder, done.steps, event.step, capture=capture)
    if not capture or event.continued or event.subagent:
        return NOTHING
    # The reminder causes another turn, which replaces the agent's answer. A remote server cannot
    # tell whether a script reads that answer, so it never reminds.
    may_ask = event.moment is Moment.STOP and not responder.access.holder
    reminder = responder.replied(
        event.text or done.outcome,
        users_words(event.request) or done.request,
        done.tool_calls,
        done.steps,
        may_ask=may_ask and not done.stored,
    )
    return Notes(reminder, [])


def _start(responder: Responder, event: Event) -> Notes:
    """Return the rules and memory titles with which an agent begins, or begins anew.

    For a client that gets them with the first prompt instead, note that they are due and return
    nothing.
    """
    # A client that also runs another's hooks reports one startup twice, and gets one start. But if
    # the same hook sees two startups, a new session has reused the id and needs its own.
    idempotency_key = f"startup for {event.set_up_for}" if event.source == "startup" else None
    again = event.source in ("clear", "compact") or responder.has_answered(idempotency_key)
    # A read-only store records no sessions, so a resumed one is assumed to have had its start.
    inherited = event.source == "fork" or (event.source == "resume" and responder.read_only)
    waits = event.client.starts_with_prompt and not inherited
    if waits and responder.defer_start(again=again or bool(idempotency_key)):
        return NOTHING
    return responder.start(again=again, inherited=inherited, idempotency_key=idempotency_key)


def run(client: str, database: str | None, project: str | None, capture: bool) -> None:
    """Run the `hook` command: read the event, print the answer, and always end in time."""

    def give_up() -> None:
        report(database, f"hook {client} gave up after {SECONDS} s.")
        os._exit(0)

    timer = threading.Timer(SECONDS, give_up)
    timer.daemon = True
    timer.start()
    event = None
    try:
        event = events.parse(client, _read_event())
        if event.moment and not _is_answered_by_another(client):
            project = settings.project(project)
            with MemoryStore(database, project=fields.NO_PROJECT) as store:
                _print(answer(store, event, project, capture, is_process=True))
    except Exception as error:
        report(database, f"hook {client}: {hook_log.reason_for(error)}")
        if event and event.moment is Moment.START and isinstance(error, MemoryFtsError | OSError):
            reason = records.opening(records.one_line(str(error)), _LONGEST_REASON)
            with suppress(OSError):
                _print(events.answer(event, "", f"Memory is off: {reason}"))
    finally:
        timer.cancel()


def _running_client(client: Client) -> Client:
    """Work out from the environment which client is really running this hook.

    That may not be `client`, since some clients also run the hooks that were set up for another.
    """
    if not (other := CLIENTS.get(client.shares_hooks_with)):
        return client
    marked, unmarked = (client, other) if client.own_variable else (other, client)
    return marked if marked.own_variable in os.environ else unmarked


def _is_answered_by_another(client: str) -> bool:
    """Tell whether to stay silent because this hook was run by a client with hooks of its own.

    Some clients also run the hooks that were set up for another, and would get each answer twice.
    """
    runner = _running_client(CLIENTS[client])
    return runner.name != client and bool((file := runner.files().hooks) and file.exists())


def _print(text: str) -> None:
    if text:
        os.write(sys.stdout.fileno(), f"{text}\n".encode())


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
    """Log a hook's failure for `doctor`, and print it too if stderr is a terminal."""
    try:
        path = settings.database_path(database)
    except (MemoryFtsError, OSError):
        path = Path(os.devnull, "memory.db")  # No log can be written beside this path.
    hook_log.record(path, reason)
    if sys.stderr and sys.stderr.isatty():
        print(reason, file=sys.stderr)
