-- Imported conversations. A conversation is the turns that share a `source_id`.

-- name: sessions
SELECT CAST(source_id AS BLOB), CAST(min(project) AS BLOB),
    CAST(min(created_at) AS BLOB), CAST(max(created_at) AS BLOB), count(*)
FROM memories AS m
WHERE {in_conversation} AND {is_turn} AND {recallable}
    AND (:sources ISNULL OR source_id IN (SELECT value FROM json_each(:sources)))
GROUP BY source_id
HAVING :active_since ISNULL OR julianday(max(created_at)) >= julianday(:active_since)
ORDER BY max(created_at) DESC, source_id LIMIT :limit OFFSET :offset;

-- name: first_request
SELECT CAST(content AS BLOB) FROM memories AS m
WHERE {in_conversation} AND source_id = :session AND {is_turn} AND author = 'user' AND {recallable}
ORDER BY created_at, seq LIMIT 1;

-- name: edits
SELECT CAST(content AS BLOB) FROM memories AS m
WHERE {in_conversation} AND source_id = :session AND {is_turn} AND instr(tags, json_quote(:tag)) AND {recallable}
ORDER BY created_at, seq;

-- name: edits_naming
SELECT CAST(source_id AS BLOB), CAST(content AS BLOB) FROM memories AS m
WHERE {in_conversation} AND {is_turn} AND instr(tags, json_quote(:tag)) AND instr(content, :name) AND {recallable};

-- name: turns
SELECT {columns} FROM memories AS m
WHERE {in_conversation} AND source_id = :session AND {is_turn} AND {recallable}
ORDER BY created_at, seq LIMIT :limit OFFSET :offset;
