"""Times as people and spreadsheets write them. Day and month are never guessed."""

import re
from datetime import datetime

from ..model import fields, times
from ..model.errors import InvalidInputError
from ..text.dates import MONTHS

_CLOCK = re.compile(
    r"(?:[ T,]|\bat\b)+(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))?\s*(?:([ap])\.?m\.?)?\s*"
    r"(?:z|utc|gmt)?\s*([+-]\d\d(?::?\d\d)?)?$",
    re.IGNORECASE,
)
_WEEKDAY = re.compile(r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+")
_LONGEST = 60
# Seconds since 1970 from 1973 on; anything smaller is more likely a spreadsheet's day number.
_SECONDS = (1e8, 1e11)


def read(name: str, value: object, date_order: str | None) -> str | None:
    """`date_order` is `dmy` or `mdy`, for dates such as 01/02/2026."""
    try:
        return fields.FIELDS[name].convert(value)  # type: ignore[no-any-return]
    except (ValueError, TypeError, OverflowError):
        pass
    try:
        return _read(name, value, date_order)
    except InvalidInputError:
        raise
    except (ValueError, OverflowError):
        raise fields.refusal(name, value) from None


def _read(name: str, value: object, date_order: str | None) -> str:
    text = str(value).strip().lower()
    if len(text) > _LONGEST:
        raise ValueError
    if re.fullmatch(r"\d+(\.\d+)?", text):
        seconds = float(text) / (1000 if float(text) > _SECONDS[1] else 1)
        if seconds < _SECONDS[0]:
            raise ValueError
        return times.to_text(seconds)
    clock = "00:00"
    if found := _CLOCK.search(text):
        hour, minute, second, half, zone = found.groups()
        hours = int(hour) % 12 + 12 * (half == "p") if half else int(hour)
        clock = f"{hours:02}:{minute}:{second or '00'}{zone or ''}"
        text = text[: found.start()]
    parts = re.findall(r"\d+|[a-z]{3,}", _WEEKDAY.sub("", text))
    year, month, day = _order(name, value, parts, date_order)
    return times.normalize(f"{datetime(year, month, day).date()}T{clock}")


def _order(name: str, value: object, parts: list[str], order: str | None) -> tuple[int, int, int]:
    numbers = [part for part in parts if part.isdigit()]
    if len(parts) != 3 or not any(len(number) == 4 for number in numbers):
        raise ValueError  # a year of two digits could be any of the three
    year = next(number for number in numbers if len(number) == 4)
    first, second = (part for place, part in enumerate(parts) if place != parts.index(year))
    if len(numbers) < 3:
        day, month = (first, second) if first.isdigit() else (second, first)
        return int(year), [known.startswith(month) for known in MONTHS].index(True) + 1, int(day)
    one, two = int(first), int(second)
    if parts[0] == year:
        order = "mdy"
    elif not order and one != two and max(one, two) <= 12:
        raise InvalidInputError(
            f"{name} {fields.echo(value)} could be day/month or month/day; write it as "
            "YYYY-MM-DD, or give --date-order."
        )
    day_first = order == "dmy" if order else one > 12
    return (int(year), two, one) if day_first else (int(year), one, two)
