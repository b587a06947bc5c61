"""The methods that store, read and change one memory."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Unpack, overload

import apsw

from ..admin import erasure
from ..memories import feedback, lookup, provenance, writing
from ..memories.filters import Filters
from ..memories.provenance import Trace
from ..model import credentials, fields
from ..model.errors import InvalidInputError, StorageError
from ..model.records import Memory, Stored
from ..model.results import Changes, Details, Forgotten, Names, Vote
from ..review import similar
from .base import Base

Several = list[str] | tuple[str, ...]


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
        :param supersedes: The ids or handles of the memories that it corrects or merges.
        :param values: Its other fields.
        """
        given = self._checked({**values, "category": category})
        given |= self._checked({"content": fields.parse("content", content)})
        old_ids = fields.parse("supersedes", supersedes or [])
        defaults = fields.DEFAULTS | {"project": self._project(None)} | self._writer
        with self._writable.write() as connection:
            replaced = self._latest(connection, old_ids)
            given |= self._sources(connection, given, [])
            stored = writing.store(
                connection, given, defaults, replaced, self._now(), self._owner(connection)
            )
            stored = lookup.screened(connection, stored, self._scope.project)
        self._engine.meaning.embed_now(stored.id)
        # It is stored by now, so nothing may turn the answer into a failure.
        with suppress(StorageError):
            around = self._around(stored)
            stored.similar = similar.find(
                self._readable, self._engine, stored, around, self._clock()
            )
        return stored

    def update(
        self,
        memory_id: str,
        *,
        supersedes: Names | None = None,
        distinct_from: Names | None = None,
        **values: Unpack[Changes],
    ) -> Stored:
        """Change a memory, and return its current version.

        :param memory_id: Its id or handle.
        :param supersedes: The memories that it replaces or repeats.
        :param distinct_from: The memories that look like it and are true as well. They are no
            longer paired with it in `similar`, `newer` or `review`.
        :param values: The fields to change. New `content` makes a new version; "" clears a field.
        """
        memory_id = fields.parse("memory_id", memory_id)
        old_ids = fields.parse("supersedes", supersedes or [])
        distinct_ids = fields.parse("distinct_from", distinct_from or [])
        given = self._checked(values, clearing=True)
        if not (given or old_ids or distinct_ids):
            names = [name for name in fields.DEFAULTS if name != "author" or not self._scope.author]
            raise InvalidInputError(
                f"Give a field to change: {', '.join(names)}; or supersedes or distinct_from."
            )
        within = self._scope.project
        with self._writable.write() as connection:
            memory = lookup.require_latest(connection, memory_id, within)
            replaced = self._latest(connection, old_ids)
            distinct = [lookup.require(connection, name, within) for name in distinct_ids]
            for other in distinct:
                if other in (memory, *replaced):
                    raise InvalidInputError(
                        f"distinct_from cannot name {other.id}, which is updated or superseded."
                    )
                # A rival correction, which a merge hid for this memory, may be named as well.
                if other.superseded_by != memory.id:
                    lookup.require_latest(connection, other.id, within)
            known = lookup.screened(connection, memory, within).derived_from
            given |= self._sources(connection, given, known)
            stored = writing.update(
                connection,
                memory,
                given,
                replaced,
                self._writer,
                self._now(),
                self._owner(connection),
            )
            for other in distinct:
                writing.clear(connection, stored.id, other.id)
            stored = lookup.screened(connection, stored, within)
        self._engine.meaning.embed_now(stored.id)
        return stored

    @property
    def _writer(self) -> dict[str, Any]:
        """The fields of a new memory that say whose it is."""
        return {"author": self.author, "received": self._scope.author is not None}

    def _around(self, memory: Memory) -> Filters:
        """For the memories that are recalled together with this one."""
        return Filters(project=memory.project or None, only_project=bool(self._scope.project))

    def _latest(self, connection: apsw.Connection, handles: list[str]) -> list[Memory]:
        """The memories that these name, once each. None of them may have been corrected."""
        found = (lookup.require_latest(connection, name, self._scope.project) for name in handles)
        return list({memory.id: memory for memory in found}.values())

    def _sources(
        self, connection: apsw.Connection, given: dict[str, Any], known: list[str]
    ) -> dict[str, list[str]]:
        """`derived_from` as full ids, if it is given. A `known` source may be gone by now."""
        if "derived_from" not in given:
            return {}
        ids = (
            name if name in known else lookup.require(connection, name, self._scope.project).id
            for name in given["derived_from"]
        )
        return {"derived_from": list(dict.fromkeys(ids))}

    def full_id(self, handle: str) -> str:
        """The id that a handle stands for.

        :param handle: An id, or 6 or more characters of its end or its beginning.
        """
        handle = fields.parse("memory_id", handle)
        with self._readable.read() as connection:
            return lookup.require(connection, handle, self._scope.project).id

    def get(self, memory_id: str) -> Trace:
        """Every field, the factors of the weight, the versions, the sources and the votes.

        :param memory_id: The id or handle of any memory, hidden or not.
        """
        memory_id = fields.parse("memory_id", memory_id)
        within = self._scope.project
        with self._readable.read() as connection:
            memory = lookup.require(connection, memory_id, within)
            trace = provenance.trace(connection, memory, within, self._clock(), self._half_life)
        if memory.active and not memory.is_turn:
            around = self._around(memory)
            later = similar.find_newer(self._readable, self._engine, memory, around, self._clock())
            if later:
                trace["newer"] = later
        return trace

    def feedback(
        self, memory_id: str, useful: bool, context: str | None = None, query: str | None = None
    ) -> str | None:
        """Vote on a memory. Returns the id of its successor if it has been corrected.

        :param memory_id: Its id or handle.
        :param useful: Whether it helped.
        :param context: Why.
        :param query: What was looked for; recall learns these words.
        """
        notes = fields.parse_given({"context": context, "query": query})
        if not self._allow_secrets:
            credentials.refuse(notes)
        memory_id = fields.parse("memory_id", memory_id)
        vote: Vote = {
            "useful": fields.parse("useful", useful),
            "context": notes.get("context"),
            "query": notes.get("query"),
            "created_at": self._now(),
        }
        with self._writable.write() as connection:
            memory = lookup.require(connection, memory_id, self._scope.project)
            feedback.vote(connection, memory, vote)
            return lookup.successor(connection, memory, self._scope.project)

    @overload
    def forget(self, memory_id: str, *, erase: bool = False) -> Forgotten: ...
    @overload
    def forget(self, memory_id: Several, *, erase: bool = False) -> list[Forgotten]: ...
    def forget(
        self, memory_id: str | Several, *, erase: bool = False
    ) -> Forgotten | list[Forgotten]:
        """Hide a memory, so that it is not recalled until it is restored.

        :param memory_id: Its id or handle. A list gives a list, and is done whole or not at all.
        :param erase: Remove it and its earlier versions from the file, for good.
        """
        handles = _handles(memory_id)
        database = self._writable
        replies: list[Forgotten]
        if fields.parse("erase", erase):
            ids = list(dict.fromkeys(map(self.full_id, handles)))
            with database.read() as connection:
                owner = self._owner(connection)
            replies = erasure.erase_all(database, ids, self._scope.project, owner, self._now())
        else:
            with database.write() as connection:
                hidden = self._latest(connection, handles)
                for memory in hidden:
                    writing.hide(connection, memory.id, self._now())
            replies = [{"id": memory.id, "forgotten": True, "erased": False} for memory in hidden]
        return replies if isinstance(memory_id, list | tuple) else replies[0]

    @overload
    def restore(self, memory_id: str) -> Memory: ...
    @overload
    def restore(self, memory_id: Several) -> list[Memory]: ...
    def restore(self, memory_id: str | Several) -> Memory | list[Memory]:
        """Bring back a forgotten or expired memory, as fresh as a new one.

        :param memory_id: Its id or handle. A list gives a list, and is done whole or not at all.
        """
        handles = _handles(memory_id)
        with self._writable.write() as connection:
            hidden = self._latest(connection, handles)
            restored = [writing.restore(connection, memory.id, self._now()) for memory in hidden]
        restored = self._screened(restored)
        return restored if isinstance(memory_id, list | tuple) else restored[0]


def _handles(given: str | Sequence[str]) -> list[str]:
    several = given if isinstance(given, list | tuple) else [given]
    if not several:
        raise fields.refusal("memory_id", several)
    return [fields.parse("memory_id", handle) for handle in several]
