-- Finds a memory by the end of its id.
CREATE INDEX idx_memories_handle ON memories (substr(id, -6));

-- What was looked at and found in order, so that it is not raised again: a memory beside one
-- that looks like it or beside a corrected source, or a memory beside itself when it was kept
-- from pruning. The smaller id comes first.
CREATE TABLE memory_cleared (
    first_id TEXT NOT NULL,
    second_id TEXT NOT NULL,
    PRIMARY KEY (first_id, second_id)
) WITHOUT ROWID;

CREATE INDEX idx_cleared_second ON memory_cleared (second_id);

CREATE TRIGGER memories_drop_cleared AFTER DELETE ON memories BEGIN
    DELETE FROM memory_cleared WHERE first_id = old.id;
    DELETE FROM memory_cleared WHERE second_id = old.id;
END;

-- The last row of `memories` that the owner has seen in a review, for each project; '' is none.
CREATE TABLE memory_reviewed (project TEXT PRIMARY KEY, seq INTEGER NOT NULL) WITHOUT ROWID;

-- SQLite hands out the highest seq again once its row is deleted.
CREATE TRIGGER memories_rewind_reviewed AFTER DELETE ON memories BEGIN
    UPDATE memory_reviewed SET seq = (SELECT ifnull(max(seq), 0) FROM memories)
    WHERE seq > (SELECT ifnull(max(seq), 0) FROM memories);
END;

-- `sync` carries a cleared pair with its first memory.
CREATE TRIGGER memory_cleared_page AFTER INSERT ON memory_cleared BEGIN
    INSERT INTO memory_pages SELECT seq / 100, random() FROM memories WHERE id = new.first_id
    ON CONFLICT DO UPDATE SET version = excluded.version;
END;
