"""Builds the stores that the latency benchmark queries, and caches them for the next run."""

import json
import random
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import cached_property
from pathlib import Path

import apsw
import numpy as np

from memory_fts import MemoryStore
from memory_fts.storage.sqlfiles import sql
from memory_fts.vectors import state, stored_vectors

from . import baseline, timing
from .timing import Program

CHECKOUT = Path(__file__).resolve().parent.parent
_SAMPLED_TEXTS = 3_000
_SCHEMA = "SELECT name, sql FROM sqlite_schema ORDER BY name"


class Stores:
    """One set of memories in each engine's form. Each is built when it is first asked for.

    Recall writes, so a run works on copies of our files and leaves these as they were built.
    """

    def __init__(self, folder: Path, lines: Iterable[str], seed: int, say: Callable[[str], None]):
        self._folder, self._seed, self._say = folder, seed, say
        folder.mkdir(parents=True, exist_ok=True)

        def write(path: Path) -> None:
            with path.open("w", encoding="utf-8") as file:
                file.writelines(lines)

        self.source = self._kept("memories.jsonl", write)
        self.size = sum(1 for _ in self.lines())

    def lines(self) -> Iterator[str]:
        with self.source.open(encoding="utf-8") as file:
            yield from file

    @cached_property
    def texts(self) -> list[str]:
        """A sample of the texts, from which queries are made."""
        picked = random.Random(self._seed).sample(range(self.size), min(self.size, _SAMPLED_TEXTS))
        wanted = set(picked)
        texts = (json.loads(line)["content"] for n, line in enumerate(self.lines()) if n in wanted)
        return [text.strip() for text in texts if text.strip()]  # a Node file has blanks

    def ours(self) -> Path:
        self._drop_if_outdated("memory.db")
        return self._imported("memory.db", CHECKOUT)

    def released(self, checkout: Path) -> Path:
        return self._imported(f"release-{checkout.name}.db", checkout)

    def plain(self) -> Path:
        return self._kept("plain.db", self.load_plain)

    def load_plain(self, path: Path) -> None:
        with closing(baseline.Plain(path)) as plain:
            plain.load(self.lines())

    def tantivy(self) -> Path:
        return self._kept("tantivy", lambda path: baseline.Tantivy(path).load(self.lines()))

    def with_vectors(self, model: str) -> Path:
        """Build a store with the real model for queries, but a random vector for each memory.

        Embedding a million memories takes hours, and the cost of a search does not depend on the
        values.
        """
        with tempfile.TemporaryDirectory() as folder, MemoryStore(Path(folder, "x.db")) as empty:
            empty.embed(model)
            with closing(apsw.Connection(str(empty.path))) as connection:
                stored = state.stored_model(connection)

        def build(path: Path) -> None:
            shutil.copyfile(self.ours(), path)
            draw = np.random.default_rng(self._seed).standard_normal
            with closing(apsw.Connection(str(path))) as connection, connection:
                connection.execute(sql("vectors.save_model"), stored._asdict())
                for (seq,) in connection.execute("SELECT seq FROM memories ORDER BY seq DESC"):
                    stored_vectors.add(connection, seq, draw(stored.dimensions, np.float32), 1.0)
                connection.execute("DELETE FROM memory_unembedded")

        name = f"vectors-{stored.fingerprint}.db"
        self._drop_if_outdated(name)
        path = self._kept(name, build)
        with closing(apsw.Connection(str(path))) as connection:
            # The model's folder may have moved since the store was built.
            connection.execute(sql("vectors.save_model"), stored._asdict())
        return path

    def _imported(self, name: str, checkout: Path) -> Path:
        return self._kept(name, lambda path: timing.importing(Program(checkout, path), self.source))

    def _kept(self, name: str, build: Callable[[Path], object]) -> Path:
        path = self._folder / name
        if not path.exists():
            self._say(f"building {name}")
            with tempfile.TemporaryDirectory(dir=self._folder) as unfinished:
                build(Path(unfinished, name))
                Path(unfinished, name).rename(path)
        return path

    def _drop_if_outdated(self, name: str) -> None:
        if (path := self._folder / name).exists():
            with tempfile.TemporaryDirectory() as folder:
                MemoryStore(fresh := Path(folder, "fresh.db")).close()
                if _schema(path) != _schema(fresh):
                    path.unlink()


def _schema(path: Path) -> list[tuple[str, list[str]]]:
    with closing(apsw.Connection(str(path))) as connection:
        return [(name, (text or "").split()) for name, text in connection.execute(_SCHEMA)]
