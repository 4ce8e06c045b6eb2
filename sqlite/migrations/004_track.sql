-- +goose Up
-- One row: how far the event log has been matched against the track queries.
CREATE TABLE tracker (
    matched INTEGER NOT NULL, -- the id of an event
    run     INTEGER NOT NULL, -- rises whenever a node takes the matching over, or it ends
    serial  INTEGER NOT NULL, -- of the last query added
    queries INTEGER NOT NULL  -- how many there are
) STRICT;
INSERT INTO tracker VALUES (0, 0, 0, 0);

-- The feeds that are queries being matched. Their listed is -2, which keeps them out of every public list.
CREATE TABLE track_queries (
    id       INTEGER PRIMARY KEY, -- its serial
    feed_id  INTEGER NOT NULL UNIQUE,
    network  TEXT    NOT NULL,    -- that it is counted against
    asked_at INTEGER NOT NULL,
    through  INTEGER NOT NULL     -- no entry up to this id is matched again
) STRICT;
CREATE INDEX track_queries_by_network ON track_queries (network);

-- The entries that matched, each once, however many queries it matched.
CREATE TABLE track_entries (
    id      INTEGER PRIMARY KEY, -- from its event's id, and its place there
    feed_id INTEGER NOT NULL,    -- of its source
    at      INTEGER NOT NULL,
    packed  BLOB    NOT NULL
) STRICT;

-- The entries that each version of a query's feed brought.
CREATE TABLE track_matches (
    id      INTEGER PRIMARY KEY,
    feed_id INTEGER NOT NULL,
    version INTEGER NOT NULL,
    at      INTEGER NOT NULL,
    entries BLOB    NOT NULL, -- their ids, rising, as varints of the differences
    UNIQUE (feed_id, version)
) STRICT;
