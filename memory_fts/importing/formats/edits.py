"""Makes turns of the files that an agent edited: one for each stretch of work between prompts."""

from collections.abc import Iterable, Iterator

from ...model import edited_files
from ..entries import Skipped, Turn
from . import turns
from .actions import Edit
from .turns import Message, Said

_MOST_FILES = 20  # in one turn
_INTENT = "Files touched or changed"  # searched too, since questions seldom say "edited"


def entries(events: Iterable[Said | Edit]) -> Iterator[Turn | Skipped]:
    """`events` are the user's messages and the edits, in the order of the transcript."""
    prompt: Said | None = None
    stretch: dict[str, Edit] = {}  # each file with its first edit
    for event in events:
        if isinstance(event, Edit):
            stretch |= {name: event for name in event.files if name not in stretch}
        else:
            yield from _turns(stretch, prompt)
            stretch, prompt = {}, event if event.words[1] else prompt
    yield from _turns(stretch, prompt)


def _turns(stretch: dict[str, Edit], prompt: Said | None) -> Iterator[Turn | Skipped]:
    names, needs = list(stretch), tuple(prompt.ids() if prompt and stretch else ())
    for start in range(0, len(names), _MOST_FILES):
        files = names[start : start + _MOST_FILES]
        conversation, where, call_id, time = stretch[files[0]].call
        # An import in the middle of the stretch has stored one of the shorter lists.
        *drafts, text = (edited_files.to_text(files[: n + 1]) for n in range(len(files)))
        message = Message(where, call_id, turns.ASSISTANT, time, text)
        for entry in turns.turns(conversation._replace(title=_INTENT), message, drafts):
            if isinstance(entry, Turn):
                record = entry.record | {"tags": [edited_files.TAG]}
                yield entry._replace(record=record, needs=needs)
            else:
                yield entry
