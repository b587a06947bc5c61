"""Builds the handoff: the request, unfinished work, files and git branch that a session leaves."""

import os
import re
from contextlib import suppress
from pathlib import Path

from ..core import credentials
from ..core.records import one_line, opening
from ..projects import repositories
from ..replies.frame import stripped
from ..replies.tokens import cut, json_tokens
from . import brief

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
_OPENING_EXCLAMATION = re.compile(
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
_ON_BRANCH = "ref: refs/heads/"
# HEAD names this branch in a repository that keeps its branches in binary tables.
_REFTABLE = ".invalid"


def request(prompt: str) -> str:
    """Return the start of a prompt, redacted and short enough for a handoff."""
    return _excerpt(_safe(prompt), _REQUEST_TOKENS)


def is_worth_leaving(reply: str) -> bool:
    """Tell whether a reply should replace the last handoff. "You're welcome" should not."""
    return bool(reply.strip()) and not _PLEASANTRY.fullmatch(reply.strip())


def text(asked: str | None, reply: str, files: list[str]) -> str:
    """Compose a handoff from the user's request, the agent's last reply and the edited files."""
    reply = _safe(reply)
    still_open = _excerpt(" ".join(_open_parts(reply)), _OUTCOME_TOKENS)
    ending = (
        ""
        if still_open
        else _excerpt(_OPENING_EXCLAMATION.sub("", reply) or reply, _OUTCOME_TOKENS)
    )
    quoted = {"was asked": asked, "left open": still_open, "ended with": ending}
    told = " and ".join(f"{verb} “{words}”" for verb, words in quoted.items() if words)
    return (
        f"{told}. It edited {_excerpt(', '.join(files), _FILES_TOKENS)}."
        if told and files
        else told
    )


def _open_parts(reply: str) -> list[str]:
    """Return the sentences about unfinished work, and the list items under such a heading."""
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


def current_branch(root: Path | None) -> str | None:
    """Return the branch that is checked out in a work tree, or None if there is none.

    This reads git's files, because starting git would slow the hook.
    """
    if not root:
        return None
    git = root / ".git"
    with suppress(OSError, ValueError):
        if git.is_file():  # a linked worktree has a HEAD of its own
            git = root / os.fsdecode(git.read_bytes()).removeprefix("gitdir:").strip()
        before, _, name = (git / "HEAD").read_text("utf-8").strip().partition(_ON_BRANCH)
        return name if name and not before and name != _REFTABLE else None
    return None


def branch_remark(branch: str | None, root: Path | None) -> str:
    """Name a handoff's branch, unless it is the one that is checked out now."""
    if not branch or branch == current_branch(root):
        return ""
    state = (
        "has since been deleted" if root and _is_gone(branch, root) else "is not checked out now"
    )
    return f"on the git branch {brief.label(opening(branch))}, which {state}"


def _is_gone(branch: str, root: Path) -> bool:
    with suppress(OSError):
        if repository := repositories.find(root):
            name, packed = f"refs/heads/{branch}", repository.git / "packed-refs"
            listed = packed.read_text("utf-8", "replace").split() if packed.exists() else []
            return not ((repository.git / name).is_file() or name in listed)
    return False
