"""Erases the memories that a caller names. erasure.py removes them from the file."""

from ..memories.access import Access
from ..model.results import Forgotten
from . import erasure


def erase(access: Access, handles: list[str], now: str) -> list[Forgotten]:
    ids = list(dict.fromkeys(map(access.full_id, handles)))
    with access.database.read() as connection:
        owner = access.owner(connection)
    return erasure.erase_all(access.database, ids, access.within, owner, now)
