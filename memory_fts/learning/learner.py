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
from ..replies.tokens import estimate_tokens
from ..storage import files
from ..storage.connections import connect, plain_errors
from ..storage.database import Database
from ..storage.sqlfiles import sql
from . import answer, backlog, digest, model_command, prompt, runs
from .answer_writer import AnswerWriter
from .backlog import Batch, Part, Wanted
from .model_command import AnswerError
from .prompt import Request
from .runs import LearningRun

MOST_REQUESTS = 5  # in one run
MOST_SECONDS = 1_800


class LearningPlan(NamedTuple):
    """What a run would send."""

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
    """A run that has just ended."""

    dropped: list[str]  # the offered memories that failed a check, each with the reason
    skipped: dict[str, int]


class Learner:
    def __init__(
        self, access: Access, clock: Callable[[], float], progress: Progress | None
    ) -> None:
        self._access = access
        self._database = access.database
        self._clock = clock
        self._progress = progress or (lambda *_: None)
        self._run = 0  # the run's id, which is 0 until something has been sent
        self._dropped: list[str] = []

    def plan(self, wanted: Wanted) -> LearningPlan:
        return self._plan(self._gather(wanted._replace(asks_clients=True)))

    def learn(
        self,
        wanted: Wanted,
        command: str | None,
        agrees: Callable[[LearningPlan], bool] | None,
    ) -> Learned:
        """Send each batch to the model in turn. After a failure, earlier answers stay stored."""
        with _only_one_run(self._database.path):
            found = self._gather(wanted._replace(asks_clients=not command))
            if found.batches and agrees and not agrees(self._plan(found)):
                return self._report(found.skipped)
            self._mark_read(found.empty)
            deadline = time.monotonic() + MOST_SECONDS
            failures: dict[object, str] = {}  # a receiver that has failed is not asked again
            try:
                for done, batch in enumerate(found.batches):
                    session = batch.parts[-1].session
                    if (receiver := command or (session.client, session.provider)) in failures:
                        continue
                    self._progress("Asking the model", done, len(found.batches))
                    seconds = min(model_command.SECONDS, deadline - time.monotonic())
                    try:
                        self._ask(batch, command or model_command.command_of(session), seconds)
                    except AnswerError as error:
                        failures[receiver] = str(error)
                        self._stopped(" ".join(dict.fromkeys(failures.values())))
            except KeyboardInterrupt:
                self._stopped("It was interrupted.")
            return self._report(found.skipped)

    def print_next(self, wanted: Wanted) -> str:
        """Give the next prompt, or "" if none is due, and remember which sessions it holds."""
        found = self._gather(wanted)
        self._mark_read(found.empty)
        if not found.batches:
            return ""
        batch = found.batches[0]
        parts = [(str(p.path), p.stamp, p.start, p.digest.end) for p in batch.parts]
        with self._database.write() as connection:
            printed = json.dumps([batch.project, batch.client, parts])
            connection.execute(sql("learning.set_printed"), (printed,))
        return self._request(batch).text

    def take_answer(self, text: str) -> Learned:
        """Apply the answer to the prompt that was printed last."""
        with _only_one_run(self._database.path):
            with self._database.read() as connection:
                printed = connection.execute(sql("learning.printed")).get
            if not printed:
                raise InvalidInputError("No prompt waits for an answer; run `learn --print` first.")
            project, client, parts = json.loads(printed)
            with plain_errors(self._database.path):
                batch = Batch(
                    project, client, [_read_again(self._database, *part) for part in parts]
                )
            given, request = answer.parse(text), self._request(batch)
            self._spend(request.text, text, 0)
            self._apply(batch, request, given)
            return self._report({})

    def _gather(self, wanted: Wanted) -> backlog.Backlog:
        return backlog.gather(self._database, wanted, MOST_REQUESTS, self._clock(), self._progress)

    def _plan(self, found: backlog.Backlog) -> LearningPlan:
        return LearningPlan(
            sum(len(batch.parts) for batch in found.batches),
            len(found.batches),
            sum(estimate_tokens(self._request(batch).text) for batch in found.batches),
            sorted({batch.client for batch in found.batches}),
            found.skipped,
        )

    def _request(self, batch: Batch) -> Request:
        with self._database.read() as connection:
            return prompt.write(connection, batch, self._access.owner(connection), self._clock())

    def _ask(self, batch: Batch, command: str | list[str], seconds: float) -> None:
        if seconds <= 0:
            raise AnswerError(f"A run may take {MOST_SECONDS // 60} minutes at most.")
        request, started, text = self._request(batch), time.monotonic(), ""
        try:
            text = model_command.ask(command, request.text, seconds)
        finally:
            self._spend(request.text, text, time.monotonic() - started)
        self._apply(batch, request, answer.parse(text))

    def _begin(self, connection: apsw.Connection) -> None:
        """Record the run, unless it has been recorded already."""
        self._run = self._run or connection.execute(sql("learning.begin"), (self._now(),)).get

    def _spend(self, sent: str, received: str, seconds: float) -> None:
        with self._database.write() as connection:
            self._begin(connection)
            spent = (estimate_tokens(sent), estimate_tokens(received), round(seconds, 1), self._run)
            connection.execute(sql("learning.spend"), spent)

    def _apply(self, batch: Batch, request: Request, given: dict[str, list[answer.Entry]]) -> None:
        """Store the answer and mark its sessions as read, in one transaction."""
        with self._database.write() as connection:
            writer = AnswerWriter(connection, self._access, self._run, batch, request, self._now())
            self._dropped += writer.apply(given)
            connection.executemany(sql("learning.note_read"), self._rows(batch.parts, self._run))
            connection.execute(sql("learning.add_sessions"), (len(batch.parts), self._run))

    def _mark_read(self, parts: list[Part]) -> None:
        if parts:
            with self._database.write() as connection:
                connection.executemany(sql("learning.note_read"), self._rows(parts, None))

    def _rows(
        self, parts: list[Part], run: int | None
    ) -> list[tuple[str | bytes | int | None, ...]]:
        return [
            (p.session.name, os.fsencode(p.path.name), p.start, p.digest.end, p.stamp, run)
            for p in parts
        ]

    def _stopped(self, why: str) -> None:
        with self._database.write() as connection:
            self._begin(connection)
            connection.execute(sql("learning.stop"), (records.one_line(why), self._run))

    def _report(self, skipped: dict[str, int]) -> Learned:
        with self._database.read() as connection:
            found = runs.listing(connection, self._now(), 1, self._run)
        nothing = LearningRun(
            id=0, started_at=self._now(), sessions=0, requests=0, tokens_sent=0, tokens_received=0,
            seconds=0, error=None, undone=False, changes=[],
        )  # fmt: skip
        return {**(found[0] if found else nothing), "dropped": self._dropped, "skipped": skipped}

    def _now(self) -> str:
        return times.to_text(self._clock())


def _read_again(database: Database, name: str, stamp: str, start: int, end: int) -> Part:
    if not (session := digest.peek(path := Path(name))):
        raise InvalidInputError(f"{name} is no longer there; run `learn --print` again.")
    return Part(session, path, stamp, start, backlog.read_digest(database, path, start, end))


@contextmanager
def _only_one_run(store: Path) -> Iterator[None]:
    """Hold a lock beside the store, which the system releases even if this process is killed."""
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
