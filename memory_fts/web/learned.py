"""The view at /learned: what each run of `learn` added and cost, and the start of a run."""

from contextlib import suppress
from typing import Any

from ..core.errors import InvalidInputError, NotFoundError
from ..core.records import LEARNED
from ..learning.learner import LearningPlan
from ..learning.runs import LearnedChange, LearningRun
from .jobs import Job
from .review import name_of
from .site import Done, View, Visit

_RUNS = 5  # shown at first, and added by each click on "Older runs"
_PAGE = 20
_NEW = ("added", "proposed")


def show(visit: Visit) -> View:
    most, end = max(visit.number("runs"), _RUNS), visit.page * _PAGE
    runs = visit.store.learning_runs(most + 1)
    wanted = visit.number("run", runs[0]["id"] if runs else 0)
    run = next((run for run in runs if run["id"] == wanted), None)
    if wanted and not run:
        raise NotFoundError("There is no such run among the latest.")
    changes = run["changes"] if run else []
    new = [change for change in changes if change["kind"] in _NEW]
    proposals = {one.ids for one in visit.store.concerns(["proposal"]).by_kind["proposal"]}
    cards = []
    for change in new[end - _PAGE : end]:
        with suppress(NotFoundError):  # The memory may have been erased meanwhile.
            cards.append(_card(visit, change, proposals))
    return View(
        "learned.html",
        runs=runs[:most],
        most=most,
        older=runs[most:] and visit.here(runs=most + _RUNS),
        run=run,
        can_undo=run and run["id"] == _last_undoable(runs),
        new=new,
        others=[change for change in changes if change["kind"] not in _NEW],
        cards=cards,
        has_next=end < len(new),
        job=visit.site.learning,
    )


def _card(visit: Visit, change: LearnedChange, proposals: set[tuple[str, ...]]) -> dict[str, Any]:
    """Return the template values for one learned memory, as it was learned and as it is now.

    If the owner can still decide on it, `finding` names it for the buttons.
    """
    learned, memory = visit.store.get(change["id"]), visit.latest_version(change["id"])
    target, finding = None, None
    if change["kind"] == "proposed" and (other := change["other_id"]):
        target, pair = visit.store.get(other), (other, change["id"])
        finding = name_of("proposal", pair) if pair in proposals else None
    elif memory["status"] == "current" and memory["origin_type"] == LEARNED:
        finding = name_of("learned", [memory["id"]])
    return {**change, "learned": learned, "memory": memory, "target": target, "finding": finding}


def _last_undoable(runs: list[LearningRun]) -> int | None:
    """Return the id of the run that `undo_learning` would take back."""
    return next((run["id"] for run in runs if run["sessions"] and not run["undone"]), None)


def undo(visit: Visit) -> Done:
    """Take back the last run of `learn`, if it is still the one that the owner was shown."""
    runs = visit.store.learning_runs(max(visit.number("runs"), _RUNS) + 1)
    if _last_undoable(runs) != visit.number("run"):
        raise InvalidInputError("That is no longer the last run, so nothing was taken back.")
    message = "The run was taken back, and its sessions are unread again."
    if left := visit.store.undo_learning()["left"]:
        message += f" Memories that stay because you kept or changed them: {len(left):,}."
    return Done(message)


def plan(visit: Visit) -> Done:
    """Start a background job that works out what `learn` would send to the model.

    Nothing is sent yet. The job's result is a pair of the project and the plan.
    """
    project = "*" if visit.text("all") else None
    visit.site.plan = Job()
    visit.site.plan.start(lambda _: (project, visit.store.learning_plan(project=project)))
    return Done("Nothing is sent until you agree below.", "/learned/plan")


def show_plan(visit: Visit) -> View:
    return View("learned_plan.html", job=visit.site.plan)


def start(visit: Visit) -> Done:
    """Start a run of `learn` with the plan that the owner was shown.

    The plan is kept on the server and the form only names it, so a form cannot alter the plan.
    """
    site = visit.site
    if not (site.plan.name == visit.text("plan") and site.plan.result):
        raise InvalidInputError("That plan is out of date, so nothing was sent.")
    if site.learning.progress:
        raise InvalidInputError("A run is under way, so nothing more was sent.")
    project, shown = site.plan.result

    def agrees(due: LearningPlan) -> bool:
        if due._replace(skipped={}) != shown._replace(skipped={}):
            raise InvalidInputError(
                "The sessions or memories changed after you saw the plan, so nothing was sent."
            )
        return True

    site.plan = Job()
    site.learning.start(
        lambda progress: site.store.learn(project=project, agrees=agrees, progress=progress)
    )
    return Done("The run was started.", "/learned")
