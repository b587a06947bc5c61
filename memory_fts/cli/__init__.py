"""The command line: a thin layer on MemoryStore."""

import gc
import io
import os
import sys
from importlib import import_module
from pathlib import Path

import click

from .. import __version__
from ..core.errors import MemoryFtsError
from ..core.records import printable
from .common import database_option, examples

# These are the commands of each module. Only the module of the command that runs is imported.
_MODULES = {
    "search": ("recall", "list", "sessions", "activity"),
    "hook": ("hook",),
    "setup": ("setup", "brief", "projects"),
    "memories": ("add", "update", "feedback", "forget", "restore", "show"),
    "serve": ("serve", "demo", "browse", "token"),
    "review": ("review", "prune"),
    "learning": ("learn",),
    "transfer": ("import", "follow", "export", "sync"),
    "admin": ("backup", "recover", "doctor", "sql", "stats", "embed"),
}
_MODULE_OF = {command: module for module, commands in _MODULES.items() for command in commands}


class _Commands(click.Group):
    """The command group. It loads commands lazily, and never lets `hook` fail on its arguments."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULE_OF)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULE_OF:
            return None
        found = vars(import_module(f"{__name__}.{_MODULE_OF[cmd_name]}")).values()
        return next(one for one in found if isinstance(one, click.Command) and one.name == cmd_name)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["arguments"] = list(args)
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            if "hook" in ctx.meta["arguments"]:
                _end_hook(ctx, error)
            raise

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except click.UsageError as error:
            if ctx.invoked_subcommand == "hook":
                _end_hook(ctx, error)
            raise


def _end_hook(context: click.Context, error: click.UsageError) -> None:
    """Log a hook's usage error and exit with 0, since status 2 would block the user's prompt."""
    import_module(f"{__name__}.hook").report_usage(context.meta["arguments"], error)
    context.exit(0)


def _change_directory(_: click.Context, __: click.Parameter, folder: str | None) -> None:
    # An editor with no folder open passes "" or a literal ${workspaceFolder}; start all the same.
    if folder and (path := Path(folder).expanduser()).is_dir():
        os.chdir(path)


@click.group(
    "memory-fts",
    cls=_Commands,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog=examples(
        "demo",
        "setup claude-code --write",
        'add "Deploys need the VPN" --category lesson',
        "recall deploy",
        also="\b\nShell completion (also zsh_source and fish_source):\n"
        '  eval "$(_MEMORY_FTS_COMPLETE=bash_source memory-fts)"',
    ),
)
@click.version_option(__version__, prog_name="memory-fts")
@database_option
@click.option(
    "--directory",
    metavar="FOLDER",
    expose_value=False,
    callback=_change_directory,
    help="Work as if started there, if it exists. The project `auto` looks at it.",
)
@click.pass_context
def cli(context: click.Context) -> None:
    """Long-term memory for AI agents, in one SQLite file. Without a command, serves MCP."""
    if context.invoked_subcommand is None:
        from .serve import serve

        context.invoke(serve)


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # numpy would start a thread for each core
    gc.set_threshold(20_000)  # At the default, collecting takes a tenth of a server's start.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # Memories are Unicode, whatever the locale is.
            stream.reconfigure(encoding="utf-8", errors="replace")
    try:
        cli(prog_name="memory-fts", windows_expand_args=False)
    except (MemoryFtsError, OSError) as error:
        click.echo(f"Error: {printable(str(error))}", err=True)
        # Python would retry a failed write to stdout at exit, so stdout is sent to the null device.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    finally:
        # Freezing skips Python's last garbage collection, which delays a short command.
        gc.freeze()
