"""Runs the demo, the tests or the linters from a checkout, with nothing but Python 3.11 or later.

python3 .ci/dev.py demo | test [PYTEST ARGUMENTS] | lint
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
WORKERS = min((os.cpu_count() or 1) + 1, 4)  # one more than the cores, since tests often wait

# For each task: what it needs installed, and the programs that it runs.
TASKS = {
    "demo": (".", [["memory-fts", "demo"]]),
    "test": (".[dev,semantic]", [["pytest", f"--numprocesses={WORKERS}", "--dist=worksteal"]]),
    "lint": (
        ".[dev,semantic]",
        [["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"]],
    ),
}


def run(program: str, *arguments: str) -> None:
    if status := subprocess.call([PROGRAMS / program, *arguments], cwd=ROOT):
        sys.exit(status)


def install(requirement: str) -> None:
    stamp = ENVIRONMENT / f"installed{requirement}.toml"
    wanted = (ROOT / "pyproject.toml").read_bytes()
    if stamp.exists() and stamp.read_bytes() == wanted:
        return
    print(f"Installing into {ENVIRONMENT} ...", flush=True)
    if not any(ENVIRONMENT.glob("installed*")):
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    run("pip", "install", "--quiet", "--disable-pip-version-check", "--editable", requirement)
    stamp.write_bytes(wanted)


def main(task: str = "", *arguments: str) -> None:
    if task not in TASKS:
        sys.exit(__doc__)
    requirement, commands = TASKS[task]
    install(requirement)
    for command in commands:
        run(*command, *arguments)


if __name__ == "__main__":
    main(*sys.argv[1:])
