"""The choices for each kind of finding, and their wording on the terminal and the page."""

from typing import Literal, NamedTuple

from .findings import Kind

Choice = Literal["keep", "supersede", "pin", "forget"]


class Rules(NamedTuple):
    """The labels and the allowed choices of one kind of finding."""

    title: str
    counted: str  # the words after a count, as in "3 stale"
    keeping: str  # the label of the choice `keep`
    accepting: dict[Choice, str]  # labels of bulk choices, with {} for the count
    choices: tuple[Choice, ...] = ("keep", "pin", "forget")
    either: bool = False  # whether a choice may apply to the first memory instead of the last
    erasable: bool = False
    size: int = 1  # how many memories a finding has


_OF_PAIRS: tuple[Choice, ...] = ("keep", "supersede", "pin", "forget")
_STILL_TRUE: dict[Choice, str] = {"keep": "Mark {} as still true"}

KINDS: dict[Kind, Rules] = {
    "erasure": Rules(
        "Erased by someone else",
        "erased by others",
        "bring it back",
        {"keep": "Bring {} back"},
        ("keep",),
        erasable=True,
    ),
    "rivals": Rules(
        "Rival corrections",
        "rival corrections",
        "keep 2",
        {"keep": "Keep the current text in {}"},
        _OF_PAIRS,
        size=2,
    ),
    "proposal": Rules(
        "A change that was learned",
        "proposed",
        "keep 1 as it is",
        {},
        ("keep", "supersede"),
        size=2,
    ),
    "learned": Rules("Learned from your sessions", "learned", "keep", {"keep": "Keep {}"}),
    "source": Rules(
        "Its source was corrected", "with a corrected source", "still true", _STILL_TRUE, size=3
    ),
    "stale": Rules("The code has moved on", "stale", "still true", _STILL_TRUE),
    "similar": Rules(
        "A contradiction or a repeat?",
        "alike",
        "both are true",
        {"supersede": "Let the later supersede the earlier in {}", "keep": "Keep both in {}"},
        _OF_PAIRS,
        either=True,
        size=2,
    ),
    "prunable": Rules(
        "No longer of use?",
        "to prune",
        "keep",
        {"forget": "Forget {}", "keep": "Keep {}, as fresh as new"},
    ),
    "new": Rules("New", "new", "keep", {"keep": "Mark {} as seen"}),
}


def offer(kind: Kind, choice: Choice, chosen: int, count: int) -> str:
    """Return a choice's label, for the memory at position `chosen` among `count` memories."""
    if choice == "keep":
        return KINDS[kind].keeping
    if choice == "supersede":
        return "1 supersedes 2" if kind == "rivals" or chosen == 0 else "2 supersedes 1"
    return f"{choice} {chosen + 1}" if count > 1 else choice


def outcome(kind: Kind, choice: Choice, chosen: int, count: int) -> str:
    """Return the message that confirms a choice."""
    if kind == "proposal":
        return "Dropped the proposal, and kept this." if choice == "keep" else "Took the proposal."
    if choice == "keep":
        return "Kept both." if kind == "similar" else "Kept."
    if choice == "pin":
        return f"Pinned {chosen + 1}." if count > 1 else "Pinned."
    if choice == "forget":
        return "Forgotten."
    if kind == "rivals":
        return "The text of 1 is now the current version."
    return f"{offer(kind, choice, chosen, count)}."


def subject(kind: Kind, choice: Choice, chosen: int) -> int:
    """Return the position of the memory that a choice is about, which its notice quotes."""
    return 0 if (kind, choice) in (("rivals", "supersede"), ("proposal", "keep")) else chosen


def settles(choice: Choice, count: int) -> bool:
    """Tell whether a choice closes its finding. Pinning one of several memories does not."""
    return choice != "pin" or count == 1


def accepting(kind: Kind, choice: Choice, count: int | None) -> str:
    """Return the label of a bulk choice for `count` findings, or for all if it is None."""
    one, many = ("pair", "pairs") if "supersede" in KINDS[kind].choices else ("memory", "memories")
    counted = f"all {many}" if count is None else f"{count:,} {one if count == 1 else many}"
    return KINDS[kind].accepting[choice].format(counted)
