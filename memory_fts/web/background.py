"""Work that takes long on a large store, and so runs in a thread while views show its progress."""

import secrets
import threading
import time
from collections.abc import Callable
from typing import Generic, TypeVar

from ..model.results import Progress

STARTING = threading.Lock()  # so that two requests at once start one job
_QUICK_SECONDS = 0.05  # a small store is done by then, and needs no progress bar
Result = TypeVar("Result")


class Job(Generic[Result]):
    """Work in a thread. When it ends, `progress` is None, and it has a `result` or an `error`."""

    def __init__(self, work: Callable[[Progress], Result]) -> None:
        self.progress: tuple[str, int, int] | None = ("Starting", 0, 0)
        self.name = secrets.token_hex(8)  # by which a form says which job it means
        self.ended = 0.0
        self.result: Result | None = None
        self.error: str | None = None
        thread = threading.Thread(target=self._run, args=[work], daemon=True)
        thread.start()
        thread.join(_QUICK_SECONDS)

    def _run(self, work: Callable[[Progress], Result]) -> None:
        try:
            self.result = work(self._report)
        except Exception as error:  # A view shows the error, since a thread cannot raise it.
            self.error = str(error) or repr(error)
        self.ended = time.time()
        self.progress = None

    def _report(self, stage: str, done: int, total: int) -> None:
        self.progress = (stage, done, total)
