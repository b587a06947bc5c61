-- The owner's lists of memories in any state.

-- name: newest
-- Looking for :tag in the raw JSON saves parsing most tag lists. A list with an escape may spell it differently.
SELECT {columns} FROM memories AS m
WHERE (:tag ISNULL OR instr(lower(m.tags), :tag) OR instr(m.tags, '\')) AND {in_state} AND {wanted}
ORDER BY m.seq DESC LIMIT :limit OFFSET :offset;

-- name: newest_matching
-- The matches that follow recall's hits, newest first. Most of the store may match, which is too much to rank.
SELECT {columns} FROM memories_fts(:match) CROSS JOIN memories AS m ON m.seq = memories_fts.rowid
WHERE {in_state} AND {wanted} AND m.id NOT IN (SELECT value FROM json_each(:ranked))
ORDER BY memories_fts.rowid DESC LIMIT :limit OFFSET :offset;

-- name: best_matching
-- The matches in the states that recall leaves out, ranked by BM25 alone.
SELECT {columns} FROM (
    SELECT m.seq, bm25(memories_fts) AS score
    FROM memories_fts(:match) CROSS JOIN memories AS m ON m.seq = memories_fts.rowid
    WHERE {in_state} AND {wanted} AND m.id NOT IN (SELECT value FROM json_each(:ranked))
    ORDER BY score, m.seq DESC LIMIT :limit OFFSET :offset
) CROSS JOIN memories AS m USING (seq) ORDER BY score, seq DESC;

-- name: named
-- The memories, in any state, whose ids end in one of :words.
SELECT {columns} FROM json_each(:words) AS word
CROSS JOIN memories AS m ON substr(m.id, -6) = substr(word.value, -6)
WHERE {wanted};

-- name: texts_with
-- The index holds only stems, so the latest texts with a stem are searched for the word as typed.
SELECT CAST(m.content AS BLOB)
FROM (SELECT rowid AS seq FROM memories_fts(:match) ORDER BY rowid DESC LIMIT 2000)
CROSS JOIN memories AS m USING (seq) WHERE instr(lower(m.content), :word) LIMIT 20;
