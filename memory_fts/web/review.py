"""The view at /review: the findings, a page at a time, and the owner's decisions."""

from bisect import bisect_left
from contextlib import suppress
from typing import Any, cast

from ..model import records
from ..model.errors import InvalidInputError, NotFoundError
from ..review import choices
from ..review.choices import KINDS, Choice
from ..review.deciding import Decided
from ..review.findings import Kind
from . import background, marking, site
from .review_search import Search
from .site import Done, Shown, Visit

_PAGE = 10
_SHOWN_LENGTH = 2_000


def show(visit: Visit) -> Shown:
    kind, start = visit.text("kind"), visit.number("from")
    if kind and kind not in KINDS:
        raise InvalidInputError(f"kind must be one of {', '.join(KINDS)}.")
    with background.STARTING:
        search = visit.site.shared.get("review")
        # `again` names the search to replace, so that loading the address twice starts only one.
        if not search or (visit.text("again") == search.name and not search.progress):
            search = visit.site.shared["review"] = Search(visit.store, visit.site.read_only)
    values = {"search": search, "kind": kind, "kinds": KINDS, "progress": search.progress}
    if values["progress"] or search.error:
        return Shown("review.html", values)
    return Shown("review.html", values | _page(visit, search, kind, start))


def _page(visit: Visit, search: Search, kind: str, start: int) -> dict[str, Any]:
    search.check_all_if_few()
    numbers = search.open(kind)
    at = bisect_left(numbers, start)
    if not search.check(numbers[at : at + _PAGE + 1]):  # something else has changed the store
        search.check(numbers)
        numbers = search.open(kind)
        at = bisect_left(numbers, start)
    cards = []
    for number in numbers[at : at + _PAGE]:
        with suppress(NotFoundError):  # erased just now
            cards.append(_card(visit, search, number))

    def address(place: int) -> str:
        return visit.site.url("/review", kind=kind, **{"from": numbers[place] if place else None})

    return {
        "counts": {name: count for name in KINDS if (count := len(search.open(name)))},
        "cards": cards,
        "place": at + 1,
        "total": len(numbers),
        "previous": at and address(max(at - _PAGE, 0)),
        "following": at + _PAGE < len(numbers) and address(at + _PAGE),
        "skip": at + 1 < len(numbers) and address(at + 1),
        "offer": choices.offer,
        "accepting": choices.accepting,
    }


def _card(visit: Visit, search: Search, number: int) -> dict[str, Any]:
    finding = search.findings[number]
    memories = visit.store.memories_of(finding)
    texts = [records.printable(memory.content) for memory in memories]
    texts = [text[:_SHOWN_LENGTH] + "…" * (len(text) > _SHOWN_LENGTH) for text in texts]
    pieces = [[("", text)] for text in texts]
    if len(texts) > 1:
        pieces[:2] = marking.unshared(texts[0], texts[1]), marking.unshared(texts[1], texts[0])
    return {**finding, "number": number, "memories": memories, "pieces": pieces}


def decide(visit: Visit) -> Done:
    search, number = _chosen(visit)
    finding, first = search.findings[number], bool(visit.text("first"))
    choice, count = cast(Choice, visit.text("choice")), len(finding["memories"])
    decided = visit.store.decide([finding], choice, first=first)
    if not decided.count:
        raise InvalidInputError("That was settled meanwhile, so nothing was changed.")
    chosen = 0 if first else count - 1
    search.mark([number], decided=choices.settles(choice, count))
    outcome = choices.outcome(finding["kind"], choice, chosen, count)
    text = records.one_line(records.opening(finding["memories"][chosen]["content"], 80))
    return Done(f"{outcome} “{text}”", lambda: _undo(visit, search, [number], decided))


def accept(visit: Visit) -> Done:
    search, choice = _search(visit), cast(Choice, visit.text("choice"))
    kind = cast(Kind, visit.text("kind"))
    if not (kind in KINDS and choice in KINDS[kind].accepting):
        raise InvalidInputError("That cannot be chosen for a whole kind.")
    numbers = search.open(kind)
    decided = visit.store.decide([search.findings[number] for number in numbers], choice)
    search.mark(numbers, decided=not decided.error)
    message = f"{choices.accepting(kind, choice, decided.count)}: done."
    if decided.error:
        message += f" The rest were left: {decided.error}"
    elif decided.count < len(numbers):
        message += f" Other decisions had settled {len(numbers) - decided.count:,} more."
    return Done(
        message, lambda: _undo(visit, search, numbers, decided), is_error=bool(decided.error)
    )


def erase(visit: Visit) -> Done:
    search, number = _chosen(visit)
    finding = search.findings[number]
    if not KINDS[finding["kind"]].erasable:
        raise InvalidInputError("Erase this memory on its own page.")
    done = visit.site.erase(finding["memories"][-1]["id"])
    search.mark([number], decided=True)
    return done


def _search(visit: Visit) -> Search:
    search: Search | None = visit.site.shared.get("review")
    if not search or search.name != visit.text("search") or search.progress:
        raise InvalidInputError("The list was made anew meanwhile, so nothing was changed.")
    return search


def _chosen(visit: Visit) -> tuple[Search, int]:
    search, number = _search(visit), visit.number("finding")
    if number >= len(search.findings) or not search.check([number]):
        raise InvalidInputError("That was settled meanwhile, so nothing was changed.")
    return search, number


def _undo(visit: Visit, search: Search, numbers: list[int], decided: Decided) -> None:
    try:
        visit.store.undecide(decided)
    finally:  # a part may have been undone
        search.mark(numbers, decided=False)
        if visit.site.shared.get("review") is not search:  # a later search did not find these
            visit.site.shared.pop("review", None)


ROUTES = [
    site.view("/review", show),
    site.action("/review/decide", decide),
    site.action("/review/accept", accept),
    site.action("/review/erase", erase),
]
