"""A session that starts in a folder has its rules, even if other folders have the same ones."""

from ..clients.test_setup import write
from .test_scopes import SPACES, TABS, on_opening, shop, start  # noqa: F401


def test_a_session_that_starts_in_a_folder_gets_its_rules(store, shop):  # noqa: F811
    write(shop / "apps/web/CLAUDE.md", f"- {TABS}\n")
    write(shop / "services/CLAUDE.md", f"- {SPACES}\n")
    store.import_file(shop)
    text = start(store, shop / "apps/web")
    assert TABS in text and SPACES not in text


def test_a_rule_repeated_in_several_folders_applies_in_each(store, shop):  # noqa: F811
    for name in ("a/CLAUDE.md", "b/CLAUDE.md", "c/SKILL.md", "CLAUDE.md"):
        write(shop / name, f"- {TABS}\n")
        assert store.import_file(shop)["imported"] == 1
    assert TABS in start(store, shop) and TABS in on_opening(store, shop, "b/x.py")


def test_no_rule_for_a_file_is_dropped_in_silence(store, shop):  # noqa: F811
    write(shop / "a/CLAUDE.md", "".join(f"- Never use gadget {n} here.\n" for n in range(60)))
    store.import_file(shop)
    assert on_opening(store, shop, "a/x.py").count("Never use") == 60
