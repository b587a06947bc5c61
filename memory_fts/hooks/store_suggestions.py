"""Notices when a command that kept failing succeeds, and suggests storing the lesson."""

from collections.abc import Sequence
from copy import deepcopy
from itertools import takewhile

from ..core import credentials, records, times
from ..projects import worktrees
from ..replies import frame
from . import query_extraction, usage_detection
from .session import Session, Work, for_log
from .usage_detection import Step

_MOST_SUGGESTIONS = 3  # in a session
_LEAST_FAILURES = 2
_MOST_FAILING = 10
_MOST_FILES = 5
_TASK_WORDS = 3

_SOLVED = (
    "A command that kept failing has now succeeded. If the cause could recur, keep it and the fix "
    "as a lesson with memory_store, with {}."
)


def awaits_success(session: Session) -> bool:
    """Tell whether a command has failed so often that its fix would be worth storing."""
    return any(one["count"] >= _LEAST_FAILURES for one in session.state().work.failing.values())


def follow(session: Session, earlier: Sequence[Step], step: Step, *, capture: bool) -> None:
    """Update the session's record of failing commands and edited files with the tool call `step`.

    `earlier` holds the calls found in the transcript, which reveal successes for which no hook ran.
    The session's list of edited files grows only if `capture` is true.
    """

    def advanced(before: Work) -> Work:
        work = deepcopy(before)
        if capture:
            work.edited = with_edits(work.edited, session, [step])
        for failing in work.failing.values():
            failing["files"] = with_edits(failing["files"], session, [step])
        for one in (*earlier, step):
            if one.failed is False and one.command and work.failing:
                _note_success(work, one)
        if step.failed and _may_be_asked(session):
            _note_failure(work, step, session)
        return work

    work = session.state().work
    if advanced(work) != work:  # Most events change nothing, and so need no write lock.
        with session.locked_state() as state:
            state.work = advanced(state.work)


def suggestion(session: Session) -> str:
    """Return a text that asks the agent to store how it fixed a failing command, or "".

    It is "" if nothing was fixed, if a memory seems to have the fix already, or if the session has
    had its limit of suggestions.
    """
    if not (_may_be_asked(session) and (solved := session.state().work.solved)):
        return ""
    [(note_gave_fix,)] = session.select("activity.has_helped", trigger=solved["error"])
    is_known = note_gave_fix or session.has_stored_since(solved["time"])
    with session.locked_state() as state:
        # Another hook may have given the suggestion meanwhile.
        is_due = state.work.solved and not is_known and state.suggested < _MOST_SUGGESTIONS
        state.work.solved = None
        if is_due:
            state.suggested += 1
    given = {"intent": solved["error"], "files": solved["files"]}
    arguments = records.to_json({name: value for name, value in given.items() if value})
    return frame.framed(_SOLVED.format(arguments)) if is_due and state.is_saved else ""


def with_edits(known: list[str], session: Session, steps: Sequence[Step]) -> list[str]:
    """Add the files that the steps edited to the `known` ones, and return the latest few."""
    root, is_local = session.agent.folder, bool(session.agent.local_folder)
    edited = _latest([path for step in steps if not step.failed for path in step.edited])
    within_root = (worktrees.from_root(path, root, is_local=is_local) for path in edited)
    return _latest(known + [for_log(path) for path in within_root if path])


def _latest(paths: list[str]) -> list[str]:
    return list(dict.fromkeys(reversed(paths)))[:_MOST_FILES][::-1]


def _may_be_asked(session: Session) -> bool:
    """Tell whether the agent may be asked to store a lesson.

    A subagent's findings reach its parent anyway, and a script wants nothing but its answer.
    """
    return not (session.agent.is_scripted or session.agent.subagent)


def _note_failure(work: Work, step: Step, session: Session) -> None:
    command = for_log(usage_detection.main_part(credentials.safe(step.command)))
    if not command or not (error := query_extraction.of_failure(step.command, step.error)):
        return
    name = " ".join(_task(command))
    before = work.failing.pop(name, None)
    work.failing[name] = {
        "command": command,
        "count": before["count"] + 1 if before else 1,
        "error": before["error"] if before else for_log(error),
        "files": before["files"] if before else [],
        "time": times.to_text(session.now),
        "position": session.agent.position,
    }
    work.failing = dict(list(work.failing.items())[-_MOST_FAILING:])


def _note_success(work: Work, step: Step) -> None:
    # The failing command was saved redacted, so this one is redacted before they are compared.
    parts = usage_detection.parts(credentials.safe(step.command))
    parts = [credentials.redact_likely(part) for part in parts]
    for name, failing in list(work.failing.items()):
        is_later = step.position >= failing["position"]
        if is_later and any(_is_rerun(failing["command"], part) for part in parts):
            del work.failing[name]
            if failing["count"] >= _LEAST_FAILURES:
                work.solved = failing


def _is_rerun(failed: str, part: str) -> bool:
    """Tell whether the command `part` repeats `failed`, even with more arguments or new options."""
    task, words = _task(failed), set(part.split())
    arguments = set(filter(_is_plain, usage_detection.without_runner(failed).split()))
    is_same = _task(part)[: len(task)] == task and arguments <= words
    return is_same and words.isdisjoint(("--help", "--version"))


def _task(command: str) -> list[str]:
    """Return the first words of a command, without options or a prefix that only runs it.

    For `uv run pytest -q` that is `pytest`.
    """
    words = usage_detection.without_runner(command).split()
    return list(takewhile(_is_plain, words[:_TASK_WORDS]))


def _is_plain(word: str) -> bool:
    """Tell whether a word of a command is neither an option nor cut short with an ellipsis."""
    return word[0] != "-" and word[-1] != "…"
