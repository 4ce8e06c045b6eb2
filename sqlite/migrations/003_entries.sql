-- No table is rewritten.

-- +goose Up

-- Three flags that were special values of other columns get columns of their own.

-- 1 if the attempt under way must not count as a success, so that the notification is sent again. It was earliest = -1.
ALTER TABLE subscriptions ADD COLUMN resend INTEGER NOT NULL DEFAULT 0;
UPDATE subscriptions SET resend = 1, earliest = 0 WHERE due IS NOT NULL AND earliest < 0;

-- 1 if the slice has finished, and waits for the other slices of its fan-out. It was claimed = -1.
ALTER TABLE fanouts ADD COLUMN finished INTEGER NOT NULL DEFAULT 0;
UPDATE fanouts SET finished = 1, claimed = 0 WHERE claimed < 0;

-- 1 if the event repeats a change for the firehose, because its feed was listed just after the change. It was listed = 2.
-- Now events.listed is always the value that feeds.listed had: -2 for a track query's feed, -1 if the operator has
-- withheld the feed, 0 if no page links to it, and 1 if one does.
ALTER TABLE events ADD COLUMN repeated INTEGER NOT NULL DEFAULT 0;
UPDATE events SET repeated = 1, listed = 1 WHERE listed = 2;

-- The memory of entries.

-- What is remembered of the entries of each feed that has entry readers. Package discovery/memory has the format.
CREATE TABLE entry_memory (
    feed_id INTEGER NOT NULL,
    page    INTEGER NOT NULL,
    bytes   BLOB    NOT NULL, -- a Snappy block
    PRIMARY KEY (feed_id, page)
) STRICT;

ALTER TABLE feeds ADD COLUMN remembered INTEGER NOT NULL DEFAULT 0; -- 1 if entry_memory has seen its present version
ALTER TABLE feeds ADD COLUMN wanted_at  INTEGER NOT NULL DEFAULT 0; -- when it last became wanted
ALTER TABLE feeds ADD COLUMN active_at  INTEGER NOT NULL DEFAULT 0; -- the last change with a new or edited entry; 0 is the last of all
ALTER TABLE feeds ADD COLUMN cut_since  INTEGER NOT NULL DEFAULT 0; -- since when every copy has been cut short
ALTER TABLE feeds ADD COLUMN final_url  TEXT    NOT NULL DEFAULT ''; -- of its present version, if that came through a redirect
ALTER TABLE feeds ADD COLUMN warnings   TEXT    NOT NULL DEFAULT ''; -- one a line

-- The time matters only for a feed that has never been read, and its first failed check came when it became wanted.
UPDATE feeds SET wanted_at = coalesce((SELECT min(at) FROM history WHERE feed_id = feeds.id), 0)
WHERE (subscribers > 0 OR named_until > 0) AND coalesce(length(digest), 0) = 0;

-- What a version has for entry readers, as a cloud.News.
ALTER TABLE contents ADD COLUMN news INTEGER NOT NULL DEFAULT 0;
ALTER TABLE events ADD COLUMN news INTEGER NOT NULL DEFAULT 0;
-- 1 if the change has too many entries for one version, and goes on in the feed's next event.
ALTER TABLE events ADD COLUMN continues INTEGER NOT NULL DEFAULT 0;

ALTER TABLE subscriptions ADD COLUMN only_new INTEGER NOT NULL DEFAULT 0; -- 1 if it is sent no edits
ALTER TABLE uplinks ADD COLUMN secret TEXT NOT NULL DEFAULT '';           -- with which a hub signs its notifications
