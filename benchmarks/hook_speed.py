"""How long a client waits for a hook: from a new process, and from the running server on stdio.

DATA is agent-memories.json. The routes take turns, so that all meet the same load, and each event
is the first of its session. The file is one that no memory is about.
"""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import click

from memory_fts import MemoryStore
from memory_fts.storage import hook_log

PROGRAM = [sys.executable, "-m", "memory_fts"]
CLIENT = "claude-code"
Event = dict[str, Any]


def request(server: subprocess.Popen[bytes], method: str, **params: object) -> Any:
    assert server.stdin and server.stdout
    message = {"jsonrpc": "2.0", "id": time.time_ns(), "method": method, "params": params}
    server.stdin.write(json.dumps(message).encode() + b"\n")
    server.stdin.flush()
    return json.loads(server.stdout.readline())["result"]


def measure(path: Path, prompts: list[str]) -> None:
    checkout = path.with_name("checkout")
    subprocess.run(["git", "init", "-q", checkout], check=True)
    (file := checkout / "untouched.py").touch()

    def of_process(values: Event) -> str:
        command = [*PROGRAM, "hook", CLIENT, "--db", str(path)]
        return subprocess.check_output(command, input=json.dumps(values), text=True)

    def of_server(values: Event) -> str:
        arguments = {"client": CLIENT, "event": values}
        result = request(server, "tools/call", name="hook", arguments=arguments)
        return str(result["content"][0]["text"])

    def timed(route: Callable[[Event], str], prompt: str | None) -> tuple[float, bool]:
        values: Event = {"cwd": str(checkout), "session_id": str(time.time_ns())}
        if prompt:
            values |= {"hook_event_name": "UserPromptSubmit", "prompt": prompt}
        else:
            values |= {"hook_event_name": "PostToolUse", "tool_name": "Read"}
            values |= {"tool_input": {"file_path": str(file)}}
        started = time.perf_counter()
        spoke = bool(route(values))
        return 1000 * (time.perf_counter() - started), spoke

    taken: dict[str, list[tuple[float, bool]]] = {}
    command = [*PROGRAM, "serve", "--db", str(path)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}}
        request(server, "initialize", clientInfo={"name": "benchmark", "version": "1"}, **hello)
        first, _ = timed(of_server, prompts[0])
        for prompt in prompts[1:]:
            for kind, text in (("prompt", prompt), ("file", None)):
                for name, route in (("process", of_process), ("server", of_server)):
                    taken.setdefault(f"{kind}, {name}", []).append(timed(route, text))
    if failures := hook_log.notes(path):
        # A failing hook is quick and silent, so its timings would mislead.
        raise click.ClickException(failures[0])

    click.echo("| Event, route | Median | Slowest | Of a prompt's process | Notes given |")
    click.echo("|---|---|---|---|---|")
    whole = median(ms for ms, _ in taken["prompt, process"])
    for name, runs in taken.items():
        times, spoke = zip(*runs, strict=True)
        figures = f"{median(times):.1f} ms | {max(times):.1f} ms | {median(times) / whole:.1%}"
        click.echo(f"| {name} | {figures} | {sum(spoke)} of {len(runs)} |")
    click.echo(f"\nThe server's first prompt, straight after its greeting: {first:.0f} ms.")


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--model", help="A name or a folder. Default: the one that `embed` takes.")
@click.option("--words", is_flag=True, help="Use no model.")
@click.option("--runs", default=15, type=click.IntRange(1), help="Events to time, of each kind.")
def main(data: Path, model: str | None, words: bool, runs: int) -> None:
    given = json.loads(data.read_text(encoding="utf-8"))
    prompts = [query["q"] for query in given["queries"] if query["want"]]
    with tempfile.TemporaryDirectory() as folder:
        with MemoryStore(path := Path(folder, "memory.db"), project="*") as store:
            for memory in given["memories"]:
                store.store(memory["content"], memory["category"], tags=memory["tags"])
            if not words:
                store.embed(model)
        measure(path, prompts[:: max(len(prompts) // (runs + 1), 1)][: runs + 1])


if __name__ == "__main__":
    main()
