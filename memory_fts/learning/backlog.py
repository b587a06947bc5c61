"""Finds the finished sessions that `learn` has not read, and groups their digests into requests."""

import os
from collections import Counter
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from .. import catalog
from ..core import times
from ..core.errors import InvalidInputError
from ..core.results import Progress
from ..importing.entries import TURN_PREFIX
from ..importing.formats import other_databases
from ..projects import projects
from ..storage.database import Database
from ..storage.sqlfiles import sql
from . import digest, model_command
from .digest import Digest, Session

REQUEST_CHARACTERS = 120_000  # of digests; large, so that the model sees what recurs
_MOST_REQUESTS = 5  # in one run
_IDLE_SECONDS = 15 * 60  # a session that is idle for this long counts as finished
_LEFT = "left for the next run to look at"


class Part(NamedTuple):
    """The unread part of one session."""

    session: Session
    path: Path
    stamp: str  # the file's size and time, so that an unchanged file need not be read
    start: int
    digest: Digest


class Batch(NamedTuple):
    """The sessions sent to the model in one request, oldest first, and their memories' project."""

    project: str | None
    parts: list[Part]


class Wanted(NamedTuple):
    """The options that select which sessions a run of `learn` reads, and where its memories go."""

    path: Path | None  # None for the clients' own folders
    held_in: str | None  # only sessions that were held in this project
    project: str | None  # where their memories go, instead of each session's own project
    clients: tuple[str, ...] | None = None
    retry_undone: bool = True
    asks_clients: bool = False  # each session goes to its own client, not to the user's command


class Backlog:
    """The latest unread sessions, digested and grouped into the requests of one run."""

    def __init__(self, database: Database, wanted: Wanted, now: float, progress: Progress) -> None:
        self.batches: list[Batch] = []  # oldest first
        self.empty: list[Part] = []  # parts with nothing to send, which are only marked as read
        self.skipped = Counter[str]()  # how many sessions are left out, by the reason
        self._database, self._wanted, self._now = database, wanted, now
        self._erased = erased_turns(database)
        self._group(self._allowed_sessions(progress))

    def _group(self, sessions: Iterator[tuple[Path, Session, str | None]]) -> None:
        """Group the sessions into requests, each for one project, client and provider."""
        filling: dict[object, Batch] = {}
        full: set[object] = set()  # These groups take no more sessions, so none is digested.
        for path, session, project in sessions:
            group = (project, session.client, session.provider)
            batch, is_capped = filling.get(group), len(self.batches) >= _MOST_REQUESTS
            if is_capped and not batch:
                full.add(group)
            part = self._unread(path, session, has_room=group not in full)
            if part is None:
                continue
            if isinstance(part, str):
                self.skipped[part] += 1
            elif not part.digest.lines:
                self.empty.append(part)
            elif batch and _size([*batch.parts, part]) <= REQUEST_CHARACTERS:
                batch.parts.append(part)
            elif is_capped:
                full.add(group)
                self.skipped[_LEFT] += 1
            else:
                filling[group] = Batch(project, [part])
                self.batches.append(filling[group])
        for batch in self.batches:
            batch.parts.sort(key=_started)
        self.batches.sort(key=lambda batch: _started(batch.parts[0]))

    def _allowed_sessions(self, progress: Progress) -> Iterator[tuple[Path, Session, str | None]]:
        """Yield (path, session, project for its memories) for each selected session, latest first.

        Sessions that a script ran are skipped, and so are those of a project where memory is off.
        """
        database, wanted = self._database, self._wanted
        project_at = cache(lambda folder, url: projects.of_folder(database, folder, remote=url))
        is_off = cache(lambda project: projects.is_off(database, project, None))
        paths = sorted(_transcripts(wanted.path), key=other_databases.changed, reverse=True)
        for done, path in enumerate(paths):
            progress("Reading sessions", done, len(paths))
            session = digest.peek(path)
            if not session or session.client not in (wanted.clients or catalog.CLIENTS):
                continue
            held_in = project_at(session.folder, session.remote) if session.folder else None
            if wanted.held_in not in (None, held_in):
                continue
            if session.is_scripted:
                self.skipped["that a script ran"] += 1
            elif is_off(held_in) or is_off(wanted.project or held_in):
                self.skipped["in a project that is off"] += 1
            else:
                yield path, session, wanted.project or held_in

    def _unread(self, path: Path, session: Session, *, has_room: bool) -> Part | str | None:
        """Return a session's new part, or the reason to skip it, or None if it has been read."""
        changed_at, stamp = other_databases.changed(path)
        with self._database.read() as connection:
            asked = {"session": session.name, "name": os.fsencode(path.name)}
            row = connection.execute(sql("learning.read"), asked).get
        start, last_stamp, is_undone, is_off, is_forgotten = row
        if is_off:
            return "held with MEMORY_OFF"
        if stamp == last_stamp or (is_undone and not self._wanted.retry_undone):
            return None
        is_named = self._wanted.path and self._wanted.path.is_file()
        if is_forgotten and not is_named:
            return "that you forgot or erased"
        if self._wanted.asks_clients and (obstacle := model_command.obstacle(session)):
            return obstacle
        if not has_room:
            return _LEFT
        try:
            found = digest.read(path, start, erased=self._erased)
        except (InvalidInputError, OSError):
            return "that could not be read"
        # A copied file is new too, so its last event must also be recent.
        since = self._now - _IDLE_SECONDS
        is_recent = not found.last_time or found.last_time > times.to_text(since)
        if changed_at > since and is_recent and not is_named:
            return "still running"
        if self._wanted.asks_clients and found.providers - {session.provider}:
            return model_command.CHANGED_PROVIDER
        if not found.is_complete:  # A very long session is read a piece at a time.
            self.skipped["read only in part, for now"] += 1
        return Part(session, path, stamp if found.is_complete else "", start, found)


def erased_turns(database: Database) -> set[str]:
    """Return the ids of imported messages that were later erased, so that no model is sent them."""
    with database.read() as connection:
        return {
            name for (name,) in connection.execute(sql("learning.erased_turns"), (TURN_PREFIX,))
        }


def _transcripts(path: Path | None) -> list[Path]:
    """List the transcripts at or under a path, or without one those in the clients' folders."""
    if not path:
        kept = filter(None, (client.history for client in catalog.CLIENTS.values()))
        files = (f for one in kept for glob in one.transcripts for f in one.folder().glob(glob))
        return [session for file in files for session in other_databases.sessions_in(file)]
    if not path.exists():
        raise InvalidInputError(f"{path} does not exist.")
    found = list(digest.find(path.absolute()))
    if path.is_file() and not found:
        raise InvalidInputError(f"{path} is not a transcript of a client that we can read.")
    return found


def _size(parts: list[Part]) -> int:
    return sum(len(line.text) for part in parts for line in part.digest.lines)


def _started(part: Part) -> str:
    return part.digest.lines[0].time or ""
