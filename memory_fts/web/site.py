"""Request handling that all views share: rendering, notices, repeated forms and undo.

A handler takes a `Visit`. It returns a `View` to render a template, or `Done` after a change.
Templates render outside the error handling, so a handler must compute all that can fail.
"""

import hashlib
import re
import secrets
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import urlencode, urlsplit

import jinja2
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from ..core import records
from ..core.errors import InvalidInputError, MemoryFtsError, NotFoundError, StorageError
from ..memories.provenance import Trace
from ..store import MemoryStore
from .jobs import Job

_MOST_UNDOS = 100
_MOST_OUTCOMES = 1_000
# This finds the forms in a rendered view. Users' text is escaped, so it can never match.
_POST_FORM = re.compile(r'<form\b[^>]*\bmethod="post".*?(?=</form>)', re.DOTALL)
# These are the fields that the owner can edit, with their labels on the screen.
LABELS = {
    "content": "Text",
    "title": "Title",
    "cues": "Cues",
    "category": "Category",
    "project": "Project",
    "tags": "Tags",
    "pinned": "Pinned",
    "rule": "Rule",
    "intent": "Why it is kept",
    "source_id": "Source",
    "files": "Files",
    "expires_at": "Expires",
    "confidence": "Confidence",
    "source_trust": "Trust in the source",
}


class View:
    """A template to render, with its values."""

    def __init__(self, template: str, status: int = 200, **values: Any) -> None:
        self.template, self.status, self.values = template, status, values


@dataclass
class Done:
    """The outcome of a form. The next view shows its message, and offers its undo."""

    message: str
    to: str | None = None  # where the browser goes, if not back
    is_error: bool = False
    undo: Callable[[], object] | None = None  # by default, the steps that the store recorded
    undone_to: str | None = None  # where the browser goes after the undo, if not back
    ids: set[str] = field(default_factory=set)  # of the memories that it changed
    name: str = field(default_factory=partial(secrets.token_hex, 8))  # for the Undo button


class Site:
    """What the page remembers between requests, for as long as `browse` runs."""

    def __init__(self, store: MemoryStore, root: str, read_only: bool) -> None:
        self.store, self.root, self.read_only = store, root, read_only
        self.form_lock = threading.Lock()  # Forms are carried out one at a time.
        self.notice: Done | None = None  # the outcome that the next view shows
        self.outcomes: dict[bytes, Done] = {}  # of the latest forms, by a hash of their values
        self.undos: dict[str, Done] = {}  # by name, oldest first
        self.hidden: dict[
            str, list[str]
        ] = {}  # the ids that each bulk change hid, by a random name
        # These are the kind and the ids of each finding that the owner skipped in Review.
        self.skipped: set[tuple[str, tuple[str, ...]]] = set()
        self.stale_search = Job()  # finds the stale and the prunable memories of a large store
        self.doctor = Job()
        self.plan = Job()  # works out what `learn` would send
        self.learning = Job()

    def url(self, path: str = "/", **query: object) -> str:
        """Return the address of one of the page's paths, with the secret key and a query."""
        return self.root + address(path, **query)

    def erase(self, memory_id: str, to: str | None = None) -> Done:
        """Erase a memory, and drop the remembered undos and notices that hold its text."""
        ids = {memory.id for memory in self.store.would_erase(memory_id)}
        erased = self.store.forget(memory_id, erase=True)
        dropped = [self.undos.pop(name) for name, done in [*self.undos.items()] if done.ids & ids]
        for key, done in self.outcomes.items():
            if done.ids & ids:
                self.outcomes[key] = Done(
                    "That was done before, and its memory is now erased.", "/"
                )
        others = erased.get("versions_erased", 1) - 1
        message = f"Erased, with {others} more of its versions and copies." if others else "Erased."
        if dropped:
            changes = records.counted(len(dropped), "change")
            message += f" {changes} that held its text can no longer be undone."
        return Done(" ".join([message, *erased.get("warnings", [])]), to)


class Visit(NamedTuple):
    """One request, as a handler sees it."""

    site: Site
    given: QueryParams  # the address's query, or the form
    path: str = "/"  # without the key, like every path that a handler sees or returns
    came_from: str = ""  # the path and query of the view that the browser was on
    is_refresh: bool = False  # whether page.js sent it, to update a part of an open view

    @property
    def store(self) -> MemoryStore:
        return self.site.store

    @property
    def page(self) -> int:
        return max(self.number("page"), 1)

    @property
    def back(self) -> str | None:
        """The path of the view to return to, if the link or form named one."""
        return self.text("back") if self.text("back").startswith("/") else None

    def text(self, name: str) -> str:
        """Return a field's text, with LF in place of the CR LF that browsers send."""
        return self.given.get(name, "").replace("\r\n", "\n")

    def number(self, name: str, default: int = 0) -> int:
        """Return a field's value as a whole number, or raise if it is not one."""
        text = self.text(name) or str(default)
        if not (text.isdecimal() and len(text) < 16):
            raise InvalidInputError(f"{name} must be a whole number.")
        return int(text)

    def here(self, **changes: object) -> str:
        """Return this view's path and query, with some of the query's values changed."""
        return address(self.path, **{**self.given, **changes})

    def latest_version(self, memory_id: str) -> Trace:
        memory = self.store.get(memory_id)
        later = memory["later_versions"]
        return self.store.get(later[-1]["id"]) if later else memory

    def project_names(self) -> list[str]:
        return sorted((project["name"] for project in self.store.projects()), key=str.casefold)


Handler = Callable[[Visit], View | Done]


def address(path: str, /, **query: object) -> str:
    """Add a query to a path, leaving out the values that are empty."""
    given = {name: value for name, value in query.items() if value not in (None, "")}
    return f"{path}?{urlencode(given)}" if given else path


def quoted(text: str) -> str:
    """Return the beginning of a memory's text in quotation marks, for a notice."""
    return f"“{records.one_line(records.opening(text, 80))}”"


def error_text(error: MemoryFtsError) -> str:
    """Return an error's message, with field names replaced by their labels on the screen."""
    return re.sub(
        r"^\w+|(?<= )[a-z]+_[a-z]+\b", lambda name: LABELS.get(name[0], name[0]), str(error)
    )


def undo(visit: Visit) -> Done:
    """Take back the change that the pressed Undo button names."""
    done = visit.site.undos.get(visit.text("undo"))
    if not (done and done.undo):
        raise InvalidInputError("That was undone already, or can no longer be undone.")
    try:
        done.undo()
    except StorageError:
        raise  # The file may be free at the next try, so the undo stays on offer.
    except MemoryFtsError as error:
        # This undo can never succeed, so it is dropped and does not block earlier ones.
        result = Done(f"{error} This stands: {done.message}", is_error=True, ids=done.ids)
    else:
        result = Done(f"Undone: {done.message}", done.undone_to, ids=done.ids)
        done.message = f"That was done before, and then undone: {done.message}"
        done.to = done.undo = None
    del visit.site.undos[done.name]
    return result


async def answer(site: Site, handler: Handler, request: Request) -> Response:
    """Run a handler in a thread, and turn its result into a page or a redirect."""
    is_form = request.method == "POST"
    given = QueryParams(await request.body()) if is_form else request.query_params
    before = urlsplit(request.headers.get("referer", ""))._replace(scheme="", netloc="").geturl()
    came_from = before.removeprefix(site.root) if before.startswith(site.url()) else ""
    path = request.url.path.removeprefix(site.root)
    visit = Visit(site, given, path, came_from, "x-refresh" in request.headers)
    result = await run_in_threadpool(_run_form if is_form else _run_view, handler, visit)
    if isinstance(result, View):
        return await run_in_threadpool(_render, result, visit)
    site.notice = result
    # A refused form returns to the view that sent it, so that the owner can try again.
    back = came_from if result.is_error else visit.back or came_from
    return RedirectResponse(site.url(result.to or back or "/"), 303)


def _run_view(handler: Handler, visit: Visit) -> View | Done:
    """Run the handler of a GET request. If it fails, return a view of the error."""
    try:
        return handler(visit)
    except MemoryFtsError as error:
        status = 404 if isinstance(error, NotFoundError) else 400
        status = 503 if isinstance(error, StorageError) else status
        return View("error.html", status, error=error_text(error))


def _run_form(handler: Handler, visit: Visit) -> View | Done:
    """Run the handler of a POST request, and remember its outcome and how to undo it.

    If the same form is submitted twice, as by a double click, the first outcome is returned and
    nothing is changed again.
    """
    site, key = visit.site, hashlib.sha256(f"{visit.path}?{visit.given}".encode()).digest()
    with site.form_lock:
        if "once" in visit.given and key in site.outcomes:
            return site.outcomes[key]
        try:
            with site.store.recording() as steps:
                done = handler(visit)
        except MemoryFtsError as error:
            return Done(error_text(error), is_error=True)
        if isinstance(done, Done):
            done.ids.update(*(step.ids for step in steps))
            _remember(site.outcomes, key, done, _MOST_OUTCOMES)
            if steps and not done.undo:
                done.undo = partial(site.store.undo, steps)
            if done.undo:
                _remember(site.undos, done.name, done, _MOST_UNDOS)
        return done


def _remember(kept: dict[Any, Done], key: object, done: Done, most: int) -> None:
    """Put a form's outcome in `kept`, and drop the oldest if there are more than `most`."""
    kept[key] = done
    if len(kept) > most:
        del kept[next(iter(kept))]


def _render(view: View, visit: Visit) -> Response:
    """Render a view as HTML, with the notice of the last form and the Undo button."""
    site, notice = visit.site, None
    # page.js shows only a part of a refreshed view, so the notice waits for a full one.
    if not visit.is_refresh:
        notice, site.notice = site.notice, None
    text = _TEMPLATES.get_template(view.template).render(
        url=site.url,
        visit=visit,
        can_change=not site.read_only,
        notice=notice,
        last_undo=next(reversed(site.undos.copy().values()), None),
        **view.values,
    )
    # The forms of one rendered view share a token, which is new each time. With it, `_run_form`
    # can tell a form that was sent twice from the same form on a freshly loaded view.
    token = f'<input type="hidden" name="once" value="{secrets.token_hex(8)}">'
    text = _POST_FORM.sub(rf"\g<0>{token}", text)
    return HTMLResponse(text.encode(errors="replace"), view.status)


def _local_time(text: str | None) -> str:
    """Format a time in the local zone. Other text, which plain SQL can store, is unchanged."""
    try:
        return f"{datetime.fromisoformat(text or '').astimezone():%Y-%m-%d %H:%M}"
    except (ValueError, OverflowError):
        return text or ""


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {
    "handle": records.handle,
    "opening": records.opening,
    "printable": records.printable,
    "counted": records.counted,
    "date": records.date_of,
    "moment": _local_time,
    "number": "{:,}".format,
    "percent": "{:.0%}".format,
}
