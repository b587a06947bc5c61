-- The memories that are no longer of use.

-- name: prunable
-- Among the :ids, or among all if that is NULL.
WITH judged AS MATERIALIZED (
    SELECT seq, f.pinned, f.useful, f.not_useful, julianday(m.expires_at) <= :today AS expired, {weight} AS weight
    FROM (
        SELECT seq FROM memories WHERE :ids ISNULL
        UNION ALL SELECT seq FROM json_each(:ids) CROSS JOIN memories ON memories.id = value
    ) CROSS JOIN memories AS m USING (seq) CROSS JOIN memory_factors AS f USING (seq)
    WHERE +m.active = 1 AND (:project ISNULL OR ifnull(m.project, '') IN ('', :project))
)
SELECT {columns},
    CASE WHEN expired THEN 'expired'
        -- As `Memory.is_protected`: any agent may vote.
        WHEN judged.pinned OR (m.rule = 1 AND m.source_type = 'explicit') THEN NULL
        WHEN not_useful >= :useless_votes AND not_useful > 2 * useful
            -- unless the owner has kept it in `review`
            AND NOT EXISTS (SELECT 1 FROM memory_cleared WHERE first_id = m.id AND second_id = m.id) THEN 'useless'
        -- A colleague's memory may be in daily use on their machine.
        -- A conversation is a record of the past, so its age is no fault.
        -- A rule is obeyed without being recalled, so its age says nothing.
        WHEN weight < :faded_weight AND NOT m.received AND NOT {is_turn} AND m.rule IS NOT 1 THEN 'faded' END AS reason,
    weight
FROM judged CROSS JOIN memories AS m USING (seq) WHERE reason NOTNULL ORDER BY weight, seq;

-- name: note_faded
-- So that a merge can undo this if another machine had used the memory meanwhile.
INSERT OR REPLACE INTO memory_edits
SELECT memory_id, 'faded', edited_at FROM memory_edits WHERE memory_id = :id AND field = 'active' AND :reason = 'faded';
