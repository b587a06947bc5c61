"""Runs `learn`: digest the finished sessions, ask a model, and check and store its answer."""

import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import apsw

from .. import catalog
from ..core import records, times
from ..core.errors import BusyError, InvalidInputError
from ..core.results import Progress
from ..memories.access import Access
from ..replies.budget import estimate_tokens
from ..storage import files
from ..storage.connections import connect, plain_errors
from ..storage.sqlfiles import sql
from . import answer, backlog, digest, model_command, prompt, runs
from .backlog import Backlog, Batch, Part, Wanted
from .model_command import AnswerError
from .prompt import Request
from .runs import LearningRun

_MOST_SECONDS = 1_800  # for one run


class LearningPlan(NamedTuple):
    """How much a run of `learn` would send to a model, worked out before anything is sent."""

    sessions: int
    requests: int
    tokens: int  # estimated
    clients: list[str]  # whose sessions they are
    skipped: dict[str, int]  # how many sessions are left out, by the reason

    def sentence(self, command: str | None = None) -> str:
        """Return the sentence that says what will be sent and to whom, for the user's consent."""
        titles = " and ".join(catalog.named(client).title for client in self.clients)
        receiver = "your command" if command else f"the model of {titles}, on your own login"
        return (
            f"Digests of {records.counted(self.sessions, 'session')} and the present "
            f"memories will go to {receiver}: about {self.tokens:,} tokens in "
            f"{records.counted(self.requests, 'request')}."
        )


class Learned(LearningRun):
    """The result of a run of `learn`."""

    dropped: list[str]  # the offered memories that failed a check, each with the reason
    skipped: dict[str, int]


class Learner:
    """Carries out one run of `learn`, which has a model extract memories from past sessions."""

    def __init__(
        self, access: Access, clock: Callable[[], float], progress: Progress | None
    ) -> None:
        self._access = access
        self._database = access.database
        self._clock = clock
        self._progress = progress or (lambda *_: None)
        self._run = Learned(
            id=0,  # The run gets an id when it is first saved.
            started_at=self._now(),
            sessions=0,
            requests=0,
            tokens_sent=0,
            tokens_received=0,
            seconds=0,
            error=None,
            undone=False,
            changes=[],
            dropped=[],
            skipped={},
        )

    def plan(self, wanted: Wanted) -> LearningPlan:
        """Estimate how many sessions, requests and tokens a run would send, without sending any."""
        return self._plan(self._backlog(wanted._replace(asks_clients=True)))

    def learn(
        self, wanted: Wanted, command: str | None, agrees: Callable[[LearningPlan], bool] | None
    ) -> Learned:
        """Send the unread sessions to a model in batches, and store the memories that it finds.

        If a request fails, what the earlier requests stored is kept.
        """
        with _only_one_run(self._database.path):
            found = self._backlog(wanted._replace(asks_clients=not command))
            self._run["skipped"] = dict(found.skipped)
            if found.batches and agrees and not agrees(self._plan(found)):
                return self._run
            self._mark_empty_as_read(found)
            deadline = time.monotonic() + _MOST_SECONDS
            failures: dict[object, str] = {}  # A receiver that has failed is not asked again.
            try:
                for done, batch in enumerate(found.batches):
                    session = batch.parts[-1].session
                    if (receiver := command or (session.client, session.provider)) in failures:
                        continue
                    self._progress("Asking the model", done, len(found.batches))
                    try:
                        self._ask(batch, command or model_command.command_of(session), deadline)
                    except AnswerError as error:
                        failures[receiver] = str(error)
                        self._fail(" ".join(dict.fromkeys(failures.values())))
            except KeyboardInterrupt:
                self._fail("It was interrupted.")
            return self._report()

    def print_next(self, wanted: Wanted) -> str:
        """Return the next prompt for the user to pass to a model by hand, or "" if all is read.

        The sessions that it covers are saved, so that `take_answer` can check the answer against
        them.
        """
        found = self._backlog(wanted)
        self._mark_empty_as_read(found)
        if not found.batches:
            return ""
        batch = found.batches[0]
        parts = [(str(p.path), p.stamp, p.start, p.digest.end) for p in batch.parts]
        with self._database.write() as connection:
            connection.execute(sql("learning.set_printed"), (json.dumps([batch.project, parts]),))
        return self._request(batch).text

    def take_answer(self, text: str) -> Learned:
        """Check and store a model's answer to the prompt that `learn --print` last printed."""
        with _only_one_run(self._database.path):
            request, given = self._request(self._printed_batch()), answer.parse(text)
            self._count_request(request.text, text, 0)
            self._apply(request, given)
            return self._report()

    def _printed_batch(self) -> Batch:
        """Rebuild the batch of sessions behind the last `learn --print`, to check its answer."""
        with self._database.read() as connection:
            printed = connection.execute(sql("learning.printed")).get
        if not printed:
            raise InvalidInputError("No prompt waits for an answer; run `learn --print` first.")
        project, saved = json.loads(printed)
        parts, erased = [], backlog.erased_turns(self._database)
        for name, stamp, start, end in saved:
            if not (session := digest.peek(path := Path(name))):
                raise InvalidInputError(f"{name} is no longer there; run `learn --print` again.")
            with plain_errors(self._database.path):
                parts.append(
                    Part(session, path, stamp, start, digest.read(path, start, end, erased))
                )
        return Batch(project, parts)

    def _backlog(self, wanted: Wanted) -> Backlog:
        return Backlog(self._database, wanted, self._clock(), self._progress)

    def _plan(self, found: Backlog) -> LearningPlan:
        return LearningPlan(
            sum(len(batch.parts) for batch in found.batches),
            len(found.batches),
            sum(estimate_tokens(self._request(batch).text) for batch in found.batches),
            sorted({batch.parts[0].session.client for batch in found.batches}),
            dict(found.skipped),
        )

    def _request(self, batch: Batch) -> Request:
        with self._database.read() as connection:
            return prompt.write(connection, batch, self._access.owner(connection), self._clock())

    def _ask(self, batch: Batch, command: str | list[str], deadline: float) -> None:
        request, started, text = self._request(batch), time.monotonic(), ""
        if started >= deadline:
            raise AnswerError(f"A run may take {_MOST_SECONDS // 60} minutes at most.")
        seconds = min(model_command.SECONDS, deadline - started)
        try:
            text = model_command.ask(command, request.text, seconds)
        finally:
            self._count_request(request.text, text, time.monotonic() - started)
        self._apply(request, answer.parse(text))

    def _count_request(self, sent: str, received: str, seconds: float) -> None:
        self._run["requests"] += 1
        self._run["tokens_sent"] += estimate_tokens(sent)
        self._run["tokens_received"] += estimate_tokens(received)
        self._run["seconds"] += round(seconds, 1)
        self._save_run()

    def _fail(self, reason: str) -> None:
        self._run["error"] = records.one_line(reason)
        self._save_run()

    def _save_run(self) -> None:
        with self._database.write() as connection:
            self._run["id"] = connection.execute(sql("learning.save_run"), self._run).get

    def _apply(self, request: Request, given: dict[str, list[answer.Entry]]) -> None:
        """Store the answer and mark its sessions as read, in one transaction."""
        run, parts = self._run["id"], request.batch.parts
        with self._database.write() as connection:
            writer = answer.AnswerWriter(connection, self._access, run, request, self._now())
            self._run["dropped"] += writer.apply(given)
            _mark_as_read(connection, parts, run)
            connection.execute(sql("learning.add_sessions"), (len(parts), run))
        self._run["sessions"] += len(parts)

    def _mark_empty_as_read(self, found: Backlog) -> None:
        if found.empty:
            with self._database.write() as connection:
                _mark_as_read(connection, found.empty, None)

    def _report(self) -> Learned:
        with self._database.read() as connection:
            return {**self._run, "changes": runs.changes(connection, self._run["id"], self._now())}

    def _now(self) -> str:
        return times.to_text(self._clock())


def _mark_as_read(connection: apsw.Connection, parts: list[Part], run: int | None) -> None:
    for session, path, stamp, start, read in parts:
        row = (session.name, os.fsencode(path.name), start, read.end, stamp, run)
        connection.execute(sql("learning.note_read"), row)


@contextmanager
def _only_one_run(store: Path) -> Iterator[None]:
    """Hold a file lock so that only one `learn` runs on a store, or raise BusyError.

    The operating system releases the lock even if this process is killed.
    """
    lock = files.beside(store.resolve(), "-learn")
    files.create_private(lock)
    with closing(connect(str(lock))) as connection:
        try:
            connection.execute("PRAGMA journal_mode = MEMORY; BEGIN IMMEDIATE").fetchall()
        except apsw.BusyError:
            raise BusyError(
                "Another `learn` is running on this store, so nothing was sent."
            ) from None
        yield
