"""Which model a store uses, and the state of its vectors. Loads neither numpy nor the model."""

from typing import NamedTuple

import apsw

from ..storage.sqlfiles import sql
from . import model_files, model_loader
from .model_files import ModelError, ModelFiles

# A memory whose language coverage is below this threshold is never compared by meaning.
MIN_COVERAGE = 0.5
_SAMPLE = 1_000  # memories
_MIN_REPORTED_SHARE = 0.01  # of memories that the model cannot read


class StoredModel(NamedTuple):
    """The model that a store's vectors come from: the row of `memory_model`."""

    name: str
    folder: str
    fingerprint: str
    dimensions: int
    calibration: bytes | None
    reliability: float

    def find(self) -> ModelFiles:
        """Find the model's files, or raise `ModelError` if it cannot run on this machine."""
        model_loader.require_extra()
        return model_files.find(self.name, self.folder, self.fingerprint)


class Status(NamedTuple):
    model: str | None  # None while recall by meaning is off
    embedded: int  # active memories that have a vector
    waiting: int  # active memories that have none yet
    problem: str | None  # a sentence on why recall goes by words alone


# The models that failed to load at this process's last attempt, each with the error's message.
# That is None if the files were missing, since `status` checks those afresh.
load_failures: dict[StoredModel, str | None] = {}


def stored_model(connection: apsw.Connection) -> StoredModel | None:
    row = connection.execute(sql("vectors.model")).get
    return StoredModel(*row) if row else None


def status(connection: apsw.Connection, *, load: bool = False) -> Status:
    """Report on the model and check its files. With `load`, also load it, which takes a moment."""
    model = stored_model(connection)
    if not model:
        advice = "with the `semantic` extra installed, `memory-fts embed` turns it on"
        return Status(None, 0, 0, f"Recall by meaning is off; {advice}.")
    active, embedded = connection.execute(sql("vectors.counts")).get
    try:
        found = model.find()
        if load:
            model_loader.load(found)
        problem = None if load else load_failures.get(model)
    except ModelError as error:
        problem = str(error)
    return Status(model.name, embedded, active - embedded, problem)


def sample(connection: apsw.Connection) -> str:
    """Return a sample of the active memories as a JSON array of seqs. A small store gives all."""
    return str(connection.execute(sql("vectors.sample"), {"sample": _SAMPLE}).get)


def unreadable(connection: apsw.Connection) -> float:
    """Estimate the share of embedded memories that are in a language the model does not know."""
    asked = {"seqs": sample(connection), "min_coverage": MIN_COVERAGE}
    return round(float(connection.execute(sql("vectors.unreadable"), asked).get), 3)


def advice(model: str | None, share: float) -> list[str]:
    """Return a warning if a notable `share` of memories is in languages that the model lacks."""
    if share < _MIN_REPORTED_SHARE:
        return []
    said = f"The model cannot read {share:.0%} of the memories, which are found by words alone"
    if model == model_files.MULTILINGUAL_MODEL:
        return [f"{said}."]
    return [
        f"{said}; `memory-fts embed --multilingual` switches to one for many languages "
        f"({model_files.MULTILINGUAL_DOWNLOAD})."
    ]


def are_sound(connection: apsw.Connection) -> bool:
    """Tell whether the stored vectors are consistent with the memories.

    Each memory must have undamaged vectors or be queued for embedding, and no vector may be left
    over from a memory that is gone.
    """
    return not connection.execute(sql("vectors.unsound")).get


def repair(connection: apsw.Connection) -> None:
    """Delete damaged and orphaned vectors, and put each memory without one in the backlog."""
    connection.execute(sql("vectors.repair"))
