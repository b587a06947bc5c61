"""Made the folder format-2, with commit 2d08f52 on the path. Never run it again: its files stand
for what users stored with that release.

Ada has a laptop (memory.sqlite, export.jsonl) and a desktop, which share `own-folder`. She shares
the project shop with Bob through `team-folder`. `home` has her clients' configuration. The scratch
folder's path is rewritten to /home/ada.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import making
from making import clock

from memory_fts import MemoryStore

out = Path(sys.argv[1]).absolute()
home = Path(tempfile.mkdtemp()).resolve()
os.environ["HOME"] = str(home)
path, shop = home / "work.db", home / "shop"

making.make_repository(shop)
(home / "notes.md").write_text(
    "# Billing\n\nInvoices go out on Friday.\n\n# Fax\n\nWe use a fax.\n"
)
making.write_chat(home / "chat.jsonl", shop)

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

making.sync(laptop, desktop, bob)
laptop.update(disputed.id, content="Standup is at ten")
desktop.update(disputed.id, content="Standup is at eleven")
laptop.forget(doomed.id, erase=True)
bob.forget(regretted.id, erase=True)
bob.feedback(red.id, True, query="backlog")
laptop.recall("port")
making.sync(laptop, desktop, bob)

laptop.keep(next(finding for finding in laptop.review() if finding["kind"] == "new"))
tokens = {
    "ada": laptop.add_token("ada"),
    "guest": laptop.add_token("guest", project="shop", read_only=True),
}
laptop.session_start("tuesday", project="shop")
laptop.session_notes("tuesday", "Which port is the API on?", project="shop", capture=True)
laptop.session_reply("tuesday", "I moved the checkout page to the new API.", project="shop")
making.embed(laptop)
laptop.sql(
    """UPDATE memory_repositories SET folder = '/home/ada/shop';
    UPDATE memory_sync_files
    SET folder = CAST(replace(CAST(folder AS TEXT), :home, '/home/ada') AS BLOB)""",
    {"home": str(home)},
    write=True,
)
desktop.close()
bob.close()
making.save_store(laptop, tokens, out)
making.save_settings(path, out)
shutil.rmtree(home)
