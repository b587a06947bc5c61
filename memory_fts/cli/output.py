"""Prints tables on a terminal and plain lines in a pipe. Stored text is never read as markup."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click

from ..core.records import printable, squeeze, to_json, to_printable_json
from ..core.results import Progress

Spans = Callable[[str], Iterable[tuple[int, int]]]

_LONGEST_CELL = 600


def say(text: str, *, err: bool = False) -> None:
    click.echo(printable(text), err=err)


def print_json(value: object) -> None:
    click.echo(to_printable_json(value))


def cell(value: Any) -> str:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        value = ", ".join(value)
    elif isinstance(value, bool | list | dict):
        value = to_json(value)
    return "" if value is None else printable(squeeze(str(value)))


def table(
    headings: Sequence[str],
    rows: Iterable[Sequence[Any]],
    *,
    highlight: Spans | None = None,
    empty: str = "",
) -> None:
    """Print a table. In a pipe, print each row as one line of tab-separated cells, unheaded."""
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
        shown.add_column(Text(cell(heading)), overflow="fold", no_wrap=is_id, style="dim" * is_id)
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


def bars(title: str, counts: dict[str, int]) -> None:
    if any(counts.values()):
        say(f"\n{title}")
        for name, count in counts.items():
            bar = "█" * -(-30 * count // max(counts.values())) if sys.stdout.isatty() else ""
            say(f"  {cell(name):<16}{count:>10,}  {bar}".rstrip())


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
