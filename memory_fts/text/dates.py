"""Finds the time that a query names: "in May 2023", "on 8 May", "yesterday", "2023年5月"."""

import re
from datetime import date, datetime, timedelta
from typing import NamedTuple

_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_MONTH = "(?P<month>" + "|".join(f"{name}|{name[:3]}" for name in _MONTHS) + r"|sept)\b\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?\b"
_YEAR = r"(?P<year>(?:19|20)\d\d)(?!\d)"
# "In 2000 ms" and "of 2048 bytes" name an amount: a unit or a plural follows.
_NO_UNIT = r"(?![a-z%]|[.,]\d| (?:[mnµ]?s|m?sec|min|px|[kmgt]i?b|[km]?hz|[a-z]{2,}[^\Wsiu]s)\b)"
_CALENDAR = (
    rf"\b{_YEAR}[-/](?P<month>\d\d)(?:[-/](?P<day>\d\d))?(?!\d)",
    rf"{_YEAR}年(?:(?P<month>\d\d?)月(?:(?P<day>\d\d?)[日号])?)?",
    rf"\b{_DAY}(?: of)? {_MONTH}(?:,? ?{_YEAR})?",
    rf"\b{_MONTH} {_DAY}(?:,? ?{_YEAR})?",
    rf"\b{_MONTH}(?:,| of)? {_YEAR}",
    rf"\b(?:in|during|last) {_MONTH}",
    rf"\b(?:in|during|of) {_YEAR}{_NO_UNIT}",
)
# This pattern finds "may" and "march" used as verbs, as in "Node 18 may crash". It does not match
# the months in "on 18 may" and "18 may 2023".
_VERB = r"(?<![Oo]n )(?<!since )(?<!until )(?<!from )(\b\d\d?) (?:may|march)\b(?!,? ?\d{4})"
_RELATIVE = r"\b(this|last|past) (week|month|year)\b|\b(\d{1,3}|an?) (day|week|month|year)s? ago\b"
_NAMED = {
    "yesterday": ("day", 1),
    "today": ("day", 0),
    "前天": ("day", 2),
    "昨天": ("day", 1),
    "昨日": ("day", 1),
    "今天": ("day", 0),
    "今日": ("day", 0),
    "上周": ("week", 1),
    "上个月": ("month", 1),
    "去年": ("year", 1),
}
# Most queries name no time, and need not pay for compiling the patterns above.
_HINT = r"\d|\b(?:ago|this|last|past|in|during)\b"
_LONGEST_QUESTION = 500  # the dates in a pasted log say nothing about when a memory was made


class Period(NamedTuple):
    start: float
    end: float
    rest: str  # the query without the words that name the time


def find(query: str, now: float) -> Period | None:
    """Find the period that a query names, if any. Days are those of the local time zone."""
    if len(query) > _LONGEST_QUESTION:
        return None
    try:
        if found := _find_days(re.sub(_VERB, r"\1 ", query).lower(), date.fromtimestamp(now)):
            words, first, after = found
            start, end = (datetime(*day.timetuple()[:3]).timestamp() for day in (first, after))
            return Period(start, end, query.lower().replace(words, " "))
    except (ValueError, OverflowError, OSError):  # 31 February, or before the system's first year
        pass
    return None


def _find_days(query: str, today: date) -> tuple[str, date, date] | None:
    if re.search(_HINT, query):
        for pattern in _CALENDAR:
            if found := re.search(pattern, query):
                return found[0], *_calendar_days(found.groupdict(), today)
        if found := re.search(_RELATIVE, query):
            which, unit, number, counted_unit = found.groups()
            if which == "past":
                return found[0], _days_back(unit, 1, today)[0], today + timedelta(1)
            back = int(number) if number and number.isdigit() else int(which != "this")
            return found[0], *_days_back(unit or counted_unit, back, today)
    for name, (unit, back) in _NAMED.items():
        if name in query and (not name.isascii() or re.search(rf"\b{name}\b(?![(_])", query)):
            return name, *_days_back(unit, back, today)
    return None


def _month_number(name: str) -> int:
    return int(name) if name.isdigit() else [m[:3] for m in _MONTHS].index(name[:3].lower()) + 1


def _calendar_days(named: dict[str, str | None], today: date) -> tuple[date, date]:
    """Return the first day of a named day, month or year, and the first day after it.

    A date without a year, such as "8 May", means its most recent occurrence.
    """
    year, month, day = named.get("year"), named.get("month"), named.get("day")
    first = date(int(year or today.year), _month_number(month or "1"), int(day or 1))
    if not year and first > today:
        first = first.replace(year=today.year - 1)
    smallest_unit = next(unit for unit in ("day", "month", "year") if named.get(unit))
    return _days_back(smallest_unit, 0, first)


def _days_back(unit: str, back: int, today: date) -> tuple[date, date]:
    """Return the bounds of the calendar day, week, month or year that was `back` such units ago.

    For example, "week" and 1 give last week's Monday and this week's: the end is exclusive.
    """
    if unit in ("day", "week"):
        length = timedelta(7 if unit == "week" else 1)
        first = today - timedelta(today.weekday() if unit == "week" else 0) - back * length
        return first, first + length
    size = 12 if unit == "year" else 1
    start = ((today.year * 12 + today.month - 1) // size - back) * size
    first, after = (date(months // 12, months % 12 + 1, 1) for months in (start, start + size))
    return first, after
