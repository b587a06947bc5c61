-- Keyword recall: the whole ranking. docs/ranking.md walks through it.
--
-- A term is known by its place in :terms, and a memory by its seq, which is its rowid.
-- :terms       [word, boost, is it quoted, its accented forms, how a tag that is this word begins,
--              its FTS5 phrases].
--              `word` is the term's own number if
--              it was typed, and the number of the typed term if it is another spelling of that
-- :phrases     [term, FTS5 expression], one for each of a term's alternatives
-- :cosines     with a model: [seq, cosine to the query, that cosine after mean-centring]
-- :by_words, :with_model   the weights of the features of `match`, from recall/fitted.py
-- The other parameters are the caller's filters and the constants of model/tuning.py.
--
-- These are NULL in a small store. In a large one, the in-memory index saves reading every match:
-- :candidates  the only seqs that can be among the best
-- :postings    [term, seq, occurrences, length in words], in place of that term's :phrases
-- :holders     each term's document frequency: how many memories hold it
-- :size, :average_length   the number of memories that pass the filters, and BM25's average length
WITH RECURSIVE
candidates (seq) AS MATERIALIZED (SELECT value FROM jsonb_each(:candidates)),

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
    SELECT seq, term, strength * iif(:terms ->> term ->> 3 ISNULL OR EXISTS (
        SELECT 1 FROM json_each(:terms -> term -> 3) WHERE instr(casefold(CAST(m.content AS BLOB)), value)
    ), 1, 1 - :other_accents) * iif(
        -- Words that a memory has only from a vote count for little alone. Step 3 takes them together.
        m.learned_words NOTNULL AND holds_term(:terms -> term -> 5, CAST(m.learned_words AS BLOB)) AND NOT holds_term(
            :terms -> term -> 5, CAST(concat_ws(' ', m.content, m.tags, m.intent, m.author) AS BLOB)),
        :lone_learned_word, 1) AS strength
    FROM (SELECT seq, term, max(strength) AS strength FROM found GROUP BY seq, term)
    CROSS JOIN memories AS m USING (seq) WHERE {recallable}
),

-- 2. What each term is worth: its idf among the memories that pass the filters.
store (size) AS MATERIALIZED (SELECT ifnull(:size, (SELECT count(*) FROM memories AS m WHERE {recallable}))),
terms AS MATERIALIZED (
    SELECT term, word, holders, (value ->> 1) * {idf} AS idf, value ->> 2 AND holders AS is_required,
        value ->> 4 AS tag, value -> 5 AS phrases
    FROM store, (
        SELECT key AS term, value ->> 0 AS word, value,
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

-- 3. Each memory's own score: its words, by the best spelling of each, its meaning, and its cues.
-- A cue is what the memory was useful for before: the words that votes taught it, or the trigger of a
-- note that was used. `cue` is from 0 to 1, and rises only when most of the query is one of them.
parts (seq, words, required, similarity, centred) AS (
    SELECT seq, max(idf * strength), max(is_required), NULL, NULL FROM held JOIN terms USING (term) GROUP BY seq, word
    UNION ALL SELECT value ->> 0, 0, 0, value ->> 1, value ->> 2 FROM jsonb_each(:cosines)
    UNION ALL SELECT value, 0, 0, NULL, NULL FROM jsonb_each(:candidates)
    UNION ALL SELECT seq, 0, 0, NULL, NULL FROM memories AS m WHERE :candidates ISNULL AND {in_conversation}
),
own AS MATERIALIZED (
    SELECT seq, words, similarity, centred, {is_turn} AS is_turn, iif({is_turn}, length(m.content), 0) AS characters,
        iif({in_conversation}, m.source_id, NULL) AS conversation,
        words > 0 OR ifnull(similarity >= :least_similarity + :unknown_topic * strangeness, 0) AS is_match,
        :legibility * CASE
            -- Without a usable vector, the similarity is estimated from the text score.
            WHEN similarity ISNULL THEN words * :assumed_similarity * iif({is_turn}, :turn_meaning, :meaning)
            WHEN {is_turn} THEN all_words * :turn_meaning * max(centred, 0)
                * pow(min(length(m.content) / :full_turn, 1), :turn_length)
            ELSE all_words * :meaning * max(similarity - :unrelated_similarity, 0) END AS meaning,
        iif(m.learned_words ISNULL AND m.id NOT IN (SELECT memory_id FROM memory_note_counts WHERE used), 0, (
            SELECT max(worth * pow(max(sqrt((
                SELECT total(idf) * :usual_strength / all_words * min(count(*) * 1.0 / min(word_count(text), 3), 1)
                FROM terms WHERE term = word AND holds_term(phrases, text)
            )) - :least_cue, 0) / (1 - :least_cue), 2))
            FROM (
                SELECT CAST(m.learned_words AS BLOB) AS text, 1 AS worth
                UNION ALL SELECT CAST("trigger" AS BLOB), :use FROM memory_activity
                WHERE memory_id = m.id AND outcome IN ('used', 'useful'))
        )) AS cue,
        iif(m.rejected_words ISNULL, 0, pow((
            SELECT avg(instr(' ' || m.rejected_words || ' ', ' ' || value || ' ') > 0) FROM json_each(:stems)), 2)) AS rejected
    FROM scale, (
        SELECT seq, total(words) AS words, total(required) AS quoted, max(similarity) AS similarity, max(centred) AS centred
        FROM parts GROUP BY seq
    ) CROSS JOIN memories AS m USING (seq)
    WHERE quoted = required AND {recallable}
),

-- 4. The prior, which multiplies that score. The weight has only a share in it, so age never lifts
-- a weak match over a strong one. `doubt` falls to 0.1 with low confidence, trust and usefulness.
-- `fit` holds the boosts for the query's date and speaker, and the penalty from not-useful votes.
weighed AS MATERIALIZED (
    SELECT own.*, words + meaning + ifnull(cue, 0) * :cue * all_words AS score, {weight} AS weight, sqrt(min(f.merit / :doubtful_merit, 1) * 0.99 + 0.01) AS doubt,
        iif({in_period}, :period_boost, 1)
        * iif(is_turn, :turn_scale * iif(instr(:speakers, ' ' || {speaker} || ' '), 1, :other_speaker), 1)
        * (1 - :rejection * rejected) AS fit
    FROM scale, own CROSS JOIN memories AS m USING (seq) CROSS JOIN memory_factors AS f USING (seq)
    WHERE is_match OR is_turn
),
scored AS (SELECT *, fit * doubt * (1 - :weight_share + :weight_share * weight) AS prior FROM weighed),

-- 5. In a conversation, the best matches share their score with the turns around them.
-- Near-identical turns count once. Here and in `ranked`, LIMIT takes the rows in the window's order.
-- An outer ORDER BY would make SQLite first compare every match with all the better ones.
best AS MATERIALIZED (
    SELECT seq, conversation, score, relevance FROM (
        SELECT seq, conversation, words + meaning AS score, score * prior AS relevance,
            is_copy(:stems, {turn_text})
                OVER (ORDER BY score * prior DESC, seq DESC ROWS UNBOUNDED PRECEDING) AS is_copy
        FROM scored AS hit WHERE is_match)
    WHERE NOT is_copy LIMIT :context_givers
),
centres AS (
    SELECT seq, conversation FROM best
    WHERE conversation NOTNULL AND relevance >= :least_giver * (SELECT max(relevance) FROM best)
),
{around},
context AS MATERIALIZED (
    SELECT near.seq, total(score * (:context_shares ->> (step + 2)))
        + :conversation_share * (SELECT max(score) FROM best WHERE conversation = giver.conversation) AS shared
    FROM (SELECT DISTINCT centre, seq, step FROM around) AS near CROSS JOIN best AS giver ON giver.seq = centre
    GROUP BY near.seq
),

-- 6. The order, and `match`: how sure we are that a hit bears on the query.
-- A turn counts for less the more of its conversation is ahead of it, so that others get a place.
summed AS MATERIALIZED (
    SELECT seq, is_turn, conversation, characters, (score + ifnull(shared, 0)) * prior AS alone,
        (words + ifnull(shared, 0)) * fit AS text_score, weight, similarity, centred, words,
        ifnull(cue, 0) - rejected AS cue
    FROM scored LEFT JOIN context USING (seq)
    WHERE is_match OR shared > 0
),
spread AS (
    SELECT *, alone AS relevance FROM summed WHERE NOT is_turn
    UNION ALL SELECT *, alone * max(:least_further_turn, pow(:further_turn, (
        total(characters) OVER (PARTITION BY conversation ORDER BY alone DESC, seq DESC) - characters) / :passage))
    FROM summed WHERE is_turn
),
ranked AS MATERIALIZED (
    SELECT * FROM (
        SELECT *, is_copy(:stems, {turn_text}) OVER (
            ORDER BY relevance DESC, weight DESC, seq DESC ROWS UNBOUNDED PRECEDING) AS is_copy
        FROM spread AS hit)
    WHERE NOT is_copy LIMIT :pool
),
-- The features of a logistic regression, which docs/match.md explains. Words are counted in
-- units of a word that one memory holds, so that no feature grows with the store.
judged AS MATERIALIZED (
    SELECT ranked.*, json_object(
        'base', 1,
        'meaning', centred,
        'words', words / rare_word / sqrt(1 + all_words / rare_word),
        'tags', iif(m.tags = '[]', 0, (
            SELECT min(total(idf) * :usual_strength / rare_word, 2) FROM terms
            WHERE term = word AND holders AND instr(replace(lower(m.tags), '-', '"'), '"' || tag))),
        'lead', max(min((relevance - second) / first, 1), 0),
        'cue', cue
    ) AS evidence
    FROM scale, (
        SELECT max(relevance) AS first,
            ifnull((SELECT relevance FROM best ORDER BY relevance DESC LIMIT 1 OFFSET 1), 0) AS second
        FROM best
    ), ranked CROSS JOIN memories AS m USING (seq)
),
matched AS MATERIALIZED (
    SELECT *, row_number() OVER (ORDER BY relevance DESC, weight DESC, seq DESC) AS place FROM (
        SELECT *, iif(relevance = 0, 0.0, 1 / (1 + exp(-(
            SELECT total(value * (iif(similarity ISNULL, :by_words, :with_model) ->> key)) FROM json_each(evidence)
        )))) AS certainty
        FROM judged)
    WHERE certainty >= :min_match
),

-- 7. A hit is followed by the later memory that is linked to it, and the last hits make room.
-- A later memory that is a hit itself keeps its place, unless the very first hit names it.
linked AS MATERIALIZED (SELECT seq, place, {newer} AS newer FROM matched AS hit WHERE place <= :limit),
placed AS (
    SELECT seq, min(place) AS place, rides_with FROM (
        SELECT seq, place, NULL AS rides_with FROM linked
        UNION ALL
        SELECT newer, place + 0.5, iif(newer IN (SELECT seq FROM linked), NULL, seq) FROM linked
        WHERE newer NOTNULL AND (place = 1 OR newer NOT IN (SELECT seq FROM linked))
            AND (newer IN (SELECT seq FROM matched) OR (:min_match = 0 AND NOT (SELECT required FROM scale))))
    GROUP BY seq ORDER BY place LIMIT :limit
)
SELECT {columns}, ifnull(relevance, 0.0), ifnull(text_score, 0.0), ifnull(weight, (SELECT {weight} FROM memory_factors AS f WHERE f.seq = hit.seq)),
    similarity, ifnull(certainty, 0.0), ifnull(evidence, 'null'),
    (SELECT CAST(id AS BLOB) FROM memories WHERE seq = iif(rides_with ISNULL, (SELECT newer FROM linked WHERE seq = hit.seq), {newer})),
    (SELECT CAST(id AS BLOB) FROM memories WHERE seq = rides_with)
FROM placed AS hit CROSS JOIN memories AS m USING (seq) LEFT JOIN matched USING (seq) ORDER BY hit.place;
