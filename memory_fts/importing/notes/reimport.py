"""Compares notes files with their earlier imports, so that the store follows the files.

A passage whose text is unchanged keeps its memory. A reworded one supersedes its old version, and a
deleted one is hidden. What someone forgot, corrected or erased in the store stays as they left it.
"""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher
from functools import cache, cached_property, partial
from pathlib import Path
from typing import NamedTuple

from ...core.records import squeeze
from ...memories.validation import Row
from ...storage.database import Database
from ..duplicates import ErasedTexts, Pending
from ..row_writer import Changes
from . import versions
from .stored_passages import ByBody, StoredPassage, StoredPassages
from .versions import FilePassage


class _Orphans(NamedTuple):
    """The stored passages whose files are gone, which a moved or renamed file may take over."""

    all: list[StoredPassage]
    by_text: dict[str, list[StoredPassage]]
    by_body: ByBody


class Reimport:
    """Compares the notes files of one import with the store, and records what must change."""

    def __init__(self, database: Database, stored: StoredPassages, changes: Changes) -> None:
        self.not_added = 0  # how many passages are stored already, or must stay out
        self.erased = 0  # how many of those must stay out because of an erasure
        self.unread_projects: set[str | None] = set()  # those whose notes files were skipped
        self._database = database
        self._stored = stored
        self._changes = changes
        self._orphans = cache(self._find_orphans)
        self._adopted: set[str] = set()  # the ids of the orphans that a file has taken over
        self._projects: set[str | None] = set()

    def compare(
        self, project: str | None, file: Path | None, passages: list[FilePassage], is_whole: bool
    ) -> list[Pending]:
        """Return the rows to add for a file's passages, and record the changes to stored ones.

        `file` is None for a pipe. `is_whole` is False if some of the passages could not be read.
        """
        if file is None:
            return [Pending(passage.row) for passage in passages]
        self._projects.add(project)
        stored = self._stored.of_file(project, file)
        forgotten = self._stored.forgotten_before_format_4(project, file)
        if not (stored or forgotten or self._orphans(project).all or self._erased_texts.hashes):
            return [Pending(passage.row) for passage in passages]  # nothing to compare them with
        for memory in stored:
            self._give_project(memory, project)
        by_text = defaultdict(list)
        for memory in reversed(stored):
            by_text[memory.content].append(memory)
        in_file = {(passage.text, passage.may_be_rule) for passage in passages}
        new, kept = [], set()
        for passage in passages:
            # A line can be in a file twice, as a rule and in a collapsed section. It then has two
            # memories, and neither copy may take the other's. If one was forgotten, it covers both.
            copies = [
                memory
                for memory in by_text.get(passage.text, ())
                if memory.may_be_rule == passage.may_be_rule
                or not (memory.active and (memory.content, memory.may_be_rule) in in_file)
            ]
            same = _best_match(passage, copies)
            if not same or same.hidden_by_import:
                same = self._adopt(passage, self._orphans(project).by_text.get(passage.text, []))
            if not same:
                new.append(passage)
            elif same.id not in kept:
                kept.add(same.id)
                self._keep(same, passage.row)
        old = [m for m in stored if m.id not in kept and not m.hidden_by_import]
        allowed = self._without_erased(new, passages, stored, old, file)
        allowed = _without_forgotten(allowed, old, forgotten)
        # An earlier release may have stored the paragraphs of a dropped passage apart. They stay.
        allowed_texts = {passage.text for passage in allowed}
        staying = {text for p in new if p.text not in allowed_texts for text in p.earlier_forms()}
        old = [m for m in old if m.section is not None or m.content not in staying]
        old = [memory for memory in old if not memory.may_be_foreign]
        pending = []
        for passage, earlier in self._paired(allowed, old, project):
            # The passage may have been deleted from the file before, and now be back.
            hidden = [memory for memory in by_text.get(passage.text, ()) if memory.hidden_by_import]
            returned = _best_match(passage, hidden)
            if returned and not returned.superseded_by:
                earlier.append(returned)
            replaces = tuple(memory.id for memory in earlier)
            self._changes.ids_being_hidden.update(replaces)
            pending.append(Pending(versions.next_version(passage, earlier), replaces=replaces))
        if is_whole:
            self._hide(old)
        self.not_added += len(passages) - len(pending)
        return pending

    def hide_deleted_files(self, folder: Path, is_followed: bool) -> None:
        """Hide the passages of a folder's deleted files. Call this once all its files are read."""
        # A store that is copied to a new machine goes on following the old machine's paths.
        self._stored.old_may_be_foreign |= is_followed
        for project in (self._projects | self._stored.projects_in(folder)) - self.unread_projects:
            gone = self._stored.of_deleted_files(project)
            self._hide(m for m, is_in_folder in gone if is_in_folder and m.id not in self._adopted)

    def _keep(self, memory: StoredPassage, row: Row) -> None:
        """Update the location and the fields of a memory whose text is unchanged."""
        place, path, section = row.source_place, row.source_path, row.source_section
        is_located = (place, path, section) == (memory.place, memory.path, memory.section)
        # Without a location, a passage that was forgotten before format 4 covers all its copies.
        covers_copies = memory.section is None and not memory.active
        if not (is_located or memory.received or covers_copies):
            location = {"place": place, "path": path, "section": section, "title": row.title}
            self._changes.new_locations.append(location | {"id": memory.id})
        is_moved = memory.id in self._adopted
        if memory.source_id != row.source_id and not memory.received:
            is_moved |= not os.path.exists(memory.source_id or "")  # noqa: PTH110 (never raises)
        fields = versions.new_fields(memory, row, is_moved)
        if fields and memory.active:
            self._changes.new_fields.append(fields)

    def _without_erased(
        self,
        new: list[FilePassage],
        passages: list[FilePassage],
        stored: list[StoredPassage],
        old: list[StoredPassage],
        file: Path,
    ) -> list[FilePassage]:
        """Drop and count the new passages that would bring erased text back into the store.

        These are a passage that was erased under this or another heading, a passage of which an
        earlier form was erased, and a file that was erased as a single memory (earlier releases did
        not split files at their `§` separator lines).

        `old` holds the `stored` passages whose text is no longer in the file.
        """
        if not (new and self._erased_texts.hashes):
            return new
        project = new[0].row.project
        is_erased = partial(self._erased_texts.includes, project=project)
        if len(new) > 1 and is_erased(new[0].section + " § ".join(p.body for p in new)):
            self.erased += len(new)
            return []
        orphans = self._orphans(project).all
        sections = _earlier_sections(file, stored, orphans, passages)
        current = [f" {memory.content} " for memory in stored + orphans if memory.active]
        leaving = ByBody(memory for memory in old + orphans if memory.active)
        renamed = cache(partial(_renamed_section, stored + orphans, passages))

        @cache
        def unerased_copies(body: str) -> list[str] | None:
            """List the new copies of a line that may be stored, or give None if it was not erased.

            A line may have stood under several headings, and have been erased under only one. If
            more copies arrive than the store has, one of them is the erased one, so none is listed.
            """
            erased = [section for section in sections if is_erased(f"{section} {body}")]
            if not erased:
                return None
            barred = {*erased, *map(renamed, erased)}
            copies = [p.text for p in new if p.body == body and p.section.strip() not in barred]
            return copies if len(copies) <= len(leaving.find(body)) else []

        allowed = []
        for passage in new:
            copies = unerased_copies(passage.body)
            was_erased = is_erased(passage.text) or not (copies is None or passage.text in copies)
            erased_parts = [
                f" {text.removeprefix(passage.section)} "
                for text in passage.earlier_forms()
                if is_erased(text)
            ]
            # If a current passage still holds a paragraph, the erasure was of another copy of it.
            is_held = all(any(part in text for text in current) for part in erased_parts)
            if was_erased or not is_held:
                self.erased += 1
            else:
                allowed.append(passage)
        return allowed

    def _paired(
        self, new: list[FilePassage], old: list[StoredPassage], project: str | None
    ) -> Iterator[tuple[FilePassage, list[StoredPassage]]]:
        """Yield each new passage with the memories that it replaces.

        A passage is left out if someone forgot or corrected one of those memories.
        """
        by_body = ByBody(old)
        earlier: defaultdict[int, list[StoredPassage]] = defaultdict(list)
        used: set[str] = set()
        # First pair the passages that differ only in their title, headings or lead-in.
        for index, passage in enumerate(new):
            free = [memory for memory in by_body.find(passage.body) if memory.id not in used]
            same = max(free, key=lambda m: m.may_be_rule == passage.may_be_rule, default=None)
            same = same or self._adopt(passage, self._orphans(project).by_body.find(passage.body))
            if same:
                earlier[index].append(same)
                used.add(same.id)
        unpaired = [memory for memory in old if memory.active and memory.id not in used]
        for memory, index in versions.successors(unpaired, new, set(earlier)):
            earlier[index].append(memory)
        for index, passage in enumerate(new):
            if all(memory.active for memory in earlier[index]):
                yield passage, earlier[index]

    def _hide(self, memories: Iterable[StoredPassage]) -> None:
        ids = [m.id for m in memories if m.active and m.id not in self._changes.ids_being_hidden]
        self._changes.deleted += ids
        self._changes.ids_being_hidden.update(ids)

    def _give_project(self, memory: StoredPassage, project: str | None) -> None:
        """Move a passage that was imported with no project into its file's project."""
        if project and memory.project is None:
            move = {"seqs": f"[{memory.seq}]", "source": None, "target": project}
            self._changes.new_projects[memory.id] = move

    def _adopt(self, passage: FilePassage, orphans: list[StoredPassage]) -> StoredPassage | None:
        """Reuse a memory whose file is gone for a matching passage, as after a file's rename.

        `orphans` are the candidates. Return the chosen one, or None if other passages have taken
        them all.
        """
        free = [memory for memory in orphans if memory.id not in self._adopted]
        if memory := _best_match(passage, free):
            self._adopted.add(memory.id)
            self._give_project(memory, passage.row.project)
        return memory

    def _find_orphans(self, project: str | None) -> _Orphans:
        every, in_folder, by_text = [], [], defaultdict(list)
        for memory, is_in_folder in self._stored.of_deleted_files(project):
            every.append(memory)
            # A forgotten passage counts too, or renaming its file would bring it back.
            if is_in_folder and not memory.hidden_by_import:
                in_folder.append(memory)
            elif not memory.active:
                continue
            by_text[memory.content].append(memory)
        return _Orphans(every, by_text, ByBody(in_folder))

    @cached_property
    def _erased_texts(self) -> ErasedTexts:
        with self._database.read() as connection:
            return ErasedTexts(connection)


def _best_match(passage: FilePassage, memories: list[StoredPassage]) -> StoredPassage | None:
    """Choose which of several stored memories with a passage's text stands for that passage."""

    def rank(memory: StoredPassage) -> tuple[bool, ...]:
        return not memory.hidden_by_import, memory.may_be_rule == passage.may_be_rule, memory.active

    return max(memories, key=rank, default=None)


def _renamed_section(stored: list[StoredPassage], passages: list[FilePassage], section: str) -> str:
    """Find what an earlier section is called now, by the heading that has most of its lines."""
    lines = ByBody(memory for memory in stored if squeeze(memory.section or "") == section)
    shared = Counter(passage.section.strip() for passage in passages if lines.find(passage.body))

    def likeness(name: str) -> tuple[int, float]:
        return shared[name], SequenceMatcher(None, section, name).ratio()

    return max(shared, key=likeness, default=section)


def _earlier_sections(
    file: Path,
    stored: list[StoredPassage],
    orphans: list[StoredPassage],
    passages: list[FilePassage],
) -> set[str]:
    """Collect the prefixes, like `Title > Heading:`, that earlier imports gave a file's passages.

    They are needed to recognise an erased passage that now stands under another heading.
    """
    found = {memory.section for memory in stored + orphans if memory.section is not None}
    others = ByBody(memory for memory in stored + orphans if memory.section is None)
    found |= {m.content.removesuffix(p.body) for p in passages for m in others.find(p.body)}
    if all(memory.section is None for memory in stored):
        found.add(f"{file.stem}:")  # the file's name was the title if none was read
    return set(map(squeeze, found))


def _without_forgotten(
    new: list[FilePassage], old: list[StoredPassage], elsewhere: set[str]
) -> list[FilePassage]:
    """Drop the new passages whose text was forgotten when an earlier release stored it otherwise.

    Those releases stored each paragraph of a passage as its own memory, and did not split a file at
    its `§` separator lines. `elsewhere` has the texts forgotten under another file or project.
    """
    forgotten = {memory.content for memory in old if memory.section is None and not memory.active}
    if not (forgotten or elsewhere):
        return new
    joined_entries = [text for text in forgotten if " § " in text]
    forgotten |= elsewhere
    return [
        passage
        for passage in new
        if forgotten.isdisjoint({passage.text, *passage.earlier_forms()})
        and not any(passage.body in text for text in joined_entries)
    ]
