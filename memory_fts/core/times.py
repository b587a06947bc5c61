"""Converts times, which are seconds since 1970 in the program and UTC text in the file."""

import math
from datetime import UTC, date, datetime, time, timedelta

DAY = 86_400.0
_EPOCH = datetime(1970, 1, 1)
_EPOCH_JULIAN_DAY = 2440587.5


def to_text(seconds: float) -> str:
    """Format a time as `2026-12-25T05:39:16.619Z`."""
    moment = _EPOCH + timedelta(milliseconds=math.floor(seconds * 1000 + 0.01))
    return moment.isoformat(timespec="milliseconds") + "Z"


def is_normal(text: str) -> bool:
    """Tell whether a time already has the format of `to_text`."""
    return len(text) == 24 and text[10:20:3] == "T::." and text[23] == "Z"


def normalize(moment: datetime | str) -> str:
    """Convert a datetime or ISO 8601 text to the format of `to_text`. No zone means UTC."""
    if isinstance(moment, str):
        text, moment = moment, datetime.fromisoformat(moment)
        if is_normal(text):
            return text
    if moment.tzinfo is not None:
        moment = moment.astimezone(UTC).replace(tzinfo=None)
    return moment.isoformat(timespec="milliseconds") + "Z"


def local(day: date, clock: time) -> str:
    """Convert a day and a time in this machine's zone to the format of `to_text`."""
    moment = datetime.combine(day, clock)
    try:
        return normalize(moment.astimezone())
    except (ValueError, OverflowError, OSError):  # the zone is not known so far back or ahead
        return normalize(moment)


def julian_day(seconds: float) -> float:
    """Convert a time to the number that SQLite's julianday() gives for it."""
    return seconds / DAY + _EPOCH_JULIAN_DAY
