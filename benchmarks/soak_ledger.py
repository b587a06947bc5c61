"""Records the writes that the soak test saw acknowledged, and audits the files against them."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

from memory_fts import MemoryStore

_IN_INDEX = "SELECT 1 FROM memories_fts WHERE memories_fts MATCH :mark"


@dataclass
class Ledger:
    """The acknowledged operations. A unique word, the mark, identifies each text and vote."""

    operations: Counter[str] = field(default_factory=Counter)
    errors: Counter[str] = field(default_factory=Counter)
    texts: dict[str, str] = field(default_factory=dict)
    votes: set[tuple[str, str]] = field(default_factory=set)  # the memory and the mark
    retired: dict[str, str | None] = field(default_factory=dict)  # each with its successor
    erasing: set[str] = field(default_factory=set)  # asked for
    erased: set[str] = field(default_factory=set)  # acknowledged
    # ids reported as not found, which is right only if a swap removed them
    missing: set[str] = field(default_factory=set)

    def note(self, kind: str, target: Any, new_id: str | None, text: str) -> None:
        if kind == "erasing":
            self.erasing.add(target)
            return
        self.operations[kind] += 1
        if new_id:
            self.texts[new_id] = text
        if kind == "error":
            self.errors[text] += 1
        elif kind == "vote":
            self.votes.add((target, text.rpartition(" ")[2]))
        elif kind in ("correct", "forget"):
            self.retired[target] = new_id
        elif kind == "erase":
            self.erased.add(target)
        elif kind == "missing":
            self.missing.add(target)

    def _with_earlier_versions(self, ids: set[str]) -> set[str]:
        earlier = {successor: old for old, successor in self.retired.items() if successor}
        found = list(ids)
        for memory_id in found:
            found += [earlier[memory_id]] if memory_id in earlier else []
        return set(found)

    def losses(self, store: MemoryStore, *replaced: MemoryStore) -> int:
        """Count the acknowledged writes that are in neither the store nor a file it replaced."""
        states: dict[str, set[tuple[str, int, str | None]]] = defaultdict(set)
        votes, lost = set(), 0
        for each in (*replaced, store):
            logged = list(each.sql("SELECT memory_id, context FROM feedback_log"))
            votes.update((vote["memory_id"], vote["context"]) for vote in logged)
            counts = Counter(vote["memory_id"] for vote in logged)
            for row in each.sql("SELECT * FROM memories"):
                states[row["id"]].add((row["content"], row["active"], row["superseded_by"]))
                lost += max(counts[row["id"]] - row["useful_count"], 0)
        excused = self._with_earlier_versions(self.erasing)
        for memory_id, text in self.texts.items():
            if memory_id in excused:
                continue
            if not any(content == text for content, _, _ in states[memory_id]):
                lost += 1
            elif memory_id in self.retired:
                lost += (text, 0, self.retired[memory_id]) not in states[memory_id]
        lost += sum(memory_id not in excused for memory_id, _ in self.votes - votes)
        return lost + len(self.missing & _ids(store, "memories"))

    def remains(self, *stores: MemoryStore) -> list[str]:
        """List the erasures that no file records, or whose text remains in a file that does."""
        faults, unknown = [], set(self.erased)
        for store in stores:
            erased = _ids(store, "memory_erasures")
            unknown -= erased
            data = store.path.read_bytes()
            for memory_id in erased & self._with_earlier_versions(self.erased):
                text = self.texts[memory_id]
                indexed = list(store.sql(_IN_INDEX, {"mark": text.rpartition(" ")[2]}))
                if indexed or text.encode() in data:
                    faults.append(f"{memory_id} was erased, but is still in {store.path.name}.")
        return faults + [f"The erasure of {memory_id} was lost." for memory_id in unknown]


def _ids(store: MemoryStore, table: str) -> set[str]:
    return {row["id"] for row in store.sql(f"SELECT id FROM {table}")}
