"""The brief: a line for each of the memories that a session should start with."""

from ..model.records import Hit, handle, printable, squeeze
from .tokens import LEAST_CONTENT_TOKENS, cut, estimate_tokens, json_tokens

SHORTEST_LINE_TOKENS = 16
_LONGEST_LINE_TOKENS = 120


def lines(hits: list[Hit], max_tokens: int, handles: bool) -> str:
    """A line for each memory, for as long as there is room."""
    lines: list[str] = []
    for hit in hits:
        start = (
            printable(squeeze(f"- [{handle(hit.id) if handles else hit.id}] {hit.category}:")) + " "
        )
        room = min(max_tokens - estimate_tokens(start + "\n"), _LONGEST_LINE_TOKENS)
        content = printable(squeeze(hit.content))
        if json_tokens(content) > room:
            if room < LEAST_CONTENT_TOKENS and lines:
                break
            content = cut(content, room)
        if content:
            lines.append(start + content)
            max_tokens -= estimate_tokens(lines[-1] + "\n")
    return "\n".join(lines)
