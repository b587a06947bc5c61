"""The view at /overview: whether memory helps, what hooks would say, and the file's health."""

from ..admin.doctor import DoctorReport
from ..memories.activity import DAYS
from ..model import fields
from . import checks, site
from .background import STARTING, Job
from .site import Done, Shown, Visit


def _check(visit: Visit, *, again: bool = False) -> Job[DoctorReport]:
    with STARTING:
        check: Job[DoctorReport] | None = visit.site.shared.get("check")
        if not check or (again and not check.progress):
            check = Job(lambda progress: checks.run("doctor", visit.store, progress))
            visit.site.shared["check"] = check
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
