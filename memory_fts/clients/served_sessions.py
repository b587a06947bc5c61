"""Answers hooks inside a running server, and finds the project from which each call comes.

One server may serve sessions in several folders, and a tool call does not name its folder. So the
server goes by the folders that the sessions' hooks have reported.
"""

import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from .. import catalog
from ..core import fields, times
from ..hooks.agent import Agent
from ..projects import repositories, worktrees
from ..projects.projects import AUTO
from ..storage.sqlfiles import sql
from ..store import MemoryStore, responder_for, with_default_project
from . import events, hooks, loaded_files

_RECENT_SECONDS = 3_600  # A session that is this much older than the latest counts as over.
_MOST_SESSIONS = 200


class _Session(NamedTuple):
    name: str | None  # the id of the session or subagent
    folder: Path
    seen_at: float


class ServedSessions:
    """The sessions that use one server.

    :param project: The project for hooks. With `auto`, each hook and tool call gets the project of
        its session's folder.
    :param is_remote: The clients connect over HTTP, so their files are not on this machine.
    """

    def __init__(self, project: str | None = None, *, is_remote: bool = False) -> None:
        self._project, self._is_remote = project, is_remote
        self._lock = threading.Lock()
        self._served: list[_Session] = []  # those whose hooks this server answered, latest first
        self._since = times.to_text(time.time() - _RECENT_SECONDS)
        self._is_in_repository = project == AUTO and bool(repositories.holding(Path.cwd()))

    def agent(self, store: MemoryStore, name: str, headers: Mapping[str, str]) -> Agent | None:
        """Describe a connecting client's agent, so that the handshake can give it rules and titles.

        Return None if a hook gives those when the session starts. `name` is the client's name in
        the handshake.
        """
        client = catalog.by_handshake_name(name)
        if headers.get(catalog.START_HEADER) == "hook":
            return None
        if client and not self._is_remote:
            from . import checking  # This loads tomlkit, which would slow every server's start.

            if checking.has_start_hook(client, store.path):
                return None
        folder = None if self._is_remote else Path.cwd()
        return Agent(
            local_folder=folder,
            loaded=loaded_files.patterns(client, folder) if client else (),
            # The agent is not asked to cite notes, since there may be no hook to read its answer.
            is_scripted=True,
            most_characters=client.most_instructions if client else None,
        )

    def answer_hook(
        self,
        store: MemoryStore,
        given: Mapping[str, object],
        meta: Mapping[str, object],
        is_off: bool,
    ) -> str:
        """Answer a call of the tool `hook` with what `memory-fts hook CLIENT` would print."""
        client, is_local = str(given.get("client")), not store.is_restricted
        event = events.parse(client, given.get("event"), is_local=is_local, thread=_thread(meta))
        if self._project == AUTO and event.folder:
            name = event.subagent or event.session
            latest = _Session(name, hooks.session_folder(event), time.time())
            with self._lock:
                others = [session for session in self._served if session.name != name]
                self._served = [latest, *others][:_MOST_SESSIONS]
        capture = given.get("capture") is True
        return hooks.answer(store, event, self._project, capture, is_off=is_off)

    @contextmanager
    def calling(
        self, store: MemoryStore, name: str, meta: Mapping[str, object]
    ) -> Iterator[tuple[MemoryStore, bool]]:
        """Yield the store with the caller's project as its default, and whether that is a guess."""
        sessions, is_served = self._possible_callers(store, name, _thread(meta))
        if not sessions:
            yield store, False
            return
        projects = {f: store.project_of(f) for f in dict.fromkeys(s.folder for s in sessions)}
        folder = sessions[0].folder
        if not is_served:
            # A session in the server's own project is the likeliest to have started it.
            folder = next((f for f in projects if projects[f] == store.project), folder)
        view = with_default_project(store, projects[folder])
        is_plausible = is_served or view.project == store.project
        is_guess = len(set(projects.values())) > 1 or not is_plausible
        with worktrees.working_in(folder):
            yield view, is_guess

    def _possible_callers(
        self, store: MemoryStore, name: str, thread: str | None
    ) -> tuple[list[_Session], bool]:
        """List the sessions that may have made a call, the latest first.

        Also return whether they are known to use this server, and not another on the same store.
        """
        if self._project != AUTO:
            return [], False
        if thread:
            named = [s for s in self._served if s.name == thread]
            named = named or [s for s in self._reported(store, name, thread) if s.name == thread]
            if named:
                return named, True
        # A client that starts a server in a repository starts another for each other repository.
        is_served = bool(self._served or self._is_in_repository)
        sessions = self._served if is_served else self._reported(store, name, thread)
        return [
            s for s in sessions if s.seen_at >= sessions[0].seen_at - _RECENT_SECONDS
        ], is_served

    def _reported(self, store: MemoryStore, name: str, thread: str | None) -> list[_Session]:
        """List the client's sessions that its hook commands have recorded in the database.

        Those hooks ran in their own processes, so a session may belong to another server on this
        store.
        """
        client = catalog.by_handshake_name(name)
        database = responder_for(store, Agent(), fields.NO_PROJECT).access.database
        with database.read() as connection:
            values = {"since": self._since, "session": thread}
            rows = list(connection.execute(sql("sessions.reported"), values))
        return [
            _Session(session, Path(folder), datetime.fromisoformat(seen_at).timestamp())
            for session, its_client, folder, seen_at in rows
            if not client or its_client == client.name
        ]


def _thread(meta: Mapping[str, object]) -> str | None:
    """Return the id of the session or subagent, if the client puts one in a call's `_meta`."""
    named = (
        meta.get(client.thread_key) for client in catalog.CLIENTS.values() if client.thread_key
    )
    return next((name for name in named if name and isinstance(name, str)), None)
