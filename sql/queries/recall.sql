-- Keyword recall: the whole ranking. docs/ranking.md walks through it.
--
-- :candidates  [seq, score of the terms that are not in :terms, length, [similarity, its score]]
--              Those after the first :proposed are there as the neighbours of turns.
-- :terms       [FTS5 expression, idf] for each term whose list is short enough for bm25()
-- :links       [turn, other turn, steps apart]
-- :speakers    the query's words, any of which may name one, between spaces
-- The rest are the caller's filters and the constants of search/tuning.py.
WITH
-- 1. Each term that a memory holds earns its idf, times BM25's measure of how well it holds it.
evidence (seq, words, length, closeness, proposed) AS (
    SELECT value ->> 0, value ->> 1, value ->> 2, value ->> 3, key < :proposed FROM jsonb_each(:candidates)
    UNION ALL
    -- With huge column weights bm25() gives its ceiling, so the ratio is its tf and length part
    -- alone. That drops FTS5's own idf, which is about 0 for every word of a new store.
    SELECT memories_fts.rowid, (term.value ->> 1)
        * bm25(memories_fts, :tf, :tf, :tf, :tf, :tf) / bm25(memories_fts, 1e9, 1e9, 1e9, 1e9, 1e9),
        NULL, NULL, NULL
    FROM jsonb_each(:terms) AS term CROSS JOIN memories_fts
    WHERE memories_fts MATCH term.value ->> 0 AND +memories_fts.rowid IN (SELECT value ->> 0 FROM jsonb_each(:candidates))
    LIMIT -1 OFFSET 0  -- bm25() cannot be called from inside total()
),

-- 2. Add the meaning, and work out what multiplies the sum.
scored AS MATERIALIZED (
    SELECT seq, words, similarity, proposed AND (words > 0 OR similarity >= :least_similarity) AS is_match,
        iif({speaker} ISNULL, NULL, m.source_id) AS conversation,
        -- A memory that the model cannot read, or has not read yet, is as near as its words suggest.
        iif(similarity NOTNULL, :all_words * meaning,
            words * :legibility * :assumed_similarity * iif({speaker} ISNULL, :meaning, :turn_meaning)) AS meaning,
        iif(:period_start NOTNULL AND julianday(m.created_at) BETWEEN :period_start AND :period_end, :period_boost, 1)
        * iif({speaker} ISNULL, 1, :turn_scale * pow(min(length / :full_turn, 1), :turn_length)
            * iif(instr(:speakers, ' ' || {speaker} || ' '), 1, :other_speaker))
        * iif(:accented ISNULL, 1, 1 - :other_accents * (
            SELECT total(word.value ->> 0) FROM json_each(:accented) AS word
            WHERE seq IN (SELECT value FROM json_each(word.value -> 1)) AND NOT (instr(lower(m.content), word.value ->> 2)
                OR instr(lower(m.content), word.value ->> 3) OR instr(m.content, word.value ->> 4))))
        * iif(m.rejected_words ISNULL, 1, 1 - :rejection * pow((
            SELECT avg(instr(' ' || m.rejected_words || ' ', ' ' || value || ' ') > 0) FROM json_each(:stems)), 2))
        AS fit,
        -- Low confidence, low trust and votes against bite harder than age: from 1 down to 0.1.
        sqrt(min(f.merit / :doubtful_merit, 1) * 0.99 + 0.01) AS doubt,
        {weight} AS weight
    FROM (
        SELECT seq, total(words) AS words, max(closeness) ->> 0 AS similarity, max(closeness) ->> 1 AS meaning,
            max(length) AS length, max(proposed) AS proposed
        FROM evidence GROUP BY seq
    ) CROSS JOIN memories AS m USING (seq) CROSS JOIN memory_factors AS f USING (seq)
    WHERE {recallable}
),

-- 3. In a conversation, the best matches share their score with the turns around them.
best AS MATERIALIZED (
    SELECT seq, conversation, words + meaning AS score, (words + meaning) * {prior} AS relevance
    FROM scored WHERE is_match ORDER BY relevance DESC, seq DESC LIMIT :context_givers
),
context AS MATERIALIZED (
    SELECT link.value ->> 1 AS seq, total(score * (:context_shares ->> ((link.value ->> 2) + 2)))
        + :conversation_share * (SELECT max(score) FROM best WHERE conversation = giver.conversation) AS shared
    FROM json_each(:links) AS link CROSS JOIN best AS giver ON giver.seq = link.value ->> 0
    WHERE relevance >= :least_giver * (SELECT max(relevance) FROM best) GROUP BY 1
),
in_context AS (
    SELECT *, iif(conversation ISNULL, 0, ifnull((SELECT shared FROM context WHERE seq = scored.seq), 0)) AS shared
    FROM scored
)

-- 4. The weight's share of the prior is bounded, so age alone never lifts a weak match over a strong one.
SELECT {columns}, (words + shared + meaning) * {prior} AS relevance, (words + shared) * fit, weight, similarity, words
FROM in_context CROSS JOIN memories AS m USING (seq)
WHERE is_match OR shared > 0 ORDER BY relevance DESC, weight DESC, seq DESC LIMIT :limit;
