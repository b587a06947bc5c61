"""Turns recall by meaning on and off."""

import os
from typing import NotRequired, TypedDict

from ..core.errors import InvalidInputError
from ..core.results import Progress, StrPath
from ..storage.database import Database
from ..storage.sqlfiles import sql
from . import backlog, hub, language_coverage, model_files, model_loader, state
from .model_files import ModelError, ModelFiles
from .state import NotedModel


class EmbedReport(TypedDict):
    model: str | None  # None: recall by meaning is off
    added: int  # memories that this call embedded
    embedded: int  # active memories that have a vector
    notes: NotRequired[list[str]]  # why the model was chosen, and what it cannot read


def turn_off(database: Database) -> EmbedReport:
    with database.write() as connection:
        connection.execute(sql("vectors.forget_model"))
    return {"model": None, "added": 0, "embedded": 0}


def turn_on(database: Database, model: StrPath | None, progress: Progress | None) -> EmbedReport:
    """Record the model in the file, and embed each memory that has no vector from it."""
    progress = progress or (lambda stage, done, total: None)
    progress("Loading the model", 0, 0)
    with database.read() as connection:
        before = state.noted_model(connection)
        reason = (
            model is None and not before and language_coverage.reason_for_multilingual(connection)
        )
    notes: list[str] = []
    chosen = _multilingual(reason, progress, notes) if reason else None
    name, found = chosen or _model_files(before, model, progress)
    encoder = model_loader.load(found)
    from . import calibration

    # Keep a stored calibration: a new one could differ by rounding, and so replace every vector.
    if before and before.calibration and before.fingerprint == found.fingerprint:
        scale = calibration.Scale(before.calibration, before.reliability)
    else:
        scale = calibration.measure(encoder)
    noted = NotedModel(name, str(found.folder), found.fingerprint, encoder.dimensions, *scale)
    with database.write() as connection:
        connection.execute(sql("vectors.note_model"), noted._asdict())
    total = _count_backlog(database)

    worker, added = backlog.Worker(database), 0
    try:
        while (count := worker.step(encoder)) is not None:
            added += count
            progress("Embedding", added, max(total, added))
    finally:
        worker.rest()
    with database.read() as connection:
        status = state.status(connection)
        notes += state.advice(status.model, state.unreadable(connection))
    report: EmbedReport = {"model": status.model, "added": added, "embedded": status.embedded}
    if notes:
        report["notes"] = notes
    return report


def _multilingual(
    reason: str, progress: Progress, notes: list[str]
) -> tuple[str, ModelFiles] | None:
    """Get the multilingual model, or return None so that the default model is used.

    The user did not ask for this model by name, so a failure is only reported in `notes`.
    """
    try:
        chosen = hub.obtain(model_files.MULTILINGUAL_MODEL, progress)
    except ModelError as error:
        notes.append(
            f"The multilingual model ({model_files.MULTILINGUAL_DOWNLOAD}) would suit, since "
            f"{reason}. {error} `memory-fts embed --multilingual` tries again."
        )
        return None
    notes.append(
        f"The multilingual model ({model_files.MULTILINGUAL_DOWNLOAD}) was chosen, since {reason}."
    )
    return chosen


def _count_backlog(database: Database) -> int:
    """Count the memories that need a vector, first repairing any damage from edits by hand."""
    with database.long_read() as connection:
        is_sound = state.are_sound(connection)
    with database.write() as connection:
        if not is_sound:
            state.repair(connection)
        return int(connection.execute(sql("vectors.backlog_size")).get)


def _model_files(
    noted: NotedModel | None, model: StrPath | None, progress: Progress
) -> tuple[str, ModelFiles]:
    name = os.fspath(model) if isinstance(model, os.PathLike) else model
    if name is not None and not (isinstance(name, str) and name.strip() and name.isprintable()):
        raise InvalidInputError("model must be a model's name or folder.")
    if not noted or name not in (None, noted.name):
        return hub.obtain(name.strip() if name else model_files.DEFAULT_MODEL, progress)
    try:
        return noted.name, noted.find()
    except ModelError:
        # A folder's changed files replace the vectors only if the user names it again.
        if name is None and not model_files.is_hub_name(noted.name):
            raise
    return hub.obtain(noted.name, progress, noted.fingerprint)
