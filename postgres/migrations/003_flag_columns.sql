-- The columns of the same migration in sqlite/migrations, which explains them. No table is rewritten.
-- A node of format 2 would misread the rows from now on, so migrate.go refuses to run this while one is running.

-- +goose Up
ALTER TABLE subscriptions ADD COLUMN resend bigint NOT NULL DEFAULT 0;
UPDATE subscriptions SET resend = 1, earliest = 0 WHERE due IS NOT NULL AND earliest < 0;

ALTER TABLE fanouts ADD COLUMN finished bigint NOT NULL DEFAULT 0;
UPDATE fanouts SET finished = 1, claimed = 0 WHERE claimed < 0;
DROP INDEX fanouts_free;
CREATE INDEX fanouts_free ON fanouts (feed_id) WHERE claimed = 0 AND finished = 0;

ALTER TABLE events ADD COLUMN repeated bigint NOT NULL DEFAULT 0;
UPDATE events SET repeated = 1, listed = 1 WHERE listed = 2;
