-- Format 2. Everything here must run in a stock SQLite 3.40 with nothing loaded, and leave what a
-- running server of format 1 reads and writes in working order. docs/schema.md describes each object.

UPDATE memory_settings SET format = 2;

ALTER TABLE memories ADD COLUMN author TEXT;

DROP INDEX IF EXISTS idx_memories_trust;

-- ---------------------------------------------------------------------------------------------
-- The full-text index: authors, and Arabic and Hebrew without their vowel signs
-- ---------------------------------------------------------------------------------------------

-- Rows in those scripts leave the index under the old spelling, and come back under the new one.
CREATE TEMP TABLE respelled AS
SELECT seq FROM (
    SELECT seq, content || ifnull(tags, '') || ifnull(intent, '') || ifnull(learned_words, '') AS whole FROM memories)
WHERE NOT EXISTS (SELECT 1 FROM memory_settings WHERE bulk_loading) AND (instr(whole, '\u0')
    OR (length(whole) <> length(CAST(whole AS BLOB)) AND whole GLOB '*[' || char(0x590, 45, 0x6FF) || ']*'));
INSERT INTO memories_fts (memories_fts, rowid, content, tags, intent, learned_words, pieces)
SELECT 'delete', * FROM memories_text WHERE seq IN respelled;

DROP VIEW IF EXISTS memories_text;
DROP VIEW IF EXISTS memories_alphabet;

-- Letters that the tokenizer cannot handle alone, as GLOB patterns (45 is the "-" of a range).
-- memory_fts/text/spelling.py spells queries by the same lists; a test compares the two.
CREATE VIEW memories_alphabet AS
SELECT '[' || unspaced || ']' AS unspaced_letter,
    '?[' || unspaced || ']*' AS unspaced_next,
    '*[' || unspaced || wide || emoji || marked || ']*' AS needs_respelling,
    '[' || wide || ']' AS wide_letter,
    '[' || emoji || ']' AS emoji_letter,
    marked, plain
FROM (SELECT
    -- Thai and Lao, Myanmar, jamo, Khmer, 々, kana, Han, Hangul, half-width kana, more Han
    char(0x0E01, 45, 0x0EFF, 0x1000, 45, 0x109F, 0x1100, 45, 0x11FF, 0x1780, 45, 0x17FF,
        0x3005, 45, 0x3007, 0x3041, 45, 0x30FA, 0x30FC, 45, 0x30FF, 0x3400, 45, 0x9FFF,
        0xAC00, 45, 0xD7A3, 0xFF66, 45, 0xFF9F, 0x20000, 45, 0x323AF) AS unspaced,
    char(0xFF10, 45, 0xFF19, 0xFF21, 45, 0xFF3A, 0xFF41, 45, 0xFF5A) AS wide,
    -- The tokenizer takes newer emoji and the emoji selector for letters.
    char(0xFE0F, 0x1F300, 45, 0x1FAFF) AS emoji,
    -- Two places of `plain` for each letter of `marked`; those past its end are dropped.
    'ıßẞæÆœŒøØłŁđĐёЁάέήίόύώΆΈΉΊΌΎΏﬀﬁﬂ' || char(0x958, 0x959, 0x95A, 0x95B, 0x95C, 0x95D, 0x95E)
        || char(0x622, 0x623, 0x625, 0x671, 0x629, 0x649, 0x6CC, 0x6A9) || vowel_signs AS marked,
    'i ssssaeaeoeoeo o l l d d е е α ε η ι ο υ ω α ε η ι ο υ ω fffifl'
        || char(0x915, 0x93C, 0x916, 0x93C, 0x917, 0x93C, 0x91C, 0x93C, 0x921, 0x93C, 0x922, 0x93C, 0x92B, 0x93C)
        || char(0x627, 32, 0x627, 32, 0x627, 32, 0x627, 32, 0x647, 32, 0x64A, 32, 0x64A, 32, 0x643, 32) AS plain
    -- Hebrew's points and Arabic's, which most writers leave out, and the Arabic filler.
    FROM (SELECT char(0x5B0, 0x5B1, 0x5B2, 0x5B3, 0x5B4, 0x5B5, 0x5B6, 0x5B7, 0x5B8, 0x5B9, 0x5BA, 0x5BB, 0x5BC,
        0x5BD, 0x5BF, 0x5C1, 0x5C2, 0x5C7, 0x64B, 0x64C, 0x64D, 0x64E, 0x64F, 0x650, 0x651, 0x652, 0x653, 0x654,
        0x655, 0x670, 0x640) AS vowel_signs)
);

-- What is indexed. `pieces` holds the author, and respells what the tokenizer cannot take apart:
--   配置文件 -> 配置 置文 文件 件     getUserName -> get User Name
--   C++ -> Cplusplus     C# -> Csharp     ＡＢＣ -> ABC     Straße -> Strasse
-- FTS5 cannot read a view that uses json_each, hence the recursion. It halves the text rather than
-- walking along it, because substr() costs as much as its offset.
CREATE VIEW memories_text AS
SELECT seq, content, tags, intent, learned_words,
    nullif(ifnull(author || ' ', '') || ifnull(CASE WHEN length(whole) <> length(CAST(whole AS BLOB)) OR whole GLOB '*[A-Za-z0-9][A-Z+#]*' THEN (
        WITH RECURSIVE
        sides (side) AS (VALUES (0), (1)),
        -- Split at spaces, keeping only the parts that hold something to respell.
        parts (start, part, cut) AS (
            SELECT 0, replace(whole, char(10), ' '), NULL
            UNION ALL
            SELECT start, part, coalesce(
                nullif(instr(substr(part, length(part) / 2 + 1), ' '), 0) + length(part) / 2,
                iif(length(part) < 200, instr(part, ' '), 0))
            FROM parts
            WHERE cut ISNULL AND (
                part GLOB '*[a-z0-9][A-Z]*' OR part GLOB '*[A-Z][A-Z][a-z][a-z]*'
                OR part GLOB '*[A-Za-z]++*' OR part GLOB '*[A-Za-z]#*'
                OR (length(part) <> length(CAST(part AS BLOB))
                    AND part GLOB (SELECT needs_respelling FROM memories_alphabet)))
            UNION ALL
            SELECT start + side * cut, iif(side, substr(part, cut + 1), substr(part, 1, cut - 1)), NULL
            FROM parts CROSS JOIN sides WHERE cut > 0
            ORDER BY 1
        ),
        -- Halve each part down to 32 letters. A chunk keeps three more to look ahead at.
        chunks (start, size, chunk) AS (
            SELECT start, length(part) + 1, part || ' ' FROM parts WHERE cut = 0
            UNION ALL
            SELECT start + side * (size / 2), iif(side, size - size / 2, size / 2),
                iif(side, substr(chunk, size / 2 + 1), substr(chunk, 1, size / 2 + 3))
            FROM chunks CROSS JOIN sides WHERE size > 32
            ORDER BY 1
        ),
        places (place) AS (SELECT 1 UNION ALL SELECT place + 1 FROM places WHERE place < 32),
        letters (letter, ahead) AS (
            SELECT substr(chunk, place, 1), substr(chunk, place, 4)
            FROM chunks CROSS JOIN places WHERE size <= 32 AND place <= size
            LIMIT -1 OFFSET 0  -- or each test below would repeat the substr()
        )
        SELECT group_concat(CASE
            WHEN letter < char(128) THEN letter || CASE
                WHEN ahead GLOB '[a-z0-9][A-Z]*' OR ahead GLOB '[A-Z][A-Z][a-z][a-z]' THEN ' '
                WHEN ahead GLOB '[A-Za-z]++*' THEN 'plusplus'
                WHEN ahead GLOB '[A-Za-z]#[^A-Za-z0-9]*' THEN 'sharp'
                ELSE '' END
            WHEN letter GLOB unspaced_letter
                THEN ' ' || iif(ahead GLOB unspaced_next, substr(ahead, 1, 2), letter) || ' '
            WHEN letter GLOB wide_letter THEN char(unicode(letter) - 0xFEE0)
            WHEN letter GLOB emoji_letter THEN ' '
            WHEN instr(marked, letter) THEN rtrim(substr(plain, 2 * instr(marked, letter) - 1, 2))
            ELSE letter
        END, '')
        FROM memories_alphabet CROSS JOIN letters
    ) END, ''), '') AS pieces
FROM (
    SELECT *, content || ' ' || ifnull(tags, '') || ' ' || ifnull(intent, '') || ' ' || ifnull(learned_words, '')
        || ifnull(' ' || author, '') AS whole
    FROM (
        SELECT seq, content, intent, learned_words, author,
            -- Undo JSON escapes: ["caf\u00e9"] is the tag café.
            iif(instr(tags, '\') AND json_valid(tags), (
                WITH RECURSIVE places (place) AS (
                    SELECT 0 UNION ALL SELECT place + 1 FROM places WHERE place + 1 < json_array_length(tags))
                SELECT group_concat(json_extract(tags, '$[' || place || ']'), ' ') FROM places
            ), tags) AS tags
        FROM memories
    )
);

INSERT INTO memories_fts (rowid, content, tags, intent, learned_words, pieces)
SELECT * FROM memories_text WHERE seq IN respelled;
DROP TABLE respelled;

-- Format 1 skipped its insert triggers while `bulk_loading` was 1, so a hand edit of that flag left
-- new rows out of the indexes. They are put back here, and nothing reads the flag any more.
INSERT INTO memories_fts (memories_fts) SELECT 'rebuild' FROM memory_settings WHERE bulk_loading;
DROP TRIGGER IF EXISTS memory_facets_insert;
CREATE TRIGGER memory_facets_insert AFTER INSERT ON memory_standings BEGIN
    INSERT INTO memory_facets SELECT value, new.pinned, new.standing, new.seq FROM json_each(new.facets)
    WHERE true ON CONFLICT DO NOTHING;
END;
DELETE FROM memory_standings WHERE seq IN (SELECT seq FROM memory_settings CROSS JOIN memories WHERE bulk_loading);
INSERT INTO memory_standings SELECT s.* FROM memory_settings CROSS JOIN memory_standings_source AS s WHERE bulk_loading;
UPDATE memory_settings SET bulk_loading = 0;

DROP TRIGGER IF EXISTS memories_fts_insert;
CREATE TRIGGER memories_fts_insert AFTER INSERT ON memories BEGIN
    UPDATE memories_outgoing SET gone = 1 WHERE seq = new.seq OR seq NOT IN (SELECT seq FROM memories);
    INSERT INTO memories_fts (rowid, content, tags, intent, learned_words, pieces)
    SELECT * FROM memories_text WHERE seq = new.seq;
    INSERT INTO memory_changes (seq, reworded) VALUES (new.seq, 1);
END;

DROP TRIGGER IF EXISTS memories_fts_before_update;
CREATE TRIGGER memories_fts_before_update BEFORE UPDATE OF content, tags, intent, learned_words, author ON memories BEGIN
    DELETE FROM memories_outgoing;
    INSERT INTO memories_outgoing SELECT *, 0 FROM memories_text WHERE seq = old.seq;
END;

DROP TRIGGER IF EXISTS memories_fts_update;
CREATE TRIGGER memories_fts_update AFTER UPDATE OF content, tags, intent, learned_words, author ON memories BEGIN
    UPDATE memories_outgoing SET gone = 1 WHERE seq = old.seq;
    INSERT INTO memories_fts (rowid, content, tags, intent, learned_words, pieces)
    SELECT * FROM memories_text WHERE seq = new.seq;
END;

-- ---------------------------------------------------------------------------------------------
-- What recall keeps in memory, and how it learns of changes
-- ---------------------------------------------------------------------------------------------

-- The rows that changed, in order. A reader remembers the last entry that it saw; if the random
-- token of that version differs, the file was replaced. Most changes are recalls, which change
-- only `used_day`: an entry with that set spares the reader the row.
CREATE TABLE memory_changes (
    version INTEGER PRIMARY KEY, seq INTEGER, reworded INTEGER, used_day REAL, token INTEGER DEFAULT (random())
);
INSERT INTO memory_changes (reworded) VALUES (0);

-- The numbers that search/rows.py holds for each row, as of an entry of memory_changes, packed so
-- that a new process loads them in one read.
CREATE TABLE memory_snapshot (
    first_seq INTEGER PRIMARY KEY, last_seq INTEGER, version INTEGER, token INTEGER, size INTEGER, data BLOB
);

CREATE TRIGGER memory_changes_reword AFTER UPDATE ON memories_outgoing BEGIN
    INSERT INTO memory_changes (seq, reworded) VALUES (new.seq, 1);
END;

CREATE TRIGGER memory_changes_update AFTER UPDATE OF
    active, category, project, pinned, confidence, source_trust, useful_count, not_useful_count,
    created_at, refreshed_at, expires_at, source_type, source_id, extraction_method ON memories BEGIN
    INSERT INTO memory_changes (seq, reworded) VALUES (new.seq, 0);
END;

CREATE TRIGGER memory_changes_delete AFTER DELETE ON memories BEGIN
    INSERT INTO memory_changes (seq, reworded) VALUES (old.seq, 1);
    DELETE FROM memory_snapshot WHERE first_seq = (SELECT max(first_seq) FROM memory_snapshot WHERE first_seq <= old.seq);
END;

-- ---------------------------------------------------------------------------------------------
-- The stored order by weight
-- ---------------------------------------------------------------------------------------------

DROP TRIGGER IF EXISTS memory_standings_insert;
CREATE TRIGGER memory_standings_insert AFTER INSERT ON memories BEGIN
    DELETE FROM memory_standings WHERE seq = new.seq;
    INSERT INTO memory_standings SELECT * FROM memory_standings_source WHERE seq = new.seq;
END;

DROP TRIGGER IF EXISTS memory_standings_update;
CREATE TRIGGER memory_standings_update AFTER UPDATE OF
    active, content, category, project, tags, pinned, confidence, source_trust, useful_count,
    not_useful_count, created_at, refreshed_at ON memories BEGIN
    DELETE FROM memory_standings WHERE seq = old.seq;
    INSERT INTO memory_standings SELECT * FROM memory_standings_source WHERE seq = new.seq;
END;

-- Moving ten hits in the stored order would take longer than finding them. So a recall only notes
-- them here, and they are moved a moment later, when the note is deleted.
CREATE TABLE memory_recalled (seq INTEGER PRIMARY KEY);

CREATE TRIGGER memory_recalled_settle AFTER DELETE ON memory_recalled BEGIN
    DELETE FROM memory_standings WHERE seq = old.seq;
    INSERT INTO memory_standings SELECT * FROM memory_standings_source WHERE seq = old.seq;
    INSERT INTO memory_changes (seq, reworded, used_day)
    SELECT seq, 0, used_day FROM memory_factors WHERE seq = old.seq AND NOT pinned;
END;

CREATE TRIGGER memory_recalled_elsewhere AFTER UPDATE OF last_accessed ON memories
WHEN new.seq NOT IN memory_recalled BEGIN
    INSERT INTO memory_recalled VALUES (new.seq);
    DELETE FROM memory_recalled WHERE seq = new.seq;
END;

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
CREATE INDEX idx_chunks_memory ON memory_chunks (seq, legibility);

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

-- ---------------------------------------------------------------------------------------------
-- Projects, the brief and hooks
-- ---------------------------------------------------------------------------------------------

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

-- ---------------------------------------------------------------------------------------------
-- Handles and review
-- ---------------------------------------------------------------------------------------------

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

-- ---------------------------------------------------------------------------------------------
-- Tokens
-- ---------------------------------------------------------------------------------------------

-- Who may use the server over HTTP. A token is 256 random bits, so a fast hash keeps it safe.
CREATE TABLE memory_tokens (
    name TEXT PRIMARY KEY COLLATE NOCASE,
    sha256 TEXT NOT NULL UNIQUE,
    project TEXT,
    read_only INTEGER NOT NULL DEFAULT 0,
    created_at TEXT NOT NULL
) WITHOUT ROWID;

-- ---------------------------------------------------------------------------------------------
-- A new half-life
-- ---------------------------------------------------------------------------------------------

-- Sorting every row anew would lock writers out for seconds, so servers do it a batch at a time.
-- While this table has its row, the standings from `next_seq` on are still those of the old
-- half-life, and the stored order must not be used.
CREATE TABLE memory_reordering (id INTEGER PRIMARY KEY CHECK (id = 1), next_seq INTEGER);

DROP TRIGGER IF EXISTS memory_standings_half_life;
CREATE TRIGGER memory_standings_half_life AFTER UPDATE OF half_life_days ON memory_settings
WHEN new.half_life_days <> old.half_life_days BEGIN
    DELETE FROM memory_reordering;
    INSERT INTO memory_reordering SELECT 1, seq FROM memories ORDER BY seq LIMIT 1;
    UPDATE memory_reordering SET next_seq = next_seq;
END;

-- Any update of the row sorts the next batch.
CREATE TRIGGER memory_reordering_step AFTER UPDATE ON memory_reordering BEGIN
    DELETE FROM memory_standings
    WHERE seq IN (SELECT seq FROM memories WHERE seq >= new.next_seq ORDER BY seq LIMIT 500);
    INSERT INTO memory_standings SELECT * FROM memory_standings_source
    WHERE seq IN (SELECT seq FROM memories WHERE seq >= new.next_seq ORDER BY seq LIMIT 500);
    DELETE FROM memory_reordering;
    INSERT INTO memory_reordering SELECT 1, seq FROM memories WHERE seq >= new.next_seq ORDER BY seq LIMIT 1 OFFSET 500;
END;
