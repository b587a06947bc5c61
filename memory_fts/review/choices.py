"""The kinds of finding, the choices for each, and their wording on the terminal and the page."""

from typing import Literal, NamedTuple

Kind = Literal[
    "erasure", "rivals", "proposal", "learned", "source", "stale", "similar", "prunable", "new"
]
Choice = Literal["keep", "supersede", "pin", "forget"]


class KindOptions(NamedTuple):
    """The wording and the allowed choices for one kind of finding."""

    title: str
    count_label: str  # the words after a count, as in "3 stale"
    keep_label: str
    bulk_labels: dict[Choice, str]  # the choices for the whole kind, with {} for the count
    size: int = 1  # how many memories a finding has
    choices: tuple[Choice, ...] = ("keep", "pin", "forget")


_ANY: tuple[Choice, ...] = ("keep", "supersede", "pin", "forget")
_STILL_TRUE: dict[Choice, str] = {"keep": "Mark {} as still true"}

# The most urgent kind comes first.
KINDS: dict[Kind, KindOptions] = {
    "erasure": KindOptions(
        "Erased by someone else",
        "erased by others",
        "bring it back",
        {"keep": "Bring {} back"},
        choices=("keep",),
    ),
    "rivals": KindOptions(
        "Rival corrections",
        "rival corrections",
        "keep 2",
        {"keep": "Keep the current text in {}"},
        size=2,
        choices=_ANY,
    ),
    "proposal": KindOptions(
        "A change that was learned",
        "proposed",
        "keep 1 as it is",
        {},
        size=2,
        choices=("keep", "supersede"),
    ),
    "learned": KindOptions("Learned from your sessions", "learned", "keep", {"keep": "Keep {}"}),
    "source": KindOptions(
        "Its source was corrected", "with a corrected source", "still true", _STILL_TRUE, size=3
    ),
    "stale": KindOptions("The code has moved on", "stale", "still true", _STILL_TRUE),
    "similar": KindOptions(
        "A contradiction or a repeat?",
        "alike",
        "both are true",
        {"supersede": "Let the later supersede the earlier in {}", "keep": "Keep both in {}"},
        size=2,
        choices=_ANY,
    ),
    "prunable": KindOptions(
        "No longer of use?",
        "to prune",
        "keep",
        {"forget": "Forget {}", "keep": "Keep {}, as fresh as new"},
    ),
    "new": KindOptions("New", "new", "keep", {"keep": "Mark {} as seen"}),
}


def numbered(verb: str, kind: Kind, first: bool) -> str:
    """Add to a verb the number of the memory that it acts on, as in "pin 2".

    If the finding has only one memory, the verb stands alone.
    """
    if KINDS[kind].size == 1:
        return verb
    return f"{verb} {1 if first else KINDS[kind].size}"


def label(kind: Kind, choice: Choice, first: bool) -> str:
    """Return the label of a button or key that decides a finding, such as "forget 2".

    The choice acts on the finding's last memory, or on its first if `first` is true.
    """
    if choice == "keep":
        return KINDS[kind].keep_label
    if choice == "supersede":
        return "1 supersedes 2" if first or kind == "rivals" else "2 supersedes 1"
    return numbered(choice, kind, first)


def bulk_label(kind: Kind, choice: Choice, count: int | None) -> str:
    """Return a label such as "Keep both in 3 pairs". A `count` of None reads as "all"."""
    one, many = ("pair", "pairs") if KINDS[kind].size == 2 else ("memory", "memories")
    number = "all" if count is None else f"{count:,}"
    return KINDS[kind].bulk_labels[choice].format(f"{number} {one if count == 1 else many}")


def outcome(kind: Kind, choice: Choice, first: bool) -> str:
    """Return the message that confirms a choice."""
    if kind == "proposal":
        return "Dropped the proposal, and kept this." if choice == "keep" else "Took the proposal."
    if choice == "keep":
        return "Kept both." if kind == "similar" else "Kept."
    if choice == "pin":
        return f"{numbered('Pinned', kind, first)}."
    if choice == "forget":
        return "Forgotten."
    if kind == "rivals":
        return "The text of 1 is now the current version."
    return f"{label(kind, choice, first)}."
