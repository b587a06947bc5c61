"""Saves, for each new memory, links to the earlier ones that it resembles.

Candidates are found by rare words, rare tags and, with a model, by meaning; link_score scores them.
SQL triggers put every new or edited memory in a backlog. A memory stored by itself is linked
at once, as is a small import. A server works through a large backlog in the background.
"""

import json
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from itertools import combinations
from typing import Any, NamedTuple

import apsw

from ..core import records
from ..core.errors import StorageError
from ..core.records import to_json
from ..core.results import Progress, Similar
from ..memories.filters import Filters
from ..recall.engine import Engine
from ..storage.database import Database
from ..storage.sqlfiles import sql
from ..text import spelling
from ..vectors import state
from . import link_score
from .link_score import Profile

_MOST_CANDIDATES = 20  # from each source of candidates

_LOOKED_UP = 16  # At most this many words of a memory are looked up, and as many tags.
_COMMON_WORD = 100  # the document frequency from which a word counts as common
_ANCHORS = 5  # the rarest words of a text, of which a near copy must hold most
# This many matches are scanned for near copies, since most may be in other projects.
_SCANNED = 2_000

SHOWN_LENGTH = 300  # characters of each text, for whoever judges a pair
SMALL_BACKLOG = 1_000  # memories, which take about a second to link

_MOST_LINKS = 3  # Several links are saved, so that one is left when another has been settled.
_NEAREST = 10
_BATCH = 200
_BACKGROUND_BATCH = 20
_IDLE_SECONDS = 0.2  # Background linking waits this long after a recall, so as not to slow recalls.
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
        """Link the backlog now if it is small. A larger one is left to the background thread."""
        with suppress(StorageError):
            if 0 < self.waiting(SMALL_BACKLOG + 1) <= SMALL_BACKLOG:
                self.link_waiting()

    def link_waiting(self, most: int = -1, progress: Progress | None = None) -> None:
        """Link the whole backlog, or only about `most` of its newest memories."""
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
            rows = _profile_rows(connection, _NO_TURNS.bindings(connection, now), [seq])
            probe = meaning.probe_of(connection, seq)
        if not rows:  # The memory is hidden, has expired or is a turn.
            return []
        own = link_score.profile(rows[0])
        filters = _NO_TURNS._replace(project=own.project)
        probe = probe if probe and probe.legibility >= state.LEGIBLE else None
        nearest = self._engine.nearest(probe, filters, now, _NEAREST) if probe else []
        with self._database.read() as connection:
            bindings = filters.bindings(connection, now)
            by_words = _candidates_by_words(connection, bindings, records.decode(rows[0][2]))
            others = {
                row[0]: row
                for seqs in (*by_words, _candidates_by_tags(connection, own.tags), nearest)
                for row in _profile_rows(connection, bindings, seqs)
                if row[0] != seq
            }
            cosines = meaning.similarities(connection, probe, others) if probe else {}

            @cache
            def tag_count(tag: str) -> int:
                asked = {"tag": tag, "most": link_score.COMMON_TAG}
                return int(connection.execute(sql("links.tag_count"), asked).get)

            compared = []
            for other in map(link_score.profile, others.values()):
                earlier, later = sorted((own, other))
                score = link_score.score(earlier, later, cosines.get(other.seq), tag_count)
                if score or link_score.are_near_copies(own, other):
                    compared.append(_Compared(score, other, other is later))
        return sorted(compared, reverse=True)


def _candidates_by_words(
    connection: apsw.Connection, filters: dict[str, Any], text: str
) -> list[list[int]]:
    """Find the seqs of memories that share the text's rarer words, in lists with the best first."""
    words = dict.fromkeys(link_score.content_words(text))
    # Long words tend to be the rare ones.
    matches = map(spelling.quote, sorted(words, key=len, reverse=True)[:_LOOKED_UP])
    asked = {"matches": to_json(list(matches)), "most": _COMMON_WORD}
    rows = connection.execute(sql("links.postings"), asked)
    postings: dict[str, list[int]] = {match: json.loads(seqs) for match, seqs in rows}
    shared = [match for match, seqs in postings.items() if len(seqs) > 1]
    # The rarest word comes first. Postings are cut at a limit, so among common words the one whose
    # last posting is latest counts as the rarest.
    shared.sort(key=lambda match: (len(postings[match]), -postings[match][-1]))
    rare = [postings[match] for match in shared if len(postings[match]) < _COMMON_WORD]
    evidence: dict[int, float] = {}
    for seqs in rare:
        for seq in seqs:
            evidence[seq] = evidence.get(seq, 0) + len(seqs) ** -0.5
    found = [sorted(evidence, key=lambda seq: (evidence[seq], seq), reverse=True)]
    anchors = shared[:_ANCHORS]
    needed = len(anchors) // 2 + 1
    if len(rare) < needed and 2 * len(shared) >= len(postings) > 0:
        # The text has too few rare words, so look for memories with most of its least common ones.
        match = " OR ".join(map(" AND ".join, combinations(anchors, needed)))
        asked = filters | {"match": match, "scanned": _SCANNED, "most": _MOST_CANDIDATES}
        found.append([seq for (seq,) in connection.execute(sql("links.matching"), asked)])
    return found


def _candidates_by_tags(connection: apsw.Connection, tags: tuple[str, ...]) -> list[int]:
    """Find the seqs of memories that share one of the rare tags, the rarest tag first."""
    asked = {"tags": to_json(tags[:_LOOKED_UP]), "most": link_score.COMMON_TAG}
    rows = connection.execute(sql("links.rarely_tagged"), asked) if tags else ()
    return list({seq: None for (seq,) in rows})


def _profile_rows(
    connection: apsw.Connection, filters: dict[str, Any], seqs: list[int]
) -> list[Any]:
    asked = filters | {"seqs": records.to_json(seqs), "most": _MOST_CANDIDATES}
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
