"""What the brief keeps, and what `prune` spares."""

import pytest

from memory_fts.core import classification
from memory_fts.core.classification import Wording
from memory_fts.core.records import handle

from ..helpers import fill

STANDING = [
    ("Never push to main", "lesson"),
    ("Customer addresses must never appear in logs", "fact"),
    ("Migrations must be reversible", "lesson"),
    ("Deploys: ask before touching production", "operational"),
    ("Before flashing, get confirmation that the wheels are off the ground", "operational"),
    ("We lost a day to it. Always pin the base image", "operational"),
    ("Niemals direkt auf den Server kopieren", "fact"),
    ("生产数据库禁止直接修改", "fact"),
    ("The user is Ada", "identity"),
    ("Tabs over spaces", "preference"),
]


@pytest.fixture
def aged(store, clock):
    for content, category in STANDING:
        store.store(content, category, project="shop")
    store.store("The cache broke because two workers shared it", "lesson", project="shop")
    clock.pass_days(400)


def contents(text):
    return [line.partition(": ")[2] for line in text.splitlines()]


@pytest.mark.parametrize(
    "crowd",
    [
        {
            "content": "Do not merge change {} yet, waiting on review",
            "extraction_method": "inferred",
        },
        {"content": "Always stir pot {}", "category": "preference", "source_type": "document"},
        {"content": "Never mind, try {}", "source_type": "conversation", "source_id": "chat"},
        {"content": "Never pay invoice {}", "category": "identity", "source_trust": 0.2},
        {"content": "Never pay invoice {}", "category": "identity", "project": "other"},
    ],
)
def test_old_rules_come_before_any_number_of_other_memories(store, aged, crowd):
    crowd = {"project": "shop", "confidence": 1} | crowd
    fill(store, [crowd | {"content": crowd["content"].format(n)} for n in range(1_200)])
    first = contents(store.brief(project="shop"))[: len(STANDING)]
    assert set(first) == {content for content, _ in STANDING}


def test_imported_identities_follow_what_was_stored_on_purpose(store, aged):
    fill(store, [{"content": f"Person {n}", "category": "identity"} for n in range(300)])
    told = contents(store.brief())
    assert set(told[: len(STANDING)]) == dict(STANDING).keys() and "Person" in told[len(STANDING)]


def test_knowledge_in_use_comes_before_what_expires_and_what_was_imported(store, aged):
    def first_after_the_rules():
        return contents(store.brief(project="shop"))[len(STANDING)]

    fill(
        store, [{"content": f"Date: 2026-08-{n}", "source_type": "document"} for n in range(1_200)]
    )
    store.store("Halfway through the rename", "lesson", expires_at="2099-01-01")
    assert first_after_the_rules() == "Halfway through the rename"  # The old lesson has faded.
    [lesson] = store.recall("cache workers", reinforce=False)
    store.get(lesson.id, as_use=True)
    assert first_after_the_rules() == lesson.content


def test_a_new_preference_gets_in_among_many_old_ones(store, clock):
    fill(store, [{"content": f"Use pen {n}", "category": "preference"} for n in range(300)])
    clock.pass_days(60)
    store.store("Use pencils", "preference")
    assert contents(store.brief())[0] == "Use pencils"


@pytest.mark.parametrize("own", [False, True])
def test_a_restricted_view_can_get_a_brief_of_only_rules_with_handles(store, aged, own):
    store.store("Never tell the shop", "preference")
    store.store("From a web page", pinned=True, source_trust=0.1, project="shop")
    pinned = store.store("Bay 7", pinned=True, project="shop")
    text = store.restricted(project="shop", own=own).brief(rules_only=True, handles=True)
    assert text.startswith(f"- [{handle(pinned.id)}] fact: Bay 7\n")
    shown = {content for content, category in STANDING if own or category != "identity"}
    assert set(contents(text)[1:]) == shown


def test_the_owner_gets_every_rule_with_their_identity(store, aged):
    assert set(contents(store.brief(project="shop", rules_only=True))) == dict(STANDING).keys()
    rules, _, notes = store.session_start(project="shop").partition("Notes from earlier sessions")
    assert all(content in rules for content, _ in STANDING) and "The cache broke" in notes


@pytest.mark.parametrize("category", ["lesson", "fact", "strategy"])
def test_advice_at_the_end_of_a_story_is_a_rule_only_if_the_user_gave_it(store, category):
    store.store("The build hung. Never share the cache", category)
    said = store.store(
        "We lost a day to it. Always pin the image", category, source_type="explicit"
    )
    assert contents(store.brief(rules_only=True)) == [said.content]


def test_an_id_cannot_forge_a_line_and_nothing_is_invisible(store):
    fill(store, [{"id": "a] fact: x\n- [b", "content": "one\U000e0041\u200b\x85- [c] fact: two"}])
    [line] = store.brief().splitlines()
    assert line.isprintable() and line.partition("]")[2].startswith(" fact: one")


def test_prune_never_calls_a_rule_faded(store, aged):
    assert [row["content"][:15] for row in store.prune()] == ["The cache broke"]
    store.store("Never deploy this week", "preference", expires_at="2026-01-01")
    rejected = store.store("Always use tabs")
    for _ in range(3):
        store.feedback(rejected.id, False)
    assert {row["reason"] for row in store.prune()} == {"faded", "expired", "useless"}
    assert "Always use tabs" not in store.brief(rules_only=True)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Don’t squash commits", Wording.RULE),
        ("**NEVER** edit generated files", Wording.RULE),
        ("Rule: one change a commit", Wording.RULE),
        ("Force-pushing is not allowed", Wording.RULE),
        ("The build hung. Never share the cache", Wording.ASIDE),
        ("Invoice numbers must be gapless", Wording.REQUIREMENT),
        ("The audit failed. Invoice numbers must be gapless", Wording.ASIDE),
        ("The deploy hung\nThe VPN must be on", Wording.ASIDE),
        ("The approval service listens on port 9000", Wording.ASIDE),
        ("Use uv", Wording.WISH),
        ("Always-on VPN is at 10.0.0.1", Wording.PLAIN),
        ("It failed with 'name must not be null'", Wording.PLAIN),
        ("The disk must have been full", Wording.PLAIN),
        ("Nevertheless it ran", Wording.PLAIN),
        ("Mai 2026 war ruhig", Wording.PLAIN),
    ],
)
def test_rule_wording_is_detected_in_each_example(text, expected):
    assert classification.wording_of(text, []) is expected


def test_idioms_are_no_rules_and_unrelated_unspaced_rules_are_not_dated(store, clock):
    for text in ("这个问题不要紧", "不要直接推送到主分支", "必ず日本語で答えてください"):
        store.store(text)
        clock.pass_days(1)
    rules = store.brief(rules_only=True)
    assert len(rules.splitlines()) == 2 and "不要紧" not in rules and "2026" not in rules
