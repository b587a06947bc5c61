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
-- token of that version differs, the file was replaced.
CREATE TABLE memory_changes (
    version INTEGER PRIMARY KEY, seq INTEGER, reworded INTEGER, token INTEGER DEFAULT (random())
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
    INSERT INTO memory_changes (seq, reworded) VALUES (old.seq, 0);
END;

CREATE TRIGGER memory_recalled_elsewhere AFTER UPDATE OF last_accessed ON memories
WHEN new.seq NOT IN memory_recalled BEGIN
    INSERT INTO memory_recalled VALUES (new.seq);
    DELETE FROM memory_recalled WHERE seq = new.seq;
END;
