"""The replies to a store or an update."""

from typing import NotRequired, TypedDict

from ..model.records import Stored, one_line
from ..model.results import Similar


class Receipt(TypedDict):
    id: str
    category: str
    created_at: str
    duplicate: NotRequired[bool]
    similar: NotRequired[list[Similar]]
    next: NotRequired[str]  # what a tool's caller can do about `similar`


def receipt(stored: Stored) -> Receipt:
    told = Receipt(id=stored.id, category=stored.category, created_at=stored.created_at)
    if stored.duplicate:
        told["duplicate"] = True
    if stored.similar:
        told["similar"] = stored.similar
    return told


def acknowledgement(memory_id: str, successor: str | None) -> str:
    outdated = f"; it was superseded by {successor}" if successor else ""
    return one_line(f"Feedback recorded for {memory_id}{outdated}")
