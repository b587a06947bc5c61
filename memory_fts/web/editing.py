"""The form that adds or edits a memory. When a save is refused, it keeps what was typed."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, time
from typing import Any
from urllib.parse import urlencode, urlsplit

from starlette.datastructures import QueryParams

from ..core import fields, records, times
from ..core.errors import MemoryFtsError, NotFoundError
from . import site
from .memories import project_names
from .site import LABELS, Done, Shown, Visit

_HIDDEN_FIELDS = ("author", "source_type", "extraction_method", "derived_from")
Form = dict[str, str]


def show(visit: Visit) -> Shown:
    if not visit.text("id"):
        # The list's filters change its address without a reload, so its links may be out of date.
        before = urlsplit(visit.came_from)
        asked = QueryParams(before.query) if before.path == visit.site.url() else visit.given
        return _form(visit, "", _as_form({**fields.DEFAULTS, "project": asked.get("project")}), {})
    memory = visit.latest_version(visit.store.get(visit.text("id")))
    return _form(visit, memory["id"], _as_form(memory), {})


def save(visit: Visit) -> Shown | Done:
    memory_id = visit.text("id")
    seen = {name: visit.text(f"seen_{name}") for name in (*LABELS, *_HIDDEN_FIELDS)}
    typed = {name: visit.text(name) for name in LABELS if visit.text(name) != seen[name]}
    try:
        if not memory_id:
            return _add(visit, seen | typed)
        try:
            memory = visit.latest_version(visit.store.get(visit.text("id")))
        except NotFoundError:
            problem = "This memory was erased meanwhile. Saving now adds your text as a new one."
            return _form(visit, "", seen, typed, problem, 409)
        if not memory["active"]:
            problem = "This memory is forgotten. Saving now adds your text as a new one."
            return _form(visit, "", seen, typed, problem, 409)
        current = _as_form(memory)
        if changed := [name for name in current if current[name] != seen[name]]:
            problem = (
                "This memory changed while you were editing it, so nothing was saved. "
                "What you typed is kept below; save again to apply it."
            )
            meanwhile = [(LABELS[name], current[name]) for name in changed if name in LABELS]
            return _form(visit, memory["id"], current, typed, problem, 409, meanwhile)
        if not typed:
            return Done("Nothing needed to change.", to=back(visit) or _path(memory["id"]))
        # Changing the text normally drops the title, but here the owner saw the title and left it.
        title = {"title": seen["title"]} if "content" in typed else {}
        stored = visit.store.update(memory["id"], **_arguments(title | typed))
        done = _saved("Saved", stored, back(visit) or _path(memory["id"]))
        return done._replace(to=back(visit) or done.to)
    except MemoryFtsError as error:
        return _form(visit, memory_id, seen, typed, f"Not saved: {site.labelled(error)}", 400)


def back(visit: Visit) -> str | None:
    """Return the path of the view to go back to, if the link or form named one."""
    return visit.text("back") if visit.text("back").startswith("/") else None


def _add(visit: Visit, form: Form) -> Done:
    values = _arguments({name: form[name] for name in LABELS if form[name] or name == "content"})
    values["project"] = form["project"].strip() or fields.NO_PROJECT
    stored = visit.store.store(**values, source_type="explicit")
    return _saved(
        "Refreshed what was already stored:" if stored.duplicate else "Added", stored, "/"
    )


def _saved(verb: str, stored: records.Stored, undone_to: str) -> Done:
    message = f"{verb} {site.quoted(stored.content)}"
    message += " Its <private> text was left out." * stored.private_removed
    return Done(message, to=_path(stored.id), undone_to=undone_to)


def _path(memory_id: str) -> str:
    return "/memory?" + urlencode({"id": memory_id})


def _arguments(form: Form) -> dict[str, Any]:
    # A date without a time expires at the end of that local day.
    with suppress(KeyError, ValueError):
        form = form | {
            "expires_at": times.local(date.fromisoformat(form["expires_at"].strip()), time.max)
        }
    return {name: bool(text) if name in ("pinned", "rule") else text for name, text in form.items()}


def _as_form(memory: Mapping[str, Any]) -> Form:
    """Format each field as a browser would send it back, so that only real edits are saved."""
    form = {}
    for name in (*LABELS, *_HIDDEN_FIELDS):
        value = memory.get(name)
        if isinstance(value, list):
            is_plain = not any("," in item or item.startswith("[") for item in value)
            value = ", ".join(value) if is_plain else records.to_json(value)
            value = "\n".join(memory[name]) if name == "cues" else value
        elif isinstance(value, bool):
            value = "true" if value else None
        text = "" if value is None else str(value).replace("\0", "\ufffd")
        form[name] = re.sub(r"\r\n?|\n", "\n" if name in ("content", "cues") else " ", text)
    return form


def _form(
    visit: Visit,
    memory_id: str,
    seen: Form,
    typed: Form,
    problem: str = "",
    status: int = 200,
    meanwhile: list[tuple[str, str]] | None = None,
) -> Shown:
    projects, cue_counts = [], []
    # The form must show the typed text even if the store cannot be read.
    with suppress(MemoryFtsError):
        projects = project_names(visit)
        cue_counts = visit.store.get(memory_id)["cue_counts"] if memory_id else []
    values = {
        "id": memory_id,
        "back": back(visit),
        "seen": seen,
        "form": seen | typed,
        "labels": LABELS,
        "categories": fields.CATEGORIES,
        "projects": projects,
        "cue_counts": cue_counts,
        "problem": problem,
        "meanwhile": meanwhile,
    }
    return Shown("edit.html", values, status)


ROUTES = [site.view("/edit", show), site.action("/edit", save)]
