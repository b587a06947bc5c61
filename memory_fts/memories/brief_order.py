"""Chooses and orders the memories that a session starts with."""

from collections import Counter
from collections.abc import Mapping

import apsw

from ..core import fields, limits, records, scopes, times, weights
from ..core.records import Hit, Memory
from ..storage.connections import half_life_days
from ..storage.sqlfiles import sql
from . import origins
from .ownership import Owner

USELESS_VOTES = 3
_DEPTH = 1_000  # how many of the heaviest memories of each list are looked at
_LEAST_CANDIDATES = 200
_NEW_DAYS = 14
_DISCOUNT = 0.3
_PLAIN_RULE_CERTAINTY = 0.5  # the least certainty of a plainly worded rule
_ROUND = 10  # how many rules of one project, or of none, come before the others get a place


def is_unreliable(memory: Memory) -> bool:
    """Tell whether a memory is of low trust, or was voted useless again and again.

    Votes do not count against a protected memory, because a vote is about one query and any agent
    may cast it.
    """
    against = _votes_against(memory)
    is_useless = against >= USELESS_VOTES and against > 2 * memory.useful_count
    return is_useless or min(memory.confidence, memory.source_trust) < limits.LOW_TRUST


def _votes_against(memory: Memory) -> int:
    return 0 if memory.is_protected else memory.not_useful_count


def is_pin_or_rule(memory: Memory) -> bool:
    """Tell whether a memory is pinned or is a rule that is not doubtful. Briefs put these first."""
    return memory.pinned or (memory.rule and not is_unreliable(memory))


def select(
    connection: apsw.Connection,
    filters: Mapping[str, object],
    owner: Owner,
    most: int,
    now: float,
    *,
    rules_only: bool = False,
) -> list[Hit]:
    """List the candidates for a brief in order: pinned memories and rules, then the others.

    The user's rules come before those of colleagues. The list may be longer than `most`.
    """
    project = filters["project"]
    facets = ["p", f"p{project}"] if project else [f"c{name}" for name in fields.CATEGORIES]
    bindings = {
        **filters,
        **owner.bindings(),
        "categories": records.to_json(fields.CATEGORIES),
        "facets": records.to_json([] if rules_only else facets),
        "most": max(most, _LEAST_CANDIDATES),
        "discount": _DISCOUNT,
        "depth": max(most, _DEPTH),
        "half_life": half_life_days(connection),
    }
    hits = [
        Hit(**records.from_row(row), weight=row[-2], newer=records.decode(row[-1]))
        for row in connection.execute(sql("briefing.candidates"), bindings)
    ]
    hits = [hit for hit in hits if not origins.is_anothers_personal(hit, owner)]
    # While the file cannot be written, rows from plain SQL are unclassified.
    # Those that will turn out to be outside text must not appear without their label.
    hits = [hit for hit in hits if hit.origin_type or not origins.will_be_outside(vars(hit))]
    new_since = times.to_text(now - _NEW_DAYS * times.DAY)
    rules = _ordered_rules(list(filter(is_pin_or_rule, hits)), owner, new_since)
    rest = [hit for hit in hits if not (is_pin_or_rule(hit) or _could_pass_for_a_rule(hit))]
    return rules + ([] if rules_only else sorted(rest, key=_order_of_the_rest))


def _could_pass_for_a_rule(hit: Hit) -> bool:
    """Tell whether a memory reads like a rule but is not the user's, so a brief must omit it.

    Examples are an instruction on a web page, and a step imported from an agent's skill file.
    """
    if scopes.NOT_STANDING in hit.tags:
        return True
    is_said_to_be_none = not hit.rule and hit.rule_certainty == records.DECIDED
    return hit.is_outside and hit.rule_certainty > 0 and not is_said_to_be_none


def count_beyond(
    connection: apsw.Connection, filters: Mapping[str, object], found: list[Hit], most: int
) -> tuple[int, int]:
    """Count the rules, and the other memories, for which `select` had no room."""
    rules, most = sum(map(is_pin_or_rule, found)), max(most, _LEAST_CANDIDATES)
    more_rules = more_others = 0
    if rules >= most // 2:  # `select` drops some candidates, so a full list may look shorter
        more_rules = max(connection.execute(sql("briefing.rule_count"), filters).get - rules, 0)
    if len(found) - rules >= most // 2:
        total = connection.execute(sql("briefing.count"), filters).get
        more_others = max(total - len(found) - more_rules, 0)
    return more_rules, more_others


def _ordered_rules(rules: list[Hit], owner: Owner, new_since: str) -> list[Hit]:
    """Order the rules for a brief by authority: the user's before colleagues', pinned ones first.

    Among rules of equal authority, the projects take turns with a fixed number of rules each.
    Otherwise the many rules that have no project would push out a project's own few.
    """
    counted: Counter[object] = Counter()
    places = {}
    rules = sorted(rules, key=lambda hit: _order_in_a_round(hit, new_since))
    for hit in rules:
        tier = _tier(hit, owner)
        places[hit.id] = tier, counted[tier, hit.project] // _ROUND
        counted[tier, hit.project] += 1
    return sorted(rules, key=lambda hit: places[hit.id])


def _tier(hit: Hit, owner: Owner) -> tuple[bool, ...]:
    is_colleagues = origins.is_colleagues(hit, owner)
    if hit.pinned:
        return is_colleagues, False
    is_inferred = hit.source_type != "explicit"
    is_second_hand = hit.origin_type not in (records.STORED, records.LEARNED)
    is_scoped = bool(scopes.of(hit))
    return (
        is_colleagues,
        True,
        is_scoped,
        is_inferred,
        is_second_hand,
        hit.rule_certainty < _PLAIN_RULE_CERTAINTY,
    )


def _order_in_a_round(hit: Hit, new_since: str) -> tuple[object, ...]:
    usefulness = weights.usefulness(hit.useful_count, _votes_against(hit))
    if hit.pinned:
        return (-hit.confidence * hit.source_trust * usefulness,)
    # Among equals the recent ones come first, and then the oldest, which later ones often repeat.
    is_old = max(hit.created_at, hit.refreshed_at or "") < new_since
    # A learned rule's confidence grows with the number of sessions that stated it.
    certainty = hit.rule_certainty * usefulness * (hit.confidence if hit.is_learned else 1)
    return -certainty, is_old, hit.created_at


def _order_of_the_rest(hit: Hit) -> float:
    """Return the sort key of a memory that is neither pinned nor a rule: highest weight first.

    The weight is discounted for imported or third-party text, and for a memory that expires.
    """
    is_second_hand = hit.is_imported or hit.is_outside
    return -hit.weight * _DISCOUNT ** (is_second_hand + bool(hit.expires_at))
