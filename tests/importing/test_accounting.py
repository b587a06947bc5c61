"""Whatever the format, each record is imported, a duplicate, invalid or named as skipped."""

import csv
import io
import json
import random
from collections import Counter

import pytest

from ..helpers import GITHUB_TOKEN, make_node_file, query
from .loading import bring_in, current, lines
from .test_conversations import (
    CODEX_HEADER,
    GEMINI_HEADER,
    chatgpt_node,
    claude_line,
    codex_line,
    gemini_line,
)

# Words that a reader might take for a header, a key or a delimiter.
WORDS = [
    "content",
    "memory",
    "Text",
    "tags",
    "relations",
    "a, b",
    "c;d",
    '"e"',
    "é",
    "配置",
    "{",
    "NaN",
]


def record(kind, text):
    return {"content": GITHUB_TOKEN if kind == "invalid" else text, "relations": []}


def table(items):
    with io.StringIO() as file:
        writer = csv.writer(file)
        writer.writerow(["memory", "tags"])
        for kind, text in items:
            row = [record(kind, text)["content"], text.rpartition(" ")[2]]
            writer.writerow(["memory", "tags"] if kind == "skipped" else row)
        return file.getvalue()


def document(items):
    listed = [record(kind, text) for kind, text in items if kind != "skipped"]
    return {"memories": listed, "other": [text for kind, text in items if kind == "skipped"]}


def note(items):
    forms = {"skipped": "<!-- {} -->", "invalid": f"- {GITHUB_TOKEN}"}
    return "\n\n".join(forms.get(kind, "- {}").format(text) for kind, text in items)


def graph(items):
    texts = [{"skipped": "", "invalid": None}.get(kind, text) for kind, text in items]
    return lines({"type": "entity", "name": "E", "observations": texts})


def log(line, *header):
    def write(items):
        forms = {"skipped": '{"type": "progress"}\n', "invalid": "{broken\n"}
        return lines(*header) + "".join(forms.get(k) or lines(line(text)) for k, text in items)

    return write


def chatgpt(items):
    def conversation(kind, text):
        node = chatgpt_node(None, "tool" if kind == "skipped" else "user", text)
        return {"id": text, "mapping": None if kind == "invalid" else {text: node}}

    return [conversation(*item) for item in items]


def claude_ai(items):
    def conversation(kind, text):
        message = {"sender": "system" if kind == "skipped" else "human", "text": text}
        return {"uuid": text, "chat_messages": None if kind == "invalid" else [message]}

    return [conversation(*item) for item in items]


def gemini(items):
    numbers = iter(range(len(items)))
    return log(lambda text: gemini_line(next(numbers), "user", text), GEMINI_HEADER)(items)


KINDS = ("imported", "duplicates", "invalid", "skipped")
# The file's name, how to write it, the outcomes that it can have, and its lines of header.
READERS = {
    "jsonl": ("a.jsonl", lambda items: lines(*(record(*item) for item in items)), KINDS[:3], 0),
    "json": ("a.json", document, KINDS, 0),
    "csv": ("a.csv", table, KINDS, 0),
    "markdown": ("a.md", note, KINDS, 0),
    "entities": ("memory.jsonl", graph, KINDS, 0),
    "claude-code": ("a.jsonl", log(lambda text: claude_line(text, "user", text)), KINDS, 0),
    "codex": ("a.jsonl", log(lambda text: codex_line("user", text), CODEX_HEADER), KINDS, 1),
    "gemini": ("a.jsonl", gemini, ("imported", "invalid", "skipped"), 1),
    "chatgpt": ("a.json", chatgpt, KINDS, 0),
    "claude-ai": ("a.json", claude_ai, KINDS, 0),
}


def draw(seed, kinds):
    """Draw random records, each with its expected outcome, and list the texts to be imported."""
    chance = random.Random(seed)
    items, good = [], []
    for number in range(chance.randint(10, 25)):
        kind = chance.choice(kinds) if good else "imported"
        text = " ".join([f"n{number}", *chance.choices(WORDS, k=chance.randint(1, 4))])
        items.append((kind, chance.choice(good) if kind == "duplicates" else text))
        good += [text] * (kind == "imported")
    return items, good


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("reader", READERS)
def test_every_record_is_accounted_for(store, reader, seed):
    name, write, kinds, header_lines = READERS[reader]
    items, good = draw(f"{reader} {seed}", kinds)
    data = write(items)
    if seed % 2 and not isinstance(data, str):
        data = json.dumps(data, ensure_ascii=False)
    report = bring_in(store, name, data, skip_invalid=True)
    expected = Counter(kind for kind, _ in items) + Counter(skipped=header_lines)
    assert {kind: report[kind] for kind in KINDS} == {kind: expected[kind] for kind in KINDS}
    assert [text.removeprefix("E: ") for text in current(store)] == good


def test_every_row_of_a_database_is_accounted_for(store, tmp_path):
    other = make_node_file(tmp_path / "node.db", more_rows=10)
    [(rows,)] = query(other, "SELECT count(*) FROM memories")
    report = bring_in(store, "node.db")
    assert report["records"] == report["imported"] == rows == store.stats()["total"]
