"""The benchmark of hooks can tell a hit from a miss."""

from benchmarks import hooks


def test_the_figures_follow_what_the_hooks_give():
    texts = ["Never push to main", "The kraken deploy hangs", *(f"Gadget {n}" for n in range(20))]
    shared = {"category": "fact", "tags": [], "project": "shop", "day": 0}
    data = {
        "memories": [
            shared | {"k": n, "content": text, "standing": n == 0} for n, text in enumerate(texts)
        ],
        "queries": [
            {"q": "kraken deploy hangs", "want": [1], "kind": "keyword"},
            {"q": "squid", "want": [1], "kind": "paraphrase"},
            {"q": "thanks", "want": [], "kind": "chatter"},
            {"q": "the kraken deploy hangs", "want": [], "kind": "unrelated"},
        ],
    }
    figures = hooks.measure(data, None, None, 0)["by words"]
    assert [figure.split()[0] for figure in figures.values()] == [
        "100%",
        "100%",
        "50%",
        "100%",
        "0%",
    ]
