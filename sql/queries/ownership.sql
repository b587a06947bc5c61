-- The owner's names, and what others have asked them to erase.

-- name: names
SELECT CAST(name AS BLOB) FROM memory_own_names;

-- name: add_name
INSERT OR IGNORE INTO memory_own_names VALUES (?);

-- name: request_erasure
INSERT INTO memory_erasure_requests (memory_id, author) VALUES (:id, :author)
ON CONFLICT DO UPDATE SET author = :author, answered = 0 WHERE :again;
