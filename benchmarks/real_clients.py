"""Runs the real clients against a mock model, and checks what the model receives.

    python -m benchmarks.real_clients [CLIENT ...] [--installed FOLDER] [--case CASE]

Each client is installed from npm into a scratch folder, unless FOLDER has it in `node_modules`.
It runs in a scratch home with its telemetry off, after `memory-fts setup CLIENT --write`.
"""

import argparse
import html
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from itertools import islice, product
from pathlib import Path
from typing import NamedTuple

from memory_fts import MemoryStore
from memory_fts.model.records import handle

from .mock_model import Call, Json, serving, texts

_PROMPT = "Say hello."
_RULE = "Never push to the branch called trunk."
_SECONDS = 120


class Launch(NamedTuple):
    arguments: list[str]
    variables: Mapping[str, str] = {}


class RealClient(NamedTuple):
    package: str
    program: str
    launch: Callable[[str], Launch]  # for one prompt, from the mock's URL
    get: Callable[[Json], Call]  # how its model calls memory_get with these arguments


def _claude_code(url: str) -> Launch:
    variables = {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "mock"}
    variables |= {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "DISABLE_TELEMETRY": "1"}
    return Launch(["-p", _PROMPT], variables)


def _codex(url: str) -> Launch:
    """No model is named, so Codex asks for its default one, and offers tools as it does to that."""
    settings = (
        'model_provider="mock"',
        f'model_providers.mock={{name="mock",base_url="{url}/v1",wire_api="responses"}}',
        "analytics.enabled=false",
        "feedback.enabled=false",
        "check_for_update_on_startup=false",
        "features.plugins=false",  # it would fetch their catalogue
    )
    options = [word for setting in settings for word in ("-c", setting)]
    # The only hooks in the scratch home are ours, and nobody is there to answer the dialog.
    trust = ["--skip-git-repo-check", "--dangerously-bypass-hook-trust"]
    return Launch(["exec", *trust, *options, _PROMPT])


CLIENTS = {
    "claude-code": RealClient(
        "@anthropic-ai/claude-code",
        "claude",
        _claude_code,
        lambda arguments: Call("mcp__memory__memory_get", arguments),
    ),
    "codex": RealClient(
        "@openai/codex",
        "codex",
        _codex,
        lambda arguments: Call(
            "exec", f"text(await tools.mcp__memory__memory_get({json.dumps(arguments)}))"
        ),
    ),
}


class Case(NamedTuple):
    memories: int = 140
    setup: tuple[str, ...] = ()
    at_setup: Mapping[str, str] = {}  # variables
    at_launch: Mapping[str, str] = {}
    may_be_cut: bool = False  # the start must then say how many it does not list
    rules: int = 1  # how often the model must see the rule


CASES = {
    "index": Case(),
    "large": Case(400, at_setup={"MEMORY_BRIEF_TOKENS": "9000"}, may_be_cut=True),
    "no-hooks": Case(setup=("--no-hooks",), may_be_cut=True),
    "off": Case(at_launch={"MEMORY_OFF": "1"}, rules=0),
    "off-no-hooks": Case(setup=("--no-hooks",), at_launch={"MEMORY_OFF": "1"}, rules=0),
}


def _fill(path: Path, count: int) -> dict[str, tuple[str, str]]:
    """Store a rule and some notes. Returns the title and the text of each note, by its handle."""
    parts = product(
        (
            "billing",
            "search",
            "login",
            "export",
            "upload",
            "mail",
            "cache",
            "queue",
            "admin",
            "api",
        ),
        ("tests", "builds", "jobs", "deploys", "alerts", "backups", "logs", "checks"),
        ("hang", "fail", "lag", "loop", "crash"),
    )
    notes = {}
    with MemoryStore(path, project="*") as store:
        store.store(_RULE, "preference", rule=True, source_type="explicit")
        for number, words in enumerate(islice(parts, count)):
            title = f"When {' '.join(words)} at night"
            text = f"Cause {number} is a stale lock, left by the {words[0]} worker when it stopped."
            notes[handle(store.store(text, "lesson", title=title).id)] = title, text
    return notes


def _run(command: list[str], folder: Path, variables: dict[str, str]) -> None:
    done = subprocess.run(
        command,
        cwd=folder,
        env=variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=_SECONDS,
    )
    assert not done.returncode, f"{command[0]} failed:\n{done.stdout}\n{done.stderr}"


def check(name: str, program: Path, case: Case, scratch: Path) -> str:
    """Run one session, assert on the model's requests, and say what they held."""
    client, home, work, path = CLIENTS[name], scratch / "home", scratch / "work", scratch / "m.db"
    home.mkdir()
    work.mkdir()
    notes = _fill(path, case.memories)
    source = str(Path(__file__).resolve().parent.parent)
    variables = {"HOME": str(home), "PATH": os.environ["PATH"]}
    # With this launcher the client runs this checkout, whichever version is installed.
    launcher = scratch / "memory-fts"
    launcher.write_text(
        f"#!{sys.executable}\nimport runpy, sys\nsys.path.insert(0, {source!r})\n"
        "runpy.run_module('memory_fts', run_name='__main__')\n"
    )
    launcher.chmod(0o755)
    setup = [str(launcher), "setup", name, "--write", "--no-embed", "--db", str(path), *case.setup]
    _run(setup, work, {**variables, **case.at_setup})

    wanted = [min(notes), max(notes)]
    with serving(client.get({"memory_id": ",".join(wanted)})) as mock:
        launch = client.launch(mock.url)
        _run(
            [str(program), *launch.arguments],
            work,
            {**variables, **launch.variables, **case.at_launch},
        )
    first, last = (html.unescape("\n".join(texts(mock.requests[place]))) for place in (0, -1))

    listed = sum(f"[{short}] {title}" in first for short, (title, _) in notes.items())
    assert first.count(_RULE) == case.rules, f"The rule came {first.count(_RULE)} times."
    assert "One id, or several with commas" in first, "The model is not shown memory_get."
    if not case.rules:
        assert not listed, f"{listed} titles came though memory is off."
        return "no rule and no title"
    start = first[first.index("<memory-notes>") :].partition("</memory-notes>")
    assert start[1], "The start lost its end."
    is_counted = case.may_be_cut and f"{len(notes) - listed} more notes" in first
    assert listed == len(notes) or is_counted, f"Only {listed} of {len(notes)} titles came."
    for short in wanted:
        assert notes[short][1] not in first and notes[short][1] in last, f"{short} was not opened."
    return (
        f"{mock.requests[0]['model']} got the rule once and {listed} of {len(notes)} titles, in "
        f"{len(start[0] + start[1]):,} characters, and opened two in one call"
    )


def _program(client: RealClient, installed: Path | None, scratch: Path) -> Path:
    relative = Path("node_modules", ".bin", client.program)
    if installed and (installed / relative).exists():
        return installed.absolute() / relative
    subprocess.run(["npm", "install", "--prefix", str(scratch), client.package], check=True)
    return scratch / relative


def main() -> None:
    parser = argparse.ArgumentParser(description="Check what real clients give a mock model.")
    parser.add_argument("clients", nargs="*", metavar="CLIENT", help=", ".join(CLIENTS))
    parser.add_argument("--installed", type=Path, metavar="FOLDER")
    parser.add_argument("--case", action="append", choices=list(CASES))
    options = parser.parse_args()
    if unknown := set(options.clients) - set(CLIENTS):
        parser.error(f"unknown client: {', '.join(unknown)}")
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.clients or CLIENTS:
            program = _program(CLIENTS[name], options.installed, Path(scratch))
            for case in options.case or CASES:
                folder = Path(tempfile.mkdtemp(dir=scratch))
                print(f"{name}, {case}: {check(name, program, CASES[case], folder)}", flush=True)


if __name__ == "__main__":
    main()
