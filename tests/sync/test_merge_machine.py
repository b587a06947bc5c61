"""Three stores against a model in which each knows a set of events, and merging is their union."""

import shutil
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from ..helpers import ROOT, assert_sound, open_store
from .sharing import Ticking, folder_bytes, merge, shell, state, versions

YEAR = 365 * 86_400
SKEWS = (-6 * YEAR, -6 * YEAR + 5, 20 * YEAR)  # the shell's clock, the real one, lies between
OLD_ID = "mem_my3528g5_e9e14c1c73"  # of the release's store, with a vote from before format 2

who = st.integers(0, 2)
which = st.integers(0, 3)
edits = st.one_of(
    st.tuples(st.just("confidence"), st.sampled_from([0.1, 0.5, 0.9])),
    st.tuples(st.just("pinned"), st.booleans()),
)


class Event(NamedTuple):
    number: int
    memory: str
    field: str  # a column, or "stored" or "erased"
    value: object
    time: float  # in milliseconds
    seen: frozenset  # the numbers of the events that its store knew


class ThreeStores(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.root = Path(tempfile.mkdtemp())
        self.folder = self.root / "shared"
        self.clocks = [Ticking(skew) for skew in SKEWS]
        self.events = []
        self.known = [set(), set(), set()]
        self.published = set()
        self.backups = {}
        self.texts = {}
        self.origins = {}  # maps each correction to its first version
        self.parted = set()  # the origins whose versions were erased or linked to others
        self.changed = {0, 1, 2}  # the stores that changed since they were last checked
        # 0 and 1 were copies before format 2, and 2 is a copy of 0 after it has synced.
        self.stores = [self.opened(n, ROOT / "tests/release/format-1.sqlite") for n in (0, 1)]
        self.first = state(self.stores[0])
        self.add(0, False)
        self.vote(0, 0, True, "squid")
        self.sync(0)
        self.stores[0].close()
        shutil.copytree(self.root / "0", self.root / "2")
        self.stores[0] = self.opened(0)
        self.stores.append(self.opened(2))
        self.known[2] = set(self.known[0])

    def opened(self, n, original=None):
        path = self.root / str(n) / "memory.db"
        if original:
            path.parent.mkdir()
            shutil.copy(original, path)
        return open_store(path, clock=self.clocks[n])

    def note(self, n, memory, field, value=None, by_shell=False):
        now = 1000 * (time.time() if by_shell else self.clocks[n].now)
        earlier = [event.time + 1 for event in self.about(n, memory, field)]
        seen = frozenset(self.known[n])
        self.events.append(
            Event(len(self.events), memory, field, value, max([now, *earlier]), seen)
        )
        self.known[n].add(len(self.events) - 1)
        self.changed.add(n)

    def about(self, n, memory, field):
        known = (self.events[number] for number in self.known[n])
        return [event for event in known if (event.memory, event.field) == (memory, field)]

    def pick(self, n, index, where="superseded_by ISNULL AND active"):
        """Choose among a few memories, so that the stores often change the same one."""
        rows = shell(self.stores[n], f"SELECT id FROM memories WHERE {where}")
        ids = [memory for memory in (OLD_ID, *self.texts) if (memory,) in rows]
        return ids[index % len(ids)] if ids else None

    def new_text(self):
        return f"fact {len(self.events)} zq{len(self.events)}x"

    def stored(self, n, memory, text):
        self.texts[memory] = text
        self.note(n, memory, "stored")
        [row] = shell(
            self.stores[n], "SELECT confidence, pinned FROM memories WHERE id = ?", memory
        )
        self.first[memory] = {"confidence": row[0], "pinned": row[1], "active": True}
        self.first[memory] |= {"useful_count": 0, "not_useful_count": 0, "feedback": []}

    @rule(n=who, by_shell=st.booleans())
    def add(self, n, by_shell):
        text = self.new_text()
        if by_shell:
            insert = "INSERT INTO memories (content, category) VALUES (?, 'fact') RETURNING id"
            [(memory,)] = shell(self.stores[n], insert, text)
        else:
            memory = self.stores[n].store(text).id
        self.stored(n, memory, text)

    @rule(n=who, index=which)
    def correct(self, n, index):
        if old := self.pick(n, index):
            text = self.new_text()
            new = self.stores[n].update(old, content=text).id
            self.stored(n, new, text)
            self.origins[new] = self.origins.get(old, old)

    @rule(n=who, index=which, other=which)
    def replace_by_another(self, n, index, other):
        old, new = self.pick(n, index), self.pick(n, other)
        if old != new:
            change = "UPDATE memories SET active = 0, superseded_by = ? WHERE id = ?"
            shell(self.stores[n], change, new, old)
            self.parted |= {self.origins.get(memory, memory) for memory in (old, new)}

    @rule(n=who, index=which, edit=edits, how=st.sampled_from(["api", "update", "replace"]))
    def edit(self, n, index, edit, how):
        field, value = edit
        memory = self.pick(n, index)
        if not memory or self.stores[n].get(memory)[field] == value:
            return
        if how == "api":
            self.stores[n].update(memory, **{field: value})
        elif how == "update":
            shell(self.stores[n], f"UPDATE memories SET {field} = ? WHERE id = ?", value, memory)
        else:
            script = f"""CREATE TEMP TABLE t AS SELECT * FROM memories WHERE id = ?;
                UPDATE t SET {field} = {value}, seq = NULL;
                INSERT OR REPLACE INTO memories SELECT * FROM t"""
            shell(self.stores[n], script, memory)
        self.note(n, memory, field, value, by_shell=how != "api")

    @rule(n=who, index=which)
    def forget_or_restore(self, n, index):
        if memory := self.pick(n, index, "superseded_by ISNULL"):
            active = self.stores[n].get(memory)["active"]
            (self.stores[n].forget if active else self.stores[n].restore)(memory)
            self.note(n, memory, "active", not active)

    @rule(n=who, index=which, useful=st.booleans(), word=st.sampled_from([None, "squid", "eel"]))
    def vote(self, n, index, useful, word):
        if memory := self.pick(n, index, "true"):
            self.stores[n].feedback(memory, useful, query=word)
            self.note(n, memory, "useful_count" if useful else "not_useful_count", 1)
            self.note(n, memory, "feedback")

    @rule(n=who, index=which)
    def count_without_a_vote(self, n, index):
        if memory := self.pick(n, index):
            change = "UPDATE memories SET useful_count = useful_count + 2 WHERE id = ?"
            shell(self.stores[n], change, memory)
            self.note(n, memory, "useful_count", 2)

    @rule(n=who, index=which)
    def erase(self, n, index):
        if memory := self.pick(n, index, "true"):
            before = state(self.stores[n])
            self.stores[n].forget(memory, erase=True)
            for gone in before.keys() - state(self.stores[n]).keys():
                self.note(n, gone, "erased")
                self.parted.add(self.origins.get(gone, gone))

    @rule(n=who, index=which)
    def delete_by_mistake(self, n, index):
        self.sync(n)
        if memory := self.pick(n, index, "true"):
            shell(self.stores[n], "DELETE FROM memories WHERE id = ?", memory)
            self.sync(n)

    @initialize(order=st.permutations(range(3)), edit=edits, kind=st.sampled_from([1, 2]))
    def begin_with_rivals(self, order, edit, kind):
        self.merge(1, 0, False)
        self.disagree(order, 0, edit, kind)

    @rule(order=st.permutations(range(3)), index=which, edit=edits, kind=st.integers(0, 3))
    def disagree(self, order, index, edit, kind):
        """Force a conflict: one store hears of an edit, and two make one."""
        first, second, third = order
        self.edit(first, index, edit, "api")
        self.merge(second, first, False)
        other = (edit[0], not edit[1] if edit[0] == "pinned" else 0.3)
        self.edit(second, index, other, "update" if kind else "api")
        for n in (second, third):
            self.vote(n, index, True, "eel" if n else "squid")
            if kind == 1:
                self.correct(n, index)
            elif kind == 2:
                self.replace_by_another(n, index + (n == second), index + (n == third))
            elif kind == 3:
                self.forget_or_restore(n, index)

    @rule(n=who, source=who, as_database=st.booleans())
    def merge(self, n, source, as_database):
        if as_database and n != source:
            self.stores[n].import_file(self.stores[source].path)
        else:
            merge(self.stores[n], self.stores[source])
        self.known[n] |= self.known[source]
        self.changed.add(n)

    @rule(n=who)
    def sync(self, n):
        self.files_written_by_sync(n)

    def files_written_by_sync(self, n):
        report = self.stores[n].sync(self.folder)
        assert report["problems"] == []
        self.known[n] |= self.published
        self.published |= self.known[n]
        self.changed.add(n)
        return report["files_written"]

    @rule(n=who)
    def back_up_or_recover(self, n):
        if n in self.backups:
            file, self.known[n] = self.backups.pop(n)
            self.stores[n].recover(file)
            self.changed.add(n)
        else:
            file = self.stores[n].backup(self.root / f"backup-{time.time_ns()}.db")
            self.backups[n] = file, set(self.known[n])

    @invariant()
    def each_store_shows_the_events_that_it_knows(self):
        while self.changed:
            n = self.changed.pop()
            found = state(self.stores[n])
            known = [self.events[number] for number in self.known[n]]
            stored, erased = (
                {e.memory for e in known if e.field == f} for f in ("stored", "erased")
            )
            old = {memory for memory, first in self.first.items() if "id" in first}
            assert found.keys() == (old | stored) - erased
            for memory in found.keys() & {OLD_ID, *stored}:
                self.check(n, memory, found[memory])

    def check(self, n, memory, found):
        first = self.first[memory]
        assert len(found["feedback"]) == len(first["feedback"] + self.about(n, memory, "feedback"))
        for count in ("useful_count", "not_useful_count"):
            assert found[count] == first[count] + sum(e.value for e in self.about(n, memory, count))
        was_corrected = found["superseded_by"] or "superseded_by" in found.get("edited", ())
        assert not (found["active"] and found["superseded_by"])
        for field in ("confidence", "pinned", *(() if was_corrected else ("active",))):
            events = self.about(n, memory, field)
            last = [e for e in events if not any(e.number in other.seen for other in events)]
            # The model reads the shell's clock a little late, so near ties may go either way.
            latest = [e.value for e in last if all(e.time > o.time - 500 for o in last)]
            assert found[field] in (latest or [first[field]]), field

    def teardown(self):
        try:
            self.everyone_ends_up_the_same()
        finally:
            for store in self.stores:
                store.close()
            shutil.rmtree(self.root)

    def everyone_ends_up_the_same(self):
        rounds = (sum(map(self.files_written_by_sync, range(3))) for _ in range(6))
        assert 0 in rounds, "it never settled"
        self.each_store_shows_the_events_that_it_knows()
        agreed = state(self.stores[0])
        assert state(self.stores[1]) == agreed == state(self.stores[2])
        for memory in agreed:
            assert versions(agreed, memory)
        for memory, origin in self.origins.items():
            if memory in agreed and origin not in self.parted:
                assert versions(agreed, memory)[-1] == versions(agreed, origin)[-1]
        assert_sound(self.stores[2])
        left = folder_bytes(self.folder)
        for store in self.stores:
            store.close()
            left += store.path.read_bytes()
        for memory, text in self.texts.items():
            assert memory in agreed or text.encode() not in left


TestThreeStores = ThreeStores.TestCase
# Ids and the shell's clock differ from run to run, so a failure cannot be shrunk.
TestThreeStores.settings = settings(
    max_examples=3, stateful_step_count=20, phases=[Phase.generate], report_multiple_bugs=False
)
