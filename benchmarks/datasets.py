"""Loads labelled data sets as memories and the questions that ask for them."""

import json
import lzma
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from memory_fts.clients import events as client_events
from memory_fts.core import times
from memory_fts.hooks import query_extraction

from . import events


class Question(NamedTuple):
    text: str
    answers: set[str]  # ids; none when the right answer is nothing
    kind: str = ""


@dataclass
class Task:
    """One store's worth of memories, and the questions on them."""

    memories: list[dict[str, Any]]
    questions: list[Question]
    last_day: float | None = None
    reinforces: bool = True  # False for a hook's questions, since a hook's recall does not


def locomo(path: Path) -> list[Task]:
    return [_conversation(sample) for sample in json.loads(path.read_text(encoding="utf-8"))]


def _conversation(sample: dict[str, Any]) -> Task:
    talk = sample["conversation"]
    days = sorted(int(key[8:]) for key in talk if re.fullmatch(r"session_\d+", key))
    memories = []
    for day in days:
        spelled = talk[f"session_{day}_date_time"]
        when = datetime.strptime(spelled, "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC)
        for turn in talk[f"session_{day}"]:
            photo = f" [photo: {turn['blip_caption']}]" if turn.get("blip_caption") else ""
            memories.append(
                {
                    "id": turn["dia_id"],
                    "content": f"{turn['speaker']}: {turn['text']}{photo}",
                    "source_type": "conversation",
                    "source_id": f"day-{day}",
                    "created_at": when.isoformat(),
                }
            )
    turns = {memory["id"] for memory in memories}
    questions = [
        Question(qa["question"], evidence)
        for qa in sample["qa"]
        if qa["category"] <= 4
        and (evidence := turns & set(re.findall(r"D\d+:\d+", " ".join(qa["evidence"]))))
    ]
    return Task(memories, questions, when.timestamp())


def longmemeval(path: Path) -> list[Task]:
    """Load a task for each question that has evidence. A turn's id is CONVERSATION/TURN."""
    with lzma.open(path) as lines:
        return [task for line in lines if (task := _history(json.loads(line))).questions[0].answers]


def _history(sample: dict[str, Any]) -> Task:
    memories, evidence = [], set()
    talks = zip(sample["haystack_sessions"], sample["haystack_dates"], strict=True)
    for number, (talk, spelled) in enumerate(talks):
        when = datetime.strptime(spelled, "%Y/%m/%d (%a) %H:%M").replace(tzinfo=UTC)
        for place, turn in enumerate(turn for turn in talk if turn["content"].strip()):
            memories.append(
                {
                    "id": f"{number}/{place}",
                    "content": turn["content"],
                    "author": turn["role"],
                    "source_type": "conversation",
                    "source_id": f"talk-{number}",
                    "created_at": when.isoformat(),
                }
            )
            if turn.get("has_answer"):
                evidence.add(f"{number}/{place}")
    return Task(memories, [Question(sample["question"], evidence, sample["question_type"])])


def xquad(path: Path) -> Task:
    articles = json.loads(path.read_text(encoding="utf-8"))["data"]
    paragraphs = [paragraph for article in articles for paragraph in article["paragraphs"]]
    return Task(
        [{"id": f"p{n}", "content": p["context"]} for n, p in enumerate(paragraphs)],
        [Question(qa["question"], {f"p{n}"}) for n, p in enumerate(paragraphs) for qa in p["qas"]],
    )


def agent_memories(path: Path, now: float) -> Task:
    """Load six months of a coding agent's memories, dated so that the last is from yesterday."""
    data = json.loads(path.read_text(encoding="utf-8"))
    today = max(memory["day"] for memory in data["memories"]) + 1
    memories = [
        {name: memory[name] for name in ("content", "category", "tags", "project")}
        | {
            "id": memory["k"],
            "created_at": times.to_text(now - (today - memory["day"]) * times.DAY),
        }
        for memory in data["memories"]
    ]
    questions = [Question(q["q"], set(q["want"]), q["kind"]) for q in data["queries"]]
    return Task(memories, questions)


def real_sessions(folder: Path) -> Task:
    """Load the real prompts and errors that have a wanted memory, as a hook's queries."""
    setting = events.real_sessions(folder)
    asked = (Question(hook_query(event), set(event.want)) for event in setting.events)
    questions = [question for question in asked if question.text and question.answers]
    return Task(setting.memories, questions, reinforces=False)


def hook_query(event: events.Event) -> str:
    """Return the query that a hook takes from an event, or "" if it would not search."""
    parsed = client_events.parse("claude-code", event.sent)
    if not parsed.moment:
        return ""
    if "prompt" in event.sent:
        return query_extraction.of_prompt(parsed.text)
    return query_extraction.of_failure(parsed.step.command, parsed.text)


def prefeval(path: Path) -> Task:
    pairs = list(enumerate(json.loads(path.read_text(encoding="utf-8"))))
    return Task(
        [{"id": f"p{n}", "content": p["preference"], "category": "preference"} for n, p in pairs],
        [Question(p["question"], {f"p{n}"}) for n, p in pairs],
    )
