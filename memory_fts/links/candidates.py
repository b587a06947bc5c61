"""Looks up the few memories that are worth comparing with one: by rare words and rare tags."""

import json
from itertools import combinations
from typing import Any

import apsw

from ..model.records import to_json
from ..storage.sqlfiles import sql
from ..text import spelling
from . import resemblance

MOST = 20  # from each source of candidates

_LOOKED_UP = 16  # words, and as many tags
_COMMON_WORD = 100  # a word that so many memories hold is common
_ANCHORS = 5  # the rarest words of a text, of which a near copy must hold most
_SCANNED = 2_000  # near copies, of which most may be in other projects


def by_words(connection: apsw.Connection, filters: dict[str, Any], text: str) -> list[list[int]]:
    """Find the seqs of memories that share the text's rarer words, in lists with the best first."""
    words = dict.fromkeys(resemblance.content_words(text))
    # Long words tend to be the rare ones.
    matches = map(spelling.quote, sorted(words, key=len, reverse=True)[:_LOOKED_UP])
    asked = {"matches": to_json(list(matches)), "most": _COMMON_WORD}
    rows = connection.execute(sql("links.holders"), asked)
    holders: dict[str, list[int]] = {match: json.loads(seqs) for match, seqs in rows}
    shared = [match for match, seqs in holders.items() if len(seqs) > 1]
    # The rarest word comes first. Counting stops at a limit, which a rarer word reaches later.
    shared.sort(key=lambda match: (len(holders[match]), -holders[match][-1]))
    rare = [holders[match] for match in shared if len(holders[match]) < _COMMON_WORD]
    evidence: dict[int, float] = {}
    for seqs in rare:
        for seq in seqs:
            evidence[seq] = evidence.get(seq, 0) + len(seqs) ** -0.5
    found = [sorted(evidence, key=lambda seq: (evidence[seq], seq), reverse=True)]
    anchors = shared[:_ANCHORS]
    needed = len(anchors) // 2 + 1
    if len(rare) < needed and 2 * len(shared) >= len(holders) > 0:
        # A near copy of a text of common words holds most of the least common ones.
        match = " OR ".join(map(" AND ".join, combinations(anchors, needed)))
        asked = filters | {"match": match, "scanned": _SCANNED, "most": MOST}
        found.append([seq for (seq,) in connection.execute(sql("links.matching"), asked)])
    return found


def by_tags(connection: apsw.Connection, tags: tuple[str, ...]) -> list[int]:
    """Find the seqs of memories that share a tag with few others, the rarest tag's first."""
    asked = {"tags": to_json(tags[:_LOOKED_UP]), "most": resemblance.COMMON_TAG}
    rows = connection.execute(sql("links.rarely_tagged"), asked) if tags else ()
    return list({seq: None for (seq,) in rows})
