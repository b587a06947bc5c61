-- Pieces that other queries include as {NAME}. The alias m is a row of `memories`.
-- {columns} and the other lists of a memory's fields are built in storage/sqlfiles.py.

-- name: in_conversation
(m.source_type = 'conversation' AND m.source_id NOTNULL)

-- name: is_turn
-- Something that was said in an imported conversation, rather than stored on purpose.
(m.origin_type IS 'turn')

-- name: turn_text
-- The content of the row `hit` of recall.sql, or NULL unless it is a turn.
iif(hit.is_turn, (SELECT CAST(content AS BLOB) FROM memories WHERE seq = hit.seq), NULL)

-- name: is_from_file
(m.source_type = 'document' AND m.extraction_method = 'structured_import')

-- name: from_source
-- LIKE and GLOB would take some characters of a path for wildcards, so this uses instr().
instr(m.source_id, :source) = 1

-- name: shared
-- True for the owner. For a colleague's token it applies the policy of core/sharing.py.
iif(:colleague ISNULL, 1, colleague_may_see(:colleague, CAST(m.author AS BLOB),
    CAST(concat_ws(' ', m.content, m.tags, m.intent, m.source_id, m.title, m.cues, m.files, m.source_path) AS BLOB),
    m.received, m.category, m.origin_type, m.extraction_method, m.source_place))

-- name: within
-- What a restricted view may see. Both parameters are NULL for the owner.
((:within ISNULL OR m.project = :within) AND {shared})

-- name: wanted
-- The caller's filters. Each is NULL when it is not set.
(:category ISNULL OR m.category = :category)
AND (:project ISNULL OR ifnull(m.project, '') IN ('', :project))
AND (NOT :only_project OR m.project IS :project)
AND NOT (:no_turns AND {is_turn})
AND (:author ISNULL OR (m.author NOTNULL AND casefold(CAST(m.author AS BLOB)) = :author))
AND (:source ISNULL OR {from_source})
AND (:not_from ISNULL OR NOT ({is_from_file} AND ifnull(m.source_id, '') IN (SELECT value FROM json_each(:not_from))))
AND (:min_confidence ISNULL OR m.confidence >= :min_confidence)
AND (:min_trust ISNULL OR m.source_trust >= :min_trust)
AND (:since ISNULL OR julianday(m.created_at) >= julianday(:since))
AND (:until ISNULL OR julianday(m.created_at) <= julianday(:until))
AND (:tags ISNULL OR (m.tags <> '[]' AND json_valid(m.tags) AND EXISTS (
    SELECT 1 FROM json_each(m.tags) WHERE lower(value) IN (SELECT value FROM json_each(:tags)))))
AND {shared}

-- name: recallable
+m.active = 1 AND ifnull(julianday(m.expires_at) > :today, 1) AND {wanted}

-- name: is_own
-- The memory is the owner's. This must agree with `Owner.owns` in memories/ownership.py.
iif(:guest, m.received AND m.author IS :owner, NOT m.received
    AND (m.author ISNULL OR :owner ISNULL OR m.author COLLATE NOCASE IN (SELECT value FROM json_each(:own_names))))

-- name: listable
-- The seqs of the project's current memories other than turns. For the owner this reads only an index.
SELECT seq FROM memories AS m INDEXED BY idx_memories_listable
WHERE m.project = :project AND {unexpired}
UNION ALL SELECT seq FROM memories AS m INDEXED BY idx_memories_listable
WHERE :project NOTNULL AND NOT :only_project AND m.project ISNULL AND {unexpired}
UNION ALL SELECT seq FROM memories AS m INDEXED BY idx_memories_listable WHERE :project ISNULL AND {unexpired}

-- name: unexpired
m.active = 1 AND m.origin_type <> 'turn' AND ifnull(julianday(m.expires_at) > :today, 1) AND {shared}

-- name: newer
-- The seq of the latest recallable memory that an open link ties to the earlier row `hit`.
(SELECT m.seq FROM memory_open_links AS link CROSS JOIN memories AS m ON m.seq = link.later
    WHERE link.earlier = hit.seq AND {recallable}
        AND julianday(m.created_at) > (SELECT julianday(created_at) FROM memories WHERE seq = hit.seq)
    ORDER BY julianday(m.created_at) DESC, link.score DESC LIMIT 1)

-- name: is_forgotten
-- Someone hid the memory on purpose. A memory that the program withdrew is told apart by its
-- expiry, which is the moment when it was hidden.
+m.active = 0 AND m.superseded_by ISNULL AND m.expires_at IS NOT m.updated_at AND (m.project ISNULL OR m.project IS :project)

-- name: in_state
-- The memory is in :state. This must agree with `status` in memories/lookup.py, except that a
-- pinned memory is current too.
CASE WHEN m.active IS NOT 1 THEN :state = iif(m.superseded_by <> '', 'superseded', 'forgotten')
    WHEN julianday(m.expires_at) <= :today THEN :state = 'expired'
    ELSE :state = 'current' OR (:state = 'pinned' AND m.pinned = 1) END

-- name: weight
-- The registered Python function, on a row f of `memory_factors`.
memory_weight(f.confidence, f.source_trust, f.useful, f.not_useful, f.pinned,
    :today - f.fresh_day, :today - f.used_day, :half_life)

-- name: same_conversation
said WHERE chat = here.chat AND NOT is_commentary

-- name: speaker
-- Who spoke a turn: the first word of its author or of its leading "Name:". NULL outside a
-- conversation.
iif({in_conversation}, lower(iif(m.author <> '',
    substr(m.author, 1, instr(m.author || ' ', ' ') - 1),
    iif(instr(substr(m.content, 1, 40), ':') > 1,
        substr(m.content, 1, min(instr(m.content, ':'), instr(m.content || ' ', ' ')) - 1), '?'))), NULL)

-- name: unclassified
-- A partial index in migration 4 has this same condition, so that these rows are found without a scan.
(personal ISNULL OR rule ISNULL OR origin_type ISNULL)

-- name: idf
-- The idf of a term that `df` of `size` memories hold. :idf_bonus rewards holding more of the query.
(ln(1 + (max(size - max(df, 1), 0) + 0.5) / (max(df, 1) + 0.5)) + :idf_bonus)

-- name: in_period
(:period_start NOTNULL AND julianday(m.created_at) BETWEEN :period_start AND :period_end)

-- name: said
-- The current rows of conversations. They are ordered by time and then by seq, since a later import
-- may add a turn that was missed. One comparison of both would read all the rows of the same time.
-- Commentary is what the assistant says while it works: a turn that another of its own follows.
spoken AS NOT MATERIALIZED (
    SELECT seq, source_id AS chat, created_at AS at, author IS 'assistant' AS is_reply
    FROM memories WHERE source_type = 'conversation' AND +active = 1),
said AS NOT MATERIALIZED (
    SELECT *, iif(is_reply, coalesce(
        (SELECT is_reply FROM spoken WHERE chat = s.chat AND at = s.at AND seq > s.seq ORDER BY seq),
        (SELECT is_reply FROM spoken WHERE chat = s.chat AND at > s.at ORDER BY at, seq), 0), 0) AS is_commentary
    FROM spoken AS s)

-- name: around
-- `centres` has a seq, and in `centre` any value that the rows around it should carry.
-- Each row of `centres` with the two rows on either side in its conversation, and the steps to them.
-- Commentary is passed over, so one step leads from a question to its answer.
{said},
around (centre, seq, step, direction) AS (
    SELECT centre, seq, 0, column1 FROM centres, (VALUES (1), (-1))
    UNION ALL
    SELECT centre, iif(direction = 1,
            ifnull((SELECT seq FROM {same_conversation} AND at = here.at AND seq > here.seq ORDER BY seq),
                (SELECT seq FROM {same_conversation} AND at > here.at ORDER BY at, seq)),
            ifnull((SELECT seq FROM {same_conversation} AND at = here.at AND seq < here.seq ORDER BY seq DESC),
                (SELECT seq FROM {same_conversation} AND at < here.at ORDER BY at DESC, seq DESC))),
        step + direction, direction
    FROM around CROSS JOIN spoken AS here USING (seq) WHERE abs(step) < 2
)

-- name: row_numbers
-- The columns of the class Rows in index/rows.py that follow seq. For a deleted memory, m and f are
-- NULL.
size.sz, ifnull(f.merit, -1),
iif(f.pinned, 1e9, ifnull(f.fresh_day, 0) - :day_zero), iif(f.pinned, 1e9, ifnull(f.used_day, 0) - :day_zero),
ifnull(julianday(m.created_at), 0) - :day_zero,
iif(m.active = 1, ifnull(julianday(m.expires_at) - :day_zero, 9e999), -9e999),
CAST(ifnull(f.confidence, 0) * 255 AS INTEGER), CAST(ifnull(f.source_trust, 0) * 255 AS INTEGER),
ifnull({is_turn}, 0), m.learned_words NOTNULL, CAST(m.project AS BLOB), CAST(m.category AS BLOB), CAST(m.author AS BLOB),
CAST({speaker} AS BLOB)

-- name: tombstone
-- A row of `memory_erasures`, in the order of the class Tombstone.
CAST(id AS BLOB), CAST(nullif(project, '') AS BLOB), created_at, CAST(author AS BLOB), by_owner, received, digest
