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
