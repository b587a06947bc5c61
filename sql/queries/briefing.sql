-- The memories that a session starts with.

-- name: candidates
-- Selects at most :most pinned memories, :most rules from each of two lists, and :most others.
WITH
pins AS (
    SELECT s.seq FROM json_each(:categories) CROSS JOIN memory_facets AS s CROSS JOIN memories AS m ON m.seq = s.seq
    WHERE s.facet = 'c' || value AND s.pinned = 1 AND {recallable}
    ORDER BY NOT {is_own}, s.standing DESC, s.seq DESC LIMIT :most
),
-- This order only keeps many other rules from pushing out the owner's. brief_order.py gives the
-- final order.
ranked AS NOT MATERIALIZED (
    SELECT seq, project, NOT {is_own} AS is_colleagues, m.source_type <> 'explicit' AS is_inferred,
        m.origin_type NOT IN ('stored', 'learned') AS is_second_hand, m.rule_certainty,
        m.file_marks = '["scope"]' AS is_scoped
    FROM memories AS m INDEXED BY idx_memories_rules WHERE m.active = 1 AND m.rule = 1 AND {recallable}
),
-- The project's own rules are listed apart from the others, so that neither crowds out the other.
rules AS (
    SELECT seq FROM (
        SELECT seq FROM ranked WHERE project = :project
        ORDER BY is_colleagues, is_scoped, is_inferred, is_second_hand, rule_certainty DESC, seq LIMIT :most)
    UNION ALL SELECT seq FROM (
        SELECT seq FROM ranked WHERE :project ISNULL OR ifnull(project, '') = ''
        ORDER BY is_colleagues, is_scoped, is_inferred, is_second_hand, rule_certainty DESC, seq LIMIT :most)
),
-- Turns or a large import can fill the lists by weight, so two indexes add further candidates.
others (seq) AS (
    SELECT m.seq FROM json_each(:facets) AS facet CROSS JOIN memories AS m ON m.seq IN (
        SELECT seq FROM memory_facets WHERE facet = facet.value AND pinned = 0 ORDER BY standing DESC LIMIT :depth)
    UNION SELECT m.seq FROM json_each(:categories) AS category CROSS JOIN memories AS m ON m.seq IN (
        SELECT seq FROM memories
        WHERE category = category.value AND active = 1 AND extraction_method <> 'structured_import'
            AND (:project ISNULL OR project = :project OR (project ISNULL AND NOT :only_project))
        ORDER BY created_at DESC LIMIT :most)
    UNION SELECT * FROM (SELECT seq FROM ({listable}) LIMIT :depth)
),
heaviest AS (
    SELECT seq FROM others CROSS JOIN memories AS m USING (seq) CROSS JOIN memory_standings AS s USING (seq)
    WHERE :facets <> '[]' AND {recallable} AND NOT {is_turn} AND m.rule IS NOT 1 AND NOT m.pinned
    ORDER BY s.standing + log2(:discount) * (m.origin_type IN ('imported', 'outside')) DESC, seq DESC LIMIT :most
)
SELECT {columns}, {weight}, (SELECT CAST(id AS BLOB) FROM memories WHERE seq = {newer})
FROM (SELECT seq FROM pins UNION SELECT seq FROM rules UNION SELECT seq FROM heaviest) AS hit
CROSS JOIN memories AS m USING (seq) CROSS JOIN memory_factors AS f USING (seq) ORDER BY seq DESC;

-- name: rule_count
SELECT count(*) FROM memories AS m INDEXED BY idx_memories_rules WHERE m.active = 1 AND m.rule = 1 AND {recallable};

-- name: count
SELECT count(*) FROM ({listable});
