-- Exporting memories with what a merge must know of them, and merging. Text is selected as bytes.

-- name: count
SELECT count(*) FROM memories AS m WHERE {wanted};

-- name: select
-- One of the three conditions below is appended. The last column tells whether the memory has any
-- history, which saves the look-ups for most rows.
SELECT {columns},
    EXISTS (SELECT 1 FROM memory_edits WHERE memory_id = m.id)
    OR EXISTS (SELECT 1 FROM feedback_log WHERE memory_id = m.id)
    OR EXISTS (SELECT 1 FROM memory_cleared WHERE first_id = m.id)
FROM memories AS m

-- name: where_wanted
WHERE {wanted} ORDER BY seq;

-- name: where_ids
WHERE id IN (SELECT value FROM json_each(:ids));

-- name: where_page
WHERE seq BETWEEN :page * 100 - iif(:page > 0, 0, 99) AND :page * 100 + iif(:page < 0, 0, 99)
    AND (:project ISNULL OR project = :project)
ORDER BY seq;

-- name: first_ids
SELECT CAST(id AS BLOB) FROM memories AS m WHERE {wanted} ORDER BY id LIMIT :limit;

-- name: votes
-- Votes without an id are older than the rest.
SELECT useful = 1, CAST(context AS BLOB), CAST(query AS BLOB), CAST(created_at AS BLOB), vote_id
FROM feedback_log LEFT JOIN memory_vote_ids ON log_id = id WHERE memory_id = :id
ORDER BY vote_id NOTNULL, iif(vote_id ISNULL, id, julianday(created_at)), vote_id;

-- name: history
SELECT (SELECT json_group_object(field, edited_at ORDER BY field) FROM memory_edits WHERE memory_id = :id),
    (SELECT json_group_object(change_id, json_array(useful, not_useful) ORDER BY change_id)
        FROM memory_count_changes WHERE memory_id = :id),
    (SELECT json_group_object(successor_id, hidden_id ORDER BY successor_id)
        FROM memory_rivals WHERE memory_id = :id AND hidden_id NOTNULL),
    (SELECT json_group_array(second_id ORDER BY second_id) FROM memory_cleared WHERE first_id = :id);

-- name: tombstones
SELECT {tombstone} FROM memory_erasures
WHERE :project ISNULL OR project = :project ORDER BY id, project, created_at;

-- name: tombstones_by_ids
SELECT {tombstone} FROM memory_erasures
WHERE id IN (SELECT value FROM json_each(:ids));

-- name: add_tombstone
-- Where two stores erased one memory, every store keeps the same of the two tombstones.
INSERT INTO memory_erasures (id, project, created_at, author, by_owner, received, digest)
VALUES (?, ifnull(?, ''), ?, ?, ?, ?, ?)
ON CONFLICT DO UPDATE SET author = excluded.author, by_owner = excluded.by_owner, received = excluded.received,
    digest = ifnull(excluded.digest, digest)
WHERE (NOT excluded.received, ifnull(excluded.by_owner, -1), ifnull(excluded.author, ''), ifnull(excluded.digest, ''))
    > (NOT received, ifnull(by_owner, -1), ifnull(author, ''), ifnull(digest, ''));

-- name: to_erase
-- A tombstone is stored as it arrives, and its memory erased when the merge ends.
SELECT DISTINCT m.id FROM memory_erasures AS e CROSS JOIN memories AS m USING (id)
WHERE (:project ISNULL OR m.project = :project)
    AND (length(m.id) >= :unique_length OR e.created_at = strftime('%Y-%m-%dT%H:%M:%fZ', m.created_at));

-- name: update
-- Only the columns that change are named: an odd value in another must neither fail nor be respelled.
UPDATE memories SET ASSIGNMENTS WHERE id = :id;

-- name: clear_history
DELETE FROM memory_edits WHERE memory_id = :id;
DELETE FROM memory_count_changes WHERE memory_id = :id;

-- name: add_edit
INSERT OR REPLACE INTO memory_edits VALUES (?, ?, ?);

-- name: add_count_change
INSERT OR REPLACE INTO memory_count_changes VALUES (?, ?, ?, ?);

-- name: add_rival
INSERT INTO memory_rivals VALUES (?, ?, ?)
ON CONFLICT DO UPDATE SET hidden_id = ifnull(excluded.hidden_id, hidden_id);

-- name: clear_votes
DELETE FROM feedback_log WHERE memory_id = :id;

-- name: add_vote
-- A trigger gives each new vote an id, which is replaced here by the id that the vote came with.
INSERT INTO feedback_log (memory_id, useful, context, query, created_at)
VALUES (:memory_id, :useful, :context, :query, iif(:created_at GLOB '*.000Z', datetime(:created_at), :created_at));
DELETE FROM memory_vote_ids WHERE log_id = last_insert_rowid();
INSERT INTO memory_vote_ids SELECT last_insert_rowid(), :id WHERE :id NOTNULL;

-- name: open_rivalries
SELECT memory_id, successor_id FROM memory_rivals WHERE hidden_id ISNULL ORDER BY 1, 2;

-- name: inner_links
-- Selects the memories whose successor was superseded too, since only these can be part of a cycle.
SELECT CAST(m.id AS BLOB), CAST(m.superseded_by AS BLOB)
FROM memories AS m CROSS JOIN memories AS next ON next.id = m.superseded_by
WHERE m.superseded_by NOTNULL AND next.superseded_by NOTNULL;
