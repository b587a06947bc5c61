"""Copies of a client's files as they were.

They can hold keys, so they are kept beside the store: the client's folder may be a git repository.
"""

import itertools
from pathlib import Path

from ..storage import files

_NAME = "before-memory-fts"


class Copies:
    def __init__(self, store: Path, client: str) -> None:
        self.folder = store.parent / _NAME
        self._client = client

    def _first_part(self, path: Path) -> Path:
        return self.folder / f"{self._client}-{path.name.lstrip('.')}"

    def of(self, path: Path) -> list[Path]:
        """List the copies of a file, the oldest first."""
        names = (files.beside(self._first_part(path), f"-{n}") for n in itertools.count(1))
        return list(itertools.takewhile(Path.exists, names))

    def keep(self, path: Path, content: bytes) -> Path:
        for copy in self.of(path):
            if files.size(copy) == len(content) and copy.read_bytes() == content:
                return copy
        copy = files.next_numbered(self._first_part(path), "")
        with files.written_whole(copy) as partial:
            (self.folder / ".gitignore").write_text("*\n")  # the store may be in a repository too
            partial.write_bytes(content)
        return copy
