"""The one policy for what a colleague may see, whether through a team's folder or a token."""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from . import credentials, paths, records

Record = Mapping[str, Any]

# Of a memory that is no longer current, colleagues get only enough to hide their own copy.
STATUS = ("active", "superseded_by", "expires_at", "updated_at")
_HIDDEN_FIELDS = ("id", "project", "created_at", "rivals", *STATUS)
# The user's own words are left out on purpose: a learned memory's quote, votes' contexts and
# queries, and the words that those taught.
_CURRENT_FIELDS = (
    *("content", "category", "tags", "intent", "author", "received", "pinned", "derived_from"),
    *("source_type", "source_id", "extraction_method", "confidence", "source_trust"),
    *("useful_count", "not_useful_count", "count_changes", "refreshed_at", "cleared"),
    *("files", "file_marks", "rule", "rule_certainty", "origin_type", "personal"),
    *("source_place", "source_path", "source_section", "title", "cues"),
    *_HIDDEN_FIELDS,
)
# The fields that `is_shared` reads, in the order in which the SQL fragment `shared` passes them.
_POLICY_FIELDS = ("received", "category", "origin_type", "extraction_method", "source_place")

_SLASH = r"(?:/|\\+)"  # Windows paths come with either slash, and doubled inside JSON or code
_ANY_HOME = (
    r"(?:/var|/mnt/[a-z]|/[a-z])?/(?:home|Users)/[^/\s]+|/root"
    rf"|(?i:(?:[a-z]:|/mnt/[a-z]|/[a-z]){_SLASH}users{_SLASH})(?:[^/\\\n]{{1,40}}(?=[/\\])|[^/\\\s]+)"
)
_PATH_START = r"(?:file:///?(?=/|[A-Za-z]:)|(?<![\w./~-]))"
_ABSOLUTE = re.compile(r"(?:^|:)(?:/(?!/)|[A-Za-z]:[/\\]|\\\\|~[/\\])|^file:")


def owners_fields(is_rule_or_pinned: bool) -> tuple[str, ...]:
    """List the fields that a colleague may not change in a memory that someone else wrote."""
    how_it_applies = (
        *("author", "category", "tags", "files", "expires_at", "confidence", "source_trust"),
        *("source_type", "source_id", "extraction_method", "derived_from", "origin_type"),
    )
    return ("pinned", "rule", *(how_it_applies if is_rule_or_pinned else ("source_type",)))


def is_shared(memory: Record, places: Collection[str]) -> bool:
    """Tell whether colleagues may see one of their project's memories.

    :param places: The hashes that identify the project's own repository. An imported memory's
        `source_place` is one of them if it was read from there.
    """
    is_from_a_session = memory["origin_type"] in (records.TURN, records.LEARNED)
    if memory["category"] == "identity" or is_from_a_session or not memory["origin_type"]:
        return False
    if memory["source_place"]:
        return memory["source_place"] in places or (
            memory["received"] and memory["source_place"].startswith(records.REPOSITORY)
        )
    # An import from before format 4 has no place, so nothing shows that its file is public.
    is_import = (
        memory["origin_type"] == records.IMPORTED
        or memory["extraction_method"] == "structured_import"
    )
    return bool(memory["received"] or not is_import)


class Team:
    """Prepares a project's memories for colleagues, by removing private fields and local paths."""

    def __init__(self, places: Sequence[str], checkouts: Sequence[Path]) -> None:
        self.places = places
        self._checkouts = checkouts

    def key(self, colleague: str | None) -> str:
        """Encode what SQL needs to decide which memories this colleague may see, as JSON.

        It holds their name and the hashes that identify the project's repositories. Queries pass it
        to `colleague_may_see` as the parameter `:colleague`.
        """
        return records.to_json([colleague, self.places])

    def abridged(self, memory: Record, is_current: bool) -> dict[str, Any]:
        """Return the copy of a memory for colleagues, without private fields or local paths."""
        keys = _CURRENT_FIELDS if is_current else _HIDDEN_FIELDS
        kept = {key: memory[key] for key in keys if key in memory}
        if is_current:
            for name in ("content", "intent", "source_section", "title"):
                kept[name] = kept[name] and self.without_paths(kept[name])
            for name in ("tags", "cues"):
                kept[name] = list(map(self.without_paths, kept[name]))
            kept["files"] = list(filter(paths.is_inside, kept["files"]))
            kept["source_id"] = self._source(kept["source_id"])
        return kept

    def without_paths(self, text: str) -> str:
        """Replace the checkout's folder with `.` and any home folder with `~` in a text's paths."""
        return self._home.sub("~", self._checkout.sub(".", text))

    def _source(self, source: str | None) -> str | None:
        relative = source and self._checkout.sub(".", source).removeprefix("./")
        return None if not relative or _ABSOLUTE.search(relative) else self.without_paths(relative)

    @cached_property
    def _checkout(self) -> re.Pattern[str]:
        return _folders(self._checkouts)

    @cached_property
    def _home(self) -> re.Pattern[str]:
        return _folders([Path.home()], _ANY_HOME)


def _folders(folders: Sequence[Path], *patterns: str) -> re.Pattern[str]:
    """Compile a pattern that matches one of the folders at the start of a path."""
    named = sorted((str(folder) for folder in folders if folder.name), key=len, reverse=True)
    spelled = (re.escape(name).replace(r"\\", _SLASH) for name in named)
    choices = "|".join([*spelled, *patterns]) or "(?!)"
    return re.compile(rf"{_PATH_START}(?:{choices})(?![\w-]|\.\w)")


@lru_cache(maxsize=4_096)  # one recall asks about the same row several times
def colleague_may_see(*row: object) -> bool:
    """Tell whether a colleague may see a row of `memories`. Queries call this as a SQL function.

    They may see what they stored themselves, and what `is_shared` allows unless it contains a
    credential.
    """
    key, author, text, *deciding = map(records.decode, row)
    name, places = json.loads(key)
    memory = dict(zip(_POLICY_FIELDS, deciding, strict=True))
    if name and memory["received"] and author == name:
        return True
    return is_shared(memory, places) and not credentials.find(text)
