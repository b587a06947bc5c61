"""Finds the session that calls a stdio server, so that `auto` means that session's project."""

import copy
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from .. import catalog
from ..core import times
from ..projects import repositories, worktrees
from ..projects.projects import AUTO
from ..storage.sqlfiles import sql
from ..store import MemoryStore
from . import events, hooks, mcp_hooks

_RECENT_SECONDS = 3_600  # a session that is this much older than the latest counts as over
_MOST_SESSIONS = 200


class _Session(NamedTuple):
    name: str | None
    folder: Path
    seen_at: str


class Callers:
    """Works out which session made a tool call, so that `auto` means that session's project."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        # These are the sessions whose hooks this server answered, the latest first.
        self._served: list[_Session] = []
        self._since = times.to_text(time.time() - _RECENT_SECONDS)
        self._is_in_repository = bool(repositories.holding(Path.cwd()))

    def answer_hook(
        self, store: MemoryStore, arguments: Mapping[str, object], meta: Mapping[str, object]
    ) -> str:
        """Answer as `mcp_hooks.answer` does, and remember the session's folder."""
        client, given = mcp_hooks.event_of(arguments, meta)
        if client in events.EVENTS and (event := events.parse(client, given)).folder:
            name, now = event.subagent or event.session, times.to_text(time.time())
            latest = _Session(name, hooks.session_folder(event), now)
            with self._lock:
                others = [session for session in self._served if session.name != name]
                self._served = [latest, *others][:_MOST_SESSIONS]
        return mcp_hooks.answer(store, arguments, meta, project=AUTO)

    @contextmanager
    def calling(
        self, store: MemoryStore, client: str, meta: Mapping[str, object]
    ) -> Iterator[tuple[MemoryStore, bool]]:
        """Yield the store with the caller's project as its default, and whether that is a guess."""
        sessions, is_ours = self._candidates(store, client, meta)
        if not sessions:
            yield store, False
            return
        projects = {f: store.project_of(f) for f in dict.fromkeys(s.folder for s in sessions)}
        folder = sessions[0].folder
        if not is_ours:  # a session in the server's own folder is the likeliest to have started it
            folder = next((f for f in projects if projects[f] == store.project), folder)
        view = copy.copy(store)
        view.project = projects[folder]
        view._scope = replace(store._scope, default_project=view.project)
        if view.project != store.project:
            view.project_warning = None  # The warning is about the server's own folder.
        is_guess = len(set(projects.values())) > 1 or not (is_ours or view.project == store.project)
        with worktrees.working_in(folder):
            yield view, is_guess

    def _candidates(
        self, store: MemoryStore, client: str, meta: Mapping[str, object]
    ) -> tuple[list[_Session], bool]:
        """Return the possible callers, latest first, and whether they surely use this server."""
        named = (
            meta.get(route.thread_key) for route in mcp_hooks.ROUTES.values() if route.thread_key
        )
        thread = next((name for name in named if name and isinstance(name, str)), None)
        known = self._served
        if thread and (found := [session for session in known if session.name == thread]):
            return found, True
        # A client that starts a server in a repository starts another for each other repository.
        if not thread and (known or self._is_in_repository):
            return _recent(known), True
        with store._database.read() as connection:
            values = {"since": self._since, "session": thread}
            rows = list(connection.execute(sql("sessions.reported"), values))
        caller = catalog.greeting_as(client)
        reported = [
            _Session(name, Path(folder), seen_at)
            for name, its_client, folder, seen_at in rows
            if not caller or its_client == caller.name
        ]
        if found := [session for session in reported if session.name == thread]:
            return found, True
        if known or self._is_in_repository:
            return _recent(known), True
        return _recent(reported), False


def _recent(sessions: list[_Session]) -> list[_Session]:
    if not sessions:
        return []
    latest = datetime.fromisoformat(sessions[0].seen_at).timestamp()
    return [s for s in sessions if s.seen_at >= times.to_text(latest - _RECENT_SECONDS)]
