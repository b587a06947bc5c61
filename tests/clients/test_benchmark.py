"""The benchmarks of hooks can tell a hit from a miss."""

from benchmarks import hooks, match
from benchmarks.events import Event, Setting

TEXTS = ["The kraken deploy hangs", "The squid build fails", *(f"Gadget {n}" for n in range(20))]


def asking(prompt, *want, session=0):
    sent = {"hook_event_name": "UserPromptSubmit", "prompt": prompt}
    return Event(sent, session, frozenset(want), frozenset(want))


def setting(*events):
    return Setting([{"id": f"m{n}", "content": text} for n, text in enumerate(TEXTS)], list(events))


def test_the_figures_follow_what_the_hooks_give():
    events = asking("kraken deploy hangs", "m0"), asking("octopus", "m0"), asking("thanks")
    given = hooks.notes(setting(*events, asking("the squid build fails")), None)
    sets = {"cued": given[:1], "real": given, "foreign": given[1:3], "agent": given[:1]}
    assert hooks.figures(sets) == ["0%", "100%", "100%", "25%", "50%", "50%", "0%", "100%"]


def test_the_fit_learns_what_tells_the_answer_from_a_shared_word():
    events = [asking("kraken deploy hangs in the build", "m0", session=n) for n in range(10)]
    rows = list(match.rows("real", setting(*events), None))
    weights, held_out = match.fit(rows, ["base", "words"])
    assert weights["words"] > 0
    assert [chance > 0.5 for chance in held_out] == [row.memory == "m0" for row in rows]


def test_each_project_is_asked_for_its_own_rules_and_the_shared_ones():
    texts = [("Never push to main", None), ("Never skip a test", "a")]
    memories = [
        {"k": text, "content": text, "project": project, "standing": True}
        for text, project in texts
    ]
    crowd = [{"k": n, "content": f"Never open valve {n}", "project": "b"} for n in range(60)]
    missed = {"k": "quiet", "content": "Fridays are quiet", "project": "b", "standing": True}
    rest = {"category": "fact", "tags": [], "day": 1}
    reached = hooks.rules_in_briefs([memory | rest for memory in (*memories, *crowd, missed)])
    assert reached == {"a": [True, True], "b": [True, False]}
