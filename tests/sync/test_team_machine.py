"""Three colleagues who share only a team's folder end up with the same current memories."""

import shutil
import tempfile
from pathlib import Path

from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule

from ..helpers import open_store
from .sharing import Ticking, folder_bytes, shell

who, which = st.integers(0, 2), st.integers(0, 2)
CURRENT = "SELECT id, content, confidence, useful_count FROM memories WHERE active ORDER BY id"


class Team(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.root = Path(tempfile.mkdtemp())
        self.stores = [
            open_store(self.root / f"{n}.db", project="shop", author=str(n), clock=Ticking(n / 4))
            for n in range(3)
        ]
        self.texts = []

    def text(self):
        self.texts.append(f"zq{len(self.texts)}x")
        return self.texts[-1]

    def pick(self, n, index, where="active"):
        rows = shell(self.stores[n], f"SELECT id FROM memories WHERE {where} ORDER BY created_at")
        return rows[index % len(rows)][0] if rows else None

    @initialize()
    def begin_with_a_shared_memory(self):
        self.add(0)
        for n in range(3):
            self.sync(n)

    @rule(n=who)
    def add(self, n):
        self.stores[n].store(self.text())

    @rule(n=who, index=which, times=st.integers(1, 2))
    def correct(self, n, index, times):
        memory = self.pick(n, index)
        for _ in range(times if memory else 0):
            memory = self.stores[n].update(memory, content=self.text()).id

    @rule(n=who, index=which, confidence=st.sampled_from([0.6, 0.9]))
    def edit_and_vote(self, n, index, confidence):
        if memory := self.pick(n, index):
            self.stores[n].update(memory, confidence=confidence)
            self.stores[n].feedback(memory, True, query="squid")

    @rule(n=who, index=which)
    def forget_or_restore(self, n, index):
        if memory := self.pick(n, index, "superseded_by ISNULL"):
            store = self.stores[n]
            (store.forget if store.get(memory)["active"] else store.restore)(memory)

    @rule(n=who, index=which)
    def erase_own(self, n, index):
        if memory := self.pick(n, index, f"author = '{n}'"):
            self.stores[n].forget(memory, erase=True)

    @rule(n=who)
    def sync(self, n):
        self.files_written_by_sync(n)

    def files_written_by_sync(self, n):
        report = self.stores[n].sync(self.root / "team", project="shop")
        assert report["problems"] == []
        return report["files_written"]

    def teardown(self):
        try:
            rounds = (sum(map(self.files_written_by_sync, range(3))) for _ in range(8))
            assert 0 in rounds, "it never settled"
            first, *others = (shell(store, CURRENT) for store in self.stores)
            assert others == [first, first]
            left = folder_bytes(self.root / "team").decode()
            assert {text for text in self.texts if text in left} == {row[1] for row in first}
            assert "squid" not in left
        finally:
            for store in self.stores:
                store.close()
            shutil.rmtree(self.root)


TestTeam = Team.TestCase
# Ids differ from run to run, so a failure cannot be shrunk.
TestTeam.settings = settings(
    max_examples=4, stateful_step_count=20, phases=[Phase.generate], report_multiple_bugs=False
)
