"""The files that release 2d08f52 made; make_format_2.py tells their story."""

import json
import shutil
from pathlib import Path

FILES = Path(__file__).parent / "format-2"


def records(text):
    return [json.loads(line) for line in text.split("\n") if line]


EXPORT = records((FILES / "export.jsonl").read_text("utf-8"))


def copy_of_store(path):
    path.parent.mkdir(exist_ok=True)
    return Path(shutil.copy(FILES / "memory.sqlite", path))


def id_of(content):
    return next(record["id"] for record in EXPORT if record["content"] == content)
