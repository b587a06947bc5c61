"""Guesses a query's language, lists a word's other forms, and segments unspaced scripts."""

import re

from . import wordlists
from .wordlists import ENGLISH as ENGLISH

_SHORTEST_BASE = 3
_SHORTEST_STEM = 4
_USUAL_STEM = 5
_LONG_STEM = 7

_STOP_WORDS = {code: frozenset(words.split()) for code, words in wordlists.STOP_WORDS.items()}
_EVERYDAY = frozenset(wordlists.EVERYDAY.split())
_FORMS = {form: group.split() for group in wordlists.IRREGULAR.split("|") for form in group.split()}


def stop_words(language: str) -> frozenset[str]:
    return _STOP_WORDS[language]


def is_everyday(word: str) -> bool:
    """Tell whether an English word suits any topic, as "good" and "way" do."""
    return word.lower() in _EVERYDAY


def guess(words: list[str]) -> str | None:
    """Guess the language of these words from the stop words among them. English is the default.

    Return None if their letters suggest another language, but it cannot be identified.
    """
    lowered = set(map(str.lower, words))
    foreign_letters = not all(map(str.isascii, lowered))
    votes = {language: len(lowered & known) for language, known in _STOP_WORDS.items()}
    best = max(votes, key=lambda language: votes[language])
    # One stop word, such as "die" or "com", may be a keyword, and a long trace has several by
    # chance. So the threshold is two, and grows with the query.
    if best != ENGLISH and votes[best] + foreign_letters >= max(2, len(lowered) / 20):
        return best
    return None if foreign_letters and not votes[ENGLISH] else ENGLISH


def forms(word: str) -> list[str]:
    """List the irregular English forms of a word, or [] if it is regular."""
    return _FORMS.get(word.lower()) or _FORMS.get(word.lower().removesuffix("s"), [])


def stems(word: str) -> list[str]:
    """Guess a word's stems by cutting off its end, so that a prefix search finds other forms."""
    if len(word) < _SHORTEST_STEM or any(letter.isdigit() for letter in word):
        return []
    if "\u0900" <= word[0] <= "\u097f":  # Hindi inflects by its last vowel sign
        return [re.sub("(?<=...)[\u0901\u0902\u093c\u093e-\u094c]+$", "", word[:30])[:6]]
    usual = word[: max(_SHORTEST_STEM, min(len(word) - 1, _USUAL_STEM))]
    return [usual, word[:_LONG_STEM]] if len(word) >= _LONG_STEM + 2 else [usual]


def without_clitics(word: str, language: str | None) -> str:
    """Remove the part that an apostrophe joins to a word, as in Anna's, l'homme, Ankara'da."""
    if language == ENGLISH:
        return word.removesuffix("'s")
    return re.sub(r"^(?:\w|qu)'(?=\w\w)|(?<=\w\w)'[^\W\dA-Z]+$", "", word)


def turkish_roots(word: str) -> list[str]:
    """List the word without each possible Turkish ending, for when its language is unknown."""
    word = word.lower()
    cuts = range(len(word) - 2, _SHORTEST_STEM - 1, -1)
    return [word[:cut] for cut in cuts if re.fullmatch(wordlists.TURKISH_ENDING, word[cut:])]


def with_umlauts(word: str) -> str:
    """Restore the umlauts of a German word that was typed with ae, oe or ue."""
    return re.sub("[aou]e", lambda pair: wordlists.UMLAUTS[pair[0]], word)


def without_umlauts(word: str) -> list[str]:
    plain = word.lower().translate(wordlists.SPELLED_UMLAUTS)
    return [] if plain == word.lower() else [plain]


def with_prefixes(word: str) -> list[str]:
    """List an Arabic or Hebrew word with and without its attached articles and prepositions."""
    for letters, (prefixes, removable) in wordlists.JOINED_PREFIXES.items():
        if re.match(letters, word):
            bare = [word.removeprefix(prefix) for prefix in removable.split()]
            bases = dict.fromkeys([word, *(base for base in bare if len(base) >= _SHORTEST_BASE)])
            return [prefix + base for base in bases for prefix in ("", *prefixes.split())]
    return []


def segments(run: str) -> list[str]:
    """Split a run of an unspaced script into single-script parts, without its function words."""
    found = []
    for part in re.findall("[ぁ-ゟ]+|[ァ-ヿ]+|[가-힣]+|[^ぁ-ヿ가-힣]+", run):
        if "ぁ" <= part[0] <= "ゟ":
            core = re.sub(wordlists.JAPANESE_EDGE, "", part[:100])
            # A few hiragana after another script are a grammatical ending, and are dropped.
            if len(core) > (1 if run.startswith(part) else 2):
                found.append(core)
            elif part == run:
                found.append(part)
        elif "가" <= part[0] <= "힣":
            if not re.match(wordlists.KOREAN_QUESTION, part):
                found.append(re.sub(wordlists.KOREAN_PARTICLE, "", part))
        elif len(part) <= 2 and part == run:
            found.append(part)
        else:
            for piece in re.split(wordlists.CHINESE_AND_THAI, part):
                # A function word at the edge may be half of a longer word, so the whole piece is
                # kept too.
                core = re.sub(wordlists.CHINESE_EDGE, "", piece)
                if len(piece) > 1:
                    found.append(piece)
                if len(core) == 1 and core != "何":
                    found.append(core)
    return found
