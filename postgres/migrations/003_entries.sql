-- The changes of the same migration in sqlite/migrations, which explains them. No table is rewritten.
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

CREATE TABLE entry_memory (
    feed_id bigint NOT NULL,
    page    bigint NOT NULL,
    bytes   bytea  NOT NULL,
    PRIMARY KEY (feed_id, page)
);
ALTER TABLE entry_memory ALTER bytes SET STORAGE EXTERNAL; -- they are compressed already
COMMENT ON TABLE entry_memory IS 'rsscloud data';

ALTER TABLE feeds
    ADD COLUMN remembered bigint NOT NULL DEFAULT 0,
    ADD COLUMN wanted_at  bigint NOT NULL DEFAULT 0,
    ADD COLUMN active_at  bigint NOT NULL DEFAULT 0,
    ADD COLUMN cut_since  bigint NOT NULL DEFAULT 0,
    ADD COLUMN final_url  text COLLATE "C" NOT NULL DEFAULT '',
    ADD COLUMN warnings   text COLLATE "C" NOT NULL DEFAULT '';
UPDATE feeds SET wanted_at = coalesce((SELECT min(at) FROM history WHERE feed_id = feeds.id), 0)
WHERE (subscribers > 0 OR named_until > 0) AND coalesce(length(digest), 0) = 0;

ALTER TABLE contents ADD COLUMN news bigint NOT NULL DEFAULT 0;
ALTER TABLE events ADD COLUMN news bigint NOT NULL DEFAULT 0, ADD COLUMN continues bigint NOT NULL DEFAULT 0;
ALTER TABLE subscriptions ADD COLUMN only_new bigint NOT NULL DEFAULT 0;
ALTER TABLE uplinks ADD COLUMN secret text COLLATE "C" NOT NULL DEFAULT '';
