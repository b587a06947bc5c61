"""Gets the model that the user names. The only code that reaches the network."""

from contextlib import suppress
from pathlib import Path

from . import files, loading
from .files import ModelError, ModelFiles


def obtain(name: str) -> tuple[str, ModelFiles]:
    """The name to note in the store, and files that are known to load."""
    loading.require_extra()
    folder = Path(name).expanduser()
    if folder.is_dir():
        found = files.in_folder(folder.resolve())
        loading.load(found)
        return str(found.folder), found
    if not files.is_hub_name(name):
        raise ModelError(f"{name} is neither a folder nor a model's name such as OWNER/MODEL.")
    for snapshot in files.cached_snapshots(name):
        with suppress(ModelError):
            loading.load(found := files.in_folder(snapshot))
            return name, found
    loading.load(found := files.in_folder(_download(name)))
    return name, found


def _download(name: str) -> Path:
    import huggingface_hub

    names = huggingface_hub.list_repo_files(name)
    graph = files.choose_graph(names)
    return Path(
        huggingface_hub.snapshot_download(
            name,
            allow_patterns=[f"{graph}*", files.TOKENIZER, *files.SETTINGS],
            cache_dir=files.hub_cache(),
        )
    )
