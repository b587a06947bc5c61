"""The wording with which a text says that something has changed, or is being said again."""

import re

_WORDS = frozenset(
    """now anymore henceforth since again instead old previous previously former formerly
    moved switched migrated replaced replaces upgraded downgraded changed renamed adopted rewritten
    updated raised lowered increased reduced reverted correction
    dropped removed deleted retired deprecated cancelled canceled stopped ended gone
    jetzt inzwischen umgestellt ersetzt ahora cambió maintenant désormais теперь""".split()  # noqa: SIM905
)
_PHRASES = ("no longer", "any more", " used to be", "from today", "nicht mehr")
_UNSPACED = ("现在", "改为", "改成", "改用", "不再", "换成", "迁移到", "升级到", "変更", "移行")
_WORD = re.compile(r"\w+")


def is_told(text: str) -> bool:
    text = text.lower()
    phrases = _PHRASES if text.isascii() else _PHRASES + _UNSPACED
    return any(map(text.__contains__, phrases)) or not _WORDS.isdisjoint(_WORD.findall(text))
