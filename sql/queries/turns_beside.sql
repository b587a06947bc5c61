-- The current turns just before (:side is -1) or after (1) the turn :id, in their order.
WITH RECURSIVE centres AS (SELECT seq, id AS centre FROM memories WHERE id = :id),
{around}
SELECT {columns} FROM around CROSS JOIN memories AS m USING (seq)
WHERE step * :side > 0 AND {is_turn} AND ifnull(julianday(m.expires_at) > :today, 1) AND {within}
ORDER BY step;
