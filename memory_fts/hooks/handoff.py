"""Writes the handoff, a summary that a session leaves for the next one.

It holds the user's request, the unfinished work, the edited files and the git branch.
"""

import os
import re
from contextlib import suppress
from pathlib import Path

from ..core import credentials, times
from ..core.records import one_line, opening
from ..projects import repositories
from ..replies.budget import cut
from ..replies.frame import stripped
from . import brief
from .session import HANDOFF_DAYS, Handoff, Session

_MOST_IN_PERIOD = 3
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
    """Return the beginning of a prompt, redacted, to tell the next session what was asked."""
    return _excerpt(_safe(prompt), _REQUEST_TOKENS)


def compose(session: Session, task: str, reply: str, files: list[str]) -> Handoff | None:
    """Compose a handoff from the user's task, the agent's last reply and the edited files.

    Return None for a reply such as "You're welcome", which should not replace the last handoff.
    """
    if not reply.strip() or _PLEASANTRY.fullmatch(reply.strip()):
        return None
    reply = _safe(reply)
    quoted = {"was asked": task}
    if still_open := _open_parts(reply):
        quoted["left open"] = _excerpt(" ".join(still_open), _OUTCOME_TOKENS)
    else:
        ending = _OPENING_EXCLAMATION.sub("", reply) or reply
        quoted["ended with"] = _excerpt(ending, _OUTCOME_TOKENS)
    text = " and ".join(f"{verb} “{words}”" for verb, words in quoted.items() if words)
    if not text:
        return None
    if files:
        text += f". It edited {_excerpt(', '.join(files), _FILES_TOKENS)}."
    return Handoff(times.to_text(session.now), text, _current_branch(session.agent.local_folder))


def line_for_start(session: Session) -> str:
    """Return the previous session's handoff as a line for a new session's start, or "".

    Only handoffs that were left in the same work tree count.
    """
    since = session.days_ago(HANDOFF_DAYS)
    if not (rows := session.select("sessions.handoffs", since=since, until=None, most=1)):
        return ""
    left_at, text, branch = rows[0]
    root = session.agent.local_folder
    if branch and branch != _current_branch(root):
        is_gone = root and _is_deleted(branch, root)
        state = "has since been deleted" if is_gone else "is not checked out now"
        text = f"on the git branch {brief.label(opening(branch))}, which {state}, {text}"
    return f"The last session, on {left_at[:10]}, {text}"


def in_period(session: Session, since: str, until: str) -> list[Handoff]:
    """Return the latest summaries left by the project's sessions in a period, in any folder."""
    period = {"since": max(since, session.days_ago(HANDOFF_DAYS)), "until": until}
    rows = session.select(
        "sessions.handoffs", key=None, folder=None, most=_MOST_IN_PERIOD, **period
    )
    return [Handoff(*row) for row in rows]


def _open_parts(reply: str) -> list[str]:
    """Extract a reply's sentences about unfinished work, and the items under "To do" or such."""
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
    """Remove our hooks' notes and all credentials from a text.

    Call this before shortening the text, because half of a credential is not recognised.
    """
    return credentials.safe(stripped(words))


def _excerpt(words: str, tokens: int) -> str:
    return cut(credentials.redact_likely(one_line(words)[:_LONGEST_READ]), tokens)


def _current_branch(root: Path | None) -> str | None:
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


def _is_deleted(branch: str, root: Path) -> bool:
    with suppress(OSError):
        if repository := repositories.find(root):
            name, packed = f"refs/heads/{branch}", repository.git / "packed-refs"
            listed = packed.read_text("utf-8", "replace").split() if packed.exists() else []
            return not ((repository.git / name).is_file() or name in listed)
    return False
