-- Keyword recall: the whole ranking. docs/ranking.md walks through it.
--
-- A term is known by its place in :terms, and a memory by its seq, which is its rowid.
-- :terms       objects, with the fields of `_describe` in recall/ranking.py
-- :phrases     {term, match}: an FTS5 expression for each of a term's alternatives
-- :cosines     with a model, {seq, cosine, centred}: a cosine to the query, before and after mean-centring
-- :context_shares   the share of a source turn's score that each step from it gets, keyed from -2 to 2
-- :query, :event   the text to find cues in: a hook's whole prompt or error, or else the query
-- :by_words, :with_model   the weights of the features of `match`, from recall/ranking.py
-- The other parameters are the caller's filters and the constants of core/tuning.py.
--
-- These are NULL in a small store. In a large one, the in-memory index saves reading every match:
-- :candidates  the only seqs that can be among the best
-- :postings    {term, seq, tf, length}: occurrences and length in words, in place of that term's :phrases
-- :df          each term's document frequency: how many memories hold it
-- :size, :average_length   the number of memories that pass the filters, and BM25's average length
--
-- SQLite expands a CTE again at each mention, with all that it mentions, even if it is materialized.
-- So each mention of a late step adds to the time that a new process takes to compile this query.
WITH RECURSIVE
candidates (seq) AS MATERIALIZED (SELECT value FROM jsonb_each(:candidates)),
recallable AS NOT MATERIALIZED (SELECT * FROM memories AS m WHERE {recallable}),

-- 1. `tf_part` is BM25's tf part for a term in a memory: from 0 to 1, by frequency and length.
found (term, seq, tf_part) AS (
    -- Huge column weights saturate the tf part, so the ratio of the two calls is the tf part alone.
    -- This drops FTS5's own idf, which counts hidden rows, and is about 0 in a new store.
    SELECT phrase.value ->> 'term', memories_fts.rowid,
        bm25(memories_fts, :tf, :tf, :tf, :tf, :tf) / bm25(memories_fts, 1e9, 1e9, 1e9, 1e9, 1e9)
    FROM jsonb_each(:phrases) AS phrase CROSS JOIN memories_fts
    WHERE memories_fts MATCH phrase.value ->> 'match' AND (:candidates ISNULL OR +memories_fts.rowid IN candidates)
    UNION ALL
    SELECT value ->> 'term', value ->> 'seq',
        :tf / (:tf + :k1 * (1 - :b + :b * (value ->> 'length') / :average_length) / (value ->> 'tf'))
    FROM jsonb_each(:postings)
    UNION ALL
    -- A query that names nothing but a date has a term that every memory of that time holds.
    SELECT :date_term, seq, :usual_tf
    FROM (SELECT seq FROM candidates UNION ALL SELECT seq FROM memories WHERE :candidates ISNULL AND :date_term NOTNULL)
    CROSS JOIN memories AS m USING (seq) WHERE :date_term NOTNULL AND {in_period}
    -- The LIMIT stops SQLite from flattening this into max() below, where bm25() fails.
    LIMIT -1 OFFSET 0
),
term_hits AS MATERIALIZED (
    SELECT seq, term, tf_part * iif(:terms -> term ->> 'accented' ISNULL OR EXISTS (
        SELECT 1 FROM json_each(:terms -> term -> 'accented') WHERE instr(casefold(CAST(m.content AS BLOB)), value)
    ), 1, 1 - :other_accents) * iif(
        -- A word from a vote counts for little alone, since step 3 takes such words together.
        -- Where the memory's own text has it too, the tf part is what that text would earn alone.
        m.learned_words NOTNULL AND term_count(:terms -> term -> 'phrases', CAST(m.learned_words AS BLOB)), (
            SELECT iif(tf, tf / (tf + 1 - tf_part), :lone_learned_word) FROM (SELECT term_count(
                :terms -> term -> 'phrases', CAST(concat_ws(' ', m.content, m.tags, m.intent, m.author, m.title, m.cues) AS BLOB)) AS tf)
        ), 1) AS tf_part
    FROM (SELECT seq, term, max(tf_part) AS tf_part FROM found GROUP BY seq, term)
    CROSS JOIN recallable AS m USING (seq)
    -- The words of a vote are private, so a colleague finds no memory by them alone.
    WHERE :colleague ISNULL OR m.learned_words ISNULL
        OR term_count(:terms -> term -> 'phrases', CAST(concat_ws(' ', m.content, m.tags, m.intent, m.author, m.title, m.cues) AS BLOB))
),

-- 2. What each term is worth: its idf among the memories that pass the filters.
store (size) AS MATERIALIZED (SELECT ifnull(:size, (SELECT count(*) FROM recallable))),
terms AS MATERIALIZED (
    SELECT term, word, df, (value ->> 'boost') * {idf} AS idf, value ->> 'is_quoted' AND df AS is_required,
        value ->> 'tag' AS tag, value -> 'phrases' AS phrases
    FROM store, (
        SELECT key AS term, value ->> 'word' AS word, value,
            ifnull(:df ->> key, (SELECT count(*) FROM term_hits WHERE term = key)) AS df
        FROM json_each(:terms))
),
-- `all_words` is the text score for holding every word as typed, and `rare_word` is the score for
-- one word that no other memory has.
scale AS MATERIALIZED (
    SELECT size, ifnull(all_words, rare_word) AS all_words, rare_word, required,
        -- The out-of-vocabulary share is the part of the query's idf in words that no memory holds.
        -- It hints at an unknown topic, and is scaled down in a small store, where most words are
        -- unknown.
        ifnull(unknown, 0) * min(size / :small_store, 1) AS oov_share
    FROM (SELECT size, {idf} * :usual_tf AS rare_word FROM store, (SELECT 1 AS df)), (
        SELECT sum(idf) * :usual_tf AS all_words, total(idf * NOT df) / sum(idf) AS unknown,
            total(is_required) AS required
        FROM terms WHERE term = word)
),

-- 3. Each memory's own score: its words, by the best spelling of each, its meaning, and its precedents.
-- A precedent is a query that the memory was useful for: the words that votes taught it, or the
-- event's text for a note that was used. `precedent` is from 0 to 1, and rises only when most of
-- the query is in one of them.
parts (seq, words, required, similarity, centred) AS (
    SELECT seq, max(idf * tf_part), max(is_required), NULL, NULL FROM term_hits JOIN terms USING (term) GROUP BY seq, word
    UNION ALL SELECT value ->> 'seq', 0, 0, value ->> 'cosine', value ->> 'centred' FROM jsonb_each(:cosines)
    UNION ALL SELECT value, 0, 0, NULL, NULL FROM jsonb_each(:candidates)
    UNION ALL SELECT seq, 0, 0, NULL, NULL FROM memories AS m WHERE :candidates ISNULL AND {in_conversation}
),
own AS MATERIALIZED (
    SELECT seq, words, all_words, similarity, centred, {is_turn} AS is_turn, iif({is_turn}, length(m.content), 0) AS characters,
        iif({in_conversation}, m.source_id, NULL) AS conversation,
        iif({is_turn} AND (SELECT is_commentary FROM said WHERE seq = m.seq), :commentary, 1) AS finality,
        words > 0 OR ifnull(similarity >= :min_similarity + :unknown_topic * oov_share, 0) AS is_match,
        -- Without a usable vector, the similarity is estimated from the text score.
        :language_coverage * :meaning * ifnull(all_words * max(centred, 0), words * :assumed_similarity) AS meaning,
        iif(m.learned_words ISNULL AND m.id NOT IN (SELECT memory_id FROM memory_note_counts WHERE used), 0, (
            SELECT max(worth * pow(max((
                SELECT sqrt(total(idf * is_shared) * :usual_tf / all_words * min(total(is_shared) / min(word_count(text), 3), 1))
                    -- A rare query word that only other memories hold makes this a different
                    -- question, however alike the rest is. A query too long for a vote to keep
                    -- whole is exempt, since it always has such words.
                    * (1 - :is_short * max(idf * is_elsewhere * NOT is_shared) / max(idf * is_shared))
                FROM (
                    SELECT idf, term_count(phrases, text) > 0 AS is_shared,
                        df AND NOT EXISTS (SELECT 1 FROM term_hits WHERE seq = m.seq AND term = word) AS is_elsewhere
                    FROM terms WHERE term = word)
            ) - :min_precedent, 0) / (1 - :min_precedent), 2))
            FROM (
                SELECT CAST(m.learned_words AS BLOB) AS text, 1 AS worth
                UNION ALL SELECT CAST("trigger" AS BLOB), :use_worth FROM memory_activity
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

-- 4. The prior, which multiplies that score. The weight controls only a share of it, so age never
-- lifts a weak match over a strong one. `low_trust` is a penalty that falls to 0.1 with low
-- confidence, trust and usefulness. `fit` holds the boosts for the query's date and speaker, and
-- the penalties for commentary and not-useful votes.
weighed AS MATERIALIZED (
    SELECT own.*, words + meaning + ifnull(precedent, 0) * :precedent * all_words AS score, {weight} AS weight,
        sqrt(min(f.merit / :low_trust_below, 1) * 0.99 + 0.01) AS low_trust,
        iif({in_period}, :period_boost, 1)
        * iif(is_turn, :turn_scale * iif(instr(:speakers, ' ' || {speaker} || ' '), 1, :other_speaker), 1)
        * finality * (1 - :rejection * rejected) AS fit
    FROM own CROSS JOIN memories AS m USING (seq) CROSS JOIN memory_factors AS f USING (seq)
    WHERE is_match OR is_turn
),
scored AS (SELECT *, fit * low_trust * (1 - :weight_share + :weight_share * weight) AS prior FROM weighed),

-- 5. In a conversation, the best matches (the source turns) share their score with the turns around them.
-- Near-identical turns count once. Here and in `ranked`, LIMIT takes the rows in the window's order.
-- An outer ORDER BY would make SQLite first compare every match with all the better ones.
best AS MATERIALIZED (
    SELECT seq, conversation, score, relevance FROM (
        SELECT seq, conversation, (words + meaning) * finality AS score, score * prior AS relevance,
            is_copy(:stems, {turn_text})
                OVER (ORDER BY score * prior DESC, seq DESC ROWS UNBOUNDED PRECEDING) AS is_copy
        FROM scored AS hit WHERE is_match)
    WHERE NOT is_copy LIMIT :source_turns
),
centres AS MATERIALIZED (
    SELECT seq, json_object('seq', seq, 'score', score, 'top', max(score) OVER (PARTITION BY conversation)) AS centre
    FROM best WHERE conversation NOTNULL
),
-- The fragment `around` also defines `said`, which step 3 reads.
{around},
context AS MATERIALIZED (
    SELECT seq, total((centre ->> 'score') * (:context_shares ->> ('$.' || step))) + :conversation_share * max(centre ->> 'top') AS shared
    FROM (SELECT DISTINCT centre, seq, step FROM around) GROUP BY seq
),

-- 6. The order.
-- A turn counts for less the more text of its conversation ranks above it, so that other
-- conversations get a place.
summed AS (
    SELECT seq, is_turn, conversation, characters, (score + ifnull(shared, 0)) * prior AS alone,
        (words + ifnull(shared, 0)) * fit AS text_score, weight, similarity, centred, words,
        ifnull(precedent, 0) - rejected AS precedent
    FROM scored LEFT JOIN context USING (seq)
    WHERE is_match OR shared > 0
),
spread AS MATERIALIZED (
    SELECT *, alone * iif(is_turn, max(:min_further_turn, pow(:further_turn, (
        total(characters) OVER (PARTITION BY conversation ORDER BY alone DESC, seq DESC) - characters) / :further_length)), 1) AS relevance
    FROM summed
),
ranked AS MATERIALIZED (
    SELECT seq, relevance FROM (
        SELECT seq, relevance, is_copy(:stems, {turn_text}) OVER (
            ORDER BY relevance DESC, weight DESC, seq DESC ROWS UNBOUNDED PRECEDING) AS is_copy
        FROM spread AS hit)
    WHERE NOT is_copy LIMIT :pool
),
-- `links` follows each ranked memory's link to a later memory, for up to two steps.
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
            SELECT min(total(idf) * :usual_tf / rare_word, 2) FROM terms
            WHERE term = word AND df AND instr(replace(lower(m.tags), '-', '"'), '"' || tag))),
        'lead', max(min((relevance - second) / first, 1), 0),
        -- The best cue that appears counts. A cue is worth less the more often it has fired without
        -- a use.
        -- It counts twice if it is the whole event, as a bare slash command is, which has few words to score.
        'cue', (
            SELECT ifnull(max(ifnull(min(:cue_fires_to_halve * (1 + used) / (:cue_fires_to_halve + fired), 1), 1)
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
-- `place` is NULL for a memory that does not rank high enough to be a hit by itself.
matched AS MATERIALIZED (
    SELECT *, iif(is_ranked AND probability >= :min_match AND row_number() OVER by_rank <= :limit, row_number() OVER by_rank, NULL) AS place
    FROM (
        SELECT *, iif(relevance > 0, 1 / (1 + exp(-(
            SELECT total(value * (iif(similarity ISNULL, :by_words, :with_model) ->> key)) FROM json_each(evidence)
        ))), 0.0) AS probability
        -- The LIMIT makes SQLite work out `probability` once for each row.
        FROM judged LIMIT -1 OFFSET 0)
    WINDOW by_rank AS (ORDER BY is_ranked AND probability >= :min_match DESC, relevance DESC, weight DESC, seq DESC)
),

-- 8. Linked hits. The later memory that is linked to a hit joins the results, and pushes out the
-- last hits. The one linked to the first hit comes second. Any other keeps its own place if it has
-- one, and otherwise comes after the best five, since in half of all links the earlier memory is
-- still true too.
-- A later memory must still reach :min_match, and hold what the query has in quotes.
placed AS (
    SELECT *, iif(place ISNULL, earlier, NULL) AS rides_with,
        ifnull(iif(earliest = 1, 1, iif(place ISNULL, max(earliest, 5), NULL)) + 0.5, place) AS position
    FROM (
        -- Each row is taken twice: as itself, and as a pointer to its later memory. A self-join would
        -- be plainer, but would double the time that the whole query takes to compile.
        SELECT *, min(iif(column1, place, NULL)) OVER later AS earliest, first_value(seq) OVER later AS earlier
        FROM matched, (VALUES (0), (1))
        WINDOW later AS (PARTITION BY iif(column1, newer, seq) ORDER BY column1 DESC, place NULLS LAST))
    WHERE NOT column1 AND position AND probability >= :min_match AND (relevance NOTNULL OR NOT required)
    ORDER BY position LIMIT :limit
)
-- `threshold` is the relevance that a row outside :candidates would need to enter the pool.
-- The caller needs it even when there is no hit, so there is then one row with no memory.
SELECT {columns}, ifnull(relevance, 0.0), ifnull(text_score, 0.0),
    ifnull(weight, (SELECT {weight} FROM memory_factors AS f WHERE f.seq = hit.seq)),
    similarity, probability, ifnull(evidence, 'null'),
    (SELECT CAST(id AS BLOB) FROM memories WHERE seq = newer),
    (SELECT CAST(id AS BLOB) FROM memories WHERE seq = rides_with), threshold
FROM (SELECT iif(count(*) = :pool, min(relevance), 0) AS threshold FROM ranked)
    LEFT JOIN placed AS hit LEFT JOIN memories AS m USING (seq)
ORDER BY position;
