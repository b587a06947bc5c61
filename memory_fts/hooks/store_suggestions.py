"""Notices when a command that kept failing succeeds, and suggests storing the lesson."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from itertools import takewhile
from typing import TypedDict

import apsw

from ..core import credentials, records, times
from ..projects import files
from ..replies import frame
from ..storage.sqlfiles import sql
from . import notes, query_extraction, session_table, usage_detection
from .session_log import SessionRecord
from .usage_detection import Step

MOST_SUGGESTIONS = 3  # in a session
_LEAST_FAILURES = 2
_MOST_FAILING = 10
_MOST_FILES = 5
_TASK_WORDS = 3

_SOLVED = (
    "A command that kept failing has now succeeded. If the cause could recur, keep it and the fix "
    "as a lesson with memory_store, with {}."
)


class _Failing(TypedDict):
    command: str
    count: int
    error: str  # the error of the first failure
    files: list[str]  # the files edited since the first failure
    time: str  # the time of the latest failure
    position: int  # the transcript's size at the latest failure


@dataclass
class Work:
    """The failing commands and edited files that are remembered for a session."""

    failing: dict[str, _Failing] = field(default_factory=dict)  # by the command's first words
    # This command has now succeeded, and the suggestion is still to be given.
    solved: _Failing | None = None
    edited: list[str] = field(default_factory=list)  # for the handoff


def work_of(connection: apsw.Connection, session: str | None) -> Work:
    saved = connection.execute(sql("sessions.work"), {"session": session}).get
    return Work(**json.loads(saved or "{}"))


def _save(connection: apsw.Connection, session: str, work: Work) -> None:
    values = {"session": session, "work": json.dumps(asdict(work))}
    connection.execute(sql("sessions.set_work"), values)


def _may_be_asked(record: SessionRecord) -> bool:
    """Tell whether the agent may be asked to store a lesson.

    A subagent's findings reach its parent anyway, and a script wants nothing but its answer.
    """
    return not (record.agent.is_scripted or record.agent.subagent)


def awaits_success(record: SessionRecord) -> bool:
    """Tell whether a command has failed often enough that its success would be a lesson."""
    with record.access.database.read() as connection:
        failing = work_of(connection, record.key).failing.values()
    return any(command["count"] >= _LEAST_FAILURES for command in failing)


def follow(record: SessionRecord, earlier: Sequence[Step], step: Step, *, capture: bool) -> None:
    """Update the session's failing commands and edited files with an event's step.

    The `earlier` steps come from the transcript, and show successes for which no hook ran.
    """

    def advanced(connection: apsw.Connection) -> Work:
        work = work_of(connection, record.key)
        files = edited(record, [step])
        if capture:
            work.edited = _latest(work.edited + files)
        for failing in work.failing.values():
            failing["files"] = _latest(failing["files"] + files)
        for one in (*earlier, step):
            if one.failed is False and one.command and work.failing:
                _succeed(work, one)
        if step.failed and _may_be_asked(record):
            _fail(work, step, record)
        return work

    with record.access.database.read() as connection:
        is_changed = advanced(connection) != work_of(connection, record.key)
    if is_changed:
        record.write(lambda connection, session: _save(connection, session, advanced(connection)))


def edited(record: SessionRecord, steps: Sequence[Step]) -> list[str]:
    """Return the latest files that the steps changed, as paths within the work tree."""
    root, is_local = record.agent.folder, bool(record.agent.local_folder)
    given = _latest([path for step in steps if not step.failed for path in step.edited])
    found = (files.from_root(path, root, is_local=is_local) for path in given)
    return [notes.for_log(path) for path in found if path]


def touched(record: SessionRecord, connection: apsw.Connection, steps: Sequence[Step]) -> list[str]:
    """Return the latest files that the session edited, including those in these steps."""
    return _latest(work_of(connection, record.key).edited + edited(record, steps))


def _latest(paths: list[str]) -> list[str]:
    return list(dict.fromkeys(reversed(paths)))[:_MOST_FILES][::-1]


def _fail(work: Work, step: Step, record: SessionRecord) -> None:
    command = notes.for_log(usage_detection.main_part(credentials.safe(step.command)))
    if not command or not (error := query_extraction.of_failure(step.command, step.error)):
        return
    name = " ".join(_task(command))
    before = work.failing.pop(name, None)
    work.failing[name] = {
        "command": command,
        "count": before["count"] + 1 if before else 1,
        "error": before["error"] if before else notes.for_log(error),
        "files": before["files"] if before else [],
        "time": times.to_text(record.now),
        "position": record.agent.position,
    }
    work.failing = dict(list(work.failing.items())[-_MOST_FAILING:])


def _is_plain(word: str) -> bool:
    """Tell whether a word is neither an option nor the cut-off end of a shortened command."""
    return word[0] != "-" and word[-1] != "…"


def _task(command: str) -> list[str]:
    """Return a command's first words, less runner and options: `pytest` for `uv run pytest -q`."""
    words = usage_detection.without_runner(command).split()
    return list(takewhile(_is_plain, words[:_TASK_WORDS]))


def _succeed(work: Work, step: Step) -> None:
    # The failing command was saved redacted, so this one is redacted before they are compared.
    parts = list(
        map(credentials.redact_likely, usage_detection.parts(credentials.safe(step.command)))
    )
    for name, failing in list(work.failing.items()):
        is_later = step.position >= failing["position"]
        if is_later and any(_is_rerun(failing["command"], part) for part in parts):
            del work.failing[name]
            if failing["count"] >= _LEAST_FAILURES:
                work.solved = failing


def _is_rerun(failed: str, part: str) -> bool:
    """Tell whether `part` reruns the failed command, even with more arguments or other options."""
    task, words = _task(failed), set(part.split())
    arguments = set(filter(_is_plain, usage_detection.without_runner(failed).split()))
    is_same = _task(part)[: len(task)] == task and arguments <= words
    return is_same and words.isdisjoint(("--help", "--version"))


def suggestion(record: SessionRecord) -> str:
    """Return the suggestion to store a lesson, if one is due and the session's limit allows it."""
    if not _may_be_asked(record):
        return ""
    with record.access.database.read() as connection:
        if not work_of(connection, record.key).solved:
            return ""

    def claim(connection: apsw.Connection, session: str) -> str:
        work, line = work_of(connection, session), ""
        if solved := work.solved:
            work.solved = None
            _save(connection, session, work)
            if not _is_known(connection, record, solved):
                given = {"intent": solved["error"], "files": solved["files"]}
                line = _SOLVED.format(records.to_json({k: v for k, v in given.items() if v}))
        values = {"session": session, "most": MOST_SUGGESTIONS}
        is_allowed = line and connection.execute(sql("sessions.suggest"), values).get
        return frame.framed(line) if is_allowed else ""

    return record.write(claim) or ""


def _is_known(connection: apsw.Connection, record: SessionRecord, solved: _Failing) -> bool:
    """Tell whether the agent has stored a memory since the failure, or a note gave it the fix."""
    values = record.who | {"trigger": solved["error"]}
    return bool(connection.execute(sql("activity.has_helped"), values).get) or (
        session_table.stored_since(connection, record.filters.project, solved["time"])
    )
