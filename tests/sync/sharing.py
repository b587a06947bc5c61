"""Helpers for the tests of merge and sync."""

import json
import os
import sqlite3
import subprocess
from contextlib import closing

from ..helpers import START, exported


class Ticking:
    """A clock that is `skew` seconds off, and a second further at each look."""

    def __init__(self, skew=0):
        self.now = START + skew

    def __call__(self):
        self.now += 1
        return self.now


def shell(store, script, *parameters):
    """Run SQL in Python's own SQLite, which like the stock shell has nothing of ours loaded."""
    with closing(sqlite3.connect(store.path, timeout=10, isolation_level=None)) as connection:
        for statement in script.split(";"):
            rows = connection.execute(statement, parameters[: statement.count("?")]).fetchall()
    return rows


def save(store, name="export.jsonl"):
    file = store.path.with_name(f"{store.path.stem}-{name}")
    file.write_bytes(exported(store).encode())
    return file


def merge(target, source):
    return target.import_file(save(source))


def exchange(*stores):
    for target in (*stores, *stores):
        for source in stores:
            if source is not target:
                merge(target, source)


def state(store):
    """Return what stores must agree on: the export without its order and its recall counts."""
    lines = [json.loads(line) for line in exported(store).split("\n")[:-1]]
    local = {"access_count": 0, "last_accessed": None}
    return {line.get("id"): line | local for line in lines}


def folder_bytes(folder):
    return b"".join(file.read_bytes() for file in sorted(folder.rglob("*")) if file.is_file())


def store_bytes(store):
    """Close the store and read its files. Reading them while it is open would drop its locks."""
    store.close()
    return b"".join(file.read_bytes() for file in store.path.parent.glob(store.path.name + "*"))


def versions(memories, memory):
    """List the memory and its later versions."""
    chain = []
    while memory in memories:
        assert memory not in chain, "every version of it is hidden"
        chain.append(memory)
        memory = memories[memory]["superseded_by"]
    return chain


def git(folder, *arguments):
    who = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    environment = {k: v for k, v in os.environ.items() if not k.startswith("GIT_")}
    command = ["git", *who, "-c", "init.defaultBranch=main", *map(str, arguments)]
    return subprocess.run(
        command, cwd=folder, check=True, capture_output=True, env=environment, encoding="utf-8"
    ).stdout


def repository(folder, remote=None):
    folder.mkdir(parents=True)
    git(folder, "init")
    git(folder, "commit", "--allow-empty", "-m", f"Start {folder}")
    if remote:
        git(folder, "remote", "add", "origin", f"https://example.com/{remote}.git")
    return folder
