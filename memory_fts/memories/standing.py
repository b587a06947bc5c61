"""Which memories a session should start with, and in what order."""

import math
from collections.abc import Mapping

import apsw

from ..model import fields, limits, records, scoring, times
from ..model.records import Hit, Memory
from ..storage.half_life import half_life_days
from ..storage.sqlfiles import sql
from ..text import rules
from ..text.rules import Wording
from . import origins
from .ownership import Owner

USELESS_VOTES = 3
_PERSONAL = ("identity", "preference")
_LASTING = ("lesson", "strategy")
_DEPTH = 1_000
_LEAST_CANDIDATES = 100  # from each source of rules, whose own order says little
_NEW_DAYS = 14

# How firmly a memory binds, by its category and by its wording from PLAIN to RULE. 0 is not at all.
_FIRMNESS = {"identity": (3.5, 3.5, 3.5, 4.0), "preference": (2.0, 3.0, 3.5, 4.0)}
_OTHER_FIRMNESS = (0.0, 0.0, 1.0, 2.5)
_IMPORTED = 0.45  # puts the firmest imported memory below any preference that was stored on purpose


def holds(memory: Memory) -> bool:
    """Whether it is a standing memory: one that holds whatever its age."""
    return not (memory.is_turn or origins.is_outside(memory)) and _firmness(memory) > 0


def _firmness(memory: Memory) -> float:
    wording = rules.wording(memory.content, memory.tags)
    firm = _FIRMNESS.get(memory.category, _OTHER_FIRMNESS)[wording]
    if firm and (memory.expires_at or rules.is_passing(memory.content)):
        # "Do not merge it yet" is temporary. "Told again today: never push to main" lasts.
        lasts = wording is Wording.RULE and rules.says_always(memory.content)
        return 1.5 if memory.category in _PERSONAL else 0.5 if lasts else 0.0
    return firm


def is_doubtful(memory: Memory) -> bool:
    """Of low trust, or voted useless again and again. A vote is about one query, so a pin wins."""
    against = memory.not_useful_count
    is_useless = (
        not memory.pinned and against >= USELESS_VOTES and against > 2 * memory.useful_count
    )
    return is_useless or min(memory.confidence, memory.source_trust) < limits.LOW_TRUST


def select(
    connection: apsw.Connection,
    bindings: Mapping[str, object],
    owner: Owner,
    most: int,
    now: float,
    half_life: float | None,
    *,
    rules_only: bool = False,
) -> list[Hit]:
    """The owner's pinned and standing memories, then colleagues', then the most useful of the rest.

    `bindings` are those of the filters. There may be more than `most`.
    """
    names = [name for name in (owner.author, *owner.other_names) if name]
    bindings = {**bindings, "owner": owner.author, "own_names": records.to_json(names)}
    weighing = {
        "seqs": records.to_json(sorted(_candidates(connection, bindings, most, rules_only))),
        "half_life": half_life_days(connection, half_life),
    }
    rows = connection.execute(sql("briefing.weighed"), {**bindings, **weighing})
    hits = [Hit(**records.from_row(row), weight=row[-1]) for row in rows]
    new_since = times.to_text(now - _NEW_DAYS * times.DAY)

    pinned, standing, rest = [], [], []
    for hit in hits:
        if origins.is_anothers_personal(hit, owner):
            continue
        if hit.pinned:
            pinned.append(hit)
        elif origins.is_outside(hit) and _firmness(hit):
            continue  # even at the end of the brief, it would read as a rule
        elif firm := _firmness_now(hit):
            # On a tie, recent ones come first, then the oldest: later ones often repeat it.
            is_new = max(hit.created_at, hit.refreshed_at or "") >= new_since
            standing.append(((_is_fragment(hit), -firm, not is_new, hit.created_at), hit))
        elif not rules_only:
            rest.append(hit)
    binding = [
        *sorted(pinned, key=lambda hit: -hit.weight),
        *(hit for _, hit in sorted(standing, key=lambda pair: pair[0])),
    ]
    return [
        *sorted(binding, key=lambda hit: origins.is_colleagues(hit, owner)),
        *sorted(rest, key=_usefulness, reverse=True),
    ]


def _candidates(
    connection: apsw.Connection, bindings: Mapping[str, object], most: int, rules_only: bool
) -> set[int]:
    found: set[int] = set()

    def add(source: str, most: int, **more: object) -> None:
        parameters = {**bindings, **more, "most": most, "depth": max(_DEPTH, most)}
        query = sql(f"briefing.{source}").replace("$remoteness", sql("briefing.remoteness"))
        found.update(seq for (seq,) in connection.execute(query, parameters))

    many = max(most, _LEAST_CANDIDATES)
    add("pinned", many, facets=records.to_json([f"c{name}" for name in fields.CATEGORIES]))
    for words in rules.searches():
        add("worded", many, words=words)
    for category in _PERSONAL if rules_only else fields.CATEGORIES:
        count = many if category in _PERSONAL else most
        add("heaviest", count, facet=f"c{category}")
        add("newest", count, of_category=category)
        if category in _PERSONAL:
            add("own_from_both_ends", count, of_category=category)
    if bindings["project"]:  # other projects may have filled the lists by category
        for facet in ("p", f"p{bindings['project']}"):
            add("heaviest", many, facet=facet)
    return found


def _firmness_now(hit: Hit) -> float:
    if is_doubtful(hit):
        return 0.0
    votes = scoring.usefulness(hit.useful_count, hit.not_useful_count) / scoring.usefulness(0, 0)
    return _firmness(hit) * votes * (_IMPORTED if origins.is_imported(hit) else 1.0)


def _is_fragment(memory: Memory) -> bool:
    """A piece of an imported document, which nobody chose to remember by itself."""
    return origins.is_imported(memory) and memory.source_type == "document"


def _usefulness(hit: Hit) -> float:
    """The weight, with age counting for less and the kind of memory for more."""
    votes = scoring.usefulness(hit.useful_count, hit.not_useful_count)
    merit = hit.confidence * hit.source_trust * votes
    decay = hit.weight / merit if merit else 0.0
    worth = merit * (0.5 + 0.5 * math.sqrt(decay))
    worth *= 1.0 if hit.category in _LASTING else 0.7
    worth *= 0.3 if hit.expires_at or rules.is_passing(hit.content) else 1.0
    return worth * (0.3 if _is_fragment(hit) or origins.is_outside(hit) else 1.0)
