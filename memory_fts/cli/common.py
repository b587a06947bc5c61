"""Shared options and helpers for commands: opening the store and reading arguments."""

import os
import sys
from collections.abc import Callable
from typing import Any, TypeVar

import click

from .. import settings
from ..core import fields, limits
from ..core.errors import InvalidInputError, StorageError
from ..store import MemoryStore

Command = TypeVar("Command", bound=Callable[..., Any])

# This many bytes of UTF-8 always exceed the limit on content, so longer input is refused, not cut.
_MOST_INPUT_BYTES = 4 * (limits.CONTENT + 1)


def examples(*commands: str, also: str = "") -> str:
    """Format example commands for the end of a help text."""
    lines = "\n".join(f"  memory-fts {command}" for command in commands)
    return f"\b\nExamples:\n{lines}\n\n{also}".strip("\n")


class _Field(click.ParamType):  # type: ignore[type-arg]
    """A click type that validates a field as the store does, so a bad value is a usage error."""

    def __init__(self, name: str, shown: str) -> None:
        self._field = name
        self.name = shown

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            parsed = fields.parse(self._field, _as_utf8(value) if type(value) is str else value)
        except InvalidInputError as error:
            self.fail(str(error), param, ctx)
        return "" if parsed is None else parsed  # "" clears a field; None would leave it


def option(name: str, *flags: str, help: str, **more: Any) -> Callable[[Command], Command]:
    """Build the click option `--name`, validated like the store's field of the same name.

    Pass `field=` to validate it like a different field.
    """
    schema = fields.FIELDS[more.get("field", name)].schema
    kind: Any = _Field(more.pop("field", name), schema["type"].replace("string", "text"))
    if "enum" in schema:
        kind, more["metavar"] = click.Choice(schema["enum"], case_sensitive=False), "NAME"
        help = f"{help} One of: {', '.join(schema['enum'])}."
    elif schema["type"] == "array":
        kind.name = "a,b"
        more |= {"multiple": True, "callback": _joined}
    return click.option("--" + name.replace("_", "-"), *flags, name, type=kind, help=help, **more)


def _joined(_: click.Context, __: click.Parameter, lists: tuple[list[str], ...]) -> Any:
    return [item for items in lists for item in items] if lists else None


def together(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    """Combine several option decorators into one."""

    def decorate(command: Command) -> Command:
        for add_option in reversed(options):
            command = add_option(command)
        return command

    return decorate


def _remember_database(context: click.Context, _: click.Parameter, path: str | None) -> None:
    if path:
        context.meta["db"] = path


def chosen_database() -> str | None:
    return click.get_current_context().meta.get("db")


database_option = click.option(
    "--db",
    type=click.Path(dir_okay=False, readable=False),
    expose_value=False,
    callback=_remember_database,
    help="The store. Default: MEMORY_DB_PATH, or ~/.agent-memory/memory.db.",
)
record_options = together(
    click.option("--json", "as_json", is_flag=True, help="Print JSON."), database_option
)
project_option = option(
    "project", "-p", help="A name, auto, or * for none. Default: MEMORY_PROJECT."
)


def open_store(*, must_exist: bool = False, **arguments: Any) -> MemoryStore:
    """Open the chosen store, and close it when the command ends.

    With `must_exist` a missing file is an error, so that a mistyped path does not look like an
    empty store.
    """
    path = settings.database_path(chosen_database())
    if must_exist and not path.exists():
        raise StorageError(f"There is no store at {path}; check --db or MEMORY_DB_PATH.")
    return click.get_current_context().with_resource(MemoryStore(path, **arguments))


def text_argument(value: str) -> str:
    """Return the argument's text, or read standard input if the argument is `-`."""
    if value == "-":
        raw = sys.stdin.buffer.read(_MOST_INPUT_BYTES)
        return raw.decode("utf-8-sig", "surrogateescape").removesuffix("\n")
    return _as_utf8(value)


def _as_utf8(value: str) -> str:
    """Decode as UTF-8 the bytes of an argument that Python left undecoded in an ASCII locale."""
    return value if value.isprintable() else os.fsencode(value).decode(errors="surrogateescape")
