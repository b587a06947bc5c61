"""Turns recall by meaning on and off, and gets the model. Only this module reaches the network."""

import errno
import glob
import hashlib
import locale
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NotRequired, TypedDict

import apsw

from ..core import records
from ..core.errors import InvalidInputError
from ..core.results import Progress, StrPath
from ..storage.database import Database
from ..storage.sqlfiles import sql
from ..text import languages, spelling
from . import backlog, model_files, model_loader, state
from .model_files import Embedder, ModelError, ModelFiles
from .state import StoredModel

_FOREIGN_SHARE = 0.1  # With this share of memories not in English, the multilingual model wins.
_READ_LENGTH = 300  # characters of a memory, to guess its language from
# macOS has a locale that is named for its encoding alone, and its terminals often set that one.
_ENGLISH_OR_NO_LANGUAGE = re.compile(r"en|(c|posix|utf-8)\b", re.IGNORECASE)
_HUB_TIMEOUT_SECONDS = 20


class EmbedReport(TypedDict):
    model: str | None  # None: recall by meaning is off
    added: int  # memories that this call embedded
    embedded: int  # active memories that have a vector
    notes: NotRequired[list[str]]  # why the model was chosen, and what it cannot read


def turn_off(database: Database) -> EmbedReport:
    """Remove the record of the model from the store, and all vectors with it."""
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
    state.load_failures.pop(chosen, None)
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


def reason_for_multilingual(connection: apsw.Connection) -> str | None:
    """Return why the store needs the multilingual model, as a clause, or None if it does not."""
    asked = {"seqs": state.sample(connection), "length": _READ_LENGTH}
    rows = connection.execute(sql("vectors.openings"), asked)
    guesses = [languages.guess(spelling.words(records.decode(text))) for (text,) in rows]
    share = sum(guess != languages.ENGLISH for guess in guesses) / max(len(guesses), 1)
    if share >= _FOREIGN_SHARE:
        return f"about {share:.0%} of the memories are not in English"
    name = _locale()
    return None if _ENGLISH_OR_NO_LANGUAGE.match(name) else f"the locale is {name}"


def _locale() -> str:
    """Return the locale that the environment names, installed or not, or else the current one."""
    named = filter(None, map(os.environ.get, ("LC_ALL", "LC_MESSAGES", "LANG")))
    return next(named, None) or locale.setlocale(locale.LC_CTYPE)


def _prefer_multilingual(reason: str, progress: Progress) -> tuple[str, ModelFiles, list[str]]:
    """Get the multilingual model, or else the default one. Also return what to tell the user."""
    subject = f"The multilingual model ({model_files.MULTILINGUAL_DOWNLOAD})"
    try:
        name, files = obtain(model_files.MULTILINGUAL_MODEL, progress)
        return name, files, [f"{subject} was chosen, since {reason}."]
    except ModelError as error:
        problem = f"{subject} would suit, since {reason}. {error}"
    name, files = obtain(model_files.DEFAULT_MODEL, progress)
    return name, files, [f"{problem} `memory-fts embed --multilingual` tries again."]


def _choose(
    current: StoredModel | None, model: StrPath | None, progress: Progress
) -> tuple[str, ModelFiles]:
    """Get the model that the user names, or else the store's current one, or the default."""
    name = os.fspath(model) if isinstance(model, os.PathLike) else model
    if name is not None and not (isinstance(name, str) and name.strip() and name.isprintable()):
        raise InvalidInputError("model must be a model's name or folder.")
    if not current or name not in (None, current.name):
        return obtain(name.strip() if name else model_files.DEFAULT_MODEL, progress)
    try:
        return current.name, current.find()
    except ModelError:
        # A folder's changed files replace the vectors only if the user names it again.
        if name is None and not model_files.is_hub_name(current.name):
            raise
    return obtain(current.name, progress, current.fingerprint)


def obtain(name: str, progress: Progress, fingerprint: str | None = None) -> tuple[str, ModelFiles]:
    """Find or download a model. Return the name to record, and files that are known to load.

    :param name: A folder, or a name on the Hugging Face Hub.
    :param fingerprint: The one that the files should have. A cached copy with another is fetched
        again.
    """
    model_loader.require_extra()
    if os.path.isdir(folder := os.path.expanduser(name)):  # noqa: PTH111, PTH112 (these never raise)
        found = _working_model(Path(folder).resolve())
        return str(found.folder), found
    if not model_files.is_hub_name(name):
        raise ModelError(
            f"{name} is neither a folder nor a model's name, such as {model_files.DEFAULT_MODEL}."
        )
    try:
        snapshots = _cached(name)
        for snapshot in snapshots:
            with suppress(ModelError):
                found = _working_model(snapshot)
                is_wanted = found.fingerprint == fingerprint if fingerprint else _is_intact(found)
                if is_wanted:
                    return name, found
        progress("Fetching the model", 0, 0)
        return name, _working_model(_download(name, progress, again=bool(snapshots)))
    except ModelError:
        raise
    except ImportError as error:
        raise model_loader.not_installed(error) from error
    except Exception as error:  # The hub's client lets its HTTP library's errors through.
        raise ModelError(f"Cannot fetch the model {name}: {_cause(error)}.") from error


def _working_model(folder: Path) -> ModelFiles:
    """Return the model's files after a trial run, or raise `ModelError`."""
    found = model_files.in_folder(folder)
    model_loader.load(found).check_limits()
    return found


def _cached(name: str) -> list[Path]:
    """List the folders of earlier downloads, the latest first."""
    from huggingface_hub import CacheNotFound, constants, scan_cache_dir

    with suppress(CacheNotFound):
        for repo in scan_cache_dir(constants.HF_HUB_CACHE).repos:
            if (repo.repo_type, repo.repo_id) == ("model", name):
                revisions = sorted(repo.revisions, key=lambda each: -each.last_modified)
                return [revision.snapshot_path for revision in revisions]
    return []


def _is_intact(found: ModelFiles) -> bool:
    """Tell whether a downloaded ONNX file passes its checksum, since a damaged one may still load.

    In the Hugging Face cache the file is a symlink whose target is named after its SHA-256. Only
    the first link is followed: with the Hub's Xet storage, a second leads to another kind of hash.
    """
    target = found.graph.readlink().name if found.graph.is_symlink() else ""
    return not re.fullmatch("[0-9a-f]{64}", target) or target == _sha256(found.graph)


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _download(name: str, progress: Progress, *, again: bool) -> Path:
    from huggingface_hub import model_info, snapshot_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    model = model_info(name, timeout=_HUB_TIMEOUT_SECONDS, files_metadata=True)
    offered = {file.rfilename: file.lfs for file in model.siblings or ()}
    graph = model_files.choose_graph(offered)
    if not graph or model_files.TOKENIZER not in offered:
        lacking = model_files.TOKENIZER if graph else "ONNX file"
        raise ModelError(
            f"The hub's copy of the model {name} has no {lacking}; "
            "give --model another name, or a folder that holds an ONNX export."
        )
    weights = [file for file in offered if model_files.holds_weights(file, graph)]
    fetched = (graph, model_files.TOKENIZER, *weights)
    if size := sum(file.size or 0 for file in model.siblings or () if file.rfilename in fetched):
        progress(f"Fetching the model ({size / 1e6:,.0f} MB)", 0, 0)
    # The graph comes last, so that a download that was cut short never passes for a model.
    for wanted in ([model_files.TOKENIZER, *model_files.SETTINGS, *weights], [graph]):
        patterns = [glob.escape(file) for file in wanted]
        with disable_progress_bars():
            folder = snapshot_download(
                name, revision=model.sha, allow_patterns=patterns, force_download=again
            )
    if (stated := offered[graph]) and stated.sha256 != _sha256(Path(folder, graph)):
        raise ModelError(f"The download {Path(folder, graph)} is damaged; try again.")
    return Path(folder)


def _cause(error: Exception) -> str:
    """Explain a failed download to the user, in a clause."""
    status = getattr(getattr(error, "response", None), "status_code", None)
    if status in (401, 403, 404):
        return f"it is no folder, and the hub has no such model or refuses access (HTTP {status})"
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return "the disk that holds the hub's cache is full"
    if isinstance(error, OSError) and error.filename:
        return f"cannot use {error.filename} ({error.strerror})"
    detail = " ".join(str(error).split()).rstrip(".") or type(error).__name__
    return f"{detail}; check the network, or give --model a folder that holds it"
