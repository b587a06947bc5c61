"""Nearest neighbours against an exact scan, on made-up vectors so that there can be many."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from memory_fts.storage.database import Database
from memory_fts.vectors import nearest, state, stored_vectors

from ..helpers import query

DIMENSIONS = 100  # not a multiple of 8
SIZE = 3_001


def everything(seqs):
    return np.ones(len(seqs), bool)


class Space:
    def __init__(self, path):
        self.database = Database(path)
        self._index = nearest.Index()
        self._random = np.random.default_rng(1)
        self._topics = self._random.normal(size=(40, DIMENSIONS))
        columns = "memory_model (name, folder, fingerprint, dimensions)"
        query(path, f"INSERT INTO {columns} VALUES ('x', '', 'x', ?)", DIMENSIONS)

    def draw(self, count):
        rows = self._topics[self._random.integers(40, size=count)]
        rows = (rows + self._random.normal(size=rows.shape)).astype(np.float32)
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)

    def add(self, seqs, rows, coverage=1.0):
        with closing(Database(self.database.path)) as other, other.write() as connection:
            for seq, row in zip(seqs, rows, strict=True):
                stored_vectors.add(connection, seq, row, coverage)

    def cosines(self, vector, seqs):
        with self.database.read() as connection:
            return stored_vectors.cosines(connection, vector, seqs)

    def nearest(self, vector, count=10, allowed=everything):
        with self.database.read() as connection:
            model = state.stored_model(connection)
            return self._index.nearest(connection, model, vector, count, allowed)


@pytest.fixture
def space(path):
    made = Space(path)
    made.rows = made.draw(SIZE)
    made.add(range(SIZE), made.rows)
    yield made
    made.database.close()


@pytest.mark.parametrize("every", [1, 3, 100, 1000])
def test_the_filter_applies_before_the_shortlist_is_cut(space, every):
    shared = total = 0
    for vector in space.draw(20):
        exact = (np.argsort(-(space.rows[::every] @ vector))[:10] * every).tolist()
        found = space.nearest(vector, allowed=lambda seqs: seqs % every == 0)
        assert len(found) == len(exact)
        shared, total = shared + len({*found} & {*exact}), total + len(exact)
    assert shared / total >= 0.97
    assert space.nearest(vector, allowed=lambda seqs: seqs < 0) == []


def test_a_similarity_is_the_cosine_of_the_best_chunk(space):
    vector, *chunks = space.draw(4)
    space.add([5] * 3, chunks)
    expected = {4: space.rows[4] @ vector, 5: max(c @ vector for c in (space.rows[5], *chunks))}
    assert space.cosines(vector, [5, 4, 99_999]) == pytest.approx(expected, abs=0.005)
    assert space.cosines(vector, []) == {}


def test_what_another_process_adds_is_found_at_once(space):
    for seq, vector in enumerate(space.draw(11), SIZE):
        assert seq not in space.nearest(vector)
        space.add([seq], [vector])
        assert space.nearest(vector)[0] == seq


def test_many_unreadable_repeated_or_deleted_chunks_hide_no_neighbour(space, path):
    (vector,) = space.draw(1)
    before = space.nearest(vector)
    space.add(range(10_000, 10_900), [vector] * 900, coverage=0.1)
    assert space.nearest(vector) == before
    assert space.cosines(vector, [10_000]) == {}
    space.add([20_000] * 900, [vector] * 900)
    assert space.nearest(vector) == [20_000, *before[:9]]
    query(path, "DELETE FROM memory_chunks WHERE seq = 20000")
    for _ in range(6):  # the index is read anew on the way
        assert space.nearest(vector) == before


def test_another_models_vectors_are_left_out(space, path):
    (vector,) = space.draw(1)
    assert space.nearest(vector)
    query(path, "UPDATE memory_model SET fingerprint = 'y'")
    space.add([7], [vector])
    assert space.nearest(vector) == [7]


def test_a_memorys_vector_is_the_mean_of_its_chunks(space):
    space.add([1], space.rows[2:3])
    between = (space.rows[1] + space.rows[2]) / np.linalg.norm(space.rows[1] + space.rows[2])
    with space.database.read() as connection:
        assert stored_vectors.of_memory(connection, 1, DIMENSIONS) @ between > 0.999
        assert stored_vectors.of_memory(connection, 99_999, DIMENSIONS) is None


def test_threads_search_while_vectors_are_added(space):
    def add_and_find(numbered):
        seq, vector = numbered
        space.add([seq], [vector])
        return space.nearest(vector)[0]

    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(add_and_find, enumerate(space.draw(24), SIZE)))
    assert found == list(range(SIZE, SIZE + 24))


@pytest.mark.parametrize("dimensions", [DIMENSIONS, 1_024])
def test_scores_are_the_weights_of_the_agreeing_signs(dimensions, monkeypatch):
    monkeypatch.setattr(nearest, "_POINT_STEPS", (0.5, 1, 1.5))
    random = np.random.default_rng(1)
    signs = random.random((dimensions, SIZE)) < 0.5
    vector = (random.normal(size=dimensions) / dimensions**0.5).astype(np.float32)
    strengths = np.abs(vector) * dimensions**0.5
    weights = np.select([strengths > 1.5, strengths > 1, strengths > 0.5], [4, 2, 1])
    expected = weights @ (signs == (vector > 0)[:, None])

    scores = nearest.SignScores(np.packbits(signs, axis=1), SIZE, vector)

    assert scores.of(np.arange(SIZE)).tolist() == expected.tolist()
    highest = np.flatnonzero(expected >= np.sort(expected)[-200])
    assert scores.highest(200).tolist() == highest.tolist()
    assert len(scores.highest(2 * SIZE)) == SIZE
