"""The baselines for recall: a plain FTS5 query, and tantivy as the state of the art."""

import json
import re
import time
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Any

import apsw

from memory_fts.text import languages

_HAN = "[\u3400-\u9fff]"

# The Node server's table and indexes, the usual external-content index, and a narrow table of
# what the ranking reads, so that a match costs no look-up of a wide row.
_SCHEMA = """
CREATE TABLE memories (
    seq INTEGER PRIMARY KEY, id TEXT UNIQUE, content TEXT NOT NULL, category TEXT NOT NULL,
    tags TEXT, intent TEXT, source_type TEXT, source_id TEXT, extraction_method TEXT,
    confidence REAL, source_trust REAL, created_at TEXT, updated_at TEXT,
    access_count INTEGER DEFAULT 0, last_accessed TEXT, useful_count INTEGER DEFAULT 0,
    not_useful_count INTEGER DEFAULT 0, superseded_by TEXT, active INTEGER DEFAULT 1);
CREATE INDEX by_category ON memories (category);
CREATE INDEX by_active ON memories (active);
CREATE INDEX by_created ON memories (created_at);
CREATE TABLE ranks (
    seq INTEGER PRIMARY KEY, category TEXT, confidence REAL, source_trust REAL, day REAL,
    useful_count INTEGER, not_useful_count INTEGER, active INTEGER);
CREATE VIRTUAL TABLE fts USING fts5 (
    content, tags, intent, content=memories, content_rowid=seq, tokenize='porter unicode61');
CREATE TRIGGER mirror AFTER INSERT ON memories BEGIN
    INSERT INTO fts (rowid, content, tags, intent)
    VALUES (new.seq, new.content, new.tags, new.intent);
    INSERT INTO ranks VALUES (new.seq, new.category, new.confidence, new.source_trust,
        julianday(new.created_at), new.useful_count, new.not_useful_count, new.active);
END;
"""
_INSERT = """
INSERT INTO memories (id, content, category, tags, source_type, source_id, extraction_method,
    confidence, source_trust, created_at, updated_at)
VALUES (?, ?, ?, ?, ?, ?, 'structured_import', ?, ?, ?9, ?9)
"""
_RECALL = """
SELECT m.id, m.content FROM (
    SELECT r.seq, bm25(fts)
        * weight(confidence, source_trust, :today - day, useful_count, not_useful_count) AS score
    FROM fts CROSS JOIN ranks AS r ON r.seq = fts.rowid
    WHERE fts MATCH :match AND r.active = 1 AND (:category ISNULL OR r.category = :category)
    ORDER BY score LIMIT 10
) CROSS JOIN memories AS m USING (seq) ORDER BY score
"""


def _spaced(text: str) -> str:
    """Make each Han character a token, or the baseline would be fast by finding no Chinese."""
    return text if text.isascii() else re.sub(_HAN, r" \g<0> ", text)


def _words(query: str) -> list[str]:
    words = []
    for word in re.findall(r"[^\W_]+", query.lower()):
        pairs = [f"{word[n]} {word[n + 1]}" for n in range(len(word) - 1)]
        words += pairs if re.match(_HAN, word) and pairs else [word]
    return list(dict.fromkeys(words))


def any_word(query: str) -> str:
    """Join a query's words with OR, without stop words or special handling of any script."""
    words = re.findall(r"[^\s\"]+", re.sub(r"[!-/:-@]", " ", query))
    stop_words = languages.stop_words(languages.guess(words) or languages.ENGLISH)
    kept = [word for word in words if word.lower() not in stop_words] or words
    return " OR ".join(f'"{word}"' for word in kept) or '""'


def _weight(confidence: float, trust: float, age: float, useful: int, not_useful: int) -> float:
    return confidence * trust * 0.5 ** (age / 30) * (useful + 1.5) / (useful + not_useful + 2)


class Plain:
    """The plain FTS5 baseline: OR the words, and rank by bm25() times a Python function.

    It is tuned as far as plain SQLite allows: a narrow table, an index of one segment, and a
    memory-mapped file.
    """

    def __init__(self, path: Path) -> None:
        self._db = apsw.Connection(str(path))
        self._db.pragma("journal_mode", "wal")
        self._db.pragma("mmap_size", 1 << 31)
        self._db.create_scalar_function("weight", _weight, 5, deterministic=True)

    def load(self, lines: Iterable[str]) -> None:
        """Insert the rows, 10,000 in a transaction, so that the disk's speed matters little."""
        self._db.execute(_SCHEMA)
        now = time.strftime("%Y-%m-%dT%H:%M:%S.000Z", time.gmtime())
        numbered = enumerate(map(json.loads, lines))
        while batch := list(islice(numbered, 10_000)):
            with self._db:
                for number, memory in batch:
                    self._db.execute(_INSERT, _row(number, memory, now))
        self._db.execute("INSERT INTO fts (fts) VALUES ('optimize')")
        self._db.wal_checkpoint(mode=apsw.SQLITE_CHECKPOINT_TRUNCATE)

    def recall(self, query: str, category: str | None = None) -> list[Any]:
        match = " OR ".join(f'"{word}"' for word in _words(query)) or '""'
        values = {"match": match, "category": category, "today": time.time() / 86400 + 2440587.5}
        return self._db.execute(_RECALL, values).fetchall()

    def by_bm25(self, query: str) -> list[str]:
        """Return the texts of the best ten hits by BM25 alone."""
        match = " OR ".join(f'"{word}"' for word in _words(query)) or '""'
        best = "SELECT content FROM fts(?) ORDER BY rank LIMIT 10"
        return [content for (content,) in self._db.execute(best, (match,))]

    def close(self) -> None:
        self._db.close()


def _row(number: int, memory: dict[str, Any], now: str) -> tuple[Any, ...]:
    return (
        memory.get("id") or f"mem_{number:08x}_{hash(memory['content']) % 16**6:06x}",
        _spaced(memory["content"]),
        memory.get("category", "fact"),
        json.dumps(memory.get("tags", [])),
        memory.get("source_type", "agent_inference"),
        memory.get("source_id"),
        memory.get("confidence", 0.8),
        memory.get("source_trust", 0.8),
        memory.get("created_at", now),
    )


class Tantivy:
    """The tantivy baseline: BM25 with block-max pruning, and no weight, filter or write."""

    def __init__(self, folder: Path) -> None:
        import tantivy

        schema = tantivy.SchemaBuilder()
        schema.add_text_field("content", stored=True, tokenizer_name="en_stem")
        folder.mkdir(exist_ok=True)
        self._index = tantivy.Index(schema.build(), path=str(folder))

    def load(self, lines: Iterable[str]) -> None:
        import tantivy

        writer = self._index.writer(num_threads=1)
        for line in lines:
            writer.add_document(tantivy.Document(content=_spaced(json.loads(line)["content"])))
        writer.commit()
        writer.wait_merging_threads()
        self._index.reload()

    def recall(self, query: str) -> list[Any]:
        parsed = self._index.parse_query(" ".join(f'"{w}"' for w in _words(query)), ["content"])
        searcher = self._index.searcher()
        return [searcher.doc(hit) for _, hit in searcher.search(parsed, 10, count=False).hits]
