"""The wording with which a text says that something has changed, or is being said again."""

from itertools import pairwise

_WORDS = frozenset(
    """now anymore henceforth since again instead old previous previously former formerly
    moved switched migrated replaced replaces upgraded downgraded changed renamed adopted rewritten
    updated raised lowered increased reduced reverted correction
    dropped removed deleted retired deprecated cancelled canceled stopped ended gone
    jetzt inzwischen umgestellt ersetzt ahora cambió maintenant désormais теперь
    现在 改为 改成 改用 不再 换成 迁移 升级 変更 移行""".split()  # noqa: SIM905
)
_WORD_PAIRS = frozenset(
    {("no", "longer"), ("any", "more"), ("from", "today"), ("nicht", "mehr"), ("ya", "no")}
)
_PAIR_ENDS = frozenset(second for _, second in _WORD_PAIRS)  # quicker to look for than pairs


def is_told(words: list[str]) -> bool:
    """`words` are in lower case, and those of an unspaced script are pairs of letters."""
    has_pair = not _PAIR_ENDS.isdisjoint(words) and not _WORD_PAIRS.isdisjoint(pairwise(words))
    return has_pair or not _WORDS.isdisjoint(words)
