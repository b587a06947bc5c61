"""What a session leaves for the next one: its request, what is still open, and its files."""

import re

from ..model import credentials
from ..model.records import one_line
from ..replies.frame import stripped
from ..replies.tokens import cut, json_tokens

_REQUEST_TOKENS = 45
_OUTCOME_TOKENS = 75
_FILES_TOKENS = 50
_LONGEST_READ = 2_000  # characters, far more than any excerpt keeps

_OPEN = re.compile(
    r"\b(?:still|remain(?:s|ing)?|yet|to ?do|follow[- ]up|pending|blocked|outstanding|stub(?:bed)?"
    r"|next(?!\.js| to\b)|(?<!the )left(?!-)|ha(?:s|ve) to be"
    r"|unresolved|untested|open (?:items?|questions?|issues?)|needs? to|not (?:done|run|tested)"
    r"|(?:could|did|have|has)(?: not|n['’]t)|unable|fails|failing)\b|\?$"
    r"|^\W*open\W*$|^\W*open:|尚未|还需|待办|下一步",
    re.IGNORECASE,
)
_SETTLED = re.compile(
    r"\b(?:still (?:pass|work)|no(?:thing)? (?:\w+ )?(?:left|remain|fail)|fixed|anything else"
    r"|now (?:pass|work)|(?:pass|work)\w* now|no longer (?:fail|block))",
    re.IGNORECASE,
)
_CHEER = re.compile(
    r"\A(?:\W*(?:perfect|great|excellent|awesome|done|all (?:done|set)|good|sure|okay|ok|success"
    r"|you['’]re (?:absolutely )?right)(?: news| work)?[!.,:]+\s*)+",
    re.IGNORECASE,
)
_PLEASANTRY = re.compile(
    r"\W*(?:you['’]re (?:very )?welcome|no problem|any ?time|my pleasure|(?:glad|happy) (?:to|i|it)"
    r")\b[^.!]{0,60}\W*(?:(?:just )?let me know\b.*|feel free\b.*)?",
    re.IGNORECASE,
)
_ITEM = re.compile(r"\s*(?:[-*•]|\d+[.)])\s+")
_CODE = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)


def request(prompt: str) -> str:
    return _excerpt(_safe(prompt), _REQUEST_TOKENS)


def is_worth_leaving(reply: str) -> bool:
    """An answer to "thanks" must not replace the handoff that says what is open."""
    return bool(reply.strip()) and not _PLEASANTRY.fullmatch(reply.strip())


def text(asked: str | None, reply: str, files: list[str]) -> str:
    reply = _safe(reply)
    still_open = _excerpt(" ".join(_open_parts(reply)), _OUTCOME_TOKENS)
    ending = "" if still_open else _excerpt(_CHEER.sub("", reply) or reply, _OUTCOME_TOKENS)
    quoted = {"was asked": asked, "left open": still_open, "ended with": ending}
    told = " and ".join(f"{verb} “{words}”" for verb, words in quoted.items() if words)
    return (
        f"{told}. It edited {_excerpt(', '.join(files), _FILES_TOKENS)}."
        if told and files
        else told
    )


def _open_parts(reply: str) -> list[str]:
    """The sentences that speak of unfinished work, and the lists under such a heading."""
    found, is_under_heading = [], False
    for line in filter(str.strip, _CODE.sub("", reply).splitlines()):
        item = _ITEM.match(line)
        if item and is_under_heading:
            found.append(line[item.end() :].rstrip(".; ") + ";")
            continue
        sentences = re.split(r"(?<=[.!?])\s+|(?<=。)", line[item.end() if item else 0 :].strip())
        kept = list(filter(_is_open, sentences))
        is_heading = line.startswith("#") or line.rstrip().endswith((":", "**"))
        is_under_heading = is_heading and sentences[-1] in kept
        found += [sentence.strip("#* ") for sentence in kept]
    return found


def _is_open(sentence: str) -> bool:
    clauses = re.split(r"\bbut\b|;", sentence)
    return any(_OPEN.search(clause) and not _SETTLED.search(clause) for clause in clauses)


def _safe(words: str) -> str:
    """Redact before cutting, since half of a credential would not be recognised."""
    return credentials.safe(stripped(words))


def _excerpt(words: str, tokens: int) -> str:
    line = credentials.redact_likely(one_line(words)[:_LONGEST_READ])
    return line if json_tokens(line) <= tokens else cut(line, tokens)
