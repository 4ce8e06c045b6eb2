-- +goose Up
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
