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
