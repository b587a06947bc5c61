"""What the latency benchmark measures on one set of memories."""

import os
import random
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import NamedTuple

import psutil

from memory_fts import MemoryStore

from . import baseline, corpus, oracle, timing
from .corpus import Query
from .stores import CHECKOUT, Stores
from .timing import Percentiles, Program

EXTRAS = (
    "oracle",
    "source",
    "release",
    "mcp",
    "writes",
    "new process",
    "operations",
    "import",
    "meaning",
)
WITH_MODEL = "keywords, with the model"

_OPERATIONS = 100
_FIRST_QUERIES = 20
_NEW_PROCESSES = 3
_COMMANDS = 7
_WARM_UP = ("warm up", "warm up again", "warm up once more")
_READ_THROUGH = "import sys; file = open(sys.argv[1], 'rb')\nwhile file.read(1 << 20): pass"


class Plan(NamedTuple):
    rows: Collection[str]  # of corpus.KINDS and EXTRAS
    queries: int
    seed: int
    release: Path | None
    model: str


@dataclass
class Run:
    corpus: str
    size: int
    recall: dict[str, dict[str, Percentiles]] = field(default_factory=dict)  # by kind and engine
    agreement: dict[str, float] = field(default_factory=dict)  # by kind
    figures: dict[str, float | Percentiles] = field(default_factory=dict)  # by their label


class Trial:
    """The measurements on one set of memories. No process gets the same query twice."""

    def __init__(self, name: str, stores: Stores, plan: Plan, say: Callable[[str], None]) -> None:
        self._stores, self._plan, self._say = stores, plan, say
        self._run = Run(name, stores.size)
        self._figures = self._run.figures
        every_kind = corpus.queries(stores.texts, plan.queries, plan.seed)
        self._keywords = every_kind["keywords"]
        self._queries = {kind: asked for kind, asked in every_kind.items() if kind in plan.rows}

    def build(self) -> None:
        for build in (self._stores.ours, self._stores.plain, self._stores.tantivy):
            build()
        if self._plan.release:
            self._stores.released(self._plan.release)
        if "meaning" in self._plan.rows:
            self._stores.with_vectors(self._plan.model)

    def run(self) -> Run:
        self.build()
        steps = {
            "source": self._finding_the_source,
            "release": self._beside_the_release,
            "mcp": self._over_mcp,
            "new process": self._new_process,
            "writes": self._beside_a_writer,
            "operations": self._operations,
            "import": self._import,
        }
        with self._copy(self._stores.ours()) as program:
            self._figures["file, MB"] = _megabytes(program.store)
            self._figures["file, MB: plain FTS5"] = _megabytes(self._stores.plain())
            first = program.to_end("-m", "memory_fts", "recall", _WARM_UP[0])
            self._figures["the first `recall` command after the import, ms"] = first
            self._recall(program)
            for name, step in steps.items():
                if name in self._plan.rows:
                    self._say(name)
                    _read_into_cache(program.store)
                    step(program)
        if "meaning" in self._plan.rows:
            self._say("meaning")
            self._meaning()
        return self._run

    @contextmanager
    def _copy(self, kept: Path, checkout: Path = CHECKOUT) -> Iterator[Program]:
        with tempfile.TemporaryDirectory() as folder:
            copy = shutil.copyfile(kept, Path(folder, "memory.db"))
            with copy.open("rb+") as file:
                # Without this sync, the disk would still be writing the copy during the timing.
                os.fsync(file.fileno())
            yield Program(checkout, copy)

    def _recall(self, program: Program) -> None:
        if not self._queries:
            return
        _read_into_cache(self._stores.plain())
        tantivy = baseline.Tantivy(self._stores.tantivy())
        with (
            closing(baseline.Plain(self._stores.plain())) as plain,
            MemoryStore(program.store) as store,
        ):
            engines = {"ours": store.recall, "baseline": plain.recall, "tantivy": tantivy.recall}
            _warm_up(engines)
            for kind, asked in self._queries.items():
                self._say(kind)
                # The baseline cannot answer an empty query, and tantivy cannot filter either.
                count = 1 if not asked[0]["query"] else 2 if len(asked[0]) > 1 else 3
                self._run.recall[kind] = _in_turn(dict(list(engines.items())[:count]), asked)
            for kind, asked in self._queries.items() if "oracle" in self._plan.rows else ():
                self._say(f"{kind}, by the oracle")
                self._run.agreement[kind] = oracle.agreement(store, asked[: len(asked) // 4 + 1])

    def _finding_the_source(self, program: Program) -> None:
        """Measure how often the memory that a query was drawn from is among its ten hits."""
        rng = random.Random(self._plan.seed)
        texts = rng.choices(self._stores.texts, k=self._plan.queries)
        asked = [(text, corpus.some_keywords(text, rng)) for text in texts]
        with (
            closing(baseline.Plain(self._stores.plain())) as plain,
            MemoryStore(program.store) as store,
        ):
            engines = {
                "": lambda query: [hit.content for hit in store.recall(query, reinforce=False)],
                ": plain FTS5, BM25 alone": plain.by_bm25,
            }
            for suffix, recall in engines.items():
                found = sum(text in map(str.strip, recall(query)) for text, query in asked)
                self._figures[f"the source is in the top ten, %{suffix}"] = 100 * found / len(asked)

    def _beside_the_release(self, program: Program) -> None:
        if release := self._plan.release:
            with self._copy(self._stores.released(release), release) as released:
                self._in_two_processes(program, released, self._queries)

    def _in_two_processes(
        self, ours: Program, released: Program, queries: dict[str, list[Query]]
    ) -> None:
        with _warmed(ours) as one, _warmed(released) as other:
            for kind, asked in queries.items():
                taken = [[call("recall", **q).milliseconds for call in (one, other)] for q in asked]
                for suffix, times in zip(("", ": release"), zip(*taken, strict=True), strict=True):
                    self._figures[f"in turn, {kind}, ms{suffix}"] = timing.percentiles(times)

    def _over_mcp(self, program: Program) -> None:
        served = timing.over_mcp(program, self._queries or {"keywords": self._keywords})
        for kind, taken in served.recall.items():
            self._run.recall.setdefault(kind, {})["mcp"] = taken
        self._figures["a server's memory, MB"] = served.megabytes

    def _new_process(self, program: Program) -> None:
        """Time new processes, as hooks use them, alternating with the release to share any load."""
        with ExitStack() as stack:
            programs = {"": program}
            if release := self._plan.release:
                copy = self._copy(self._stores.released(release), release)
                programs[": release"] = stack.enter_context(copy)
            taken: dict[str, list[float]] = {}
            for number in range(_NEW_PROCESSES):
                first = self._keywords[number::_NEW_PROCESSES][:_FIRST_QUERIES]
                for suffix, each in programs.items():
                    with each.opened() as call:
                        times = [call("recall", **query).milliseconds for query in first]
                    label = (
                        f"a new process, median of its first {_FIRST_QUERIES} queries, ms{suffix}"
                    )
                    taken.setdefault(label, []).append(median(times))
            for query in self._keywords[-_COMMANDS:]:
                for suffix, each in programs.items():
                    whole = each.to_end("-m", "memory_fts", "recall", query["query"])
                    taken.setdefault(f"the `recall` command, ms{suffix}", []).append(whole)
        self._figures |= {label: median(times) for label, times in taken.items()}

    def _beside_a_writer(self, program: Program) -> None:
        rng = random.Random(self._plan.seed)
        with _warmed(program) as call:
            quiet = [call("recall", **query).milliseconds for query in self._keywords]
        busy, at_once = [], []
        with _warmed(program) as call, program.opened() as writer:
            for number, query in enumerate(self._keywords):
                mark = f"fresh{number}mark"
                stored = writer("store", content=f"{rng.choice(self._stores.texts)} {mark}")
                busy.append(call("recall", **query).milliseconds)
                at_once.append(stored.ids == call("recall", query=mark, reinforce=False).ids[:1])
        self._figures |= {
            "keywords, with no writer, ms": timing.percentiles(quiet),
            "keywords, another process storing before each, ms": timing.percentiles(busy),
            "its memories found at once, %": 100 * sum(at_once) / len(at_once),
        }

    def _operations(self, program: Program) -> None:
        rng = random.Random(self._plan.seed)
        with MemoryStore(program.store) as store:
            rows = store.sql("SELECT id FROM memories ORDER BY random() LIMIT 1000")
            ids = rng.choices([row["id"] for row in rows], k=_OPERATIONS)
            self._figures |= {
                "store, ms": timing.each(store.store, self._new_texts()),
                "feedback, ms": timing.each(lambda known: store.feedback(known, True), ids),
                "get, ms": timing.each(store.get, ids),
                "open, ms": timing.each(lambda _: MemoryStore(program.store).close(), ids),
                "stats, ms": timing.each(lambda _: store.stats(), range(3)),
            }
        commands = {
            "importing apsw": lambda: program.to_end("-c", "import apsw"),
            "the `brief` command": lambda: program.to_end("-m", "memory_fts", "brief"),
            "importing mcp": lambda: program.to_first_line("-uc", "import mcp; print(input())"),
            "a server's first reply": lambda: program.to_first_line("-m", "memory_fts"),
        }
        self._figures |= {
            f"{n}, ms": median(run() for _ in range(3)) for n, run in commands.items()
        }

    def _new_texts(self) -> list[str]:
        """Join halves of stored texts into new texts that are similar enough to be compared."""
        rng = random.Random(self._plan.seed)
        pairs = (rng.choices(self._stores.texts, k=2) for _ in range(_OPERATIONS))
        return [one[: len(one) // 2] + two[len(two) // 2 :] for one, two in pairs]

    def _import(self, program: Program) -> None:
        fresh = program._replace(store=program.store.with_name("imported.db"))
        ours, peak = timing.importing(fresh, self._stores.source)
        theirs = timing.once(self._stores.load_plain, program.store.with_name("plain.db"))
        self._figures |= {
            "import, rows/s": 1000 * self._stores.size / ours,
            "import, rows/s: plain FTS5": 1000 * self._stores.size / theirs,
            "import, peak MB": peak,
        }

    def _meaning(self) -> None:
        with self._copy(self._stores.with_vectors(self._plan.model)) as program:
            self._figures["with the model: file, MB"] = _megabytes(program.store)
            program.to_end("-m", "memory_fts", "recall", _WARM_UP[0])
            _read_into_cache(self._stores.plain())
            with (
                closing(baseline.Plain(self._stores.plain())) as plain,
                MemoryStore(program.store) as store,
            ):
                engines = {"ours": store.recall, "baseline": plain.recall}
                _warm_up(engines)
                self._run.recall[WITH_MODEL] = _in_turn(engines, self._keywords)
                stores = timing.each(store.store, self._new_texts())
            served = timing.over_mcp(program, {WITH_MODEL: self._keywords})
            self._run.recall[WITH_MODEL]["mcp"] = served.recall[WITH_MODEL]
            asked = (query["query"] for query in self._keywords[:3])
            whole = median(program.to_end("-m", "memory_fts", "recall", query) for query in asked)
        self._figures |= {
            "with the model: a server's memory, MB": served.megabytes,
            "with the model: the `recall` command, ms": whole,
            "with the model: store, ms": stores,
        }


def churn(
    stores: Stores, plan: Plan, operations: int, write: corpus.Writer
) -> dict[str, Percentiles]:
    """Time recall after many single writes, and in a fresh import of the same memories."""
    rng = random.Random(plan.seed + 1)
    queries = corpus.queries(stores.texts, plan.queries, plan.seed)["keywords"]
    with (
        tempfile.TemporaryDirectory() as folder,
        MemoryStore(Path(folder, "worn.db")) as worn,
        MemoryStore(Path(folder, "fresh.db")) as fresh,
    ):
        ids = [worn.store(write(rng)).id]
        for done in range(operations):
            place, draw = rng.randrange(len(ids)), rng.random()
            if draw < 0.6:
                stored = worn.store(write(rng))
                ids += [] if stored.duplicate else [stored.id]
            elif draw < 0.85:
                worn.feedback(ids[place], draw < 0.8, query=rng.choice(queries)["query"])
            else:
                ids[place] = worn.update(ids[place], content=f"{write(rng)} {done}").id
        fresh.import_file(worn.backup(Path(folder, "copy.db")))
        engines = {"worn": worn.recall, "fresh": fresh.recall}
        _warm_up(engines)
        return _in_turn(engines, queries)


def _warm_up(engines: dict[str, Callable[..., object]]) -> None:
    """Run a few recalls and wait for background loading to end, as in a long-running server."""
    for recall in engines.values():
        for query in _WARM_UP:
            recall(query)
    timing.wait_until_idle(psutil.Process())


@contextmanager
def _warmed(program: Program) -> Iterator[Callable[..., timing.Answer]]:
    with program.opened() as call:
        for query in _WARM_UP:
            call("recall", query=query)
        timing.wait_until_idle(timing.newest_child())
        yield call


def _in_turn(
    engines: dict[str, Callable[..., object]], queries: list[Query]
) -> dict[str, Percentiles]:
    """Time the engines in turn on each query, so that a slow spell affects all of them alike."""
    taken = [[timing.once(recall, **query) for recall in engines.values()] for query in queries]
    return dict(zip(engines, map(timing.percentiles, zip(*taken, strict=True)), strict=True))


def _read_into_cache(path: Path) -> None:
    """Read a file into the page cache, which some systems drop after a minute without use."""
    # Another process reads the file, since closing it here would drop SQLite's locks on it.
    subprocess.run([sys.executable, "-c", _READ_THROUGH, path], check=True)


def _megabytes(path: Path) -> float:
    return path.stat().st_size / 1e6
