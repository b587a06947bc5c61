"""The view at /learned: what each run of `learn` added and cost, and the start of a run."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from ..core.errors import InvalidInputError, NotFoundError
from ..core.records import LEARNED
from ..core.results import Progress
from . import site
from .checks import STARTING, Job
from .review import name_of
from .site import Done, Shown, Visit

if TYPE_CHECKING:
    from ..learning.learner import Learned, LearningPlan
    from ..learning.runs import LearnedChange, LearningRun

_RUNS = 5
_PAGE = 20
_NEW = ("added", "proposed")


class _Planning(NamedTuple):
    project: str | None  # the `project` argument for `learn`
    job: "Job[LearningPlan]"


def show(visit: Visit) -> Shown:
    most, start = max(visit.number("runs"), _RUNS), visit.number("from")
    runs = visit.store.learning_runs(most + 1)
    wanted = visit.number("run", runs[0]["id"] if runs else 0)
    run = next((run for run in runs if run["id"] == wanted), None)
    if wanted and not run:
        raise NotFoundError("There is no such run among the latest.")
    changes = run["changes"] if run else []
    new = [change for change in changes if change["kind"] in _NEW]
    proposals = {one.ids for one in visit.store.concerns(["proposal"]).by_kind["proposal"]}
    cards = []
    for change in new[start : start + _PAGE]:
        with suppress(NotFoundError):  # The memory may have been erased meanwhile.
            cards.append(_card(visit, change, proposals))

    def address(place: int) -> str:
        return visit.site.url("/learned", run=wanted, runs=most, **{"from": place or None})

    values = {
        "runs": runs[:most],
        "most": most,
        "older": runs[most:] and visit.site.url("/learned", run=wanted, runs=most + _RUNS),
        "run": run,
        "can_undo": run and run is _last_undoable(runs),
        "new": new,
        "others": [change for change in changes if change["kind"] not in _NEW],
        "cards": cards,
        "here": address(start).removeprefix(visit.site.root),
        "previous": start and address(max(start - _PAGE, 0)),
        "following": start + _PAGE < len(new) and address(start + _PAGE),
        "job": visit.site.shared.get("learning"),
    }
    return Shown("learned.html", values)


def _card(visit: Visit, change: "LearnedChange", proposals: set[tuple[str, ...]]) -> dict[str, Any]:
    """Describe a learned memory as it is now, which after an edit is its latest version."""
    learned = visit.store.get(change["id"])
    memory = visit.latest_version(learned)
    target, finding = None, None
    if change["kind"] == "proposed" and (other := change["other_id"]):
        target, pair = visit.store.get(other), (other, change["id"])
        finding = name_of("proposal", pair) if pair in proposals else None
    elif memory["status"] == "current" and memory["origin_type"] == LEARNED:
        finding = name_of("learned", [memory["id"]])
    return {**change, "learned": learned, "memory": memory, "target": target, "finding": finding}


def _last_undoable(runs: "list[LearningRun]") -> "LearningRun | None":
    """Find the run that `undo_learning` would take back."""
    return next((run for run in runs if run["sessions"] and not run["undone"]), None)


def undo(visit: Visit) -> Done:
    last = _last_undoable(visit.store.learning_runs(max(visit.number("runs"), _RUNS) + 1))
    if not last or last["id"] != visit.number("run"):
        raise InvalidInputError("That is no longer the last run, so nothing was taken back.")
    left = len(visit.store.undo_learning()["left"])
    staying = f" Memories that stay because you kept or changed them: {left:,}." * bool(left)
    return Done(f"The run was taken back, and its sessions are unread again.{staying}")


def plan(visit: Visit) -> Done:
    project = "*" if visit.text("all") else None
    job = Job(lambda _: visit.store.learning_plan(project=project))
    visit.site.shared["learning plan"] = _Planning(project, job)
    return Done("Nothing is sent until you agree below.", to="/learned/plan")


def show_plan(visit: Visit) -> Shown:
    return Shown("learned_plan.html", {"planning": visit.site.shared.get("learning plan")})


def start(visit: Visit) -> Done:
    """Start a run of `learn` with the plan that the owner was shown.

    The plan is kept on the server and the form only names it, so a form cannot alter the plan.
    """
    shared = visit.site.shared
    with STARTING:
        planning: _Planning | None = shared.get("learning plan")
        if not (planning and planning.job.name == visit.text("plan") and planning.job.result):
            raise InvalidInputError("That plan is out of date, so nothing was sent.")
        if (running := shared.get("learning")) and running.progress:
            raise InvalidInputError("A run is under way, so nothing more was sent.")
        project, shown = planning.project, planning.job.result

        def agrees(due: "LearningPlan") -> bool:
            if due._replace(skipped={}) != shown._replace(skipped={}):
                raise InvalidInputError(
                    "The sessions or memories changed after you saw the plan, so nothing was sent."
                )
            return True

        def learn(progress: Progress) -> "Learned":
            return visit.store.learn(project=project, agrees=agrees, progress=progress)

        del shared["learning plan"]
        shared["learning"] = Job(learn)
    return Done("The run was started.", to="/learned")


ROUTES = [
    site.view("/learned", show),
    site.action("/learned/undo", undo),
    site.view("/learned/plan", show_plan),
    site.action("/learned/plan", plan),
    site.action("/learned/start", start),
]
