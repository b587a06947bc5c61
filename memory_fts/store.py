"""`MemoryStore`: every operation, for the server, the command line and your own programs.

A method checks its arguments, asks the `Scope` for the file, and calls a lower layer. What a recall
does not need is imported inside the method that does, so that commands and hooks start quickly.
"""

from __future__ import annotations

import copy
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, Self, TextIO, Unpack, overload

from . import settings
from .core import credentials, fields, limits, times
from .core.errors import InvalidInputError, NotFoundError
from .core.records import Hit, Memory, Stored
from .core.results import (
    FORMATS,
    Changes,
    Details,
    FilterArguments,
    Forgotten,
    Format,
    ImportReport,
    Names,
    Progress,
    StrPath,
    Vote,
)
from .links.linker import SMALL_BACKLOG, Linker
from .memories import activity, changes, lookup, origins, undo
from .memories.activity import Activity
from .memories.filters import Filters
from .projects import projects
from .projects.projects import Project
from .recall.engine import Engine
from .replies import budget
from .replies.formats import warnings_of
from .scope import Scope
from .storage.database import Database

if TYPE_CHECKING:
    from .admin.backups import Recovered
    from .admin.doctor import DoctorReport
    from .admin.stats import Session, Stats, Usage
    from .admin.tokens import Token
    from .hooks.agent import Agent
    from .hooks.preview import Preview
    from .hooks.responder import Responder
    from .learning.backlog import Wanted
    from .learning.learner import Learned, Learner, LearningPlan
    from .learning.runs import LearningRun, UndoneRun
    from .memories.changes import Change
    from .memories.history import ImportedSession
    from .memories.provenance import Trace
    from .memories.undo import Undoable
    from .memories.validation import Rules
    from .replies.formats import Opened, Unopened
    from .review.choices import Choice
    from .review.deciding import Decided
    from .review.findings import Concern, Concerns, Finding, Kind, Review, Suspects
    from .review.pruning import Prunable
    from .sync.folder_sync import Synced
    from .vectors.model_setup import EmbedReport

Several = list[str] | tuple[str, ...]

_LARGE_IMPORT = 2_000  # After importing this many memories, the indexes are compacted.


class MemoryStore:
    """One memory file. Threads and processes may share it. docs/python.md is the manual.

    These arguments mean the same in every method, unless its docstring says otherwise:

    - `memory_id`: a memory's id or handle.
    - `project`: only this project's memories, and those that have no project. None stands for the
      store's default project, and `*` for all.
    - `filters`: those that `recall` takes.
    - `limit`, `offset`: return at most `limit` items, after skipping the first `offset`.
    - `session`: any name for one run of a client.
    - `progress`: a function that is called with the stage, how much is done, and the total or 0.
    """

    def __init__(
        self,
        path: StrPath | None = None,
        *,
        project: str | None = None,
        author: str | None = None,
        half_life_days: float | None = None,
        allow_secrets: bool | None = None,
        read_only: bool = False,
        clock: Callable[[], float] = time.time,
    ) -> None:
        """Open the file, creating or upgrading it. An argument of None uses its MEMORY_* variable.

        :param path: The SQLite file.
        :param project: The default project: a name, `auto`, or `*` for none.
        :param author: The default author of what is stored.
        :param half_life_days: How fast memories fade.
        :param allow_secrets: Accept text that looks like a credential.
        :param read_only: Leave the file as it is. An older one is read through a temporary copy.
        :param clock: Gives the time, in seconds since 1970.
        """
        self.path: Path = settings.database_path(path)
        half_life = settings.half_life_days(half_life_days)
        self._clock = clock
        author, project = settings.author(author), settings.project(project)
        self.project_warning = projects.auto_warning(project)  # set if `auto` finds no repository
        self._project_is_automatic = project in (None, projects.AUTO)  # no project is named
        database = Database(self.path, read_only=read_only, half_life=half_life)
        self._engine = Engine(database)
        self._linker = Linker(database, self._engine, clock)
        project = projects.resolve(database, project, None)
        secrets = settings.allow_secrets(allow_secrets)
        self._scope = Scope(database, project, author, secrets, read_only=read_only)
        self.project, self.author = project, author
        self.is_restricted = False
        activity.expire(database, clock())
        if database.was_upgraded:
            self._record_author()
            self._linker.link_if_few()

    def restricted(
        self,
        *,
        project: str | None = None,
        author: str | None = None,
        read_only: bool = False,
        own: bool = False,
    ) -> Self:
        """Return a restricted view for a caller who is not the owner. It shares the open file.

        The methods that work on the whole file, such as `export` and `sql`, refuse.

        :param project: Limit the view to the memories of this project that colleagues may see.
        :param author: The author of all that it stores, whatever the caller says.
        :param read_only: Allow no changes, not even to the counts of recalls.
        :param own: The caller is the owner on another machine, and also sees what is private.
        """
        view = copy.copy(self)
        view._scope = self._scope.restricted(project, author, read_only, own)
        view.project, view.author = view._scope.default_project, view._scope.author
        view.is_restricted = True
        return view

    def close(self) -> None:
        """Save the counts of recalls and close the file. On a restricted view this does nothing."""
        if not self._scope.is_restricted:
            self._linker.close()
            self._engine.close()
            self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    # Memories

    def store(
        self,
        content: str,
        category: str | None = None,
        *,
        supersedes: Names | None = None,
        spare_rules: bool = False,
        **values: Unpack[Details],
    ) -> Stored:
        """Store a memory. Storing the same text again refreshes the existing one.

        :param content: One self-contained insight.
        :param category: lesson, strategy, operational, identity, preference or fact (the default).
        :param supersedes: The ids or handles of the memories that it corrects or merges.
        :param spare_rules: Neither supersede nor weaken a pinned memory or an explicit rule, and
            list those in `spared`. The tool `memory_store` sets it, as it runs without a dialog.
        :param values: Its other fields.
        """
        given = self._scope.checked({**values, "category": category})
        given |= self._scope.checked({"content": fields.parse("content", content)})
        replaced = fields.parse("supersedes", supersedes or [])
        access = self._scope.writing()
        project, now = self._scope.project(None), self._now()
        save = partial(
            changes.store, access, given, replaced, project, now, spare_rules=spare_rules
        )
        stored = undo.saving(access.database, replaced, given["content"], save)
        stored.private_removed = credentials.has_private(content, *values.values())
        self._engine.semantic.embed_now(stored.id)
        stored.similar = self._linker.link(stored.id, access.filters_for(stored))
        for other in stored.similar:
            other["content"] = access.screened_text(other["content"])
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

        :param supersedes: The memories that it replaces or repeats.
        :param distinct_from: The memories that look like it and are true as well. They are no
            longer paired with it in `similar`, `newer` or `review`.
        :param values: The fields to change. New `content` makes a new version; "" clears a field.
        """
        handle = fields.parse("memory_id", memory_id)
        replaced = fields.parse("supersedes", supersedes or [])
        distinct = fields.parse("distinct_from", distinct_from or [])
        given = self._scope.checked(values, clearing=True)
        access = self._scope.writing()
        save = partial(changes.update, access, handle, given, replaced, distinct, self._now())
        stored = undo.saving(
            access.database, [*replaced, *distinct, handle], given.get("content"), save
        )
        stored.private_removed = credentials.has_private(*values.values())
        self._engine.semantic.embed_now(stored.id)
        self._linker.link_if_few()
        return stored

    def feedback(
        self, memory_id: str, useful: bool, context: str | None = None, query: str | None = None
    ) -> str | None:
        """Vote on a memory. Return the id of its successor if it has been superseded.

        :param useful: Whether it helped.
        :param context: Why.
        :param query: What was looked for; recall learns these words.
        """
        notes = fields.parse_given(credentials.public_fields({"context": context, "query": query}))
        self._scope.refuse_secrets(notes)
        handle = fields.parse("memory_id", memory_id)
        vote: Vote = {
            "useful": fields.parse("useful", useful),
            "context": notes.get("context"),
            "query": notes.get("query"),
            "created_at": self._now(),
        }
        return activity.vote_on_memory(self._scope.writing(), handle, vote, self._clock())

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
        from .admin import erasure

        handles, access = _handles(memory_id), self._scope.writing()
        remove = erasure.erase if fields.parse("erase", erase) else changes.hide
        replies = remove(access, handles, self._now())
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
        restored = changes.restore(self._scope.writing(), handles, self._now())
        return restored if isinstance(memory_id, list | tuple) else restored[0]

    def change_all(
        self, memory_id: str | Several, action: str, *, project: str = fields.NO_PROJECT
    ) -> list[Change]:
        """Change several memories, all or none. Return the changes, for `undo_changes`.

        :param memory_id: Their ids or handles.
        :param action: forget, restore, pin, unpin or move.
        :param project: Where `move` puts them; `*` for no project.
        """
        self._scope.whole_store()
        target = self._scope.checked({"project": project}, clearing=True)["project"]
        return changes.change_all(
            self._scope.writing(), _handles(memory_id), action, target, self._now()
        )

    def undo_changes(self, changes: list[Change]) -> None:
        """Take back what `change_all` returned. Raise if one of its memories has changed since."""
        self._scope.whole_store()
        self.undo([change.step for change in changes])

    def recording(self) -> AbstractContextManager[list[Undoable]]:
        """Collect the changes that this thread makes inside a `with` block, for `undo`.

        It records the changes of `store`, `update`, `change_all`, `decide` and `activity_feedback`.
        """
        self._scope.whole_store()
        return undo.recording()

    def undo(self, steps: list[Undoable]) -> None:
        """Take back all the steps that `recording` collected, or none if a later change clashes."""
        undo.undo_all(self._database, steps, self._now())
        self._linker.link_if_few()

    def would_erase(self, memory_id: str) -> list[Memory]:
        """List what erasing a memory would remove: itself, earlier versions and hidden copies."""
        from .admin import erasure

        with self._database.read() as connection:
            return erasure.preview(connection, fields.parse("memory_id", memory_id))

    def forget_source(
        self, source: str | Several, *, erase: bool = False, dry_run: bool = False
    ) -> int:
        """Undo an import by hiding a source's memories in every project. Return their number.

        :param source: The beginning of their `source_id`, or a list such as an import's `sources`.
        :param erase: Remove them for good, as `erase_source` does, and log its warnings.
        :param dry_run: Only count them.
        """
        from .importing import undo_import

        sources, erase = undo_import.parsed(source), fields.parse("erase", erase)
        if erase and not dry_run:
            import logging

            replies = self.erase_source(sources)
            for warning in warnings_of(replies):
                logging.getLogger(__name__).warning("%s", warning)
            return len(replies)
        ids = undo_import.find(self._database, sources, "any" if erase else "active")
        if ids and not dry_run:
            undo_import.set_followed(self._database, sources, False)
            undo_import.set_active(self._database, ids, False, self._now())
        return len(ids)

    def erase_source(self, source: str | Several) -> list[Forgotten]:
        """Permanently delete the memories imported from a source, including hidden ones.

        `source` is as in `forget_source`. The results carry warnings about copies that remain.
        """
        from .importing import undo_import

        sources = undo_import.parsed(source)
        if not (ids := undo_import.find(self._database, sources, "any")):
            return []
        undo_import.set_followed(self._database, sources, False)
        return self.forget(ids, erase=True)

    def restore_source(self, source: str | Several, *, dry_run: bool = False) -> int:
        """Restore the memories that `forget_source` hid, and return their number.

        :param dry_run: Only count them.
        """
        from .importing import undo_import

        ids = undo_import.find(self._database, sources := undo_import.parsed(source), "forgotten")
        if not dry_run:
            undo_import.set_active(self._database, ids, True, self._now())
            undo_import.set_followed(self._database, sources, True)
        return len(ids)

    # Finding memories

    def recall(
        self,
        query: str = "",
        *,
        project: str | None = None,
        limit: int = 10,
        max_tokens: int | None = None,
        min_match: float | None = None,
        compact: bool = False,
        reinforce: bool = True,
        **filters: Unpack[FilterArguments],
    ) -> list[Hit]:
        """Return the best memories for a query, best first.

        :param query: Keywords, a question or an error. Empty or `*` lists memories by weight.
        :param limit: At most this many, from 1 to 50.
        :param max_tokens: Cut the hits so that a tool's reply would fit in this many tokens.
        :param min_match: Only hits whose `match` is at least this.
        :param compact: Leave out the hits that match far worse than the best, and count
            `max_tokens` for a compact reply.
        :param reinforce: Count this as a use of each hit, which slows its fading.
        :param filters: Only memories of this `category` or `author`, with any of these `tags`,
            from `min_confidence` or `min_trust` up, created from `since` to `until`, or whose
            `source_id` begins with `source`.
        """
        query = fields.parse("query", "" if query is None else query).strip()
        wanted = self._scope.filters(project, filters)
        limit = fields.parse("limit", limit)
        max_tokens = None if max_tokens is None else fields.parse("max_tokens", max_tokens)
        least_match = fields.parse("min_match", min_match or 0)
        now = self._clock()
        if query.strip("* "):
            hits = self._engine.recall(query, wanted, limit, now, least_match)
        else:
            hits, reinforce = self._engine.heaviest(wanted, limit, now), False
        access = self._scope.reading()
        with access.database.read() as connection:
            owner = access.owner(connection)
        hits = origins.attributed(access.screened(hits, times.to_text(now)), owner)
        access.mark_stale(hits)
        hits = budget.select(hits, max_tokens, compact=compact, query=query)
        if reinforce:
            found = (hit.id for hit in hits if not hit.rides_with)
            self._scope.reinforce(found, times.to_text(now))
        return hits

    def newest(
        self,
        limit: int = 20,
        *,
        hidden: bool = False,
        project: str | None = None,
        **filters: Unpack[FilterArguments],
    ) -> list[Memory]:
        """List the latest memories, newest first.

        :param hidden: Forgotten and superseded ones too.
        """
        limit = fields.parse("count", limit, "limit")
        wanted = self._scope.filters(project, filters)
        return self._scope.reading().newest(wanted, limit, hidden, self._clock())

    def listing(
        self,
        query: str = "",
        *,
        state: str = "current",
        project: str | None = None,
        offset: int = 0,
        limit: int = 20,
        **filters: Unpack[FilterArguments],
    ) -> list[Memory]:
        """Return a page of memories: the newest, or the best for a query. No recall is counted.

        :param query: As in `recall`, whose hits come first. Its last word may be half typed.
        :param state: current, pinned, forgotten, superseded or expired.
        :param project: Only this project's own memories. None or `*` for all.
        """
        from .recall import listing

        database, now = self._database, self._clock()
        if state not in listing.STATES:
            raise InvalidInputError(f"state must be one of {', '.join(listing.STATES)}.")
        wanted = self._scope.filters(project or fields.NO_PROJECT, filters)
        wanted = wanted._replace(only_project=bool(wanted.project))
        first = fields.parse("count", offset, "offset")
        places = range(first, first + fields.parse("count", limit, "limit"))
        with database.read() as connection:
            query = listing.completed(connection, fields.parse("query", query)).lstrip("* ")
        hits = []
        if query and state in listing.RECALLED:
            hits = self._engine.recall(query, wanted, limits.RECALL_RESULTS, now)
        with database.read() as connection:
            return listing.page(connection, query, hits, state, wanted, places, now)

    def get(self, memory_id: str, *, as_use: bool = False) -> Trace:
        """Return any memory's fields, the factors of its weight, its versions, sources and votes.

        :param as_use: Count this as an agent's use of the memory, at most once in half an hour.
        """
        from .memories import provenance

        handle, access = fields.parse("memory_id", memory_id), self._scope.reading()
        if as_use and not (self._scope.read_only or settings.is_off()):
            memory_id, project = access.full_id(handle), self._scope.filters(None, {}).project
            if not projects.is_off(access.database, project, None):
                activity.fetched(access, memory_id, self._clock())
        return provenance.trace(access, handle, self._clock())

    def get_all(
        self, memory_ids: str | Several, *, compact: bool = False, as_use: bool = False
    ) -> list[Trace | Opened | Unopened]:
        """Open several memories as `memory_get` does. A bad handle gives an entry with `error`.

        :param memory_ids: Their ids or handles, in a list or with commas between them.
        :param compact: Give little more than the text of each.
        :param as_use: As in `get`.
        """
        from .replies import formats

        handles = self.split_ids(memory_ids) if isinstance(memory_ids, str) else memory_ids
        found: list[Trace | Opened | Unopened] = []
        for handle in _handles(handles):
            try:
                trace = self.get(handle, as_use=as_use)
            except (NotFoundError, InvalidInputError) as error:
                found.append({"id": handle, "error": str(error)})
                continue
            if compact:
                found.append(formats.compact_memory(trace, self.origin(trace["id"])))
            else:
                found.append(formats.full_memory(trace))
        return found

    def find_all(self, memory_ids: Several) -> list[Memory]:
        """Return the memories that have these full ids, hidden or not. Skip unknown ids."""
        self._scope.whole_store()
        with self._database.read() as connection:
            found = (lookup.find(connection, one) for one in dict.fromkeys(_handles(memory_ids)))
            return [memory for memory in found if memory]

    def split_ids(self, text: str) -> list[str]:
        """Split a text into handles at its commas, unless the whole text is one memory's id."""
        if isinstance(text, str) and "," in text:
            with suppress(NotFoundError, InvalidInputError):
                return [self.full_id(text)]
            if handles := fields.parse("memory_ids", text, "memory_id"):
                return list(handles)
        return [fields.parse("memory_id", text)]

    def full_id(self, handle: str) -> str:
        """Return the id that a handle stands for.

        :param handle: An id, or 6 or more characters of its end or its beginning.
        """
        return self._scope.reading().full_id(fields.parse("memory_id", handle))

    def origin(self, memory_id: str) -> str:
        """Name a memory's author or source as the brief does, or return "" for the user's words.

        :param memory_id: The full id. An unknown id also gives "".
        """
        return self._scope.reading().origin(fields.parse("memory_id", memory_id))

    # Context that an agent gets without asking. None of it counts as a recall.

    def brief(
        self,
        *,
        project: str | None = None,
        max_tokens: int = limits.BRIEF_TOKENS,
        handles: bool = False,
        rules_only: bool = False,
        loaded: Several = (),
    ) -> str:
        """Return one line for each memory: pinned ones and rules, then the most useful others.

        :param max_tokens: The most tokens that the text may take.
        :param handles: Give each memory's handle instead of its whole id.
        :param rules_only: Only pinned memories and rules, and none of low trust.
        :param loaded: Files that the agent has anyway, such as CLAUDE.md. What was imported from
            them is left out.
        """
        from .hooks import brief
        from .hooks.agent import Agent

        max_tokens = fields.parse("max_tokens", max_tokens)
        hits = brief.select(
            self._scope.reading(),
            self._scope.filters(project, {}),
            max_tokens,
            self._clock(),
            rules_only=rules_only,
            agent=Agent(loaded=(loaded,) if isinstance(loaded, str) else tuple(loaded)),
        )
        self._scope.reading().mark_stale(hits[: max_tokens // brief.SHORTEST_LINE_TOKENS])
        return brief.text(hits, max_tokens, handles=handles)

    def session_start(
        self, session: str | None = None, *, project: str | None = None, resumed: bool = False
    ) -> str:
        """Return the text to give an agent when its session starts or has been compacted.

        It holds the rules, a list of other memories' titles, and where the last session left off.

        :param session: With None, nothing about the session is recorded.
        :param resumed: The agent still has what it was given, so only new rules are added.
        """
        return self._conversation(session, project).start(again=not resumed).text

    def session_notes(
        self, session: str | None, text: str, *, project: str | None = None, capture: bool = False
    ) -> str:
        """Return up to two memories relevant to a prompt or an error, as text for the agent.

        The result is "" if no memory is relevant.

        :param session: No memory is given to the same session twice.
        :param text: The prompt or the error, of any length.
        :param capture: Treat the text as the user's request, and keep its opening for
            `session_reply`.
        """
        conversation = self._conversation(session, project)
        if capture:
            conversation.note_request(text)
        return conversation.notes_for(text).text

    def session_compacted(self, session: str) -> None:
        """Record that the agent's context was compacted, so it needs the rules again.

        The next `session_notes` then repeats the text of `session_start`.
        """
        self._conversation(session, fields.NO_PROJECT).defer_start(again=True)

    def session_reply(
        self,
        session: str,
        outcome: str,
        *,
        project: str | None = None,
        request: str = "",
        tool_calls: int = 0,
        may_ask: bool = True,
    ) -> str:
        """Save the request and its outcome as a "handoff", which the next session is shown.

        Return a reminder for the agent to store what it learned, or "". The reminder comes once a
        session, after substantial work during which nothing was stored.

        :param outcome: The agent's last message.
        :param request: What the agent was asked, in case `session_notes` did not capture that.
        :param tool_calls: How many tool calls the agent has made in the session.
        :param may_ask: With False, save the handoff and never return a reminder.
        """
        from .hooks.usage_detection import Step

        conversation = self._conversation(session, project)
        conversation.observe([Step(said=outcome)])
        return conversation.replied(outcome, request, tool_calls, may_ask=may_ask)

    def activity(
        self,
        *,
        session: str | None = None,
        project: str | None = None,
        since: str | None = None,
        memory_id: str | None = None,
        limit: int | None = None,
    ) -> list[Activity]:
        """List each time that a hook gave a memory to an agent in the last 30 days, latest first.

        A restricted view sees only its own entries.

        :param session: Only in this session.
        :param project: Only in this project's sessions; `*` for all.
        :param since: Only from this ISO time on.
        :param memory_id: Only of the memory with this id or handle.
        """
        return activity.listing(
            self._scope.reading(),
            self._clock(),
            fields.parse_given({"since": since}).get("since"),
            session=None if session is None else fields.parse("id", session, "session"),
            project=self._scope.project(project),
            memory_id=None if memory_id is None else self.full_id(memory_id),
            limit=-1 if limit is None else fields.parse("count", limit, "limit"),
        )

    def activity_feedback(self, note: int, useful: bool) -> None:
        """Vote on whether a memory that a hook gave to an agent was useful on that occasion.

        Recall learns from the prompt or error that triggered the hook, but in this store only: that
        text is not exported with the vote.

        :param note: An `id` from `activity`.
        :param useful: Whether it helped. It takes the place of an earlier vote on this note.
        """
        useful = fields.parse("useful", useful)
        vote: Vote = {"useful": useful, "context": None, "query": None, "created_at": self._now()}
        activity.vote_on_note(self._scope.writing(), fields.parse("count", note, "note"), vote)

    def activity_sessions(
        self, *, session: str | None = None, limit: int = 10, offset: int = 0
    ) -> list[Session]:
        """List recent sessions, latest first, each with the memories that hooks gave in it.

        :param session: Only this session.
        """
        from .admin import stats

        name = None if session is None else fields.parse("id", session, "session")
        paging = fields.parse("count", limit, "limit"), fields.parse("count", offset, "offset")
        with self._database.read() as connection:
            return stats.sessions(connection, self._clock(), name, *paging)

    def usage(self) -> Usage:
        """Report by week how the store grew, and how often agents used what hooks gave them.

        The report also lists the most helpful memories and the most ignored ones.
        """
        from .admin import stats

        with self._database.long_read() as connection:
            return stats.summary(connection, self._clock())

    def preview(self, prompt: str = "", *, project: str | None = None) -> Preview:
        """Show what hooks would give a new session at its start and first prompt, and why.

        Nothing is logged.

        :param prompt: As the user would type it.
        """
        from .hooks import preview

        return preview.of(self._conversation(None, project), prompt)

    # Projects

    def projects(self) -> list[Project]:
        """List the projects that have memories or have hooks off, with counts, largest first."""
        with self._database.read() as connection:
            return projects.listing(connection)

    def project_of(self, folder: StrPath) -> str:
        """Return the project that `auto` means in a folder.

        :param folder: Any folder of a git repository, or one that is in none.
        """
        # A path from another system, such as C:\work on Linux, is left as it is.
        path = Path(folder)
        return projects.of_folder(self._database, path.absolute() if os.path.exists(path) else path)  # noqa: PTH110 (never raises)

    def merge_projects(self, source: str, target: str) -> int:
        """Move one project's memories to another, and return their number.

        :param source: From now on this name, and `auto` in its repository, mean the target.
        :param target: Another project, or a new name.
        """
        return projects.merge(self._database, source, target, self._scope.project, self._now())

    def turn_project_off(self, name: str) -> str:
        """Make hooks give and record nothing in a project. Return the project's resolved name.

        :param name: A project, which need not hold memories yet, or `auto`.
        """
        return projects.switch(self._database, self._project_named(name), off=True)

    def turn_project_on(self, name: str) -> str:
        """Undo `turn_project_off`. Return the project's resolved name."""
        return projects.switch(self._database, self._project_named(name), off=False)

    # Review

    def review(
        self,
        *,
        project: str | None = None,
        limit: int | None = None,
        kinds: Sequence[Kind] | None = None,
        progress: Progress | None = None,
    ) -> list[Finding]:
        """List the memories that the owner should check, most urgent first. It changes none.

        :param kinds: By default all.
        """
        limit = None if limit is None else fields.parse("count", limit, "limit")
        # Linking writes to every project and reports their size, so it is for the owner alone.
        may_link = not (self._scope.read_only or self.is_restricted)
        if may_link and (kinds is None or "similar" in kinds):
            self._linker.link_waiting(-1 if limit is None else SMALL_BACKLOG, progress)
        with self._reviewing(project) as review:
            return review.findings(kinds, limit, progress or (lambda *_: None))

    def concerns(
        self,
        kinds: Sequence[Kind] | None = None,
        *,
        limit: int | None = None,
        suspects: Suspects | None = None,
    ) -> Concerns:
        """List the findings of `review` for all projects quickly, by kind and with ids only.

        :param kinds: By default all.
        :param limit: At most this many of each kind.
        :param suspects: For `stale` and `prunable`, the ids of the only memories to look at.
        """
        self._scope.whole_store()
        if not self._scope.read_only:
            self._linker.link_if_few()
        with self._reviewing("*") as review:
            return review.concerns(kinds, limit, suspects or {})

    def findings_of(self, concerns: Sequence[Concern]) -> list[Finding]:
        """Turn the id-only results of `concerns` into full findings, as `review` returns them.

        Erased memories are skipped.
        """
        self._scope.whole_store()
        with self._reviewing("*") as review:
            return list(review.described(concerns))

    @contextmanager
    def _reviewing(self, project: str | None) -> Iterator[Review]:
        from .review.findings import Review

        filters, access = self._scope.filters(project, {}), self._scope.reading()
        with access.database.long_read() as connection:
            yield Review(connection, access, filters, self._clock())

    def keep(self, finding: Finding) -> None:
        """Dismiss a finding of `review` as needing no change, so that it is not raised again.

        :param finding: From `review`. If it is `prunable`, the memory's decay is reset and a past
            expiry is removed. If it is `new`, the memory counts as seen, and so do the earlier
            memories of its project.
        """
        from .review import findings

        with self._database.write() as connection:
            findings.keep(connection, finding, self._now())

    def decide(self, findings: list[Finding], choice: Choice, *, first: bool = False) -> Decided:
        """Apply one choice to several findings of `review`. `undecide` can take it back.

        Findings that no longer need a decision are skipped.

        :param findings: From `review`, in its order.
        :param choice: `keep`, `supersede`, `pin` or `forget`, for the last memory of each.
        :param first: In a `similar` pair, the choice is for the first memory instead.
        """
        from .review import deciding

        self._scope.whole_store()
        decided = deciding.decide(self._scope.writing(), findings, choice, first, self._clock())
        for added in filter(None, (step.added for step in decided.steps)):
            self._engine.semantic.embed_now(added)
        return decided

    def undecide(self, decided: Decided) -> None:
        """Undo `decide`. A memory that has changed since is left alone, and an error says so."""
        undo.undo_each(self._database, decided.steps, self._now())

    def are_open(self, findings: list[Finding]) -> list[bool]:
        """Tell for each finding of `review` whether it still needs a decision."""
        from .review import deciding

        with self._database.read() as connection:
            return deciding.are_open(connection, findings, self._clock())

    def memories_of(self, finding: Finding | Concern) -> list[Memory]:
        """Return the memories that a finding or a concern is about, in full and as they are now."""
        from .review import deciding

        with self._database.read() as connection:
            return deciding.memories_of(connection, finding)

    def prune(self, *, apply: bool = False, project: str | None = None) -> list[Prunable]:
        """List the faded, expired and repeatedly useless memories.

        :param apply: Hide them too.
        """
        from .review import pruning

        project = self._scope.project(project)
        with self._database.long_read() as connection:
            found = pruning.find(connection, project, self._clock())
        if apply:
            pruning.hide(self._database, found, self._now())
        return found

    # Import, export and sync

    def import_file(
        self,
        path: StrPath | BinaryIO,
        *,
        format: Format | None = None,
        encoding: str | None = None,
        project: str | None = None,
        dry_run: bool = False,
        skip_invalid: bool = False,
        date_order: str | None = None,
        progress: Progress | None = None,
    ) -> ImportReport:
        """Add the memories of a file in any format of docs/import-export.md.

        :param path: A file, a folder of notes or transcripts, or an open binary stream.
        :param format: By default it is detected from the file's extension and its first record.
        :param encoding: Of the text, such as cp1250. By default UTF-8, UTF-16 or Windows-1252.
        :param project: The project for passages, turns and records that name none. By default it is
            that of the repository that holds the file, or of the folder where a conversation was
            held.
        :param dry_run: Only count what would change.
        :param skip_invalid: Import the good records even if some are bad.
        :param date_order: `dmy` or `mdy`: how to read 01/02/2026.
        """
        from .importing import (
            followed,
            pipeline,
            project_for_path,
            readers,
            row_writer,
            text_files,
        )

        database = self._database
        if format not in (None, *FORMATS):
            raise InvalidInputError(f"format must be one of {', '.join(FORMATS)}.")
        if encoding is not None:
            text_files.check_name(encoding)
        rules = self._import_rules(self._scope.project(project), date_order)
        choices = readers.Choices(format, encoding, date_order)
        default = project_for_path.Default(rules.project, bool(project), self._project_is_automatic)
        options = pipeline.Options(choices, dry_run, skip_invalid, default, progress)
        given = Path(path).expanduser() if isinstance(path, str | os.PathLike) else path
        folders = {} if dry_run else followed.folders_in(given, format)
        named = (rules.project or "") if project else None
        with followed.following(database, folders, named):
            report = pipeline.run(database, given, rules, options)
        if not dry_run:
            self._record_author()
        if not dry_run and report["imported"] >= _LARGE_IMPORT:
            row_writer.after_import(database, report["imported"])
            self._engine.prepare()
        self._linker.link_if_few()
        return report

    def follow(
        self, patterns: Several | None = None, *, learn: str | None = None
    ) -> list[ImportReport]:
        """Import the followed notes files that have changed, as hooks do at a session's start.

        Changed transcripts are imported by a background process, which this call does not wait for.

        :param patterns: Globs of further notes and folders of notes to follow, as full paths.
            An empty list stops all following.
        :param learn: A client's name. If its background learning is due, that process runs it too.
        """
        from .importing import followed
        from .learning import background

        rules = self._import_rules()
        if patterns is None:
            reports = followed.import_changed_notes(self._database, rules)
            if learn and background.is_due(self._scope.whole_store(), learn, self._clock()):
                followed.launch(self._database, "--learn", learn)
            else:
                followed.launch_if_changed(self._database)
        elif isinstance(patterns, str) or not all(Path(p).is_absolute() for p in patterns):
            raise InvalidInputError("patterns must be a list of full paths or globs.")
        else:
            reports = followed.follow_notes(self._database, list(patterns), rules)
        if reports:
            self._record_author()
        return reports

    def follow_transcripts(self, folder: StrPath | None = None) -> list[ImportReport]:
        """Import the followed transcripts that are new or have grown, and wait for that.

        :param folder: A client's folder to follow too, even if it has no transcripts yet.
        """
        from .importing import followed

        database = self._scope.whole_store_to_change()
        if folder is not None:
            followed.follow_transcripts(database, Path(folder).expanduser())
        return followed.import_changed_transcripts(database, self._import_rules())

    def unfollow(self, folder: StrPath) -> None:
        """Stop following the notes and transcripts in a folder. What was imported stays."""
        from .importing import followed

        followed.unfollow(self._database, Path(folder).expanduser())

    def sessions(
        self,
        *,
        since: str | None = None,
        file: str | None = None,
        project: str | None = None,
        limit: int | None = None,
        offset: int = 0,
    ) -> list[ImportedSession]:
        """List the imported sessions, the latest first.

        :param since: Only those that were active from this ISO time on.
        :param file: Only those that edited this file: its name, its path's end or its full path.
        """
        from .memories import history

        filters = self._scope.filters(project, {"since": since})
        file = None if file is None else fields.parse("source", file, "file")
        with self._scope.reading().database.long_read() as connection:
            return history.sessions(connection, filters, file, limit, offset, self._clock())

    def session_turns(
        self, source_id: str, *, limit: int | None = None, offset: int = 0
    ) -> list[Memory]:
        """List the turns of one of the imported `sessions`, in the order they were said."""
        from .memories import history

        access, name = self._scope.reading(), fields.parse("source", source_id, "source_id")
        filters = self._scope.filters(None if self.is_restricted else "*", {})
        with access.database.read() as connection:
            found = history.turns(connection, filters, name, limit, offset, self._clock())
        return access.screened(found, self._now())

    def export(
        self,
        file: TextIO,
        format: str = "jsonl",
        *,
        project: str | None = None,
        category: str | None = None,
        tags: Names | None = None,
        progress: Progress | None = None,
    ) -> int:
        """Export the store or a part of it, and return the number of memories written.

        :param file: An open text file.
        :param format: `jsonl`, which loses nothing, `markdown` or `csv`.
        :param project: Only this project's own memories. The default project does not apply.
        :param category: Only this category.
        :param tags: Only memories with any of these tags.
        """
        from .sync import export

        given = fields.parse_given({"category": category, "tags": tags})
        if given.get("tags") == [] and tags not in ([], ()):
            raise InvalidInputError("A tag is blank; leave tags out to export every memory.")
        only = self._scope.project_to_share(project)
        filters = Filters(given.get("category"), given.get("tags") or None, only)
        filters = filters._replace(only_project=only is not None)
        with self._database.long_read() as connection:
            return export.write(connection, file, format, filters, progress)

    def sync(
        self,
        folder: StrPath,
        *,
        project: str | None = None,
        all: bool = False,
        progress: Progress | None = None,
    ) -> Synced:
        """Merge what other stores have written to a folder, and write this store's changes there.

        :param folder: One that git or a sync tool carries between machines. Made if it is missing.
        :param project: Makes it a team's folder, which gets this project's shareable memories.
            Without one it is your own, and gets the whole store.
        :param all: Allow your own folder to be inside a git repository.
        """
        from .sync import folder_sync

        if folder == "":
            raise InvalidInputError("Name a folder to sync with.")
        rules = self._import_rules()
        only = self._scope.project_to_share(project)
        if (all := fields.parse("all", all)) and only:
            raise InvalidInputError("Give a project or all, not both.")
        database = self._scope.whole_store_to_change()
        self._recheck_places(only)
        synced = folder_sync.run(database, Path(folder).expanduser(), only, all, rules, progress)
        self._linker.link_if_few()
        return synced

    # Learning from sessions

    def learn(
        self,
        path: StrPath | None = None,
        *,
        project: str | None = None,
        command: str | None = None,
        clients: Several | None = None,
        agrees: Callable[[LearningPlan], bool] | None = None,
        progress: Progress | None = None,
    ) -> Learned:
        """Send digests of the unread sessions to a model, and store what it finds in them.

        A failure ends the run and is its `error`. What was learned until then is kept.

        :param path: A transcript or a folder of them. By default the clients' own folders.
        :param project: Whose sessions are read: by default those of the working folder's project,
            or with `*` all. With `path` it says where the memories go, as in `import_file`.
        :param command: A shell command that stands for the model. By default each client is asked
            about its own sessions.
        :param clients: Only the sessions of these.
        :param agrees: Called with the plan before anything is sent. Returning False cancels the
            run.
        """
        if command is not None and not command.strip():
            raise InvalidInputError("command is blank; leave it out to ask the client's own model.")
        learner = self._learner(progress)
        return self._embed_and_link(
            learner.learn(self._wanted(path, project, clients), command, agrees)
        )

    def learning_plan(
        self,
        path: StrPath | None = None,
        *,
        project: str | None = None,
        clients: Several | None = None,
    ) -> LearningPlan:
        """Say how much `learn` would send with the same arguments, and send nothing."""
        return self._learner().plan(self._wanted(path, project, clients))

    def learning_prompt(self, path: StrPath | None = None, *, project: str | None = None) -> str:
        """Return the next prompt that `learn` would send with the same arguments, or ""."""
        return self._learner().print_next(self._wanted(path, project, None))

    def learn_answer(self, answer: str) -> Learned:
        """Check and store the text with which a model answered the last `learning_prompt`."""
        return self._embed_and_link(self._learner().take_answer(answer))

    def learning_runs(self, limit: int = 20) -> list[LearningRun]:
        """List the latest runs of `learn`, with what each spent and changed."""
        from .learning import runs

        with self._database.read() as connection:
            return runs.listing(connection, self._now(), fields.parse("count", limit, "limit"))

    def undo_learning(self) -> UndoneRun:
        """Take back the last run of `learn`. What was kept or changed since then stays."""
        from .learning import runs

        with self._scope.whole_store_to_change().write() as connection:
            return runs.undo(connection, self._now())

    def allow_learning(self, client: str, *, project: str | None = None) -> None:
        """Consent to `learn` sending a client's sessions to its model, in the background.

        :param client: claude-code or codex.
        :param project: Where the memories go. By default, to each session's own project.
        """
        from .learning import background

        named = None if project in (None, projects.AUTO) else self._scope.project(project)
        background.consent(self._scope.whole_store_to_change(), client, named)

    def disallow_learning(self, client: str) -> None:
        """Withdraw the consent that `allow_learning` gave."""
        from .learning import background

        background.withdraw(self._scope.whole_store_to_change(), client)

    def learning_clients(self) -> list[str]:
        """List the clients that may learn in the background."""
        from .learning import background

        return background.clients(self._scope.whole_store())

    def learn_if_due(self, client: str) -> Learned | None:
        """Run the day's background learning and wait. Return None if not due or not started.

        :param client: Whose sessions are read. Without consent for it nothing is sent.
        """
        from .learning import background

        def learn(wanted: Wanted) -> Learned:
            return self._embed_and_link(self._learner().learn(wanted, None, None))

        return background.run(self._scope.whole_store_to_change(), client, self._clock(), learn)

    def take_learning_news(self) -> str:
        """Say in one line, and only once, what a background run learned or why it failed."""
        from .learning import background

        return background.take_news(self._scope.whole_store())

    def _learner(self, progress: Progress | None = None) -> Learner:
        from .learning.learner import Learner

        self._scope.whole_store_to_change()
        return Learner(self._scope.reading(), self._clock, progress)

    def _wanted(self, path: StrPath | None, project: str | None, clients: Several | None) -> Wanted:
        from .learning.backlog import Wanted

        only = None if clients is None else tuple(clients)
        named = None if self._project_is_automatic else self.project
        if path is not None:
            target = self._scope.project(project) if project else named
            return Wanted(Path(path).expanduser(), None, target, only)
        if project:
            return Wanted(None, self._scope.project(project), None, only)
        return Wanted(None, self.project_of(Path.cwd()), named, only)

    def _embed_and_link(self, learned: Learned) -> Learned:
        for change in learned["changes"]:
            self._engine.semantic.embed_now(change["id"])
        self._linker.link_if_few()
        return learned

    # The file as a whole

    def stats(self, *, detailed: bool = False) -> Stats:
        """Return counts for the whole file, or for the project of a restricted view.

        :param detailed: Also count by source and by weight.
        """
        from .admin import stats

        access = self._scope.reading()
        within = access.within
        with access.database.long_read() as connection:
            figures = stats.count(connection, self._clock(), detailed=detailed, within=within)
            warnings = [] if self._scope.is_restricted else projects.merge_hints(connection)
        if self.project_warning and not within:
            warnings.append(self.project_warning)
        if warnings:
            figures["warnings"] = warnings
        return figures

    def embed(
        self,
        model: StrPath | None = None,
        *,
        multilingual: bool = False,
        off: bool = False,
        progress: Progress | None = None,
    ) -> EmbedReport:
        """Turn on recall by meaning, and embed what is missing. If interrupted, call it again.

        :param model: A model's name on the Hugging Face Hub, or its folder. Default: the one that
            the store has, or else one that suits its languages and the locale. Another model
            replaces all vectors.
        :param multilingual: Use the model for many languages, a download of about 125 MB.
        :param off: Turn it off instead, and delete the vectors.
        """
        from .vectors import model_files, model_setup

        if not (isinstance(off, bool) and isinstance(multilingual, bool)):
            raise InvalidInputError("multilingual and off must be true or false.")
        if off + multilingual + (model is not None) > 1:
            raise InvalidInputError("Give only one of model, multilingual and off.")
        model = model_files.MULTILINGUAL_MODEL if multilingual else model
        database = self._database
        if off:
            return model_setup.turn_off(database)
        report = model_setup.turn_on(database, model, progress)
        self._linker.link_if_few()
        return report

    def work_in_background(self) -> None:
        """Start the background work of a long-running program, such as the server.

        Until the store is closed, threads load the in-memory index, and embed and link what other
        programs write. The model runs in a child process, which starts when it is needed and stops
        after some idle minutes.
        """
        self._engine.semantic.start_background()
        self._engine.prepare(in_background=True)
        self._linker.start_background()

    def backup(self, path: StrPath) -> Path:
        """Copy the store to a new file, while others go on using it. Return the full path."""
        from .admin import backups

        return backups.make(self._database, Path(path).expanduser().absolute())

    def recover(self, backup: StrPath) -> Recovered:
        """Put a backup in this store's place, as `memory_fts.recover` does.

        :param backup: A copy of a store, of this or an earlier format.
        """
        return recover(backup, self._scope.whole_store_to_change().path)

    def doctor(self, *, fix: bool = False, progress: Progress | None = None) -> DoctorReport:
        """Check the file.

        :param fix: Rebuild all that can be derived from the memories.
        """
        from .admin import doctor

        return doctor.run(self._database, fix, self._scope.allow_secrets, progress)

    def sql(
        self, query: str, parameters: Mapping[str, Any] | None = None, *, write: bool = False
    ) -> Iterator[dict[str, Any]]:
        """Run SQL, which may use `recall('text')` and `memory_weight`. Yield a dict for each row.

        :param query: One statement or several.
        :param parameters: The values of `:name` in the query.
        :param write: Allow it to change the file.
        """
        from .admin import user_sql

        recall = partial(self.recall, limit=limits.RECALL_RESULTS, reinforce=False)
        return user_sql.run_sql(self._database, query, parameters, write, recall)

    # Tokens for the HTTP server

    def add_token(
        self, name: str, *, project: str | None = None, read_only: bool = False, own: bool = False
    ) -> str:
        """Make and return a bearer token for `serve --http`. The file keeps only its hash.

        :param name: The token's holder, who becomes the author of what is written with it.
        :param project: The only project that it reaches. The default project does not apply.
        :param read_only: It can change nothing.
        :param own: It is for your own other machine. Otherwise a project's token is a colleague's.
        """
        from .admin import tokens

        token = tokens.Token(
            name=fields.parse("id", name, "name"),
            project=self._scope.project_for_token(project),
            read_only=fields.parse("read_only", read_only),
            created_at=self._now(),
            own=fields.parse("own", own),
        )
        self._recheck_places(token["project"])
        with self._database.write() as connection:
            return tokens.add(connection, token)

    def list_tokens(self) -> list[Token]:
        """List the tokens by name, with what each allows."""
        from .admin import tokens

        with self._database.read() as connection:
            return tokens.select(connection)

    def find_token(self, secret: str) -> Token | None:
        """Look up the token for which `add_token` returned this secret. None if it is invalid."""
        from .admin import tokens

        with self._database.read() as connection:
            return next(iter(tokens.select(connection, secret or "")), None)

    def revoke_token(self, name: str) -> None:
        """Withdraw the token of this name. Running servers refuse its next request."""
        from .admin import tokens

        name = fields.parse("id", name, "name")
        with self._database.write() as connection:
            tokens.revoke(connection, name)

    @property
    def _database(self) -> Database:
        """The whole database, unfiltered. Raises if the caller's access is restricted."""
        return self._scope.whole_store()

    def _import_rules(self, project: str | None = None, date_order: str | None = None) -> Rules:
        from .memories.validation import Rules

        secrets = self._scope.allow_secrets
        return Rules(self._now(), project, secrets, date_order, author=self.author)

    def _recheck_places(self, project: str | None) -> None:
        if project:
            from .importing.locations import recheck_places

            recheck_places(self._database, project)

    def _record_author(self) -> None:
        if self.author and not self._scope.read_only:
            with self._database.write() as connection:
                self._scope.reading().note_author(connection)

    def _now(self) -> str:
        return times.to_text(self._clock())

    def _project_named(self, name: str) -> str | None:
        """Resolve a project's name. Unlike in `Scope.project`, blank does not mean the default."""
        return projects.resolve(self._database, fields.parse("project", name), None)

    def _conversation(self, session: str | None, project: str | None) -> Responder:
        from .hooks.agent import Agent

        self._scope.whole_store()
        return responder_for(self, Agent(session), project)


def responder_for(store: MemoryStore, agent: Agent, project: str | None) -> Responder:
    """Build the object that answers an agent's hook events from this store.

    `clients.hooks` uses it in place of the `session_*` methods, because it knows more about the
    agent than the session's name that those take.
    """
    from .hooks.responder import Responder

    scope = store._scope
    return Responder(
        scope.reading(),
        store._engine,
        agent,
        scope.filters(project, {}),
        store._clock(),
        read_only=scope.read_only,
        start_tokens=settings.start_tokens(),
    )


def with_default_project(store: MemoryStore, project: str | None) -> MemoryStore:
    """Return a view of the store with another default project, for one call to a server."""
    view = copy.copy(store)
    view._scope = replace(store._scope, default_project=project)
    view.project = project
    if project != store.project:
        view.project_warning = None  # The warning is about the server's own folder.
    return view


def recover(backup: StrPath, path: StrPath | None = None) -> Recovered:
    """Put a backup in a store's place, even while servers run or when it cannot be opened.

    The backup is checked first, and what it replaces is kept beside the store.

    :param backup: A copy of a store, of this or an earlier format.
    :param path: The store. None stands for MEMORY_DB_PATH.
    """
    from .admin import backups

    return backups.recover(settings.database_path(path), Path(backup).expanduser().absolute())


def _handles(given: str | Several) -> list[str]:
    several = given if isinstance(given, list | tuple) else [given]
    if not several:
        raise fields.refusal("memory_id", several)
    return [fields.parse("memory_id", handle) for handle in several]
