"""Made the folder format-2, with commit 2d08f52 on the path. Never run it again: its files stand
for what users stored with that release.

Ada has a laptop (memory.sqlite, export.jsonl) and a desktop, which share `own-folder`. She shares
the project shop with Bob through `team-folder`. `home` has her clients' configuration. The scratch
folder's path is rewritten to /home/ada.
"""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from memory_fts import MemoryStore

out = Path(sys.argv[1]).absolute()
home = Path(tempfile.mkdtemp()).resolve()
os.environ["HOME"] = str(home)
path, shop = home / "work.db", home / "shop"
now = 1_798_000_000.0


def clock():
    global now
    now += 1
    return now


def neutral(text):
    program = str(Path(sysconfig.get_path("scripts"), "memory-fts"))
    return text.replace(program, "/home/ada/bin/memory-fts").replace(str(home), "/home/ada")


def command(*arguments):
    subprocess.run(list(map(str, arguments)), check=True, cwd=home)


git = ("git", "-C", shop, "-c", "user.name=Ada", "-c", "user.email=ada@example.com")
command("git", "init", "-q", shop)
command(*git, "remote", "add", "origin", "https://example.com/acme/shop.git")
command(*git, "commit", "-q", "--allow-empty", "-m", "Start")
(home / "notes.md").write_text(
    "# Billing\n\nInvoices go out on Friday.\n\n# Fax\n\nWe use a fax.\n"
)
chat = [("user", "Where should I go on holiday?"), ("assistant", "Lisbon, with your sister.")]
with (home / "chat.jsonl").open("w") as file:
    for number, (role, text) in enumerate(chat):
        turn = {"type": role, "uuid": f"u{number}", "sessionId": "monday", "cwd": str(shop)}
        turn |= {"timestamp": f"2026-12-01T10:0{number}:00Z"}
        turn |= {"parentUuid": "u0" if number else None}
        print(json.dumps(turn | {"message": {"role": role, "content": text}}), file=file)

laptop = MemoryStore(path, author="ada", half_life_days=45, clock=clock)
desktop = MemoryStore(home / "desktop.db", author="ada", clock=clock)
bob = MemoryStore(home / "bob.db", author="bob", project="shop", clock=clock)
assert laptop.project_of(shop) == "shop"

source = laptop.store("The log shows port 80", source_type="observation", source_id="api.log")
first = laptop.store(
    "The API is on port 80",
    "operational",
    tags=["api", "Café"],
    intent="Where is the API?",
    project="shop",
    confidence=0.9,
    source_trust=0.6,
    extraction_method="inferred",
    derived_from=[source.id],
)
laptop.feedback(first.id, True, context="saved an hour", query="kraken")
second = laptop.update(first.id, content="The API is on port 81")
laptop.feedback(second.id, False, query="squid")
laptop.store("My name is Ada", "identity", pinned=True, source_type="explicit", project="shop")
laptop.store("Never push to main", "lesson", project="shop")
laptop.store("The freeze is on", "strategy", expires_at="2026-01-01", project="shop")
laptop.store("Metric units, please", "preference", expires_at="2099-01-01")
laptop.store("My car has a dead battery", project="garage")
laptop.forget(laptop.store("Lunch was soup", project="shop").id)
laptop.store("The till runs on Debian", project="old-shop")
laptop.merge_projects("old-shop", "shop")
red = laptop.store("The red queue has four workers", project="shop")
blue = laptop.store("The blue queue has four workers", project="shop")
laptop.update(blue.id, distinct_from=[red.id])
for text in ("修改配置文件", "getUserName in C++", "Büro in Köln", "الفاتورة تصل", "a\0b\r\n"):
    laptop.store(text, "lesson", source_type="document")
laptop.import_file(home / "chat.jsonl", project="shop")
laptop.import_file(home / "notes.md", project="shop")
(home / "notes.md").write_text("# Billing\n\nInvoices go out on Friday.\n")
laptop.import_file(home / "notes.md", project="shop")
laptop.sql(
    """UPDATE memories SET source_id = replace(source_id, :home, '/home/ada')
    WHERE instr(source_id, :home)""",
    {"home": str(home)},
    write=True,
)
laptop.sql(
    """INSERT INTO memories (content, category) VALUES ('Typed in the shell', 'fact');
    CREATE TABLE my_notes (note); INSERT INTO my_notes VALUES ('mine');
    CREATE VIEW my_pins AS SELECT content FROM memories WHERE pinned;
    CREATE INDEX my_index ON memories (source_id);
    INSERT INTO memory_backups VALUES ('/backups/memory.db')""",
    write=True,
)
disputed = laptop.store("Standup is at nine", project="shop")
doomed = laptop.store("Erased for good", project="shop")
desktop.store("The desktop has two screens")
bob.store("Refunds need a manager", "lesson")
regretted = bob.store("Bob takes this back")


def sync():
    for _ in range(3):
        for store in (laptop, bob):
            store.sync(home / "team-folder", project="shop")
        for store in (laptop, desktop):
            store.sync(home / "own-folder")


sync()
laptop.update(disputed.id, content="Standup is at ten")
desktop.update(disputed.id, content="Standup is at eleven")
laptop.forget(doomed.id, erase=True)
bob.forget(regretted.id, erase=True)
bob.feedback(red.id, True, query="backlog")
laptop.recall("port")
sync()

laptop.keep(next(finding for finding in laptop.review() if finding["kind"] == "new"))
tokens = {
    "ada": laptop.add_token("ada"),
    "guest": laptop.add_token("guest", project="shop", read_only=True),
}
laptop.session_start("tuesday", project="shop")
laptop.session_notes("tuesday", "Which port is the API on?", project="shop", capture=True)
laptop.session_reply("tuesday", "I moved the checkout page to the new API.", project="shop")
laptop.embed()
laptop.sql(
    """UPDATE memory_repositories SET folder = '/home/ada/shop';
    UPDATE memory_model SET folder = '/home/ada/.cache/huggingface/hub/'
        || substr(folder, instr(folder, 'models--'));
    UPDATE memory_sync_files
    SET folder = CAST(replace(CAST(folder AS TEXT), :home, '/home/ada') AS BLOB)""",
    {"home": str(home)},
    write=True,
)
out.mkdir()
with (out / "export.jsonl").open("w", encoding="utf-8", newline="") as file:
    laptop.export(file)
for store in (laptop, desktop, bob):
    store.close()
# Not `backup`, which leaves out the tokens.
command("sqlite3", path, f"VACUUM INTO '{out}/memory.sqlite'")
command("sqlite3", out / "memory.sqlite", "PRAGMA journal_mode = wal")
# Without their prefix, so that no scanner takes them for real ones.
secrets = {name: secret.removeprefix("mfts_") for name, secret in tokens.items()}
(out / "tokens.json").write_text(json.dumps(secrets, indent=2) + "\n")
for folder in ("own-folder", "team-folder"):
    shutil.copytree(home / folder, out / folder)

for client in ("claude-code", "codex", "gemini", "cursor"):
    setup = ("setup", client, "--write", "--no-embed", "--capture", "--db", path)
    command(sys.executable, "-m", "memory_fts", *setup)
for file in (*home.glob(".claude.json"), *home.glob(".*/*.json"), *home.glob(".*/*.toml")):
    # Without the leading dot, so that no client takes them for this repository's settings.
    copy = out / "home" / file.relative_to(home).as_posix().removeprefix(".")
    copy.parent.mkdir(parents=True, exist_ok=True)
    copy.write_text(neutral(file.read_text()))
shutil.rmtree(home)
