"""The view at /review: the findings as they are now, and the owner's decisions."""

import json
import math
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, cast

from ..core import times
from ..core.errors import InvalidInputError, NotFoundError
from ..core.records import Memory
from ..review import choices
from ..review.choices import KINDS, Choice, Kind
from ..review.findings import Concern, Concerns, Finding, losses, lost_by
from . import jobs, marking
from .memories import path_to_hidden
from .site import Done, View, Visit, quoted

_PAGE = 10
_MOST_COUNTED = 200  # findings of each kind, since counting thousands would slow the view
_MOST_HIDDEN = 200  # memories for one press of a button; all of them are shown first
_SEARCH_SECONDS = 60  # After this time, a visit starts a new search of a large store.
_SETTLED = "That was settled meanwhile, so nothing was changed."

_Loaded = tuple[Concern, list[Memory]]


def name_of(kind: Kind, ids: Iterable[str]) -> str:
    """Encode a finding's kind and ids as the value of a form field."""
    return json.dumps([kind, *ids])


def _concern(name: str) -> Concern:
    """Decode a finding's kind and ids from the value of a form field."""
    with suppress(ValueError, TypeError, KeyError):
        kind, *ids = json.loads(name)
        if len(ids) == KINDS[kind].size and all(isinstance(one, str) for one in ids):
            return Concern(kind, tuple(ids))
    raise InvalidInputError("The form names no finding.")


def _concerns(visit: Visit, kinds: list[Kind] | None, limit: int | None = None) -> Concerns:
    """List the open findings by kind, with ids in place of their memories.

    Finding the stale and the prunable ones reads every memory. In a large store a background search
    does that, and only the memories that it found are checked again here.
    """
    store, search = visit.store, visit.site.stale_search
    if not jobs.is_large(store):
        return store.concerns(kinds, limit=limit)
    # A tab that is left open keeps refreshing, which must not repeat the search for ever.
    is_due = time.time() - search.ended > _SEARCH_SECONDS and not visit.is_refresh
    if is_due or not search.ended:
        search.start(partial(jobs.check, "review", store))
    suspects = search.result or {"stale": [], "prunable": []}
    return store.concerns(kinds, limit=limit, suspects=suspects)


def _not_skipped(visit: Visit, concerns: list[Concern]) -> list[Concern]:
    return [one for one in concerns if (one.kind, one.ids) not in visit.site.skipped]


def _bulk_targets(visit: Visit, kind: Kind, concerns: list[Concern]) -> list[Concern]:
    """Return the findings that a button such as "Keep all" acts on: all but the skipped ones."""
    # Marking a new memory as seen also marks the earlier ones, so skipping cannot spare one.
    return concerns if kind == "new" else _not_skipped(visit, concerns)


def _with_memories(visit: Visit, concerns: Iterable[Concern]) -> Iterator[_Loaded]:
    """Load the memories of each finding, and skip a finding if one has since been erased."""
    for concern in concerns:
        with suppress(NotFoundError):
            yield concern, visit.store.memories_of(concern)


def show(visit: Visit) -> View:
    kind, search = cast(Kind, visit.text("kind")), visit.site.stale_search
    if kind and kind not in KINDS:
        raise InvalidInputError(f"kind must be one of {', '.join(KINDS)}.")
    # The search's end is read first. If it ends while this view is built, the view is refreshed.
    searched_at = search.ended
    # Fetching one extra finding tells whether there are more.
    limit = max(_MOST_COUNTED, visit.page * _PAGE) + len(visit.site.skipped) + 1
    found = _concerns(visit, None, limit)
    waiting = {name: _not_skipped(visit, listed) for name, listed in found.by_kind.items()}
    wanted = [kind] if kind else list(KINDS)
    listed = [one for name in wanted for one in waiting[name]]
    # The last page disappears when its findings are decided, and then the one before it is shown.
    page = min(visit.page, math.ceil(len(listed) / _PAGE) or 1)
    start = (page - 1) * _PAGE

    def count(kinds: Collection[Kind]) -> str:
        """Format the number of findings of some kinds, with "+" if not all were counted."""
        cut = sum(len(found.by_kind[name]) == limit for name in kinds)
        total = sum(len(waiting[name]) for name in kinds) - cut
        return f"{total:,}+" if cut else f"{total:,}"

    bulk_count = None
    if kind and len(found.by_kind[kind]) < limit:
        bulk_count = len(_bulk_targets(visit, kind, found.by_kind[kind]))
    return View(
        "review.html",
        choices=choices,
        kind=kind,
        found=found,
        counts={name: count([name]) for name in KINDS if waiting[name]},
        all=count(KINDS),
        total=count(wanted),
        bulk_count=bulk_count,
        skipped=sum(len(found.by_kind[name]) - len(waiting[name]) for name in KINDS),
        cards=[_card(*one) for one in _with_memories(visit, listed[start : start + _PAGE])],
        start=start,
        page=page,
        has_next=start + _PAGE < len(listed),
        is_searching=not searched_at and bool(search.progress or search.ended),
        error=search.error,
        searched_at=searched_at and times.to_text(searched_at),
    )


def _card(concern: Concern, memories: list[Memory]) -> dict[str, Any]:
    """Return the values that review.html needs to show one finding."""
    pieces = [marking.opening(memory.content) for memory in memories]
    if len(memories) > 1:
        pieces[:2] = marking.side_by_side(memories[0].content, memories[1].content)
    return {
        "kind": concern.kind,
        "why": concern.why,
        "name": name_of(concern.kind, concern.ids),
        "losses": losses(concern.kind, memories),
        "memories": memories,
        "pieces": pieces,
    }


# Decisions on one finding


def _open_finding(visit: Visit) -> Finding:
    """Return the finding that the form names, or raise if it has been settled."""
    findings = visit.store.findings_of([_concern(visit.text("finding"))])
    if not any(visit.store.are_open(findings)):
        raise InvalidInputError(_SETTLED)
    return findings[0]


def decide(visit: Visit) -> Done:
    finding, first = _open_finding(visit), bool(visit.text("first"))
    kind, choice = finding["kind"], cast(Choice, visit.text("choice"))
    decided = visit.store.decide([finding], choice, first=first)
    if not decided.count:
        raise InvalidInputError(_SETTLED)
    # The notice quotes the memory that the owner chose, which is not always the last one.
    is_for_first = first or (kind, choice) in (("rivals", "supersede"), ("proposal", "keep"))
    text = finding["memories"][0 if is_for_first else -1]["content"]
    message = f"{choices.outcome(kind, choice, first)} {quoted(text)}"
    return Done(message, undo=partial(visit.store.undecide, decided))


def skip(visit: Visit) -> Done:
    kind, ids, _ = _concern(visit.text("finding"))
    visit.site.skipped.add((kind, ids))
    if kind == "new":
        return Done("Skipped. Marking a later memory as seen, or all of them, marks this one too.")
    return Done("Skipped. Buttons such as “Keep all” will not change this finding.")


def unskip(visit: Visit) -> Done:
    visit.site.skipped.clear()
    return Done("The findings that you skipped are listed again.")


def erase(visit: Visit) -> Done:
    """Erase a memory that a colleague asked to erase."""
    finding = _open_finding(visit)
    if finding["kind"] != "erasure":
        raise InvalidInputError("Erase this memory on its own page.")
    return visit.site.erase(finding["memories"][0]["id"])


# Decisions on a whole kind


def _bulk_choice(visit: Visit) -> tuple[Kind, Choice]:
    """Read from the request which kind of finding to decide in bulk, and with what choice.

    Raise if that kind does not offer the choice in bulk.
    """
    kind, choice = cast(Kind, visit.text("kind")), cast(Choice, visit.text("choice"))
    if kind not in KINDS or choice not in KINDS[kind].bulk_labels:
        raise InvalidInputError("That cannot be chosen for a whole kind.")
    return kind, choice


def _decide_all(visit: Visit, kind: Kind, concerns: list[Concern], choice: Choice) -> Done:
    findings = visit.store.findings_of(concerns)
    decided = visit.store.decide(findings, choice)
    if not decided.count:
        raise InvalidInputError(_SETTLED)
    message = f"{choices.bulk_label(kind, choice, decided.count)}: done."
    if decided.error:
        message += f" The rest were left: {decided.error}"
    elif decided.count < len(findings):
        message += f" Other decisions had settled {len(findings) - decided.count:,} more."
    return Done(message, is_error=bool(decided.error), undo=partial(visit.store.undecide, decided))


def keep_all(visit: Visit) -> Done:
    """Answer "keep" to all findings of one kind, except those that the owner skipped.

    Refuse if there are now more of them than the count on the button that was pressed.
    """
    kind, _ = _bulk_choice(visit)
    waiting = _bulk_targets(visit, kind, _concerns(visit, [kind]).by_kind[kind])
    if len(waiting) > visit.number("counted", len(waiting)):
        raise InvalidInputError("More have been found since you looked, so nothing was changed.")
    return _decide_all(visit, kind, waiting, "keep")


def confirm_hiding(visit: Visit) -> View:
    """Ask the owner to confirm a bulk decision that would hide memories, such as "Forget all".

    The view lists the memories that would be hidden, and gives a reason for each that is exempt.
    """
    (kind, choice), end = _bulk_choice(visit), visit.page * _MOST_HIDDEN
    found = _concerns(visit, [kind], end + 1).by_kind[kind]
    # A memory is listed once, with its likeliest pair, so that unticking it is enough to keep it.
    once: dict[str, Concern] = {}
    for concern in found[end - _MOST_HIDDEN : end]:
        once.setdefault(concern.ids[0], concern)
    rows = [
        (name_of(kind, concern.ids), memories, _why_spared(visit, *memories))
        for concern, memories in _with_memories(visit, once.values())
    ]
    return View("review_confirm.html", kind=kind, choice=choice, rows=rows, more=found[end:])


def _why_spared(visit: Visit, memory: Memory, *later: Memory) -> str:
    """Return the reason why a bulk decision must not hide a memory, or "" if there is none."""
    if memory.rule or memory.pinned:
        return "It is a rule." if memory.rule else "It is pinned."
    # A memory may be in several pairs, and skipping any of them protects it.
    if any(memory.id in ids for _, ids in visit.site.skipped.copy()):
        return "You skipped it."
    lost = lost_by(later[0], memory) if later else []
    return f"With the later memory, {', and '.join(lost)}." if lost else ""


def hide(visit: Visit) -> Done:
    """Carry out a confirmed bulk decision: hide the memories that the owner left ticked."""
    kind, choice = _bulk_choice(visit)
    concerns = [one for one in map(_concern, visit.given.getlist("finding")) if one.kind == kind]
    if not concerns:
        raise InvalidInputError("Nothing was ticked, so nothing was changed.")
    chosen = [
        (concern, memories[0])
        for concern, memories in _with_memories(visit, concerns)
        if memories[0].active and not _why_spared(visit, *memories)
    ]
    # The earliest memory is hidden first. In a chain A, B, C, hiding B first would close the pair
    # of A and B without hiding A.
    chosen.sort(key=lambda pair: pair[1].created_at)
    done = _decide_all(visit, kind, [concern for concern, _ in chosen], choice)
    done.to = path_to_hidden(visit, [memory.id for _, memory in chosen], "/review")
    return done
