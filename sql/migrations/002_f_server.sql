-- Who may use the server over HTTP. A token is 256 random bits, so a fast hash keeps it safe.
CREATE TABLE memory_tokens (
    name TEXT PRIMARY KEY COLLATE NOCASE,
    sha256 TEXT NOT NULL UNIQUE,
    project TEXT,
    read_only INTEGER NOT NULL DEFAULT 0,
    created_at TEXT NOT NULL
) WITHOUT ROWID;
