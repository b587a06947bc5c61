-- What recall reads before the ranking query, to choose its terms and candidates.

-- name: open_vocabulary
CREATE VIRTUAL TABLE temp.occurrences USING fts5vocab (main, memories_fts, instance);

-- name: occurrences
-- A row's seq, once for each time that it has the token.
SELECT group_concat(doc) FROM occurrences WHERE term = ?;

-- name: occurrences_of_start
SELECT group_concat(doc) FROM occurrences WHERE term >= ?1 AND term <= ?1 || char(0x10FFFF);

-- name: matching
-- The rows that match an expression, each with BM25's tf part, since FTS5 does not tell how often a
-- row holds a phrase.
SELECT group_concat(rowid), group_concat(tf_part) FROM (
    SELECT rowid, bm25(memories_fts) / bm25(memories_fts, 1e9, 1e9, 1e9, 1e9, 1e9) AS tf_part
    FROM memories_fts(?) LIMIT -1 OFFSET 0);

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
SELECT json_group_array({idf}) FROM (SELECT :size AS size, value AS df FROM json_each(:df));

-- name: recallable
SELECT json_group_array(seq) FROM memories AS m WHERE {recallable};

-- name: turns
SELECT json_group_array(seq) FROM json_each(:seqs) CROSS JOIN memories AS m ON seq = value WHERE {is_turn};

-- name: some_turns
-- `some_turns` and `some_others` give samples whose mean vector centres the cosines. Each reads at
-- most :read rows of an SQL index, however few pass the filters.
SELECT json_group_array(seq) FROM (
    SELECT seq FROM (SELECT seq FROM memories AS m WHERE {in_conversation} ORDER BY source_id DESC LIMIT :read)
    CROSS JOIN memories AS m USING (seq) WHERE {is_turn} AND {recallable} LIMIT :sample);

-- name: some_others
-- The mean of the newest memories alone would be that of the present topic, and subtracting it would
-- favour all other topics. So the sample takes steps of the golden ratio, which are evenly spread
-- wherever they stop. It steps through the whole store, and if the filters let too few through,
-- through the project's first :read memories. The newest come last, for a filter such as `since`.
WITH RECURSIVE steps (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM steps WHERE n < 2 * :sample)
SELECT json_group_array(seq) FROM (
    SELECT DISTINCT seq FROM (
        SELECT (SELECT min(seq) FROM memories WHERE seq >= mod(n * 0.618034, 1) * (SELECT max(seq) FROM memories)) AS seq
        FROM steps
        UNION ALL
        SELECT * FROM (SELECT seq FROM ({listable} LIMIT :read) ORDER BY mod(seq * 0.618034, 1) LIMIT :read)
        UNION ALL
        SELECT * FROM (SELECT seq FROM memories ORDER BY seq DESC LIMIT :read)
    ) CROSS JOIN memories AS m USING (seq) WHERE NOT {is_turn} AND {recallable} LIMIT :sample);

-- name: later
-- The later memories that are linked to any of :seqs.
SELECT json_group_array(later) FROM json_each(:seqs) CROSS JOIN memory_open_links ON earlier = value;

-- name: neighbours
-- The turns around those of :seqs that are in a conversation.
WITH RECURSIVE
centres AS (SELECT seq, seq AS centre FROM json_each(:seqs) CROSS JOIN memories AS m ON seq = value WHERE {in_conversation}),
{around}
SELECT json_group_array(DISTINCT seq) FROM around WHERE seq NOTNULL;
