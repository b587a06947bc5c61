"""The methods that store, read and change one memory."""

from contextlib import suppress
from typing import Unpack

from ..admin import erasure
from ..memories import feedback, provenance, writing
from ..memories.provenance import Trace
from ..model import credentials, fields
from ..model.errors import InvalidInputError, StorageError
from ..model.records import Memory, Stored
from ..model.results import Changes, Details, Forgotten, Names
from ..search import similar
from .base import Base


class Writing(Base):
    def store(
        self,
        content: str,
        category: str | None = None,
        *,
        supersedes: Names | None = None,
        **values: Unpack[Details],
    ) -> Stored:
        """Keep a memory. Storing the same text again refreshes it.

        :param content: One self-contained insight.
        :param category: lesson, strategy, operational, identity, preference or fact (the default).
        :param supersedes: The ids of the memories that it corrects or merges.
        :param values: Its other fields.
        """
        given = self._checked({**values, "category": category})
        given |= self._checked({"content": fields.parse("content", content)})
        replaced = fields.parse("supersedes", supersedes or [])
        defaults = fields.DEFAULTS | {"project": self.project, "author": self.author}
        with self._database.write() as connection:
            stored = writing.store(connection, given, defaults, replaced, self._now())
        # It is stored by now, so nothing may turn the answer into a failure.
        with suppress(StorageError), self._database.read() as connection:
            stored.similar = similar.find(connection, stored, self._clock())
        return stored

    def update(self, memory_id: str, **values: Unpack[Changes]) -> Stored:
        """Change a memory, and return its current version.

        :param memory_id: Its id or handle.
        :param values: The fields to change. New `content` makes a new version; "" clears a field.
        """
        memory_id = fields.parse("memory_id", memory_id)
        if not (given := self._checked(values)):
            raise InvalidInputError(f"Give a field to change: {', '.join(fields.DEFAULTS)}.")
        with self._database.write() as connection:
            return writing.update(connection, memory_id, given, self._now())

    def get(self, memory_id: str) -> Trace:
        """Every field, the factors of the weight, the versions, the sources and the votes.

        :param memory_id: The id or handle of any memory, hidden or not.
        """
        memory_id = fields.parse("memory_id", memory_id)
        with self._database.read() as connection:
            return provenance.trace(connection, memory_id, self._clock(), self._half_life)

    def feedback(
        self, memory_id: str, useful: bool, context: str | None = None, query: str | None = None
    ) -> str | None:
        """Vote on a memory. Returns the id of its successor if it has been corrected.

        :param memory_id: Its id or handle.
        :param useful: Whether it helped.
        :param context: Why.
        :param query: What was looked for; recall learns these words.
        """
        given = fields.parse_given({"context": context, "query": query})
        if not self._allow_secrets:
            credentials.refuse(given)
        given["memory_id"] = fields.parse("memory_id", memory_id)
        given["useful"] = fields.parse("useful", useful)
        with self._database.write() as connection:
            return feedback.vote(connection, given, self._now())

    def forget(self, memory_id: str, *, erase: bool = False) -> Forgotten:
        """Hide a memory, so that it is not recalled until it is restored.

        :param memory_id: Its id or handle.
        :param erase: Remove it and its earlier versions from the file, for good.
        """
        memory_id = fields.parse("memory_id", memory_id)
        if fields.parse("erase", erase):
            return erasure.erase(self._database, memory_id)
        with self._database.write() as connection:
            writing.hide(connection, memory_id, self._now())
        return {"id": memory_id, "forgotten": True, "erased": False}

    def restore(self, memory_id: str) -> Memory:
        """Bring back a forgotten or expired memory, as fresh as a new one.

        :param memory_id: Its id or handle.
        """
        memory_id = fields.parse("memory_id", memory_id)
        with self._database.write() as connection:
            return writing.restore(connection, memory_id, self._now())
