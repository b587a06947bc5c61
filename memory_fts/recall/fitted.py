"""The weights of the features of `match`, as `python -m benchmarks.match` prints them."""

BY_WORDS = {"base": -4.8, "words": 3.59, "tags": 1.63, "lead": 1.65, "cue": 2.33, "has_cues": -0.4}
WITH_MODEL = {
    "base": -5.4,
    "meaning": 6.17,
    "words": 2.5,
    "tags": 1.01,
    "lead": 1.71,
    "cue": 2.25,
    "has_cues": -0.4,
}
# The labelled events have no votes, so this one is set by hand: a query that was voted on is sure.
PRECEDENT = {"precedent": 6.0}


def blended(legibility: float) -> dict[str, float]:
    """For a query that the model can read only so far, from 0 to 1."""
    return {
        name: legibility * weight + (1 - legibility) * BY_WORDS.get(name, 0.0)
        for name, weight in WITH_MODEL.items()
    }
