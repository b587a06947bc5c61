"""Turns a memory into the line that a sync folder holds, or keeps it back."""

from collections.abc import Iterator

from ..core import credentials, sharing
from .merge.exchange import BASE, FADED, FIELDS, Record, Tombstone

_WORDS = ("learned_words", "rejected_words")


class Outgoing:
    """Selects what the owner's other machines get: all but credentials and recall counts."""

    def __init__(self) -> None:
        self.held_back: set[str] = set()  # ids whose text or votes hold a credential

    def line(self, record: Record) -> Record | None:
        """Return the memory as a folder may hold it, or None if it must stay in the store."""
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
            line |= dict.fromkeys(_WORDS)  # the words may come from the omitted vote
        return line


class OutgoingToTeam(Outgoing):
    """Selects what colleagues get: the part of one project that core/sharing.py allows."""

    def __init__(self, project: str, team: sharing.Team, now: str) -> None:
        super().__init__()
        self._project = project
        self._team = team
        self._now = now

    def tombstone(self, tombstone: Tombstone) -> Tombstone:
        return tombstone._replace(digest=None)  # the hash could give away a short text

    def _selected(self, record: Record) -> Record | None:
        if record["project"] != self._project or not sharing.is_shared(record, self._team.places):
            return None
        is_current = record["active"] and (record["expires_at"] or "9") > self._now
        line = self._team.abridged(record, is_current)
        shared_times = (
            BASE,
            FADED,
            *(name for name, columns in FIELDS.items() if columns[0] in line),
        )
        if times := {
            name: time for name, time in record.get("edited", {}).items() if name in shared_times
        }:
            line["edited"] = times
        return line | {"access_count": 0, "feedback": []} if is_current else line


def _has_credential(value: object) -> bool:
    return bool(credentials.find("\n".join(_texts(value))))


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
