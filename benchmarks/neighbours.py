"""How many of the ten nearest memories the index finds, against an exact scan of real vectors.

STORE has been embedded, and is only read. The queries are keywords and questions made from its
texts, and with --queries also the lines of a file. Nothing is timed.
"""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from statistics import mean

import apsw
import click
import numpy as np

from memory_fts.vectors import model_loader, state
from memory_fts.vectors.backlog import Waiting
from memory_fts.vectors.nearest import Index

from . import corpus

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_NEAREST = 10
# This many of the scan's best hits are embedded again, for a reference without rounding.
_EMBEDDED_AGAIN = 14
_VECTORS = """SELECT seq, vector FROM memory_chunks JOIN memory_vectors ON chunk = id
    WHERE legibility >= ?"""
_TEXTS = "SELECT content FROM memories WHERE seq % (SELECT count(*) / 3000 + 1 FROM memories) = 0"
_MEMORY = """SELECT seq, CAST(content AS BLOB), CAST(tags AS BLOB), CAST(intent AS BLOB)
    FROM memories WHERE seq = ?"""


def agreement(connection: apsw.Connection, queries: list[str]) -> Iterator[tuple[float, float]]:
    """Yield each query's share found of the true ten nearest, by stored and by exact vectors."""
    model = state.stored_model(connection)
    encoder, index = model_loader.load(model.find()), Index()
    seqs, blobs = zip(*connection.execute(_VECTORS, (state.MIN_COVERAGE,)), strict=True)
    rows = np.frombuffer(b"".join(blobs), np.int8).reshape(len(blobs), -1).astype(np.float32)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    for query in queries:
        vector = encoder.query(query).vector
        best = np.argsort(-(rows @ vector))[:1000]
        scanned = list(dict.fromkeys(seqs[place] for place in best))[:_EMBEDDED_AGAIN]
        texts = {seq: Waiting(*connection.execute(_MEMORY, (seq,)).get).text() for seq in scanned}
        exact = {s: max(c.vector @ vector for c in encoder.passage(t)) for s, t in texts.items()}
        unrounded = sorted(exact, key=exact.get, reverse=True)
        found = index.nearest(
            connection, model, vector, _NEAREST, lambda some: np.ones(len(some), bool)
        )
        yield (
            mean(s in found for s in scanned[:_NEAREST]),
            mean(s in found for s in unrounded[:_NEAREST]),
        )


@click.command(help=__doc__)
@click.argument("store", type=_FILE)
@click.option("--count", default=100, show_default=True, help="Of each kind of query.")
@click.option("--queries", type=_FILE, help="A text file with a query on each line.")
def main(store: Path, count: int, queries: Path | None) -> None:
    with closing(apsw.Connection(str(store), flags=apsw.SQLITE_OPEN_READONLY)) as connection:
        connection.execute("BEGIN")
        status = state.status(connection)
        if status.problem or not status.embedded:
            raise click.ClickException(status.problem or f"{store} holds no vectors.")
        made = corpus.queries([text for (text,) in connection.execute(_TEXTS)], 20 * count, 1)
        kinds = {kind: [q["query"] for q in made[kind]] for kind in ("keywords", "question")}
        if queries:
            lines = queries.read_text(encoding="utf-8-sig").splitlines()
            kinds[queries.name] = [line for line in lines if line.strip()]
            if not kinds[queries.name]:
                raise click.ClickException(f"{queries} holds no query.")
        click.echo(f"{status.embedded:,} memories embedded by {status.model}.")
        for kind, asked in kinds.items():
            stored, unrounded = np.mean(list(agreement(connection, asked[:count])), axis=0)
            click.echo(f"{kind}: {stored:.1%} of the scan's ten; {unrounded:.1%} without rounding")


if __name__ == "__main__":
    main()
