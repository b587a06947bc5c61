"""Looks up the memories that share rare words or tags with one, to be compared with it."""

import json
from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import Any

import apsw

from ..memories.filters import Filters
from ..model import records
from ..model.results import Similar
from ..storage.sqlfiles import sql
from ..text import spelling
from . import outdating, pairing
from .pairing import Note

SHOWN_LENGTH = 300  # of each text, for whoever judges a pair
COMPARED = 20  # from each source of candidates

_READ_LENGTH = 2_000
_LOOKED_UP = 16  # words and tags each
_COMMON_WORD = 100  # a word that so many memories hold is common
_ANCHORS = 5  # the rarest words of a text, of which a near copy must hold most
_SCANNED = 2_000  # near copies, of which most may be in other projects


def seqs_of(connection: apsw.Connection, ids: Iterable[str]) -> dict[str, int]:
    rows = connection.execute(sql("similar.seqs"), {"ids": records.to_json(list(ids))})
    return {records.decode(memory_id): seq for memory_id, seq in rows}


class Pairs:
    """Searches within one read transaction, among the memories that pass `filters` but no turns."""

    def __init__(self, connection: apsw.Connection, filters: Filters, now: float) -> None:
        self.connection = connection
        self._filters = filters
        self._now = now
        self._tag_counts: dict[str, int] = {}

    @property
    def _bindings(self) -> dict[str, Any]:
        return self._filters._replace(no_turns=True).bindings(self.connection, self._now)

    def newer(self, note: Note, others: Iterable[Note]) -> str | None:
        """The id of the last of these that has surely outdated it."""
        sure = (other for other in others if outdating.is_sure(note, other, self.tag_count))
        return self.latest(note.id, [(1.0, other) for other in sure])

    def latest(self, memory_id: str, scored: list[tuple[float, Note]]) -> str | None:
        """The id of the last of the best, unless someone has said that both are true."""
        while later := pairing.latest_of_the_best(scored):
            if not self.is_cleared(memory_id, later.id):
                return later.id
            scored = [(score, note) for score, note in scored if note is not later]
        return None

    def by_words(self, content: str, after: str | None = None) -> dict[int, Note]:
        """By seq, the memories that share its rarer words and come `after` a time."""
        words = dict.fromkeys(pairing.content_words(content[:_READ_LENGTH]))
        # Long words tend to be the rare ones.
        matches = map(spelling.quote, sorted(words, key=len, reverse=True)[:_LOOKED_UP])
        asked = {"matches": records.to_json(list(matches)), "most": _COMMON_WORD}
        rows = self.connection.execute(sql("similar.holders"), asked)
        holders: dict[str, list[int]] = {match: json.loads(seqs) for match, seqs in rows}
        shared = [match for match, seqs in holders.items() if len(seqs) > 1]
        # Rarest first. Counting stops at a limit; the rarer word reaches it at a later seq.
        shared.sort(key=lambda match: (len(holders[match]), -holders[match][-1]))
        rare = [holders[match] for match in shared if len(holders[match]) < _COMMON_WORD]
        evidence: dict[int, float] = {}
        for seqs in rare:
            for seq in seqs:
                evidence[seq] = evidence.get(seq, 0) + len(seqs) ** -0.5
        best_first = sorted(evidence, key=lambda seq: (evidence[seq], seq), reverse=True)
        found = self.notes(best_first, COMPARED, after)
        anchors = shared[:_ANCHORS]
        most = len(anchors) // 2 + 1
        if len(rare) < most and 2 * len(shared) >= len(holders) > 0:
            # A near copy of a text of common words holds most of the least common ones.
            match = " OR ".join(map(" AND ".join, combinations(anchors, most)))
            parameters = self._bindings | {"match": match, "scanned": _SCANNED, "most": COMPARED}
            rows = self.connection.execute(sql("similar.matching"), parameters)
            found |= self.notes([seq for (seq,) in rows], after=after)
        return found

    def with_rare_tags(self, tags: Sequence[str], fewer_than: int) -> list[int]:
        """The seqs of the memories that share one of these tags with few others, rarest first."""
        if not tags:
            return []
        asked = {"tags": records.to_json(list(tags[:_LOOKED_UP])), "most": fewer_than}
        rows = self.connection.execute(sql("similar.rarely_tagged"), asked)
        return list({seq: None for (seq,) in rows})

    def tag_count(self, tag: str) -> int:
        if tag not in self._tag_counts:
            asked = {"tag": tag, "most": pairing.COMMON_TAG}
            self._tag_counts[tag] = self.connection.execute(sql("similar.tag_count"), asked).get
        return self._tag_counts[tag]

    def notes(self, seqs: list[int], most: int = -1, after: str | None = None) -> dict[int, Note]:
        """By seq, the first `most` of these that pass the filters and come `after` a time."""
        if not seqs:
            return {}
        parameters = self._bindings | {"seqs": records.to_json(seqs), "most": most, "after": after}
        rows = self.connection.execute(sql("similar.notes"), parameters)
        found = ((row, pairing.note_of_row(row[1:])) for row in rows)
        # A hand edit can leave an id that is not valid text, which nobody could then name.
        return {row[0]: note for row, note in found if note.id.encode() == row[1]}

    def is_cleared(self, memory_id: str, other_id: str) -> bool:
        """Whether someone has said that both are true."""
        pair = {"id": memory_id, "other": other_id}
        return bool(self.connection.execute(sql("similar.is_cleared"), pair).get)

    def described(self, memory_id: str) -> Similar:
        row = self.connection.execute(sql("similar.text"), {"id": memory_id}).get
        content, created_at = map(records.decode, row)
        return {
            "id": memory_id,
            "date": records.date_of(created_at),
            "content": records.opening(content, SHOWN_LENGTH),
        }
