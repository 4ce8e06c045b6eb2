package sqlstore

import (
	"context"
	"encoding/json"
	"fmt"

	"rsscloud/cloud"
)

// saveUpstreams replaces a feed's upstreams. The schema's trigger uplink_needs_tending then makes its uplink task due.
func saveUpstreams(tx *session, feedID int64, upstreams []cloud.Upstream) (err error) {
	var encoded []byte // It stays NULL if there are none.
	if len(upstreams) > 0 {
		encoded, err = json.Marshal(upstreams)
		if err != nil {
			return err
		}
	}
	return tx.exec(`UPDATE feeds SET upstreams = ? WHERE id = ?`, encoded, feedID)
}

// Uplink returns a feed's uplink, together with what the feed advertises now.
func (s *Store) Uplink(_ context.Context, feedID int64) (cloud.Uplink, error) {
	u := cloud.Uplink{FeedID: feedID}
	if err := s.readUplink(&u); err != nil {
		return u, fmt.Errorf("read uplink: %w", err)
	}
	return u, nil
}

func (s *Store) readUplink(u *cloud.Uplink) error {
	// Another cloud's gateway does not count as wanting the feed.
	var upstreams []byte
	_, err := s.read.queryRow(`SELECT url, upstreams,
		named_until > 0 OR EXISTS (SELECT 1 FROM subscriptions WHERE feed_id = id AND callback NOT LIKE ?2) FROM feeds WHERE id = ?1`,
		args{u.FeedID, "%" + cloud.GatewayPath + "%"}, &u.FeedURL, &upstreams, &u.Wanted)
	if err != nil {
		return err
	}
	if len(upstreams) > 0 {
		if err := json.Unmarshal(upstreams, &u.Offers); err != nil {
			return err
		}
	}
	_, err = s.read.queryRow(`SELECT token, secret, url, protocol, procedure, topic, state, tries, due, expires FROM uplinks WHERE feed_id = ?`,
		args{u.FeedID}, &u.Token, &u.Secret, &u.URL, &u.Protocol, &u.Procedure, &u.Topic, &u.State, &u.Tries, asTime(&u.Due), asTime(&u.Expires))
	return err
}

// SaveUplink replaces a feed's uplink, or deletes it if the step has no token.
func (s *Store) SaveUplink(_ context.Context, step cloud.UplinkStep) error {
	u := step.Uplink
	return s.writeShared([]string{u.FeedURL}, func(tx *session) error {
		if step.If != "" {
			current, err := makeUplinkDue(tx, u.FeedID, step.If)
			if err != nil || !current {
				return err
			}
		}
		if step.Record.Kind != "" {
			if err := addRecord(tx, u.FeedID, step.Record); err != nil {
				return err
			}
		}
		if err := tx.exec(`DELETE FROM uplinks WHERE feed_id = ?`, u.FeedID); err != nil {
			return err
		}
		if u.Token == "" {
			return nil
		}
		return tx.exec(`INSERT INTO uplinks (feed_id, token, secret, url, protocol, procedure, topic, state, tries, due, expires)
			VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
			u.FeedID, u.Token, u.Secret, u.URL, int64(u.Protocol), u.Procedure, u.Topic, int64(u.State), u.Tries, millis(u.Due), millis(u.Expires))
	})
}

// makeUplinkDue makes a feed's uplink task due if the uplink still has the token, and reports whether it does.
//
// Like the schema's trigger, it sets a time that is long past and differs from the last. A task that is running sees from
// the changed time that it has to run again.
func makeUplinkDue(tx *session, feedID int64, token string) (bool, error) {
	updated, err := tx.execCount(`UPDATE tasks SET due = CASE WHEN due < 0 THEN due - 1 ELSE -1 END
		WHERE kind = ?1 AND key = (SELECT CAST(feed_id AS TEXT) FROM uplinks WHERE feed_id = ?2 AND token = ?3)`,
		int64(cloud.TaskUplink), feedID, token)
	return updated > 0, err
}
