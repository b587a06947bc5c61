"""What a change is answered with."""

from typing import Any

from ..model.records import Stored


def receipt(stored: Stored) -> dict[str, Any]:
    when_set = {name: value for name in ("duplicate", "similar") if (value := vars(stored)[name])}
    return {
        "id": stored.id,
        "category": stored.category,
        "created_at": stored.created_at,
    } | when_set


def acknowledgement(memory_id: str, successor: str | None) -> str:
    outdated = f"; it was superseded by {successor}" if successor else ""
    return f"Feedback recorded for {memory_id}{outdated}"
