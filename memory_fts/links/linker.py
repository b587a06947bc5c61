"""Saves, for each new memory, links to the earlier ones that it resembles.

Triggers put every new or edited memory in a backlog. A memory that is stored by itself is linked
at once, as is a small import. A server works through a large backlog in the background.
"""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

import apsw

from ..memories.filters import Filters
from ..model import records
from ..model.errors import StorageError
from ..model.results import Progress, Similar
from ..recall.engine import Engine
from ..storage.database import Database
from ..storage.sqlfiles import sql
from ..vectors import state
from . import candidates, resemblance
from .resemblance import Profile

SHOWN_LENGTH = 300  # characters of each text, for whoever judges a pair
SMALL_BACKLOG = 1_000  # memories, which take about a second to link

_MOST_LINKS = 3  # so that another is left when one has been settled
_NEAREST = 10
_BATCH = 200
_BACKGROUND_BATCH = 20
_IDLE_SECONDS = 0.2  # since the last recall, which background work would slow
_POLL_SECONDS = 1.0
_NO_TURNS = Filters(no_turns=True)


class _Compared(NamedTuple):
    score: float  # 0 for a near copy that is not likely enough for a link
    other: Profile
    is_later: bool


class Linker:
    def __init__(self, database: Database, engine: Engine, clock: Callable[[], float]) -> None:
        self._database = database
        self._engine = engine
        self._clock = clock
        self._closed = threading.Event()
        self._background: threading.Thread | None = None

    def link(self, memory_id: str, visible: Filters) -> list[Similar]:
        """Link a memory that was just written, and list the `visible` ones that it resembles."""
        # The memory is already saved, so a failure here must not look like a failure to store it.
        with suppress(StorageError):
            with self._database.read() as connection:
                seq = connection.execute(sql("memories.seq_of"), {"id": memory_id}).get
            compared = self._compare(seq)
            with self._database.write(_POLL_SECONDS) as connection:
                _save(connection, seq, compared)
                asked = visible.bindings(connection, self._clock()) | {
                    "id": memory_id,
                    "seqs": records.to_json([one.other.seq for one in compared]),
                    "most": _MOST_LINKS,
                }
                return [_similar(*row) for row in connection.execute(sql("links.similar"), asked)]
        return []

    def link_if_few(self) -> None:
        """Work off the backlog if it is small. A larger one is left to the background."""
        with suppress(StorageError):
            if 0 < self.waiting(SMALL_BACKLOG + 1) <= SMALL_BACKLOG:
                self.link_waiting()

    def link_waiting(self, most: int = -1, progress: Progress | None = None) -> None:
        """Work off the backlog, or about `most` of its newest memories."""
        total, done = self.waiting(most), 0
        while (most < 0 or done < most) and (linked := self._link_batch(_BATCH)):
            done += linked
            if progress:
                progress("Comparing memories", min(done, total), total)
            self._database.let_others_write()

    def waiting(self, most: int = -1) -> int:
        with self._database.read() as connection:
            return int(connection.execute(sql("links.waiting_count"), {"most": most}).get)

    def start_background(self) -> None:
        if not self._background:
            self._background = threading.Thread(target=self._work, daemon=True)
            self._background.start()

    def close(self) -> None:
        self._closed.set()
        if self._background:
            self._background.join()

    def _work(self) -> None:
        pause = _POLL_SECONDS
        while not self._closed.wait(pause):
            pause = _POLL_SECONDS
            with suppress(StorageError):
                if self._engine.is_idle(_IDLE_SECONDS) and self._link_batch(
                    _BACKGROUND_BATCH, lambda: self._engine.is_idle(_IDLE_SECONDS)
                ):
                    pause = _IDLE_SECONDS / 10

    def _link_batch(self, size: int, may_go_on: Callable[[], bool] = lambda: True) -> int:
        """Link some waiting memories, and return how many. Only saving takes the write lock."""
        if self._database.read_only:
            return 0
        with self._database.read() as connection:
            rows = connection.execute(sql("links.waiting"), {"most": size}).fetchall()
        if found := {seq: self._compare(seq) for (seq,) in rows if may_go_on()}:
            with self._database.write(_POLL_SECONDS) as connection:
                for seq, compared in found.items():
                    _save(connection, seq, compared)
        return len(found)

    def _compare(self, seq: Any) -> list[_Compared]:
        """Compare a memory with its candidates, and list those that resemble it, the best first."""
        now, meaning = self._clock(), self._engine.meaning
        with self._database.read() as connection:
            rows = _rows(connection, _NO_TURNS.bindings(connection, now), [seq])
            probe = meaning.probe_of(connection, seq)
        if not rows:  # it is hidden, has expired or is a turn
            return []
        own = resemblance.profile(rows[0])
        filters = _NO_TURNS._replace(project=own.project)
        probe = probe if probe and probe.legibility >= state.LEGIBLE else None
        nearest = self._engine.nearest(probe, filters, now, _NEAREST) if probe else []
        with self._database.read() as connection:
            bindings = filters.bindings(connection, now)
            by_words = candidates.by_words(connection, bindings, records.decode(rows[0][2]))
            others = {
                row[0]: row
                for seqs in (*by_words, candidates.by_tags(connection, own.tags), nearest)
                for row in _rows(connection, bindings, seqs)
                if row[0] != seq
            }
            cosines = meaning.similarities(connection, probe, others) if probe else {}

            @cache
            def tag_count(tag: str) -> int:
                asked = {"tag": tag, "most": resemblance.COMMON_TAG}
                return int(connection.execute(sql("links.tag_count"), asked).get)

            compared = []
            for other in map(resemblance.profile, others.values()):
                earlier, later = sorted((own, other))
                score = resemblance.score(earlier, later, cosines.get(other.seq), tag_count)
                if score or resemblance.are_near_copies(own, other):
                    compared.append(_Compared(score, other, other is later))
        return sorted(compared, reverse=True)


def _rows(connection: apsw.Connection, filters: dict[str, Any], seqs: list[int]) -> list[Any]:
    asked = filters | {"seqs": records.to_json(seqs), "most": candidates.MOST}
    return connection.execute(sql("links.profiles"), asked).fetchall() if seqs else []


def _save(connection: apsw.Connection, seq: Any, compared: list[_Compared]) -> None:
    likely = [one for one in compared if one.score]
    links = [(one.other.seq, one.score) for one in likely if not one.is_later][:_MOST_LINKS]
    # A memory that is dated later but was written first has not yet been compared with this one.
    again = [one.other.seq for one in likely if one.is_later and one.other.seq < seq]
    values = {"seq": seq, "links": records.to_json(links), "again": records.to_json(again)}
    connection.execute(sql("links.save"), values)


def _similar(memory_id: Any, created_at: Any, content: Any) -> Similar:
    return {
        "id": records.decode(memory_id),
        "date": records.date_of(records.decode(created_at)),
        "content": records.opening(records.decode(content), SHOWN_LENGTH),
    }
