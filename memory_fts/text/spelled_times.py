"""Times as people and spreadsheets write them. Day and month are never guessed."""

import re
from datetime import date, datetime
from functools import lru_cache

from ..model import fields, times
from ..model.errors import InvalidInputError

# The time of day is taken off first: dateutil reads UTC+2 as two hours behind, and is too slow to
# be asked about every row.
_CLOCK = re.compile(
    r"(?:[ t,]|\bat\b)+(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))?\s*(?:([ap])\.?m\.?)?\s*"
    r"(?:z|utc|gmt)?\s*(?:([+-])(\d\d?):?(\d\d)?)?$"
)
_YEAR = re.compile(r"(?<!\d)\d{4}(?!\d)")  # a year of two digits could be any of the three parts
_LONGEST = 60
# Seconds since 1970 from 1973 on; anything smaller is more likely a spreadsheet's day number.
_SECONDS = (1e8, 1e11)


class _AmbiguousError(ValueError):
    pass


def read(name: str, value: object, date_order: str | None) -> str | None:
    """`date_order` is `dmy` or `mdy`, for dates such as 01/02/2026."""
    try:
        return fields.FIELDS[name].convert(value)  # type: ignore[no-any-return]
    except (ValueError, TypeError, OverflowError):
        pass
    try:
        return _spelled(str(value).strip().lower(), date_order)
    except _AmbiguousError:
        raise InvalidInputError(
            f"{name} {fields.echo(value)} could be day/month or month/day; write it as "
            "YYYY-MM-DD, or give --date-order."
        ) from None
    except (ValueError, OverflowError):
        raise fields.refusal(name, value) from None


def _spelled(text: str, date_order: str | None) -> str:
    if len(text) > _LONGEST:
        raise ValueError
    if re.fullmatch(r"\d+(\.\d+)?", text):
        seconds = float(text) / (1000 if float(text) > _SECONDS[1] else 1)
        if seconds < _SECONDS[0]:
            raise ValueError
        return times.to_text(seconds)
    clock = "00:00"
    if found := _CLOCK.search(text):
        hour, minute, second, half, sign, zone_hour, zone_minute = found.groups()
        hours = int(hour) % 12 + 12 * (half == "p") if half else int(hour)
        zone = f"{sign}{zone_hour:0>2}:{zone_minute or '00'}" if sign else ""
        clock = f"{hours:02}:{minute}:{second or '00'}{zone}"
        text = text[: found.start()]
    return times.normalize(f"{_day(text, date_order)}T{clock}")


@lru_cache(maxsize=20_000)
def _day(text: str, date_order: str | None) -> date:
    from dateutil import parser  # slow to load, and few files need it

    numbers = re.findall(r"\d+", text)
    if not _YEAR.search(text) or ":" in text or len(numbers) > 3:
        raise ValueError
    either_way = len(numbers) == 3 and not _YEAR.match(numbers[0])
    day_first = either_way and date_order == "dmy"
    words = " ".join(re.findall(r"\d+|[a-z]{3,}", text))
    # dateutil fills in what is missing, which shows as a difference between two defaults.
    day, other = (
        parser.parse(words, default=default, dayfirst=day_first).date()
        for default in (datetime(2000, 1, 1), datetime(2004, 3, 15))
    )
    if day != other:
        raise ValueError
    if either_way and not date_order and day.day != day.month and day.day <= 12:
        raise _AmbiguousError
    if either_way and date_order and int(numbers[0]) != (day.day if day_first else day.month):
        raise ValueError  # dateutil swaps the two where the stated order is impossible
    return day
