"""The views at /overview and /start: whether memory helps, what hooks would say, and its health."""

import time

from .. import health
from ..admin.doctor import DoctorReport
from ..core import times
from ..core.results import Progress
from ..hooks import preview
from ..memories.activity import DAYS
from . import checks, site, trial
from .checks import STARTING, Job
from .site import Done, Shown, Visit

# The result is the time when the check began, and its report.
FileCheck = Job[tuple[str, DoctorReport]]


def _check_file(visit: Visit, *, again: bool = False) -> FileCheck:
    def work(progress: Progress) -> tuple[str, DoctorReport]:
        return times.to_text(time.time()), checks.run("doctor", visit.store, progress)

    with STARTING:
        check: FileCheck | None = visit.site.shared.get("check")
        if not check or (again and not check.progress):
            check = visit.site.shared["check"] = Job(work)
        return check


def show(visit: Visit) -> Shown:
    store, prompt, chosen = visit.store, visit.text("prompt"), trial.chosen(visit)
    # Building a brief is the slowest part of this view, so it waits until the form is sent.
    is_asked = "project" in visit.given or prompt
    check = _check_file(visit)
    # Progress is read before the result, since the check may end between the two reads.
    progress = check.progress
    file_checked_at, file_report = check.result or (None, None)
    values = {
        "usage": store.usage(),
        "days": DAYS,
        "trial": chosen,
        "prompt": prompt,
        "preview": preview.of(chosen.conversation, prompt) if is_asked else None,
        "progress": progress,
        "error": check.error,
        "report": health.report(file_report, store.path),
        "file_checked_at": file_checked_at,
        "now": times.to_text(time.time()),
    }
    return Shown("overview.html", values)


def check_again(visit: Visit) -> Done:
    _check_file(visit, again=True)
    return Done("A new check of the file was started.", to="/overview#health")


def show_start(visit: Visit) -> Shown:
    chosen = trial.chosen(visit)
    start = preview.of_start(chosen.conversation, chosen.as_delivered)
    return Shown("start.html", {"trial": chosen, "start": start})


ROUTES = [
    site.view("/overview", show),
    site.action("/overview/check", check_again),
    site.view("/start", show_start),
]
