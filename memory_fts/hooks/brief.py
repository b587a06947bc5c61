"""Builds the brief: a list of the rules and the most important memories, one line for each."""

import re

from ..core import credentials, scopes, times
from ..core.records import Hit, comparable, handle, one_line, opening
from ..memories import brief_order, origins
from ..memories.access import Access
from ..memories.filters import Filters
from ..replies.budget import LEAST_CONTENT_TOKENS, cut, estimate_tokens
from ..replies.frame import defused
from .agent import Agent, LoadedFiles
from .injection import trusted

SHORTEST_LINE_TOKENS = 12
_LONGEST_LINE_TOKENS = 120
_LONGEST_NAME = 60
_MOST_STALE = 2
_MOST_GLOBS = 8
_COMPARED_LENGTH = 5_000


def label(name: str) -> str:
    """Sanitise an id or a name for display as `[name]`: no `]`, `<` or line break remains."""
    return re.sub("[]<]", "\ufffd", defused(one_line(name)))


def safe_handle(memory_id: str) -> str:
    return label(handle(memory_id))


def origin(hit: Hit) -> str:
    """Return a remark such as " (from the user)" that says whose words a memory holds.

    The remark is "" for the agent's own words, and for the user's unless they are a rule.
    """
    is_users_rule = hit.source_type == "explicit" and hit.rule
    whose = origins.of(hit) or ("from the user" if is_users_rule else "")
    return f" ({whose})" if whose else ""


def staleness(hit: Hit) -> str:
    """Return a warning that files or code names in a memory are gone from the checkout, or ""."""
    gone = ", ".join(label(opening(name, _LONGEST_NAME)) for name in hit.stale[:_MOST_STALE])
    return f", stale (the checkout no longer has {gone})" if gone else ""


def scope_of(hit: Hit) -> str:
    """Name the files to which a memory is limited. "" if it applies everywhere."""
    scope = scopes.of(hit)
    shown = [defused(one_line(opening(glob, 2 * _LONGEST_NAME))) for glob in scope[:_MOST_GLOBS]]
    more = f" and {len(scope) - len(shown)} more" if len(scope) > len(shown) else ""
    return ", ".join(shown) + more


def only_for(hit: Hit) -> str:
    """Return a remark such as ", only for src/*.py" if the memory is limited to certain files."""
    return f", only for {scope}" if (scope := scope_of(hit)) else ""


def content_of(hit: Hit) -> str:
    """Return a memory's text on one line, without credentials or a `<memory-notes>` tag."""
    return defused(one_line(credentials.redact(hit.content)))


def distinct(hits: list[Hit]) -> list[Hit]:
    """Drop memories that repeat an earlier one's text and scope, as copies from two machines do."""
    first: dict[tuple[str, ...], Hit] = {}
    for hit in hits:
        first.setdefault((comparable(hit.content[:_COMPARED_LENGTH]), *scopes.of(hit)), hit)
    return list(first.values())


def linked_rules(hits: list[Hit]) -> set[str]:
    """Return the ids of rules that are on the same matter as another rule, and so may disagree.

    These are shown with their dates, so that the agent can tell which is later.
    """
    rules = {hit.id: hit for hit in hits if brief_order.is_pin_or_rule(hit)}
    pairs = ((hit.id, hit.newer) for hit in rules.values() if hit.newer and hit.newer in rules)
    return {name for pair in pairs for name in pair}


def line_start(hit: Hit, *, handles: bool, dated: bool) -> str:
    """Return the part of a memory's line that comes before its content."""
    name = safe_handle(hit.id) if handles else label(hit.id)
    date = f", {label(hit.created_at[:10])}" if dated else ""
    return f"- [{name}] {label(hit.category)}{origin(hit)}{date}{only_for(hit)}{staleness(hit)}: "


def select(
    access: Access, filters: Filters, max_tokens: int, now: float, *, rules_only: bool, agent: Agent
) -> list[Hit]:
    """Select the memories to list in a brief: pinned ones and rules, then the most important.

    Being selected does not add to a memory's count of recalls.
    """
    most, loaded = max_tokens // SHORTEST_LINE_TOKENS, LoadedFiles(agent)
    with access.database.read() as connection:
        bindings = (trusted(filters) if rules_only else filters).bindings(connection, now)
        owner = access.owner(connection)
        hits = brief_order.select(connection, bindings, owner, most, now, rules_only=rules_only)
    hits = [hit for hit in hits if not loaded.has(hit)]
    return origins.attributed(access.screened(hits, times.to_text(now)), owner)


def text(hits: list[Hit], max_tokens: int, *, handles: bool = False) -> str:
    """Write a line for each memory until the tokens are used up. A long one is cut short."""
    lines: list[str] = []
    dated = linked_rules(hits)
    for hit in distinct(hits):
        start = line_start(hit, handles=handles, dated=hit.id in dated)
        tokens = min(max_tokens - estimate_tokens(start + "\n"), _LONGEST_LINE_TOKENS)
        whole = content_of(hit)
        content = cut(whole, tokens)
        if lines and content != whole and tokens < LEAST_CONTENT_TOKENS:
            break
        if content:
            lines.append(start + content)
            max_tokens -= estimate_tokens(start + content + "\n")
    return "\n".join(lines)
