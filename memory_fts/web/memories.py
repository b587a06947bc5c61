"""The list of memories, and the changes to those that are selected."""

from functools import partial

from ..model import fields
from ..model.errors import InvalidInputError
from ..recall.listing import STATES
from . import marking, site
from .site import Done, Shown, Visit

_PAGE = 25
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
    found = visit.store.listing(
        asked["q"],
        state=state,
        project=asked["project"],
        offset=(number - 1) * _PAGE,
        limit=_PAGE + 1,
        category=asked["category"],
        tags=[asked["tag"]],
        source=asked["source"].strip() or None,
        author=asked["author"],
    )
    address = partial(visit.site.url, "/", **asked)
    values = {
        "asked": asked,
        "state": state,
        "states": STATES,
        "categories": fields.CATEGORIES,
        "projects": project_names(visit),
        "rows": [(memory, marking.excerpt(asked["q"], memory.content)) for memory in found[:_PAGE]],
        "first": (number - 1) * _PAGE + 1,
        "previous": number > 1 and address(page=number - 1),
        "next": len(found) > _PAGE and address(page=number + 1),
    }
    return Shown("memories.html", values)


def project_names(visit: Visit) -> list[str]:
    return sorted((project["name"] for project in visit.store.projects()), key=str.casefold)


def change(visit: Visit) -> Done:
    ids, action, project = visit.given.getlist("id"), visit.text("action"), visit.text("to")
    if not ids:
        raise InvalidInputError("Select a memory first.")
    if action == "move" and not project.strip():
        raise InvalidInputError("Name the project to move them to, or * for all projects.")
    changes = visit.store.change_all(ids, action, project=project)
    if not changes:
        return Done("Nothing needed to change.")
    message = f"{_DONE[action]} {len(changes)} {'memory' if len(changes) == 1 else 'memories'}"
    if action == "move":
        message += f" to {changes[0].after.project or 'all projects'}"
    return Done(message + ".", partial(visit.store.undo_changes, changes))


ROUTES = [site.view("/", show), site.action("/memories/change", change)]
