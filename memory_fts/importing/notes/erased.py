"""Recognises a passage that was erased while its note had other headings."""

from functools import cached_property
from itertools import product

from ...admin.erasure import digest
from ...model.records import squeeze
from ...storage.database import Database
from ...storage.sqlfiles import sql
from .versions import Text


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

    def under(self, sections: set[str], text: Text, project: str | None) -> bool:
        """Check the text under other sections. `Duplicates` checks and counts its present one."""
        earlier = {f"{section} {text.body}" for section in sections}
        return any(self.holds(old, project) for old in set(map(squeeze, earlier)) - {text.whole})
