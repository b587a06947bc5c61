"""The methods that turn recall by meaning on and keep it up."""

import os
from contextlib import suppress
from typing import TypedDict

from ..embedding import files, hub, loading
from ..embedding.files import ModelError, ModelFiles
from ..model.errors import InvalidInputError, StorageError
from ..model.results import Progress, StrPath
from ..search import vectors, vectors_backlog
from ..search.vectors import NotedModel
from ..storage.sqlfiles import sql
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
        name, found = self._model_files(model)
        encoder = loading.load(found)
        noted = NotedModel(name, str(found.folder), found.fingerprint, encoder.dimensions)
        with self._database.write() as connection:
            connection.execute(sql("vectors.note_model"), noted._asdict())
            total = connection.execute(sql("vectors.backlog_size")).get

        worker, added = vectors_backlog.Worker(self._database), 0
        try:
            while (count := worker.step(encoder, insist=True)) is not None:
                added += count
                progress("Embedding", added, max(total, added))
        finally:
            with suppress(StorageError):
                worker.rest(seconds=1.0)
        with self._database.read() as connection:
            status = vectors.status(connection)
        return {"model": status.model, "added": added, "embedded": status.embedded}

    def embed_in_background(self) -> None:
        """For a program that keeps running, as the server does. Until the store is closed, a
        thread loads the model, if the store has or gets one, and embeds what others write.
        Recall goes by words alone until the model is loaded.
        """
        self._engine.meaning.start_background()

    def _model_files(self, model: StrPath | None) -> tuple[str, ModelFiles]:
        if model is not None:
            if not isinstance(model, str | os.PathLike) or not os.fspath(model).strip():
                raise InvalidInputError("model must be a model's name or folder.")
            return hub.obtain(os.fspath(model).strip())
        with self._database.read() as connection:
            noted = vectors.noted_model(connection)
        if not noted:
            return hub.obtain(files.DEFAULT_MODEL)
        with suppress(ModelError):
            return noted.name, noted.find()
        return hub.obtain(noted.name)
