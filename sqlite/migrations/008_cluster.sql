-- +goose Up
-- A feed's running fan-out, in slices by key. Changes past to_version wait for all of them to finish.
CREATE TABLE sliced_fanouts (
    feed_id      INTEGER NOT NULL,
    slice        INTEGER NOT NULL DEFAULT 0,
    from_version INTEGER NOT NULL,
    to_version   INTEGER NOT NULL,
    after_key    INTEGER NOT NULL DEFAULT 0,
    through_key  INTEGER NOT NULL DEFAULT 0, -- 0 is no end
    told         INTEGER NOT NULL DEFAULT 0,
    failed       INTEGER NOT NULL DEFAULT 0,
    open         INTEGER NOT NULL DEFAULT 0,
    started_at   INTEGER NOT NULL,
    claimed      INTEGER NOT NULL DEFAULT 0, -- -1 is finished
    PRIMARY KEY (feed_id, slice)
) STRICT, WITHOUT ROWID;
INSERT INTO sliced_fanouts (feed_id, from_version, to_version, after_key, told, failed, open, started_at)
SELECT feed_id, from_version, to_version, after_key, told, failed, open, started_at FROM fanouts;
DROP TABLE fanouts;
ALTER TABLE sliced_fanouts RENAME TO fanouts;

-- Of all pieces together, where there are several: two nodes may be writing different bytes for one version.
ALTER TABLE contents ADD COLUMN checksum INTEGER NOT NULL DEFAULT 0;

-- The console's test inboxes.
CREATE TABLE inboxes (
    id      TEXT    PRIMARY KEY,
    network TEXT    NOT NULL,
    expires INTEGER NOT NULL,
    data    BLOB    NOT NULL -- JSON
) STRICT;
