"""Puts `<memory-notes>` tags, called the frame, around the text that hooks give.

The frame lets us remove that text again from prompts and imported transcripts.
"""

import re

_TAG = "memory-notes"
# Clients wrap a hook's text in tags of their own, which a memory must not close either.
_FRAMES = r"memory[\W_]{0,3}notes|system[-_]reminder|hook[-_]context"
_FORGED = re.compile(rf"(?:[<＜﹤]|&lt;)(?=[\W_]{{0,8}}(?:{_FRAMES}))", re.IGNORECASE)
# Gemini CLI escapes our tags, and puts them in its own.
_EDGE = re.compile(rf"(?:<|&lt;)(/?)({_TAG}|hook_context)(?:>|&gt;)")


def framed(text: str) -> str:
    """Put a text between the frame's tags. An empty text stays empty."""
    return f"<{_TAG}>\n{defused(text)}\n</{_TAG}>" if text else ""


def defused(text: str) -> str:
    """Replace the `<` of any `<memory-notes>` tag in a text, so that it cannot end the frame."""
    return _FORGED.sub("‹", text)


def translated(text: str, table: dict[int, int], legend: str) -> str:
    """Replace characters by `table` in a framed text, leaving the frame's tags as they are.

    If any character was replaced, insert `legend` before the last line.
    """
    lines = text.split("\n")
    changed = [line if _EDGE.fullmatch(line) else line.translate(table) for line in lines]
    return text if changed == lines else "\n".join([*changed[:-1], legend, changed[-1]])


def stripped(text: str) -> str:
    """Remove every frame with its contents. An unpaired tag is the user's own text, and stays."""
    kept: list[str] = []
    end, opened = 0, None
    for edge in _EDGE.finditer(text):
        closes, name = edge.groups()
        if not closes and (not opened or name == opened[2]):
            opened = edge
        elif closes and opened and name == opened[2]:
            kept.append(text[end : opened.start()])
            end, opened = edge.end(), None
    return " ".join([*kept, text[end:]]).strip()
