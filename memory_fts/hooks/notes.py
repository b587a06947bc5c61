"""The text that hooks give an agent. Notes are worded as facts, so that none reads as an order."""

from typing import NamedTuple

from ..core import credentials
from ..core.records import Hit, handle, one_line, opening
from ..replies.frame import framed
from ..replies.tokens import cut, estimate_tokens, json_tokens
from . import brief
from .session_table import Handoff

NOTES_TOKENS = 300
MOST_NOTES = 2
_RECAP_TOKENS = 500
_MOST_RECAPPED = 8
_SHOWN_LENGTH = 60  # characters of a note, in the line for the user
_LOGGED_LENGTH = 200

_RELEVANT = "Notes from earlier sessions that may bear on {}. They may be out of date."
CITE = " If one shapes your work, write [mem:HANDLE] with its id, unless a format forbids it."
_RECAP = "Notes that were stored in the time asked about, latest first."
CAPTURE = framed(
    "Nothing from this session is in long-term memory yet. If it taught something that a later "
    "session would need (the cause of a fault and its fix, a decision and its reason, a rule or "
    "preference that the user stated), please keep each with memory_store, in a sentence or two "
    "that stand alone. If it did not, there is nothing to do. This is asked only once."
)


class Notes(NamedTuple):
    text: str
    ids: list[str]  # the ids of the memories in the text
    summary: str = ""  # a short line for the user


NOTHING = Notes("", [])


def joined(first: Notes, second: Notes) -> Notes:
    text = "\n".join(filter(None, [first.text, second.text]))
    return Notes(text, first.ids + second.ids, second.summary or first.summary)


def _counted(memories: int, handoffs: int) -> str:
    counts = {"note": memories, "handoff": handoffs}
    parts = [f"{n} {noun}{'s' * (n > 1)}" for noun, n in counts.items() if n]
    return f"Memory: {' and '.join(parts)} from earlier sessions" if parts else ""


def recap(hits: list[Hit], handoffs: list[Handoff]) -> Notes:
    """Format the answer to a question about a period: its memories, and then its handoffs."""
    told = _dated(_RECAP, hits[:_MOST_RECAPPED], set(), _RECAP_TOKENS)
    sessions = framed("\n".join(f"A session on {h.left_at[:10]} {h.text}" for h in handoffs))
    return joined(told, Notes(sessions, [], _counted(len(told.ids), len(handoffs))))


def choose(hits: list[Hit], least_match: float, given: set[str]) -> list[Hit]:
    """Choose the first few hits that reach `least_match` and are not among the `given` ids.

    The later memory linked to a hit is chosen with it, unless it was given already.
    """
    found = {hit.id: hit for hit in hits}
    chosen: dict[str, Hit] = {}
    for hit in (hit for hit in hits if (hit.match or 0) >= least_match):
        pair = [hit, *([found[hit.newer]] if hit.newer in found else [])]
        more = {one.id: one for one in pair if one.id not in given}
        if hit.id in more and len(chosen | more) <= MOST_NOTES:
            chosen |= more
    return list(chosen.values())


def relevant(hits: list[Hit], known: set[str], file: str = "", is_scripted: bool = False) -> Notes:
    """Format hits as notes. A note may refer to the `known` ids, which the agent already has."""
    subject = brief.label(opening(file)) if file else "this"
    return _dated(_RELEVANT.format(subject) + CITE * (not is_scripted), hits, known, NOTES_TOKENS)


def _dated(heading: str, hits: list[Hit], known: set[str], tokens: int) -> Notes:
    """Format hits as dated lines under a heading, cutting their content to fit the tokens."""
    if not hits:
        return NOTHING
    ids = [hit.id for hit in hits]
    starts = [_line_start(hit, hit.newer in {*ids, *known}) for hit in hits]
    contents = [brief.content_of(hit) for hit in hits]
    room = tokens - estimate_tokens(framed("\n".join([heading, *starts])))
    if room < 2 * len(hits):  # Imported ids can be long enough to use up the budget.
        return _dated(heading, hits[:-1], known, tokens)
    # The shortest contents take their share first, so that only the longest are cut.
    for done, place in enumerate(sorted(range(len(hits)), key=lambda n: json_tokens(contents[n]))):
        share = room // (len(hits) - done)
        if json_tokens(contents[place]) > share:
            contents[place] = cut(contents[place], share)
        room -= json_tokens(contents[place])
    lines = [start + content for start, content in zip(starts, contents, strict=True)]
    more = f" and {len(hits) - 1} more" if hits[1:] else ""
    first = f"[{brief.label(handle(ids[0]))}] {opening(contents[0], _SHOWN_LENGTH)}"
    return Notes(framed("\n".join([heading, *lines])), ids, f"Memory: {first}{more}")


def _line_start(hit: Hit, name_newer: bool) -> str:
    later = brief.label(handle(hit.newer)) if hit.newer and name_newer else ""
    mark = f", see the later {later} on the same matter" if later else ""
    date = brief.label(hit.created_at[:10])
    remarks = brief.origin(hit) + brief.limit(hit) + mark + brief.staleness(hit)
    return f"- [{brief.label(handle(hit.id))}] {date}{remarks}: "


def for_log(text: str) -> str:
    """Redact and shorten a prompt, an error or a path for the activity log."""
    line = one_line(credentials.safe(text)).encode(errors="replace").decode()
    # Nobody chose to store this text, and commands often hold a password.
    return opening(credentials.redact_likely(line[: 10 * _LOGGED_LENGTH]), _LOGGED_LENGTH - 1)
