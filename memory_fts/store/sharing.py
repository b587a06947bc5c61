"""The methods that carry memories to other stores."""

from typing import TextIO

from ..model.results import Progress
from .base import Base


class Sharing(Base):
    def export(
        self, file: TextIO, format: str = "jsonl", *, progress: Progress | None = None
    ) -> int:
        """Write the store out. Returns how many memories were written.

        :param file: An open text file.
        :param format: `jsonl`, which loses nothing, `markdown` or `csv`.
        :param progress: Called now and then with how far it has got.
        """
        from ..transfer import exporting

        with self._database.long_read() as connection:
            memories = exporting.memories(connection, progress)
            return exporting.write(memories, file, format)
