"""A transcript of Codex: `~/.codex/sessions/**/rollout-*.jsonl`."""

from collections.abc import Iterator

from ..decoding import Source
from ..entries import Entry, Found, Record
from . import json_lines, turns
from .turns import Conversation, Message

# Blocks with the role `user` that no user wrote.
_FALSE_PROMPTS = (
    "# AGENTS.md instructions",
    "<permissions instructions>",
    "<recommended_plugins>",
    "<skill>",
    "<user_action>",
    "<image",
    "</image>",
)
_IDE_CONTEXT, _IDE_REQUEST = "# Context from my IDE setup:", "## My request for Codex:"


def recognises(record: Record) -> bool:
    kinds = ("session_meta", "response_item", "event_msg", "turn_context")
    return record.get("type") in kinds and "payload" in record


def read(source: Source) -> Iterator[Entry]:
    """Each message is also there as an `event_msg`, and again after compaction: those are left."""
    conversation = None
    is_subagent = False
    with source.open(errors="replace") as file:
        for entry in json_lines.objects(file, live=True):
            if not isinstance(entry, Found):
                yield entry
                continue
            line, payload = entry.record, turns.part(entry.record, "payload")
            if conversation is None:  # a forked session goes on to repeat its parent's header
                header = payload if line.get("type") == "session_meta" else {}
                conversation = Conversation("codex", header.get("id") or source.path.stem)
                is_subagent = "subagent" in turns.part(header, "source")
            if line.get("type") in ("session_meta", "turn_context") and payload.get("cwd"):
                conversation = conversation._replace(folder=payload["cwd"])
            role = payload.get("role")
            if is_subagent:
                yield turns.SUBAGENTS
            elif line.get("type") == "response_item" and role in (turns.USER, turns.ASSISTANT):
                texts = turns.texts(payload.get("content"), "input_text", "output_text")
                text = turns.joined(_typed(texts) if role == turns.USER else texts)
                message = Message(entry.where, None, role, line.get("timestamp"), text)
                yield from turns.turns(conversation, message)
            else:
                yield turns.NOT_SAID


def _typed(texts: list[str]) -> Iterator[str]:
    for text in texts:
        if text.startswith(_IDE_CONTEXT):
            yield text.partition(_IDE_REQUEST)[2]
        elif not text.lstrip().startswith(_FALSE_PROMPTS):
            yield text
