"""Request handling that all views share: routing, rendering, notices and undo."""

import hashlib
import re
import secrets
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import urlencode, urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from ..core import records
from ..core.errors import InvalidInputError, MemoryFtsError, NotFoundError, StorageError
from ..memories.provenance import Trace
from ..store import MemoryStore
from . import templating

_MOST_UNDOS = 100
_MOST_ANSWERS = 1_000
# This finds the forms in a rendered view. Users' text is escaped, so it can never match.
_POST_FORM = re.compile(r'<form\b[^>]*\bmethod="post".*?(?=</form>)', re.DOTALL)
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


class Shown(NamedTuple):
    """A handler's result that renders a template."""

    template: str
    values: Mapping[str, Any]
    status: int = 200


class Done(NamedTuple):
    """A handler's result after a change: redirect `to` a path, or back, and show the message.

    Without `undo`, the steps that the store recorded during the action are what is undone.
    """

    message: str
    undo: Callable[[], object] | None = None
    to: str | None = None
    is_error: bool = False
    undone_to: str | None = None  # where the browser goes after the undo, if not back


@dataclass
class Answer:
    """The outcome of a submitted form, kept for undo and for answering a repeated submission."""

    done: Done
    ids: set[str] = field(default_factory=set)  # of the memories that it changed
    name: str = field(default_factory=partial(secrets.token_hex, 8))


@dataclass
class Site:
    """The state of one run of `browse`."""

    store: MemoryStore
    root: str  # the path with the key
    read_only: bool
    notice: Answer | None = None  # for the next view
    answers: dict[bytes, Answer] = field(default_factory=dict)  # by the digest of the sent form
    undos: dict[str, Answer] = field(default_factory=dict)  # by name, oldest first
    acting: threading.Lock = field(default_factory=threading.Lock)
    shared: dict[str, Any] = field(default_factory=dict)  # what a view keeps between requests

    def url(self, path: str = "/", **query: object) -> str:
        given = {name: value for name, value in query.items() if value not in (None, "")}
        return self.root + path + ("?" + urlencode(given, doseq=True) if given else "")

    def erase(self, memory_id: str, to: str | None = None) -> Done:
        """Erase a memory, and drop the undos and answers that hold its text."""
        ids = {memory.id for memory in self.store.would_erase(memory_id)}
        erased = self.store.forget(memory_id, erase=True)
        dropped = [name for name, answer in self.undos.items() if answer.ids & ids]
        for name in dropped:
            del self.undos[name]
        for answer in self.answers.values():
            if answer.ids & ids:
                answer.done = Done("That was done before, and its memory is now erased.", to="/")
        others = erased.get("versions_erased", 1) - 1
        message = f"Erased, with {others} more of its versions and copies." if others else "Erased."
        if dropped:
            changes = "1 change" if len(dropped) == 1 else f"{len(dropped)} changes"
            message += f" {changes} that held its text can no longer be undone."
        return Done(" ".join([message, *erased.get("warnings", [])]), to=to)


class Visit(NamedTuple):
    """One request, as a handler sees it."""

    site: Site
    given: QueryParams  # the address's query, or the form
    came_from: str = ""  # the Referer header

    @property
    def store(self) -> MemoryStore:
        return self.site.store

    def text(self, name: str) -> str:
        """Return a field's text, with LF in place of the CR LF that browsers send."""
        return self.given.get(name, "").replace("\r\n", "\n")

    def number(self, name: str, default: int = 0) -> int:
        text = self.text(name) or str(default)
        if not (text.isdecimal() and len(text) < 16):
            raise InvalidInputError(f"{name} must be a whole number.")
        return int(text)

    def latest_version(self, memory: Trace) -> Trace:
        later = memory["later_versions"]
        return self.store.get(later[-1]["id"]) if later else memory


Handler = Callable[[Visit], Shown | Done]


def view(path: str, handler: Handler) -> Route:
    return Route(path, partial(_answer, handler), methods=["GET"])


def action(path: str, handler: Handler) -> Route:
    """Return the route that passes a form's POST requests to `handler`.

    To keep what the user typed after an error, the handler must catch it and show the form again.
    """
    return Route(path, partial(_answer, handler), methods=["POST"])


def quoted(text: str) -> str:
    """Quote the beginning of a memory's text in a notice."""
    return f"“{records.one_line(records.opening(text, 80))}”"


def labelled(error: MemoryFtsError) -> str:
    """Return an error's message, with field names replaced by their labels on the screen."""
    return re.sub(
        r"^\w+|(?<= )[a-z]+_[a-z]+\b", lambda name: LABELS.get(name[0], name[0]), str(error)
    )


def undo(visit: Visit) -> Done:
    answer = visit.site.undos.get(visit.text("undo"))
    if not (answer and answer.done.undo):
        raise InvalidInputError("That was undone already, or can no longer be undone.")
    done = answer.done
    try:
        answer.done.undo()
    except StorageError:
        raise  # The file may be free at the next try, so the undo stays on offer.
    # This undo can never succeed, so it is dropped and does not block earlier ones.
    except MemoryFtsError as error:
        result = Done(f"{error} This stands: {done.message}", is_error=True)
    else:
        result = Done(f"Undone: {done.message}", to=done.undone_to)
        answer.done = Done(f"That was done before, and then undone: {done.message}")
    del visit.site.undos[answer.name]
    return result


async def _answer(handler: Handler, request: Request) -> Response:
    given = QueryParams(await request.body()) if request.method == "POST" else request.query_params
    visit = Visit(request.app.state.site, given, request.headers.get("referer", ""))
    return await run_in_threadpool(_respond, handler, request, visit)


def _act_once(handler: Handler, path: str, visit: Visit) -> Shown | Answer:
    """Carry out a form, or give the first answer if the same form was sent with the same values."""
    site, key = visit.site, hashlib.sha256(f"{path}?{visit.given}".encode()).digest()
    with site.acting:
        if "once" in visit.given and key in site.answers:
            return site.answers[key]
        # An undo's notice quotes the change that it undoes, so an erasure must find that too.
        undone = site.undos.get(visit.text("undo"))
        try:
            with site.store.recording() as steps:
                done = handler(visit)
        except MemoryFtsError as error:
            return Answer(Done(labelled(error), is_error=True))
        if isinstance(done, Shown):
            return done
        if steps and not done.undo:
            done = done._replace(undo=partial(site.store.undo, steps))
        ids = undone.ids if undone else {name for step in steps for name in step.ids}
        answer = site.answers[key] = Answer(done, ids)
        if done.undo:
            site.undos[answer.name] = answer
        _drop_oldest(site.answers, _MOST_ANSWERS)
        _drop_oldest(site.undos, _MOST_UNDOS)
        return answer


def _drop_oldest(answers: dict[Any, Answer], most: int) -> None:
    if len(answers) > most:
        del answers[next(iter(answers))]


def _respond(handler: Handler, request: Request, visit: Visit) -> Response:
    site = visit.site
    try:
        is_form = request.method == "POST"
        result = _act_once(handler, request.url.path, visit) if is_form else handler(visit)
    except MemoryFtsError as error:
        result = Shown("error.html", {"error": labelled(error)}, _status(error))
    if not isinstance(result, Shown):
        site.notice = result if isinstance(result, Answer) else Answer(result)
        to = site.notice.done.to
        return RedirectResponse(site.url(to) if to else _back(site, visit.came_from), 303)
    notice = None
    # page.js shows only a part of a refreshed view, so the notice waits for a full one.
    if "x-refresh" not in request.headers:
        notice, site.notice = site.notice, None
    common: dict[str, object] = {
        "url": site.url,
        "given": visit.given,
        "can_change": not site.read_only,
    }
    common["last_undo"] = next(reversed(site.undos.copy().values()), None)
    text = templating.render(result.template, {**common, "notice": notice, **result.values})
    # Each rendered form gets its own token, so `_act_once` can tell a repeat from a new request.
    text = _POST_FORM.sub(
        rf'\g<0><input type="hidden" name="once" value="{secrets.token_hex(8)}">', text
    )
    return HTMLResponse(text.encode(errors="replace"), result.status)


def _status(error: MemoryFtsError) -> int:
    if isinstance(error, StorageError):
        return 503
    return 404 if isinstance(error, NotFoundError) else 400


def _back(site: Site, came_from: str) -> str:
    before = urlsplit(came_from)._replace(scheme="", netloc="")
    return before.geturl() if before.path.startswith(site.url()) else site.url()
