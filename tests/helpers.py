import io
import json
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import asynccontextmanager, closing, contextmanager
from functools import cache
from pathlib import Path
from unittest import mock

import apsw
import pytest
from click.testing import CliRunner

from memory_fts import MemoryStore
from memory_fts.cli import cli
from memory_fts.core import times
from memory_fts.links import linker
from memory_fts.storage import files

ROOT = Path(__file__).parent.parent
COMMAND = [sys.executable, "-m", "memory_fts"]
START = 1_798_200_000.0  # 2026-12-25T12:00:00Z
# In pieces, so that this file holds no credential.
GITHUB_TOKEN = "ghp_" + "a1B2" * 9
EMPTY_START = (
    "<memory-notes>\n"
    "Long-term memory has no rules or notes for this project yet, so there is no brief to fetch.\n"
    "</memory-notes>"
)

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX")


class Clock:
    def __init__(self):
        self.now = START

    def __call__(self):
        return self.now

    def pass_days(self, days):
        self.now += days * times.DAY


@cache
def _empty_file():
    with tempfile.TemporaryDirectory() as folder:
        MemoryStore(path := Path(folder, "memory.db"), project="*", half_life_days=30).close()
        return path.read_bytes()


def open_store(path, **options):
    """A new store is a copy of an empty one, since running the migrations would be most of a
    typical test's time. Tests of how a store is created use `MemoryStore` itself."""
    if not path.exists():
        files.create_private(path)
        path.write_bytes(_empty_file())
    return MemoryStore(path, **options)


def found(store, query="", **options):
    """The texts that a recall gives, without reinforcing them."""
    return [hit.content for hit in store.recall(query, reinforce=False, **options)]


def weight(store, memory):
    return store.get(memory.id)["weight"]


def write_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
    return path


def fill(store, records):
    """Many memories at once; a record may be just its text."""
    records = ({"content": r} if isinstance(r, str) else r for r in records)
    # Linking hundreds of alike rows is slow, so they wait, as those of a large import do.
    with mock.patch.object(linker, "SMALL_BACKLOG", min(linker.SMALL_BACKLOG, 40)):
        return store.import_file(write_lines(store.path.with_name("fill.jsonl"), records))


def exported(store, format="jsonl"):
    text = io.StringIO(newline="")
    store.export(text, format)
    return text.getvalue()


def query(path, statement, *parameters):
    """The rows of a statement, from a connection that is not the store's."""
    with closing(apsw.Connection(str(path))) as connection:
        connection.set_busy_timeout(10_000)
        return connection.execute(statement, parameters).fetchall()


@contextmanager
def holding(path, begin="BEGIN IMMEDIATE"):
    """Another program, in the middle of a transaction."""
    with closing(apsw.Connection(str(path))) as connection:
        connection.set_busy_timeout(10_000)
        connection.execute(f"{begin}; SELECT count(*) FROM memories").fetchall()
        yield connection


def assert_sound(store):
    assert store.doctor()["faults"] == []


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.03)  # Most conditions open the store, which takes the CPU from other tests.


def run(*arguments, status=0, env=None, **options):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        capture_output=True,
        encoding="utf-8",
        env=os.environ | (env or {}),
        timeout=100,
        **options,
    )
    assert "Traceback" not in done.stderr
    assert done.returncode == status, done.stderr
    return done


def call(*arguments, status=0, input=None):
    """Run a command in this process, which is much quicker than `run`."""
    done = CliRunner().invoke(cli, list(map(str, arguments)), input)
    assert done.exit_code == status, done.exception
    return done


def python(code, *arguments, **options):
    return subprocess.Popen(
        [sys.executable, "-uc", code, *map(str, arguments)],
        stdout=subprocess.PIPE,
        encoding="utf-8",
        **options,
    )


@asynccontextmanager
async def mcp_client(path, **options):
    from mcp import Client, StdioServerParameters

    variables = os.environ | {"MEMORY_DB_PATH": str(path)}
    server = StdioServerParameters(command=COMMAND[0], args=COMMAND[1:], env=variables)
    async with Client(server, **options) as client:
        yield client


class Server:
    """A real server, spoken to line by line: for what the SDK's client would not send."""

    def __init__(self, path, *arguments, **variables):
        self.process = subprocess.Popen(
            [*COMMAND, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=os.environ | {"MEMORY_DB_PATH": str(path)} | variables,
        )
        self._sent = 0
        hello = {"name": "test", "version": "0"}
        self.send("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=hello)

    def __enter__(self):
        assert "result" in self.receive()
        self.write(b'{"jsonrpc":"2.0","method":"notifications/initialized"}')
        return self

    def __exit__(self, *exception):
        self.process.kill()
        with self.process:
            pass

    def write(self, line):
        self.process.stdin.write(line + b"\n")
        self.process.stdin.flush()

    def send(self, method, **params):
        self._sent += 1
        message = {"jsonrpc": "2.0", "id": self._sent, "method": method, "params": params}
        self.write(json.dumps(message).encode())

    def receive(self):
        message = json.loads(self.process.stdout.readline())
        assert message["jsonrpc"] == "2.0"
        return message

    def call(self, tool, **arguments):
        self.send("tools/call", name=tool, arguments=arguments)
        while (message := self.receive()).get("id") != self._sent:
            pass
        assert not message["result"].get("isError"), message
        return message["result"]["content"][0]["text"]


NODE_INSERT = """
    INSERT INTO memories (id, content, category, tags, source_type, source_id, extraction_method,
        confidence, source_trust, created_at, updated_at)
    VALUES (?, CAST(? AS TEXT), 'lesson', ?, 'conversation', NULL, 'inferred', 0.9, 0.7,
        '2026-11-01T10:00:00.000Z', '2026-11-02T10:00:00.000Z')"""
_NODE_ROWS = [
    ("mem_a_1", "Deploys need the VPN", '["deploy"]'),
    ("mem_a_2", "The API is on port 80", "[]"),
    ("mem_a_3", "The API is on port 81", "[]"),
    ("mem_a_4", "", '["sensor","","sensor"]'),
    ("mem_a_5", b"half an emoji \xed\xa0\xbd here", "[]"),
    ("mem_a_6", "before\0after", "[]"),
    ("mem_a_7", "修改配置文件", "[]"),
    ("mem_a_8", "Deploys need the VPN", "[]"),
]


def make_node_file(path, *, intent=True, more_rows=0):
    """The layout of the Node server's file: with `intent` 0.1.2, without it 0.1.0."""
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.executescript(f"""
            PRAGMA journal_mode = wal;
            CREATE TABLE memories (
                id TEXT PRIMARY KEY, content TEXT NOT NULL, category TEXT NOT NULL,
                tags TEXT DEFAULT '[]', source_type TEXT NOT NULL, source_id TEXT,
                extraction_method TEXT NOT NULL, confidence REAL NOT NULL,
                source_trust REAL NOT NULL, created_at TEXT NOT NULL, updated_at TEXT NOT NULL,
                access_count INTEGER DEFAULT 0, last_accessed TEXT, useful_count INTEGER DEFAULT 0,
                not_useful_count INTEGER DEFAULT 0, superseded_by TEXT, active INTEGER DEFAULT 1
                {", intent TEXT" * intent});
            CREATE INDEX idx_memories_category ON memories (category);
            CREATE INDEX idx_memories_active ON memories (active);
            CREATE INDEX idx_memories_created ON memories (created_at);
            CREATE TABLE feedback_log (
                id INTEGER PRIMARY KEY AUTOINCREMENT, memory_id TEXT NOT NULL REFERENCES memories,
                useful INTEGER NOT NULL, context TEXT, created_at TEXT DEFAULT (datetime('now')));
        """)
        more = [(f"mem_b_{n}", f"note number {n}", "[]") for n in range(more_rows)]
        connection.executemany(NODE_INSERT, _NODE_ROWS + more)
        connection.executescript("""
            UPDATE memories SET superseded_by = 'mem_a_3', active = 0 WHERE id = 'mem_a_2';
            UPDATE memories SET access_count = 4, last_accessed = '2026-11-05T10:00:00.000Z',
                useful_count = 1, not_useful_count = 1 WHERE id = 'mem_a_1';
            INSERT INTO feedback_log (memory_id, useful, context)
            VALUES ('mem_a_1', 1, 'saved an hour'), ('mem_a_1', 0, NULL);
        """)
    return path
