"""Finds the memories that one memory may replace or repeat, or be outdated by."""

import json
from collections.abc import Iterable
from itertools import combinations

import apsw

from ..model import records
from ..model.records import Memory
from ..model.results import Similar
from ..storage.sqlfiles import sql
from ..text import spelling
from . import pairing, vectors
from .engine import Engine
from .filters import Filters
from .pairing import Comparer, Note

SHOWN_LENGTH = 300  # of each text, for whoever judges a pair

_MOST_SIMILAR = 3
_NEAREST = 10
_READ_LENGTH = 2_000
_LOOKED_UP = 16  # words and tags each
_COMMON_WORD = 100  # holders
_ANCHORS = 5
_SCANNED = 2_000  # near copies, of which most may be in other projects
_COMPARED = 20  # from each source of candidates


class Pairs:
    """Searches within one read transaction. Only memories that pass `filters` are found."""

    def __init__(
        self, connection: apsw.Connection, engine: Engine, filters: Filters, now: float
    ) -> None:
        self.connection = connection
        self._engine = engine
        self._filters = filters._replace(no_turns=True)
        self._now = now
        self._bindings = self._filters.bindings(connection, now)
        self._tagged: dict[str, list[int]] = {}

    def similar(self, memory: Memory) -> list[Similar]:
        """What a new memory may replace or repeat, the likeliest first."""
        comparer, compared = self._compared(memory)
        # A near copy is always shown, since the caller has it before their eyes and can judge.
        ranked = sorted(
            ((score, note.day, note.id) for score, note in compared
             if score or comparer.is_near_copy(note)),
            reverse=True,
        )  # fmt: skip
        ids = [other for _, _, other in ranked if not self.is_cleared(memory.id, other)]
        return [self._described(other) for other in ids[:_MOST_SIMILAR]]

    def newer(self, memory: Memory) -> str | None:
        """The id of a later memory that may have outdated this one."""
        comparer, compared = self._compared(memory)
        found = pairing.latest_of_the_best(
            (score, note)
            for score, note in compared
            if score and note.day > comparer.note.day and not self.is_cleared(memory.id, note.id)
        )
        return found.id if found else None

    def _compared(self, memory: Memory) -> tuple[Comparer, list[tuple[float, Note]]]:
        """The memories that share rare words or tags with it, or its meaning, and their scores."""
        comparer = Comparer(pairing.note_of(memory), self.tag_count)
        own_seq = self.seqs([memory.id]).get(memory.id, 0)
        notes = self._by_words(memory.content)
        notes |= self.notes(self.tag_mates(comparer.note), _COMPARED)
        cosines: dict[int, float] = {}
        meaning = self._engine.meaning
        probe = meaning.probe_of(self.connection, own_seq)
        if probe and probe.legibility >= vectors.LEGIBLE:
            near = self._engine.nearest(self.connection, probe, self._filters, self._now, _NEAREST)
            notes |= self.notes(near)
            cosines = meaning.similarities(self.connection, probe, notes)
        notes.pop(own_seq, None)
        return comparer, [(comparer.score(n, cosines.get(seq)), n) for seq, n in notes.items()]

    def _by_words(self, content: str) -> dict[int, Note]:
        words = dict.fromkeys(pairing.content_words(content[:_READ_LENGTH]))
        # Long words tend to be the rare ones.
        matches = map(spelling.quote, sorted(words, key=len, reverse=True)[:_LOOKED_UP])
        asked = {"matches": records.to_json(list(matches)), "most": _COMMON_WORD}
        rows = self.connection.execute(sql("similar.holders"), asked)
        holders: dict[str, list[int]] = {match: json.loads(seqs) for match, seqs in rows}
        shared = [match for match, seqs in holders.items() if len(seqs) > 1]
        # Of the words that fill the count, the one that fills it latest is the rarest.
        shared.sort(key=lambda match: (len(holders[match]), -holders[match][-1]))
        rare = [holders[match] for match in shared if len(holders[match]) < _COMMON_WORD]
        evidence: dict[int, float] = {}
        for seqs in rare:
            for seq in seqs:
                evidence[seq] = evidence.get(seq, 0) + len(seqs) ** -0.5
        best_first = sorted(evidence, key=lambda seq: (evidence[seq], seq), reverse=True)
        found = self.notes(best_first, _COMPARED)
        anchors = shared[:_ANCHORS]
        most = len(anchors) // 2 + 1
        if len(rare) < most and 2 * len(shared) >= len(holders) > 0:
            # A near copy of a text of common words holds most of the least common ones.
            match = " OR ".join(map(" AND ".join, combinations(anchors, most)))
            parameters = self._bindings | {"match": match, "scanned": _SCANNED, "most": _COMPARED}
            rows = self.connection.execute(sql("similar.matching"), parameters)
            found |= self.notes([seq for (seq,) in rows])
        return found

    def tag_mates(self, note: Note) -> list[int]:
        """The seqs of the memories that share a rare tag with it, the rarest tag's first."""
        lists = sorted(map(self._holders_of_tag, note.tags[:_LOOKED_UP]), key=len)
        return list(dict.fromkeys(s for seqs in lists if 1 < len(seqs) < pairing.COMMON_TAG for s in seqs))

    def tag_count(self, tag: str) -> int:
        return len(self._holders_of_tag(tag))

    def _holders_of_tag(self, tag: str) -> list[int]:
        if tag not in self._tagged:
            asked = {"tag": tag, "most": pairing.COMMON_TAG}
            self._tagged[tag] = json.loads(self.connection.execute(sql("similar.tagged"), asked).get)
        return self._tagged[tag]

    def notes(self, seqs: list[int], most: int = -1, after: str | None = None) -> dict[int, Note]:
        """By seq, the first `most` of these that pass the filters and were stored `after` a time."""
        if not seqs:
            return {}
        parameters = self._bindings | {"seqs": records.to_json(seqs), "most": most, "after": after}
        rows = self.connection.execute(sql("similar.notes"), parameters)
        return {row[0]: pairing.note_of_row(row[1:]) for row in rows}

    def seqs(self, ids: Iterable[str]) -> dict[str, int]:
        rows = self.connection.execute(sql("similar.seqs"), {"ids": records.to_json(list(ids))})
        return {records.decode(memory_id): seq for memory_id, seq in rows}

    def is_cleared(self, memory_id: str, other_id: str) -> bool:
        """Whether someone has said that both are true."""
        pair = {"id": memory_id, "other": other_id}
        return bool(self.connection.execute(sql("similar.is_cleared"), pair).get)

    def _described(self, memory_id: str) -> Similar:
        row = self.connection.execute(sql("similar.text"), {"id": memory_id}).get
        content, created_at = map(records.decode, row)
        return {
            "id": memory_id,
            "date": records.date_of(created_at),
            "content": records.opening(content, SHOWN_LENGTH),
        }
