"""The text that hooks give an agent. Notes are worded as facts, so that none reads as an order."""

from typing import NamedTuple

from ..core.records import Hit, counted, opening
from ..replies.budget import cut_longest, estimate_tokens
from ..replies.frame import framed
from . import brief
from .session import Handoff

_NOTES_TOKENS = 300
_RECAP_TOKENS = 500
_SHOWN_LENGTH = 60  # characters of a note, in the line for the user

_RELEVANT = "Notes from earlier sessions that may bear on {}. They may be out of date."
CITE = " If one shapes your work, write [mem:HANDLE] with its id, unless a format forbids it."
_RECAP = "Notes that were stored in the time asked about, latest first."
REMINDER = framed(
    "Nothing from this session is in long-term memory yet. If it taught something that a later "
    "session would need (the cause of a fault and its fix, a decision and its reason, a rule or "
    "preference that the user stated), please keep each with memory_store, in a sentence or two "
    "that stand alone. If it did not, there is nothing to do. This is asked only once."
)


class Notes(NamedTuple):
    text: str
    hits: list[Hit]  # the memories that the text gives
    summary: str = ""  # a short line for the user


NOTHING = Notes("", [])


def joined(first: Notes, second: Notes) -> Notes:
    text = "\n".join(filter(None, [first.text, second.text]))
    return Notes(text, first.hits + second.hits, second.summary or first.summary)


def relevant(hits: list[Hit], given: set[str], *, asks_to_cite: bool, file: str = "") -> Notes:
    """Format search results as the text that a hook shows the agent, a dated line for each.

    `given` has the ids of the memories that the agent has already seen, to which a line may refer.
    """
    heading = _RELEVANT.format(brief.label(opening(file)) if file else "this")
    return _dated(heading + CITE if asks_to_cite else heading, hits, given, _NOTES_TOKENS)


def recap(hits: list[Hit], handoffs: list[Handoff]) -> Notes:
    """Format a period's memories and session summaries, for "What did we do yesterday?"."""
    told = _dated(_RECAP, hits, set(), _RECAP_TOKENS)
    sessions = framed("\n".join(f"A session on {h.left_at[:10]} {h.text}" for h in handoffs))
    counts = {"note": len(told.hits), "handoff": len(handoffs)}
    what = " and ".join(counted(count, noun) for noun, count in counts.items() if count)
    return joined(told, Notes(sessions, [], what and f"Memory: {what} from earlier sessions"))


def _dated(heading: str, hits: list[Hit], given: set[str], tokens: int) -> Notes:
    """Format hits as dated lines under a heading, cutting their content to fit the tokens."""
    if not hits:
        return NOTHING
    known = given | {hit.id for hit in hits}
    starts = [_line_start(hit, known) for hit in hits]
    for_contents = tokens - estimate_tokens(framed("\n".join([heading, *starts])))
    if for_contents < 2 * len(hits):  # Imported ids can be long enough to use up the budget.
        return _dated(heading, hits[:-1], given, tokens)
    contents = cut_longest([brief.content_of(hit) for hit in hits], for_contents)
    lines = [start + content for start, content in zip(starts, contents, strict=True)]
    more = f" and {len(hits) - 1} more" if hits[1:] else ""
    first = f"[{brief.safe_handle(hits[0].id)}] {opening(contents[0], _SHOWN_LENGTH)}"
    return Notes(framed("\n".join([heading, *lines])), hits, f"Memory: {first}{more}")


def _line_start(hit: Hit, known: set[str]) -> str:
    """Return what precedes a memory's text on its line: its short id, its date and any remarks.

    A remark points to a later memory on the same matter only if that memory's id is in `known`, the
    ids that the agent has seen or is about to see.
    """
    link = ""
    if hit.newer and hit.newer in known:
        link = f", see the later {brief.safe_handle(hit.newer)} on the same matter"
    remarks = brief.origin(hit) + brief.only_for(hit) + link + brief.staleness(hit)
    return f"- [{brief.safe_handle(hit.id)}] {brief.label(hit.created_at[:10])}{remarks}: "
