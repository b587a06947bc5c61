"""What make_format_2.py and make_format_3.py share. It runs with either release's code."""

import itertools
import json
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

clock = itertools.count(1_798_000_001.0).__next__


def command(*arguments):
    subprocess.run(list(map(str, arguments)), check=True, cwd=Path.home())


def make_repository(folder):
    """Commit what the folder holds as the first commit of acme/shop."""
    git = ("git", "-C", folder, "-c", "user.name=Ada", "-c", "user.email=ada@example.com")
    command("git", "init", "-q", folder)
    command(*git, "remote", "add", "origin", "https://example.com/acme/shop.git")
    command(*git, "add", ".")
    command(*git, "commit", "-q", "--allow-empty", "-m", "Start")


def write_chat(path, folder):
    """Write a Claude Code transcript of two turns, of a session in that folder."""
    chat = [("user", "Where should I go on holiday?"), ("assistant", "Lisbon, with your sister.")]
    with path.open("w") as file:
        for number, (role, text) in enumerate(chat):
            turn = {"type": role, "uuid": f"u{number}", "sessionId": "monday", "cwd": str(folder)}
            turn |= {"timestamp": f"2026-12-01T10:0{number}:00Z"}
            turn |= {"parentUuid": "u0" if number else None}
            print(json.dumps(turn | {"message": {"role": role, "content": text}}), file=file)


def sync(laptop, desktop, colleague):
    for _ in range(3):
        for store in (laptop, colleague):
            store.sync(Path.home() / "team-folder", project="shop")
        for store in (laptop, desktop):
            store.sync(Path.home() / "own-folder")


def embed(store):
    """Give the store vectors, by a model that seems to lie in Ada's cache."""
    store.embed()
    store.sql(
        """UPDATE memory_model SET folder = '/home/ada/.cache/huggingface/hub/'
        || substr(folder, instr(folder, 'models--'))""",
        write=True,
    )


def save_store(store, tokens, out):
    """Close the store, and save it with its export, its tokens and the two sync folders."""
    out.mkdir()
    with (out / "export.jsonl").open("w", encoding="utf-8", newline="") as file:
        store.export(file)
    store.close()
    # `backup` would leave out the tokens.
    command("sqlite3", store.path, f"VACUUM INTO '{out}/memory.sqlite'")
    command("sqlite3", out / "memory.sqlite", "PRAGMA journal_mode = wal")
    # The secrets lose their prefix, so that no scanner takes them for real ones.
    secrets = {name: secret.removeprefix("mfts_") for name, secret in tokens.items()}
    (out / "tokens.json").write_text(json.dumps(secrets, indent=2) + "\n")
    for folder in ("own-folder", "team-folder"):
        shutil.copytree(Path.home() / folder, out / folder)


def save_settings(path, out):
    """Set up four clients for the store at `path`, and save their files."""
    home = Path.home()
    for client in ("claude-code", "codex", "gemini", "cursor"):
        setup = ("setup", client, "--write", "--no-embed", "--capture", "--db", path)
        command(sys.executable, "-m", "memory_fts", *setup)
    save_files([*home.glob(".claude.json"), *home.glob(".*/*.json"), *home.glob(".*/*.toml")], out)


def save_files(files, out):
    """Save files of the home folder, with Ada's paths in place of this machine's."""
    home, program = Path.home(), Path(sysconfig.get_path("scripts"), "memory-fts")
    for file in files:
        # The leading dot goes, so that no client takes the file for this repository's settings.
        copy = out / "home" / file.relative_to(home).as_posix().removeprefix(".")
        copy.parent.mkdir(parents=True, exist_ok=True)
        text = file.read_text().replace(str(program), "/home/ada/bin/memory-fts")
        copy.write_text(text.replace(str(home), "/home/ada"))
