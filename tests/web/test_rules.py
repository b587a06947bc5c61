"""The page records what is typed as the user's, and shows and sets whether a memory is a rule."""

from ..hooks.test_brief import contents
from ..hooks.test_rules import FRIDAYS, STATUS, TELEMETRY


def test_rules_are_added_as_the_users_and_corrected_with_one_field(store, tab):
    def add(text, **more):
        return tab.open("edit").press("Save", content=text, **more)

    def rule_badges():
        return tab.texts("span[@class='badge good']").count("rule")

    guess = store.store("Never deploy without the VPN", "preference")
    assert "Stored on purpose" in add(FRIDAYS, rule="true").text() and rule_badges() == 1
    assert "already stored" in add(f"**{FRIDAYS.lower()}**.").notice
    assert f"(from the user): {FRIDAYS}" in store.brief().splitlines()[0]

    assert add(STATUS).follow("Edit").find("input[@name='rule'][@checked]")
    tab.press("Save", rule=[])
    assert rule_badges() == 0
    assert contents(store.brief(rules_only=True)) == [FRIDAYS, guess.content]
    tab.press("Pin")
    assert contents(store.brief())[0] == STATUS

    outside = store.store(TELEMETRY, source_type="observation", source_id="docs.acme.nl/x")
    assert "outside text from docs.acme.nl" in tab.open(f"memory?id={outside.id}").text()
    assert rule_badges() == 0
    tab.open("")
    assert rule_badges() == 2
