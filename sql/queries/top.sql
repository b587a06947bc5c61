-- Recall with an empty query: the memories with the highest weight, read exactly from the lists of `memory_facets`.

-- name: facet_size
SELECT count(*) FROM (
    SELECT 1 FROM memory_facets WHERE facet IN (SELECT value FROM json_each(:facets)) LIMIT :most);

-- name: facets_from
-- The distinct facets that begin with :start, one seek each.
WITH RECURSIVE names (facet) AS (
    SELECT min(facet) FROM memory_facets WHERE facet >= :start
    UNION ALL
    SELECT (SELECT min(facet) FROM memory_facets WHERE facet > names.facet) FROM names
    WHERE substr(facet, 1, length(:start)) = :start)
SELECT CAST(facet AS BLOB) FROM names WHERE substr(facet, 1, length(:start)) = :start;

-- name: heaviest
-- :facets      lists that together hold every memory that passes the filters
-- :candidates  the seqs to weigh, when :facets is empty
WITH
lists AS (SELECT value AS facet, column1 AS pinned FROM json_each(:facets), (VALUES (0), (1))),
-- Find the row at which each list has supplied :limit memories. Rows dated in the future are not
-- counted, since their sort key (`standing`) is too high.
cutoffs AS MATERIALIZED (
    SELECT facet, pinned, (
        SELECT s.seq FROM memory_facets AS s CROSS JOIN memories AS m USING (seq)
        WHERE s.facet = lists.facet AND s.pinned = lists.pinned AND {recallable}
            AND (s.pinned OR (SELECT used_day <= :today + 1e-7 FROM memory_factors WHERE seq = s.seq))
        ORDER BY s.standing DESC, s.seq DESC LIMIT 1 OFFSET :limit - 1
    ) AS last_seq
    FROM lists
),
candidates (seq) AS (
    SELECT s.seq
    FROM cutoffs LEFT JOIN memory_standings AS last ON last.seq = cutoffs.last_seq CROSS JOIN memory_facets AS s
    WHERE s.facet = cutoffs.facet AND s.pinned = cutoffs.pinned
        AND (s.standing, s.seq) >= (ifnull(last.standing, -1e308), ifnull(last.seq, 0))
    UNION SELECT value FROM json_each(:candidates)
    UNION SELECT seq FROM memory_recalled
),
weighed AS MATERIALIZED (
    SELECT seq, {weight} AS weight
    FROM candidates CROSS JOIN memories AS m USING (seq) CROSS JOIN memory_factors AS f USING (seq)
    WHERE {recallable}
),
top AS (
    SELECT seq, weight FROM weighed
    ORDER BY weight DESC, seq DESC LIMIT :limit
)
SELECT {columns}, weight FROM top CROSS JOIN memories AS m USING (seq)
ORDER BY weight DESC, seq DESC;
