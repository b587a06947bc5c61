import json
import shutil

from ..helpers import query

CAR = "My car has a dead battery"
ASKED = "automobile will not start"  # shares no word with CAR


def small_disk(size):
    import resource

    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def complaints(store):
    """Return all that `doctor` says about the store, as one text."""
    report = store.doctor()
    return " ".join(report["faults"] + report["notes"])


def copy_of(model_folder, folder, settings=None):
    """Copy the model, so that a test can damage it or give it other settings."""
    shutil.copytree(model_folder, folder)
    for name, value in (settings or {}).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(json.dumps(value), encoding="utf-8-sig")
    return folder


def by_first_token(model_folder, folder):
    pooling = {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}
    return copy_of(model_folder, folder, {"1_Pooling/config.json": pooling})


def flip_a_weight(folder):
    """Damage the model in a way that leaves it loadable."""
    graph = folder / "onnx" / "model_quantized.onnx"
    with graph.open("r+b") as file:
        file.seek(graph.stat().st_size // 2)
        byte = file.read(1)[0]
        file.seek(-1, 1)
        file.write(bytes([byte ^ 1]))


def stored_vectors(path):
    """The vectors of each memory, by its text. A vector without a memory stands under None."""
    rows = query(
        path,
        """SELECT content, vector FROM memory_vectors LEFT JOIN memory_chunks AS c ON c.id = chunk
        LEFT JOIN memories USING (seq) ORDER BY chunk""",
    )
    found = {}
    for content, vector in rows:
        found.setdefault(content, []).append(vector)
    return found


def backlog(path):
    waiting = "SELECT content FROM memory_unembedded LEFT JOIN memories USING (seq) ORDER BY seq"
    return [content for (content,) in query(path, waiting)]
