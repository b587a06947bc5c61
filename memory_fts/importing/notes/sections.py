"""Groups a notes file's blocks under their headings, and takes out its properties."""

import re
from dataclasses import dataclass, field

from ..entries import Skipped
from . import front_matter, passages
from .blocks import Block
from .front_matter import Properties

_DECISION = re.compile(r"(?:\d+\.? )?decision(?: outcome)?", re.IGNORECASE)
_REASONS = re.compile(r"(?:\d+\.? )?(?:context|consequences|status)\b.*", re.IGNORECASE)
_ENDED = "deprecated|super[sc]e+ded|rejected|obsolete|withdrawn|replaced"
_OUTDATED = re.compile(rf"(?:^|; )\W*(?:{_ENDED})\b", re.IGNORECASE)
_VERDICT = re.compile(rf"\W*(?:accepted|proposed|{_ENDED})\b", re.IGNORECASE)


@dataclass
class Section:
    """The blocks from one heading to the next."""

    headings: list[str]  # from the outermost to its own, with any lead-in that they stand under
    line: int
    blocks: list[Block] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    is_empty: bool = True  # nothing stands under it: no block of any kind, and no heading
    is_collapsed: bool = False  # it is inside a `<details>` that is not open

    def add(self, block: Block) -> None:
        kept = passages.without_filler(block)
        if not isinstance(kept, Skipped):
            self.blocks.append(kept)
        elif kept is not passages.COMMENT and self.ends_in_lead_in:
            # The lead-in introduces the skipped block, such as a picture, and must not pass to
            # whatever comes next.
            lead_in = self.blocks.pop()
            self.blocks.append(lead_in._replace(kind="other", text=f"{lead_in.text}\n{block.text}"))
        else:
            self.skipped.append(kept)

    @property
    def ends_in_lead_in(self) -> bool:
        return any(
            last.kind == "paragraph" and not last.level and passages.ends_in_colon(last.text)
            for last in self.blocks[-1:]
        )


def is_decision(blocks: list[Block], status: str) -> bool:
    """Tell whether the file is a decision record, whose sections only make sense whole."""
    headings = [block.text for block in blocks if block.kind == "heading"]
    if any(map(_DECISION.fullmatch, headings)) and any(map(_REASONS.fullmatch, headings)):
        return True
    verdicts = [status]
    for place, block in enumerate(blocks):
        if block.kind == "heading" and block.text.lower() == "status":
            verdicts += [following.text for following in blocks[place + 1 : place + 2]]
    return len(headings) > 2 and any(map(_VERDICT.match, verdicts))


def is_outdated(status: str) -> bool:
    return bool(_OUTDATED.search(status))


def cut(blocks: list[Block], properties: Properties, whole_from: int | None) -> list[Section]:
    """Group blocks into sections. Headings deeper than `whole_from` stay inside their section."""
    sections = [Section([], 1, is_empty=False)]
    above: dict[int, list[str]] = {}  # by level
    is_at_top = True  # at the top, `Date:` and `Status:` describe the whole file
    folds: list[tuple[Block, dict[int, list[str]]]] = []  # each with the headings outside it

    def begin(line: int, is_empty: bool) -> None:
        headings = [text for texts in above.values() for text in texts]
        headings += [fold.text for fold, _ in folds if fold.text]
        is_collapsed = any(not fold.marker for fold, _ in folds)
        sections.append(Section(headings, line, is_empty=is_empty, is_collapsed=is_collapsed))

    for block in blocks:
        section = sections[-1]
        if block.kind in ("fold", "unfold"):
            section.is_empty = is_at_top = False
            if block.kind == "fold":
                folds.append((block, above))
            elif folds:
                above = folds.pop()[1]
            begin(block.line, is_empty=False)
            continue
        if whole_from and block.level > whole_from:
            block = block._replace(kind="paragraph", text=block.text.rstrip(":") + ":")
        if block.kind == "heading":
            level = max(above, default=0)
            if block.level > level:
                section.is_empty = False
                if level and _introduces_subsections(section):
                    above[level].append(section.blocks.pop().text)
            above = {outer: texts for outer, texts in above.items() if outer < block.level}
            above[block.level] = [front_matter.without_links(block.text)]
            begin(block.line, is_empty=True)
            is_at_top &= block.level == 1 and len(sections) == 2
            continue
        section.is_empty = False
        if block.kind in ("paragraph", "item") and (
            (is_at_top and properties.take_lines(block.text))
            or properties.take_hashtags(block.text)
        ):
            continue
        is_at_top &= bool(whole_from)
        section.add(block)
    if whole_from:
        _take_status(sections, properties)
    return sections


def _introduces_subsections(section: Section) -> bool:
    """Tell whether the section ends in a short lead-in, which then introduces its subsections."""
    return section.ends_in_lead_in and len(section.blocks[-1].text) <= passages.LONGEST_LEAD_IN


def _take_status(sections: list[Section], properties: Properties) -> None:
    """Move a decision's Status section into the properties, so that each passage shows it."""
    for section in sections:
        if not properties.status and [text.lower() for text in section.headings[-1:]] == ["status"]:
            texts = [block.text for block in section.blocks]
            if status := front_matter.short_status("; ".join(texts)):
                section.blocks.clear()
            else:  # the explanation stays a memory
                status = front_matter.short_status(
                    re.split(r"[.,;:\n]", texts[0])[0] if texts else ""
                )
            properties.status = status
