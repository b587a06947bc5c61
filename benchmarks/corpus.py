"""Generates the memories and queries for timing recall. The same seed gives the same ones."""

import json
import random
import re
import time
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import accumulate, islice
from pathlib import Path
from typing import Any

from memory_fts.core import times
from memory_fts.text import languages

Writer = Callable[[random.Random], str]  # gives the text of one memory
Query = dict[str, Any]  # the arguments of a recall

KINDS = (
    "keywords",
    "question",
    "common word",
    "common words",
    "trace",
    "rare filter",
    "empty",
    "empty, filtered",
    "empty, until",
)
RARE_CATEGORY = "identity"
_CATEGORIES = {"fact": 400, "lesson": 250, "operational": 200, "strategy": 99, "preference": 50}
_CATEGORIES[RARE_CATEGORY] = 1  # in 1,000
_TAGS = [f"topic{number}" for number in range(50)]
_SPEAKERS = ("User", "Assistant")
_TURNS = 30
_YEARS = 2
_VERY_COMMON = 20
_STOP_WORDS = languages.stop_words(languages.ENGLISH)
_COMMONEST = "the of and to a in is that it for was on with as be at by this from or an not are"


def _zipf(count: int) -> list[float]:
    return list(accumulate(1 / (rank + 2.7) for rank in range(count)))


def seeded(seed: int) -> Writer:
    """Return a writer of invented words with Zipf's frequencies.

    Every fourth of the commonest words is not a stop word, like "user" or "error" in an agent's
    store.
    """
    rng = random.Random(seed)
    syllables = [start + vowel for start in "bdfgklmnprstvz" for vowel in "aiou"]
    invented = ("".join(rng.choices(syllables, k=rng.randint(2, 4))) for _ in range(200_000))
    words = [word for word in dict.fromkeys(invented) if word not in _STOP_WORDS][:100_000]
    for place, word in enumerate(_COMMONEST.split()):
        words.insert(place + place // 3, word)
    weights = _zipf(len(words))

    def write(rng: random.Random) -> str:
        length = min(4 + int(rng.lognormvariate(2.8, 0.6)), 300)
        return " ".join(rng.choices(words, cum_weights=weights, k=length)).capitalize() + "."

    return write


def chinese(seed: int) -> Writer:
    """Return a writer of invented words of one to three Han characters, without spaces."""
    rng = random.Random(seed)
    letters = [chr(code) for code in rng.sample(range(0x4E00, 0x9FA5), 3_500)]
    by_letter, by_word = _zipf(len(letters)), _zipf(50_000)
    words = [
        "".join(rng.choices(letters, cum_weights=by_letter, k=rng.choice((1, 2, 2, 2, 3))))
        for _ in by_word
    ]
    return lambda rng: "，".join(
        "".join(rng.choices(words, cum_weights=by_word, k=rng.randint(3, 9))) for _ in range(3)
    )


def prose(path: Path) -> Writer:
    """Return a writer that joins two lines of a text file, or two glosses of a WordNet folder."""
    if path.is_dir():
        parts = (file.read_text(encoding="latin-1") for file in sorted(path.glob("data.*")))
        lines = [line.partition(" | ")[2] for part in parts for line in part.splitlines()]
    else:
        lines = path.read_text(encoding="utf-8", errors="replace").splitlines()
    lines = [line.strip()[:2_000] for line in lines if line.strip()]
    if not lines:
        raise ValueError(f"{path} holds no text.")
    return lambda rng: ". ".join(rng.choices(lines, k=2))


def memories(write: Writer, size: int, seed: int, now: float, *, talk: bool) -> Iterator[str]:
    """Yield memories as JSON Lines, dated over the last years. With `talk` they are turns."""
    rng = random.Random(seed)
    categories = [name for name, share in _CATEGORIES.items() for _ in range(share)]
    for number in range(size):
        memory = {
            "content": write(rng),
            "category": rng.choice(categories),
            "tags": rng.sample(_TAGS, rng.choice((0, 0, 1, 2))),
            "confidence": rng.randint(5, 10) / 10,
            "source_trust": rng.randint(5, 10) / 10,
            "created_at": times.to_text(now - _YEARS * 365 * times.DAY * (1 - number / size)),
        }
        if talk:
            memory["content"] = f"{_SPEAKERS[number % 2]}: {memory['content']}"
            memory |= {"source_type": "conversation", "source_id": f"talk-{number // _TURNS}"}
        yield json.dumps(memory, ensure_ascii=False) + "\n"


def _words(text: str) -> list[str]:
    """Split a text into words, taking Han characters two at a time."""
    return re.findall(r"[\u3400-\u9fff]{2}|[^\W\d_]{2,}", text.lower())


def _keywords(text: str) -> list[str]:
    return [word for word in dict.fromkeys(_words(text)) if word not in _STOP_WORDS]


def some_keywords(text: str, rng: random.Random) -> str:
    own = _keywords(text)
    return " ".join(rng.sample(own, min(rng.randint(2, 6), len(own))))


def queries(texts: list[str], count: int, seed: int) -> dict[str, list[Query]]:
    """Make queries of each kind from a sample of the stored texts. Only empty queries repeat."""
    rng = random.Random(seed)
    texts = [text for text in texts if _keywords(text)]
    frequencies = Counter(word for text in texts for word in _keywords(text))
    common = [word for word, _ in frequencies.most_common(_VERY_COMMON)]

    def word() -> str:
        return rng.choice(_keywords(rng.choice(texts)))

    def keywords() -> str:
        """Draw keywords from one memory half of the time, and otherwise from several."""
        if rng.random() < 0.5:
            return some_keywords(rng.choice(texts), rng)
        return " ".join(word() for _ in range(rng.randint(2, 6)))

    def question() -> str:
        words = _words(rng.choice(texts))
        start = rng.randrange(max(len(words) - 8, 1))
        if not words[0].isascii():
            return "".join(words[start : start + 5])
        return f"What about {' '.join(words[start : start + 8])}?"

    def trace() -> str:
        frames = (
            f'  File "/srv/{word()}/{word()}.py", line {rng.randint(1, 999)}, in {word()}_{word()}'
            f"\n    return self.{word()}({word()})"
            for _ in range(99)
        )
        return "\n".join(["Traceback (most recent call last):", *frames, f"KeyError: {word()}"])

    def past_day() -> str:
        return times.to_text(time.time() - rng.uniform(0, _YEARS * 365) * times.DAY)

    makers: dict[str, Callable[[], Query]] = {
        "keywords": lambda: {"query": keywords()},
        "question": lambda: {"query": question()},
        "common word": lambda: {"query": rng.choice(common)},
        "common words": lambda: {"query": " ".join(rng.sample(common[:12], min(3, len(common))))},
        "trace": lambda: {"query": trace()},
        "rare filter": lambda: {"query": keywords(), "category": RARE_CATEGORY},
        "empty": lambda: {"query": ""},
        "empty, filtered": lambda: rng.choice(
            ({"query": "", "category": RARE_CATEGORY}, {"query": "", "tags": [rng.choice(_TAGS)]})
        ),
        "empty, until": lambda: {"query": "", "until": past_day()},
    }
    # These kinds take the baseline up to seconds each, so their count is divided by these numbers.
    fewer = {"trace": 50, "common word": 10, "common words": 20, "question": 20, "rare filter": 5}
    asked: set[frozenset[str]] = set()

    def is_new(query: Query) -> bool:
        words = frozenset(query["query"].split())
        is_repeat = bool(words) and words in asked
        asked.add(words)
        return not is_repeat

    def draw(kind: str) -> list[Query]:
        wanted = max(count // fewer.get(kind, 1), 2)
        # A small sample may not yield enough distinct queries, so the number of tries is limited.
        return list(islice(filter(is_new, (makers[kind]() for _ in range(50 * wanted))), wanted))

    return {kind: draw(kind) for kind in KINDS}
