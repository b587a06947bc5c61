"""Escapes CSV cells that a spreadsheet would run as formulas, and parses hand-written times."""

import re
from contextlib import suppress
from datetime import datetime

from ..core import fields, times
from ..core.errors import InvalidInputError

_FORMULA = re.compile(r"'*(?:\s*[=+\-@＝＋－＠]|[\t\r])")
_DAY_AND_MONTH = re.compile(r"(?<![\d:])(\d\d?)[^\w:]+\d\d?[^\w:]+\d{4}")  # as in 01/02/2026
_LONGEST_TIME = 60
# A number in this range is seconds since 1970, from 1973 on. A larger one is milliseconds, and a
# smaller one is refused, since it is more likely a spreadsheet's day number.
_SECONDS = (1e8, 1e11)


def guard(cell: str) -> str:
    """Put an apostrophe before a cell that a spreadsheet would run as a formula."""
    return "'" + cell if _FORMULA.match(cell) else cell


def unguard(cell: str) -> str:
    """Remove the apostrophe that `guard` added."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


class _AmbiguousError(ValueError):
    """A date can be read with the day first or with the month first."""


def parse_time(name: str, value: object, date_order: str | None) -> str | None:
    """Parse a time as people and spreadsheets write it.

    The order of day and month is never guessed: 01/02/2026 needs a `date_order` of `dmy` or `mdy`.
    """
    with suppress(ValueError, TypeError, OverflowError):
        return fields.FIELDS[name].convert(value)  # type: ignore[no-any-return]
    try:
        return _parse_informal(str(value).strip().lower(), date_order)
    except _AmbiguousError:
        raise InvalidInputError(
            f"{name} {fields.echo(value)} could be day/month or month/day; write it as "
            "YYYY-MM-DD, or give --date-order."
        ) from None
    except (ValueError, OverflowError):
        raise fields.refusal(name, value) from None


def _parse_informal(text: str, date_order: str | None) -> str:
    if len(text) > _LONGEST_TIME:
        raise ValueError
    if re.fullmatch(r"\d+(\.\d+)?", text):
        seconds = float(text) / (1000 if float(text) > _SECONDS[1] else 1)
        if seconds < _SECONDS[0]:
            raise ValueError
        return times.to_text(seconds)
    from dateutil import parser  # slow to load, and few files need it

    text = re.sub("utc|gmt", "", text)  # dateutil would read UTC+2 as two hours behind
    numeric = _DAY_AND_MONTH.search(text)
    day_first = bool(numeric) and date_order == "dmy"
    # dateutil fills in a missing day or month, which shows as a difference between two defaults.
    moment, other = (
        parser.parse(text, default=default, dayfirst=day_first)
        for default in (datetime(2000, 1, 1), datetime(2004, 3, 15))
    )
    numbers = re.findall(r"\d+", text)
    has_unclear_clock = len(numbers) > 3 and ":" not in text
    if moment != other or str(moment.year) not in numbers or has_unclear_clock:
        raise ValueError
    if numeric and not date_order and moment.month != moment.day <= 12:
        raise _AmbiguousError
    if numeric and date_order and int(numeric[1]) != (moment.day if day_first else moment.month):
        raise ValueError  # dateutil swaps day and month where the stated order is impossible
    return times.normalize(moment)
