-- ---------------------------------------------------------------------------------------------
-- What a merge must know beside the rows. Triggers keep it, so that plain SQL counts as well.
-- ---------------------------------------------------------------------------------------------

-- When each field was last edited, in milliseconds since 1970. The field `words` stands for the
-- learned and the rejected words, and `base` is the row's updated_at before its first noted edit.
CREATE TABLE memory_edits (
    memory_id TEXT, field TEXT, edited_at INTEGER, PRIMARY KEY (memory_id, field)
) WITHOUT ROWID;

-- Each change of the two vote counts has an id, so that changes add up and count once.
CREATE TABLE memory_count_changes (
    memory_id TEXT, change_id TEXT, useful INTEGER, not_useful INTEGER, PRIMARY KEY (memory_id, change_id)
) WITHOUT ROWID;

-- Tells equal votes apart. Those from before format 2 have no id, and are known by what they say.
CREATE TABLE memory_vote_ids (log_id INTEGER PRIMARY KEY, vote_id TEXT);

-- Corrections of a memory that lost to one made in another store. `hidden_id` is the version that
-- was hidden for it: NULL until both corrections have arrived, and '' if none had to be.
CREATE TABLE memory_rivals (
    memory_id TEXT, successor_id TEXT, hidden_id TEXT, PRIMARY KEY (memory_id, successor_id)
) WITHOUT ROWID;

-- Tombstones: what was deleted, without its text. The project is '' for none.
CREATE TABLE memory_erasures (
    seq INTEGER PRIMARY KEY, id TEXT, project TEXT, created_at TEXT, UNIQUE (id, project, created_at)
);

-- `sync` writes a file for each page of 100 values of seq. A change gives its page a new version.
CREATE TABLE memory_pages (page INTEGER PRIMARY KEY, version INTEGER);

-- The files of sync folders that need not be read again, and the version that each of ours holds.
CREATE TABLE memory_sync_files (
    folder BLOB, project TEXT, name BLOB, signature TEXT, version TEXT, PRIMARY KEY (folder, project, name)
) WITHOUT ROWID;

-- A change on its way to the tables above; setting `done` notes it there. OR REPLACE needs the two
-- steps: only a BEFORE trigger sees the old row, and only an AFTER trigger knows that it went.
CREATE TABLE memory_editing (memory_id TEXT PRIMARY KEY, fields, base, at, useful, not_useful, done) WITHOUT ROWID;

-- The pairs that `review` shows: a correction that a merge hid, and the one that it hid it for.
CREATE VIEW rival_corrections AS
SELECT r.memory_id AS corrected_id, hidden.id AS hidden_id, kept.id AS kept_id
FROM memory_rivals AS r
CROSS JOIN memories AS hidden ON hidden.id = r.hidden_id
CROSS JOIN memories AS kept ON kept.id = hidden.superseded_by
WHERE hidden.content <> kept.content;

-- An edit is dated after the one that it replaces, even by a clock that is behind.
CREATE TRIGGER memory_editing_done AFTER UPDATE ON memory_editing BEGIN
    INSERT INTO memory_edits
    VALUES (new.memory_id, 'base', ifnull(CAST(round((julianday(new.base) - 2440587.5) * 86400000) AS INTEGER), 0))
    ON CONFLICT DO NOTHING;
    INSERT INTO memory_edits
    SELECT new.memory_id, value,
        max(CAST(round((ifnull(julianday(new.at), julianday('now')) - 2440587.5) * 86400000) AS INTEGER), 1)
    FROM json_each(new.fields) WHERE value NOTNULL
    ON CONFLICT DO UPDATE SET edited_at = max(excluded.edited_at, edited_at + 1);
    INSERT INTO memory_count_changes
    SELECT new.memory_id, lower(hex(randomblob(6))), new.useful, new.not_useful WHERE new.useful OR new.not_useful;
    DELETE FROM memory_editing WHERE memory_id = new.memory_id;
END;

CREATE TRIGGER memory_edits_update AFTER UPDATE OF
    id, content, category, tags, source_type, source_id, extraction_method, confidence, source_trust, intent,
    project, pinned, expires_at, derived_from, created_at, updated_at, refreshed_at, useful_count,
    not_useful_count, active, superseded_by, learned_words, rejected_words, author ON memories BEGIN
    DELETE FROM memory_editing;
    INSERT INTO memory_editing VALUES (new.id, json_array(
        iif(new.content IS old.content, NULL, 'content'),
        iif(new.category IS old.category, NULL, 'category'),
        iif(new.tags IS old.tags, NULL, 'tags'),
        iif(new.source_type IS old.source_type, NULL, 'source_type'),
        iif(new.source_id IS old.source_id, NULL, 'source_id'),
        iif(new.extraction_method IS old.extraction_method, NULL, 'extraction_method'),
        iif(new.confidence IS old.confidence, NULL, 'confidence'),
        iif(new.source_trust IS old.source_trust, NULL, 'source_trust'),
        iif(new.intent IS old.intent, NULL, 'intent'),
        iif(new.project IS old.project, NULL, 'project'),
        iif(new.pinned IS old.pinned, NULL, 'pinned'),
        iif(new.expires_at IS old.expires_at, NULL, 'expires_at'),
        iif(new.derived_from IS old.derived_from, NULL, 'derived_from'),
        iif(new.created_at IS old.created_at, NULL, 'created_at'),
        iif(new.active IS old.active, NULL, 'active'),
        iif(new.superseded_by IS old.superseded_by, NULL, 'superseded_by'),
        iif(new.author IS old.author, NULL, 'author'),
        iif(new.learned_words IS old.learned_words AND new.rejected_words IS old.rejected_words, NULL, 'words')
    ), old.updated_at, nullif(new.updated_at, old.updated_at),
    CAST(new.useful_count - old.useful_count AS INTEGER), CAST(new.not_useful_count - old.not_useful_count AS INTEGER), 0);
    UPDATE memory_editing SET done = 1;
    INSERT INTO memory_pages VALUES (new.seq / 100, random()) ON CONFLICT DO UPDATE SET version = excluded.version;
END;

CREATE TRIGGER memory_edits_before_replace BEFORE INSERT ON memories
WHEN EXISTS (SELECT 1 FROM memories WHERE id = new.id) BEGIN
    DELETE FROM memory_editing;
    INSERT INTO memory_editing SELECT new.id, json_array(
        iif(new.content IS old.content, NULL, 'content'),
        iif(new.category IS old.category, NULL, 'category'),
        iif(new.tags IS old.tags, NULL, 'tags'),
        iif(new.source_type IS old.source_type, NULL, 'source_type'),
        iif(new.source_id IS old.source_id, NULL, 'source_id'),
        iif(new.extraction_method IS old.extraction_method, NULL, 'extraction_method'),
        iif(new.confidence IS old.confidence, NULL, 'confidence'),
        iif(new.source_trust IS old.source_trust, NULL, 'source_trust'),
        iif(new.intent IS old.intent, NULL, 'intent'),
        iif(new.project IS old.project, NULL, 'project'),
        iif(new.pinned IS old.pinned, NULL, 'pinned'),
        iif(new.expires_at IS old.expires_at, NULL, 'expires_at'),
        iif(new.derived_from IS old.derived_from, NULL, 'derived_from'),
        iif(new.created_at IS old.created_at, NULL, 'created_at'),
        iif(new.active IS old.active, NULL, 'active'),
        iif(new.superseded_by IS old.superseded_by, NULL, 'superseded_by'),
        iif(new.author IS old.author, NULL, 'author'),
        iif(new.learned_words IS old.learned_words AND new.rejected_words IS old.rejected_words, NULL, 'words')
    ), old.updated_at, nullif(new.updated_at, old.updated_at),
    CAST(new.useful_count - old.useful_count AS INTEGER), CAST(new.not_useful_count - old.not_useful_count AS INTEGER), 0
    FROM memories AS old WHERE id = new.id;
    INSERT INTO memory_pages SELECT seq / 100, random() FROM memories WHERE id = new.id
    ON CONFLICT DO UPDATE SET version = excluded.version;
END;

-- A bulk load skips this. Its rows come last, where `sync` finds them by their seq.
CREATE TRIGGER memory_edits_insert AFTER INSERT ON memories BEGIN
    UPDATE memory_editing SET done = 1 WHERE memory_id = new.id;
    DELETE FROM memory_erasures WHERE id = new.id;
    INSERT INTO memory_pages VALUES (new.seq / 100, random()) ON CONFLICT DO UPDATE SET version = excluded.version;
END;

-- To other stores a new id is a new memory, and the old one is gone.
CREATE TRIGGER memory_erasures_rename AFTER UPDATE OF id ON memories WHEN new.id IS NOT old.id BEGIN
    DELETE FROM memory_erasures WHERE id = new.id;
    INSERT INTO memory_erasures (id, project, created_at)
    VALUES (old.id, ifnull(old.project, ''), ifnull(strftime('%Y-%m-%dT%H:%M:%fZ', old.created_at), ''))
    ON CONFLICT DO NOTHING;
    DELETE FROM memory_edits WHERE memory_id = old.id;
    DELETE FROM memory_count_changes WHERE memory_id = old.id;
    DELETE FROM memory_rivals WHERE memory_id = old.id;
END;

-- With recursive_triggers on, OR REPLACE runs this too; the row that it puts back keeps its past.
CREATE TRIGGER memory_erasures_delete AFTER DELETE ON memories BEGIN
    INSERT INTO memory_erasures (id, project, created_at)
    VALUES (old.id, ifnull(old.project, ''), ifnull(strftime('%Y-%m-%dT%H:%M:%fZ', old.created_at), ''))
    ON CONFLICT DO NOTHING;
    DELETE FROM memory_edits WHERE memory_id = old.id AND old.id NOT IN (SELECT memory_id FROM memory_editing);
    DELETE FROM memory_count_changes WHERE memory_id = old.id AND old.id NOT IN (SELECT memory_id FROM memory_editing);
    DELETE FROM memory_rivals WHERE memory_id = old.id AND old.id NOT IN (SELECT memory_id FROM memory_editing);
    INSERT INTO memory_pages VALUES (old.seq / 100, random()) ON CONFLICT DO UPDATE SET version = excluded.version;
END;

-- The id begins with the row number, so that the votes of one second sort as they were cast.
-- A bulk load skips this: its votes were cast elsewhere, and a new id would count them twice.
CREATE TRIGGER memory_vote_ids_insert AFTER INSERT ON feedback_log BEGIN
    INSERT INTO memory_vote_ids VALUES (new.id, printf('%06x%s', new.id, lower(hex(randomblob(5)))))
    ON CONFLICT DO NOTHING;
    INSERT INTO memory_pages SELECT seq / 100, random() FROM memories WHERE id = new.memory_id
    ON CONFLICT DO UPDATE SET version = excluded.version;
END;

CREATE TRIGGER memory_vote_ids_update AFTER UPDATE ON feedback_log BEGIN
    INSERT INTO memory_pages SELECT seq / 100, random() FROM memories WHERE id IN (old.memory_id, new.memory_id)
    ON CONFLICT DO UPDATE SET version = excluded.version;
END;

CREATE TRIGGER memory_vote_ids_delete AFTER DELETE ON feedback_log BEGIN
    DELETE FROM memory_vote_ids WHERE log_id = old.id;
    INSERT INTO memory_pages SELECT seq / 100, random() FROM memories WHERE id = old.memory_id
    ON CONFLICT DO UPDATE SET version = excluded.version;
END;
