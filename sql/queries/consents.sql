-- Records which clients may learn in the background, when each last did, and its unread report.

-- name: give
INSERT INTO memory_learning_consents (client, project) VALUES (:client, :project)
ON CONFLICT DO UPDATE SET project = excluded.project;

-- name: withdraw
DELETE FROM memory_learning_consents WHERE client = ?;

-- name: clients
SELECT client FROM memory_learning_consents ORDER BY client;

-- name: due
-- The store has one run a day. The client that had the last one leaves the next day to any other,
-- or the client that is started first each morning would have them all.
SELECT project FROM memory_learning_consents AS own
WHERE client = :client AND NOT EXISTS (
    SELECT 1 FROM memory_learning_consents AS any_client
    WHERE any_client.ran_at > :day_ago
        OR (own.ran_at > :two_days_ago AND coalesce(any_client.ran_at, '') < own.ran_at)
);

-- name: claim
UPDATE memory_learning_consents SET ran_at = :now WHERE client = :client;

-- name: set_news
UPDATE memory_learning_consents SET news = :news WHERE client = :client;

-- name: news
SELECT client, news FROM memory_learning_consents WHERE news NOTNULL ORDER BY ran_at DESC LIMIT 1;
