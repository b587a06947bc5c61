"""From a store of the release: two machines with the same paths, a team's folder and a token."""

import shutil
from contextlib import contextmanager

from memory_fts import MemoryStore

from ..helpers import write_lines
from .releases import Release

RELEASE = Release("format-3")
PRIVATE_IN_RELEASE = [
    "salary",
    "dentist",
    "landlord",
    "thermal",
    "holiday",
    "Lisbon",
    "name is Ada",
]


def test_the_owner_keeps_every_note_and_the_colleague_finds_nothing_private(tmp_path, home, clock):
    own, team = tmp_path / "own", tmp_path / "team"
    notes = home / ".claude" / "notes"

    @contextmanager
    def working_on(machine):
        """Put the machine's disk at the home folder, so that both have the same paths."""
        home.rmdir()
        (tmp_path / machine).rename(home)
        with MemoryStore(home / "memory.db", author="ada", clock=clock) as store:
            yield store
        home.rename(tmp_path / machine)
        home.mkdir()

    for machine in ("desk", "laptop"):
        RELEASE.copy_of_store(tmp_path / machine / "memory.db")
    for turn in range(3):
        for machine in ("desk", "laptop"):
            clock.pass_days(1)
            with working_on(machine) as store:
                notes.mkdir(parents=True, exist_ok=True)
                (notes / f"{machine}.md").write_text(
                    f"- The {machine} safe opens with code{turn}\n"
                )
                (notes / f"{machine}{turn}.md").write_text(
                    f"Therapy number{turn} on the {machine}\n"
                )
                store.follow([str(notes)])
                loans = [{"content": f"Loan number{turn} was taken on the {machine}"}]
                store.import_file(write_lines(home / "loans.jsonl", loans), project="shop")
                store.store(f"Crate number{turn} left from the {machine}", project="shop")
                store.sync(own)
                store.sync(team, project="shop")

    held = {}
    for machine in ("desk", "laptop"):
        with working_on(machine) as store:
            store.sync(own)
            store.follow()
            held[machine] = sorted(memory.content for memory in store.newest(999))
    counts = {
        w: sum(w in text for text in held["desk"]) for w in ("safe", "code2", "Therapy", "Loan")
    }
    assert held["desk"] == held["laptop"]
    assert counts == {"safe": 2, "code2": 2, "Therapy": 6, "Loan": 6}
    assert [word for word in PRIVATE_IN_RELEASE if word not in repr(held["desk"])] == []

    private = [*PRIVATE_IN_RELEASE, "safe", "Therapy", "Loan"]
    shutil.copytree(team, clone := tmp_path / "clone")
    with working_on("desk") as store, MemoryStore(tmp_path / "cy.db", clock=clock) as colleague:
        token = store.find_token(RELEASE.tokens["cy"])
        view = store.restricted(project=token["project"], author=token["name"], own=token["own"])
        colleague.sync(clone, project="shop")
        for way in (view, colleague):
            assert len(way.recall("crate")) == 6
            told = repr([way.newest(999, hidden=True), way.brief(), *map(way.recall, private)])
            assert [word for word in private if word in told] == []
