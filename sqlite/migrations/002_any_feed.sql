-- +goose Up

-- Polling.

-- The last version that a ping announced. While it is the feed's version, the feed's pings are working.
ALTER TABLE feeds ADD COLUMN announced INTEGER NOT NULL DEFAULT 0;

-- So far changes have come by ping. But the first may be only the first sight of the feed.
UPDATE feeds SET announced = version WHERE version > 1;

-- Every wanted feed has a poll (task kind 6). Those that were due before a start are spread out by it.
INSERT INTO tasks (kind, key, due, claimed) SELECT 6, url, 1, 0 FROM feeds WHERE subscribers > 0 OR named_until > 0;

-- Track.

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

-- Hosted feeds, branded hubs and fat pings.

ALTER TABLE tokens ADD COLUMN names TEXT NOT NULL DEFAULT ''; -- the hosted feeds that the scope host covers
ALTER TABLE feeds ADD COLUMN pushed BLOB;                     -- entries from fat pings that no fetch has shown yet

-- Hosted feeds go by name and not by URL, so that they outlast a change of the public URL.
CREATE TABLE hosted (
    name         TEXT    PRIMARY KEY,
    feed_id      INTEGER NOT NULL, -- of the URL that it had at its last upload
    upload       TEXT    NOT NULL, -- random, so that two uploads at once never share a piece
    size         INTEGER NOT NULL,
    content_type TEXT    NOT NULL,
    made_by      TEXT    NOT NULL,
    at           INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX hosted_by_feed ON hosted (feed_id);
CREATE UNIQUE INDEX hosted_by_upload ON hosted (upload);

-- The publisher's bytes. Unlike contents these are the only copy, and nothing that makes room may touch them.
CREATE TABLE upload_pieces (
    upload TEXT    NOT NULL,
    piece  INTEGER NOT NULL,
    at     INTEGER NOT NULL,
    bytes  BLOB    NOT NULL, -- a Snappy block
    PRIMARY KEY (upload, piece)
) STRICT;

CREATE TABLE hubs (
    name       TEXT    PRIMARY KEY,
    host       TEXT    NOT NULL UNIQUE,
    topics     TEXT    NOT NULL, -- canonical URL prefixes, between spaces
    secret     TEXT    NOT NULL, -- kept whole, as checking an HMAC needs it
    created_at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- Relays and XMPP.

-- Finds the feeds of one weblog that changed since its last relay. Only weblog pings write to it.
CREATE INDEX listings_by_weblog ON listings (page, changed_at) WHERE changed_at > 0;

-- An XMPP subscription's procedure is the name of its account.
CREATE INDEX subscriptions_by_account ON subscriptions (procedure, feed_id, key) WHERE protocol = 8;

-- With the protocol, so that a node passes over what it can't send without reading the rows.
DROP INDEX subscriptions_owed;
CREATE INDEX subscriptions_owed ON subscriptions (claimed, due, protocol) WHERE due IS NOT NULL;

-- Several nodes.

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
