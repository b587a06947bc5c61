"""Keeps out what someone forgot, corrected or erased while a note was cut in other places."""

from collections.abc import Iterator

from .versions import Checked


def without(passages: list[Checked], former: list[Checked], gone: set[str]) -> Iterator[Checked]:
    """`former` is the note as it used to be cut, and `gone` holds the texts that must stay out."""
    wholes = {passage.text.whole for passage in passages}
    gone = gone - wholes  # these are recognised as they are
    fragments = [old.text.body for old in former if old.text.whole in gone and old.text.body]
    glued = [text for text in gone if " § " in text] + fragments
    for passage in passages:
        body = passage.text.body
        if body and any(body in text for text in glued):
            continue
        if any(fragment in body for fragment in fragments):  # then the fragments stay apart
            yield from (old for old in former if old.text.body in body)
        else:
            yield passage
