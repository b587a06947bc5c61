-- What recall reads before the ranking query, to choose its terms and candidates.

-- name: open_vocabulary
CREATE VIRTUAL TABLE temp.occurrences USING fts5vocab (main, memories_fts, instance);

-- name: occurrences
-- A row's seq, once for each time that it has the token.
SELECT group_concat(doc) FROM occurrences WHERE term = ?;

-- name: occurrences_of_start
SELECT group_concat(doc) FROM occurrences WHERE term >= ?1 AND term <= ?1 || char(0x10FFFF);

-- name: matching
SELECT group_concat(rowid) FROM memories_fts(?);

-- name: count
SELECT count(*) FROM (SELECT 1 FROM memories_fts(?) LIMIT ?);

-- name: newest
SELECT seq FROM memories_fts(:match) CROSS JOIN memories AS m ON m.seq = memories_fts.rowid
WHERE {recallable} ORDER BY memories_fts.rowid DESC LIMIT :most;

-- name: indexed
-- Those of the given words that FTS5 finds in any row.
SELECT value FROM json_each(?) WHERE EXISTS (SELECT 1 FROM memories_fts('"' || value || '"'));

-- name: texts
SELECT CAST(concat_ws(' ', content, tags, intent, learned_words, pieces) AS BLOB)
FROM json_each(?) CROSS JOIN memories_text ON seq = value;

-- name: reworded
-- The rows whose text has changed since :version, to update the cached postings.
SELECT changed.seq, CAST(concat_ws(' ', content, tags, intent, learned_words, pieces) AS BLOB)
FROM (SELECT DISTINCT seq FROM memory_changes WHERE version > :version AND reworded LIMIT :most) AS changed
    LEFT JOIN memories_text AS text ON text.seq = changed.seq;

-- name: last_seq
SELECT ifnull(max(seq), 0) FROM memories;

-- name: idfs
SELECT json_group_array({idf}) FROM (SELECT :size AS size, value AS holders FROM json_each(:holders));

-- name: recallable
SELECT json_group_array(seq) FROM memories AS m WHERE {recallable};

-- name: turns
-- The turns among :seqs, and a sample of turns whose mean vector centres their cosines.
-- The sample is read in the order of an SQL index, which avoids a sort.
SELECT (SELECT json_group_array(seq) FROM json_each(:seqs) CROSS JOIN memories AS m ON seq = value WHERE {is_turn}), (
    SELECT json_group_array(seq) FROM (
        SELECT seq FROM (SELECT * FROM memories AS m WHERE {in_conversation} ORDER BY source_id DESC LIMIT :read) AS m
        WHERE {is_turn} AND {recallable} LIMIT :sample));

-- name: neighbours
WITH RECURSIVE
centres (seq, conversation) AS (
    SELECT seq, source_id FROM json_each(?) CROSS JOIN memories AS m ON seq = value WHERE {in_conversation}),
{around}
SELECT json_group_array(DISTINCT seq) FROM around WHERE seq NOTNULL;
