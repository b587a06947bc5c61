"""The method that turns recall by meaning on and off."""

import os
from typing import TypedDict

from ..model.errors import InvalidInputError
from ..model.results import Progress, StrPath
from ..storage.sqlfiles import sql
from ..vectors import backlog, hub, loading, model_files, state
from ..vectors.model_files import ModelError, ModelFiles
from ..vectors.state import NotedModel
from .base import Base


class EmbedReport(TypedDict):
    model: str | None  # None: recall by meaning is off
    added: int  # memories that this call embedded
    embedded: int  # active memories that have a vector


class Embedding(Base):
    def embed(
        self, model: StrPath | None = None, *, off: bool = False, progress: Progress | None = None
    ) -> EmbedReport:
        """Turn on recall by meaning, and embed what is missing. If interrupted, call it again.

        :param model: A model's name on the Hugging Face Hub, or its folder. Default: the one that
            the store has, or else Xenova/all-MiniLM-L6-v2. Another model replaces all vectors.
        :param off: Turn it off instead, and delete the vectors.
        :param progress: Called with the stage, how much is done, and the total or 0.
        """
        if not isinstance(off, bool):
            raise InvalidInputError("off must be true or false.")
        if off:
            if model is not None:
                raise InvalidInputError("Give a model or off, not both.")
            with self._database.write() as connection:
                connection.execute(sql("vectors.forget_model"))
            return {"model": None, "added": 0, "embedded": 0}

        progress = progress or (lambda stage, done, total: None)
        progress("Loading the model", 0, 0)
        name, found = self._model_files(model, progress)
        encoder = loading.load(found)
        noted = NotedModel(name, str(found.folder), found.fingerprint, encoder.dimensions)
        with self._database.write() as connection:
            connection.execute(sql("vectors.note_model"), noted._asdict())
        total = self._count_backlog()

        worker, added = backlog.Worker(self._database), 0
        try:
            while (count := worker.step(encoder)) is not None:
                added += count
                progress("Embedding", added, max(total, added))
        finally:
            worker.rest()
        with self._database.read() as connection:
            status = state.status(connection)
        return {"model": status.model, "added": added, "embedded": status.embedded}

    def _count_backlog(self) -> int:
        """After putting back in it what lost its vector to an edit of the tables by hand."""
        with self._database.long_read() as connection:
            is_sound = state.are_sound(connection)
        with self._database.write() as connection:
            if not is_sound:
                state.repair(connection)
            return int(connection.execute(sql("vectors.backlog_size")).get)

    def _model_files(self, model: StrPath | None, progress: Progress) -> tuple[str, ModelFiles]:
        name = os.fspath(model) if isinstance(model, os.PathLike) else model
        if name is not None and not (isinstance(name, str) and name.strip() and name.isprintable()):
            raise InvalidInputError("model must be a model's name or folder.")
        with self._database.read() as connection:
            noted = state.noted_model(connection)
        if not noted or name not in (None, noted.name):
            return hub.obtain(name.strip() if name else model_files.DEFAULT_MODEL, progress)
        try:
            return noted.name, noted.find()
        except ModelError:
            # A folder's changed files replace the vectors only if the user names it again.
            if name is None and not model_files.is_hub_name(noted.name):
                raise
        return hub.obtain(noted.name, progress, noted.fingerprint)
