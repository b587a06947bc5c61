-- Projects, their other names and their repositories.
-- `memory_facets` lists the active memories of a project under 'p' and its name.

-- name: in_use
SELECT EXISTS (SELECT 1 FROM memory_facets WHERE facet = 'p' || :name);

-- name: names
-- Steps from one name to the next in the index, rather than reading every row.
WITH RECURSIVE facets (facet) AS (
    SELECT 'p'
    UNION ALL
    SELECT (SELECT min(f.facet) FROM memory_facets AS f WHERE f.facet > facets.facet AND f.facet < 'q')
    FROM facets WHERE facet NOTNULL
)
SELECT CAST(substr(facet, 2) AS BLOB) FROM facets WHERE facet > 'p';

-- name: size
SELECT count(*) FROM memory_facets WHERE facet = 'p' || :name;

-- name: aliases
SELECT alias, project FROM memory_project_aliases;

-- name: repositories
SELECT checkout, folder, name, first_commit, remote, project FROM memory_repositories;

-- name: save_repository
INSERT OR REPLACE INTO memory_repositories (checkout, folder, name, first_commit, remote, project)
VALUES (:checkout, :folder, :name, :first_commit, :remote, :project);

-- name: off
SELECT project FROM memory_projects_off;

-- name: turn_off
INSERT OR IGNORE INTO memory_projects_off VALUES (:name);

-- name: turn_on
DELETE FROM memory_projects_off WHERE project = :name;

-- name: tokens
SELECT name FROM memory_tokens WHERE project IN (:source, :target) ORDER BY name;

-- name: members
SELECT seq FROM memories WHERE project = :name;

-- name: imported_files
-- Lists the passages of each notes file. Passages from before format 4 have no `source_place`, and
-- name their file only in `source_id`: by its path in the repository if they came from a team's
-- folder, or else by a full path.
SELECT CAST(project AS BLOB), CAST(ifnull(source_id, '') AS BLOB), CAST(source_place AS BLOB), CAST(source_path AS BLOB),
    json_group_array(seq),
    -- This is when a colleague last imported the file. After an edit, such as a pin, `updated_at`
    -- no longer says that, so `created_at` is used.
    max(CASE WHEN NOT received THEN NULL WHEN id IN (SELECT memory_id FROM memory_edits) THEN created_at ELSE updated_at END)
FROM memories AS m
WHERE {is_from_file} AND iif(source_place NOTNULL, source_section NOTNULL AND source_path NOTNULL,
    (source_id GLOB '[/\]*' OR source_id GLOB '?:[/\]*' OR (received AND source_id NOTNULL))
    -- A correction that was made in the store names the file, but is not from it.
    AND id || source_id NOT IN (
        SELECT superseded_by || source_id FROM memories AS m
        WHERE {is_from_file} AND superseded_by || source_id NOTNULL AND expires_at IS NOT updated_at))
GROUP BY +project, +source_id, source_place, source_path, received;

-- name: move
-- A memory that an import hid is recognised by `expires_at` = `updated_at`, so the two must stay
-- equal.
UPDATE memories SET project = :target, updated_at = :now,
    expires_at = iif(active <> 1 AND expires_at IS updated_at, :now, expires_at)
WHERE seq IN (SELECT value FROM json_each(:seqs)) AND project IS :source;

-- name: redirect
UPDATE memory_repositories SET project = :target WHERE project = :source;
UPDATE OR REPLACE memory_erasures SET project = :target WHERE project = :source;
UPDATE OR REPLACE memory_projects_off SET project = :target WHERE project = :source;
UPDATE memory_activity SET project = :target WHERE project = :source;
UPDATE memory_hook_sessions SET project = :target WHERE project = :source;
UPDATE memory_project_aliases SET project = :target WHERE project = :source;
INSERT OR REPLACE INTO memory_project_aliases (alias, project) VALUES (:source, :target);
DELETE FROM memory_project_aliases WHERE alias = :target;
