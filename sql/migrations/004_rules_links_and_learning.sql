-- Format 4. Everything here must run in a stock SQLite 3.40 with nothing loaded.
-- docs/schema.md describes each object.

UPDATE memory_settings SET format = 4;

-- ---------------------------------------------------------------------------------------------
-- Classification: a memory's origin, and whether it is a rule or personal
-- ---------------------------------------------------------------------------------------------

-- Stock SQLite cannot run the classifier. So a new row leaves these NULL, and memory-fts fills them
-- in before it next reads or writes the store (see storage/new_rows.py).
ALTER TABLE memories ADD COLUMN rule INTEGER;
ALTER TABLE memories ADD COLUMN rule_certainty REAL;
ALTER TABLE memories ADD COLUMN origin_type TEXT;
ALTER TABLE memories ADD COLUMN personal INTEGER;

-- These columns say where the importer read a memory: the machine or repository, and the file's
-- path there. For a passage of a notes file, `source_section` has the title, headings and lead-in
-- that were put before its own words.
ALTER TABLE memories ADD COLUMN source_place TEXT;
ALTER TABLE memories ADD COLUMN source_path TEXT;
ALTER TABLE memories ADD COLUMN source_section TEXT;

-- Up to format 3, this extraction method was the only mark of an import.
UPDATE memories SET origin_type = iif(source_type = 'conversation' AND source_id NOTNULL, 'turn', 'imported')
WHERE extraction_method = 'structured_import';

CREATE INDEX idx_memories_unclassified ON memories (seq)
    WHERE personal ISNULL OR rule ISNULL OR origin_type ISNULL;
CREATE INDEX idx_memories_rules ON memories (project) WHERE active = 1 AND rule = 1;

-- Editing a column that the classifier reads queues the row for classification, by setting
-- `personal` to NULL. The other classified columns keep their values, since a user may have set
-- them.
CREATE TRIGGER memories_reclassify AFTER UPDATE OF
    content, category, tags, expires_at, author, source_type, source_id, extraction_method, derived_from ON memories
WHEN (new.content, new.category, new.tags, new.expires_at ISNULL, new.author,
        new.source_type, new.source_id, new.extraction_method, new.derived_from)
    IS NOT (old.content, old.category, old.tags, old.expires_at ISNULL, old.author,
        old.source_type, old.source_id, old.extraction_method, old.derived_from)
    AND new.personal IS old.personal BEGIN
    UPDATE memories SET personal = NULL WHERE seq = new.seq;
END;

-- When a row becomes a turn or stops being one, the in-memory index must reload it. The row also
-- leaves the queue for linking, since turns are never linked.
CREATE TRIGGER memories_become_turn AFTER UPDATE OF origin_type ON memories
WHEN (new.origin_type IS 'turn') <> (old.origin_type IS 'turn') BEGIN
    INSERT INTO memory_changes (seq, reworded) VALUES (new.seq, 0);
    DELETE FROM memory_unlinked WHERE seq = new.seq;
END;

-- Setting `rule` by plain SQL counts as a decision, which the classifier then leaves alone.
-- The classifier's own update differs from that, since it also changes one of the other three columns.
CREATE TRIGGER memories_rule_decided AFTER UPDATE OF rule ON memories
WHEN new.personal IS old.personal AND new.rule IS NOT old.rule
    AND new.rule_certainty IS old.rule_certainty AND new.origin_type IS old.origin_type BEGIN
    UPDATE memories SET rule_certainty = iif(new.rule ISNULL, NULL, 1) WHERE seq = new.seq;
END;

-- ---------------------------------------------------------------------------------------------
-- Titles and cues
-- ---------------------------------------------------------------------------------------------

ALTER TABLE memories ADD COLUMN title TEXT;
ALTER TABLE memories ADD COLUMN cues TEXT NOT NULL DEFAULT '[]';

-- This is format 2's view, whose comments explain it, with the title and the cues added to `pieces`.
-- A row that has neither is indexed as before, so the index need not be rebuilt.
DROP VIEW IF EXISTS memories_text;
CREATE VIEW memories_text AS
SELECT seq, content, tags, intent, learned_words,
    nullif(ifnull(labels || ' ', '') || ifnull(CASE WHEN length(whole) <> length(CAST(whole AS BLOB)) OR whole GLOB '*[A-Za-z0-9][A-Z+#]*' THEN (
        WITH RECURSIVE
        sides (side) AS (VALUES (0), (1)),
        -- Split the text at spaces, keeping only the parts that need respelling.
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
        || ifnull(' ' || labels, '') AS whole
    FROM (
        SELECT seq, content, intent, learned_words,
            iif(title ISNULL AND cues = '[]', author, ifnull(author, '') || ' ' || ifnull(title, '') || ' ' || iif(json_valid(cues), ifnull((
                WITH RECURSIVE places (place) AS (
                    SELECT 0 UNION ALL SELECT place + 1 FROM places WHERE place + 1 < json_array_length(cues))
                SELECT group_concat(json_extract(cues, '$[' || place || ']'), ' ') FROM places
            ), ''), '')) AS labels,
            -- Undo JSON escapes: ["caf\u00e9"] is the tag café.
            iif(instr(tags, '\') AND json_valid(tags), (
                WITH RECURSIVE places (place) AS (
                    SELECT 0 UNION ALL SELECT place + 1 FROM places WHERE place + 1 < json_array_length(tags))
                SELECT group_concat(json_extract(tags, '$[' || place || ']'), ' ') FROM places
            ), tags) AS tags
        FROM memories
    )
);

DROP TRIGGER IF EXISTS memories_fts_before_update;
CREATE TRIGGER memories_fts_before_update BEFORE UPDATE OF content, tags, intent, learned_words, author, title, cues ON memories BEGIN
    DELETE FROM memories_outgoing;
    INSERT INTO memories_outgoing SELECT *, 0 FROM memories_text WHERE seq = old.seq;
END;

DROP TRIGGER IF EXISTS memories_fts_update;
CREATE TRIGGER memories_fts_update AFTER UPDATE OF content, tags, intent, learned_words, author, title, cues ON memories BEGIN
    UPDATE memories_outgoing SET gone = 1 WHERE seq = old.seq;
    INSERT INTO memories_fts (rowid, content, tags, intent, learned_words, pieces)
    SELECT * FROM memories_text WHERE seq = new.seq;
END;

-- This index finds the memories that a session's start may list, without scanning the turns.
CREATE INDEX idx_memories_listable ON memories (project, expires_at) WHERE active = 1 AND origin_type <> 'turn';

-- ---------------------------------------------------------------------------------------------
-- Edit times of the new fields, for merging stores
-- ---------------------------------------------------------------------------------------------

CREATE TRIGGER memory_edits_labels AFTER UPDATE OF title, cues ON memories
WHEN new.title IS NOT old.title OR new.cues IS NOT old.cues BEGIN
    DELETE FROM memory_editing;
    INSERT INTO memory_editing VALUES (new.id, json_array(
        iif(new.title IS old.title, NULL, 'title'), iif(new.cues IS old.cues, NULL, 'cues')
    ), old.updated_at, nullif(new.updated_at, old.updated_at), 0, 0, 0);
    UPDATE memory_editing SET done = 1;
    INSERT INTO memory_pages VALUES (new.seq / 100, random()) ON CONFLICT DO UPDATE SET version = excluded.version;
END;

-- The classifier's own updates are not logged as edits, since every store computes the same values.
CREATE TRIGGER memory_edits_classified AFTER UPDATE OF
    rule, rule_certainty, origin_type, source_place, source_path, source_section ON memories
WHEN new.personal IS old.personal AND (new.rule, new.rule_certainty, new.origin_type, new.source_place, new.source_path, new.source_section)
    IS NOT (old.rule, old.rule_certainty, old.origin_type, old.source_place, old.source_path, old.source_section) BEGIN
    DELETE FROM memory_editing;
    INSERT INTO memory_editing VALUES (new.id, json_array(
        iif((new.rule, new.rule_certainty) IS (old.rule, old.rule_certainty), NULL, 'rule'),
        iif(new.origin_type IS old.origin_type, NULL, 'origin_type'),
        iif((new.source_place, new.source_path, new.source_section)
            IS (old.source_place, old.source_path, old.source_section), NULL, 'location')
    ), old.updated_at, nullif(new.updated_at, old.updated_at), 0, 0, 0);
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
        iif(new.learned_words IS old.learned_words AND new.rejected_words IS old.rejected_words, NULL, 'words'),
        iif(new.title IS old.title, NULL, 'title'),
        iif(new.cues IS old.cues, NULL, 'cues'),
        iif(new.rule <> old.rule, 'rule', NULL)
    ), old.updated_at, nullif(new.updated_at, old.updated_at),
    CAST(new.useful_count - old.useful_count AS INTEGER), CAST(new.not_useful_count - old.not_useful_count AS INTEGER), 0
    FROM memories AS old WHERE id = new.id;
    INSERT INTO memory_pages SELECT seq / 100, random() FROM memories WHERE id = new.id
    ON CONFLICT DO UPDATE SET version = excluded.version;
END;

-- Sync files have new fields, so each is read and written once more.
DELETE FROM memory_sync_files;

-- ---------------------------------------------------------------------------------------------
-- Links: "later, on the same matter"
-- ---------------------------------------------------------------------------------------------

-- Each row links a memory to an earlier one that it resembles. Both are named by their seq.
CREATE TABLE memory_links (
    later INTEGER, earlier INTEGER, score REAL NOT NULL, PRIMARY KEY (later, earlier)
) WITHOUT ROWID;
CREATE INDEX idx_links_earlier ON memory_links (earlier);

-- These two indexes let a review read only as many rows as it lists.
CREATE INDEX idx_links_score ON memory_links (score DESC, later);
CREATE INDEX idx_memories_derived ON memories (seq) WHERE derived_from <> '[]';

-- The memories that have yet to be compared with the others.
CREATE TABLE memory_unlinked (seq INTEGER PRIMARY KEY);
INSERT INTO memory_unlinked SELECT seq FROM memories WHERE active = 1 AND origin_type IS NOT 'turn';

-- A link is settled once one of its memories is hidden, or someone has said that both are true.
CREATE VIEW memory_open_links AS
SELECT link.later, link.earlier, link.score
FROM memory_links AS link JOIN memories AS later ON later.seq = link.later JOIN memories AS earlier ON earlier.seq = link.earlier
WHERE +later.active = 1 AND +earlier.active = 1 AND NOT EXISTS (
    SELECT 1 FROM memory_cleared WHERE first_id = min(later.id, earlier.id) AND second_id = max(later.id, earlier.id));

-- The links of the new row's seq are deleted because OR REPLACE runs no delete trigger, and SQLite may reuse a seq.
CREATE TRIGGER memory_links_insert AFTER INSERT ON memories BEGIN
    DELETE FROM memory_links WHERE later = new.seq OR earlier = new.seq;
    INSERT INTO memory_unlinked SELECT new.seq WHERE new.origin_type IS NOT 'turn' ON CONFLICT DO NOTHING;
END;

CREATE TRIGGER memory_links_update AFTER UPDATE OF content, category, tags, project, created_at ON memories
WHEN (new.content, new.category, new.tags, new.project, new.created_at)
    IS NOT (old.content, old.category, old.tags, old.project, old.created_at) BEGIN
    INSERT INTO memory_unlinked SELECT later FROM memory_links WHERE earlier = new.seq
    UNION SELECT new.seq WHERE true ON CONFLICT DO NOTHING;
    DELETE FROM memory_links WHERE later = new.seq OR earlier = new.seq;
END;

CREATE TRIGGER memory_links_restore AFTER UPDATE OF active ON memories WHEN new.active AND NOT old.active BEGIN
    INSERT INTO memory_unlinked VALUES (new.seq) ON CONFLICT DO NOTHING;
END;

-- A memory takes over the open links of one that it supersedes. Otherwise settling the middle of a chain
-- of corrections would leave both ends current and unlinked.
CREATE TRIGGER memory_links_supersede AFTER UPDATE OF superseded_by ON memories
WHEN new.superseded_by <> new.id AND new.superseded_by IS NOT old.superseded_by BEGIN
    INSERT INTO memory_links
    SELECT iif(is_later, heir, other), iif(is_later, other, heir), score FROM (
        SELECT heir.seq AS heir, other.seq AS other, link.score,
            (ifnull(julianday(heir.created_at), 0), heir.seq) > (ifnull(julianday(other.created_at), 0), other.seq) AS is_later
        FROM (
            SELECT earlier AS seq, score FROM memory_links WHERE later = new.seq
            UNION ALL SELECT later, score FROM memory_links WHERE earlier = new.seq
        ) AS link CROSS JOIN memories AS other ON other.seq = link.seq CROSS JOIN memories AS heir ON heir.id = new.superseded_by
        WHERE other.seq <> heir.seq AND +other.active = 1 AND heir.origin_type IS NOT 'turn'
            AND NOT EXISTS (SELECT 1 FROM memory_cleared WHERE first_id = min(new.id, other.id) AND second_id = max(new.id, other.id))
            -- Two projects, two parts of one note and what two people say of themselves are never linked.
            AND ifnull(nullif(heir.project, '') = nullif(other.project, ''), 1)
            AND (heir.source_section ISNULL OR heir.source_id IS NOT other.source_id)
            AND (heir.author IS other.author OR heir.author IS new.author OR NOT (heir.received OR other.received))
    ) WHERE true ON CONFLICT DO NOTHING;
END;

CREATE TRIGGER memory_links_delete AFTER DELETE ON memories BEGIN
    DELETE FROM memory_links WHERE later = old.seq OR earlier = old.seq;
    DELETE FROM memory_unlinked WHERE seq = old.seq;
END;

-- A vector can show a similarity that words do not, so a memory is compared again when it gets one.
CREATE TRIGGER memory_links_embedded AFTER INSERT ON memory_chunks BEGIN
    INSERT INTO memory_unlinked SELECT seq FROM memories WHERE seq = new.seq AND origin_type IS NOT 'turn'
    ON CONFLICT DO NOTHING;
END;

-- ---------------------------------------------------------------------------------------------
-- Sharing
-- ---------------------------------------------------------------------------------------------

-- `own` is 1 for a token of the owner's other machine. Existing tokens get 0, since they may be a
-- colleague's.
ALTER TABLE memory_tokens ADD COLUMN own INTEGER NOT NULL DEFAULT 0;

-- From format 4 on, memory_own_names records each author name that the store writes under. Earlier
-- formats did not distinguish that name from one that a caller gave. So the author of the first
-- signed memory is taken for the owner, but only if they wrote most of the store's own memories.
WITH written AS (
    SELECT seq, author FROM memories WHERE NOT received AND origin_type IS NOT 'turn'
)
INSERT OR IGNORE INTO memory_own_names
SELECT author FROM (SELECT author FROM written WHERE author <> '' ORDER BY seq LIMIT 1) AS first
WHERE 2 * (SELECT count(*) FROM written WHERE author = first.author) > (SELECT count(*) FROM written);

-- ---------------------------------------------------------------------------------------------
-- Hooks
-- ---------------------------------------------------------------------------------------------

-- The memory's cues that appeared in the prompt or the error, as a JSON list.
ALTER TABLE memory_activity ADD COLUMN cues TEXT NOT NULL DEFAULT '[]';
-- The vote on this note and what it changed, as JSON, so that a later vote can replace it.
ALTER TABLE memory_activity ADD COLUMN vote TEXT;

-- For each cue, `fired` counts the notes given for an event that contained it, and `used` those
-- that the agent used.
CREATE TABLE memory_cue_counts (
    memory_id TEXT, cue TEXT, fired INTEGER NOT NULL DEFAULT 0, used INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (memory_id, cue)
) WITHOUT ROWID;

-- The counts are copied and not moved, so that the earlier version has its own if it is restored.
CREATE TRIGGER memory_cue_counts_supersede AFTER UPDATE OF superseded_by ON memories
WHEN new.superseded_by <> new.id AND new.superseded_by IS NOT old.superseded_by BEGIN
    INSERT INTO memory_cue_counts SELECT new.superseded_by, cue, fired, used FROM memory_cue_counts WHERE memory_id = new.id
    ON CONFLICT DO NOTHING;
END;

CREATE TRIGGER memory_cue_counts_delete AFTER DELETE ON memories BEGIN
    DELETE FROM memory_cue_counts WHERE memory_id = old.id;
END;

-- The clients' sessions that ran with MEMORY_OFF=1. They are never imported or learned from.
CREATE TABLE memory_off_sessions (session TEXT PRIMARY KEY) WITHOUT ROWID;

-- From format 4 on, `forget --source` marks a session so that it is no longer followed or learned
-- from. Earlier formats show such a session only by its turns, which are all hidden.
INSERT OR IGNORE INTO memory_followed
SELECT 'sessions_left_out', source_id, NULL FROM memories WHERE origin_type = 'turn'
GROUP BY source_id HAVING max(active = 1) = 0 AND max(expires_at IS NOT updated_at);

-- ---------------------------------------------------------------------------------------------
-- Learning from sessions
-- ---------------------------------------------------------------------------------------------

-- The words of a session that a learned memory rests on.
ALTER TABLE memories ADD COLUMN quote TEXT;
CREATE INDEX idx_memories_learned ON memories (seq) WHERE origin_type = 'learned';

-- This records which sessions the prompt of `learn --print` covers, until the model's answer is
-- stored.
ALTER TABLE memory_settings ADD COLUMN printed_request TEXT;

CREATE TABLE memory_learning_runs (
    id INTEGER PRIMARY KEY, started_at TEXT NOT NULL,
    sessions INTEGER NOT NULL DEFAULT 0, requests INTEGER NOT NULL DEFAULT 0,
    tokens_sent INTEGER NOT NULL DEFAULT 0, tokens_received INTEGER NOT NULL DEFAULT 0, seconds REAL NOT NULL DEFAULT 0,
    error TEXT, undone INTEGER NOT NULL DEFAULT 0
);

-- Each row is a part of a transcript that `learn` has read, from `run_start` to `position`. `stamp`
-- is the file's size and time, so that an unchanged file can be skipped without opening it.
CREATE TABLE memory_learned_files (
    session TEXT, name BLOB, run_start INTEGER NOT NULL, position INTEGER NOT NULL, stamp TEXT, run INTEGER,
    undone INTEGER NOT NULL DEFAULT 0, PRIMARY KEY (session, name, run_start)
) WITHOUT ROWID;

-- `fields` has the old and the new value of each field that the run changed.
CREATE TABLE memory_learning_changes (
    run INTEGER NOT NULL, kind TEXT NOT NULL, memory_id TEXT NOT NULL, other_id TEXT, fields TEXT NOT NULL
);
CREATE INDEX idx_learning_changes_run ON memory_learning_changes (run);
CREATE INDEX idx_learning_changes_memory ON memory_learning_changes (memory_id);

-- The sessions that back a memory, and when each said so.
CREATE TABLE memory_evidence (
    memory_id TEXT, session TEXT, said_at TEXT, run INTEGER NOT NULL, PRIMARY KEY (memory_id, session)
) WITHOUT ROWID;

-- Each row is a hidden learned memory that is proposed to replace `target`, a memory that only the
-- owner may change.
CREATE TABLE memory_proposals (memory_id TEXT PRIMARY KEY, target TEXT NOT NULL) WITHOUT ROWID;

CREATE TRIGGER memory_evidence_supersede AFTER UPDATE OF superseded_by ON memories
WHEN new.quote NOTNULL AND new.quote = (SELECT quote FROM memories WHERE id = new.superseded_by) BEGIN
    INSERT INTO memory_evidence SELECT new.superseded_by, session, said_at, run FROM memory_evidence WHERE memory_id = new.id
    ON CONFLICT DO NOTHING;
END;

CREATE TRIGGER memory_learning_delete AFTER DELETE ON memories BEGIN
    DELETE FROM memory_learning_changes WHERE memory_id = old.id;
    DELETE FROM memory_evidence WHERE memory_id = old.id;
    DELETE FROM memory_proposals WHERE memory_id = old.id OR target = old.id;
END;

-- ---------------------------------------------------------------------------------------------
-- Learning in the background
-- ---------------------------------------------------------------------------------------------

-- The clients whose sessions the owner lets `learn` send without asking. `project` is where their memories go,
-- or NULL for each session's own. `news` is the last run's outcome, until a session's start has shown it.
CREATE TABLE memory_learning_consents (client TEXT PRIMARY KEY, project TEXT, ran_at TEXT, news TEXT) WITHOUT ROWID;
