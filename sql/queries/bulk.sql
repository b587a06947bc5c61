-- Indexing many new rows in one go.

-- name: last_seq
SELECT ifnull(max(seq), -9223372036854775807) FROM memories;

-- name: triggers
SELECT name, sql FROM sqlite_master
WHERE type = 'trigger' AND name IN (
    'memories_fts_insert', 'memory_standings_insert', 'memory_facets_insert',
    'memory_edits_before_replace', 'memory_edits_insert', 'memory_vote_ids_insert');

-- name: index_rows_after
INSERT INTO memory_standings SELECT * FROM memory_standings_source WHERE seq > :seq;
INSERT OR IGNORE INTO memory_facets
SELECT value, pinned, standing, seq FROM memory_standings, json_each(facets) WHERE seq > :seq ORDER BY 1, 2, 3;
INSERT INTO memories_fts (rowid, content, tags, intent, learned_words, pieces)
SELECT * FROM memories_text WHERE seq > :seq;
INSERT INTO memory_changes (seq, reworded) SELECT seq, 1 FROM memories WHERE seq > :seq;
INSERT OR IGNORE INTO memory_files
SELECT value GLOB '*[*?]*', value, seq FROM memories, json_each(iif(json_valid(files), files, '[]'))
WHERE seq > :seq AND files <> '[]' AND type = 'text';

-- name: merge
-- Writes so many pages. A negative number begins to merge all segments, and a positive one goes on.
INSERT INTO memories_fts (memories_fts, rank) VALUES ('merge', :pages);
