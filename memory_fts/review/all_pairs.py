"""Finds, for every memory, the earlier one that it most likely replaces or repeats.

Comparing all pairs would take quadratic time. This is the sorted-neighbourhood method: sort the
memories by each word, word pair and tag, and by random bits of their vectors, and compare each
with a fixed number of its neighbours. Sorting is the slowest step, at n log n.
"""

import sys
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import apsw
import numpy as np
from numpy.typing import NDArray

from ..model.results import Progress
from ..vectors.meaning import Meaning
from . import pairing
from .pairing import Comparer, Note

Places = NDArray[np.int64]  # in the list of notes, which is in the order of time

_KEY_WORDS = 24  # of each memory
_RARE_KEY = 100  # a key is rare if fewer memories have it
_RARE_NEIGHBOURS = 8
_COMMON_NEIGHBOURS = 1
_BY_WORDS = 6  # candidates for each memory
_ONE_BLOCK = 4_000  # up to this many vectors, each is compared with every other
_BLOCK = 500
_ROUNDS = 4
_BY_MEANING = 4
_AT_ONCE = 2_000


class Pair(NamedTuple):
    score: float
    earlier_id: str
    later_id: str


def find(
    connection: apsw.Connection,
    meaning: Meaning,
    rows: Iterable[Sequence[Any]],
    is_cleared: Callable[[str, str], bool],
    progress: Progress,
) -> list[Pair]:
    """The likeliest first. `rows` are those of the statement `review.notes`."""
    read = []
    for count, row in enumerate(rows):
        if count % _AT_ONCE == 0:
            progress("Reading memories", count, 0)
        read.append((_compact_note(row[1:]), row[0]))
    read.sort(key=lambda pair: pair[0].day)
    if len(read) < 2:
        return []
    notes = [note for note, _ in read]
    seqs = np.array([seq for _, seq in read])
    codes: dict[str | None, int] = {None: 0}
    projects = np.array([codes.setdefault(note.project, len(codes)) for note in notes])
    tag_counts = Counter(tag for note in notes for tag in note.tags)
    progress("Sorting memories", 0, 0)
    near = _near_in_meaning(connection, meaning, seqs, projects)
    found: list[Pair] = []
    for start, (later, earlier) in _sharing_keys(notes, projects):
        progress("Comparing memories", start, len(notes))
        rows_near, columns = np.nonzero(near[start : start + _AT_ONCE] >= 0)
        later = np.concatenate([later, rows_near + start])
        earlier = np.concatenate([earlier, near[rows_near + start, columns]])
        later, earlier = np.divmod(np.unique(later * len(notes) + earlier), len(notes))
        cosines = _cosines(connection, meaning, seqs[later], seqs[earlier])
        best: dict[int, Pair] = {}
        comparer = Comparer(notes[0], tag_counts.__getitem__)
        for place, other, cosine in zip(later.tolist(), earlier.tolist(), cosines, strict=True):
            if comparer.note is not notes[place]:
                comparer = Comparer(notes[place], tag_counts.__getitem__)
            if score := comparer.score(notes[other], cosine):
                pair = Pair(score, notes[other].id, notes[place].id)
                if not is_cleared(pair.earlier_id, pair.later_id):
                    best[place] = max(pair, best.get(place, pair))
        found += best.values()
    return sorted(found, key=lambda pair: -pair.score)


def _compact_note(row: Sequence[Any]) -> Note:
    """The words of every memory are held at once, so equal ones share their string."""
    note = pairing.note_of_row(row)
    return note._replace(words=tuple(map(sys.intern, note.words)))


def _may_meet(first: Places, second: Places) -> NDArray[np.bool_]:
    """For the codes of two projects, where 0 is none."""
    return np.asarray((first == second) | (first == 0) | (second == 0))


def _keys(note: Note) -> list[int]:
    words = note.words[:_KEY_WORDS]
    # With the project in the key, near copies in other projects cannot crowd one out.
    word_pairs = [hash((note.project, pair)) for pair in pairwise(words)]
    return [*map(hash, words), *word_pairs, *[hash((tag,)) for tag in note.tags[:_KEY_WORDS]]]


def _sharing_keys(
    notes: list[Note], projects: Places
) -> Iterator[tuple[int, tuple[Places, Places]]]:
    """For each stretch of notes: where it starts, and pairs of a later and an earlier place."""
    keys, ends = array("q"), [0]
    for note in notes:
        keys.extend(_keys(note))
        ends.append(len(keys))
    owners = np.repeat(np.arange(len(notes), dtype=np.int32), np.diff(ends))
    order = np.argsort(keys, kind="stable")
    sorted_keys, sorted_owners = np.asarray(keys)[order], owners[order]
    ranks = np.empty(len(order), np.int32)
    ranks[order] = np.arange(len(order), dtype=np.int32)
    del keys, order
    starts = np.append(np.flatnonzero(np.diff(sorted_keys, prepend=~sorted_keys[:1])), len(ranks))
    del sorted_keys
    for start in range(0, len(notes), _AT_ONCE):
        entries = slice(ends[start], ends[min(start + _AT_ONCE, len(notes))])
        rank = ranks[entries]
        group = np.searchsorted(starts, rank, side="right") - 1
        holders = starts[group + 1] - starts[group]
        window = np.where(holders < _RARE_KEY, _RARE_NEIGHBOURS, _COMMON_NEIGHBOURS)
        reach = np.minimum(rank - starts[group], window)
        entry, steps = np.nonzero(np.arange(_RARE_NEIGHBOURS) < reach[:, None])
        later = owners[entries][entry].astype(np.int64)
        earlier = sorted_owners[rank[entry] - steps - 1].astype(np.int64)
        valid = (later != earlier) & _may_meet(projects[later], projects[earlier])
        pairs, which = np.unique((later * len(notes) + earlier)[valid], return_inverse=True)
        evidence = np.bincount(which, holders[entry][valid] ** -0.5, len(pairs))
        later, earlier = np.divmod(pairs[np.lexsort((-evidence, pairs // len(notes)))], len(notes))
        best = np.arange(len(later)) - np.searchsorted(later, later) < _BY_WORDS
        yield start, (later[best], earlier[best])


def _near_in_meaning(
    connection: apsw.Connection, meaning: Meaning, seqs: Places, projects: Places
) -> Places:
    """A row for each note, of earlier places whose vectors have most signs alike, or of -1."""
    near = np.full((len(seqs), _BY_MEANING), -1)
    by_seq = np.argsort(seqs)
    found_places, found_signs = [], []
    for start in range(0, len(seqs), _AT_ONCE):
        part = by_seq[start : start + _AT_ONCE]
        if stored := meaning.vectors_of(connection, seqs[part].tolist()):
            found_places.append(part[np.searchsorted(seqs[part], stored.seqs)])
            found_signs.append(np.packbits(stored.vectors > 0, axis=1))
    if not found_places:
        return near
    places, signs = np.concatenate(found_places), np.concatenate(found_signs)
    is_small = len(places) <= _ONE_BLOCK
    size, rounds = (_ONE_BLOCK, 1) if is_small else (_BLOCK, _ROUNDS)
    chance = np.random.default_rng(0)  # the same list each time
    for columns in np.split(np.arange(_BY_MEANING), rounds):
        order = np.lexsort(signs[:, chance.permutation(signs.shape[1])[:3]].T)
        for start in range(0, len(order), size):
            block = order[start : start + size]
            own, directions = places[block], np.unpackbits(signs[block], axis=1) - np.float32(0.5)
            agreement = directions @ directions.T
            allowed = (own[:, None] > own) & _may_meet(projects[own][:, None], projects[own])
            agreement[~allowed] = -np.inf
            for column in columns:
                best = (np.arange(len(own)), agreement.argmax(axis=1))
                near[own, column] = np.where(np.isfinite(agreement[best]), own[best[1]], -1)
                agreement[best] = -np.inf
    return near


def _cosines(
    connection: apsw.Connection, meaning: Meaning, first: Places, second: Places
) -> list[float | None]:
    """For each pair of seqs; None where one of them has no vector."""
    stored = meaning.vectors_of(connection, np.union1d(first, second).tolist())
    if not stored:
        return [None] * len(first)
    rows = np.searchsorted(stored.seqs, [first, second]).clip(max=len(stored.seqs) - 1)
    known = (stored.seqs[rows] == [first, second]).all(axis=0)
    cosines = np.einsum("ij,ij->i", stored.vectors[rows[0]], stored.vectors[rows[1]])
    return [c if k else None for c, k in zip(cosines.tolist(), known.tolist(), strict=True)]
