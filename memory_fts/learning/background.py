"""Learning in the background: the owner's consent, the daily run, and the report of it."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import apsw

from .. import catalog, settings
from ..core import records, times
from ..core.errors import BusyError, InvalidInputError, MemoryFtsError
from ..core.records import counted
from ..storage.database import Database
from ..storage.sqlfiles import sql

if TYPE_CHECKING:  # every session's start loads this module, and the learner is slow to load
    from .backlog import Wanted
    from .learner import Learned

_LONGEST_REASON = 300


def consent(database: Database, client: str, project: str | None) -> None:
    """Record the owner's consent to a daily background `learn` over this client's sessions.

    The memories go to `project` if one is given, and otherwise to each session's own project.
    """
    require_model(client)
    with database.write() as connection:
        connection.execute(sql("consents.give"), {"client": client, "project": project})


def require_model(client: str) -> None:
    """Raise InvalidInputError if `learn` cannot prompt this client's model with its tools off."""
    if not (record := catalog.named(client)).ask:
        raise InvalidInputError(
            f"{record.title}'s model cannot be asked without its tools, so it cannot learn in the "
            "background."
        )


def withdraw(database: Database, client: str) -> None:
    with database.write() as connection:
        connection.execute(sql("consents.withdraw"), (catalog.named(client).name,))


def clients(database: Database) -> list[str]:
    with database.read() as connection:
        return [str(client) for (client,) in connection.execute(sql("consents.clients"))]


def is_due(database: Database, client: str, now: float) -> bool:
    with database.read() as connection:
        return not database.read_only and bool(_due(connection, client, now))


def _due(connection: apsw.Connection, client: str, now: float) -> list[str | None]:
    """Return `[project]` if a background run is due for this client, and `[]` otherwise.

    The project is the one recorded with the owner's consent, and may be None.
    """
    if settings.is_off():
        return []
    asked = {
        "client": client,
        "day_ago": times.to_text(now - times.DAY),
        "two_days_ago": times.to_text(now - 2 * times.DAY),
    }
    return [project for (project,) in connection.execute(sql("consents.due"), asked)]


def run(
    database: Database, client: str, now: float, learn: "Callable[[Wanted], Learned]"
) -> "Learned | None":
    """Run today's background learning, unless it has already been tried.

    A failed run also counts as tried, or else every session's start would launch it again.
    """
    from .backlog import Wanted

    with database.write() as connection:
        if not (due := _due(connection, client, now)):
            return None
        connection.execute(sql("consents.claim"), {"client": client, "now": times.to_text(now)})
    learned = None
    try:
        learned = learn(Wanted(None, None, due[0], (client,), retry_undone=False))
        news = _news(learned)
    except (MemoryFtsError, OSError) as error:
        news = _failure(str(error))
    if news:
        with database.write() as connection:
            connection.execute(sql("consents.set_news"), {"client": client, "news": news})
    return learned


def _news(learned: "Learned") -> str:
    """Summarise a run in counts only, because the summary may be shown in any project."""
    new = sum(change["kind"] in ("added", "proposed") for change in learned["changes"])
    counts = {"learned": new, "updated": len(learned["changes"]) - new}
    done = " and ".join(f"{verb} {counted(n, 'note')}" for verb, n in counts.items() if n)
    sessions = counted(learned["sessions"], "session")
    said = [f"Memory {done} from {sessions}; see `memory-fts review`."] if done else []
    return " ".join([*said, _failure(learned["error"])] if learned["error"] else said)


def _failure(reason: str) -> str:
    shown = records.opening(records.one_line(reason), _LONGEST_REASON)
    return f"Memory's background learning stopped: {shown}"


def take_news(database: Database) -> str:
    """Return the last run's report, and clear it so that it is shown only once.

    If the store is locked, return "" and keep the report for the next session's start.
    """
    with database.read() as connection:
        if database.read_only or not connection.execute(sql("consents.news")).get:
            return ""
    try:
        with database.write_if_free() as connection:
            client, news = connection.execute(sql("consents.news")).get or (None, "")
            connection.execute(sql("consents.set_news"), {"client": client, "news": None})
    except BusyError:
        return ""
    return str(news)
