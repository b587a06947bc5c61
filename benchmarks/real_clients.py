"""Runs the real clients against a mock model, and checks what the model receives.

    python -m benchmarks.real_clients [CLIENT ...] [--installed FOLDER] [--case CASE]

Each client is installed from npm into a scratch folder, unless FOLDER has it in `node_modules`.
It runs in a scratch home with its telemetry off, after `memory-fts setup CLIENT --write`.
The case `learn` also runs it as the model of `memory-fts learn`, and in the case `shared` all the
named clients use one store. Pi needs Node 22.19 or later.
"""

import argparse
import html
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from contextlib import chdir
from functools import partial
from itertools import islice, product
from pathlib import Path
from typing import NamedTuple

from memory_fts import MemoryStore, catalog
from memory_fts.clients import config_entries
from memory_fts.core.records import handle
from memory_fts.learning import digest

from .mock_model import Call, Json, offers_tools, serving, texts

_PROMPT = "Say hello."
_RULE = "Never push to the branch called trunk."
_SECONDS = 120
_FILE = "hello.txt"
_FAILING = "ls no-such-folder"
_PATCH = "*** Begin Patch\n*** Add File: hello.txt\n+Hello.\n*** End Patch"
_INSTRUCTIONS = "The user's own instructions."


class Launch(NamedTuple):
    arguments: list[str]
    variables: Mapping[str, str] = {}


class Learning(NamedTuple):
    work: Call  # runs the failing command, and edits a file if one call can do both
    digested: tuple[str, ...]  # patterns of what the session's digest must then hold
    instructions: str  # the path of the user's instructions file
    # whether `learn`'s model gets them too, which no option prevents
    sends_instructions: bool = False


class RealClient(NamedTuple):
    package: str
    program: str
    launch: Callable[[str, str, Path], Launch]  # from the mock's URL, the prompt and the home
    ours: Callable[[str, Json], Call]  # how its model calls one of our tools
    shell: Callable[[str], Call]
    read: Callable[[Path], Call]
    learning: Learning | None = None
    reads_instructions: bool = True  # it passes a server's instructions on to its model


def _claude_code(url: str, prompt: str, _home: Path) -> Launch:
    variables = {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "mock"}
    variables |= {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "DISABLE_TELEMETRY": "1"}
    return Launch(["-p", prompt, "--allowedTools=Bash"], variables)


def _codex_settings(url: str) -> tuple[str, ...]:
    """Point Codex at the mock. No model is named, so it offers tools as to its default one."""
    return (
        'model_provider="mock"',
        f'model_providers.mock={{name="mock",base_url="{url}/v1",wire_api="responses"}}',
        "analytics.enabled=false",
        "feedback.enabled=false",
        "check_for_update_on_startup=false",
        "features.plugins=false",  # it would fetch their catalogue
    )


def _codex(url: str, prompt: str, _home: Path) -> Launch:
    options = [word for setting in _codex_settings(url) for word in ("-c", setting)]
    # The only hooks in the scratch home are ours, and nobody is there to answer the dialog.
    trust = ["--skip-git-repo-check", "--dangerously-bypass-hook-trust"]
    return Launch(["exec", *trust, *options, "--sandbox", "workspace-write", prompt])


def _in_codex(tool: str, arguments: object) -> Call:
    return Call("exec", f"text(await tools.{tool}({json.dumps(arguments)}));")


def _merge(file: Path, values: Json) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps((json.loads(file.read_text()) if file.exists() else {}) | values))


def _gemini(url: str, prompt: str, home: Path) -> Launch:
    settings: Json = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    }
    _merge(home / ".gemini/settings.json", settings)
    variables = {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": "mock"}
    variables["GEMINI_CLI_TRUST_WORKSPACE"] = "true"
    # Its default, `auto`, first asks a model to choose between `pro` and `flash`.
    return Launch(["-p", prompt, "--yolo", "--model", "pro"], variables)


def _copilot(url: str, prompt: str, _home: Path) -> Launch:
    """Launch Copilot with the first model in its help, since without a login it has no default."""
    variables = {"COPILOT_PROVIDER_BASE_URL": url, "COPILOT_PROVIDER_TYPE": "anthropic"}
    variables |= {"COPILOT_PROVIDER_API_KEY": "mock", "COPILOT_MODEL": "claude-sonnet-5.5"}
    variables |= {"COPILOT_OFFLINE": "true", "COPILOT_AUTO_UPDATE": "false"}
    return Launch(["-p", prompt, "--allow-all-tools"], variables)


def _opencode(url: str, prompt: str, _home: Path) -> Launch:
    provider = {"anthropic": {"options": {"baseURL": f"{url}/v1", "apiKey": "mock"}}}
    settings = {"enabled_providers": list(provider), "provider": provider}
    unwanted = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS", "SHARE")
    variables = {f"OPENCODE_DISABLE_{name}": "1" for name in unwanted}
    variables |= {"OPENCODE_CONFIG_CONTENT": json.dumps(settings), "npm_config_offline": "true"}
    return Launch(["run", prompt], variables)


def _pi(url: str, prompt: str, home: Path) -> Launch:
    _merge(home / ".pi/agent/models.json", {"providers": {"anthropic": {"baseUrl": url}}})
    variables = {"ANTHROPIC_API_KEY": "mock", "PI_OFFLINE": "1", "PI_TELEMETRY": "0"}
    return Launch(["-p", prompt], variables)


def _prefixed(prefix: str) -> Callable[[str, Json], Call]:
    return lambda tool, arguments: Call(prefix + tool, arguments)


def _shell(tool: str, **more: str) -> Callable[[str], Call]:
    return lambda command: Call(tool, {"command": command, **more})


def _reader(tool: str, key: str) -> Callable[[Path], Call]:
    return lambda file: Call(tool, {key: str(file)})


_FAILED = f"FAILED: .*{_FAILING}.*No such file"
CLIENTS = {
    "claude-code": RealClient(
        "@anthropic-ai/claude-code",
        "claude",
        _claude_code,
        _prefixed("mcp__memory__"),
        _shell("Bash"),
        _reader("Read", "file_path"),
        Learning(Call("Bash", {"command": _FAILING}), (_FAILED,), ".claude/CLAUDE.md"),
    ),
    "codex": RealClient(
        "@openai/codex",
        "codex",
        _codex,
        lambda tool, arguments: _in_codex(f"mcp__memory__{tool}", arguments),
        lambda command: _in_codex("exec_command", {"cmd": command}),
        lambda file: _in_codex("exec_command", {"cmd": f"cat {file.name}"}),
        Learning(
            Call(
                "exec",
                f"text(await tools.exec_command({json.dumps({'cmd': _FAILING})}));"
                f"text(await tools.apply_patch({json.dumps(_PATCH)}))",
            ),
            (_FAILED, "EDITED: hello.txt"),
            ".codex/AGENTS.md",
            sends_instructions=True,
        ),
    ),
    "gemini": RealClient(
        "@google/gemini-cli",
        "gemini",
        _gemini,
        _prefixed("mcp_memory_"),
        _shell("run_shell_command"),
        _reader("read_file", "file_path"),
    ),
    "copilot": RealClient(
        "@github/copilot",
        "copilot",
        _copilot,
        _prefixed("memory-"),
        _shell("bash", description="List"),
        _reader("view", "path"),
        reads_instructions=False,
    ),
    "opencode": RealClient(
        "opencode-ai",
        "opencode",
        _opencode,
        _prefixed("memory_"),
        _shell("bash", description="List"),
        _reader("read", "filePath"),
    ),
    "pi": RealClient(
        "@earendil-works/pi-coding-agent",
        "pi",
        _pi,
        _prefixed("mcp__memory__"),
        _shell("bash"),
        _reader("read", "path"),
        reads_instructions=False,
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
    """Store a rule and some lessons. Return each lesson's title and text by its handle."""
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


def _run(
    command: list[str], folder: Path, variables: dict[str, str], status: int = 0, given: str = ""
) -> str:
    done = subprocess.run(
        command,
        cwd=folder,
        env=variables,
        input=given,
        capture_output=True,
        text=True,
        timeout=_SECONDS,
    )
    assert done.returncode == status, f"{command[0]} failed:\n{done.stdout}\n{done.stderr}"
    return done.stdout


class Machine:
    """A scratch home, a working folder and a store."""

    def __init__(self, scratch: Path, programs: Mapping[str, Path]) -> None:
        self.scratch, self.programs = scratch, programs
        self.home, self.work, self.store = scratch / "home", scratch / "work", scratch / "m.db"
        self.home.mkdir()
        subprocess.run(["git", "init", "--quiet", str(self.work)], check=True)
        folders = [*(str(program.parent) for program in programs.values()), os.environ["PATH"]]
        self.variables = {"HOME": str(self.home), "PATH": os.pathsep.join(folders)}
        # Every case runs beside packages that would break the server or a hook that imported them.
        self.variables |= {"PWD": str(self.work), "PYTHONPATH": str(self.work)}
        for package in ("mcp", "memory_fts"):
            (self.work / package).mkdir()
            (self.work / package / "__init__.py").write_text("raise SystemExit(1)\n")

    def ours(self, *words: str, status: int = 0, **variables: str) -> str:
        command = [*config_entries.command(), *words, "--db", str(self.store)]
        return _run(command, self.work, self.variables | variables, status)

    def set_up(self, name: str, *options: str, **variables: str) -> None:
        self.ours("setup", name, "--write", "--no-embed", *options, **variables)

    def session(
        self, name: str, *calls: Call, prompt: str = _PROMPT, **variables: str
    ) -> tuple[str, list[str]]:
        """Run a client once. Returns its model's name, and the text of each of its requests."""
        with serving(*calls) as mock:
            launch = CLIENTS[name].launch(mock.url, prompt, self.home)
            command = [str(self.programs[name]), *launch.arguments]
            _run(command, self.work, {**self.variables, **launch.variables, **variables})
        requests = list(filter(offers_tools, mock.requests))
        assert len(requests) > len(calls), f"{name} made only {len(requests)} requests with tools."
        # Gemini CLI is given the wide forms of < and >, as it would escape the plain ones.
        said = (html.unescape("\n".join(texts(request))) for request in requests)
        return requests[0]["model"], [text.translate(str.maketrans("＜＞", "<>")) for text in said]


def check(name: str, machine: Machine, case: Case) -> str:
    """Run one session, assert on the model's requests, and say what they held."""
    client, notes = CLIENTS[name], _fill(machine.store, case.memories)
    machine.set_up(name, *case.setup, **case.at_setup)
    wanted = [min(notes), max(notes)]
    get = client.ours("memory_get", {"memory_id": ",".join(wanted)})
    model, (first, *_, last) = machine.session(name, get, **case.at_launch)
    if "--no-hooks" in case.setup and not client.reads_instructions:
        case = case._replace(rules=0)

    listed = sum(f"[{short}] {title}" in first for short, (title, _) in notes.items())
    assert first.count(_RULE) == case.rules, f"The rule came {first.count(_RULE)} times."
    assert "One id, or several with commas" in first, "The model is not shown memory_get."
    if not case.rules:
        assert not listed, f"{listed} titles came, and none should have."
        return "no rule and no title"
    start = first[first.index("<memory-notes>") :].partition("</memory-notes>")
    assert start[1], "The start lost its end."
    is_counted = case.may_be_cut and f"not listed: {len(notes) - listed}." in first
    assert listed == len(notes) or is_counted, f"Only {listed} of {len(notes)} titles came."
    for short in wanted:
        assert notes[short][1] not in first and notes[short][1] in last, f"{short} was not opened."
    return (
        f"{model} got the rule once and {listed} of {len(notes)} titles, in "
        f"{len(start[0] + start[1]):,} characters, and opened two in one call"
    )


def check_notes(name: str, machine: Machine) -> str:
    """Assert that a prompt, a failure and a file each bring their note once, as `activity` says."""
    client, file = CLIENTS[name], machine.work / _FILE
    file.write_text("Hello.\n")
    _fill(machine.store, 140)
    notes = {
        "prompt": "Rotate the zephyr signing certificate with the keysmith tool, never by hand.",
        "failure": "When ls cannot access 'no-such-folder': No such file or directory, mount it.",
        "file": "The greeting is printed on receipts, so keep it under twenty letters.",
    }
    with chdir(machine.work), MemoryStore(machine.store, project="auto") as store:
        for number, (cause, text) in enumerate(notes.items()):
            files = [_FILE] if cause == "file" else []
            store.store(text, "lesson", title=f"Note number {number}", files=files)
    machine.set_up(name)
    if other := catalog.named(name).shares_hooks_with:
        machine.set_up(other)
    calls = client.shell(_FAILING), client.read(file)
    prompt = "How do I rotate the zephyr signing certificate?"
    _, requests = machine.session(name, *calls, prompt=prompt)
    for place, (cause, text) in enumerate(notes.items()):
        counts = [request.count(text) for request in requests[:3]]
        assert counts == [0] * place + [1] * (3 - place), f"The {cause}'s note came {counts} times."
    assert requests[-1].count(_RULE) == 1, "The rule did not come exactly once."
    with MemoryStore(machine.store, project="*") as store:
        given = [row["memory_id"] for row in store.activity()]
    assert len(given) > len(notes), f"`activity` lists only {given}."
    for memory in given:
        assert handle(memory) in requests[-1], f"{memory} is logged, but never came."
    machine.ours("doctor")
    return "a prompt, a failure and a file each brought their note once" + (
        f", with {other} set up too" if other else ""
    )


def check_sharing(machine: Machine) -> str:
    """Assert that what each client stores through its tool is in every other's first request."""
    facts = (
        "The staging database listens on port 6543.",
        "Invoices are numbered anew each January.",
        "The mobile build needs eight gigabytes of memory.",
        "Translations are reviewed by the Lisbon office.",
        "Thumbnails are cached for ninety days.",
        "Release notes go out on Thursdays.",
    )
    stored = dict(zip(machine.programs, facts, strict=False))
    for name in stored:
        machine.set_up(name)
    for name, fact in stored.items():
        call = CLIENTS[name].ours("memory_store", {"content": fact, "category": "fact"})
        machine.session(name, call)
    for name in stored:
        _, (first, *_) = machine.session(name)
        missing = [other for other, fact in stored.items() if fact not in first]
        assert not missing, f"{name}'s first request lacks the memories of {', '.join(missing)}."
    return f"each of {', '.join(stored)} has in its first request what all the others stored"


def check_asking(name: str, machine: Machine) -> str:
    """Assert that a client's `ask` has no tools, hooks, server or saved session."""
    _fill(machine.store, 1)
    machine.set_up(name)
    model, _ = machine.session(name)
    before, started = _transcripts(machine.home), _watch_starts(machine)
    with serving() as mock:
        variables = machine.variables | dict(
            CLIENTS[name].launch(mock.url, "", machine.home).variables
        )
        command = [w.format(provider="anthropic", model=model) for w in catalog.named(name).ask]
        _run(command, machine.work, variables, given=_PROMPT)
    [request] = mock.requests
    assert request["model"] == model and _PROMPT in texts(request), "The prompt is missing."
    assert not offers_tools(request), "The model has tools."
    assert not started.exists(), "Our server or one of our hooks was started."
    assert _transcripts(machine.home) == before, "The client saved the session."
    return f"{model} got the prompt with no tools, hooks or server"


def _watch_starts(machine: Machine) -> Path:
    """Replace our server and hooks with a script that creates a file, and return its path."""
    started, stand_in = machine.scratch / "started", machine.scratch / "memory-fts"
    stand_in.write_text(f"open({str(started)!r}, 'w')\n")
    script = config_entries.command()[-1].encode()
    for file in filter(Path.is_file, machine.home.rglob("*")):
        if script in (content := file.read_bytes()) and file.suffix in (".json", ".toml", ".js"):
            file.write_bytes(content.replace(script, bytes(stand_in)))
    return started


def check_learning(name: str, machine: Machine) -> str:
    """Digest a real session, and assert on what the client sends when `learn` asks about it."""
    if not (client := CLIENTS[name].learning):
        return check_asking(name, machine) if catalog.named(name).ask else "it cannot be asked"
    home, scratch = machine.home, machine.scratch
    (home / client.instructions).parent.mkdir(parents=True)
    (home / client.instructions).write_text(_INSTRUCTIONS)
    machine.set_up(name)
    with serving(client.work) as mock:
        launch = CLIENTS[name].launch(mock.url, _PROMPT, home)
        variables = machine.variables | dict(launch.variables)
        _run([str(machine.programs[name]), *launch.arguments], machine.work, variables)
        saved = _transcripts(home)
        [transcript] = filter(digest.peek, saved)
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
        started = _watch_starts(machine)
        variables["CLAUDECODE"] = "1"  # a run in the background inherits this from the hook
        before = len(mock.requests)
        words = ["learn", str(typed), "--yes", "--json"]
        if name == "claude-code":  # `learn` would not take the mock's address for Anthropic's
            words += ["--command", shlex.join(catalog.named(name).ask)]
        learned = json.loads(machine.ours(*words, status=1, **variables))  # the answer is no JSON

    assert learned["tokens_received"], f"No answer came: {learned['error']}"
    [request] = mock.requests[before:]
    sent = "\n".join(texts(request))
    assert digested.splitlines()[-1] in sent and "`quote` must be" in sent, "The prompt is missing."
    assert not offers_tools(request), "The model has tools."
    assert not started.exists(), "Our server or one of our hooks was started."
    assert (_INSTRUCTIONS in sent) == client.sends_instructions, "The user's instructions differ."
    assert _transcripts(home) == saved, "The client saved the session."
    return f"{request['model']} got the prompt with no tools, hooks or server:\n{digested}"


def _transcripts(home: Path) -> list[Path]:
    return sorted(home.rglob("*.jsonl"))


def _program(client: RealClient, installed: Path | None, scratch: Path) -> Path:
    relative = Path("node_modules", ".bin", client.program)
    if installed and (installed / relative).exists():
        return installed.absolute() / relative
    # Without the tag, npm would quietly take an old version that suits an old Node.
    package = f"{client.package}@latest"
    subprocess.run(["npm", "install", "--prefix", str(scratch), package], check=True)
    return scratch / relative


_CHECKS: dict[str, Callable[[str, Machine], str]] = {
    **{name: partial(check, case=case) for name, case in CASES.items()},
    "notes": check_notes,
    "learn": check_learning,
}
_SHARED = "shared"


def main() -> None:
    parser = argparse.ArgumentParser(description="Check what real clients give a mock model.")
    parser.add_argument("clients", nargs="*", metavar="CLIENT", help=", ".join(CLIENTS))
    parser.add_argument("--installed", type=Path, metavar="FOLDER")
    parser.add_argument("--case", action="append", choices=[*_CHECKS, _SHARED])
    options = parser.parse_args()
    if unknown := set(options.clients) - set(CLIENTS):
        parser.error(f"unknown client: {', '.join(unknown)}")
    names, cases = options.clients or list(CLIENTS), options.case or [*_CHECKS, _SHARED]
    with tempfile.TemporaryDirectory() as scratch:
        programs = {n: _program(CLIENTS[n], options.installed, Path(scratch)) for n in names}
        runs = {
            f"{name}, {case}": partial(_CHECKS[case], name)
            for name, case in product(names, cases)
            if case != _SHARED
        }
        runs |= {_SHARED: check_sharing} if _SHARED in cases else {}
        failures = 0
        for label, run in runs.items():
            try:
                outcome = run(Machine(Path(tempfile.mkdtemp(dir=scratch)), programs))
            except AssertionError as error:
                outcome, failures = f"FAILED. {error}", failures + 1
            print(f"{label}: {outcome}", flush=True)
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
