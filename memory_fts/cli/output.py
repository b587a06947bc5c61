"""Prints tables on a terminal and plain lines in a pipe. Stored text is never read as markup."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import click

from ..core.records import printable, squeeze, to_json, to_printable_json
from ..core.results import Progress

Record = TypeVar("Record")

_LONGEST_CELL = 600


def say(text: str, *, err: bool = False) -> None:
    click.echo(printable(text), err=err)


def say_each(lines: Iterable[str], prefix: str = "", *, err: bool = False) -> None:
    for line in lines:
        say(prefix + line, err=err)


def print_json(value: object) -> None:
    click.echo(to_printable_json(value))


def cell(value: Any) -> str:
    """Format any value as printable text on one line."""
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        value = ", ".join(value)
    elif isinstance(value, bool | list | dict):
        value = to_json(value)
    return "" if value is None else printable(squeeze(str(value)))


def table(
    headings: Sequence[str],
    rows: Iterable[Sequence[Any]],
    *,
    highlight: Callable[[str], Iterable[tuple[int, int]]] | None = None,
    empty: str = "",
) -> None:
    """Print a table. In a pipe, print only the rows, each as one line of tab-separated cells."""
    if not sys.stdout.isatty():
        for row in rows:
            click.echo("\t".join(map(cell, row)))
        return
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    shown = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in headings:
        is_id = heading == "id"  # An id is never wrapped, so that it can be copied.
        style = "dim" if is_id else ""
        shown.add_column(Text(cell(heading)), overflow="fold", no_wrap=is_id, style=style)
    for row in rows:
        texts = [cell(value) for value in row]
        cells = [Text(t if len(t) <= _LONGEST_CELL else t[:_LONGEST_CELL] + "…") for t in texts]
        for start, end in highlight(cells[-1].plain) if highlight else ():
            cells[-1].stylize("bold yellow", start, end)
        shown.add_row(*cells)
    if shown.row_count:
        Console().print(shown)
    elif empty:
        say(empty)


def records(
    found: Sequence[Record], as_json: bool, row: Callable[[Record], Mapping[str, Any]], empty: str
) -> None:
    """Print records as JSON or as a table. `row` gives a record's cells by their headings."""
    if as_json:
        print_json(found)
    else:
        headings = list(row(found[0])) if found else []
        table(headings, (list(row(record).values()) for record in found), empty=empty)


@contextmanager
def progress_bar() -> Iterator[Progress | None]:
    """Yield a callback that draws a progress bar on stderr, or None if that is no terminal.

    A total of 0 means that the total is not known yet.
    """
    if not sys.stderr.isatty():
        yield None
        return
    from rich import progress
    from rich.console import Console

    columns = (*progress.Progress.get_default_columns(), progress.MofNCompleteColumn())
    console = Console(stderr=True)
    with progress.Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Working", total=None)
        yield lambda stage, done, total: bar.update(
            task, description=stage, completed=done, total=total or None
        )
