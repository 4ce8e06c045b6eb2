-- Times are Unix milliseconds, and 0 is "never yet".

-- +goose Up
CREATE TABLE feeds (
    id            INTEGER PRIMARY KEY AUTOINCREMENT, -- never reused, so no feed inherits another's history
    url           TEXT    NOT NULL UNIQUE,
    version       INTEGER NOT NULL DEFAULT 0,
    subscribers   INTEGER NOT NULL DEFAULT 0,
    named_until   INTEGER NOT NULL DEFAULT 0,        -- by streams and lists; a sweep clears it
    wanted_by     TEXT    NOT NULL DEFAULT '',       -- the network that made it wanted
    listed        INTEGER NOT NULL DEFAULT 0,        -- 0 or 1; -1 is withheld by the operator
    listing_at    INTEGER NOT NULL DEFAULT 0,
    body_until    INTEGER NOT NULL DEFAULT 0,
    entries_until INTEGER NOT NULL DEFAULT 0,
    touched_at    INTEGER NOT NULL,
    changed_at    INTEGER NOT NULL DEFAULT 0,
    kind          INTEGER NOT NULL DEFAULT 0,
    as_of         INTEGER NOT NULL DEFAULT 0,
    alias_sum     INTEGER NOT NULL DEFAULT 0,
    advert_sum    INTEGER NOT NULL DEFAULT 0,
    upstreams     BLOB,                              -- JSON: the other clouds and hubs that it belongs to
    title         TEXT    NOT NULL DEFAULT '',
    digest        BLOB,
    entry_digests BLOB
) STRICT;

CREATE TABLE aliases (
    alias   INTEGER NOT NULL,
    feed_id INTEGER NOT NULL,
    PRIMARY KEY (alias, feed_id)
) STRICT, WITHOUT ROWID;
CREATE INDEX aliases_by_feed ON aliases (feed_id);

-- A notification is owed to a subscription while its due is set.
CREATE TABLE subscriptions (
    feed_id   INTEGER NOT NULL,
    key       INTEGER NOT NULL,
    expires   INTEGER NOT NULL,
    has       INTEGER NOT NULL,
    due       INTEGER,
    earliest  INTEGER NOT NULL DEFAULT 0,
    attempts  INTEGER NOT NULL DEFAULT 0,
    claimed   INTEGER NOT NULL DEFAULT 0,
    protocol  INTEGER NOT NULL,
    callback  TEXT    NOT NULL,
    topic     TEXT    NOT NULL, -- empty where it is spelled as the feed's url
    procedure TEXT    NOT NULL,
    hub       TEXT    NOT NULL,
    secret    BLOB,
    PRIMARY KEY (feed_id, key)
) STRICT, WITHOUT ROWID;
CREATE INDEX subscriptions_owed ON subscriptions (claimed, due) WHERE due IS NOT NULL;

-- How many feeds each network has made wanted.
CREATE TABLE callers (
    network TEXT    PRIMARY KEY,
    feeds   INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- +goose StatementBegin
CREATE TRIGGER subscription_added AFTER INSERT ON subscriptions BEGIN
    UPDATE feeds SET subscribers = subscribers + 1 WHERE id = NEW.feed_id;
END;
-- +goose StatementEnd

-- +goose StatementBegin
CREATE TRIGGER subscription_removed AFTER DELETE ON subscriptions BEGIN
    UPDATE feeds SET subscribers = subscribers - 1 WHERE id = OLD.feed_id;
    UPDATE callers SET feeds = feeds - 1
    WHERE network = (SELECT wanted_by FROM feeds WHERE id = OLD.feed_id AND subscribers = 0 AND named_until = 0);
END;
-- +goose StatementEnd

-- +goose StatementBegin
CREATE TRIGGER naming_ended AFTER UPDATE OF named_until ON feeds
WHEN NEW.named_until = 0 AND OLD.named_until > 0 AND NEW.subscribers = 0 BEGIN
    UPDATE callers SET feeds = feeds - 1 WHERE network = NEW.wanted_by;
END;
-- +goose StatementEnd

-- A feed's running fan-out. Changes past to_version wait for it to finish.
CREATE TABLE fanouts (
    feed_id      INTEGER PRIMARY KEY,
    from_version INTEGER NOT NULL,
    to_version   INTEGER NOT NULL,
    after_key    INTEGER NOT NULL DEFAULT 0,
    told         INTEGER NOT NULL DEFAULT 0,
    failed       INTEGER NOT NULL DEFAULT 0,
    open         INTEGER NOT NULL DEFAULT 0,
    started_at   INTEGER NOT NULL,
    claimed      INTEGER NOT NULL DEFAULT 1
) STRICT;

-- The newest event is never deleted, so ids only rise.
CREATE TABLE events (
    id      INTEGER PRIMARY KEY,
    feed_id INTEGER NOT NULL,
    version INTEGER NOT NULL,
    at      INTEGER NOT NULL,
    listed  INTEGER NOT NULL -- as its feed was; 2 repeats a change for the firehose, once its feed is listed
) STRICT;

-- One row: until when listed feeds' entries are stored.
CREATE TABLE firehose (entries_until INTEGER NOT NULL) STRICT;
INSERT INTO firehose VALUES (0);

CREATE TABLE lists (
    id      INTEGER PRIMARY KEY,
    key     TEXT    UNIQUE, -- its public id; NULL while it waits to be swept
    network TEXT    NOT NULL,
    feeds   INTEGER NOT NULL DEFAULT 0,
    used_at INTEGER NOT NULL
) STRICT;
CREATE INDEX lists_by_network ON lists (network);

-- A list outlasts the naming of its feeds, so it holds their URLs and not their ids.
CREATE TABLE list_feeds (
    list_id INTEGER NOT NULL,
    url     TEXT    NOT NULL,
    spelled TEXT    NOT NULL, -- empty where it is spelled as url
    PRIMARY KEY (list_id, url)
) STRICT, WITHOUT ROWID;

-- +goose StatementBegin
CREATE TRIGGER list_feed_added AFTER INSERT ON list_feeds BEGIN
    UPDATE lists SET feeds = feeds + 1 WHERE id = NEW.list_id;
END;
-- +goose StatementEnd

-- +goose StatementBegin
CREATE TRIGGER list_feed_dropped AFTER DELETE ON list_feeds BEGIN
    UPDATE lists SET feeds = feeds - 1 WHERE id = OLD.list_id;
END;
-- +goose StatementEnd

-- Bodies (part 0) and each version's new entries (part 1), in pieces.
CREATE TABLE contents (
    id           INTEGER PRIMARY KEY,
    feed_id      INTEGER NOT NULL,
    part         INTEGER NOT NULL,
    version      INTEGER NOT NULL,
    piece        INTEGER NOT NULL,
    at           INTEGER NOT NULL,
    size         INTEGER NOT NULL, -- of all pieces together
    kind         INTEGER NOT NULL,
    content_type TEXT    NOT NULL,
    bytes        BLOB,             -- a Snappy block
    UNIQUE (feed_id, part, version, piece)
) STRICT;

CREATE TABLE history (
    id      INTEGER PRIMARY KEY,
    feed_id INTEGER NOT NULL,
    at      INTEGER NOT NULL,
    kind    TEXT    NOT NULL,
    outcome TEXT    NOT NULL,
    version INTEGER NOT NULL,
    told    INTEGER NOT NULL,
    failed  INTEGER NOT NULL,
    open    INTEGER NOT NULL,
    micros  INTEGER NOT NULL,
    cause   TEXT    NOT NULL,
    status  INTEGER NOT NULL,
    detail  TEXT    NOT NULL,
    next_at INTEGER NOT NULL
) STRICT;
CREATE INDEX history_by_feed ON history (feed_id);

-- A subscription's last few failures, and its successes that came late. A prompt first success is not written.
CREATE TABLE attempts (
    id      INTEGER PRIMARY KEY,
    key     INTEGER NOT NULL, -- the subscription's, which is a hash of its feed too
    at      INTEGER NOT NULL,
    outcome TEXT    NOT NULL,
    version INTEGER NOT NULL,
    micros  INTEGER NOT NULL,
    cause   TEXT    NOT NULL,
    status  INTEGER NOT NULL,
    detail  TEXT    NOT NULL
) STRICT;
CREATE INDEX attempts_by_key ON attempts (key);

-- The counters' growth in each minute and each hour, where it is not zero.
CREATE TABLE counts (
    period INTEGER NOT NULL, -- its length
    at     INTEGER NOT NULL,
    name   TEXT    NOT NULL,
    n      INTEGER NOT NULL,
    PRIMARY KEY (period, at, name)
) STRICT, WITHOUT ROWID;

-- Whether a page links to a feed; and, if a weblog ping named the page, the weblog's latest change.
CREATE TABLE listings (
    feed_id     INTEGER NOT NULL,
    page        TEXT    NOT NULL,
    listed      INTEGER NOT NULL DEFAULT 0,
    searched_at INTEGER NOT NULL DEFAULT 0,
    name        TEXT    NOT NULL DEFAULT '',
    changed_at  INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (feed_id, page)
) STRICT, WITHOUT ROWID;
CREATE INDEX listings_by_change ON listings (changed_at) WHERE changed_at > 0;

CREATE TABLE tasks (
    kind    INTEGER NOT NULL,
    key     TEXT    NOT NULL,
    due     INTEGER NOT NULL,
    claimed INTEGER NOT NULL,
    data    BLOB,
    PRIMARY KEY (kind, key)
) STRICT, WITHOUT ROWID;
CREATE INDEX tasks_due ON tasks (kind, claimed, due);

-- This cloud's own subscriptions, at feeds' upstreams.
CREATE TABLE uplinks (
    feed_id   INTEGER PRIMARY KEY,
    token     TEXT    NOT NULL,
    url       TEXT    NOT NULL,
    protocol  INTEGER NOT NULL,
    procedure TEXT    NOT NULL,
    topic     TEXT    NOT NULL,
    state     INTEGER NOT NULL,
    tries     INTEGER NOT NULL,
    due       INTEGER NOT NULL,
    expires   INTEGER NOT NULL
) STRICT;

-- Makes an uplink's task (kind 5) due. The time is long past and differs each time, so that a task that is running
-- can tell that it has to run again.
-- +goose StatementBegin
CREATE TRIGGER uplink_needs_tending AFTER UPDATE OF upstreams, subscribers, named_until ON feeds
WHEN NEW.upstreams IS NOT OLD.upstreams
    OR NEW.upstreams IS NOT NULL AND (NEW.subscribers <> OLD.subscribers OR (NEW.named_until > 0) <> (OLD.named_until > 0))
BEGIN
    INSERT INTO tasks (kind, key, due, claimed) VALUES (5, CAST(NEW.id AS TEXT), -1, 0)
    ON CONFLICT (kind, key) DO UPDATE SET due = min(due, 0) - 1;
END;
-- +goose StatementEnd

CREATE TABLE tokens (
    hash       BLOB    PRIMARY KEY, -- SHA-256 of its secret
    name       TEXT    NOT NULL UNIQUE,
    scope      TEXT    NOT NULL,
    created_at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE sign_ins (
    hash    BLOB    PRIMARY KEY, -- SHA-256 of its cookie
    token   BLOB    NOT NULL,
    expires INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE blocks (
    target  TEXT    PRIMARY KEY, -- a host name, an address or a network
    note    TEXT    NOT NULL,
    made_by TEXT    NOT NULL,
    at      INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- One row, which a health check writes.
CREATE TABLE health (probes INTEGER NOT NULL) STRICT;
INSERT INTO health VALUES (0);
