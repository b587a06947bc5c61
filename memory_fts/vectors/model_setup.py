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
from .model_files import Embedder, ModelError, ModelFiles
from .state import StoredModel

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
        before = state.stored_model(connection)
        reason = model is None and not before and reason_for_multilingual(connection)
    if reason:
        name, files, notes = _prefer_multilingual(reason, progress)
    else:
        name, files = _choose(before, model, progress)
        notes = []
    encoder = model_loader.load(files)
    from . import calibration

    # A stored calibration is kept: a new one could differ by rounding, and so replace every vector.
    if before and before.calibration and before.fingerprint == files.fingerprint:
        scale = calibration.Scale(before.calibration, before.reliability)
    else:
        scale = calibration.measure(encoder)
    chosen = StoredModel(name, str(files.folder), files.fingerprint, encoder.dimensions, *scale)
    with database.write() as connection:
        connection.execute(sql("vectors.save_model"), chosen._asdict())
    added = _embed_backlog(database, encoder, progress)
    with database.read() as connection:
        status = state.status(connection)
        notes += state.advice(status.model, state.unreadable(connection))
    report: EmbedReport = {"model": status.model, "added": added, "embedded": status.embedded}
    if notes:
        report["notes"] = notes
    return report


def _prefer_multilingual(reason: str, progress: Progress) -> tuple[str, ModelFiles, list[str]]:
    """Get the multilingual model, or else the default one. Also return what to tell the user."""
    subject = f"The multilingual model ({model_files.MULTILINGUAL_DOWNLOAD})"
    try:
        name, files = hub.obtain(model_files.MULTILINGUAL_MODEL, progress)
        return name, files, [f"{subject} was chosen, since {reason}."]
    except ModelError as error:
        problem = f"{subject} would suit, since {reason}. {error}"
    name, files = hub.obtain(model_files.DEFAULT_MODEL, progress)
    return name, files, [f"{problem} `memory-fts embed --multilingual` tries again."]


def _embed_backlog(database: Database, encoder: Embedder, progress: Progress) -> int:
    """Repair any damage to the vectors, embed each memory that lacks one, and return how many."""
    with database.long_read() as connection:
        is_sound = state.are_sound(connection)
    with database.write() as connection:
        if not is_sound:
            state.repair(connection)
        total = connection.execute(sql("vectors.backlog_size")).get
    worker, added = backlog.Worker(database), 0
    try:
        while batch := worker.claim(encoder.fingerprint):
            added += worker.embed(encoder, batch)
            progress("Embedding", added, max(total, added))
    finally:
        worker.release()
    return added


def _choose(
    current: StoredModel | None, model: StrPath | None, progress: Progress
) -> tuple[str, ModelFiles]:
    """Get the model that the user names, or else the store's current one, or the default."""
    name = os.fspath(model) if isinstance(model, os.PathLike) else model
    if name is not None and not (isinstance(name, str) and name.strip() and name.isprintable()):
        raise InvalidInputError("model must be a model's name or folder.")
    if not current or name not in (None, current.name):
        return hub.obtain(name.strip() if name else model_files.DEFAULT_MODEL, progress)
    try:
        return current.name, current.find()
    except ModelError:
        # A folder's changed files replace the vectors only if the user names it again.
        if name is None and not model_files.is_hub_name(current.name):
            raise
    return hub.obtain(current.name, progress, current.fingerprint)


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
