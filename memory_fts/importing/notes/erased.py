"""Recognises a passage that was erased while its note had other headings."""

from functools import cached_property
from itertools import product

from ...admin.erasure import digest
from ...model.records import squeeze
from ...storage.database import Database
from ...storage.sqlfiles import sql
from .versions import Checked


class Erased:
    def __init__(self, database: Database) -> None:
        self._database = database

    @cached_property
    def digests(self) -> set[tuple[object, ...]]:
        """All that is left of each erased text, with its project."""
        with self._database.read() as connection:
            return set(connection.execute(sql("transfer.erased_texts")))

    def holds(self, text: str, project: str | None) -> bool:
        return not self.digests.isdisjoint(product([digest(text)], ("", project)))

    def without(self, passages: list[Checked], sections: set[str]) -> list[Checked]:
        """Leave out the passages that were erased under another section, or as one memory.

        `Duplicates` checks and counts a passage's present text.
        """
        project, first = passages[0].row.project, passages[0].text
        # Before format 3, entries between lines of § were stored as one memory.
        entries = first.section + " § ".join(passage.text.body for passage in passages)
        if len(passages) > 1 and self.holds(entries, project):
            return []
        return [
            passage
            for passage in passages
            if not any(
                old != passage.text.whole and self.holds(old, project)
                for old in (squeeze(f"{section} {passage.text.body}") for section in sections)
            )
        ]
