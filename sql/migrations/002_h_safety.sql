-- ---------------------------------------------------------------------------------------------
-- A new half-life
-- ---------------------------------------------------------------------------------------------

-- Sorting every row anew would lock writers out for seconds, so servers do it a batch at a time.
-- While this table has its row, the standings from `next_seq` on are still those of the old
-- half-life, and the stored order must not be used.
CREATE TABLE memory_reordering (id INTEGER PRIMARY KEY CHECK (id = 1), next_seq INTEGER);

DROP TRIGGER IF EXISTS memory_standings_half_life;
CREATE TRIGGER memory_standings_half_life AFTER UPDATE OF half_life_days ON memory_settings
WHEN new.half_life_days <> old.half_life_days BEGIN
    DELETE FROM memory_reordering;
    INSERT INTO memory_reordering SELECT 1, seq FROM memories ORDER BY seq LIMIT 1;
    UPDATE memory_reordering SET next_seq = next_seq;
END;

-- Any update of the row sorts the next batch.
CREATE TRIGGER memory_reordering_step AFTER UPDATE ON memory_reordering BEGIN
    DELETE FROM memory_standings
    WHERE seq IN (SELECT seq FROM memories WHERE seq >= new.next_seq ORDER BY seq LIMIT 500);
    INSERT INTO memory_standings SELECT * FROM memory_standings_source
    WHERE seq IN (SELECT seq FROM memories WHERE seq >= new.next_seq ORDER BY seq LIMIT 500);
    DELETE FROM memory_reordering;
    INSERT INTO memory_reordering SELECT 1, seq FROM memories WHERE seq >= new.next_seq ORDER BY seq LIMIT 1 OFFSET 500;
END;
