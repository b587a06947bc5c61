"""Which model a store uses, and the state of its vectors. Loads neither numpy nor the model."""

from typing import NamedTuple

import apsw

from ..storage.sqlfiles import sql
from . import loading, model_files
from .model_files import ModelError, ModelFiles

# A memory that the model can read less well than this is compared with nothing.
LEGIBLE = 0.5


class NotedModel(NamedTuple):
    """The row of `memory_model`."""

    name: str
    folder: str
    fingerprint: str
    dimensions: int

    def find(self) -> ModelFiles:
        loading.require_extra()
        return model_files.find(self.name, self.folder, self.fingerprint)


class Status(NamedTuple):
    model: str | None  # None while recall by meaning is off
    embedded: int  # active memories that have a vector
    waiting: int  # active memories that have none yet
    problem: str | None  # a sentence on why recall goes by words alone


def noted_model(connection: apsw.Connection) -> NotedModel | None:
    row = connection.execute(sql("vectors.model")).get
    return NotedModel(*row) if row else None


def status(connection: apsw.Connection, *, load: bool = False) -> Status:
    """Checks the model's files. With `load`, also that they load, which takes a moment."""
    model = noted_model(connection)
    if not model:
        return Status(None, 0, 0, "Recall by meaning is off; `memory-fts embed` turns it on.")
    active, embedded = connection.execute(sql("vectors.counts")).get
    try:
        found = model.find()
        if load:
            loading.load(found)
        problem = loading.failure(found)
    except ModelError as error:
        problem = str(error)
    return Status(model.name, embedded, active - embedded, problem)


def are_sound(connection: apsw.Connection) -> bool:
    """Whether each memory has whole vectors or waits for them, and no vector is left over."""
    return not connection.execute(sql("vectors.unsound")).get


def repair(connection: apsw.Connection) -> None:
    """Drop what is unsound, and put each memory without a vector in the backlog."""
    connection.execute(sql("vectors.repair"))
