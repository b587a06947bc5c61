"""The form that adds or edits a memory. When a save is refused, it keeps what was typed."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, time
from typing import Any

from starlette.datastructures import QueryParams

from ..core import fields, records, times
from ..core.errors import MemoryFtsError, NotFoundError
from .site import LABELS, Done, View, Visit, address, error_text, quoted

# The form remembers these fields as it showed them, to notice a change by someone else.
_WATCHED = (*LABELS, "author", "source_type", "extraction_method", "derived_from")
_GONE = "This memory {}. Saving now adds your text as a new one."
Form = dict[str, str]


def show(visit: Visit) -> View:
    if visit.text("id"):
        memory = visit.latest_version(visit.text("id"))
        return _form(visit, memory["id"], _as_form(memory), {})
    # The list's filters change its address without a reload, so its links may be out of date.
    path, _, query = visit.came_from.partition("?")
    asked = QueryParams(query) if path == "/" else visit.given
    return _form(visit, "", _as_form({**fields.DEFAULTS, "project": asked.get("project")}), {})


def save(visit: Visit) -> View | Done:
    seen = {name: visit.text(f"seen_{name}") for name in _WATCHED}
    typed = {name: visit.text(name) for name in LABELS if visit.text(name) != seen[name]}
    try:
        return _update(visit, seen, typed) if visit.text("id") else _add(visit, seen | typed)
    except MemoryFtsError as error:
        return _form(visit, visit.text("id"), seen, typed, f"Not saved: {error_text(error)}", 400)


def _add(visit: Visit, form: Form) -> Done:
    values = _arguments({name: form[name] for name in LABELS if form[name] or name == "content"})
    values["project"] = form["project"].strip() or fields.NO_PROJECT
    stored = visit.store.store(**values, source_type="explicit")
    verb = "Refreshed what was already stored:" if stored.duplicate else "Added"
    return _saved(visit, verb, stored, "/")


def _update(visit: Visit, seen: Form, typed: Form) -> View | Done:
    """Save the fields that the owner changed, unless the memory has changed since it was shown."""
    try:
        memory = visit.latest_version(visit.text("id"))
    except NotFoundError:
        return _form(visit, "", seen, typed, _GONE.format("was erased meanwhile"), 409)
    if not memory["active"]:
        return _form(visit, "", seen, typed, _GONE.format("is forgotten"), 409)
    current, back = _as_form(memory), visit.back or address("/memory", id=memory["id"])
    if current != seen:
        problem = (
            "This memory changed while you were editing it, so nothing was saved. "
            "What you typed is kept below; save again to apply it."
        )
        meanwhile = {name: current[name] for name in LABELS if current[name] != seen[name]}
        return _form(visit, memory["id"], current, typed, problem, 409, meanwhile)
    if not typed:
        return Done("Nothing needed to change.", back)
    # Changing the text normally drops the title, but here the owner saw the title and left it.
    title = {"title": seen["title"]} if "content" in typed else {}
    stored = visit.store.update(memory["id"], **_arguments(title | typed))
    return _saved(visit, "Saved", stored, back)


def _saved(visit: Visit, verb: str, stored: records.Stored, undone_to: str) -> Done:
    """Return the notice that confirms a save."""
    message = f"{verb} {quoted(stored.content)}"
    if stored.private_removed:
        message += " Its <private> text was left out."
    return Done(message, visit.back or address("/memory", id=stored.id), undone_to=undone_to)


def _arguments(form: Form) -> dict[str, Any]:
    """Convert a form's fields to the arguments of `store` or `update`."""
    # A date without a time expires at the end of that local day.
    with suppress(KeyError, ValueError):
        day = date.fromisoformat(form["expires_at"].strip())
        form = form | {"expires_at": times.local(day, time.max)}
    return {name: bool(text) if name in ("pinned", "rule") else text for name, text in form.items()}


def _as_form(memory: Mapping[str, Any]) -> Form:
    """Format each field as a browser would send it back, so that only real edits are saved."""
    form = {}
    for name in _WATCHED:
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
    meanwhile: Form | None = None,
) -> View:
    """Show the form with the stored values (`seen`), overlaid by the owner's changes (`typed`).

    `meanwhile` holds the fields that someone else changed while the form was open.
    """
    projects, cue_counts = [], []
    # The form must show the typed text even if the store cannot be read.
    with suppress(MemoryFtsError):
        projects = visit.project_names()
        cue_counts = visit.store.get(memory_id)["cue_counts"] if memory_id else []
    return View(
        "edit.html",
        status,
        id=memory_id,
        seen=seen,
        form=seen | typed,
        labels=LABELS,
        categories=fields.CATEGORIES,
        projects=projects,
        cue_counts=cue_counts,
        problem=problem,
        meanwhile=meanwhile,
    )
