"""A transcript of Codex: `~/.codex/sessions/**/rollout-*.jsonl`."""

import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress

from ...core.errors import InvalidInputError
from ...hooks import tool_calls
from .. import json_files
from ..entries import Found, Invalid, Record, Skipped
from ..text_files import Source
from . import actions, turns
from .actions import Action, Call, OpenCalls
from .codex_files import Sessions, session_meta
from .turns import Conversation, Header, Message, ProviderUsed, Said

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
_MOST_ANCESTORS = 100


def recognises(record: Record) -> bool:
    kinds = ("session_meta", "response_item", "event_msg", "turn_context")
    return record.get("type") in kinds and "payload" in record


def header(source: Source) -> Header:
    meta = session_meta(source)
    origin = meta.get("source")
    is_scripted = (
        origin in ("exec", "mcp")
        or "internal" in turns.part(meta, "source")
        or meta.get("originator") == "codex_exec"
        or meta.get("thread_source") == "automation"
    )
    conversation = _conversation(source, meta)._replace(folder=meta.get("cwd"))
    is_subagent = "subagent" in turns.part(meta, "source")
    return Header(conversation, is_scripted, is_subagent, _provider(meta))


def _provider(settings: Record) -> str:
    return str(settings.get("model_provider") or settings.get("model_provider_id") or "")


def _conversation(source: Source, meta: Record) -> Conversation:
    remote = turns.part(meta, "git").get("repository_url")
    return Conversation("codex", meta.get("id") or source.path.stem, remote=remote)


def events(source: Source) -> Iterator[Said | Action | ProviderUsed | Skipped | Invalid]:
    transcript = _Transcript(source, Sessions.around(source), ())
    yield from transcript.skipped()
    yield from transcript.said
    yield from map(ProviderUsed, transcript.providers - {""})
    yield from (action for _, action in transcript.actions)


class _Transcript:
    def __init__(self, source: Source, sessions: Sessions, forks: tuple[str, ...]) -> None:
        """Prepare to read one transcript.

        `forks` names the sessions whose parents are being read, which guards against a cycle.
        """
        self.said: list[Said] = []  # complete once `skipped` has run
        self.actions: list[tuple[int, Action]] = []  # each with the count of messages before it
        self.providers: set[str] = set()
        self._calls = OpenCalls()
        self._ended: set[str] = set()  # calls whose result the client may record a second time
        self._source = source
        self._sessions = sessions
        self._forks = forks
        self._prompts: list[int] = []  # the index in `said` of each prompt not rolled back

    def skipped(self) -> Iterator[Skipped | Invalid]:
        """Read the file into `said` and `actions`, and yield an entry for every other line.

        Codex repeats each message as an `event_msg` and after a compaction. Those copies are
        skipped.
        """
        conversation, end = None, None
        header: Record = {}
        with self._source.open(errors="replace") as file:
            for number, entry in enumerate(json_files.objects(file, live=True)):
                if not isinstance(entry, Found):
                    yield entry
                    continue
                line, payload = entry.record, turns.part(entry.record, "payload")
                if conversation is None:  # a fork goes on to repeat its parent's header
                    header = payload if line.get("type") == "session_meta" else {}
                    conversation = _conversation(self._source, header)
                    end = self._sessions.reverted_from(self._source.path, header)
                if line.get("type") in ("session_meta", "turn_context") and payload.get("cwd"):
                    conversation = conversation._replace(folder=payload["cwd"])
                self.providers.add(_provider(turns.part(payload, "thread_settings") or payload))
                role = payload.get("role")
                if "subagent" in turns.part(header, "source"):
                    yield turns.SUBAGENTS
                elif line.get("type") == "response_item" and role in (turns.USER, turns.ASSISTANT):
                    self._add(conversation, entry)
                    ordinal = line.get("ordinal")
                    if end is not None and (ordinal if isinstance(ordinal, int) else number) >= end:
                        self.said[-1].dropped = turns.DISCARDED
                else:
                    if payload.get("type") == "thread_rolled_back":
                        self._roll_back(payload.get("num_turns"))
                    done = self._actions(conversation, entry)
                    self.actions += [(len(self.said), action) for action in done]
                    yield turns.NOT_SAID
        if header.get("forked_from_id") and not header.get("history_base"):
            self._trace(str(header["forked_from_id"]))

    def _actions(self, conversation: Conversation, entry: Found) -> list[Action]:
        """Read an `item_completed` event, or a call and its output as older versions wrote them."""
        payload = turns.part(entry.record, "payload")
        item = turns.part(payload, "item") if payload.get("type") == "item_completed" else payload
        kind, name = item.get("type"), item.get("call_id") or item.get("id")
        call = Call(conversation, entry.where, name, entry.record.get("timestamp"))
        done: list[Action] = []
        if kind in ("CommandExecution", "exec_command_end"):
            if (
                isinstance(status := item.get("exit_code"), int)
                and item.get("status") != "declined"
            ):
                output = tool_calls.words(item.get("aggregated_output")) or tool_calls.output(item)
                done = actions.ran(call, tool_calls.command_of(item), output, bool(status))
        elif kind in ("FileChange", "patch_apply_end"):
            if item.get("status") in (None, "completed") and item.get("success") is not False:
                done = actions.edited(call, list(turns.part(item, "changes")))
        elif kind in ("function_call_output", "custom_tool_call_output"):
            result = tool_calls.decoded(item.get("output"))
            output = tool_calls.output(result)
            stated = tool_calls.EXIT_STATUS.search(output)
            status = int(stated[1]) if stated else turns.part(result, "metadata").get("exit_code")
            if status is not None or output.startswith("Success."):
                done = self._calls.end(call, output, bool(status))
        elif kind == "function_call" or item.get("name") == "apply_patch":
            self._calls.begin(name, item.get("name"), item.get("arguments") or item.get("input"))
        if not done or str(name) in self._ended:
            return []
        self._ended.update([str(name)] if name else [])
        return done

    def _add(self, conversation: Conversation, entry: Found) -> None:
        payload = entry.record["payload"]
        texts = turns.texts(payload.get("content"), "input_text", "output_text")
        is_prompt = payload["role"] == turns.USER
        whole = turns.joined(_typed(texts) if is_prompt else texts)
        text = _INTERNAL.sub("", whole) if is_prompt else whole
        message = Message(entry.where, None, payload["role"], entry.record.get("timestamp"), text)
        said = Said(conversation, message, [whole] * (whole != text))
        said.typed = "" if is_prompt and said.words[1].startswith(_PLAN) else None
        if is_prompt and (said.words[1] or _is_picture(payload.get("content"))):
            self._prompts.append(len(self.said))
        self.said.append(said)

    def _roll_back(self, count: object) -> None:
        if isinstance(count, int) and count > 0 and (undone := self._prompts[-count:]):
            del self._prompts[-count:]
            for said in self.said[undone[0] :]:
                said.dropped = turns.DISCARDED

    def _trace(self, parent_id: str) -> None:
        """Replace a fork's copies of its parent's messages, which have new times, by originals."""
        if parent_id in self._forks or len(self._forks) > _MOST_ANCESTORS:
            return
        originals: list[Said] = []
        for source in self._sessions.files_of(parent_id):
            parent = _Transcript(source, self._sessions, (*self._forks, parent_id))
            with suppress(InvalidInputError, OSError):  # reported when the parent is imported
                deque(parent.skipped(), maxlen=0)
            originals += parent.said
        rest = (original for original in originals if original.words[1])
        for place, said in enumerate(self.said):
            if not (words := said.words)[1]:
                continue
            original = next((o for o in rest if o.words == words or not o.dropped), None)
            if not original or original.words != words:
                return
            if not (said.dropped or original.dropped):
                self.said[place] = Said(
                    original.conversation, original.message, copies=[said], is_inherited=True
                )
                self.actions = [pair for pair in self.actions if pair[0] > place]


def _is_picture(content: object) -> bool:
    blocks = content if isinstance(content, list) else ()
    return any(isinstance(block, dict) and block.get("type") == "input_image" for block in blocks)


def _typed(texts: list[str]) -> Iterator[str]:
    for text in texts:
        if text.startswith(_IDE_CONTEXT):
            yield text.partition(_IDE_REQUEST)[2]
        elif not text.lstrip().startswith(_CLIENT_TEXT_PREFIXES):
            yield text
