-- Rows with and without each flag that format 2 stored as a special value. Both databases' tests upgrade them.
INSERT INTO subscriptions (feed_id, key, expires, has, due, earliest, protocol, callback, topic, procedure, hub)
VALUES (1, 1, 9, 0, 5, -1, 4, '', '', '', ''), (1, 2, 9, 0, 5, 5, 4, '', '', '', '');

INSERT INTO fanouts (feed_id, slice, from_version, to_version, started_at, claimed)
VALUES (1, 0, 0, 1, 5, -1), (1, 1, 0, 1, 5, 0);

INSERT INTO events (id, feed_id, version, at, listed)
VALUES (1, 1, 1, 5, 2), (2, 1, 2, 5, 1), (3, 1, 3, 5, 0), (4, 1, 4, 5, -1), (5, 2, 1, 5, -2);
