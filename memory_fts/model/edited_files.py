"""The turn that lists the files which an agent edited: `Edited: relay.go, docs/api.md`."""

import json
import re
from collections.abc import Iterable

TAG = "edited-files"  # tells such a turn from one that was said

_OPENING = "Edited: "
_NAME = re.compile(r'"((?:[^"\\]|\\.)*)"|([^ ,][^,]*)')


def to_text(files: Iterable[str]) -> str:
    """A name with a comma or a quotation mark is quoted, as in JSON."""
    names = (json.dumps(n, ensure_ascii=False) if {*n} & {*',"'} else n for n in files)
    return _OPENING + ", ".join(names)


def from_text(text: str) -> list[str]:
    names = _NAME.findall(text.removeprefix(_OPENING))
    return [plain or re.sub(r"\\(.)", r"\1", quoted) for quoted, plain in names]
