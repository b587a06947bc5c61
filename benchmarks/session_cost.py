"""The tokens that memory adds to a session, by our own estimate.

SOURCE is agent-memories.json. The start is that of its largest project.
"""

import tempfile
from pathlib import Path

import anyio
import click
from mcp import Client

from memory_fts import MemoryStore
from memory_fts.replies.budget import estimate_tokens
from memory_fts.server import guidance

from . import replies
from .timing import Program


async def tool_list(path: Path) -> str:
    """Return the JSON with which a real server lists its tools."""
    async with Client(Program(Path(__file__).parent.parent, path).server()) as client:
        listed = await client.list_tools()
    fields = {"name", "description", "input_schema"}
    return "".join(tool.model_dump_json(include=fields, by_alias=True) for tool in listed.tools)


@click.command(help=__doc__)
@click.argument("source", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def main(source: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "memory.db")
        texts = {"the tools": anyio.run(tool_list, path), "the instructions": guidance.INSTRUCTIONS}
        with MemoryStore(path, project="*") as store:
            texts["the start, with an empty store"] = store.session_start()
        replies.fill(path, source, None)
        with MemoryStore(path, project="*") as store:
            largest = store.projects()[0]["name"]
            texts[f"the start in {largest}"] = store.session_start(project=largest)
    for name, text in texts.items():
        click.echo(f"| {name} | {estimate_tokens(text):,} |")


if __name__ == "__main__":
    main()
