"""Reduces a transcript to a digest: the few lines from which a model can learn something.

A digest keeps the user's words, each failed command with the agent's remark on it and the command
that then worked, the end of each reply, and the names of the edited files.
"""

import re
from collections import Counter
from collections.abc import Iterator, Set
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..core import credentials, records, times
from ..core.errors import InvalidInputError
from ..hooks import usage_detection
from ..importing.followed import candidates
from ..importing.formats import detection, other_databases, turns
from ..importing.formats.transcripts import Command, Edit, Transcript
from ..importing.formats.turns import Event, Message
from ..importing.text_files import Source
from ..replies import frame

MOST_CHARACTERS = 30_000  # in one piece of a digest

_SHARE = 0.015  # a digest's largest size, as a share of the transcript's
_SMALL = 50_000  # characters; `_SHARE` does not apply to a shorter transcript
_RESERVE = 5_000  # characters of a piece, for the last event's lines and the date lines
_PER_LINE = 1 << 20  # positions for each line of a file, since a line can hold many messages
_LONGEST_PROMPTS = (1_500, 600, 300)  # prompts are cut to the first of these lengths that fits
_LONGEST_COMMAND = 200
_LONGEST_TEXT = 300
_DATE_LINE = len("DATE: 2026-12-31\n")

USER, FAILED, WORKED, ASSISTANT, EDITED = "USER", "FAILED", "WORKED", "ASSISTANT", "EDITED"
CONTEXT = "CONTEXT"  # part of a prompt that the user did not write, such as a plan or a question
_LABEL = re.compile(rf"\b(?:{USER}|{FAILED}|{WORKED}|{ASSISTANT}|{EDITED}|{CONTEXT}|DATE)(?=:)")
# Where a digest is too long, the lines with the highest rank are left out first.
_OF_USER, _OF_FAILURE, _OF_REMARK, _OF_REPLY, _OF_EDITS = range(5)


class Session(NamedTuple):
    name: str  # `client:id`, as in its turns' `source_id`
    client: str
    folder: str | None
    remote: str | None
    is_scripted: bool
    provider: str  # who ran the model, in the client's own word; "" if that is not shown
    model: str


class Line(NamedTuple):
    label: str
    text: str
    time: str | None
    rank: int

    @property
    def is_users(self) -> bool:
        return self.label == USER


class Digest(NamedTuple):
    lines: list[Line]
    end: int  # the position from which to read next time
    is_complete: bool  # False if the file has more after `end`
    last_time: str | None  # of the last event in the whole file
    providers: frozenset[str] = frozenset()  # every provider that the session has used

    def rendered(self) -> list[str]:
        """Return the lines as the model gets them, with a date line wherever the day changes."""
        shown, day = [], None
        for line in self.lines:
            if line.time and line.time[:10] != day:
                day = line.time[:10]
                shown.append(f"DATE: {day}")
            shown.append(f"{line.label}: {line.text}")
        return shown


def find(root: Path) -> Iterator[Path]:
    """List the transcripts at or under a path, except those of subagents."""
    return filter(peek, dict.fromkeys([*other_databases.sessions_in(root), *candidates(root)]))


def peek(path: Path) -> Session | None:
    """Read a session's id, client, folder and model from the first lines of its transcript.

    Return None for a subagent's transcript, and for a file that is not a readable transcript.
    """
    with suppress(InvalidInputError, OSError):
        found = _open(path).peek()
        if not found.is_subagent:
            name, place = found.conversation.name, found.conversation.place
            provider = next(iter(found.providers), "")
            return Session(name, found.client, *place, found.is_scripted, provider, found.model)
    return None


def read(
    path: Path, start: int = 0, end: int | None = None, erased: Set[str] = frozenset()
) -> Digest:
    """Reduce a transcript, from position `start` to `end`, to the lines worth sending to a model.

    Reading stops early at the size limit. The messages whose ids are in `erased` are left out, and
    so are the commands and edits that follow one of them.
    """
    transcript = _open(path).read()
    events, providers = list(_positioned(transcript)), frozenset(transcript.providers)
    last_time = max(filter(None, (_time(event) for _, event in events)), default=None)
    unread = [(position, event) for position, event in events if position > start]
    draft, reached, is_erased = _Draft(), start, False
    for position, event in unread:
        if (end is not None and position > end) or draft.size > MOST_CHARACTERS - _RESERVE:
            break
        if erased and isinstance(event, Message) and event.words and not event.dropped:
            is_erased = not erased.isdisjoint(event.ids())
        if not is_erased:
            draft.take(event)
        reached = position
    draft.end_reply()
    lines = _fitted(draft.lines, transcript.size(start // _PER_LINE, reached // _PER_LINE))
    return Digest(lines, reached, not unread or reached == unread[-1][0], last_time, providers)


def _open(path: Path) -> Transcript:
    if not (client := detection.client_of(Source(path))):
        raise InvalidInputError(f"{path} is not a transcript of a client that we can read.")
    return detection.TRANSCRIPTS[client](Source(path))


def _positioned(transcript: Transcript) -> Iterator[tuple[int, Message | Command | Edit]]:
    """Yield each event of a transcript with a rising number, from which a later read can resume.

    The number combines the event's line in the file with its order within that line.
    """
    counts = Counter[int]()
    for event in transcript.events():
        counts[event.line] += 1
        yield event.line * _PER_LINE + counts[event.line], event


def _time(event: Event) -> str | None:
    with suppress(ValueError, OverflowError):
        return times.normalize(event.time) if isinstance(event.time, str) else None
    return None


class _Draft:
    """Collects the lines that may go into a digest, each with its priority."""

    def __init__(self) -> None:
        self.lines: list[Line] = []
        self.size = 0
        self._time: str | None = None
        # These programs and subcommands have not worked since they failed.
        self._failing: set[str] = set()
        self._failures: set[tuple[str, str]] = set()
        self._wants_remark = False
        self._reply = ""
        self._edited: dict[str, None] = {}
        self._listed: set[str] = set()

    def take(self, event: Message | Command | Edit) -> None:
        if isinstance(event, Message):
            if not (event.dropped or event.is_inherited):
                self._take_words(event)
            return
        self._time, self._reply = _time(event) or self._time, ""
        if isinstance(event, Edit):
            self._edited |= dict.fromkeys(name for name in event.files if name not in self._listed)
        else:
            self._take_command(event)

    def end_reply(self) -> None:
        if self._edited:
            names = _plain(", ".join(self._edited))
            self._add(_OF_EDITS, EDITED, records.opening(names, _LONGEST_TEXT))
        if self._reply:
            self._add(_OF_REPLY, ASSISTANT, _ending(_plain(self._reply), _LONGEST_TEXT))
        self._listed.update(self._edited)
        self._edited, self._reply, self._wants_remark = {}, "", False

    def _take_words(self, said: Message) -> None:
        author, text = said.author, said.words
        if text and author == turns.USER:
            self.end_reply()
        self._time = _time(said) or self._time
        if text and author == turns.USER:
            if said.typed is not None:
                self._add(_OF_REMARK, CONTEXT, records.opening(_plain(text), _LONGEST_TEXT // 2))
            # The whole text shows whether the part that the user typed lies in a private span.
            typed = _plain(text if said.typed is None else said.typed)
            if said.typed is None or not credentials.has_private(text):
                self._add(_OF_USER, USER, _both_ends(typed, _LONGEST_PROMPTS[0]))
        elif text and self._wants_remark:
            self._add(_OF_REMARK, ASSISTANT, records.opening(_plain(text), _LONGEST_TEXT))
            self._wants_remark = False
        elif text:
            self._reply = text

    def _take_command(self, ran: Command) -> None:
        names = _names(ran.command)
        if ran.error is None and self._failing.isdisjoint(names):
            return
        command = _both_ends(_plain(ran.command), _LONGEST_COMMAND)
        if ran.error is None:
            self._failing.difference_update(names)
            self._add(_OF_FAILURE, WORKED, command)
        elif (failure := (" ".join(names), re.sub(r"\d+", "", ran.error))) not in self._failures:
            self._failures.add(failure)
            self._failing.update(names)
            self._wants_remark = True
            error = records.opening(_plain(ran.error), _LONGEST_TEXT)
            self._add(_OF_FAILURE, FAILED, f"{command} => {error}")

    def _add(self, rank: int, label: str, text: str) -> None:
        if text:
            is_new_day = not self.lines or str(self.lines[-1].time)[:10] != str(self._time)[:10]
            self.lines.append(Line(label, text, self._time, rank))
            self.size += _length(self.lines[-1]) + (_DATE_LINE if is_new_day else 0)


def _fitted(lines: list[Line], size: int) -> list[Line]:
    """Drop the least important lines, to fit in a fixed share of the transcript's `size`.

    The user's lines may be shortened but are never dropped. For a small transcript, all lines stay.
    """
    if size < _SMALL:
        return lines
    days = {line.time[:10] for line in lines if line.time}
    allowed = int(size * _SHARE) - len(days) * _DATE_LINE
    kept: dict[int, Line] = {}
    for longest in _LONGEST_PROMPTS:
        for place, line in enumerate(lines):
            if line.is_users:
                kept[place] = line._replace(text=_both_ends(line.text, longest))
        if (used := sum(map(_length, kept.values()))) <= allowed * 2 // 3:
            break
    for place, line in sorted(enumerate(lines), key=lambda pair: pair[1].rank):
        if place not in kept and used + _length(line) <= allowed:
            kept[place] = line
            used += _length(line)
    return [kept[place] for place in sorted(kept)]


def _length(line: Line) -> int:
    return len(f"{line.label}: {line.text}\n")


def _names(command: str) -> list[str]:
    """Return a command's program and subcommand: `["npm", "test"]` for `cd app && npm test`."""
    words = usage_detection.without_runner(usage_detection.main_part(command)).split()
    return [word.rpartition("/")[2] for word in words[:1]] + list(filter(str.isalpha, words[1:2]))


def _plain(text: str) -> str:
    """Put a text on one line, without credentials or private text.

    Words that look like the digest's speaker labels are lower-cased, so that no text can pose as
    another speaker's.
    """
    line = records.one_line(credentials.safe(frame.stripped(turns.storable(text))))
    return _LABEL.sub(lambda label: label[0].lower(), line)


def _both_ends(text: str, length: int) -> str:
    """Shorten a text by cutting out its middle.

    In a long message the middle is usually pasted text, and the user's own words are at the ends.
    """
    if len(text) <= length:
        return text
    return f"{text[: length * 2 // 3]} {_ending(text, length // 3 - 2)}"


def _ending(text: str, length: int) -> str:
    return text if len(text) <= length else "…" + text[-length:]
