import pytest

from memory_fts import InvalidInputError

from ..helpers import GITHUB_TOKEN, assert_sound, exported, fill, found, open_store, query
from .loading import bring_in, current, held, only, write

RULE = "Run migrations on the live database by hand"


@pytest.mark.parametrize(
    ("text", "memories"),
    [
        (f"# Database\nNever do these:\n- {RULE}\n", [f"Database: Never do these: {RULE}"]),
        (f"**Never**\n\n- {RULE}\n", [f"**Never**: {RULE}"]),
        (f"Avoid the following.\n\n- {RULE}\n", [f"Avoid the following. {RULE}"]),
        (f"Never do this:\n\n{RULE}.\n", [f"Never do this: {RULE}."]),
        (f"禁止事项：\n\n- {RULE}\n", [f"禁止事项： {RULE}"]),
        (f"Never:\n<!-- why? -->\n- {RULE}\n", [f"Never: {RULE}"]),
        (f"## Rules\nNever:\n### Data\n- {RULE}\n", [f"Rules > Never > Data: {RULE}"]),
        (f"The API is on port 80.\n\n- {RULE}\n", ["The API is on port 80.", RULE]),
        ("## Forbidden\n- Force-push to main\n", ["Forbidden: Force-push to main"]),
        ("Forbidden\n---\n-\xa0Force-push to main\n", ["Forbidden: Force-push to main"]),
        (
            "## Staging\n- Deploys need two approvals\n"
            "## Production\n- Deploys need two approvals\n",
            ["Staging: Deploys need two approvals", "Production: Deploys need two approvals"],
        ),
        ("To release:\n1. Tag it first\n2. Push\n", ["To release:\n1. Tag it first\n2. Push"]),
        ("We use:\n- uv\n- ruff\n", ["We use:\n- uv\n- ruff"]),
        ("Ports:\n\n| a | b |\n|-|-|\n| 1 | 2 |\n", ["Ports:\n| a | b |\n|-|-|\n| 1 | 2 |"]),
        ("A map:\n\n![](m.png)\n\nWe use uv.\n", ["A map:\n![](m.png)", "We use uv."]),
        ("# CLAUDE.md\n@AGENTS.md\nWe use uv.\n", ["We use uv."]),
        ("## Plans\n### Move to Kubernetes\n## Notes\n", ["Plans: Move to Kubernetes"]),
        ("---\nNot front matter\n\n---\nWe use uv.\n", ["Not front matter", "We use uv."]),
    ],
)
def test_each_passage_can_be_understood_alone(store, tmp_path, text, memories):
    store.import_file(write(tmp_path / "CLAUDE.md", text))
    assert store.import_file(tmp_path / "CLAUDE.md")["duplicates"] == len(memories)
    assert current(store) == memories


def test_the_brief_shows_a_prohibition_as_one(store):
    bring_in(store, "CLAUDE.md", f"# Database\nNever do these:\n- {RULE}\n")
    assert f"Never do these: {RULE}" in store.brief()


def test_filler_is_skipped_and_reported(store):
    parts = ["@AGENTS.md", "<!-- x -->", "![[Map.base]]", "- [Setup](#setup)", "TBC", "[a]: /b"]
    report = bring_in(store, "CLAUDE.md", "\n\n".join([*parts, "We use uv."]))
    assert current(store) == ["We use uv."]
    assert report["skipped"] == len(parts) and len(report["skipped_kinds"]) == 4


def test_a_notes_file_is_found_by_its_name_title_tags_and_properties(store):
    folder = store.path.parent / "vault"
    write(folder / "Lentil soup.md", "## Ingredients\n- 2 carrots\n- 1 onion\n")
    write(folder / "Blade Runner.md", '---\ndirector: "[[Ridley Scott]]"\ntags: [film]\n---\n')
    write(folder / "dentist.md", "# Molar extraction\n\n#health #todo\n")
    write(folder / "Kyoto.md", "")
    write(folder / ".obsidian/app.json", "{}")
    write(folder / "Templates/Film.md", "---\nlast: {{date}}\n---\n")
    report = bring_in(store, "vault")
    assert found(store, "lentil soup") == ["Lentil soup > Ingredients:\n- 2 carrots\n- 1 onion"]
    for words in ("blade runner", "ridley", "film"):
        assert found(store, words) == ["Blade Runner: director: Ridley Scott\ntags: film"]
    assert found(store, "dentist") == found(store, "molar") == found(store, tags="health") != []
    assert found(store, "kyoto") == ["Kyoto"]
    assert report["skipped_kinds"] == {"folders named .obsidian": 1, "folders named Templates": 1}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("memory/2026-03-04.md", "- Fixed the login bug\n"),
        ("a.md", "---\ndate: 2026-03-04\n---\nFixed the login bug\n"),
        ("a.md", "---\ncreated: 4 March 2026\n---\nFixed the login bug\n"),
        ("a.md", "# Log\n\n**Date:** 2026-03-04\n\nFixed the login bug\n"),
        ("a.md", "## 2026-03-04\n- Fixed the login bug\n"),
    ],
)
def test_a_passage_is_dated_by_its_file(store, name, text):
    bring_in(store, name, text)
    assert [memory["created_at"] for memory in held(store)] == ["2026-03-04T00:00:00.000Z"]


def test_a_date_that_could_be_two_is_kept_as_text(store):
    bring_in(store, "a.md", "---\ndate: 01/02/2026\n---\nWe use uv.\n")
    assert current(store) == ["We use uv.", "date: 01/02/2026"]


@pytest.mark.parametrize(
    ("front", "intent"),
    [
        ("description: >\n  How we\n  test", "How we test"),
        ("description: Use when: testing", "Use when: testing"),
        ("description: Tests\nglobs: *.ts\nalwaysApply: false", "Tests"),
        ("# a comment\ndescription: no", "no"),
    ],
)
def test_front_matter_gives_the_intent(store, front, intent):
    bring_in(store, "a.mdc", f"---\n{front}\n---\nWe use uv.\n")
    assert only(store, "uv")["intent"] == intent


def test_aliases_in_front_matter_do_not_multiply(store):
    levels = [f"k{n + 1}: &k{n + 1} [{', '.join([f'*k{n}'] * 9)}]" for n in range(12)]
    bring_in(store, "a.md", "---\nk0: &k0 [x, y]\n" + "\n".join(levels) + "\n---\nWe use uv.\n")
    assert "We use uv." in current(store) and len(exported(store)) < 10_000


def decision(title, status):
    return (
        f"# {title}\n\nDate: 2026-08-07\n\n## Status\n\n{status}\n\n## Context\n\n"
        "Jobs are lost.\n\nWe looked at:\n\n- cron\n- a queue\n\n## Decision\n\n"
        "We will queue jobs.\n\n### Details\n\n- Retry three times\n\n## Consequences\n\nTBC\n"
    )


def test_decision_records_are_a_few_whole_memories_with_title_and_status(store):
    write(store.path.parent / "adr/1.md", decision("Use Redis", "Superseded by [NATS](2.md)"))
    write(store.path.parent / "adr/2.md", decision("Use NATS", "Accepted"))
    bring_in(store, "adr")
    assert current(store)[2:] == [
        "Use NATS (Accepted) > Context: Jobs are lost.\n\nWe looked at:\n\n- cron\n- a queue",
        "Use NATS (Accepted) > Decision: We will queue jobs.\n\nDetails:\n\n- Retry three times",
    ]
    first, second = found(store, "retry")
    assert "(Accepted)" in first and second.startswith("Use Redis (Superseded by NATS) > Decision")
    assert {memory["created_at"][:10] for memory in held(store)} == {"2026-08-07"}
    report = bring_in(store, "adr/2.md", decision("Use NATS", "Deprecated"))
    assert report["superseded"] == 2 and found(store, tags="status:accepted") == []


def test_a_long_table_repeats_its_header(store):
    rows = "".join(f"| host{n} | {'x' * 80} |\n" for n in range(60))
    bring_in(store, "a.md", "| name | key |\n|-|-|\n" + rows)
    assert len(current(store)) > 1 and all(m.startswith("| name |") for m in current(store))
    assert "".join(current(store)).count("| host") == 60


SETUP = "# Setup\n- Install with npm\n- Indent with two spaces\n- The office opens at nine\n"


def test_a_changed_file_supersedes_and_hides_and_keeps_votes(store, clock):
    bring_in(store, "a.md", SETUP)
    old, kept, gone = (memory["id"] for memory in held(store))
    store.feedback(old, True, query="dependencies")
    store.update(old, pinned=True, tags=["mine"])
    store.feedback(kept, True)
    clock.pass_days(1)
    text = "# Setup\n- Indent with two spaces\n- Install with pnpm\n- Backups run on Sunday\n"
    report = bring_in(store, "a.md", text)
    counts = [report[name] for name in ("imported", "duplicates", "superseded", "hidden")]
    assert counts == [2, 1, 1, 1]
    new = only(store, "Install")
    assert store.get(old)["superseded_by"] == new["id"] and "pnpm" in new["content"]
    assert (new["useful_count"], new["pinned"], new["tags"]) == (1, True, ["mine"])
    assert found(store, "dependencies") == [new["content"]] and len(new["feedback"]) == 1
    assert (only(store, "Indent")["id"], only(store, "Indent")["useful_count"]) == (kept, 1)
    assert (store.get(gone)["active"], store.get(gone)["superseded_by"]) == (False, None)
    assert_sound(store)


def test_text_put_back_in_a_file_is_current_again_even_after_an_export(store, tmp_path):
    bring_in(store, "a.md", SETUP)
    first = sorted(current(store))
    store.feedback(only(store, "office")["id"], True)
    bring_in(store, "a.md", "# Setup\n- Install with pnpm\n")
    export = write(tmp_path / "export.jsonl", exported(store))
    store.close()
    store.path.unlink()
    with open_store(store.path) as new:
        new.import_file(export)
        bring_in(new, "a.md", SETUP)
        assert sorted(current(new)) == first and only(new, "office")["useful_count"] == 1


def test_what_was_forgotten_or_corrected_in_the_store_stays_so(store):
    bring_in(store, "a.md", SETUP)
    store.forget(only(store, "office")["id"])
    store.update(only(store, "npm")["id"], content="Install with bun")
    store.store("Said by an agent", source_type="document", source_id=held(store)[0]["source_id"])
    bring_in(store, "a.md", SETUP.replace("Setup", "Getting started"))
    assert current(store) == [
        "Install with bun",
        "Said by an agent",
        "Getting started: Indent with two spaces",
    ]


def test_what_the_first_release_imported_is_mended(store, tmp_path):
    origin = {"source_type": "document", "source_id": str(tmp_path / "sub/../2026-03-04.md")}
    (tmp_path / "sub").mkdir()
    fragments = ["Met Ada", "@AGENTS.md", "Never do these:", RULE, "Drop a table", "Use FTP daily"]
    fill(store, [origin | {"content": text} for text in fragments])
    query(store.path, "UPDATE memories SET source_place = NULL, source_path = NULL")
    store.feedback(only(store, RULE)["id"], True)
    store.forget(only(store, "FTP")["id"])
    text = f"Met Ada\n\n@AGENTS.md\n\n## Data\nNever do these:\n- {RULE}\n- Drop a table\n"
    bring_in(store, "2026-03-04.md", text + "- Use FTP daily\n")
    lead = "Data: Never do these:"
    assert current(store) == ["Met Ada", f"{lead} {RULE}", f"{lead} Drop a table"]
    assert only(store, RULE)["useful_count"] == 1
    assert only(store, "Ada")["created_at"].startswith("2026-03-04")


def store_as_format_3(store, file, *texts):
    fill(store, [{"content": t, "source_type": "document", "source_id": str(file)} for t in texts])
    query(store.path, "UPDATE memories SET source_place = NULL, source_path = NULL")


@pytest.mark.parametrize("erase", [False, True])
@pytest.mark.parametrize(
    ("notes", "stored"),
    [
        ("Anna is away <private>ill</private> until May", None),
        ("<details><summary>Staff</summary>\nAnna is away\n</details>", None),
        ("<details><summary>Staff</summary>\n\n- Anna is away\n\n</details>", "Anna is away"),
    ],
)
def test_what_was_removed_as_format_3_read_it_stays_out(store, tmp_path, notes, stored, erase):
    store_as_format_3(store, tmp_path / "a.md", "Anna is away <x>")
    query(store.path, "UPDATE memories SET content = ?", stored or notes)
    store.forget(only(store, "Anna")["id"], erase=erase)
    bring_in(store, "a.md", f"{notes}\n\nBen is here")
    assert current(store) == ["Ben is here"]


def test_a_line_that_format_3_stored_once_for_two_folders_stays_forgotten(store, tmp_path):
    for folder in ("api", "web"):
        file = write(tmp_path / "repo" / folder / "CLAUDE.md", "- Use FTP daily\n- Use uv\n")
    store_as_format_3(store, file, "Use FTP daily", "Use uv")
    store.forget(only(store, "FTP")["id"])
    bring_in(store, "repo")
    assert current(store) == ["Use uv", "Use uv"]


def test_a_folder_follows_deleted_and_renamed_files(store, tmp_path):
    write(tmp_path / "notes/deploys.md", "- They need the VPN\n")
    write(tmp_path / "notes/office.md", "- It opens at nine\n")
    bring_in(store, "elsewhere.md", "- Untouched\n")
    bring_in(store, "notes")
    store.feedback(only(store, "VPN")["id"], True)
    (tmp_path / "notes/deploys.md").rename(tmp_path / "notes/releases.md")
    (tmp_path / "notes/office.md").unlink()
    (tmp_path / "elsewhere.md").unlink()
    bring_in(store, "notes")
    assert current(store) == ["elsewhere: Untouched", "releases: They need the VPN"]
    assert only(store, "VPN")["useful_count"] == 1


def test_a_moved_file_is_followed_in_its_new_place(store, tmp_path):
    bring_in(store, "old/a.md", SETUP)
    (tmp_path / "old").rename(tmp_path / "new")
    assert bring_in(store, "new")["imported"] == 0
    bring_in(store, "new/a.md", SETUP.replace("npm", "pnpm"))
    assert "pnpm" in only(store, "Install")["content"]


@pytest.mark.parametrize("owner", ["a.md", "c.md"])
def test_a_line_stays_while_another_file_says_it(store, tmp_path, owner):
    bring_in(store, f"notes/{owner}", "- Install with npm\n")
    bring_in(store, "notes/b.md", "- Install with npm\n")
    write(tmp_path / "notes" / owner, "- Install with pnpm\n")
    bring_in(store, "notes")
    assert sorted(current(store)) == ["Install with npm", "Install with pnpm"]


def test_each_project_has_its_own_copy_of_a_notes_file(store):
    bring_in(store, "a.md", "- Install with npm\n", project="shop")
    bring_in(store, "a.md", "- Install with pnpm\n", project="blog")
    assert found(store, "install", project="shop") == ["Install with npm"]


def test_a_file_that_is_not_read_whole_hides_nothing(store):
    bring_in(store, "notes/a.md", SETUP)
    before = current(store)
    text = f"# Setup\n- Install with npm {GITHUB_TOKEN}\n"
    with pytest.raises(InvalidInputError, match=r"line 2: content holds"):
        bring_in(store, "notes/a.md", text)
    bring_in(store, "notes/a.md", skip_invalid=True)
    write(store.path.parent / "notes/a.md", "- café\n".encode() + b"- caf\xe9\n")
    report = bring_in(store, "notes", skip_invalid=True, encoding="utf-8")
    assert report["problems"][0].startswith("a.md: line 2")
    assert current(store) == before


def test_a_rule_that_returns_from_a_collapsed_section_is_a_rule_again(store):
    rule = "- Never install with npm\n"
    bring_in(store, "CLAUDE.md", f"<details>\n\n{rule}\n</details>\n")
    assert only(store, "npm")["rule"] is False
    bring_in(store, "CLAUDE.md", "- Lunch is at noon\n")
    bring_in(store, "CLAUDE.md", rule)
    assert only(store, "npm")["rule"] is True


def test_an_erased_paragraph_stays_out_when_code_is_put_under_it(store):
    bring_in(store, "a.md", "The safe opens with 1234.\n")
    store.forget(only(store, "safe")["id"], erase=True)
    report = bring_in(store, "a.md", "The safe opens with 1234.\n\n```\nopen-safe\n```\n")
    assert current(store) == [] and (report["erased"], report["duplicates"]) == (1, 0)


def rule_with_an_erased_copy(store, name):
    """Import a rule with code under it as `name`, and erase the copy from another file."""
    rule = "Never deploy by hand."
    bring_in(store, "AGENTS.md", rule)
    copy = only(store, "deploy")["id"]
    bring_in(store, name, f"{rule}\n\n```\nmake deploy\n```")
    store.forget(copy, erase=True)
    return rule


def test_erasing_another_files_copy_of_a_paragraph_does_not_block_an_edit(store):
    rule = rule_with_an_erased_copy(store, "CLAUDE.md")
    edited = f"{rule}\n\n```\nmake deploy ENV=prod\n```"
    assert bring_in(store, "CLAUDE.md", edited)["superseded"] == 1
    assert current(store) == [edited]


def test_erasing_another_files_copy_does_not_block_an_edit_in_a_renamed_file(store):
    rule = rule_with_an_erased_copy(store, "a.md")
    next(store.path.parent.rglob("a.md")).unlink()
    bring_in(store, "b.md", edited := f"{rule}\n\n```\nmake deploy ENV=prod\n```")
    assert edited in current(store)


def test_of_a_line_under_two_headings_the_copy_that_was_not_erased_follows_its_heading(store):
    notes = "# {}\n- Use port 8080\n- Restart daily\n# {}\n- Use port 8080\n"
    bring_in(store, "a.md", notes.format("Staging", "Tests"))
    [copy] = [memory for memory in store.newest() if memory.content == "Staging: Use port 8080"]
    store.forget(copy.id, erase=True)
    bring_in(store, "a.md", notes.format("Staging", "Testing"))
    assert sorted(current(store)) == ["Staging: Restart daily", "Testing: Use port 8080"]
    bring_in(store, "a.md", notes.format("Stage", "Testing"))
    assert sorted(current(store)) == ["Stage: Restart daily", "Testing: Use port 8080"]


@pytest.mark.parametrize(
    ("first", "second"), [("Live", "QA"), ("Hosts", "Staging"), ("Prod", "Testing")]
)
def test_an_erased_line_stays_out_and_its_other_copy_keeps_its_pin_when_headings_change(
    store, first, second
):
    notes = "# {}\n- Use port 8080\n- Restart daily\n# {}\n- Use port 8080\n"
    bring_in(store, "a.md", notes.format("Prod", "Tests"))
    ids = {memory.content: memory.id for memory in store.newest()}
    store.update(ids["Tests: Use port 8080"], pinned=True)
    store.forget(ids["Prod: Use port 8080"], erase=True)
    assert bring_in(store, "a.md", notes.format(first, second))["erased"] == 1
    assert {memory.content: memory.pinned for memory in store.newest()} == {
        f"{first}: Restart daily": False,
        f"{second}: Use port 8080": True,
    }


def test_two_copies_of_an_erased_line_both_follow_their_renamed_headings(store):
    notes = "# A\n- Use port 8080\n- Restart daily\n# {}\n- Use port 8080\n# {}\n- Use port 8080\n"
    bring_in(store, "a.md", notes.format("Staging EU", "Staging US"))
    ids = {memory.content: memory.id for memory in store.newest()}
    store.update(ids["Staging US: Use port 8080"], pinned=True)
    store.forget(ids["A: Use port 8080"], erase=True)
    bring_in(store, "a.md", notes.format("Staging", "QA"))
    assert {memory.content: memory.pinned for memory in store.newest()} == {
        "A: Restart daily": False,
        "Staging: Use port 8080": False,
        "QA: Use port 8080": True,
    }


def test_a_rule_that_follows_a_struck_out_one_is_a_rule(store):
    bring_in(store, "a.md", "- ~~Never use pnpm.~~ We switched in May. Always use pnpm.")
    assert only(store, "pnpm")["rule"]


def test_a_decision_on_a_rule_passes_to_its_next_version(store):
    bring_in(store, "a.md", "- Never install with npm\n")
    store.update(only(store, "npm")["id"], rule=False)
    bring_in(store, "a.md", "- Never install with pnpm\n")
    assert only(store, "pnpm")["rule"] is False


@pytest.mark.parametrize("at_first", ["{folded}{rule}", "{rule}{folded}", "{rule}", "{folded}"])
def test_a_line_inside_and_outside_a_collapsed_section_has_two_memories(store, at_first):
    rule = "- Never deploy by hand\n\n"
    folded = f"<details>\n\n{rule}</details>\n\n"
    bring_in(store, "CLAUDE.md", at_first.format(rule=rule, folded=folded))
    report = bring_in(store, "CLAUDE.md", folded + rule)
    assert (report["updated"], report["hidden"]) == (0, 0)
    assert sorted(memory["rule"] for memory in held(store) if memory["active"]) == [False, True]
    assert bring_in(store, "CLAUDE.md", rule)["hidden"] == 1
    assert only(store, "deploy")["rule"] is True
