"""Renders the templates, with every value escaped for HTML."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

import jinja2

from ..core import records


def render(template: str, values: Mapping[str, Any]) -> str:
    return _TEMPLATES.get_template(template).render(values)


def _moment(text: str | None) -> str:
    """Format a time in the local zone. Other text, which plain SQL can store, is unchanged."""
    try:
        return f"{datetime.fromisoformat(text or '').astimezone():%Y-%m-%d %H:%M}"
    except (ValueError, OverflowError):
        return text or ""


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {
    "handle": records.handle,
    "opening": records.opening,
    "printable": records.printable,
    "date": records.date_of,
    "moment": _moment,
    "number": "{:,}".format,
    "percent": "{:.0%}".format,
}
