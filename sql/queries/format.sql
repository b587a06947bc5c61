-- Recognising a file, and its settings.

-- name: columns
SELECT name FROM pragma_table_info(:table);

-- name: object_count
SELECT count(*) FROM sqlite_master;

-- name: stated
SELECT max(CAST(format AS INTEGER)) FROM memory_settings;

-- name: half_life
SELECT half_life_days FROM memory_settings;

-- name: set_half_life
UPDATE memory_settings SET half_life_days = :days;

-- name: is_reordering
SELECT EXISTS (SELECT 1 FROM memory_reordering);

-- name: reorder_some
UPDATE memory_reordering SET next_seq = next_seq;

-- name: schema
SELECT name, type, sql FROM sqlite_master
WHERE sql NOTNULL AND name NOT GLOB 'sqlite_*' AND NOT (type = 'table' AND name GLOB 'memories_fts_*')
ORDER BY rowid;

-- name: reset
INSERT OR IGNORE INTO memory_settings (id, format, half_life_days) VALUES (1, :format, 30);
UPDATE memory_settings SET bulk_loading = 0;
UPDATE memories SET text_hash = text_hash(CAST(content AS BLOB)) WHERE text_hash IS NOT text_hash(CAST(content AS BLOB));

-- name: index_text
INSERT INTO memories_fts (memories_fts) VALUES ('rebuild');
