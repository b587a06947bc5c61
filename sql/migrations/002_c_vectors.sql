-- ---------------------------------------------------------------------------------------------
-- Recall by meaning
-- ---------------------------------------------------------------------------------------------

-- The model that `embed` chose; no row while meaning is off. `folder` is where it was found then,
-- and `fingerprint` tells its files from any others. One process at a time, the `worker`, embeds
-- the backlog: until `worker_until` (seconds since 1970), unless it renews that.
CREATE TABLE memory_model (
    id INTEGER PRIMARY KEY CHECK (id = 1),
    name TEXT NOT NULL,
    folder TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    dimensions INTEGER NOT NULL,
    worker TEXT,
    worker_until REAL
);

-- The memories that wait for a vector.
CREATE TABLE memory_unembedded (seq INTEGER PRIMARY KEY);

-- A row for each stretch of a memory that fits the model's window. `signs` has one bit for each
-- dimension of its vector. An id is never used twice, so a server can ask for the rows it lacks.
CREATE TABLE memory_chunks (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    seq INTEGER NOT NULL,
    legibility REAL NOT NULL,
    signs BLOB NOT NULL
);
CREATE INDEX idx_chunks_memory ON memory_chunks (seq);

-- One signed byte for each dimension. Apart from the chunks, so that those are quick to read.
CREATE TABLE memory_vectors (chunk INTEGER PRIMARY KEY, vector BLOB NOT NULL);

CREATE TRIGGER memory_chunks_delete AFTER DELETE ON memory_chunks BEGIN
    DELETE FROM memory_vectors WHERE chunk = old.id;
END;

CREATE TRIGGER memory_vectors_insert AFTER INSERT ON memories
WHEN EXISTS (SELECT 1 FROM memory_model) BEGIN
    DELETE FROM memory_chunks WHERE seq = new.seq;
    INSERT INTO memory_unembedded VALUES (new.seq) ON CONFLICT DO NOTHING;
END;

CREATE TRIGGER memory_vectors_update AFTER UPDATE OF content, tags, intent ON memories
WHEN EXISTS (SELECT 1 FROM memory_model)
    AND (new.content IS NOT old.content OR new.tags IS NOT old.tags OR new.intent IS NOT old.intent) BEGIN
    DELETE FROM memory_chunks WHERE seq = new.seq;
    INSERT INTO memory_unembedded VALUES (new.seq) ON CONFLICT DO NOTHING;
END;

CREATE TRIGGER memory_vectors_delete AFTER DELETE ON memories BEGIN
    DELETE FROM memory_chunks WHERE seq = old.seq;
    DELETE FROM memory_unembedded WHERE seq = old.seq;
END;

-- OR REPLACE removes a row without running its delete triggers; memories_outgoing sees it go.
CREATE TRIGGER memory_vectors_replace AFTER UPDATE ON memories_outgoing
WHEN NOT EXISTS (SELECT 1 FROM memories WHERE seq = new.seq) BEGIN
    DELETE FROM memory_chunks WHERE seq = new.seq;
    DELETE FROM memory_unembedded WHERE seq = new.seq;
END;

-- The vectors go with their model, so that those of two models never mix.
CREATE TRIGGER memory_model_insert AFTER INSERT ON memory_model BEGIN
    DELETE FROM memory_vectors;
    DELETE FROM memory_chunks;
    INSERT INTO memory_unembedded SELECT seq FROM memories WHERE true ON CONFLICT DO NOTHING;
END;

CREATE TRIGGER memory_model_update AFTER UPDATE OF fingerprint ON memory_model
WHEN new.fingerprint IS NOT old.fingerprint BEGIN
    DELETE FROM memory_vectors;
    DELETE FROM memory_chunks;
    INSERT INTO memory_unembedded SELECT seq FROM memories WHERE true ON CONFLICT DO NOTHING;
END;

CREATE TRIGGER memory_model_delete AFTER DELETE ON memory_model BEGIN
    DELETE FROM memory_vectors;
    DELETE FROM memory_chunks;
    DELETE FROM memory_unembedded;
END;
