"""Gets the model that the user names. The only code that reaches the network."""

import errno
import glob
import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path

from ..core.results import Progress
from . import model_files, model_loader
from .model_files import ModelError, ModelFiles

_ANSWER_SECONDS = 20


def obtain(name: str, progress: Progress, fingerprint: str | None = None) -> tuple[str, ModelFiles]:
    """Find or download a model. Return the name to record, and files that are known to load.

    :param name: A folder, or a name on the Hugging Face Hub.
    :param fingerprint: That of the store's vectors. A cached copy that differs is fetched anew.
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
    """Tell whether the cached graph passes its checksum, since damaged weights may still load.

    The cache links to a large file under its SHA-256. Only the first link is followed: for a file
    stored with Xet, a second one leads to another kind of hash.
    """
    target = found.graph.readlink().name if found.graph.is_symlink() else ""
    return not re.fullmatch("[0-9a-f]{64}", target) or target == _sha256(found.graph)


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _download(name: str, progress: Progress, *, again: bool) -> Path:
    from huggingface_hub import model_info, snapshot_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    model = model_info(name, timeout=_ANSWER_SECONDS, files_metadata=True)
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
    status = getattr(getattr(error, "response", None), "status_code", None)
    if status in (401, 403, 404):
        return f"it is no folder, and the hub has no such model or refuses access (HTTP {status})"
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return "the disk that holds the hub's cache is full"
    if isinstance(error, OSError) and error.filename:
        return f"cannot use {error.filename} ({error.strerror})"
    detail = " ".join(str(error).split()).rstrip(".") or type(error).__name__
    return f"{detail}; check the network, or give --model a folder that holds it"
