"""The view at /: the list of memories, and bulk changes to the selected ones."""

import secrets
import time
from functools import partial
from urllib.parse import urlencode

from ..core import fields, times
from ..core.errors import InvalidInputError
from ..memories import lookup
from ..recall.listing import STATES
from . import marking, site
from .site import Done, Shown, Visit

_PAGE = 25
_MOST = 1_000  # The list counts at most this many matches, and as many can be selected at once.
_FEW = 5  # Forgetting more memories than this asks for confirmation, and lists them afterwards.
_ASKED = ("q", "project", "category", "tag", "source", "author", "state")
_DONE = {
    "forget": "Forgot",
    "restore": "Restored",
    "pin": "Pinned",
    "unpin": "Unpinned",
    "move": "Moved",
}


def show(visit: Visit) -> Shown:
    asked = {name: visit.text(name) for name in _ASKED}
    number, state = max(visit.number("page", 1), 1), asked["state"] or "current"
    is_all = bool(visit.text("all"))
    size, offset = (_MOST, 0) if is_all else (_PAGE, (number - 1) * _PAGE)
    limit, tag = max(_MOST - offset, _PAGE) + 1, asked["tag"].strip()
    found = visit.store.listing(
        asked["q"],
        state=state,
        project=asked["project"],
        offset=offset,
        limit=limit,
        category=asked["category"],
        tags=list(dict.fromkeys([tag, tag.removeprefix("#")])),  # The list shows a tag after a "#".
        source=asked["source"].strip() or None,
        author=asked["author"],
    )
    address = partial(visit.site.url, "/", **asked)
    marked, now = "" if is_all else asked["q"], times.to_text(time.time())
    is_counted = len(found) < limit
    values = {
        "asked": asked,
        "state": state,
        "states": STATES,
        "categories": fields.CATEGORIES,
        "projects": project_names(visit),
        "rows": [
            (memory, marking.excerpt(marked, memory.content), lookup.status(memory, now))
            for memory in found[:size]
        ],
        "first": offset + 1,
        "total": offset + min(len(found), limit - 1),
        "is_counted": is_counted,
        "is_all": is_all,
        "most": _MOST,
        "select_all": address(all=1),
        "list_query": urlencode({name: text for name, text in asked.items() if text}),
        "previous": offset and address(page=number - 1),
        "next": len(found) > size and address(page=(offset + size) // _PAGE + 1),
    }
    return Shown("memories.html", values)


def project_names(visit: Visit) -> list[str]:
    return sorted((project["name"] for project in visit.store.projects()), key=str.casefold)


def change(visit: Visit) -> Shown | Done:
    ids, action, project = visit.given.getlist("id"), visit.text("action"), visit.text("to")
    if not ids:
        raise InvalidInputError("Select a memory first.")
    if action == "move" and not project.strip():
        raise InvalidInputError("Name the project to move them to, or * for all projects.")
    is_confirmed, query = visit.text("confirmed"), visit.text("list")
    if action == "forget" and len(ids) > _FEW and not is_confirmed:
        return _forgetting(visit, ids, is_asking=True)
    changes = visit.store.change_all(ids, action, project=project)
    if not changes:
        return Done("Nothing needed to change.")
    message = f"{_DONE[action]} {len(changes)} {'memory' if len(changes) == 1 else 'memories'}"
    if action == "move":
        message += f" to {changes[0].after.project or 'all projects'}"
    message += f". {site.quoted(changes[0].after.content)}" if len(changes) == 1 else "."
    # The list of all matches would select them again, so the browser returns to the first page.
    to = f"/?{query}" if visit.text("all") else None
    if is_confirmed:
        name = secrets.token_hex(8)
        visit.site.shared[f"forgot {name}"] = [change.after.id for change in changes]
        to = "/memories/forgotten?" + urlencode({"change": name, "list": query})
    return Done(message, to=to)


def show_forgotten(visit: Visit) -> Shown:
    if not (ids := visit.site.shared.get(f"forgot {visit.text('change')}")):
        raise InvalidInputError("That list is no longer kept. Choose the state forgotten instead.")
    return _forgetting(visit, ids, is_asking=False)


def _forgetting(visit: Visit, ids: list[str], *, is_asking: bool) -> Shown:
    rows = sorted(
        visit.store.find_all(ids), key=lambda memory: (not memory.rule, not memory.pinned)
    )
    query = visit.text("list")
    values = {"rows": rows, "is_asking": is_asking, "list_query": query}
    return Shown("forgetting.html", values | {"back": f"{visit.site.url()}?{query}"})


ROUTES = [
    site.view("/", show),
    site.action("/memories/change", change),
    site.view("/memories/forgotten", show_forgotten),
]
