"""How long each view of the page takes to answer, over HTTP from a real `browse`.

It works on a copy of STORE, to which it adds a full activity log, with uses and votes, and 100
sessions of 200 turns. The views take turns. The first round meets a cold process, and is shown
apart. After an import, the page links and checks memories in the background, for minutes if there
are many. The views are timed meanwhile, and again when that work has ended and the page is idle.
"""

import json
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener

import apsw
import click

from memory_fts import MemoryStore
from memory_fts.core import times
from memory_fts.memories import activity
from memory_fts.storage.sqlfiles import sql

from . import corpus, timing

_EVENTS = ["start"] * 25 + ["prompt", "prompt", "failure"] * 5  # of one session
_MEMORIES = 5_000  # the number of memories that the logged notes refer to
_VOTES = 200
_PAUSE_SECONDS = 2  # between looks at whether the background work has ended
_SESSIONS, _TURNS = 100, 200
_QUOTING = "learned-for-the-benchmark"  # the id of a memory that quotes a session's last turn
_open = build_opener(ProxyHandler({})).open
Sample = list[tuple[str, str]]  # ids and texts


def prepare(source: Path, path: Path, rng: random.Random) -> Sample:
    with closing(apsw.Connection(str(source), apsw.SQLITE_OPEN_READONLY)) as original:
        original.execute("VACUUM INTO ?", [str(path)])
    with MemoryStore(path, project="*") as store:
        rows = list(store.sql("SELECT id, content FROM memories WHERE active ORDER BY seq"))
        if not rows:
            raise click.ClickException("The store has no memories.")
        sample = [(r["id"], r["content"]) for r in rng.sample(rows, min(len(rows), _MEMORIES))]
        _add_sessions(store, sample, rng)
        with closing(apsw.Connection(str(path))) as connection, connection:
            _log(connection, sample, rng)
        for note in rng.sample(store.activity(), _VOTES):
            store.activity_feedback(note["id"], rng.random() < 0.7)
    return sample


def _add_sessions(store: MemoryStore, sample: Sample, rng: random.Random) -> None:
    file, start = store.path.with_name("sessions.jsonl"), time.time() - _SESSIONS * times.DAY
    turns = [
        {
            "content": f"{rng.choice(sample)[1]} ({session}, {turn})",
            "origin_type": "turn",
            "source_type": "conversation",
            "source_id": f"claude-code:{session}",
            "author": "assistant" if turn % 2 else "user",
            "created_at": times.to_text(start + session * times.DAY + turn),
        }
        for session in range(_SESSIONS)
        for turn in range(_TURNS)
    ]
    learned = {"id": _QUOTING, "content": "A learned memory", "origin_type": "learned"}
    learned |= {"source_id": turns[-1]["source_id"], "quote": turns[-1]["content"][-200:]}
    file.write_text("\n".join(map(json.dumps, [*turns, learned])), encoding="utf-8")
    store.import_file(file)


def _log(connection: apsw.Connection, sample: Sample, rng: random.Random) -> None:
    span, now = (activity.DAYS - 1) * times.DAY, time.time()
    for number in range(activity.MOST_ROWS):
        session, place = divmod(number, len(_EVENTS))
        is_chosen = _EVENTS[place] != "start"
        values = {
            **dict.fromkeys(("subagent", "holder", "project")),
            "now": times.to_text(now - span * (1 - number / activity.MOST_ROWS)),
            "session": f"session-{session}",
            "event": _EVENTS[place],
            "trigger": rng.choice(sample)[1][:199] if is_chosen else None,
            "id": rng.choice(sample)[0],
            "match": rng.uniform(0.4, 1) if is_chosen else None,
            "is_chosen": is_chosen,
            "position": 0,
            "cues": "[]",
            "most": activity.MOST_ROWS,
        }
        connection.execute(sql("activity.log"), values)
        if is_chosen and rng.random() < 0.3:
            used = {"note": connection.last_insert_rowid(), "outcome": "used"}
            connection.execute(sql("activity.set_outcome"), used)


def views(sample: Sample, rng: random.Random) -> dict[str, str]:
    (memory_id, content), (_, other) = rng.choices(sample, k=2)
    words = corpus.some_keywords(content, rng)
    return {
        "Memories": "",
        "A search": "?" + urlencode({"q": words}),
        "A rare category": "?" + urlencode({"category": corpus.RARE_CATEGORY}),
        "A search with filters": "?" + urlencode({"q": words, "category": "fact", "tag": "topic7"}),
        "Forgotten memories": "?state=forgotten",
        "All matches, selected": "?" + urlencode({"q": words, "all": 1}),
        "A later page": f"?page={rng.randint(2, 200)}",
        "A memory": "memory?" + urlencode({"id": memory_id}),
        "Activity": "activity",
        "Activity, a later page": f"activity?page={rng.randint(2, 40)}",
        "Review": "review",
        "Learned": "learned",
        "Sessions": "sessions",
        "A session": f"session?id=claude-code:{rng.randrange(_SESSIONS)}",
        "A quoted turn": f"session?id=claude-code:{_SESSIONS - 1}&memory={_QUOTING}",
        "The start of a session": "start?project=*",
        "Overview": "overview",
        "A brief": "overview?project=*",
        "A prompt": "overview?" + urlencode({"prompt": other[:200]}),
    }


def measure(root: str, addresses: Callable[[], dict[str, str]], runs: int) -> None:
    def fetch(path: str) -> bytes:
        # With this header, Review does not repeat its background search, so the page stays idle.
        request = Request(root + path, headers={"X-Refresh": "1"})
        with _open(request) as reply:  # an error's status raises
            return bytes(reply.read())

    def one_round() -> dict[str, float]:
        return {name: timing.once(fetch, path) for name, path in addresses().items()}

    def is_busy() -> bool:
        """Tell whether a view shows the progress of linking or of a check."""
        return any(b"data-poll" in fetch(path) for path in ("review", "overview"))

    started, first, busy = time.monotonic(), one_round(), []
    while is_busy():
        if len(busy) < runs:
            busy.append(one_round())
        time.sleep(_PAUSE_SECONDS)
    waited = time.monotonic() - started
    idle = [one_round() for _ in range(runs)]

    def figures(rounds: list[dict[str, float]], name: str) -> str:
        taken = rounds and timing.percentiles(one[name] for one in rounds)
        return f"{taken['p50']:.0f} / {taken['p95']:.0f}" if taken else ""

    click.echo(
        "| View, in ms | Idle, p50 / p95 | During background work | First |\n|---|---|---|---|"
    )
    for name, cold in first.items():
        click.echo(f"| {name} | {figures(idle, name)} | {figures(busy, name)} | {cold:.0f} |")
    click.echo(f"\n{runs} idle rounds, after {len(busy)} during {waited:.0f} s of background work.")


@click.command(help=__doc__)
@click.argument("store", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--runs", default=30, type=click.IntRange(1), help="Requests to time, of each view.")
@click.option("--seed", default=1)
def main(store: Path, runs: int, seed: int) -> None:
    rng = random.Random(seed)
    with tempfile.TemporaryDirectory() as folder:
        sample = prepare(store, path := Path(folder, "memory.db"), rng)
        command = [sys.executable, "-m", "memory_fts", "browse", "--no-open", "--db", str(path)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout
                root = server.stdout.readline().strip().replace("?key=", "") + "/"
                _open(root + "static/icon.svg").close()  # the server has started
                measure(root, lambda: views(sample, rng), runs)
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
