"""Escapes CSV cells that a spreadsheet would run as formulas, and unescapes them on import."""

import re

_FORMULA = re.compile(r"'*(?:\s*[=+\-@＝＋－＠]|[\t\r])")


def guard(cell: str) -> str:
    """An apostrophe keeps a spreadsheet from running the cell."""
    return "'" + cell if _FORMULA.match(cell) else cell


def unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
