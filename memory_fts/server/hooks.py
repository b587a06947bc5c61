"""The tool `hook`, which a client calls for its hooks. It is not listed, so no agent sees it."""

from collections.abc import Callable, Mapping

import anyio

from ..storage import hook_log
from ..store import MemoryStore
from .calls import Calls

TOOL = "hook"
SECONDS = 5  # the first prompt may have to wait for the model to load

# A `Hook` takes the caller's view of the store, the call's arguments and its `_meta`, and returns
# the hook's output.
Hook = Callable[[MemoryStore, Mapping[str, object], Mapping[str, object]], str]


async def answer(calls: Calls, work: Callable[[], str]) -> str:
    """Run a hook. A failure or a delay gives "" and is logged, so that no prompt is blocked."""
    try:
        with anyio.move_on_after(SECONDS):
            return await calls.run(work)
        reason = f"It gave up after {SECONDS} s."
    except Exception as error:
        reason = hook_log.reason_for(error)
    hook_log.record(calls.store.path, f"hook in the server: {reason}")
    return ""
