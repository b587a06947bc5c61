-- The memories that are no longer of use.

-- name: prunable
-- The expired, useless and faded memories among :ids, or among all memories if :ids is NULL.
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
        -- Protected memories (see `Memory.is_protected`) are spared, since any agent can vote against them.
        WHEN judged.pinned OR (m.rule = 1 AND m.source_type = 'explicit') THEN NULL
        WHEN not_useful >= :useless_votes AND not_useful > 2 * useful
            -- A memory that the owner has kept in `review` is not called useless again.
            AND NOT EXISTS (SELECT 1 FROM memory_cleared WHERE first_id = m.id AND second_id = m.id) THEN 'useless'
        -- A colleague's memory may be in daily use on their machine.
        -- A conversation is a record of the past, so its age is no fault.
        -- A rule is obeyed without being recalled, so its age says nothing.
        WHEN weight < :faded_weight AND NOT m.received AND NOT {is_turn} AND m.rule IS NOT 1 THEN 'faded' END AS reason,
    weight
FROM judged CROSS JOIN memories AS m USING (seq) WHERE reason NOTNULL ORDER BY weight, seq;

-- name: note_faded
-- Record that the memory was hidden for fading, so that a merge can restore it if another machine used it meanwhile.
INSERT OR REPLACE INTO memory_edits
SELECT memory_id, 'faded', edited_at FROM memory_edits WHERE memory_id = :id AND field = 'active' AND :reason = 'faded';
