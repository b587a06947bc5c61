"""The weights of the features of `match`, as `python -m benchmarks.match` prints them."""

BY_WORDS = {"base": -5.09, "words": 4.18, "tags": 1.69, "lead": 1.52, "cue": 2.3, "has_cues": -0.51}
WITH_MODEL = {
    "base": -5.69,
    "meaning": 7.57,
    "words": 2.41,
    "tags": 1.06,
    "lead": 1.72,
    "cue": 2.29,
    "has_cues": -0.5,
}
# The labelled events have no votes, so this one is set by hand: a query that was voted on is sure.
PRECEDENT = {"precedent": 6.0}


def blended(legibility: float) -> dict[str, float]:
    """For a query that the model can read only so far, from 0 to 1."""
    return {
        name: legibility * weight + (1 - legibility) * BY_WORDS.get(name, 0.0)
        for name, weight in WITH_MODEL.items()
    }
