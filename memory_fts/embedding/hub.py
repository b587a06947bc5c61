"""Gets the model that the user names. The only code that reaches the network."""

import errno
import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path

from ..model.results import Progress
from . import files, loading
from .files import ModelError, ModelFiles

_ANSWER_SECONDS = 20


def obtain(
    name: str, progress: Progress, *, distrust_cache: bool = False
) -> tuple[str, ModelFiles]:
    """The name to note in the store, and files that are known to load.

    :param name: A folder, or a name on the Hugging Face Hub.
    :param distrust_cache: The copy on this machine is damaged, though it may still load.
    """
    loading.require_extra()
    if os.path.isdir(folder := os.path.expanduser(name)):  # noqa: PTH111, PTH112 (these never raise)
        found = _checked(Path(folder).resolve())
        return str(found.folder), found
    if not files.is_hub_name(name):
        raise ModelError(
            f"{name} is neither a folder nor a model's name, such as {files.DEFAULT_MODEL}."
        )
    if not distrust_cache:
        try:
            snapshot = _download(name, progress, again=False)
        except ModelError:
            if copy := cached(name):
                return name, copy
            raise
        with suppress(ModelError):
            return name, _checked(snapshot)
    return name, _checked(_download(name, progress, again=True))


def cached(name: str) -> ModelFiles | None:
    """A copy that was downloaded earlier, and loads."""
    for snapshot in files.cached_snapshots(name):
        with suppress(ModelError):
            return _checked(snapshot)
    return None


def _checked(folder: Path) -> ModelFiles:
    found = files.in_folder(folder)
    # The hub's cache names a large file by its hash. A model with damaged weights may still load.
    if re.fullmatch("[0-9a-f]{64}", expected := found.graph.resolve().name):
        with found.graph.open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != expected:
                raise ModelError(f"The download {found.graph} is damaged.")
    loading.load(found).check_limits()
    return found


def _download(name: str, progress: Progress, *, again: bool) -> Path:
    try:
        from huggingface_hub import hf_hub_download, model_info
        from huggingface_hub.utils.tqdm import disable_progress_bars
    except ImportError as error:
        raise loading.not_installed(error) from error
    progress("Fetching the model", 0, 0)
    try:
        model = model_info(name, timeout=_ANSWER_SECONDS)
        wanted = _wanted(name, [file.rfilename for file in model.siblings or ()])
        with disable_progress_bars():
            paths = [
                hf_hub_download(
                    name,
                    file,
                    revision=model.sha,
                    cache_dir=files.hub_cache(),
                    force_download=again,
                )
                for file in wanted
            ]
    except ModelError:
        raise
    except Exception as error:  # the client lets those of its HTTP library through
        raise ModelError(f"Cannot fetch the model {name}: {_cause(error)}.") from error
    return Path(paths[0]).parent


def _wanted(name: str, offered: list[str]) -> list[str]:
    """The graph comes last, so that a download that was cut short never passes for a model."""
    graph = files.choose_graph(offered)
    if not graph or files.TOKENIZER not in offered:
        lacking = files.TOKENIZER if graph else "ONNX file"
        raise ModelError(
            f"The model {name} has no {lacking}; name another, or export it to a folder."
        )
    settings = [file for file in files.SETTINGS if file in offered]
    weights = [file for file in offered if files.holds_weights(file, graph)]
    return [files.TOKENIZER, *settings, *weights, graph]


def _cause(error: Exception) -> str:
    status = getattr(getattr(error, "response", None), "status_code", None)
    if status in (401, 403, 404):
        return f"it is no folder, and the hub has no such model or refuses access (HTTP {status})"
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return f"the disk that holds {files.hub_cache()} is full"
    if isinstance(error, OSError) and error.filename:
        return f"cannot write {error.filename} ({error.strerror})"
    detail = " ".join(str(error).split()).rstrip(".") or type(error).__name__
    return f"{detail}; check the network, or give --model a folder that holds it"
