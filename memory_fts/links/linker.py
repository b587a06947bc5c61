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
from typing import TYPE_CHECKING, Any, NamedTuple

import apsw

from ..core import records
from ..core.errors import StorageError
from ..core.records import to_json
from ..core.results import Progress, Similar
from ..memories.filters import Filters
from ..recall.engine import Engine
from ..recall.search import Search
from ..storage.database import Database
from ..storage.sqlfiles import sql
from ..text import spelling
from ..vectors import state
from . import link_score
from .link_score import Profile

if TYPE_CHECKING:
    from ..vectors.stored_vectors import Vector

_MOST_CANDIDATES = 20  # from each source of candidates

_LOOKED_UP = 16  # At most this many words of a memory are looked up, and as many tags.
_COMMON_WORD = 100  # the document frequency from which a word counts as common
_RAREST_WORDS = 5  # A near copy must hold most of a text's rarest words, of which this many count.
# This many matches are scanned for near copies, since most may be in other projects.
_SCANNED = 2_000

SHOWN_LENGTH = 300  # characters of each text, for whoever judges a pair
SMALL_BACKLOG = 1_000  # memories, which take about a second to link

_MOST_LINKS = 3  # Several links are saved, so that one is left when another has been settled.
_NEAREST = 10  # candidates that are found by meaning
_BATCH = 200
_BACKGROUND_BATCH = 20
_IDLE_SECONDS = 0.2  # Background linking waits this long after a recall, so as not to slow recalls.
_POLL_SECONDS = 1.0


class _Compared(NamedTuple):
    """Another memory that resembles the one being linked."""

    score: float  # 0 for a near copy that scores below the threshold for a link
    other: Profile
    is_later: bool  # whether the other memory has the later date


class Linker:
    """Finds and saves a store's links, at once or in a background thread."""

    def __init__(self, database: Database, engine: Engine, clock: Callable[[], float]) -> None:
        self._database = database
        self._engine = engine
        self._clock = clock
        self._closed = threading.Event()
        self._background: threading.Thread | None = None

    def link(self, memory_id: str, visible: Filters) -> list[Similar]:
        """Link a new memory to earlier ones on the same matter, and return those that it resembles.

        Only memories that pass the filters `visible` are returned.
        """
        # The memory is already saved, so a failure here must not look like a failure to store it.
        with suppress(StorageError):
            with self._database.read() as connection:
                seq = connection.execute(sql("memories.seq_of"), {"id": memory_id}).get
            compared = self._compare(seq)
            with self._database.write(_POLL_SECONDS) as connection:
                _save(connection, seq, compared)
                asked = visible.bindings(connection, self._clock()) | {
                    "id": memory_id,
                    "seqs": to_json([one.other.seq for one in compared]),
                    "most": _MOST_LINKS,
                }
                return [_similar(*row) for row in connection.execute(sql("links.similar"), asked)]
        return []

    def link_if_few(self) -> None:
        """Link the backlog now if it is small. A larger one is left to the background thread."""
        with suppress(StorageError):
            if 0 < self._backlog_size(SMALL_BACKLOG + 1) <= SMALL_BACKLOG:
                self.link_waiting()

    def link_waiting(self, most: int = -1, progress: Progress | None = None) -> None:
        """Find links for the memories that are queued for it: all, or about the newest `most`."""
        total, done = self._backlog_size(most), 0
        while (most < 0 or done < most) and (linked := self._link_batch(_BATCH)):
            done += linked
            if progress:
                progress("Comparing memories", min(done, total), total)
            self._database.let_others_write()

    def _backlog_size(self, most: int) -> int:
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
                if self._link_batch(_BACKGROUND_BATCH, only_while_idle=True):
                    pause = _IDLE_SECONDS / 10

    def _link_batch(self, size: int, *, only_while_idle: bool = False) -> int:
        """Link some waiting memories, and return how many. Only saving takes the write lock."""
        if self._database.read_only:
            return 0
        with self._database.read() as connection:
            rows: list[Any] = connection.execute(sql("links.waiting"), {"most": size}).fetchall()
        found = {}
        for (seq,) in rows:
            if not only_while_idle or self._engine.is_idle(_IDLE_SECONDS):
                found[seq] = self._compare(seq)
        if found:
            with self._database.write(_POLL_SECONDS) as connection:
                for seq, compared in found.items():
                    _save(connection, seq, compared)
        return len(found)

    def _compare(self, seq: int) -> list[_Compared]:
        """Compare a memory with its candidates, and list those that resemble it, the best first."""
        now = self._clock()
        with self._engine.search(Filters(no_turns=True), now, use_index=False) as search:
            rows = _profile_rows(search, [seq])
            has_vector = _vector_of(search, seq) is not None
        if not rows:  # The memory is hidden, has expired or is a turn.
            return []
        own, text = link_score.profile(rows[0]), records.decode(rows[0][2])
        filters = Filters(no_turns=True, project=own.project)
        with self._engine.search(filters, now, use_index=has_vector) as search:
            sources = [*_candidates_by_words(search, text), _candidates_by_tags(search, own.tags)]
            vector = _vector_of(search, seq) if has_vector else None
            if vector is not None:
                sources.append(self._candidates_by_meaning(search, vector))
            others = {row[0]: row for seqs in sources for row in _profile_rows(search, seqs)}
            others.pop(seq, None)
            cosines = {} if vector is None else _cosines(search, vector, list(others))

            @cache
            def tag_count(tag: str) -> int:
                return int(search.value("links.tag_count", tag=tag, most=link_score.COMMON_TAG))

            compared = []
            for other in map(link_score.profile, others.values()):
                earlier, later = sorted((own, other))
                score = link_score.score(earlier, later, cosines.get(other.seq), tag_count)
                if score or link_score.are_near_copies(own, other):
                    compared.append(_Compared(score, other, other is later))
        return sorted(compared, reverse=True)

    def _candidates_by_meaning(self, search: Search, vector: "Vector") -> list[int]:
        """Find the seqs of the memories whose vectors are nearest to this one, nearest first."""
        if search.index and (model := state.stored_model(search.connection)):
            index, allowed = self._engine.semantic.index(), search.index.is_visible
            return index.nearest(search.connection, model, vector, _NEAREST, allowed)
        cosines = _cosines(search, vector, search.seqs("words.recallable"))
        return sorted(cosines, key=cosines.__getitem__, reverse=True)[:_NEAREST]


def _vector_of(search: Search, seq: int) -> "Vector | None":
    """Return a memory's stored vector, or None if it has none or the model lacks its language."""
    if not (model := state.stored_model(search.connection)):
        return None
    from ..vectors import stored_vectors  # A store without a model need not load numpy.

    return stored_vectors.of_memory(search.connection, seq, model.dimensions)


def _cosines(search: Search, vector: "Vector", seqs: list[int]) -> dict[int, float]:
    from ..vectors import stored_vectors

    return stored_vectors.cosines(search.connection, vector, seqs)


def _candidates_by_words(search: Search, text: str) -> list[list[int]]:
    """Find memories that share the text's rarer words, as candidates for a link.

    Return a list of seqs, best first. For a text with few rare words there may be a second list, of
    the memories that contain most of its least common words.
    """
    words = dict.fromkeys(link_score.content_words(text))
    # Long words tend to be the rare ones.
    matches = map(spelling.quote, sorted(words, key=len, reverse=True)[:_LOOKED_UP])
    rows = search.rows("links.postings", matches=to_json(list(matches)), most=_COMMON_WORD)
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
    rarest = shared[:_RAREST_WORDS]
    needed = len(rarest) // 2 + 1
    if len(rare) < needed and 2 * len(shared) >= len(postings) > 0:
        # The text has too few rare words, so look for memories with most of its least common ones.
        match = " OR ".join(map(" AND ".join, combinations(rarest, needed)))
        rows = search.rows("links.matching", match=match, scanned=_SCANNED, most=_MOST_CANDIDATES)
        found.append([seq for (seq,) in rows])
    return found


def _candidates_by_tags(search: Search, tags: tuple[str, ...]) -> list[int]:
    """Find the seqs of memories that share one of the rare tags, the rarest tag first."""
    own_tags = to_json(tags[:_LOOKED_UP])
    rows = search.rows("links.rarely_tagged", tags=own_tags, most=link_score.COMMON_TAG)
    return list({seq: None for (seq,) in rows})


def _profile_rows(search: Search, seqs: list[int]) -> list[Any]:
    return search.rows("links.profiles", seqs=to_json(seqs), most=_MOST_CANDIDATES) if seqs else []


def _save(connection: apsw.Connection, seq: int, compared: list[_Compared]) -> None:
    """Save a memory's links to earlier ones, and take it out of the backlog."""
    likely = [one for one in compared if one.score]
    links = [(one.other.seq, one.score) for one in likely if not one.is_later][:_MOST_LINKS]
    # A memory that is dated later but was written first has not yet been compared with this one.
    again = [one.other.seq for one in likely if one.is_later and one.other.seq < seq]
    values = {"seq": seq, "links": to_json(links), "again": to_json(again)}
    connection.execute(sql("links.save"), values)


def _similar(memory_id: Any, created_at: Any, content: Any) -> Similar:
    return {
        "id": records.decode(memory_id),
        "date": records.date_of(records.decode(created_at)),
        "content": records.opening(records.decode(content), SHOWN_LENGTH),
    }
