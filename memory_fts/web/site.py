"""What every view shares: its request, its template, and the notice that offers an undo."""

import secrets
from collections import OrderedDict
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

from ..model.errors import InvalidInputError, MemoryFtsError, NotFoundError, StorageError
from ..store import MemoryStore
from . import templating

_MOST_UNDOS = 100


class Shown(NamedTuple):
    template: str
    values: Mapping[str, Any]
    status: int = 200


class Done(NamedTuple):
    """A change. The browser goes `to` a path of the site, or back, and shows the message there."""

    message: str
    undo: Callable[[], object] | None = None
    to: str | None = None
    is_error: bool = False


@dataclass
class Site:
    """One run of `browse`."""

    store: MemoryStore
    root: str  # the path with the key
    read_only: bool
    notice: dict[str, Any] | None = None  # for the next view
    undos: OrderedDict[str, Done] = field(default_factory=OrderedDict)
    shared: dict[str, Any] = field(default_factory=dict)  # what a view keeps between requests

    def url(self, path: str = "/", **query: object) -> str:
        given = {name: value for name, value in query.items() if value not in (None, "")}
        return self.root + path + ("?" + urlencode(given, doseq=True) if given else "")

    def announce(self, done: Done) -> None:
        name = done.undo and secrets.token_hex(8)
        self.notice = {"message": done.message, "undo": name, "is_error": done.is_error}
        if name:
            self.undos[name] = done
        if len(self.undos) > _MOST_UNDOS:
            self.undos.popitem(last=False)

    def erase(self, memory_id: str, to: str | None = None) -> Done:
        erased = self.store.forget(memory_id, erase=True)
        self.undos.clear()  # they may hold its text
        others = erased.get("versions_erased", 1) - 1
        message = f"Erased, with {others} more of its versions and copies." if others else "Erased."
        return Done(" ".join([message, *erased.get("warnings", [])]), to=to)


class Visit(NamedTuple):
    site: Site
    given: QueryParams  # the address's query, or the form

    @property
    def store(self) -> MemoryStore:
        return self.site.store

    def text(self, name: str) -> str:
        """Browsers send a line's end as CR LF."""
        return self.given.get(name, "").replace("\r\n", "\n")

    def number(self, name: str, default: int = 0) -> int:
        text = self.text(name) or str(default)
        if not (text.isdecimal() and len(text) < 16):
            raise InvalidInputError(f"{name} must be a whole number.")
        return int(text)


Handler = Callable[[Visit], Shown | Done]


def view(path: str, handler: Handler) -> Route:
    return Route(path, partial(_answer, handler), methods=["GET"])


def action(path: str, handler: Handler) -> Route:
    """A handler with typed text catches its own errors and shows the form again, to keep it."""
    return Route(path, partial(_answer, handler), methods=["POST"])


def undo(visit: Visit) -> Done:
    done = visit.site.undos.get(visit.text("undo"))
    if not (done and done.undo):
        raise InvalidInputError("That can no longer be undone.")
    try:
        done.undo()
    except InvalidInputError:  # this undo can never succeed, and would block earlier ones
        visit.site.undos.pop(visit.text("undo"), None)
        raise
    visit.site.undos.pop(visit.text("undo"), None)
    return Done(f"Undone: {done.message}")


async def _answer(handler: Handler, request: Request) -> Response:
    given = QueryParams(await request.body()) if request.method == "POST" else request.query_params
    return await run_in_threadpool(_respond, handler, request, Visit(request.app.state.site, given))


def _respond(handler: Handler, request: Request, visit: Visit) -> Response:
    site = visit.site
    try:
        result = handler(visit)
    except MemoryFtsError as error:
        result = Shown("error.html", {"error": error}, _status(error))
        if request.method == "POST":
            result = Done(str(error), is_error=True)
    if isinstance(result, Done):
        site.announce(result)
        return RedirectResponse(site.url(result.to) if result.to else _back(site, request), 303)
    notice = None
    if "x-refresh" not in request.headers:  # the script shows only a part of such a reply
        notice, site.notice = site.notice, None
    common: dict[str, object] = {
        "url": site.url,
        "given": visit.given,
        "can_change": not site.read_only,
    }
    common["last_undo"] = next(reversed(site.undos.copy().items()), None)
    text = templating.render(result.template, {**common, "notice": notice, **result.values})
    return HTMLResponse(text.encode(errors="replace"), result.status)


def _status(error: MemoryFtsError) -> int:
    if isinstance(error, StorageError):
        return 503
    return 404 if isinstance(error, NotFoundError) else 400


def _back(site: Site, request: Request) -> str:
    before = urlsplit(request.headers.get("referer", ""))._replace(scheme="", netloc="")
    return before.geturl() if before.path.startswith(site.url()) else site.url()
