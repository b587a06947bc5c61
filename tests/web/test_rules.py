"""The page records what is typed as the user's, and shows and sets whether a memory is a rule."""

from urllib.parse import urljoin

from playwright.sync_api import expect

from ..hooks.test_brief import contents
from ..hooks.test_rules import FRIDAYS, STATUS, TELEMETRY
from .test_memories import press


def test_rules_are_added_as_the_users_and_corrected_with_one_field(store, page):
    def add(text, is_rule=False):
        page.goto(urljoin(page.url, "edit"))
        page.get_by_label("Text", exact=True).fill(text)
        page.get_by_label("Rule:").set_checked(is_rule)
        press(page, "Save")

    badge = page.locator(".badge").get_by_text("rule", exact=True)
    guess = store.store("Never deploy without the VPN", "preference")
    add(FRIDAYS, is_rule=True)
    expect(badge).to_be_visible()
    expect(page.get_by_text("Stored on purpose")).to_be_visible()
    add(f"**{FRIDAYS.lower()}**.")
    expect(page.get_by_role("status")).to_contain_text("already stored")
    assert f"(from the user): {FRIDAYS}" in store.brief().splitlines()[0]

    add(STATUS)
    press(page, "Edit", "link")
    expect(page.get_by_label("Rule:")).to_be_checked()
    page.get_by_label("Rule:").uncheck()
    press(page, "Save")
    expect(badge).to_have_count(0)
    assert contents(store.brief(rules_only=True)) == [FRIDAYS, guess.content]
    press(page, "Pin")
    assert contents(store.brief())[0] == STATUS

    outside = store.store(TELEMETRY, source_type="observation", source_id="docs.acme.nl/x")
    page.goto(urljoin(page.url, f"memory?id={outside.id}"))
    expect(page.get_by_text("outside text from docs.acme.nl")).to_be_visible()
    expect(badge).to_have_count(0)
    page.goto(urljoin(page.url, "."))
    expect(badge).to_have_count(2)
