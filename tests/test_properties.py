"""Properties that hold for any input and any order of operations."""

import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.stateful import Bundle, RuleBasedStateMachine, invariant, rule

from memory_fts import InvalidInputError, NotFoundError, OutdatedError

from .helpers import Clock, assert_sound, exported, fill, found, open_store

WORDS = ["kraken", "squid", "配置", "getName"]
texts = st.lists(st.sampled_from(WORDS), min_size=1, max_size=2).map(" ".join)
pieces = st.sampled_from([*WORDS, *"\"'()*:^-+#. \n\0ｶﾞ́İßก่", "AND", "NEAR", "in May", "2023-13-45"])
any_text = st.lists(pieces | st.text(st.characters(), max_size=5), max_size=12).map("".join)
storable = any_text.map(lambda text: "x" + text.encode(errors="replace").decode())


@settings(max_examples=200)
@given(any_text)
def test_any_text_is_a_valid_query(store, text):
    if not store.newest():
        fill(store, [*WORDS, "kraken and squid in May"])
    scores = [hit.relevance_score for hit in store.recall(text, reinforce=False)]
    assert scores == sorted(scores, reverse=True) and all(score > 0 for score in scores)


@settings(max_examples=6)
@given(st.lists(st.tuples(storable, storable, st.floats(0, 1), st.booleans()), max_size=5))
def test_export_and_import_round_trip(rows):
    with (
        tempfile.TemporaryDirectory() as folder,
        open_store(Path(folder, "a.db")) as first,
        open_store(Path(folder, "b.db")) as second,
    ):
        for content, note, confidence, useful in rows:
            tags = [note.replace("\0", "")]
            memory = first.store(content, intent=note, tags=tags, confidence=confidence)
            first.feedback(memory.id, useful, context=note, query=content)
            first.update(memory.id, content=note)
        Path(folder, "all.jsonl").write_bytes(exported(first).encode())
        second.import_file(Path(folder, "all.jsonl"))
        assert exported(second) == exported(first)
        assert_sound(first)


class Operations(RuleBasedStateMachine):
    """The store beside a model: {id: [text, active, successor, votes]}."""

    ids = Bundle("ids")

    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.clock = Clock()
        self.store = open_store(Path(self.folder.name, "memory.db"), clock=self.clock)
        self.model = {}

    def teardown(self):
        with self.folder, self.store:
            assert_sound(self.store)

    def refused(self, memory_id, call):
        """Whether the model forbids a change, having checked that the store does too."""
        known = self.model.get(memory_id)
        if known and known["successor"] not in self.model:
            return False
        with pytest.raises(OutdatedError if known else NotFoundError):
            call()
        return True

    def note(self, stored, text, replaced=None):
        twins = [i for i, m in self.model.items() if m["active"] and m["text"] == text]
        assert stored.duplicate == bool(set(twins) - {replaced}) == (stored.id in self.model)
        self.model.setdefault(
            stored.id, {"text": text, "active": True, "successor": "", "votes": 0}
        )
        return stored.id

    @rule(target=ids, text=texts)
    def add(self, text):
        return self.note(self.store.store(text), text)

    @rule(target=ids, memory_id=ids, text=texts)
    def correct(self, memory_id, text):
        def call():
            return self.store.update(memory_id, content=text)

        if self.refused(memory_id, call):
            return memory_id
        old = self.model[memory_id]
        if not old["active"]:
            with pytest.raises(InvalidInputError):
                call()
        elif old["text"] == text:
            assert call().id == memory_id
        else:
            old |= {"successor": self.note(call(), text, memory_id), "active": False}
            return old["successor"]
        return memory_id

    @rule(memory_id=ids, restore=st.booleans())
    def forget_or_restore(self, memory_id, restore):
        call = self.store.restore if restore else self.store.forget
        if not self.refused(memory_id, lambda: call(memory_id)):
            call(memory_id)
            self.model[memory_id]["active"] = restore

    @rule(memory_id=ids)
    def erase(self, memory_id):
        if memory_id in self.model:
            self.store.forget(memory_id, erase=True)
            model = self.model
            doomed = [memory_id]
            for gone in doomed:
                doomed += [i for i, m in model.items() if m["successor"] == gone]
            texts = {model[i]["text"] for i in doomed}
            doomed += [i for i, m in model.items() if not m["active"] and m["text"] in texts]
            self.model = {i: m for i, m in model.items() if i not in doomed}
            for memory in self.model.values():  # a chain of versions closes over its gaps
                while memory["successor"] in doomed:
                    memory["successor"] = model[memory["successor"]]["successor"]

    @rule(memory_id=ids, useful=st.booleans(), pinned=st.booleans())
    def vote_and_pin(self, memory_id, useful, pinned):
        if known := self.model.get(memory_id):
            self.store.feedback(memory_id, useful, query="harbour")
            known["votes"] += 1
            if known["active"]:
                self.store.update(memory_id, pinned=pinned)

    @rule(days=st.integers(-50, 400), prune=st.booleans())
    def wait(self, days, prune):
        self.clock.pass_days(days)
        for row in self.store.prune(apply=prune):
            self.model[row["id"]]["active"] = not prune

    @rule()
    def reopen_and_import_its_own_export(self):
        file = Path(self.folder.name, "all.jsonl")
        file.write_bytes(exported(self.store).encode())
        self.store.close()
        self.store = open_store(self.store.path, clock=self.clock)
        assert self.store.import_file(file)["imported"] == 0

    @invariant()
    def agrees_with_the_model(self):
        active = {i: m["text"] for i, m in self.model.items() if m["active"]}
        assert sorted(found(self.store, limit=50)) == sorted(active.values())
        for word in WORDS:
            recalled = {hit.id for hit in self.store.recall(word, limit=50)}
            assert recalled == {i for i, text in active.items() if word in text}
        stats = self.store.stats()
        assert stats["total"] == len(self.model)
        assert stats["feedback_count"] == sum(m["votes"] for m in self.model.values())


TestOperations = Operations.TestCase
TestOperations.settings = settings(max_examples=4, stateful_step_count=20)
