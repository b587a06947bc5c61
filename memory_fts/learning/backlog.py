"""Finds the finished sessions that `learn` has not read, and groups their digests into requests."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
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
from . import digest, providers
from .digest import Digest, Session

REQUEST_CHARACTERS = 120_000  # of digests; large, so that the model sees what recurs
_IDLE_SECONDS = 15 * 60  # a session that is idle for this long counts as finished


class Part(NamedTuple):
    """The unread part of one session."""

    session: Session
    path: Path
    stamp: str  # the file's size and time, so that an unchanged file need not be read
    start: int
    digest: Digest


class Batch(NamedTuple):
    """What one request holds: sessions of one project, client and provider, oldest first."""

    project: str | None
    client: str
    parts: list[Part]


class Wanted(NamedTuple):
    """Which sessions a run is for."""

    path: Path | None  # None for the clients' own folders
    held_in: str | None  # only sessions that were held in this project
    project: str | None  # where their memories go, instead of each session's own project
    clients: tuple[str, ...] | None = None
    retry_undone: bool = True
    asks_clients: bool = False  # each session goes to its own client, not to the user's command


class Backlog(NamedTuple):
    batches: list[Batch]
    empty: list[Part]  # parts with nothing to send, which are only marked as read
    skipped: dict[str, int]  # how many sessions are left out, by the reason


def gather(
    database: Database, wanted: Wanted, most_requests: int, now: float, progress: Progress
) -> Backlog:
    """Digest the latest unread sessions, and group them into at most `most_requests` batches."""
    project_of = cache(lambda folder, remote: projects.of_folder(database, folder, remote=remote))
    is_off = cache(lambda project: projects.is_off(database, project, None))
    skipped: Counter[str] = Counter()
    empty: list[Part] = []
    groups: defaultdict[tuple[str | None, str, str], list[list[Part]]] = defaultdict(list)
    paths = sorted(_transcripts(wanted), key=other_databases.changed, reverse=True)
    for done, path in enumerate(paths):
        progress("Reading sessions", done, len(paths))
        if not (session := digest.peek(path)) or session.client not in (
            wanted.clients or catalog.CLIENTS
        ):
            continue
        held_in = project_of(session.folder, session.remote) if session.folder else None
        if wanted.held_in not in (None, held_in):
            continue
        project = wanted.project or held_in
        batches = groups[project, session.client, session.provider]
        is_full = sum(map(len, groups.values())) >= most_requests
        if session.is_scripted:
            skipped["that a script ran"] += 1
        elif is_off(held_in) or is_off(project):
            skipped["in a project that is off"] += 1
        else:
            part = _unread(database, session, path, wanted, now, skipped.update)
            if part and not part.digest.lines:
                empty.append(part)
            elif part and batches and _size([*batches[-1], part]) <= REQUEST_CHARACTERS:
                batches[-1].append(part)
            elif part and not is_full:
                batches.append([part])
            elif part:
                skipped["left for the next run"] += 1
    found = [
        Batch(project, client, sorted(parts, key=_started))
        for (project, client, _), batches in groups.items()
        for parts in batches
    ]
    return Backlog(sorted(found, key=lambda batch: _started(batch.parts[0])), empty, dict(skipped))


def _transcripts(wanted: Wanted) -> Iterator[Path]:
    if wanted.path and not wanted.path.exists():
        raise InvalidInputError(f"{wanted.path} does not exist.")
    if wanted.path and wanted.path.is_file() and not any(digest.find(wanted.path)):
        raise InvalidInputError(f"{wanted.path} is not a transcript of a client that we can read.")
    if wanted.path:
        yield from digest.find(wanted.path.absolute())
        return
    for keeps in filter(None, (client.keeps for client in catalog.CLIENTS.values())):
        for pattern in keeps.transcripts:
            for file in keeps.folder().glob(pattern):
                yield from other_databases.sessions_in(file)


def _unread(
    database: Database,
    session: Session,
    path: Path,
    wanted: Wanted,
    now: float,
    skip: Callable[[Iterable[str]], None],
) -> Part | None:
    changed_at, stamp = other_databases.changed(path)
    with database.read() as connection:
        asked = {"session": session.name, "name": os.fsencode(path.name)}
        start, last_stamp, is_undone, is_off = connection.execute(sql("learning.read"), asked).get
    if is_off:
        skip(["held with MEMORY_OFF"])
    if is_off or stamp == last_stamp or (is_undone and not wanted.retry_undone):
        return None
    try:
        if not (wanted.path and wanted.path.is_file()) and _is_running(path, changed_at, now):
            skip(["still running"])
            return None
        if wanted.asks_clients and (obstacle := providers.obstacle(session)):
            skip([obstacle])
            return None
        found = read_digest(database, path, start)
    except (InvalidInputError, OSError):
        skip(["that could not be read"])
        return None
    if wanted.asks_clients and found.providers - {session.provider}:
        skip([providers.CHANGED])
        return None
    if not found.is_complete:  # a very long session is read a piece at a time
        skip(["read only in part, for now"])
    return Part(session, path, stamp if found.is_complete else "", start, found)


def _is_running(path: Path, changed_at: float, now: float) -> bool:
    """Tell whether both the file and its last event are recent, as a copied file's event is not."""
    since = now - _IDLE_SECONDS
    if changed_at <= since:
        return False
    last_time = digest.read(path, end=0).last_time
    return last_time is None or last_time > times.to_text(since)


def read_digest(database: Database, path: Path, start: int, end: int | None = None) -> Digest:
    """Digest a transcript without the turns that were imported and then erased."""
    with database.read() as connection:
        erased = {
            name for (name,) in connection.execute(sql("learning.erased_turns"), (TURN_PREFIX,))
        }
    return digest.read(path, start, end, (lambda ids: bool(erased & {*ids})) if erased else None)


def _size(parts: list[Part]) -> int:
    return sum(len(line.text) for part in parts for line in part.digest.lines)


def _started(part: Part) -> str:
    return part.digest.lines[0].time or ""
