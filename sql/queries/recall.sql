-- Keyword recall: the whole ranking. docs/ranking.md walks through it.
--
-- A term is known by its place in :terms, and a memory by its seq, which is its rowid.
-- :terms       objects, with the fields of `_describe` in recall/ranking.py
-- :phrases     [term, FTS5 expression], one for each of a term's alternatives
-- :cosines     with a model: [seq, cosine to the query, that cosine after mean-centring]
-- :query, :event   the text to find cues in: a hook's whole prompt or error, or else the query
-- :by_words, :with_model   the weights of the features of `match`, from recall/match_weights.py
-- The other parameters are the caller's filters and the constants of core/tuning.py.
--
-- These are NULL in a small store. In a large one, the in-memory index saves reading every match:
-- :candidates  the only seqs that can be among the best
-- :postings    [term, seq, occurrences, length in words], in place of that term's :phrases
-- :holders     each term's document frequency: how many memories hold it
-- :size, :average_length   the number of memories that pass the filters, and BM25's average length
--
-- SQLite expands a CTE again at each mention, with all that it mentions, even if it is materialized.
-- So each mention of a late step adds to the time that a new process takes to compile this query.
WITH RECURSIVE
candidates (seq) AS MATERIALIZED (SELECT value FROM jsonb_each(:candidates)),
recallable AS NOT MATERIALIZED (SELECT * FROM memories AS m WHERE {recallable}),

-- 1. `strength` is BM25's tf part for a term in a memory: from 0 to 1, by frequency and length.
found (term, seq, strength) AS (
    -- Huge column weights saturate the tf part, so the ratio of the two calls is the tf part alone.
    -- This drops FTS5's own idf, which counts hidden rows, and is about 0 in a new store.
    SELECT phrase.value ->> 0, memories_fts.rowid,
        bm25(memories_fts, :tf, :tf, :tf, :tf, :tf) / bm25(memories_fts, 1e9, 1e9, 1e9, 1e9, 1e9)
    FROM jsonb_each(:phrases) AS phrase CROSS JOIN memories_fts
    WHERE memories_fts MATCH phrase.value ->> 1 AND (:candidates ISNULL OR +memories_fts.rowid IN candidates)
    UNION ALL
    SELECT value ->> 0, value ->> 1,
        :tf / (:tf + :k1 * (1 - :b + :b * (value ->> 3) / :average_length) / (value ->> 2))
    FROM jsonb_each(:postings)
    UNION ALL
    -- A query that names nothing but a date has a term that every memory of that time holds.
    SELECT :date_term, seq, :usual_strength
    FROM (SELECT seq FROM candidates UNION ALL SELECT seq FROM memories WHERE :candidates ISNULL AND :date_term NOTNULL)
    CROSS JOIN memories AS m USING (seq) WHERE :date_term NOTNULL AND {in_period}
    LIMIT -1 OFFSET 0  -- stops SQLite from flattening this into max() below, where bm25() fails
),
held AS MATERIALIZED (
    SELECT seq, term, strength * iif(:terms -> term ->> 'accented' ISNULL OR EXISTS (
        SELECT 1 FROM json_each(:terms -> term -> 'accented') WHERE instr(casefold(CAST(m.content AS BLOB)), value)
    ), 1, 1 - :other_accents) * iif(
        -- A word from a vote counts for little alone, since step 3 takes such words together.
        -- Where the memory's own text has it too, the tf part is what that text would earn alone.
        m.learned_words NOTNULL AND term_count(:terms -> term -> 'phrases', CAST(m.learned_words AS BLOB)), (
            SELECT iif(tf, tf / (tf + 1 - strength), :lone_learned_word) FROM (SELECT term_count(
                :terms -> term -> 'phrases', CAST(concat_ws(' ', m.content, m.tags, m.intent, m.author, m.title, m.cues) AS BLOB)) AS tf)
        ), 1) AS strength
    FROM (SELECT seq, term, max(strength) AS strength FROM found GROUP BY seq, term)
    CROSS JOIN recallable AS m USING (seq)
    -- The words of a vote are private, so a colleague finds no memory by them alone.
    WHERE :colleague ISNULL OR m.learned_words ISNULL
        OR term_count(:terms -> term -> 'phrases', CAST(concat_ws(' ', m.content, m.tags, m.intent, m.author, m.title, m.cues) AS BLOB))
),

-- 2. What each term is worth: its idf among the memories that pass the filters.
store (size) AS MATERIALIZED (SELECT ifnull(:size, (SELECT count(*) FROM recallable))),
terms AS MATERIALIZED (
    SELECT term, word, holders, (value ->> 'boost') * {idf} AS idf, value ->> 'is_quoted' AND holders AS is_required,
        value ->> 'tag' AS tag, value -> 'phrases' AS phrases
    FROM store, (
        SELECT key AS term, value ->> 'word' AS word, value,
            ifnull(:holders ->> key, (SELECT count(*) FROM held WHERE term = key)) AS holders
        FROM json_each(:terms))
),
-- The text scores for holding every word as typed, and for one word that no other memory has.
scale AS MATERIALIZED (
    SELECT size, ifnull(all_words, rare_word) AS all_words, rare_word, required,
        -- The share of the query's idf in words that no memory holds, which hints at an unknown
        -- topic. It is scaled down in a small store, where most words are unknown.
        ifnull(unknown, 0) * min(size / :small_store, 1) AS strangeness
    FROM (SELECT size, {idf} * :usual_strength AS rare_word FROM store, (SELECT 1 AS holders)), (
        SELECT sum(idf) * :usual_strength AS all_words, total(idf * NOT holders) / sum(idf) AS unknown,
            total(is_required) AS required
        FROM terms WHERE term = word)
),

-- 3. Each memory's own score: its words, by the best spelling of each, its meaning, and its precedents.
-- A precedent is a query that the memory was useful for: the words that votes taught it, or the trigger
-- of a note that was used. `precedent` is from 0 to 1, and rises only when most of the query is in one.
parts (seq, words, required, similarity, centred) AS (
    SELECT seq, max(idf * strength), max(is_required), NULL, NULL FROM held JOIN terms USING (term) GROUP BY seq, word
    UNION ALL SELECT value ->> 0, 0, 0, value ->> 1, value ->> 2 FROM jsonb_each(:cosines)
    UNION ALL SELECT value, 0, 0, NULL, NULL FROM jsonb_each(:candidates)
    UNION ALL SELECT seq, 0, 0, NULL, NULL FROM memories AS m WHERE :candidates ISNULL AND {in_conversation}
),
own AS MATERIALIZED (
    SELECT seq, words, similarity, centred, {is_turn} AS is_turn, iif({is_turn}, length(m.content), 0) AS characters,
        iif({in_conversation}, m.source_id, NULL) AS conversation,
        iif({is_turn} AND (SELECT is_commentary FROM said WHERE seq = m.seq), :commentary, 1) AS finality,
        words > 0 OR ifnull(similarity >= :least_similarity + :unknown_topic * strangeness, 0) AS is_match,
        -- Without a usable vector, the similarity is estimated from the text score.
        :legibility * :meaning * ifnull(all_words * max(centred, 0), words * :assumed_similarity) AS meaning,
        iif(m.learned_words ISNULL AND m.id NOT IN (SELECT memory_id FROM memory_note_counts WHERE used), 0, (
            SELECT max(worth * pow(max((
                SELECT sqrt(total(idf * is_shared) * :usual_strength / all_words * min(total(is_shared) / min(word_count(text), 3), 1))
                    -- A telling word that only other memories hold makes this another question, however
                    -- alike the rest is. A query too long for a vote to keep whole always has such words.
                    * (1 - :is_short * max(idf * is_elsewhere * NOT is_shared) / max(idf * is_shared))
                FROM (
                    SELECT idf, term_count(phrases, text) > 0 AS is_shared,
                        holders AND NOT EXISTS (SELECT 1 FROM held WHERE seq = m.seq AND term = word) AS is_elsewhere
                    FROM terms WHERE term = word)
            ) - :least_precedent, 0) / (1 - :least_precedent), 2))
            FROM (
                SELECT CAST(m.learned_words AS BLOB) AS text, 1 AS worth
                UNION ALL SELECT CAST("trigger" AS BLOB), :use FROM memory_activity
                WHERE memory_id = m.id AND outcome IN ('used', 'useful'))
        )) AS precedent,
        iif(m.rejected_words ISNULL, 0, pow((
            SELECT avg(instr(' ' || m.rejected_words || ' ', ' ' || value || ' ') > 0) FROM json_each(:stems)), 2)) AS rejected
    FROM scale, (
        SELECT seq, total(words) AS words, total(required) AS quoted, max(similarity) AS similarity, max(centred) AS centred
        FROM parts GROUP BY seq
    ) CROSS JOIN recallable AS m USING (seq)
    WHERE quoted = required
),

-- 4. The prior, which multiplies that score. The weight has only a share in it, so age never lifts
-- a weak match over a strong one. `doubt` falls to 0.1 with low confidence, trust and usefulness.
-- `fit` holds the boosts for the query's date and speaker, and the penalties for commentary and not-useful votes.
weighed AS MATERIALIZED (
    SELECT own.*, words + meaning + ifnull(precedent, 0) * :precedent * all_words AS score, {weight} AS weight,
        sqrt(min(f.merit / :doubtful_merit, 1) * 0.99 + 0.01) AS doubt,
        iif({in_period}, :period_boost, 1)
        * iif(is_turn, :turn_scale * iif(instr(:speakers, ' ' || {speaker} || ' '), 1, :other_speaker), 1)
        * finality * (1 - :rejection * rejected) AS fit
    FROM scale, own CROSS JOIN memories AS m USING (seq) CROSS JOIN memory_factors AS f USING (seq)
    WHERE is_match OR is_turn
),
scored AS (SELECT *, fit * doubt * (1 - :weight_share + :weight_share * weight) AS prior FROM weighed),

-- 5. In a conversation, the best matches share their score with the turns around them.
-- Near-identical turns count once. Here and in `ranked`, LIMIT takes the rows in the window's order.
-- An outer ORDER BY would make SQLite first compare every match with all the better ones.
best AS MATERIALIZED (
    SELECT seq, conversation, score, relevance FROM (
        SELECT seq, conversation, (words + meaning) * finality AS score, score * prior AS relevance,
            is_copy(:stems, {turn_text})
                OVER (ORDER BY score * prior DESC, seq DESC ROWS UNBOUNDED PRECEDING) AS is_copy
        FROM scored AS hit WHERE is_match)
    WHERE NOT is_copy LIMIT :context_givers
),
centres AS MATERIALIZED (
    SELECT seq, score, max(score) OVER (PARTITION BY conversation) AS top FROM best WHERE conversation NOTNULL
),
-- This also defines `said`, which step 3 reads.
{around},
context AS MATERIALIZED (
    SELECT near.seq, total(score * (:context_shares ->> (step + 2))) + :conversation_share * max(top) AS shared
    FROM (SELECT DISTINCT centre, seq, step FROM around) AS near CROSS JOIN centres AS giver ON giver.seq = centre
    GROUP BY near.seq
),

-- 6. The order.
-- A turn counts for less the more of its conversation is ahead of it, so that others get a place.
summed AS (
    SELECT seq, is_turn, conversation, characters, (score + ifnull(shared, 0)) * prior AS alone,
        (words + ifnull(shared, 0)) * fit AS text_score, weight, similarity, centred, words,
        ifnull(precedent, 0) - rejected AS precedent
    FROM scored LEFT JOIN context USING (seq)
    WHERE is_match OR shared > 0
),
spread AS MATERIALIZED (
    SELECT *, alone * iif(is_turn, max(:least_further_turn, pow(:further_turn, (
        total(characters) OVER (PARTITION BY conversation ORDER BY alone DESC, seq DESC) - characters) / :passage)), 1) AS relevance
    FROM summed
),
ranked AS MATERIALIZED (
    SELECT seq, relevance FROM (
        SELECT seq, relevance, is_copy(:stems, {turn_text}) OVER (
            ORDER BY relevance DESC, weight DESC, seq DESC ROWS UNBOUNDED PRECEDING) AS is_copy
        FROM spread AS hit)
    WHERE NOT is_copy LIMIT :pool
),
-- The later memory that is linked to each ranked one, and the one that is linked to that in turn.
links (earlier, seq, step) AS (
    SELECT NULL, seq, 0 FROM ranked
    UNION ALL SELECT seq, {newer}, step + 1 FROM links AS hit WHERE step < 2 AND seq NOTNULL
),

-- 7. `match`: how sure we are that a ranked or linked memory bears on the query.
-- These are the features of a logistic regression, which docs/match.md explains. Words are counted in
-- units of a word that one memory holds, so that no feature grows with the store.
judged AS MATERIALIZED (
    SELECT seq, newer, is_ranked, required, relevance, text_score, weight, similarity, iif(relevance NOTNULL, json_object(
        'base', 1,
        'meaning', centred,
        'words', words / rare_word / sqrt(1 + all_words / rare_word),
        'tags', iif(m.tags = '[]', 0, (
            SELECT min(total(idf) * :usual_strength / rare_word, 2) FROM terms
            WHERE term = word AND holders AND instr(replace(lower(m.tags), '-', '"'), '"' || tag))),
        'lead', max(min((relevance - second) / first, 1), 0),
        -- The best of the cues that appear. A cue is worth less the more often it has fired without a use.
        -- It counts twice if it is the whole event, as a bare slash command is, which has few words to score.
        'cue', (
            SELECT ifnull(max(ifnull(min(:cue_patience * (1 + used) / (:cue_patience + fired), 1), 1)
                * iif(CAST(value AS BLOB) = :event, 2, 1)), 0)
            FROM json_each(iif(json_valid(m.cues), m.cues, '[]'))
            LEFT JOIN memory_cue_counts ON memory_id = m.id AND cue = value
            WHERE cue_appears(CAST(value AS BLOB), ifnull(:event, :query))),
        -- Cues say at which events a memory matters, so an event without any of them counts against it.
        'has_cues', :event NOTNULL AND m.cues <> '[]',
        'precedent', precedent
    ), NULL) AS evidence
    FROM scale, (
        SELECT max(relevance) AS first, iif(count(*) = 2, min(relevance), 0) AS second
        FROM (SELECT relevance FROM best LIMIT 2)
    ), (SELECT earlier AS seq, seq AS newer, min(step) = 1 AS is_ranked FROM links WHERE step GROUP BY earlier)
    CROSS JOIN memories AS m USING (seq) LEFT JOIN spread USING (seq)
),
-- `place` is NULL for a memory that is no hit by its own rank.
matched AS MATERIALIZED (
    SELECT *, iif(is_ranked AND certainty >= :min_match AND row_number() OVER by_rank <= :limit, row_number() OVER by_rank, NULL) AS place
    FROM (
        SELECT *, iif(relevance > 0, 1 / (1 + exp(-(
            SELECT total(value * (iif(similarity ISNULL, :by_words, :with_model) ->> key)) FROM json_each(evidence)
        ))), 0.0) AS certainty
        FROM judged LIMIT -1 OFFSET 0)  -- so that `certainty` is worked out once for each row
    WINDOW by_rank AS (ORDER BY is_ranked AND certainty >= :min_match DESC, relevance DESC, weight DESC, seq DESC)
),

-- 8. A hit is followed by the later memory that is linked to it, and the last hits make room.
-- The first hit's comes second. Any other keeps its place if it is a hit itself, and otherwise waits until
-- after the best five, since half of all links join two memories that both hold.
-- A later memory must still reach :min_match, and hold what the query has in quotes.
placed AS (
    SELECT hit.*, iif(hit.place ISNULL, earlier.seq, NULL) AS rides_with,
        ifnull(min(iif(earlier.place = 1, 1, max(earlier.place, 5))) + 0.5, hit.place) AS position
    FROM matched AS hit LEFT JOIN matched AS earlier
        ON earlier.newer = hit.seq AND earlier.place AND (earlier.place = 1 OR hit.place ISNULL)
    WHERE hit.certainty >= :min_match AND (hit.relevance NOTNULL OR NOT hit.required)
    GROUP BY hit.seq HAVING position ORDER BY position LIMIT :limit
)
-- `threshold` is the relevance that a row outside :candidates would need to enter the pool.
-- The caller needs it even when there is no hit, so there is then one row with no memory.
SELECT {columns}, ifnull(relevance, 0.0), ifnull(text_score, 0.0),
    ifnull(weight, (SELECT {weight} FROM memory_factors AS f WHERE f.seq = hit.seq)),
    similarity, certainty, ifnull(evidence, 'null'),
    (SELECT CAST(id AS BLOB) FROM memories WHERE seq = newer),
    (SELECT CAST(id AS BLOB) FROM memories WHERE seq = rides_with), threshold
FROM (SELECT iif(count(*) = :pool, min(relevance), 0) AS threshold FROM ranked)
    LEFT JOIN placed AS hit LEFT JOIN memories AS m USING (seq)
ORDER BY position;
