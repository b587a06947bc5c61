"""Reads the files that a release made, and compares a store with them."""

import json
import shutil
from pathlib import Path

from ..helpers import assert_sound, exported


class Release:
    def __init__(self, folder):
        self.files = Path(__file__).parent / folder
        self.export = records((self.files / "export.jsonl").read_text("utf-8"))
        secrets = json.loads((self.files / "tokens.json").read_bytes())
        self.tokens = {name: "mfts_" + secret for name, secret in secrets.items()}

    def copy_of_store(self, path):
        path.parent.mkdir(exist_ok=True)
        return Path(shutil.copy(self.files / "memory.sqlite", path))

    def id_of(self, content):
        return next(record["id"] for record in self.export if record["content"] == content)

    def assert_whole(self, store, *, but=()):
        """Compare the released fields. Tombstones may ride on any line, so they go apart."""
        now = {record.get("id"): record for record in records(exported(store))}
        apart = ("erased", *but)
        old = {r["id"]: {k: v for k, v in r.items() if k not in apart} for r in self.export}
        assert now.keys() - {None} == old.keys()
        assert released(now, old) == old
        assert tombstones(now.values()) == tombstones(self.export) != set()
        assert_sound(store)


def records(text):
    return [json.loads(line) for line in text.split("\n") if line]


def released(new, old):
    """`new` without the keys that `old` did not have yet."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: released(new[key], old[key]) for key in old if key in new}
    if isinstance(old, list) and isinstance(new, list) and len(new) == len(old):
        return list(map(released, new, old))
    return new


def tombstones(lines):
    return {erased["id"] for line in lines for erased in line.get("erased", ())}
