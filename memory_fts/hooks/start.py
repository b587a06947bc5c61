"""The text that a session starts with: the rules in full, and then an index of the other memories.

The agent's own model tells better than any score which memory a task needs, if it can see what
there is. So each other memory gets a line with its title, and the agent opens those that it wants.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ..core import credentials, limits, scopes
from ..core.records import Hit, counted, one_line, opening
from ..memories import brief_order
from ..replies.budget import estimate_tokens
from ..replies.frame import defused, framed
from . import brief, handoff
from .agent import LoadedFiles
from .injection import fit_to_give, trusted
from .notes import CITE, NOTHING, Notes
from .session import Session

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


class Budget(NamedTuple):
    """The tokens and characters that a text may still take."""

    tokens: float
    characters: float  # Some clients limit a hook's text by characters.

    @classmethod
    def of(cls, session: Session) -> "Budget":
        return cls(session.start_tokens, session.agent.most_characters or math.inf)

    def after(self, *lines: str) -> "Budget":
        text = "".join(f"{line}\n" for line in lines)
        return Budget(self.tokens - estimate_tokens(text), self.characters - len(text))

    def holds(self, *lines: str) -> bool:
        return min(self.after(*lines)) >= 0

    def fitting(self, lines: Iterable[tuple[str, str]], *, stop: bool = False) -> dict[str, str]:
        """Return the lines that fit in this budget, by key, skipping any that is too long.

        With `stop`, the first line that is too long ends the selection.
        """
        kept, left = {}, self
        for key, line in lines:
            if left.holds(line):
                kept[key], left = line, left.after(line)
            elif stop:
                break
        return kept


@dataclass
class Start:
    """The text that a new session opens with, held as its sections.

    `rules`, `whole` and `listed` each map a memory's id to its line of the text.
    """

    considered: list[Hit]  # the memories that it is chosen from, in the order of a brief
    rules_left_out: int = 0
    unlisted: int = 0
    asks_to_cite: bool = False
    rules: dict[str, str] = field(default_factory=dict)
    rules_notice: str = ""  # tells the agent how to get the rules that were left out
    scoped: Sequence[str] = ()  # a line for each scope, with the handles of its memories
    whole: dict[str, str] = field(default_factory=dict)  # the other memories, if all fit in full
    listed: dict[str, str] = field(default_factory=dict)  # otherwise, their titles
    handoff: str = ""

    @property
    def given(self) -> list[Hit]:
        """List the memories that the opening text shows in full, and not just by title."""
        return [hit for hit in self.considered if hit.id in self.rules or hit.id in self.whole]

    @property
    def text(self) -> str:
        lines = [_RULES, *self.rules.values()] if self.rules else []
        lines += [self.rules_notice] if self.rules_notice else []
        lines += [_SCOPED, *self.scoped] if self.scoped else []
        lines += [_WHOLE, *self.whole.values()] if self.whole else []
        lines += [_INDEX, *self.listed.values()] if self.listed else []
        lines += [_UNLISTED.format(self.unlisted)] if self.unlisted else []
        lines += [CITE.strip()] if self.whole and self.asks_to_cite else []
        return framed("\n".join(filter(None, [*(lines or [_EMPTY]), self.handoff])))

    @property
    def summary(self) -> str:
        """Tell the user in one line what the agent was given."""
        counts = {"rule": len(self.rules), "note": len(self.whole), "handoff": bool(self.handoff)}
        parts = [counted(n, noun) for noun, n in counts.items() if n]
        listed = {"title": len(self.listed), "scope": len(self.scoped)}
        parts += [f"{n:,} listed by {what}" for what, n in listed.items() if n]
        if self.rules_left_out:
            parts.append(
                f"but no room for {self.rules_left_out:,} of the rules. "
                "Shorten or forget some, or raise MEMORY_BRIEF_TOKENS"
            )
        return f"Memory: {', '.join(parts)}" if parts else ""

    def new_rules(self, given: set[str]) -> Notes:
        """Return only the rules that are not among the `given` ids, for a resumed session."""
        rules = {name: line for name, line in self.rules.items() if name not in given}
        new = Start(self.considered, rules=rules)
        return Notes(new.text, new.given, new.summary) if rules else NOTHING


def compose(session: Session) -> Start:
    """Build a session's opening text from the trusted memories, within its token budget.

    Memories that the agent already has from a file such as CLAUDE.md are left out.
    """
    access, agent, now = session.access, session.agent, session.now
    loaded, most = LoadedFiles(agent), session.start_tokens // brief.SHORTEST_LINE_TOKENS
    with access.database.read() as connection:
        bindings = loaded.excluded(connection, trusted(session.filters)).bindings(connection, now)
        owner = access.owner(connection)
        found = brief_order.select(connection, bindings, owner, most, now)
        more_rules, more_others = brief_order.count_beyond(connection, bindings, found, most)
    hits = fit_to_give(session, [hit for hit in found if not loaded.has(hit)])
    places = agent.places()
    here = brief.distinct([hit for hit in hits if not scopes.withholds(hit, places)])
    elsewhere = brief.distinct([hit for hit in hits if scopes.withholds(hit, places)])
    last_handoff = "" if agent.subagent else handoff.line_for_start(session)

    def fitted() -> Start:
        start = Start(here, more_rules, more_others, asks_to_cite=not agent.is_scripted)
        _fill(start, elsewhere, last_handoff, Budget.of(session))
        return start

    start = fitted()
    # Checking for stale files is slow, so only the memories that were chosen are checked.
    return fitted() if any(hit.stale for hit in session.with_stale(start.given)) else start


def _fill(start: Start, elsewhere: list[Hit], last_handoff: str, budget: Budget) -> None:
    """Fill the sections of a session's opening text, in order of priority, within the budget.

    The rules come first, then the ids of the memories that apply only to other folders
    (`elsewhere`), the last session's summary, and the remaining memories. `start` also counts the
    memories that did not fit.
    """
    rules = [hit for hit in start.considered if brief_order.is_pin_or_rule(hit)]
    others = [hit for hit in start.considered if not brief_order.is_pin_or_rule(hit)]
    count_line = _UNLISTED.format(_WIDEST_COUNT) if others or elsewhere else ""
    budget = budget.after(framed(_RULES)).after(count_line)

    tokens = max(min(budget.tokens, budget.characters / 4), 0)
    most_named = min(limits.LIST, int(tokens // _TOKENS_PER_NAME))
    start.rules, start.rules_notice = _fit_rules(rules, start.rules_left_out, budget, most_named)
    start.rules_left_out += len(rules) - len(start.rules)
    budget = budget.after(*start.rules.values(), start.rules_notice)

    handles = defaultdict(list)
    for hit in elsewhere:
        handles[brief.scope_of(hit)].append(brief.safe_handle(hit.id))
    lines = ((scope, f"[{','.join(names)}] for {scope}") for scope, names in handles.items())
    if scoped := budget.after(_SCOPED).fitting(lines):
        start.scoped = list(scoped.values())
        budget = budget.after(_SCOPED, *start.scoped)

    if budget.holds(last_handoff):
        start.handoff, budget = last_handoff, budget.after(last_handoff)

    lines = ((hit.id, _full_line(hit, dated=True)) for hit in others)
    whole = budget.after(_WHOLE, CITE).fitting(lines, stop=True)
    if len(whole) == len(others) and not start.unlisted:
        start.whole = whole
    else:
        lines = ((hit.id, _index_line(hit)) for hit in others)
        start.listed = budget.after(_INDEX).fitting(lines, stop=True)
        start.unlisted += len(others) - len(start.listed)
    start.unlisted += sum(len(names) for scope, names in handles.items() if scope not in scoped)


def _fit_rules(
    rules: list[Hit], more: int, budget: Budget, most_named: int
) -> tuple[dict[str, str], str]:
    """Return the lines of the rules that fit the budget, and a notice about the other rules.

    `more` counts the stored rules that are not even in `rules`. The notice includes them in its
    total, and gives at most `most_named` ids.
    """
    dated = brief.linked_rules(rules)
    lines = budget.fitting((hit.id, _full_line(hit, dated=hit.id in dated)) for hit in rules)
    while True:
        left_out = [brief.safe_handle(hit.id) for hit in rules if hit.id not in lines]
        notice = _notice(left_out[:most_named], len(left_out) + more)
        if not lines or budget.holds(*lines.values(), notice):
            return lines, notice
        lines.popitem()


def _notice(named: list[str], count: int) -> str:
    """Say how many rules did not fit, and name some, so that the agent can open just those."""
    notice = _RULES_LEFT_OUT.format(count) if count else ""
    if named:
        notice += _OPEN_THEM.format(",".join(named))
    return notice + _ASK_FOR_THE_REST if count > len(named) else notice


def for_files(hits: list[Hit], given: set[str], budget: Budget) -> Notes:
    """Format in full the memories that apply to the files that the agent has just opened.

    The `given` ids are skipped, because the agent has already seen them.
    """
    if not (hits := brief.distinct([hit for hit in hits if hit.id not in given])):
        return NOTHING
    lines, notice = _fit_rules(hits, 0, budget.after(framed(_FOR_FILES)), limits.LIST)
    text = framed("\n".join(filter(None, [_FOR_FILES, *lines.values(), notice])))
    return Notes(text, hits, f"Memory: {len(hits):,} for {brief.scope_of(hits[0])}")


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
    return f"[{brief.safe_handle(hit.id)}{whose}] {defused(one_line(title))}"
