"""Turns recall by meaning on and off, and chooses a store's first model."""

import locale
import os
import re
from typing import NotRequired, TypedDict

import apsw

from ..core import records
from ..core.errors import InvalidInputError
from ..core.results import Progress, StrPath
from ..storage.database import Database
from ..storage.sqlfiles import sql
from ..text import languages, spelling
from . import backlog, hub, model_files, model_loader, state
from .model_files import ModelError, ModelFiles
from .state import NotedModel

_FOREIGN_SHARE = 0.1  # of memories not in English, from which the multilingual model is chosen
_READ_LENGTH = 300  # characters of a memory, to guess its language from
# macOS has a locale that is named for its encoding alone, and its terminals often set that one.
_ENGLISH_OR_NO_LANGUAGE = re.compile(r"en|(c|posix|utf-8)\b", re.IGNORECASE)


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
        reason = model is None and not before and reason_for_multilingual(connection)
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


def reason_for_multilingual(connection: apsw.Connection) -> str | None:
    """Say why the store needs the multilingual model, in words to follow "since", or None."""
    asked = {"seqs": state.sample(connection), "length": _READ_LENGTH}
    rows = connection.execute(sql("vectors.openings"), asked)
    guesses = [languages.guess(spelling.words(records.decode(text))) for (text,) in rows]
    share = sum(guess != languages.ENGLISH for guess in guesses) / max(len(guesses), 1)
    if share >= _FOREIGN_SHARE:
        return f"about {share:.0%} of the memories are not in English"
    name = _locale()
    return None if _ENGLISH_OR_NO_LANGUAGE.match(name) else f"the locale is {name}"


def _locale() -> str:
    """Return the locale's name. Variables come first, as they may name an uninstalled one."""
    named = filter(None, map(os.environ.get, ("LC_ALL", "LC_MESSAGES", "LANG")))
    return next(named, None) or locale.setlocale(locale.LC_CTYPE)
