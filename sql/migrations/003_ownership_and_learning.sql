-- Format 3. Everything here must run in a stock SQLite 3.40 with nothing loaded.
-- docs/schema.md describes each object.

UPDATE memory_settings SET format = 3;

-- ---------------------------------------------------------------------------------------------
-- Whose memory it is
-- ---------------------------------------------------------------------------------------------

-- No CHECK, since adding one would test every row, and fail on any that a hand edit left odd.
ALTER TABLE memories ADD COLUMN received INTEGER NOT NULL DEFAULT 0;

-- The values of MEMORY_AUTHOR on the owner's machines, as their own sync folder tells them.
CREATE TABLE memory_own_names (name TEXT PRIMARY KEY) WITHOUT ROWID;

-- ---------------------------------------------------------------------------------------------
-- Erasure
-- ---------------------------------------------------------------------------------------------

-- Who erased the memory, and whether it was theirs. Both are NULL in a tombstone of format 2.
ALTER TABLE memory_erasures ADD COLUMN author TEXT;
ALTER TABLE memory_erasures ADD COLUMN by_owner INTEGER;
-- 1 if it was someone other than this store's owner.
ALTER TABLE memory_erasures ADD COLUMN received INTEGER NOT NULL DEFAULT 0;
-- A short hash of an imported text, so that importing its source again leaves it out.
ALTER TABLE memory_erasures ADD COLUMN digest TEXT;
CREATE INDEX idx_erasures_digest ON memory_erasures (digest) WHERE digest NOTNULL;

-- Memories that someone else erased. They were hidden instead, and `review` asks their owner.
CREATE TABLE memory_erasure_requests (
    memory_id TEXT PRIMARY KEY, author TEXT, answered INTEGER NOT NULL DEFAULT 0
) WITHOUT ROWID;

CREATE TRIGGER memory_erasure_requests_restore AFTER UPDATE OF active ON memories WHEN new.active BEGIN
    UPDATE memory_erasure_requests SET answered = 1 WHERE memory_id = new.id;
END;

-- Plain SQL leaves no tombstone, so a mistake with it stays in this store. Emptying
-- memory_sync_files makes the next sync read every file, which brings the rows back.
DROP TRIGGER IF EXISTS memory_erasures_delete;
DROP TRIGGER IF EXISTS memory_erasures_rename;

-- With recursive_triggers on, OR REPLACE runs this too; the row that it puts back keeps its past.
CREATE TRIGGER memory_edits_delete AFTER DELETE ON memories
WHEN old.id NOT IN (SELECT memory_id FROM memory_editing) BEGIN
    DELETE FROM memory_edits WHERE memory_id = old.id;
    DELETE FROM memory_count_changes WHERE memory_id = old.id;
    DELETE FROM memory_rivals WHERE memory_id = old.id;
    DELETE FROM memory_erasure_requests WHERE memory_id = old.id;
END;

CREATE TRIGGER memory_pages_delete AFTER DELETE ON memories BEGIN
    DELETE FROM memory_sync_files;
    INSERT INTO memory_pages VALUES (old.seq / 100, random()) ON CONFLICT DO UPDATE SET version = excluded.version;
END;

CREATE TRIGGER memory_edits_rename AFTER UPDATE OF id ON memories WHEN new.id IS NOT old.id BEGIN
    DELETE FROM memory_erasures WHERE id = new.id;
    DELETE FROM memory_edits WHERE memory_id = old.id;
    DELETE FROM memory_count_changes WHERE memory_id = old.id;
    DELETE FROM memory_rivals WHERE memory_id = old.id;
    DELETE FROM memory_erasure_requests WHERE memory_id = old.id;
    DELETE FROM memory_sync_files;
END;

-- `sync` tells the owner's other machines the day of the last recall, so a new day is a change.
CREATE TRIGGER memory_pages_recall AFTER UPDATE OF last_accessed, received ON memories
WHEN substr(new.last_accessed, 1, 10) IS NOT substr(old.last_accessed, 1, 10) OR new.received <> old.received BEGIN
    INSERT INTO memory_pages VALUES (new.seq / 100, random()) ON CONFLICT DO UPDATE SET version = excluded.version;
END;

-- Sync files have a new form, so each is read and written once more.
DELETE FROM memory_sync_files;

-- ---------------------------------------------------------------------------------------------
-- The index that recall keeps in memory
-- ---------------------------------------------------------------------------------------------

-- Its snapshot has other columns now.
DELETE FROM memory_snapshot;

-- Saving a snapshot cuts the log of changes. A small store saves none, so this does.
CREATE TRIGGER memory_changes_cut AFTER INSERT ON memory_changes
WHEN new.version % 1000 = 0 AND NOT EXISTS (SELECT 1 FROM memory_snapshot) BEGIN
    DELETE FROM memory_changes WHERE version < new.version - 5000;
END;

-- ---------------------------------------------------------------------------------------------
-- Hooks
-- ---------------------------------------------------------------------------------------------

-- The work tree or folder that a session ran in, whose next session gets its handoff.
ALTER TABLE memory_hook_sessions ADD COLUMN folder TEXT;
-- A JSON object with what else hooks remember of the session; see sessions/sessions.py.
ALTER TABLE memory_hook_sessions ADD COLUMN state TEXT;

-- The projects in which hooks give and keep nothing.
CREATE TABLE memory_projects_off (project TEXT PRIMARY KEY) WITHOUT ROWID;

-- ---------------------------------------------------------------------------------------------
-- Memories about files
-- ---------------------------------------------------------------------------------------------

-- Two JSON arrays: the paths and globs, and what the checkout was like when they were set.
ALTER TABLE memories ADD COLUMN files TEXT NOT NULL DEFAULT '[]';
ALTER TABLE memories ADD COLUMN file_marks TEXT NOT NULL DEFAULT '[]';

-- Finds the memories about a path.
CREATE TABLE memory_files (is_glob INTEGER, path TEXT, seq INTEGER, PRIMARY KEY (is_glob, path, seq)) WITHOUT ROWID;
CREATE INDEX idx_files_memory ON memory_files (seq);

CREATE TRIGGER memory_files_insert AFTER INSERT ON memories WHEN new.files <> '[]' BEGIN
    INSERT INTO memory_files
    SELECT value GLOB '*[*?]*', value, new.seq FROM json_each(iif(json_valid(new.files), new.files, '[]'))
    WHERE type = 'text' ON CONFLICT DO NOTHING;
END;

CREATE TRIGGER memory_files_update AFTER UPDATE OF files, seq ON memories
WHEN new.files IS NOT old.files OR new.seq <> old.seq BEGIN
    DELETE FROM memory_files WHERE seq = old.seq;
    INSERT INTO memory_files
    SELECT value GLOB '*[*?]*', value, new.seq FROM json_each(iif(json_valid(new.files), new.files, '[]'))
    WHERE type = 'text' ON CONFLICT DO NOTHING;
END;

CREATE TRIGGER memory_files_delete AFTER DELETE ON memories BEGIN
    DELETE FROM memory_files WHERE seq = old.seq;
END;

-- OR REPLACE removes a row without running its delete triggers; memories_outgoing sees it go.
CREATE TRIGGER memory_files_replace AFTER UPDATE ON memories_outgoing BEGIN
    DELETE FROM memory_files WHERE seq = new.seq AND path NOT IN (
        SELECT value FROM memories AS m, json_each(iif(json_valid(m.files), m.files, '[]'))
        WHERE m.seq = new.seq AND type = 'text');
END;

-- To a merge the two columns are one field, `files`.
CREATE TRIGGER memory_edits_files AFTER UPDATE OF files, file_marks ON memories
WHEN new.files IS NOT old.files OR new.file_marks IS NOT old.file_marks BEGIN
    DELETE FROM memory_editing;
    INSERT INTO memory_editing
    VALUES (new.id, json_array('files'), old.updated_at, nullif(new.updated_at, old.updated_at), 0, 0, 0);
    UPDATE memory_editing SET done = 1;
    INSERT INTO memory_pages VALUES (new.seq / 100, random()) ON CONFLICT DO UPDATE SET version = excluded.version;
END;

DROP TRIGGER IF EXISTS memory_edits_before_replace;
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
        iif(new.files IS old.files AND new.file_marks IS old.file_marks, NULL, 'files'),
        iif(new.learned_words IS old.learned_words AND new.rejected_words IS old.rejected_words, NULL, 'words')
    ), old.updated_at, nullif(new.updated_at, old.updated_at),
    CAST(new.useful_count - old.useful_count AS INTEGER), CAST(new.not_useful_count - old.not_useful_count AS INTEGER), 0
    FROM memories AS old WHERE id = new.id;
    INSERT INTO memory_pages SELECT seq / 100, random() FROM memories WHERE id = new.id
    ON CONFLICT DO UPDATE SET version = excluded.version;
END;

-- ---------------------------------------------------------------------------------------------
-- What hooks gave, and what came of it. It stays on this machine.
-- ---------------------------------------------------------------------------------------------

-- A JSON object: the commands that are failing, the files edited, and what is due to be suggested.
ALTER TABLE memory_hook_sessions ADD COLUMN work TEXT;

-- A row for each note. `outcome` is NULL, used, useful or not_useful.
CREATE TABLE memory_activity (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    time TEXT NOT NULL,
    session TEXT,
    subagent TEXT,
    holder TEXT,
    project TEXT,
    event TEXT NOT NULL,
    "trigger" TEXT,
    memory_id TEXT NOT NULL,  -- the latest version of given_id
    given_id TEXT,
    "match" REAL,
    outcome TEXT,
    position INTEGER NOT NULL DEFAULT 0,  -- the transcript's size then
    running TEXT NOT NULL DEFAULT '[]'  -- the memory's commands that the agent was running anyway
);
CREATE INDEX idx_activity_memory ON memory_activity (memory_id, outcome);
CREATE INDEX idx_activity_given ON memory_activity (given_id);
CREATE INDEX idx_activity_session ON memory_activity (session);
CREATE INDEX idx_activity_time ON memory_activity (time);
CREATE INDEX idx_activity_triggers ON memory_activity (id) WHERE "trigger" NOTNULL;

-- The totals, which outlast the rows above. `ignored` counts the notes since the last that was used.
CREATE TABLE memory_note_counts (
    memory_id TEXT PRIMARY KEY,
    given INTEGER NOT NULL DEFAULT 0,
    used INTEGER NOT NULL DEFAULT 0,
    ignored INTEGER NOT NULL DEFAULT 0
) WITHOUT ROWID;

CREATE TRIGGER memory_activity_supersede AFTER UPDATE OF superseded_by ON memories
WHEN new.superseded_by <> new.id AND new.superseded_by IS NOT old.superseded_by BEGIN
    UPDATE memory_activity SET memory_id = new.superseded_by WHERE memory_id = new.id;
    INSERT INTO memory_note_counts SELECT new.superseded_by, given, used, ignored FROM memory_note_counts WHERE memory_id = new.id
    ON CONFLICT DO UPDATE SET given = given + excluded.given, used = used + excluded.used, ignored = min(ignored, excluded.ignored);
    DELETE FROM memory_note_counts WHERE memory_id = new.id;
END;

-- Any prompt or error may have quoted the memory, so every trigger goes with it.
CREATE TRIGGER memory_activity_delete AFTER DELETE ON memories BEGIN
    DELETE FROM memory_activity WHERE memory_id = old.id OR given_id = old.id;
    DELETE FROM memory_note_counts WHERE memory_id = old.id;
    UPDATE memory_activity SET "trigger" = NULL WHERE "trigger" NOTNULL;
    UPDATE memory_hook_sessions SET work = NULL WHERE work NOTNULL;
END;

-- The notes of a client that are imported again when they change. `kind` is 'pattern' for a glob of
-- their files and folders, 'read' for one of those with a digest of its sizes and times in `stamp`,
-- or 'left_out' for the beginning of the paths whose import was undone.
CREATE TABLE memory_followed (kind TEXT, path TEXT, stamp TEXT, PRIMARY KEY (kind, path)) WITHOUT ROWID;

-- Finds the imported files that a client loads itself, which hooks leave out.
CREATE INDEX idx_memories_file ON memories (source_id)
    WHERE source_type = 'document' AND extraction_method = 'structured_import';

-- A turn's neighbours are found by time.
DROP INDEX IF EXISTS idx_memories_conversation;
CREATE INDEX idx_memories_conversation ON memories (source_id, created_at)
    WHERE source_type = 'conversation' AND source_id NOTNULL;

-- What is taken off each of the model's vectors to put its cosines on the default model's scale:
-- rows of little-endian float32, the mean vector and then directions. NULL: nothing.
ALTER TABLE memory_model ADD COLUMN calibration BLOB;
-- How much its cosines count against words in the ranking, where the default model's count 1.
ALTER TABLE memory_model ADD COLUMN reliability REAL NOT NULL DEFAULT 1;
