"""The text that a session starts with: the rules in full, and then an index of the other memories.

The agent's own model tells better than any score which memory a task needs, if it can see what
there is. So each other memory gets a line with its title, and the agent opens those that it wants.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ..core import credentials, limits, scopes, times
from ..core.records import Hit, counted, handle, one_line, opening
from ..memories import brief_order, origins
from ..memories.access import Access
from ..memories.filters import Filters
from ..replies.frame import defused, framed
from ..replies.tokens import estimate_tokens
from . import brief
from .agent import Agent
from .notes import CITE, NOTHING, Notes
from .session_table import Handoff

_FIRST_WORDS = 64  # characters of content shown for a memory that has no title

_EMPTY = (
    "Long-term memory has no rules or notes for this project yet, so there is no brief to fetch."
)
_RULES = "Standing rules from long-term memory:"
_FOR_FILES = "Standing rules and notes from long-term memory for the files just opened:"
_SCOPED = (
    "Rules and notes that apply only to certain files. Before you work on such a file, open those "
    "that you have not been given with memory_get."
)
_WHOLE = "Notes from earlier sessions. They may be out of date."
_INDEX = (
    "Index of notes from earlier sessions, by title only. Before you start on a task, and when "
    "something fails, open the ones that may bear on it: memory_get takes several ids, with commas."
)
_RULES_LEFT_OUT = "Standing rules that did not fit here: {:,}."
_OPEN_THEM = " Open them now with memory_get: {}."
_ASK_FOR_THE_REST = " For the rest, call memory_recall with brief=true and max_tokens=8000."
# One left-out rule is named for each 20 tokens of the budget. A name takes about five.
_TOKENS_PER_NAME = 20
_UNLISTED = "Notes that are not listed: {:,}. memory_recall searches them."
_WIDEST_COUNT = 10**7


class StartMemories(NamedTuple):
    """The memories from which a session's start is composed."""

    hits: list[Hit]  # in the order of a brief
    more_rules: int = 0  # how many more rules the store has than `hits` holds
    more_others: int = 0
    elsewhere: Sequence[Hit] = ()  # memories whose scope does not cover the session's folder


class Room(NamedTuple):
    """The tokens and characters that are left in a text's budget."""

    tokens: float
    characters: float  # Some clients limit a hook's text by characters.

    def after(self, *lines: str) -> "Room":
        text = "".join(f"{line}\n" for line in lines)
        return Room(self.tokens - estimate_tokens(text), self.characters - len(text))

    def holds(self, *lines: str) -> bool:
        return min(self.after(*lines)) >= 0


class Start(NamedTuple):
    """A session's start. Each of the three dicts maps a memory's id to its line."""

    rules: dict[str, str]
    whole: dict[str, str]  # the other memories, if all of them fit in full
    listed: dict[str, str]  # otherwise, their titles
    rules_left_out: int
    unlisted: int
    handoff: str
    asks_to_cite: bool
    rules_notice: str = ""  # tells the agent how to get the rules that were left out
    scoped: Sequence[str] = ()  # a line for each scope, with the handles of its memories
    considered: Sequence[Hit] = ()  # the memories that it was chosen from, in their order

    @property
    def given(self) -> list[str]:
        return [*self.rules, *self.whole]

    @property
    def text(self) -> str:
        lines = [_RULES, *self.rules.values()] if self.rules else []
        lines += [self.rules_notice] * bool(self.rules_notice)
        lines += [_SCOPED, *self.scoped] if self.scoped else []
        lines += [_WHOLE, *self.whole.values()] if self.whole else []
        lines += [_INDEX, *self.listed.values()] if self.listed else []
        lines += [_UNLISTED.format(self.unlisted)] * bool(self.unlisted)
        lines += [CITE.strip()] * bool(self.whole and self.asks_to_cite)
        return framed("\n".join([*(lines or [_EMPTY]), *filter(None, [self.handoff])]))

    @property
    def summary(self) -> str:
        """Tell the user in one line what the agent was given."""
        counts = {"rule": len(self.rules), "note": len(self.whole), "handoff": bool(self.handoff)}
        parts = [counted(n, noun) for noun, n in counts.items() if n]
        parts += [f"{len(self.listed):,} listed by title"] * bool(self.listed)
        parts += [f"{len(self.scoped):,} listed by scope"] * bool(self.scoped)
        if self.rules_left_out:
            parts.append(
                f"but no room for {self.rules_left_out:,} of the rules. "
                "Shorten or forget some, or raise MEMORY_BRIEF_TOKENS"
            )
        return f"Memory: {', '.join(parts)}" if parts else ""


def compose(
    memories: StartMemories, room: Room, left: Handoff | None, *, asks_to_cite: bool
) -> Start:
    """Fit the rules, then the handoff, and then the other memories into the room."""
    hits = brief.distinct(memories.hits)
    all_rules = [hit for hit in hits if brief_order.binds(hit)]
    others = [hit for hit in hits if not brief_order.binds(hit)]
    dated = brief.linked_rules(all_rules)
    lines = {hit.id: _full_line(hit, dated=hit.id in dated) for hit in all_rules}
    room = room.after(framed(_RULES))
    unlisted = _UNLISTED.format(_WIDEST_COUNT) if others or memories.elsewhere else ""
    rules = _fitting(lines, room.after(unlisted))
    most_named = min(limits.LIST, int(min(room.tokens, room.characters / 4) // _TOKENS_PER_NAME))
    while True:
        notice = _notice(
            [name for name in lines if name not in rules], memories.more_rules, most_named
        )
        if not rules or room.holds(*rules.values(), notice, unlisted):
            break
        rules.popitem()
    room = room.after(*rules.values(), notice)

    by_scope = _by_scope(brief.distinct(list(memories.elsewhere)))
    scoped = _fitting({line: line for line in by_scope}, room.after(_SCOPED, unlisted))
    unscoped = sum(count for line, count in by_scope.items() if line not in scoped)
    room = room.after(_SCOPED, *scoped) if scoped else room

    handoff = f"The last session, on {left.left_at[:10]}, {left.text}" if left else ""
    handoff = handoff if room.holds(handoff, unlisted) else ""
    room = room.after(handoff)

    whole = {} if memories.more_others else _whole(others, room.after(_WHOLE, CITE))
    waiting = [] if whole else others
    room = room.after(_INDEX, unlisted, *([_WHOLE, CITE, *whole.values()] if whole else ()))
    listed = _fitting({hit.id: _index_line(hit) for hit in waiting}, room, stop=True)
    shown = whole | listed
    return Start(
        rules,
        whole,
        listed,
        rules_left_out=len(all_rules) - len(rules) + memories.more_rules,
        unlisted=sum(hit.id not in shown for hit in others) + memories.more_others + unscoped,
        handoff=handoff,
        asks_to_cite=asks_to_cite,
        rules_notice=notice,
        scoped=list(scoped),
        considered=hits,
    )


def for_files(hits: list[Hit], room: Room) -> Notes:
    """Give in full the memories scoped to the files just opened, and name any that do not fit."""
    lines = {hit.id: _full_line(hit, dated=False) for hit in brief.distinct(hits)}
    if not lines:
        return NOTHING
    widest = _notice(list(lines), 0, limits.LIST)
    given = _fitting(lines, room.after(framed(_FOR_FILES), widest))
    notice = _notice([name for name in lines if name not in given], 0, limits.LIST)
    text = framed("\n".join(filter(None, [_FOR_FILES, *given.values(), notice])))
    return Notes(text, list(lines), f"Memory: {len(lines):,} for {brief.scope_of(hits[0])}")


def _by_scope(hits: list[Hit]) -> dict[str, int]:
    """Return a line "[HANDLES] for FILES" for each scope, mapped to its number of memories."""
    handles = defaultdict(list)
    for hit in hits:
        handles[brief.scope_of(hit)].append(brief.label(handle(hit.id)))
    return {f"[{','.join(names)}] for {scope}": len(names) for scope, names in handles.items()}


def _notice(left_out: list[str], more: int, most_named: int) -> str:
    """Name the rules that did not fit, so that the agent can open just those."""
    named = [brief.label(handle(name)) for name in left_out[:most_named]]
    if not (count := len(left_out) + more):
        return ""
    advice = _OPEN_THEM.format(",".join(named)) * bool(named)
    return _RULES_LEFT_OUT.format(count) + advice + _ASK_FOR_THE_REST * (count > len(named))


def _fitting(lines: dict[str, str], room: Room, *, stop: bool = False) -> dict[str, str]:
    """Keep the lines that fit, in order. With `stop`, end at the first line that does not fit."""
    kept = {}
    for name, line in lines.items():
        if min(left := room.after(line)) >= 0:
            kept[name], room = line, left
        elif stop:
            break
    return kept


def _whole(hits: list[Hit], room: Room) -> dict[str, str]:
    """Give a full line for every memory, or none if they do not all fit."""
    lines = {}
    for hit in hits:
        lines[hit.id] = _full_line(hit, dated=True)
        if min(room := room.after(lines[hit.id])) < 0:
            return {}
    return lines


def _full_line(hit: Hit, *, dated: bool) -> str:
    return brief.line_start(hit, handles=True, dated=dated) + brief.content_of(hit)


def _index_line(hit: Hit) -> str:
    words = credentials.redact(hit.content.removeprefix(hit.source_section or "")[:2_000])
    title = credentials.redact(hit.title) if hit.title else opening(words, _FIRST_WORDS)
    if hit.title and hit.source_section is not None and len(title) < _FIRST_WORDS // 2:
        # A short heading does not tell the passages under it apart.
        title = opening(f"{title}: {words}", limits.TITLE)
    # The user's own imported notes need no label here, but anyone else's words do.
    # The label stands inside the brackets, where no title can imitate it.
    whose = "" if hit.is_imported and not hit.received else brief.origin(hit)
    return f"[{brief.label(handle(hit.id))}{whose}] {defused(one_line(title))}"


def for_brief(
    access: Access,
    filters: Filters,
    max_tokens: int,
    now: float,
    half_life: float | None,
    *,
    rules_only: bool,
    trusted_only: bool,
    agent: Agent | None = None,
) -> list[Hit]:
    """Select a brief's memories: pins and rules, then others by weight. None is reinforced."""
    filters = trusted(filters) if trusted_only else filters
    most = max_tokens // brief.SHORTEST_LINE_TOKENS
    with access.database.read() as connection:
        bindings, owner = filters.bindings(connection, now), access.owner(connection)
        hits = brief_order.select(
            connection, bindings, owner, most, now, half_life, rules_only=rules_only
        )
    hits = [hit for hit in hits if not (trusted_only and brief_order.is_doubtful(hit))]
    loaded = (agent or Agent()).context()
    hits = [hit for hit in hits if not loaded.has(hit)]
    return origins.attributed(access.screened(hits, times.to_text(now)), owner)


def gather(
    access: Access, filters: Filters, agent: Agent, tokens: int, now: float, half_life: float | None
) -> StartMemories:
    """Gather the memories for a session's start, and count those beyond the budget.

    Only trusted memories that the agent's client has not already loaded are taken.
    """
    loaded, places = agent.context(), agent.places()
    with access.database.read() as connection:
        filters = loaded.excluded(connection, trusted(filters))
        most = tokens // brief.SHORTEST_LINE_TOKENS
        bindings = filters.bindings(connection, now)
        found = brief_order.select(
            connection, bindings, access.owner(connection), most, now, half_life
        )
        more = brief_order.count_beyond(connection, bindings, found, most)
    hits = fit_to_give(access, [hit for hit in found if not loaded.has(hit)], now)
    elsewhere = {hit.id: hit for hit in hits if scopes.withholds(hit, places)}
    return StartMemories(
        [hit for hit in hits if hit.id not in elsewhere], *more, [*elsewhere.values()]
    )


def fit_to_give(access: Access, hits: list[Hit], now: float) -> list[Hit]:
    """Drop low-trust memories and colleagues' personal ones, and label the rest by origin."""
    with access.database.read() as connection:
        owner = access.owner(connection)
    hits = [
        h
        for h in hits
        if not (origins.is_anothers_personal(h, owner) or brief_order.is_doubtful(h))
    ]
    return origins.attributed(access.screened(hits, times.to_text(now)), owner)


def trusted(filters: Filters) -> Filters:
    return filters._replace(min_trust=limits.LOW_TRUST, min_confidence=limits.LOW_TRUST)
