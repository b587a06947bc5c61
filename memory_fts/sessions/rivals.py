"""Finds the rules of a brief that a later memory may contradict.

Such a pair is only dated and put in order, which does no harm if both hold. So this asks for much
less evidence than the mark "maybe outdated by" does.
"""

from collections import defaultdict

from ..memories import origins, standing
from ..memories.ownership import Owner
from ..model.records import Hit, Memory
from ..text import change, languages, spelling

_COMPARED_LENGTH = 300
_SHORT_RULE = 12  # words
_COMMON = 5  # a word in more memories than this is no single rule's subject
_OF_ANY_RULE = change.NEGATIONS | frozenset(
    """always must should use uses using used user want wants prefer prefers like likes
    run keep make ask now longer instead please""".split()  # noqa: SIM905
)


def said_at(memory: Memory) -> str:
    return max(memory.created_at, memory.refreshed_at or "")


def later_first(hits: list[Hit], most: int, owner: Owner) -> list[Hit]:
    """The hits, where each of the first `most` follows its later rival and names it in `newer`."""
    words = {hit.id: _words(hit.content) for hit in hits}
    general = _OF_ANY_RULE | languages.stop_words(languages.ENGLISH)
    alike: dict[object, list[Hit]] = defaultdict(list)
    subjects = {name: _subjects(its_words, general) for name, its_words in words.items()}
    keys = {name: {*subjects[name], *_frames(words[name], general)} for name in words}
    for hit in hits:
        for key in keys[hit.id]:
            alike[key].append(hit)

    def may_contradict(new: Hit, old: Hit, shared: object) -> bool:
        differs = _differ(words[new.id], words[old.id], shared)
        is_rival = differs or _name_other_means(subjects[new.id], subjects[old.id])
        return change.is_told(words[new.id]) or (is_rival and standing.holds(new))

    for old in hits[:most]:
        if not (old.pinned or standing.holds(old)):
            continue
        rivals = [
            new
            for key in keys[old.id]
            if len(alike[key]) <= _COMMON
            for new in alike[key]
            if _may_overrule(new, old, owner) and may_contradict(new, old, key)
        ]
        old.newer = max(rivals, key=lambda new: (said_at(new), new.id)).id if rivals else None
    by_id = {hit.id: hit for hit in hits}
    ordered: dict[str, Hit] = {}
    for hit in hits:
        chain = [hit]
        while chain[0].newer:
            chain.insert(0, by_id[chain[0].newer])
        ordered |= {one.id: one for one in chain}
    return list(ordered.values())


def _words(text: str) -> list[str]:
    return spelling.words(spelling.fold(text[:_COMPARED_LENGTH]).lower())


def _is_subject(word: str, general: frozenset[str]) -> bool:
    return word not in general and len(word) > 1


def _subjects(words: list[str], general: frozenset[str]) -> set[str]:
    return set(spelling.stems(" ".join(w for w in words if _is_subject(w, general))))


def _frames(words: list[str], general: frozenset[str]) -> set[object]:
    """A short rule with a gap for each of its subjects in turn."""
    short = words if 1 < len(words) <= _SHORT_RULE else []
    gaps = (n for n, word in enumerate(short) if _is_subject(word, general))
    return {(*short[:n], None, *short[n + 1 :]) for n in gaps}


def _name_other_means(new: set[str], old: set[str]) -> bool:
    """As "use yarn to install packages" and "prefers bun for installing packages" do."""
    return len(new & old) > 1 and len(new - old) == len(old - new) == 1


def _differ(new: list[str], old: list[str], shared: object) -> bool:
    """One forbids what the other names, or the same sentence names something else."""
    if isinstance(shared, str):
        return change.NEGATIONS.isdisjoint(new) != change.NEGATIONS.isdisjoint(old)
    return new != old


def _may_overrule(new: Hit, old: Hit, owner: Owner) -> bool:
    """Another's words, an import or a line of the same file never go before the user's own."""
    return (
        said_at(new) > said_at(old)
        and not (origins.is_outside(new) or standing.is_doubtful(new))
        and origins.is_colleagues(new, owner) <= origins.is_colleagues(old, owner)
        and origins.is_imported(new) <= origins.is_imported(old)
        and not (new.source_type == "document" and new.source_id == old.source_id)
    )
