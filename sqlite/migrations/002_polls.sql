-- +goose Up
-- The last version that a ping announced. While it is the feed's version, the feed's pings are working.
ALTER TABLE feeds ADD COLUMN announced INTEGER NOT NULL DEFAULT 0;

-- So far changes have come by ping. But the first may be only the first sight of the feed.
UPDATE feeds SET announced = version WHERE version > 1;

-- Every wanted feed has a poll (task kind 6). Those that were due before a start are spread out by it.
INSERT INTO tasks (kind, key, due, claimed) SELECT 6, url, 1, 0 FROM feeds WHERE subscribers > 0 OR named_until > 0;
