"""The wording with which a text says that something has changed, or is being said again.

Words are in lower case, and those of an unspaced script are pairs of letters.
"""

import re
from collections.abc import Set
from itertools import pairwise

# These say that something has ended. The others may as well introduce an addition.
_ENDING = frozenset(
    """anymore formerly moved switched migrated replaced replaces upgraded downgraded renamed
    rewritten reverted correction dropped removed deleted retired deprecated cancelled canceled
    stopped ended gone umgestellt ersetzt verschoben 改到 変わ 改为 改成 改用 不再 换成 迁移 搬到
    搬去 搬家 移行""".split()  # noqa: SIM905
)
_WORDS = _ENDING | frozenset(
    """now henceforth since again instead old previous previously former changed adopted updated
    raised lowered increased reduced jetzt inzwischen ahora cambió maintenant désormais теперь
    现在 升级 変更""".split()  # noqa: SIM905
)
_ENDING_PAIRS = {"longer": "no", "more": "any", "today": "from", "mehr": "nicht", "no": "ya"}

# The t is that of "can't" and "won't".
NEGATIONS = frozenset(
    {"not", "never", "no", "don", "dont", "t", "cannot", "avoid", "stop", "nicht", "kein"}
)
_NEGATING_SIGNS = frozenset("不没沒别勿")
_ADDING = frozenset({"also", "additionally", "addition", "auch", "también", "aussi"})

# A clause that names what is given up holds one of these, which are quicker to look for.
_REJECTING = frozenset(
    {"longer", "instead", "rather", "not", "stop", "stopped", "dropped", "replaced", "replaces"}
    | {"switched", "moved", "migrated", "不再"}
)
_REJECTED = re.compile(
    r"(?:\b(?:no longer|instead of|rather than|stop(?:ped)? using|dropped|replace[ds]"
    r"|(?:switched|moved|migrated) (?:away )?from) |^[^,]{1,40}, not |不再(?:使?用)?)"
    r"(?:us(?:es?|ing) )?(.{1,40}?)"
    r"(?= (?:to|with|for|and|but|because|since) |[,;:.!)](?:\s|$)|[，。；了\n]|$)"
)

# Each verb of change, and the verbs for the state that it ends.
_LIVES = ("lives", "live", "living", "based", "located", "hosted")
ENDS_STATE = {
    "moved": _LIVES,
    "relocated": _LIVES,
    "lives": _LIVES,
    "renamed": ("called", "named"),
    **dict.fromkeys(("搬到", "搬去", "搬来", "搬进", "搬家", "迁到", "住在"), ("住在", "家在")),
    "改名": ("名叫", "叫做"),
}
# In Chinese, these stand between the subject and such a verb, and say only when.
WHEN = re.compile("已经?|刚刚?|最近|现在?|目前|一直|[今昨前去][天年]|[上这本]个?(?:月|周|星期)")

# A text without any of these ends nothing.
CUES = _ENDING.union(_REJECTING, ENDS_STATE, ("more", "today", "mehr", "ya"))


def is_told(words: list[str]) -> bool:
    return not _WORDS.isdisjoint(words) or tells_of_an_end(words)


def tells_of_an_end(words: list[str]) -> bool:
    if not _ENDING.isdisjoint(words):
        return True
    return not _ENDING_PAIRS.keys().isdisjoint(words) and any(
        _ENDING_PAIRS.get(word) == before for before, word in pairwise(words)
    )


def negates(words: Set[str]) -> bool:
    return not (NEGATIONS.isdisjoint(words) and _NEGATING_SIGNS.isdisjoint("".join(words)))


def adds(words: list[str]) -> bool:
    """ "Logs now also go to S3" leaves standing where they went before."""
    return not (_ADDING.isdisjoint(words) or tells_of_an_end(words))


def rejected(text: str, words: list[str]) -> list[str]:
    """What the text gives up by name: "npm" in "pnpm, no longer npm"."""
    return [] if _REJECTING.isdisjoint(words) else _REJECTED.findall(text.lower())
