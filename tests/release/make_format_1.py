"""Made format-1.sqlite and format-1.jsonl, with commit 1ed714b on the path. Never run it again:
the two files stand for what users stored with that release.
"""

import sys
from pathlib import Path

from memory_fts import MemoryStore

folder = Path(sys.argv[1])
now = [1_790_000_000.0]
with MemoryStore(folder / "format-1.sqlite", half_life_days=45, clock=lambda: now[0]) as store:
    source = store.store("The log shows port 80", source_type="observation", source_id="api.log")
    first = store.store(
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
    now[0] += 86_400
    store.feedback(first.id, True, context="saved an hour", query="kraken")
    second = store.update(first.id, content="The API is on port 81")
    store.feedback(second.id, False, query="squid")
    store.store("My name is Ada", "identity", pinned=True, source_type="explicit")
    store.store("The freeze is on", "strategy", expires_at="2026-01-01")
    store.store("Metric units, please", "preference", expires_at="2099-01-01")
    store.forget(store.store("Lunch was soup").id)
    store.forget(store.store("Erased for good").id, erase=True)
    for turn in ("Ann: Where did you go on holiday?", "Bob: Lisbon, with my sister"):
        store.store(turn, source_type="conversation", source_id="monday")
    for text in ("修改配置文件", "getUserName in C++", "Büro in Köln", "الفاتورة تصل", "a\0b\r\n"):
        store.store(text, "lesson", source_type="document")
    store.recall("port")
    store.sql(
        """INSERT INTO memories (content, category) VALUES ('Typed in the shell', 'fact');
        CREATE TABLE my_notes (note); INSERT INTO my_notes VALUES ('mine');
        CREATE VIEW my_pins AS SELECT content FROM memories WHERE pinned;
        CREATE INDEX my_index ON memories (source_id);
        INSERT INTO memory_backups VALUES ('/backups/memory.db')""",
        write=True,
    )
    with (folder / "format-1.jsonl").open("w", encoding="utf-8", newline="") as file:
        store.export(file)
