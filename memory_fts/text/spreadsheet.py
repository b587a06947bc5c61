"""Keeps a CSV cell text in a spreadsheet, and undoes that on the way back."""

import re

_FORMULA = re.compile(r"'*(?:\s*[=+\-@＝＋－＠]|[\t\r])")


def guard(cell: str) -> str:
    """An apostrophe keeps a spreadsheet from running the cell."""
    return "'" + cell if _FORMULA.match(cell) else cell


def unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
