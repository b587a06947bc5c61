"""The one place that decides what is written to a sync folder."""

import re
import subprocess
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from ..model import credentials, paths
from .merge.exchange import BASE, FADED, Record, Tombstone

# All that colleagues get of a memory that is no longer current: enough to hide their copy.
STATUS = ("active", "superseded_by", "expires_at", "updated_at")
_OF_HIDDEN = ("id", "project", "created_at", "rivals", *STATUS)
_OF_CURRENT = (
    *("content", "category", "tags", "intent", "author", "received", "pinned", "derived_from"),
    *("source_type", "source_id", "extraction_method", "confidence", "source_trust"),
    *("useful_count", "not_useful_count", "count_changes", "refreshed_at", "cleared"),
    *("files", "file_marks", "rule", "rule_certainty", "origin_type", "personal"),
    *_OF_HIDDEN,
)
_WORDS = ("learned_words", "rejected_words")
_ANY_HOME = (
    r"(?:/var|/mnt/[a-z]|/[a-z])?/(?:home|Users)/[^/\s]+|/root"
    r"|[A-Za-z]:[/\\]Users[/\\][^/\\]+(?=[/\\])"
)
_PATH_START = r"(?:file://|(?<![\w./~-]))"
_ABSOLUTE = re.compile(r"(?:^|:)(?:/(?!/)|[A-Za-z]:[/\\]|\\\\|~[/\\])|^file:")


class Outgoing:
    """For the owner's other machines: everything but credentials and the counts of recalls."""

    def __init__(self) -> None:
        self.held_back: set[str] = set()  # ids whose text or votes hold a credential

    def line(self, record: Record) -> Record | None:
        """The memory as a folder may hold it, or None if it stays in the store."""
        line = self._selected(record)
        if line and _has_credential(record):
            self.held_back.add(record["id"])
            return None if _has_credential(line) else line
        return line

    def tombstone(self, tombstone: Tombstone) -> Tombstone:
        return tombstone

    def _selected(self, record: Record) -> Record | None:
        # Decay needs only the day, and the full time would change the file at every recall.
        used = record["last_accessed"] and record["last_accessed"][:10] + "T00:00:00.000Z"
        line = record | {"access_count": 0, "last_accessed": used}
        if _has_credential(record["feedback"]):
            line["feedback"] = [vote for vote in record["feedback"] if not _has_credential(vote)]
            line |= dict.fromkeys(_WORDS)  # they may have been learned from that vote
        return line


class OutgoingToTeam(Outgoing):
    """For colleagues: the project's current memories that were stored on purpose."""

    def __init__(self, project: str, checkouts: list[Path], now: str) -> None:
        super().__init__()
        self._project = project
        self._checkouts = checkouts
        self._now = now
        self._is_ignored = cache(_is_ignored)
        self._checkout = _folders(checkouts)
        self._home = _folders([Path.home()], _ANY_HOME)

    def tombstone(self, tombstone: Tombstone) -> Tombstone:
        return tombstone._replace(digest=None)  # a short text could be guessed from it

    def _selected(self, record: Record) -> Record | None:
        if not self._is_for_colleagues(record):
            return None
        is_current = record["active"] and (record["expires_at"] or "9") > self._now
        keys = _OF_CURRENT if is_current else _OF_HIDDEN
        line = {key: record[key] for key in keys if key in record}
        edited = record.get("edited", {})
        if times := {key: edited[key] for key in (BASE, FADED, *keys) if key in edited}:
            line["edited"] = times
        if not is_current:
            return line
        return line | {
            "content": self._without_paths(line["content"]),
            "intent": line["intent"] and self._without_paths(line["intent"]),
            "tags": list(map(self._without_paths, line["tags"])),
            "files": list(filter(paths.is_inside, line["files"])),
            "source_id": self._source(line["source_id"]),
            "access_count": 0,
            "feedback": [],
        }

    def _is_for_colleagues(self, record: Record) -> bool:
        if record["project"] != self._project or record["category"] == "identity":
            return False
        if record["extraction_method"] != "structured_import":
            return True
        return record["source_type"] != "conversation" and self._is_teams_file(record)

    def _is_teams_file(self, record: Record) -> bool:
        """An imported file is private unless it lies in the repository and git may track it."""
        source = record["source_id"]
        if not source or not _ABSOLUTE.search(source):
            # Records that were written as memories do not name the file that they came in.
            return not source or record["source_type"] != "document" or record["received"]
        path = Path(source)
        # The innermost, since a work tree may lie in a folder that the main one ignores.
        checkout = max(filter(path.is_relative_to, self._checkouts), default=None)
        is_personal = ".local." in path.name  # as in CLAUDE.local.md
        return checkout is not None and not is_personal and not self._is_ignored(checkout, path)

    def _source(self, source: str | None) -> str | None:
        relative = source and self._checkout.sub(".", source).removeprefix("./")
        return None if not relative or _ABSOLUTE.search(relative) else self._without_paths(relative)

    def _without_paths(self, text: str) -> str:
        """Paths into the checkout begin with `.` instead, and those into a home with `~`."""
        return self._home.sub("~", self._checkout.sub(".", text))


def _is_ignored(checkout: Path, path: Path) -> bool:
    """Whether git ignores the file. True if git cannot tell."""
    try:
        asked = ["git", "check-ignore", "--quiet", str(path)]
        return subprocess.run(asked, cwd=checkout, input=b"", capture_output=True).returncode != 1
    except (OSError, ValueError):
        return True


def _folders(folders: list[Path], *patterns: str) -> re.Pattern[str]:
    """Matches one of the folders at the start of a path."""
    named = sorted((str(folder) for folder in folders if folder.name), key=len, reverse=True)
    choices = "|".join([*map(re.escape, named), *patterns]) or "(?!)"
    return re.compile(rf"{_PATH_START}(?:{choices})(?![\w-]|\.\w)")


def _has_credential(value: object) -> bool:
    text = " ".join(_texts(value))
    return bool(credentials.find(text)) or credentials.has_address_with_password(text)


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
