-- +goose Up
-- Finds the feeds of one weblog that changed since its last relay. Only weblog pings write to it.
CREATE INDEX listings_by_weblog ON listings (page, changed_at) WHERE changed_at > 0;

-- An XMPP subscription's procedure is the name of its account.
CREATE INDEX subscriptions_by_account ON subscriptions (procedure, feed_id, key) WHERE protocol = 8;

-- With the protocol, so that a node passes over what it can't send without reading the rows.
DROP INDEX subscriptions_owed;
CREATE INDEX subscriptions_owed ON subscriptions (claimed, due, protocol) WHERE due IS NOT NULL;
