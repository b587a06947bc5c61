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
# The labelled events have no votes, so this weight is set by hand. It is high because a memory that
# was voted useful for a query is sure to bear on that query.
_PRECEDENT = {"precedent": 6.0}


def blended(language_coverage: float) -> dict[str, float]:
    """Interpolate from `BY_WORDS` to `WITH_MODEL` by the query's language coverage, from 0 to 1."""
    return _PRECEDENT | {
        name: language_coverage * weight + (1 - language_coverage) * BY_WORDS.get(name, 0.0)
        for name, weight in WITH_MODEL.items()
    }
