"""The tool `hook`, which a client calls for its hooks. It is not listed, so no agent sees it."""

import traceback
from collections.abc import Callable, Mapping
from pathlib import Path

import anyio

from ..model.errors import MemoryFtsError
from ..storage import hook_log
from ..store import MemoryStore
from .calls import Calls

TOOL = "hook"
SECONDS = 5  # the first prompt may have to wait for the model to load

# From the caller's view of the store, the call's arguments and its `_meta`, to the hook's output.
Hook = Callable[[MemoryStore, Mapping[str, object], Mapping[str, object]], str]


async def answer(calls: Calls, work: Callable[[], str]) -> str:
    """A prompt waits for this, so a failure or a delay gives "", and `doctor` has the reason."""
    try:
        with anyio.move_on_after(SECONDS):
            return await calls.run(work)
        reason = f"It gave up after {SECONDS} s."
    except (MemoryFtsError, OSError) as error:
        reason = str(error)
    except Exception as error:  # its message might quote a prompt or a memory
        place = traceback.extract_tb(error.__traceback__)[-1]
        reason = f"{type(error).__name__} at {Path(place.filename).name}:{place.lineno}."
    hook_log.record(calls.store.path, f"hook in the server: {reason}")
    return ""
