-- Format 2. Everything here must run in a stock SQLite 3.40 with nothing loaded, and leave what a
-- running server of format 1 reads and writes in working order.

UPDATE memory_settings SET format = 2;

ALTER TABLE memories ADD COLUMN author TEXT;

CREATE TABLE memory_recalled (seq INTEGER PRIMARY KEY);
