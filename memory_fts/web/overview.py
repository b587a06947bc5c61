"""The view at /overview: whether memory helps, what hooks would say, and the file's health."""

import threading
from dataclasses import dataclass

from ..admin.doctor import DoctorReport
from ..memories.activity import DAYS
from ..model import fields
from ..model.errors import MemoryFtsError
from ..store import MemoryStore
from . import site
from .site import Done, Shown, Visit

_STARTING = threading.Lock()


@dataclass
class Check:
    """One run of `doctor`. It takes long on a large store, so it has a thread of its own."""

    is_running: bool = True
    done: int = 0
    total: int = 1
    report: DoctorReport | None = None
    error: str = "Run `memory-fts doctor` to see why."

    def run(self, store: MemoryStore) -> None:
        try:
            self.report = store.doctor(progress=self._advance)
        except MemoryFtsError as error:
            self.error = str(error)
        finally:
            self.is_running = False

    def _advance(self, _stage: str, done: int, total: int) -> None:
        self.done, self.total = done, total


def _check(visit: Visit, *, again: bool = False) -> Check:
    with _STARTING:
        check: Check | None = visit.site.shared.get("check")
        if not check or (again and not check.is_running):
            check = visit.site.shared["check"] = Check()
            threading.Thread(target=check.run, args=[visit.store], daemon=True).start()
        return check


def show(visit: Visit) -> Shown:
    store, prompt = visit.store, visit.text("prompt")
    names = [project["name"] for project in store.projects()]
    project = visit.text("project") or store.project or next(iter(names), fields.NO_PROJECT)
    # Choosing a brief costs more than all the rest, so it waits until the form is sent.
    is_asked = "project" in visit.given or prompt
    values = {
        "usage": store.usage(),
        "days": DAYS,
        "projects": list(dict.fromkeys([*names, project, fields.NO_PROJECT])),
        "project": project,
        "prompt": prompt,
        "preview": store.preview(prompt, project=project) if is_asked else None,
        "check": _check(visit),
    }
    return Shown("overview.html", values)


def check_again(visit: Visit) -> Done:
    _check(visit, again=True)
    return Done("A new check of the file was started.", to="/overview#health")


ROUTES = [site.view("/overview", show), site.action("/overview/check", check_again)]
