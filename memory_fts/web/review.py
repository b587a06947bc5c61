"""The view at /review: the findings as they are now, and the owner's decisions."""

import json
import secrets
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple, cast
from urllib.parse import urlencode

from ..core import times
from ..core.errors import InvalidInputError, NotFoundError
from ..core.records import Memory
from ..core.results import Progress
from ..review import choices
from ..review.choices import KINDS, Choice
from ..review.findings import SLOW_KINDS, Concern, Finding, Kind, Suspects, lost_by
from . import checks, marking, site
from .checks import STARTING, Job
from .editing import back
from .site import Done, Shown, Visit

_PAGE = 10
# At most this many findings of each kind are counted, since a large store has too many.
_COUNTED = 200
_AT_ONCE = 200  # One button decides at most this many findings, and all of them are shown first.
_SEARCH_SECONDS = 60  # After this time, a visit starts a new search for the slow kinds.
_SETTLED = "That was settled meanwhile, so nothing was changed."


class _Search(NamedTuple):
    """The latest background search for the kinds of finding that are slow to compute.

    The result of the `earlier` search is used until the latest one has ended.
    """

    job: Job[Suspects]
    earlier: Job[Suspects] | None

    @property
    def ended(self) -> Job[Suspects] | None:
        return self.earlier if self.job.progress else self.job


def name_of(kind: Kind, ids: Iterable[str]) -> str:
    """Encode a finding's kind and ids as the value of a form field."""
    return json.dumps([kind, *ids])


def show(visit: Visit) -> Shown:
    kind, start = _kind(visit) if visit.text("kind") else None, visit.number("from")
    search, skipped = _search(visit), _skipped(visit)
    # Fetching one extra finding tells whether there are more.
    limit = max(_COUNTED, start + _PAGE) + len(skipped) + 1
    by_kind, unchecked = visit.store.concerns(limit=limit, suspects=_suspects(visit))
    waiting = {
        name: [one for one in found if name_of(name, one.ids) not in skipped]
        for name, found in by_kind.items()
    }
    listed = waiting[kind] if kind else [one for found in waiting.values() for one in found]
    start = min(start, max(len(listed) - 1, 0))  # The last cards may have been decided.

    def count(names: Iterable[Kind]) -> str:
        sizes = [(len(waiting[name]), len(by_kind[name]) == limit) for name in names]
        total = sum(size - is_cut for size, is_cut in sizes)
        return f"{total:,}" + "+" * any(is_cut for _, is_cut in sizes)

    def address(place: int) -> str:
        return visit.site.url("/review", kind=kind, **{"from": place or None})

    ended = search.ended
    values = {
        "kind": kind,
        "kinds": KINDS,
        "counts": {name: count([name]) for name in waiting if waiting[name]},
        "all": count(waiting),
        "total": count([kind] if kind else waiting),
        "exact": len(listed) if kind and len(by_kind[kind]) < limit else None,
        "skipped": sum(len(by_kind[name]) - len(waiting[name]) for name in waiting),
        "cards": _cards(visit, listed[start : start + _PAGE]),
        "start": start,
        "here": address(start).removeprefix(visit.site.root),
        "previous": start and address(max(start - _PAGE, 0)),
        "following": start + _PAGE < len(listed) and address(start + _PAGE),
        "unchecked": unchecked,
        "progress": None if ended else search.job.progress,
        "error": ended and ended.error,
        "searched_at": ended and checks.is_large(visit.store) and times.to_text(ended.ended),
        "offer": choices.offer,
        "accepting": choices.accepting,
    }
    return Shown("review.html", values)


def _search(visit: Visit) -> _Search:
    """Return the background search for the slow kinds, and start one if it is due.

    Unless the page is read-only, the search first links the memories that a large import left
    unlinked.
    """

    def find(progress: Progress) -> Suspects:
        found = checks.run("review", visit.store, progress, read_only=visit.site.read_only)
        return {k: [f["memories"][0]["id"] for f in found if f["kind"] == k] for k in SLOW_KINDS}

    with STARTING:
        last: _Search | None = visit.site.shared.get("review")
        if not last or (not last.job.progress and time.time() - last.job.ended > _SEARCH_SECONDS):
            last = visit.site.shared["review"] = _Search(Job(find), last.job if last else None)
        return last


def _suspects(visit: Visit) -> Suspects | None:
    """Return the memories that the background search suspects, for each slow kind of finding.

    Return None for a small store, in which every memory is checked.
    """
    if not checks.is_large(visit.store):
        return None
    ended = _search(visit).ended
    return (ended.result if ended else None) or dict.fromkeys(SLOW_KINDS, ())


def _skipped(visit: Visit) -> set[str]:
    return cast(set[str], visit.site.shared.setdefault("skipped", set()))


def _cards(visit: Visit, concerns: list[Concern]) -> list[dict[str, Any]]:
    cards = []
    for finding, memories in _with_memories(visit, concerns):
        pieces = [marking.opening(memory.content) for memory in memories]
        if len(memories) > 1:
            pieces[:2] = marking.side_by_side(memories[0].content, memories[1].content)
        name = name_of(finding["kind"], (memory.id for memory in memories))
        cards.append(
            {"losses": [], **finding, "name": name, "memories": memories, "pieces": pieces}
        )
    return cards


def _with_memories(visit: Visit, concerns: list[Concern]) -> list[tuple[Finding, list[Memory]]]:
    found = []
    for finding in visit.store.findings_of(concerns):
        with suppress(NotFoundError):  # A memory may have been erased meanwhile.
            found.append((finding, visit.store.memories_of(finding)))
    return found


def decide(visit: Visit) -> Done:
    finding, first = _chosen(visit), bool(visit.text("first"))
    kind, choice = finding["kind"], cast(Choice, visit.text("choice"))
    decided = visit.store.decide([finding], choice, first=first)
    if not decided.count:
        raise InvalidInputError(_SETTLED)
    count = len(finding["memories"])
    chosen = 0 if first else count - 1
    quoted = finding["memories"][choices.subject(kind, choice, chosen)]["content"]
    message = f"{choices.outcome(kind, choice, chosen, count)} {site.quoted(quoted)}"
    return Done(message, undo=lambda: visit.store.undecide(decided), to=back(visit))


def skip(visit: Visit) -> Done:
    kind, ids, _ = _concern(visit.text("finding"))
    _skipped(visit).add(name_of(kind, ids))
    return Done("Skipped. Deciding a whole kind leaves it alone.", to=back(visit))


def unskip(visit: Visit) -> Done:
    _skipped(visit).clear()
    return Done("The findings that you skipped are listed again.")


def erase(visit: Visit) -> Done:
    finding = _chosen(visit)
    if not KINDS[finding["kind"]].erasable:
        raise InvalidInputError("Erase this memory on its own page.")
    if not visit.store.are_open([finding])[0]:
        raise InvalidInputError(_SETTLED)
    return visit.site.erase(finding["memories"][-1]["id"])


def keep_all(visit: Visit) -> Done:
    kind, skipped = _whole_kind(visit, "keep"), _skipped(visit)
    found = visit.store.concerns([kind], suspects=_suspects(visit)).by_kind[kind]
    waiting = [one for one in found if name_of(kind, one.ids) not in skipped]
    if len(waiting) > visit.number("counted", len(waiting)):
        raise InvalidInputError("More have been found since you looked, so nothing was changed.")
    return _decide_all(visit, kind, visit.store.findings_of(waiting), "keep")


def show_hiding(visit: Visit) -> Shown:
    """Show what a choice for a whole kind would hide, and what it spares."""
    choice = cast(Choice, visit.text("choice"))
    kind, start = _whole_kind(visit, choice), visit.number("from")
    end = start + _AT_ONCE
    found = visit.store.concerns([kind], limit=end + 1, suspects=_suspects(visit)).by_kind[kind]
    hiding, spared = [], []
    # A memory is listed once, with its likeliest pair, so that unticking it is enough to keep it.
    once: dict[str, Concern] = {}
    for concern in found[start:end]:
        once.setdefault(concern.ids[0], concern)
    for _, memories in _with_memories(visit, list(once.values())):
        if reason := _why_spared(visit, kind, memories):
            spared.append((reason, memories[0]))
        else:
            hiding.append((name_of(kind, (memory.id for memory in memories)), memories))
    following = visit.site.url("/review/hide", kind=kind, choice=choice, **{"from": end})
    values = {"kind": kind, "choice": choice, "hiding": hiding, "spared": spared}
    return Shown("review_hiding.html", values | {"following": found[end:] and following})


def _why_spared(visit: Visit, kind: Kind, memories: list[Memory]) -> str:
    """Return the reason why a bulk decision must not hide the first memory, or "" if none."""
    loser = memories[0]
    if loser.rule or loser.pinned:
        return "It is a rule." if loser.rule else "It is pinned."
    # The memory may be in several pairs, and skipping one of them spares it in all.
    if any(loser.id in json.loads(name)[1:] for name in _skipped(visit).copy()):
        return "You skipped it."
    lost = lost_by(memories[1], loser) if kind == "similar" else []
    return f"With the later memory, {', and '.join(lost)}." if lost else ""


def hide(visit: Visit) -> Done:
    """Decide the findings that `show_hiding` listed and that the owner left ticked."""
    choice = cast(Choice, visit.text("choice"))
    kind = _whole_kind(visit, choice)
    concerns = [one for one in map(_concern, visit.given.getlist("finding")) if one.kind == kind]
    if not concerns:
        raise InvalidInputError("Nothing was ticked, so nothing was changed.")
    chosen = [
        (finding, memories[0])
        for finding, memories in _with_memories(visit, concerns)
        if memories[0].active and not _why_spared(visit, kind, memories)
    ]
    # The earliest memory is hidden first. In a chain A, B, C, hiding B first would close the pair
    # of A and B without hiding A.
    chosen.sort(key=lambda pair: pair[1].created_at)
    done = _decide_all(visit, kind, [finding for finding, _ in chosen], choice)
    name = secrets.token_hex(8)
    visit.site.shared[f"hidden {name}"] = [memory.id for _, memory in chosen]
    return done._replace(to="/review/hidden?" + urlencode({"list": name}))


def show_hidden(visit: Visit) -> Shown:
    if (ids := visit.site.shared.get(f"hidden {visit.text('list')}")) is None:
        raise NotFoundError("That list is no longer kept.")
    return Shown("review_hidden.html", {"memories": visit.store.find_all(ids)})


def _decide_all(visit: Visit, kind: Kind, findings: list[Finding], choice: Choice) -> Done:
    decided = visit.store.decide(findings, choice)
    if not decided.count:
        raise InvalidInputError(_SETTLED)
    message = f"{choices.accepting(kind, choice, decided.count)}: done."
    if decided.error:
        message += f" The rest were left: {decided.error}"
    elif decided.count < len(findings):
        message += f" Other decisions had settled {len(findings) - decided.count:,} more."
    return Done(message, undo=lambda: visit.store.undecide(decided), is_error=bool(decided.error))


def _kind(visit: Visit) -> Kind:
    if visit.text("kind") not in KINDS:
        raise InvalidInputError(f"kind must be one of {', '.join(KINDS)}.")
    return cast(Kind, visit.text("kind"))


def _whole_kind(visit: Visit, choice: Choice) -> Kind:
    """Return the requested kind of finding, or raise if `choice` cannot apply to it in bulk."""
    if choice not in KINDS[kind := _kind(visit)].accepting:
        raise InvalidInputError("That cannot be chosen for a whole kind.")
    return kind


def _concern(name: str) -> Concern:
    """Decode a form value that `name_of` made."""
    with suppress(ValueError, TypeError, KeyError):
        kind, *ids = json.loads(name)
        if len(ids) == KINDS[kind].size and all(isinstance(one, str) for one in ids):
            return Concern(kind, tuple(ids))
    raise InvalidInputError("The form names no finding.")


def _chosen(visit: Visit) -> Finding:
    if not (findings := visit.store.findings_of([_concern(visit.text("finding"))])):
        raise InvalidInputError(_SETTLED)
    return findings[0]


ROUTES = [
    site.view("/review", show),
    site.action("/review/decide", decide),
    site.action("/review/skip", skip),
    site.action("/review/unskip", unskip),
    site.action("/review/erase", erase),
    site.action("/review/keep", keep_all),
    site.view("/review/hide", show_hiding),
    site.action("/review/hide", hide),
    site.view("/review/hidden", show_hidden),
]
