"""A transcript of Gemini CLI: `~/.gemini/tmp/*/chats/session-*.jsonl`, or the older `.json`."""

from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

from ...hooks import tool_calls
from .. import json_files
from ..entries import Found, Invalid, Record, Skipped
from ..json_files import Stream
from ..text_files import Source
from . import turns
from .transcripts import Transcript
from .turns import Message

_AUTHORS = {"user": turns.USER, "gemini": turns.ASSISTANT}
_FILES_START = "--- Content from referenced files ---"  # what `@file` in a prompt brings in
_SUMMARY = "<state_snapshot>"
_THANKS = "Got it. Thanks for the additional context!"  # the client's own answer to a summary
_MOST_DRAFTS = 20
_LONGEST_PATH = 4_096


class Gemini(Transcript):
    """Gemini CLI writes a message again whenever it changes, and later lines can rewind it."""

    client = "gemini"

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        folder = None if source.is_pipe else project_root(source.path.absolute().parent.parent)
        self.conversation = self.conversation._replace(folder=folder)
        self._by_id: dict[str, Message] = {}

    @staticmethod
    def recognises(first: Record) -> bool:
        return "sessionId" in first and "projectHash" in first

    def lines(self) -> Iterator[Found | Invalid | Skipped]:
        """Yield each line's record, followed by the messages that it lists.

        When the client shortens its history, `$set` lists the messages anew or `$patch` removes
        some. The messages that it leaves out were still said, so they are kept.
        """
        with self.source.open(errors="replace") as file:
            is_document = file.readline(100).strip() == "{"
        if is_document:
            yield from _document(self.source)
            return
        for entry in super().lines():
            yield entry
            if isinstance(entry, Found):
                listed = (turns.part(entry.record, "$set") or entry.record).get("messages")
                for message in listed if isinstance(listed, list) else ():
                    yield _listed_message(entry.where, message)

    def read_line(self, line: Record) -> Skipped | None:
        self.has_header = True
        if "sessionId" in line and "type" not in line:
            self.conversation = self.conversation._replace(id=line["sessionId"])
            self.is_subagent = line.get("kind") == "subagent"
        if "$rewindTo" in line and (target := self._by_id.get(str(line["$rewindTo"]))):
            for message in self.messages[self.messages.index(target) :]:
                message.dropped = turns.DISCARDED
                self._by_id.pop(str(message.id), None)  # The client may use the id again.
        if self.is_subagent or "type" not in line:
            return turns.SUBAGENTS if self.is_subagent else turns.NOT_SAID
        skipped = self._read_message(line)
        for place, call in enumerate(turns.objects(line.get("toolCalls"))):
            self.time = call.get("timestamp") or line.get("timestamp")
            self._read_call(str(call.get("id") or f"{line.get('id')}.{place}"), call)
        return skipped

    def _read_message(self, line: Record) -> Skipped | None:
        name, author = line.get("id"), _AUTHORS.get(str(line["type"]), "")
        text = turns.text_of(line.get("content"), None, "text") if author else ""
        text = text.partition(_FILES_START)[0] if author == turns.USER else text
        if name and (earlier := self._by_id.get(str(name))):
            earlier.drafts = [*earlier.drafts, earlier.text][-_MOST_DRAFTS:]
            earlier.author, earlier.time, earlier.text = author, self.time, text
            return turns.DISCARDED
        self._by_id[str(name)] = self.add_message(name, author, text)
        return None

    def _read_call(self, name: str, call: Record) -> None:
        if call.get("status") not in ("success", "error") or self.has_ended(name):
            return
        results = turns.objects(call.get("result"))
        responses = [turns.part(one, "functionResponse", "response") for one in results]
        output = tool_calls.words([one.get("error") or one.get("output") for one in responses])
        self.begin_call(name, call.get("name"), call.get("args"))
        self.end_call(name, output, call["status"] == "error" or bool(tool_calls.failure(output)))

    def finish(self) -> None:
        """Drop the duplicate messages that Gemini CLI writes when it compresses its history.

        After the summary, it repeats the most recent messages.
        """
        history: list[Message] = []
        for run in self._split_at_summaries():
            before, after = ([(m.author, m.words) for m in part] for part in (history, run))
            sizes = range(min(len(history), len(run)), 0, -1)
            overlaps = (n for n in sizes if before[-n] == after[0] and before[-n:] == after[:n])
            count = next(overlaps, 0)
            for original, copy in zip(history[len(history) - count :], run, strict=False):
                original.absorb(copy)
                # Rewinding the copy takes back the original too.
                original.dropped, copy.dropped = copy.dropped, turns.REPEATED
            history = [message for message in history + run if not message.dropped]

    def _split_at_summaries(self) -> list[list[Message]]:
        """Split the messages into groups at each summary that Gemini CLI wrote of its history.

        The summaries, and the client's canned reply to each, are marked as dropped.
        """
        runs: list[list[Message]] = [[]]
        for message, following in zip_longest(self.messages, self.messages[1:]):
            text = message.words
            is_thanked = following and following.text == _THANKS  # A summary may have a preface.
            is_summary = _SUMMARY in text if is_thanked else text.startswith(_SUMMARY)
            follows_summary = len(runs) > 1 and not runs[-1]
            if message.author == turns.USER and is_summary and not message.dropped:
                runs.append([])
            elif text and not (follows_summary and text == _THANKS):
                runs[-1].append(message)
                continue
            message.dropped = message.dropped or turns.NOT_SAID
        return runs


def _document(source: Source) -> Iterator[Found | Invalid]:
    """Yield the header and the messages of an older transcript, which is one JSON object."""
    with source.open(errors="replace") as file:
        stream = Stream(file)
        for _ in stream.items():
            if not stream.at_object:
                raise stream.error(json_files.NOT_AN_OBJECT)
            header: Record = {}
            for key in stream.members():
                if key == "messages" and stream.at_array:
                    yield Found("line 1", header)
                    for _ in stream.items():
                        yield _listed_message(stream.where, stream.value())
                elif key in ("sessionId", "kind"):
                    header[key] = stream.value()


def _listed_message(where: str, value: object) -> Found | Invalid:
    if isinstance(value, dict):
        return Found(where, value)
    return Invalid(where, json_files.NOT_AN_OBJECT)


def project_root(folder: Path) -> str | None:
    """Return the working directory, if `folder` is one that Gemini CLI keeps for a project."""
    marker = folder / ".project_root"
    if not marker.is_file():
        return None
    with marker.open(encoding="utf-8", errors="replace") as file:
        return file.read(_LONGEST_PATH).strip() or None
