-- The git checkouts that `auto` has met, and the project of each.
CREATE TABLE memory_repositories (
    checkout TEXT PRIMARY KEY,  -- the .git folder's inode and creation time, which a rename keeps
    folder TEXT NOT NULL,
    name TEXT NOT NULL,
    first_commit TEXT,
    remote TEXT,
    project TEXT NOT NULL
) WITHOUT ROWID;

-- The names that `projects merge` has retired, and what each now means.
CREATE TABLE memory_project_aliases (alias TEXT PRIMARY KEY, project TEXT NOT NULL) WITHOUT ROWID;

-- What was stored on purpose, so that the brief finds it under any number of imported rows.
CREATE INDEX idx_memories_deliberate ON memories (category, created_at, project)
    WHERE active = 1 AND extraction_method <> 'structured_import';

-- The recent sessions of clients. `request` and `handoff` are kept only by `hook --capture`.
CREATE TABLE memory_hook_sessions (
    session TEXT PRIMARY KEY,
    started_at TEXT NOT NULL,
    seen_at TEXT NOT NULL,
    project TEXT,
    needs_brief INTEGER NOT NULL DEFAULT 0,
    requests INTEGER NOT NULL DEFAULT 0,
    asked INTEGER NOT NULL DEFAULT 0,
    request TEXT,
    handoff TEXT,
    handoff_at TEXT
) WITHOUT ROWID;

-- The memories that each session has been given since it was last compacted.
CREATE TABLE memory_hook_notes (session TEXT, memory_id TEXT, PRIMARY KEY (session, memory_id)) WITHOUT ROWID;
CREATE INDEX idx_hook_notes_memory ON memory_hook_notes (memory_id);

-- A request or a reply may have quoted the memory, in any words, so all of those go too.
CREATE TRIGGER memory_hook_state_delete AFTER DELETE ON memories BEGIN
    DELETE FROM memory_hook_notes WHERE memory_id = old.id;
    UPDATE memory_hook_sessions SET request = NULL, handoff = NULL WHERE request NOTNULL OR handoff NOTNULL;
END;
