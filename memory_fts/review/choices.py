"""What the owner can choose for each kind of finding, in the words of the terminal and the page."""

from typing import Literal, NamedTuple

from .findings import Kind

Choice = Literal["keep", "supersede", "pin", "forget"]


class Rules(NamedTuple):
    title: str
    counted: str  # follows a number
    keeping: str  # what `keep` means
    accepting: dict[Choice, str]  # the choices for the whole kind at once, each with its number
    choices: tuple[Choice, ...] = ("keep", "pin", "forget")
    either: bool = False  # a choice may be about the first memory too, and not only the last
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
    """Say what a choice will do to the memory at the place `chosen`, of the finding's `count`."""
    if choice == "keep":
        return KINDS[kind].keeping
    if choice == "supersede":
        return "1 supersedes 2" if kind == "rivals" or chosen == 0 else "2 supersedes 1"
    return f"{choice} {chosen + 1}" if count > 1 else choice


def outcome(kind: Kind, choice: Choice, chosen: int, count: int) -> str:
    """Say what a choice did."""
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
    """Give the place of the memory that a choice is about, and that its notice should quote."""
    return 0 if (kind, choice) in (("rivals", "supersede"), ("proposal", "keep")) else chosen


def settles(choice: Choice, count: int) -> bool:
    """Pinning one of several memories does not say how they stand to each other."""
    return choice != "pin" or count == 1


def accepting(kind: Kind, choice: Choice, count: int | None) -> str:
    """Say what a choice does to so many findings at once, or for None to all."""
    one, many = ("pair", "pairs") if "supersede" in KINDS[kind].choices else ("memory", "memories")
    counted = f"all {many}" if count is None else f"{count:,} {one if count == 1 else many}"
    return KINDS[kind].accepting[choice].format(counted)
