-- Look-ups that come before the ranking. None of them decides the order of a reply.

-- name: store
SELECT ifnull((SELECT min(seq) FROM memories), 0), ifnull((SELECT max(seq) FROM memories), 0),
    ifnull((SELECT half_life_days FROM memory_settings), 30),
    EXISTS (SELECT 1 FROM memories WHERE source_type = 'conversation' AND source_id NOTNULL);

-- name: count_up_to
SELECT (SELECT count(*) FROM (SELECT 1 FROM memories_fts(value) LIMIT :most)) FROM json_each(:matches);

-- name: count_in_windows
SELECT count(*) FROM json_each(:starts) CROSS JOIN memories_fts
WHERE memories_fts MATCH :match AND memories_fts.rowid >= value AND memories_fts.rowid < value + :width;

-- name: matches
SELECT json_group_array(seq) FROM (
    SELECT seq FROM (SELECT rowid AS seq FROM memories_fts(:match)) AS s WHERE {kept} LIMIT :most);

-- name: strongest_matches
SELECT json_group_array(seq) FROM (
    SELECT seq FROM (
        SELECT rowid AS seq, bm25(memories_fts, :tf, :tf, :tf, :learned_tf, :tf) AS score FROM memories_fts(:match)
    ) AS s WHERE {kept} ORDER BY score, seq DESC LIMIT :most);

-- name: heaviest_matches
SELECT json_group_array(seq) FROM (
    SELECT s.seq FROM memories_fts(:match) CROSS JOIN memory_standings AS s ON s.seq = memories_fts.rowid
    WHERE {kept}
    ORDER BY :period_start NOTNULL AND EXISTS (SELECT 1 FROM memories AS m WHERE m.seq = s.seq AND {in_period}) DESC,
        {log_weight} DESC, s.seq DESC
    LIMIT :most);

-- name: newest_in_period
SELECT json_group_array(seq) FROM (
    SELECT seq FROM memories AS m
    WHERE created_at >= date(:period_start - 1) AND created_at < date(:period_end + 2) AND {in_period} AND {recallable}
    ORDER BY created_at DESC LIMIT :most);

-- name: facet_size
SELECT count(*) FROM (
    SELECT 1 FROM memory_facets WHERE facet IN (SELECT value FROM json_each(:facets)) LIMIT :most);

-- name: in_facets
SELECT json_group_array(seq) FROM (
    SELECT seq FROM memory_facets WHERE facet IN (SELECT value FROM json_each(:facets)) LIMIT :most);

-- name: in_time_range
SELECT json_group_array(seq) FROM (SELECT seq FROM memories AS m WHERE {time_range} LIMIT :most);

-- name: heaviest_in_time_range
SELECT json_group_array(seq) FROM (
    SELECT seq FROM memories AS m CROSS JOIN memory_standings AS s USING (seq) WHERE {time_range} AND {recallable}
    ORDER BY {log_weight} DESC, seq DESC LIMIT :most);

-- name: ends_early
WITH inside (rows) AS MATERIALIZED (SELECT count(*) FROM (SELECT 1 FROM memories AS m WHERE {time_range} LIMIT :most))
SELECT rows < :most
    AND EXISTS (SELECT 1 FROM memories WHERE created_at > :until LIMIT 1 OFFSET (SELECT rows FROM inside))
    AND EXISTS (
        SELECT 1 FROM memory_facets WHERE facet IN (SELECT value FROM json_each(:facets))
        LIMIT 1 OFFSET (SELECT rows FROM inside))
FROM inside;

-- name: confident
SELECT json_group_array(seq) FROM (
    SELECT seq FROM memories WHERE active = 1 AND confidence >= :min_confidence LIMIT :most);

-- name: trusted
SELECT json_group_array(seq) FROM (
    SELECT seq FROM memories WHERE active = 1 AND source_trust >= :min_trust LIMIT :most);

-- name: facets_from
-- The distinct facets that begin with :start, one seek each.
WITH RECURSIVE names (facet) AS (
    SELECT min(facet) FROM memory_facets WHERE facet >= :start
    UNION ALL
    SELECT (SELECT min(facet) FROM memory_facets WHERE facet > names.facet) FROM names
    WHERE substr(facet, 1, length(:start)) = :start)
SELECT CAST(facet AS BLOB) FROM names WHERE substr(facet, 1, length(:start)) = :start;
