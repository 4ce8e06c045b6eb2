-- Three flags that were special values of other columns get columns of their own. No table is rewritten.

-- +goose Up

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
