"""Finds the memories that say nearly the same as a new one."""

from itertools import combinations

import apsw

from ..model import records
from ..model.records import Memory
from ..model.results import Similar
from ..storage.sqlfiles import sql
from ..text import languages, spelling
from .filters import Filters

_MOST_SIMILAR = 3
_LEAST_OVERLAP = 0.5  # words in both, as a share of the words in either
_COMPARED_LENGTH = 2_000
_LOOKED_UP = 12
_COUNTED = 100
_ANCHORS = 5
_COMPARED_ROWS = 20


def find(
    connection: apsw.Connection, memory: Memory, filters: Filters, now: float
) -> list[Similar]:
    stemmer = spelling.Stemmer(connection)
    words = _words(memory.content)
    # Long words tend to be the rare ones, and only the rarest are needed to find a near copy.
    matches = [spelling.quote(word) for word in sorted(words, key=len, reverse=True)[:_LOOKED_UP]]
    asked = {"matches": records.to_json(matches), "most": _COUNTED}
    shared = [match for (match,) in connection.execute(sql("similar.rarest"), asked)]
    if not shared or len(shared) < _LEAST_OVERLAP * len(matches):
        return []
    anchors = shared[:_ANCHORS]
    stems = set(stemmer.stems(" ".join(words)))
    parameters = filters.bindings(connection, now)
    parameters |= {"id": memory.id, "most": _COMPARED_ROWS}
    groups = combinations(anchors, len(anchors) // 2 + 1)
    parameters["match"] = " OR ".join(" AND ".join(group) for group in groups)
    close: list[tuple[float, Similar]] = []
    for row in connection.execute(sql("similar.similar"), parameters).fetchall():
        other_id, content, created_at = map(records.decode, row)
        other = set(stemmer.stems(" ".join(_words(content))))
        if (overlap := len(stems & other) / len(stems | other)) >= _LEAST_OVERLAP:
            close.append(
                (
                    overlap,
                    {"id": other_id, "date": created_at[:10], "content": records.opening(content)},
                )
            )
    close.sort(key=lambda pair: -pair[0])
    return [described for _, described in close[:_MOST_SIMILAR]]


def _words(content: str) -> list[str]:
    found: list[str] = []
    for place, piece in enumerate(
        spelling.spaced_out(spelling.fold(content[:_COMPARED_LENGTH]).lower())
    ):
        found += spelling.pairs(piece) if place % 2 else spelling.words(piece)
    stop_words = languages.stop_words(languages.ENGLISH)
    return [word for word in dict.fromkeys(found) if word not in stop_words]
