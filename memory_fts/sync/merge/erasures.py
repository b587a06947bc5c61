"""Decides what another store's tombstone does here. Only a memory's owner can erase it."""

from enum import Enum, auto

import apsw

from ...memories import ownership
from ...memories.ownership import Owner
from . import stored_copies
from .exchange import BASE, Copy, Tombstone, is_same_memory


class Origin(Enum):
    OWN_FOLDER = auto()
    TEAM_FOLDER = auto()
    EXPORT = auto()  # an export, which anyone may have made


def attributed(tombstone: Tombstone, origin: Origin, owner: Owner) -> Tombstone:
    """Return the tombstone, marked `received` if an export says that another person erased."""
    if owner.is_named(tombstone.author):
        return tombstone  # `received` stays set if it came from a team or a token
    has_other_name = origin is Origin.EXPORT and bool(tombstone.author and owner.author)
    return tombstone._replace(received=True) if has_other_name else tombstone


def destroys(tombstone: Tombstone, ours: Copy | None, origin: Origin, owner: Owner) -> bool:
    """Tell whether the tombstone erases our copy, rather than only asking for that."""
    if not ours or not _is_owners(ours, owner):
        return not tombstone.received or bool(tombstone.by_owner)
    # When authors have no names, only `by_owner` shows that an export comes from a colleague who
    # erased our memory.
    is_ours = origin is Origin.OWN_FOLDER or tombstone.by_owner is not False
    return is_ours and not tombstone.received


def _is_owners(copy: Copy, owner: Owner) -> bool:
    """Tell whether the memory is the owner's, even if a colleague has edited its `author`."""
    return owner.owns(copy.row) or (not copy.row.received and "author" in copy.past.edited)


def hide(connection: apsw.Connection, refused: list[Tombstone], owner: Owner, now: str) -> int:
    """Hide memories that a non-owner asked to erase. Returns how many requests are new."""
    asked = 0
    for tombstone in refused:
        copy = stored_copies.copies(connection, [tombstone.id]).get(tombstone.id)
        if not copy or copy.row.project != tombstone.project:
            continue
        if not is_same_memory(copy.id, tombstone.created_at, copy.row.created_at):
            continue
        if _is_owners(copy, owner):
            is_news = ownership.request_erasure(
                connection, copy.id, tombstone.author, now, again=False
            )
            asked += is_news and copy.row.active
        elif copy.row.active and "active" not in copy.past.edited:
            # The edit time 1 is before any real edit, so the answer of the memory's owner always
            # wins.
            edited = {BASE: copy.base, **copy.past.edited, "active": 1}
            hidden = Copy(copy.row._replace(active=False), copy.past._replace(edited=edited))
            stored_copies.update(connection, copy, hidden)
    return asked
