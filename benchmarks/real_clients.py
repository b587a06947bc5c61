"""Runs the real clients against a mock model, and checks what the model receives.

    python -m benchmarks.real_clients [CLIENT ...] [--installed FOLDER] [--case CASE]

Each client is installed from npm into a scratch folder, unless FOLDER has it in `node_modules`.
It runs in a scratch home with its telemetry off, after `memory-fts setup CLIENT --write`.
The case `learn` also runs it as the model of `memory-fts learn`.
"""

import argparse
import html
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from itertools import islice, product
from pathlib import Path
from typing import NamedTuple

from memory_fts import MemoryStore
from memory_fts.learning import digest
from memory_fts.model.records import handle

from .mock_model import Call, Json, serving, texts

_PROMPT = "Say hello."
_RULE = "Never push to the branch called trunk."
_SECONDS = 120
_LEARN = "learn"
_FAILING = "ls no-such-folder"
_PATCH = "*** Begin Patch\n*** Add File: hello.txt\n+Hello.\n*** End Patch"
_INSTRUCTIONS = "The user's own instructions."


class Launch(NamedTuple):
    arguments: list[str]
    variables: Mapping[str, str] = {}


class RealClient(NamedTuple):
    package: str
    program: str
    launch: Callable[[str], Launch]  # for one prompt, from the mock's URL
    get: Callable[[Json], Call]  # how its model calls memory_get with these arguments
    work: Call  # runs the failing command, and edits a file if one call can do both
    may_work: tuple[str, ...]  # the options that allow that call
    digested: tuple[str, ...]  # patterns of what the session's digest must then hold
    instructions: str  # the user's file of them
    sends_instructions: bool = False  # to `learn`'s model too, as no option prevents it


def _claude_code(url: str) -> Launch:
    variables = {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "mock"}
    variables |= {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "DISABLE_TELEMETRY": "1"}
    return Launch(["-p", _PROMPT], variables)


def _codex_settings(url: str) -> tuple[str, ...]:
    """No model is named, so Codex asks for its default one, and offers tools as it does to that."""
    return (
        'model_provider="mock"',
        f'model_providers.mock={{name="mock",base_url="{url}/v1",wire_api="responses"}}',
        "analytics.enabled=false",
        "feedback.enabled=false",
        "check_for_update_on_startup=false",
        "features.plugins=false",  # it would fetch their catalogue
    )


def _codex(url: str) -> Launch:
    options = [word for setting in _codex_settings(url) for word in ("-c", setting)]
    # The only hooks in the scratch home are ours, and nobody is there to answer the dialog.
    trust = ["--skip-git-repo-check", "--dangerously-bypass-hook-trust"]
    return Launch(["exec", *trust, *options, _PROMPT])


CLIENTS = {
    "claude-code": RealClient(
        "@anthropic-ai/claude-code",
        "claude",
        _claude_code,
        lambda arguments: Call("mcp__memory__memory_get", arguments),
        Call("Bash", {"command": _FAILING}),
        ("--allowedTools=Bash",),
        (f"FAILED: .*{_FAILING}.*No such file",),
        ".claude/CLAUDE.md",
    ),
    "codex": RealClient(
        "@openai/codex",
        "codex",
        _codex,
        lambda arguments: Call(
            "exec", f"text(await tools.mcp__memory__memory_get({json.dumps(arguments)}))"
        ),
        Call(
            "exec",
            f"text(await tools.exec_command({json.dumps({'cmd': _FAILING})}));"
            f"text(await tools.apply_patch({json.dumps(_PATCH)}))",
        ),
        ("--sandbox", "workspace-write"),
        (f"FAILED: .*{_FAILING}.*No such file", "EDITED: hello.txt"),
        ".codex/AGENTS.md",
        sends_instructions=True,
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


def _run(command: list[str], folder: Path, variables: dict[str, str], status: int = 0) -> str:
    done = subprocess.run(
        command,
        cwd=folder,
        env=variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=_SECONDS,
    )
    assert done.returncode == status, f"{command[0]} failed:\n{done.stdout}\n{done.stderr}"
    return done.stdout


def _launcher(scratch: Path) -> Path:
    """With this launcher the client runs this checkout, whichever version is installed."""
    source = str(Path(__file__).resolve().parent.parent)
    launcher = scratch / "memory-fts"
    launcher.write_text(
        f"#!{sys.executable}\nimport runpy, sys\nsys.path.insert(0, {source!r})\n"
        "runpy.run_module('memory_fts', run_name='__main__')\n"
    )
    launcher.chmod(0o755)
    return launcher


def check(name: str, program: Path, case: Case, scratch: Path) -> str:
    """Run one session, assert on the model's requests, and say what they held."""
    client, home, work, path = CLIENTS[name], scratch / "home", scratch / "work", scratch / "m.db"
    home.mkdir()
    work.mkdir()
    notes = _fill(path, case.memories)
    variables = {"HOME": str(home), "PATH": os.environ["PATH"]}
    launcher = _launcher(scratch)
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


def check_learning(name: str, program: Path, scratch: Path) -> str:
    """Digest a real session, and assert on what the client sends when `learn` asks about it."""
    client, home, work, path = CLIENTS[name], scratch / "home", scratch / "work", scratch / "m.db"
    (home / client.instructions).parent.mkdir(parents=True)
    (home / client.instructions).write_text(_INSTRUCTIONS)
    work.mkdir()
    variables = {"HOME": str(home), "PATH": f"{program.parent}{os.pathsep}{os.environ['PATH']}"}
    launcher = _launcher(scratch)
    _run(
        [str(launcher), "setup", name, "--write", "--no-embed", "--db", str(path)], work, variables
    )
    with serving(client.work) as mock:
        launch = client.launch(mock.url)
        variables |= launch.variables
        _run([str(program), *launch.arguments, *client.may_work], work, variables)
        [transcript] = saved = _transcripts(home)
        session = digest.peek(transcript)
        assert session and session.is_scripted, "The session is not seen as scripted."
        digested = "\n".join(digest.read(transcript, 0).rendered())
        for pattern in (f"USER: {_PROMPT}", *client.digested):
            assert re.search(pattern, digested), f"The digest lacks {pattern}:\n{digested}"

        # A scripted session is never sent, so a copy passes for one that a person typed.
        typed = scratch / transcript.name
        typed.write_text(re.sub('"(sdk-cli|codex_exec)"', '"cli"', transcript.read_text()))
        typed.write_text(typed.read_text().replace('"source":"exec"', '"source":"cli"'))
        if name == "codex":  # the mock is the user's own provider, which `learn` must keep to
            file = home / ".codex/config.toml"
            file.write_text("\n".join([*_codex_settings(mock.url), file.read_text()]))
        learning = launcher.rename(scratch / "learning")
        launcher.write_text(f"#!/bin/sh\ntouch {scratch / 'started'}\n")  # our hooks and server
        launcher.chmod(0o755)
        variables["CLAUDECODE"] = "1"  # a run in the background inherits this from the hook
        before = len(mock.requests)
        command = [str(learning), "learn", str(typed), "--yes", "--json", "--db", str(path)]
        learned = json.loads(_run(command, work, variables, status=1))  # the mock answers no JSON

    assert learned["tokens_received"], f"No answer came: {learned['error']}"
    [request] = mock.requests[before:]
    sent = "\n".join(texts(request))
    assert digested.splitlines()[-1] in sent and "`quote` must be" in sent, "The prompt is missing."
    assert not re.search(r'(?<!\\)"tools": \[[^]]', json.dumps(request)), "The model has tools."
    assert not (scratch / "started").exists(), "Our server or one of our hooks was started."
    assert (_INSTRUCTIONS in sent) == client.sends_instructions, "The user's instructions differ."
    assert _transcripts(home) == saved, "The client saved the session."
    return f"{request['model']} got the prompt with no tools, hooks or server:\n{digested}"


def _transcripts(home: Path) -> list[Path]:
    return [file for file in sorted(home.rglob("*.jsonl")) if digest.peek(file)]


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
    parser.add_argument("--case", action="append", choices=[*CASES, _LEARN])
    options = parser.parse_args()
    if unknown := set(options.clients) - set(CLIENTS):
        parser.error(f"unknown client: {', '.join(unknown)}")
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.clients or CLIENTS:
            program = _program(CLIENTS[name], options.installed, Path(scratch))
            for case in options.case or [*CASES, _LEARN]:
                folder = Path(tempfile.mkdtemp(dir=scratch))
                if case == _LEARN:
                    outcome = check_learning(name, program, folder)
                else:
                    outcome = check(name, program, CASES[case], folder)
                print(f"{name}, {case}: {outcome}", flush=True)


if __name__ == "__main__":
    main()
