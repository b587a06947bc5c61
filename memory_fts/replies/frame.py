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
    """Wrap a text in `<memory-notes>` tags. An empty text stays empty."""
    return f"<{_TAG}>\n{defused(text)}\n</{_TAG}>" if text else ""


def defused(text: str) -> str:
    """Replace the `<` of tags like `</memory-notes>`, so that a text cannot close its wrapper."""
    return _FORGED.sub("‹", text)


def translated(text: str, table: dict[int, int], legend: str) -> str:
    """Apply `str.translate` to a hook's text, except to the `<memory-notes>` tags around it.

    This is for clients that would escape characters such as `<`. If anything was replaced,
    `legend`, which explains the substitutes, is inserted before the closing tag.
    """
    lines = text.split("\n")
    changed = [line if _EDGE.fullmatch(line) else line.translate(table) for line in lines]
    return text if changed == lines else "\n".join([*changed[:-1], legend, changed[-1]])


def stripped(text: str) -> str:
    """Remove what hooks added to a text: every `<memory-notes>` element, with its contents.

    An unpaired tag is the user's own text, and stays.
    """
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
