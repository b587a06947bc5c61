"""The time and memory that `import` takes for each format, beside another checkout's.

python -m benchmarks.importing --rows 40000 --against PATH_OF_A_CHECKOUT
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parent.parent
_START = 1_750_000_000
_NEW_FORMATS = ("claude-code.jsonl", "chatgpt.json")
# The files are written in another process, so that this one stays small: a child's peak memory
# starts at its parent's.
_WRITE = "import sys; from benchmarks.importing import write; write(sys.argv[1], int(sys.argv[2]))"


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mb: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.cpu_seconds:.2f} s CPU, {self.peak_mb:.0f} MB"


def write(folder: str, rows: int) -> None:
    """Write the same memories in each import format."""
    from . import corpus

    found = corpus.memories(corpus.seeded(1), rows, 1, time.time(), talk=False)
    records = [json.loads(line) for line in found]
    texts = [record["content"] for record in records]
    moments = [datetime.fromtimestamp(_START + 601 * n, UTC) for n in range(rows)]
    said = list(enumerate(zip(texts, moments, strict=True)))
    turns = (
        {"type": "user", "uuid": n, "sessionId": n // 50, "timestamp": moment.isoformat()}
        | {"message": {"role": "user", "content": text}}
        for n, (text, moment) in said
    )
    nodes = [
        {"parent": str(n - 1), "message": {"author": {"role": "user"}, "content": {"parts": [t]}}}
        for n, t in enumerate(texts)
    ]
    chats = [
        {"id": start, "mapping": dict(enumerate(nodes[start : start + 50], start))}
        for start in range(0, rows, 50)
    ]
    files = {
        "lines.jsonl": "\n".join(map(json.dumps, records)),
        "array.json": json.dumps(records, indent=1),
        "note.md": "".join(f"- {text}\n" for text in texts[: rows // 2]),
        "claude-code.jsonl": "\n".join(map(json.dumps, turns)),
        "chatgpt.json": json.dumps(chats),
    }
    for name, text in files.items():
        Path(folder, name).write_text(text, encoding="utf-8")
    with Path(folder, "sheet.csv").open("w", encoding="utf-8", newline="") as file:
        table = ((text, f"{moment:%d %b %Y %I:%M %p}") for _, (text, moment) in said)
        csv.writer(file).writerows([("content", "created_at"), *table])


def cost(checkout: Path, *arguments: object) -> Cost:
    started = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "memory_fts", *map(str, arguments)],
        cwd=checkout,
        env=os.environ | {"PYTHONPATH": str(checkout)},
        stdout=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise RuntimeError(f"{arguments} failed in {checkout}")
    kilobytes = usage.ru_maxrss / (1024 if sys.platform == "darwin" else 1)
    return Cost(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, kilobytes / 1000)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=40_000)
    parser.add_argument("--against", type=Path, help="a checkout of another version")
    parser.add_argument("--only", help="a part of a file's name, such as csv")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as stores:
        subprocess.run([sys.executable, "-c", _WRITE, folder, str(arguments.rows)], check=True)
        for file in sorted(Path(folder).glob(f"*{arguments.only or ''}*".replace("**", "*"))):
            ours = cost(ROOT, "import", file, "--db", Path(stores, f"{file.name}.db"))
            line = f"{file.name}: {ours}"
            if arguments.against and file.name not in _NEW_FORMATS:
                store = Path(stores, f"{file.name}.other.db")
                other = cost(arguments.against, "import", file, "--db", store)
                line += f"; other: {other}; CPU ratio {ours.cpu_seconds / other.cpu_seconds:.2f}"
            print(line, flush=True)


if __name__ == "__main__":
    main()
