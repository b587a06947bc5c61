"""Carries out the owner's choices, and tells which findings still wait for one."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress

import apsw

from ..core import records, times
from ..core.errors import InvalidInputError, StorageError
from ..core.records import Memory
from ..memories import lookup, undo, writes
from ..memories.access import Access
from ..projects.worktrees import WorkTree
from ..storage.sqlfiles import sql
from . import pruning
from .choices import KINDS, Choice
from .findings import Concern, Finding, keep


@dataclass
class Decided:
    """The result of a decision, with the steps that undo it."""

    count: int = 0  # findings decided, not counting those that were settled already
    error: str | None = None  # the error that stopped the decision partway
    steps: list[undo.Step] = field(default_factory=list, repr=False)


def are_open(connection: apsw.Connection, findings: Sequence[Finding], now: float) -> list[bool]:
    """Tell for each finding whether it still needs a decision."""
    # The query takes each finding as its kind, followed by its ids from the last to the first.
    asked = [[f["kind"], *(memory["id"] for memory in f["memories"][::-1])] for f in findings]
    rows = connection.execute(sql("review.open"), {"findings": records.to_json(asked)})
    places = {place for (place,) in rows}
    # A vote, a recall or a new expiry may have rescued a memory since it was found.
    ids = [memory_id for kind, memory_id, *_ in asked if kind == "prunable"]
    prunable = {row["id"] for row in pruning.find(connection, None, now, ids)} if ids else set()
    return [
        place in places and (kind != "prunable" or memory_id in prunable)
        for place, (kind, memory_id, *_) in enumerate(asked)
    ]


def memories_of(connection: apsw.Connection, finding: Finding | Concern) -> list[Memory]:
    ids = finding.ids if isinstance(finding, Concern) else [m["id"] for m in finding["memories"]]
    return [lookup.require(connection, memory_id) for memory_id in ids]


def decide(
    access: Access, findings: Sequence[Finding], choice: Choice, first: bool, now: float
) -> Decided:
    """Apply a choice to the open findings, in batches so that others can write in between."""
    for kind in {finding["kind"] for finding in findings}:
        if choice not in KINDS[kind].choices:
            raise InvalidInputError(f"choice must be one of {', '.join(KINDS[kind].choices)}.")
        if first and kind != "similar":
            raise InvalidInputError("Only in a similar pair can the first memory be chosen.")
    decided, tree = Decided(), access.work_tree()
    with access.database.read() as connection:
        waiting = list(compress(findings, are_open(connection, findings, now)))
    if choice == "keep" and all(finding["kind"] == "new" for finding in waiting):
        # Marking a project's latest memory as seen also marks all of its earlier ones.
        latest = {finding["memories"][0].get("project"): finding for finding in waiting}
        decided.count, waiting = len(waiting) - len(latest), list(latest.values())
    for start in range(0, len(waiting), undo.BATCH):
        try:
            with access.database.write() as connection:
                steps = [
                    _carry_out(connection, access, tree, finding, choice, first, times.to_text(now))
                    for finding in waiting[start : start + undo.BATCH]
                    # The previous decision in this batch may have settled this finding.
                    if are_open(connection, [finding], now)[0]
                ]
        except StorageError as error:
            if not decided.steps:
                raise
            # The error is returned, not raised, so that the finished batches can still be undone.
            decided.error = str(error)
            break
        decided.steps += steps
        decided.count += len(steps)
        access.database.let_others_write()
    return decided


def _carry_out(
    connection: apsw.Connection,
    access: Access,
    tree: WorkTree | None,
    finding: Finding,
    choice: Choice,
    first: bool,
    now: str,
) -> undo.Step:
    """Apply a choice to one finding, and return the step that undoes it."""
    kind, memories = finding["kind"], memories_of(connection, finding)
    step = undo.Step(connection, [memory.id for memory in memories])
    chosen, other = (memories[0], memories[-1]) if first else (memories[-1], memories[0])
    added = None

    def update(given: dict[str, object], replaced: list[Memory]) -> records.Stored:
        memory = lookup.require(connection, chosen.id)
        author, owner = access.authorship(), access.owner(connection)
        return writes.update(connection, memory, given, replaced, author, now, owner, tree)

    if choice == "keep" or (choice == "pin" and kind in ("prunable", "learned")):
        keep(connection, finding, now)
    if choice == "supersede" and chosen.is_learned:
        if kind == "proposal":
            connection.execute(sql("review.close_proposal"), {"id": chosen.id, "now": now})
            writes.restore(connection, chosen.id, now)
        # Letting a learned memory supersede another also approves it.
        connection.execute(sql("review.keep_learned"), {"id": chosen.id, "now": now})
    if choice == "pin":
        update({"pinned": True}, [])
    elif choice == "forget":
        writes.hide(connection, chosen.id, now)
    elif choice == "supersede" and kind == "rivals":
        stored = update({"content": other.content}, [])
        added = None if stored.duplicate else stored.id
    elif choice == "supersede":
        update({}, [other])
    step.finish(connection, added)
    return step
