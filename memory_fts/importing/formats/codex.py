"""A transcript of Codex: `~/.codex/sessions/**/rollout-*.jsonl`.

A fork repeats its parent's messages. After a revert, a session may continue in a new file, whose
`history_base` says how much of the old file is still valid.
"""

import re
from contextlib import suppress
from pathlib import Path

from ...core.errors import InvalidInputError
from ...hooks import tool_calls
from ..entries import Record, Skipped
from ..text_files import Source
from . import turns
from .transcripts import Transcript
from .turns import Message

# Blocks that begin like this have the role `user`, although no user wrote them.
_CLIENT_TEXT_PREFIXES = (
    "# AGENTS.md instructions",
    "<permissions instructions>",
    "<recommended_plugins>",
    "<skill>",
    "<user_action>",
    "<image",
    "</image>",
)
_IDE_CONTEXT, _IDE_REQUEST = "# Context from my IDE setup:", "## My request for Codex:"
_INTERNAL = re.compile(
    r"^\s?<(codex_internal_context|goal_context)\b.*?(?:</\1>|\Z)", re.DOTALL | re.MULTILINE
)
_PLAN = "A previous agent produced the plan below"  # how the client hands a plan to a new session
_NAME_WITH_ID = re.compile(r"rollout-.*-[0-9a-f]{12}[._]")
_SESSION_FOLDERS = ("sessions", "archived_sessions")
_MOST_ANCESTORS = 100


class Codex(Transcript):
    client = "codex"

    def __init__(self, source: Source, visited: tuple[str, ...] = ()) -> None:
        """Prepare to read. `visited` names a fork's ancestors so far, to guard against a cycle."""
        super().__init__(source)
        self._visited = visited
        self._cache = {} if source.shared is None else source.shared
        self._meta: Record = {}
        self._ordinals: list[int] = []  # Codex's own number for the line of each message
        self._prompts: list[int] = []  # the index in `messages` of each prompt not rolled back

    @staticmethod
    def recognises(first: Record) -> bool:
        kinds = ("session_meta", "response_item", "event_msg", "turn_context")
        return first.get("type") in kinds and "payload" in first

    def read_line(self, line: Record) -> Skipped | None:
        kind, payload = line.get("type"), turns.part(line, "payload")
        if kind == "session_meta" and not self.has_header:  # A fork repeats its parent's too.
            self._read_meta(payload)
        self.has_header = True
        if kind in ("session_meta", "turn_context") and payload.get("cwd"):
            self.conversation = self.conversation._replace(folder=payload["cwd"])
        settings = turns.part(payload, "thread_settings") or payload
        self.add_provider(settings.get("model_provider") or settings.get("model_provider_id"))
        if self.is_subagent:
            return turns.SUBAGENTS
        # Codex repeats each message as an `event_msg` and after a compaction. Those are skipped.
        if kind == "response_item" and payload.get("role") in (turns.USER, turns.ASSISTANT):
            message, ordinal = self._read_message(payload), line.get("ordinal")
            self._ordinals.append(ordinal if isinstance(ordinal, int) else message.line - 1)
            return None
        if payload.get("type") == "thread_rolled_back":
            self._roll_back(payload.get("num_turns"))
        elif payload.get("type") == "item_completed":
            self._read_call(turns.part(payload, "item"))
        else:
            self._read_call(payload)
        return turns.NOT_SAID

    def _read_meta(self, meta: Record) -> None:
        self._meta = meta
        name = meta.get("id") or self.conversation.id
        remote = turns.part(meta, "git").get("repository_url")
        self.conversation = turns.Conversation(self.client, name, remote=remote)
        self.is_subagent = "subagent" in turns.part(meta, "source")
        self.is_scripted = (
            meta.get("source") in ("exec", "mcp")
            or "internal" in turns.part(meta, "source")
            or meta.get("originator") == "codex_exec"
            or meta.get("thread_source") == "automation"
        )

    def _read_message(self, payload: Record) -> Message:
        texts = turns.texts(payload.get("content"), "input_text", "output_text")
        if payload["role"] == turns.ASSISTANT:
            return self.add_message(None, turns.ASSISTANT, "\n\n".join(texts))
        own = (text for text in texts if not text.lstrip().startswith(_CLIENT_TEXT_PREFIXES))
        whole = "\n\n".join(map(_without_ide_context, own))
        message = self.add_message(None, turns.USER, _INTERNAL.sub("", whole))
        if message.text != whole:
            message.drafts.append(whole)  # An earlier release stored the internal context too.
        if message.words.startswith(_PLAN):
            message.typed = ""
        blocks = turns.objects(payload.get("content"))
        if message.words or any(block.get("type") == "input_image" for block in blocks):
            self._prompts.append(len(self.messages) - 1)
        return message

    def _roll_back(self, count: object) -> None:
        if isinstance(count, int) and count > 0 and (undone := self._prompts[-count:]):
            del self._prompts[-count:]
            for message in self.messages[undone[0] :]:
                message.dropped = turns.DISCARDED

    def _read_call(self, item: Record) -> None:
        """Record a command or an edit. Older versions of Codex write call and output apart."""
        kind, name = item.get("type"), item.get("call_id") or item.get("id")
        if self.has_ended(name):
            return
        if kind in ("CommandExecution", "exec_command_end"):
            status = item.get("exit_code")
            if isinstance(status, int) and item.get("status") != "declined":
                output = tool_calls.words(item.get("aggregated_output")) or tool_calls.output(item)
                self.add_command(name, tool_calls.command_of(item), output, bool(status))
        elif kind in ("FileChange", "patch_apply_end"):
            if item.get("status") in (None, "completed") and item.get("success") is not False:
                self.add_edit(name, list(turns.part(item, "changes")))
        elif kind in ("function_call_output", "custom_tool_call_output"):
            result = tool_calls.decoded(item.get("output"))
            output = tool_calls.output(result)
            stated = tool_calls.EXIT_STATUS.search(output)
            status = int(stated[1]) if stated else turns.part(result, "metadata").get("exit_code")
            if status is not None or output.startswith("Success."):
                self.end_call(name, output, bool(status))
        elif kind == "function_call" or item.get("name") == "apply_patch":
            self.begin_call(name, item.get("name"), item.get("arguments") or item.get("input"))

    def finish(self) -> None:
        if (end := self._reverted_from()) is not None:
            for message, ordinal in zip(self.messages, self._ordinals, strict=True):
                if ordinal >= end:
                    message.dropped = turns.DISCARDED
        if self._meta.get("forked_from_id") and not self._meta.get("history_base"):
            self._inherit(str(self._meta["forked_from_id"]))

    def _reverted_from(self) -> int | None:
        """Find the `ordinal` of this file's first line that the user undid, if there is one.

        After a revert, Codex continues the session in a new file, which says how much of the old
        file is still valid.
        """
        session = str(self._meta.get("id"))
        files = self._files_of(session).items()
        bases = {
            _thread_id(path, session): turns.part(meta, "history_base") for path, meta in files
        }
        own = _thread_id(self.source.path, session)
        if own not in bases or own == (thread := next(reversed(bases))):
            return None
        while base := bases.pop(thread, None):
            thread, end = str(base.get("thread_id")), base.get("end_ordinal_exclusive")
            if thread == own:
                return end if isinstance(end, int) else None
        # The session now continues from a point before this file, so all of it was reverted. If a
        # file of the chain is missing, we cannot tell.
        return 0 if base is not None and turns.part(self._meta, "history_base") else None

    def _inherit(self, parent_id: str) -> None:
        """Replace the messages that a forked session copied from its parent by the originals.

        Codex gives the copies new timestamps, so they would otherwise be imported a second time.
        """
        if parent_id in self._visited or len(self._visited) > _MOST_ANCESTORS:
            return
        originals: list[Message] = []
        for path in self._files_of(parent_id):
            parent = Codex(Source(path, shared=self._cache), (*self._visited, parent_id))
            with suppress(InvalidInputError, OSError):  # The parent's own import reports these.
                parent.read()
            originals += parent.messages
        rest = (original for original in originals if original.words)
        for place, copy in enumerate(self.messages):
            if not copy.words:
                continue
            original = next((one for one in rest if one.repeats(copy) or not one.dropped), None)
            if not (original and original.repeats(copy)):
                return
            if not (copy.dropped or original.dropped):
                original.absorb(copy)
                original.where, original.is_inherited = copy.where, True
                self.messages[place] = original
                self.actions = [action for action in self.actions if action.line > copy.line]

    def _files_of(self, session: str) -> dict[Path, Record]:
        """Find a session's files, oldest first, each with its `session_meta`."""
        root = self.source.path.absolute().parent
        while root.name.isdigit():  # year, month and day
            root = root.parent
        if root not in self._cache:
            self._cache[root] = _transcripts_near(self.source.path.absolute().parent, root)
        found = {}
        for path in self._cache[root]:
            # Only likely files are opened, since Codex puts the session's id into their names.
            if session in path.name or not _NAME_WITH_ID.match(path.name):
                if path not in self._cache:
                    self._cache[path] = self._meta_of(path)
                if self._cache[path].get("id") == session:
                    found[path] = self._cache[path]
        return found

    @staticmethod
    def _meta_of(path: Path) -> Record:
        with suppress(OSError, InvalidInputError):
            return Codex(Source(path)).peek()._meta if path.is_file() else {}
        return {}


def _transcripts_near(folder: Path, root: Path) -> list[Path]:
    """List the transcripts among which to look for a session's other files, oldest first.

    If `root` is Codex's `sessions` or `archived_sessions` folder, these are all the files in both.
    Otherwise they are those in `folder` and in the YEAR/MONTH/DAY folders of `root`.
    """
    if root.name in _SESSION_FOLDERS:
        paths = {
            path for name in _SESSION_FOLDERS for path in (root.parent / name).rglob("*.jsonl*")
        }
    else:
        paths = {*folder.glob("*.jsonl*"), *root.glob("[0-9]*/[0-9]*/[0-9]*/*.jsonl*")}
    transcripts = (path for path in paths if path.name.endswith((".jsonl", ".jsonl.zst")))
    return sorted(transcripts, key=lambda path: path.name)  # A name begins with its time.


def _thread_id(path: Path, session: str) -> str:
    """Return THREAD from `rollout-TIME-SESSION_THREAD.jsonl`, or else the session's id."""
    return path.name.partition(f"{session}_")[2].partition(".")[0] or session


def _without_ide_context(text: str) -> str:
    return text.partition(_IDE_REQUEST)[2] if text.startswith(_IDE_CONTEXT) else text
