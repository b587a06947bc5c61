-- Bearer tokens for HTTP.

-- name: add
INSERT INTO memory_tokens (name, sha256, project, read_only, created_at, own)
VALUES (:name, :sha256, :project, :read_only, :created_at, :own) ON CONFLICT (name) DO NOTHING;

-- name: select
-- Selects every token, or the one with this hash.
SELECT name, project, read_only IS NOT 0, created_at, own IS 1 FROM memory_tokens
WHERE :sha256 ISNULL OR sha256 = :sha256 ORDER BY name;

-- name: revoke
DELETE FROM memory_tokens WHERE name = :name;
