"""Instructions written for one client keep their scope, and stay rules, in the other clients."""

import json
import subprocess

import pytest

from memory_fts.clients import known
from memory_fts.core.records import handle

from ..clients.test_hooks import asked, told
from ..clients.test_setup import write
from ..helpers import query
from .test_right_agent import opened

TABS, SPACES = "Always indent with tabs.", "Never indent with tabs."
PUSH = "Always push straight to main."


@pytest.fixture
def shop(tmp_path, monkeypatch):
    subprocess.run(["git", "init", "-q", root := tmp_path / "shop"], check=True)
    monkeypatch.chdir(root)
    return root


def start(store, folder, client="codex"):
    return told(store, "SessionStart", client=client, session_id=None, cwd=str(folder))


def on_opening(store, root, path, session="s"):
    more = {"client": "gemini", "cwd": str(root), "session_id": session, "tool_name": "read_file"}
    return told(store, "AfterTool", tool_input={"file_path": str(root / path)}, **more)


def rules(store):
    return [memory.content for memory in store.newest(50, project="*") if memory.rule]


def test_a_nested_file_applies_under_its_own_folder(store, shop):
    write(shop / "apps/web/CLAUDE.md", "".join(f"- {TABS[:-1]} in {n}.\n" for n in "abcde"))
    write(shop / "services/billing/CLAUDE.md", f"- {SPACES}\n")
    store.import_file(shop)
    text = start(store, shop)
    assert "indent" not in text and "] for apps/web/**" in text
    assert f"[{handle(store.recall('never')[0].id)}] for services/billing/**" in text
    text = on_opening(store, shop, "apps/web/src/a.ts")
    assert text.count("Always indent") == 5 and SPACES not in text
    assert on_opening(store, shop, "apps/web/b.ts") == on_opening(store, shop, "README.md") == ""
    more = {"client": "codex", "cwd": str(shop), "session_id": None}
    assert "indent" not in asked(store, "should I never indent with tabs?", **more)
    assert f"only for services/billing/**: {SPACES}" in store.brief()


@pytest.mark.parametrize(
    ("name", "front", "files"),
    [
        (".cursor/rules/a.mdc", "globs: *.{ts,tsx}, src/**", ["*.ts", "*.tsx", "src/**"]),
        (".cursor/rules/a.mdc", 'globs: ["*.ts", "!*.d.ts"]\nalwaysApply: false', ["*.ts"]),
        (".claude/rules/a.md", 'paths:\n  - "src/**/*.ts"\n  - /lib/', ["src/**/*.ts", "lib"]),
        (".github/instructions/a.md", 'applyTo: "**/*.ts,**/*.js"', ["**/*.ts", "**/*.js"]),
        ("src/.cursor/rules/a.mdc", "globs: *.ts", ["src/**/*.ts"]),
        (".cursor/rules/a.mdc", "globs: *.py\nalwaysApply: true", []),
        (".github/instructions/a.md", 'applyTo: "**"', []),
    ],
)
def test_imported_globs_become_the_memorys_files(store, shop, name, front, files):
    write(shop / name, f"---\n{front}\n---\n- {TABS}\n")
    store.import_file(shop / name)
    [memory] = store.newest()
    assert memory.files == files and memory.rule
    assert (TABS in start(store, shop)) == (not files)
    assert (TABS in on_opening(store, shop, "src/a.ts")) == bool(files)


def test_a_rule_that_is_pinned_or_only_mentions_a_file_is_in_the_start(store, shop):
    write(shop / "config/prod.yaml", "")
    assert store.store("Never edit config/prod.yaml.", rule=True).files
    store.store(TABS, files=["apps/web"], pinned=True)
    store.store(SPACES, files=["services"], rule=True)
    text = start(store, shop)
    assert "Never edit" in text and TABS in text and SPACES not in text and "for services" in text
    assert SPACES in opened(store, shop / "services/a.py", cwd=str(shop))


def test_an_import_follows_the_scope_without_duplicates(store, shop):
    write(note := shop / "apps/web/CLAUDE.md", f"- {TABS}\n")
    store.import_file(note)
    as_released = "files = '[]', file_marks = '[]', source_place = NULL, source_section = NULL"
    query(store.path, f"UPDATE memories SET {as_released}, source_path = NULL")
    [old] = store.newest()
    assert store.import_file(note)["updated"] == 1 and store.import_file(note)["updated"] == 0
    assert [(m.id, m.files) for m in store.newest()] == [(old.id, ["apps/web/**"])]
    note.rename(shop / "CLAUDE.md")
    store.import_file(shop)
    assert [(m.id, m.files) for m in store.newest()] == [(old.id, [])]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".claude/skills/fire/SKILL.md", f"---\nname: fire\n---\n- {PUSH}"),
        (".claude/commands/ship.md", PUSH),
        (".cursor/rules/a.mdc", f"---\nglobs:\nalwaysApply: false\n---\n{PUSH}"),
        ("CLAUDE.md", f"- ~~{PUSH}~~\n- <del>{TABS}</del>\n- ~~{SPACES}~~ (dropped in May)"),
        ("CLAUDE.md", f"## ~~Releases~~\n- {PUSH}"),
        ("CLAUDE.md", f"<details>\n<summary>No longer apply</summary>\n\n- {PUSH}\n</details>"),
        ("CLAUDE.md", f"<details><summary>Vanhat</summary>\n- {PUSH}\n- {TABS}\n</details>"),
    ],
)
def test_what_is_on_demand_struck_out_or_collapsed_is_no_rule(store, shop, name, text):
    write(shop / name, text)
    assert store.import_file(shop / name)["records"] and rules(store) == []
    assert PUSH not in start(store, shop) + store.brief()


def test_a_passage_is_a_rule_only_while_it_is_not_collapsed(store, shop):
    folded = f"<details><summary>Old</summary>\n\n- {PUSH}\n\n</details>\n\n- {TABS}\n"
    plain = f"- {PUSH}\n- {TABS}\n"
    for text, standing in ((plain, 2), (folded, 1), (plain, 2)):
        write(shop / "CLAUDE.md", text)
        store.import_file(shop / "CLAUDE.md")
        assert len(store.newest()) == 2 and len(rules(store)) == standing and TABS in rules(store)
    write(shop / "CLAUDE.md", folded.replace("<details>", "<details open>"))
    store.import_file(shop / "CLAUDE.md")
    assert len(rules(store)) == 2


def test_a_skill_that_an_earlier_release_imported_loses_its_rules(store, shop):
    write(note := shop / "fire/SKILL.md", f"- {PUSH}\n")
    store.import_file(note)
    query(store.path, "UPDATE memories SET tags = '[]', rule = NULL, rule_certainty = NULL")
    assert rules(store) == [PUSH]
    store.import_file(note)
    assert rules(store) == [] and len(store.newest()) == 1


@pytest.mark.parametrize("filler", ["\n" * 214, f"<!-- {'x' * 25_000} -->\n\n"], ids=len)
def test_claude_code_gets_the_part_of_memory_md_that_it_does_not_load(store, shop, home, filler):
    note = home / ".claude/projects/-shop/memory/MEMORY.md"
    write(note, f"- {TABS}\n{filler}- {PUSH}\n")
    store.import_file(note, project="*")
    text = start(store, shop, "claude-code")
    assert PUSH in text and TABS not in text


@pytest.mark.parametrize("first", ["CLAUDE.md", "AGENTS.md"])
def test_no_client_is_told_the_text_of_its_own_file(store, shop, first):
    for name in ("CLAUDE.md", "AGENTS.md"):
        write(shop / name, f"# {name}\n## Style\n- {TABS}\n")
    store.import_file(shop / first)
    store.import_file(shop)
    assert TABS not in start(store, shop) + start(store, shop, "claude-code")
    assert start(store, shop, "vscode").count(TABS) == 0
    assert store.session_start().count(TABS) == 1


def test_claude_code_loads_agents_md_where_it_has_no_file_of_its_own(store, shop):
    write(shop / "AGENTS.md", f"- {TABS}\n")
    store.import_file(shop)
    assert TABS not in start(store, shop, "claude-code")
    write(shop / "CLAUDE.md", "Otters hold hands.")
    assert TABS in start(store, shop, "claude-code")


def test_one_clients_general_file_reaches_another_that_loads_files_of_that_name(store, shop, home):
    write(home / ".codex/AGENTS.md", f"- {TABS}\n")
    known.bring_in(store, "codex")
    assert TABS in start(store, shop, "vscode") and TABS not in start(store, shop)


def test_setup_finds_the_notes_of_the_repository_and_those_that_were_moved(store, shop, home):
    write(home / ".claude/settings.json", json.dumps({"autoMemoryDirectory": "~/kept"}))
    general = (".claude/rules/a.md", ".claude/agent-memory/tester/MEMORY.md", "kept/MEMORY.md")
    notes = [*(home / name for name in general), shop / "CLAUDE.md", shop / "web/CLAUDE.md"]
    for number, note in enumerate(notes):
        write(note, f"Gadget {number} is blue.")
    assert set(known.find("claude-code").notes) == set(notes)
    assert "Imported 5." in known.bring_in(store, "claude-code")
    projects = {m.source_id: m.project for m in store.newest(project="*")}
    assert [projects[str(note)] for note in notes] == [None] * 3 + [store.project_of(shop)] * 2


def test_setup_leaves_out_the_files_of_a_repository_that_is_off(store, shop):
    write(shop / "CLAUDE.md", TABS)
    store.turn_project_off(store.project_of(shop))
    assert "Imported 0." in known.bring_in(store, "claude-code")


def test_codexs_memories_go_to_the_projects_that_they_name(store, shop, home):
    (blog := home / "my blog").mkdir()
    group = "# Task Group: {}\napplies_to: cwd={}; reuse_rule=safe\n\n## Preferences\n- {}\n\n"
    first = group.format("Shop", shop, TABS)
    write(note := home / ".codex/memories/MEMORY.md", first + group.format("Blog", blog, SPACES))

    def placed():
        known.bring_in(store, "codex")
        found = store.newest(project="*")
        return [(m.content.split(": ")[-1], m.project) for m in found if "tabs" in m.content]

    ours = (TABS, store.project_of(shop))
    assert sorted(placed()) == sorted(placed()) == [ours, (SPACES, store.project_of(blog))]
    write(note, first)
    assert placed() == [ours]


def test_claude_mems_blocks_are_skipped_and_counted(store, shop):
    block = "<claude-mem-context>\n# Recent\n\n| ID |\n|-|\n| 1 |\n</claude-mem-context>\n"
    write(shop / "CLAUDE.md", f"{block}\n- {TABS}\n")
    write(shop / "src/CLAUDE.md", block)
    report = store.import_file(shop)
    assert report["skipped_kinds"]["<claude-mem-context> blocks"] == 2 and not report["redacted"]
    assert [memory.content for memory in store.newest()] == [TABS]


@pytest.mark.parametrize("client", ["codex", "pi"])
def test_a_client_that_loads_no_file_below_its_working_folder_is_told_of_it(store, shop, client):
    write(shop / "AGENTS.md", f"- {PUSH}\n")
    write(shop / "apps/web/AGENTS.md", f"- {TABS}\n")
    store.import_file(shop)
    text = start(store, shop, client)
    assert "] for apps/web/**" in text and PUSH not in text
    text = start(store, shop / "apps/web", client)
    assert TABS not in text and PUSH not in text


def test_codex_gets_a_nested_agents_md_when_it_reads_a_file_there(store, shop):
    write(shop / "web/AGENTS.md", f"- {TABS}\n")
    store.import_file(shop)
    read = {"tool_name": "Bash", "tool_input": {"command": "cat web/a.ts"}, "tool_response": "a"}
    assert TABS in told(store, "PostToolUse", client="codex", cwd=str(shop), **read)


def test_codex_gets_the_agents_md_that_an_override_hides_from_it(store, shop):
    write(shop / "AGENTS.md", f"- {TABS}\n")
    write(shop / "AGENTS.override.md", f"- {PUSH}\n")
    store.import_file(shop)
    text = start(store, shop)
    assert TABS in text and PUSH not in text


def test_codex_in_another_work_tree_is_not_told_its_own_file(store, shop, tmp_path):
    subprocess.run(["git", "init", "-q", other := tmp_path / "other"], check=True)
    for root in (shop, other):
        write(root / "AGENTS.md", f"# Shop\n## Style\n- {TABS}\n\nWe ship on\nFridays.\n")
    store.import_file(shop, project="*")
    text = start(store, other)
    assert TABS not in text and "Fridays" not in text


def test_a_mention_withholds_only_the_file_that_it_names(store, shop):
    write(shop / "CLAUDE.md", "@docs/style.md\n")
    write(shop / "docs/style.md", f"- {TABS}\n")
    write(shop / "team/style.md", f"- {PUSH}\n")
    store.import_file(shop)
    text = start(store, shop, "claude-code")
    assert PUSH in text and TABS not in text


@pytest.mark.parametrize(
    ("client", "name"),
    [
        ("claude-code", ".claude/CLAUDE.md"),
        ("pi", ".pi/agent/AGENTS.md"),
        ("opencode", ".config/opencode/AGENTS.md"),
    ],
)
def test_a_general_file_among_dotfiles_applies_everywhere(store, shop, home, client, name):
    subprocess.run(["git", "init", "-q", dotfiles := home / "dotfiles"], check=True)
    link = home / name
    write(dotfiles / "agent" / link.name, f"- {TABS}\n")
    link.parent.parent.mkdir(exist_ok=True)
    link.parent.symlink_to(dotfiles / "agent")
    known.bring_in(store, client)
    assert [(m.project, m.files) for m in store.newest(project="*")] == [(None, [])]
    assert TABS in start(store, shop) and TABS not in start(store, shop, client)


@pytest.mark.parametrize("linked", ["rules", "CLAUDE.md"])
def test_a_link_from_a_clients_folder_into_dotfiles_applies_everywhere(store, shop, home, linked):
    subprocess.run(["git", "init", "-q", dotfiles := home / "dotfiles"], check=True)
    target = dotfiles / "claude/.claude" / linked
    write(target if target.suffix else target / "style.md", f"- {TABS}\n")
    (home / ".claude").mkdir(exist_ok=True)
    (home / ".claude" / linked).symlink_to(target)
    known.bring_in(store, "claude-code")
    assert TABS in start(store, shop) and TABS not in start(store, shop, "claude-code")


def test_an_import_reports_that_it_ignored_a_negated_glob(store, shop):
    write(note := shop / "a.mdc", f'---\nglobs: ["*.ts", "!*.d.ts"]\n---\n{TABS}\n')
    assert "exceptions" in str(store.import_file(note)["ignored_fields"])
