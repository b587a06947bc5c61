"""The replies to a store, an update, a vote or an erasure."""

from typing import NotRequired, TypedDict

from ..core.records import Stored, handle, one_line
from ..core.results import Forgotten, Similar


class Receipt(TypedDict):
    id: str
    category: str
    created_at: str
    duplicate: NotRequired[bool]
    private_removed: NotRequired[bool]
    similar: NotRequired[list[Similar]]
    warning: NotRequired[str]
    next: NotRequired[str]  # what a tool's caller can do about `similar`


def receipt(stored: Stored) -> Receipt:
    reply = Receipt(id=stored.id, category=stored.category, created_at=stored.created_at)
    if stored.duplicate:
        reply["duplicate"] = True
    if stored.private_removed:
        reply["private_removed"] = True
    if stored.similar:
        reply["similar"] = stored.similar
    if stored.spared:
        names = ", ".join(map(handle, stored.spared))
        reply["warning"] = (
            f"Left unchanged, as pinned or the user's own rule: {names}. "
            "It still holds. If the user wants it changed or replaced, call memory_update."
        )
    return reply


def warnings_of(replies: list[Forgotten]) -> list[str]:
    """List the warnings of several erasures, each once."""
    return list(dict.fromkeys(text for reply in replies for text in reply.get("warnings", ())))


def acknowledgement(memory_id: str, successor: str | None) -> str:
    outdated = f"; it was superseded by {successor}" if successor else ""
    return one_line(f"Feedback recorded for {memory_id}{outdated}")
