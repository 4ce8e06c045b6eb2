package sqlstore

import (
	"context"
	"encoding/json"
	"fmt"

	"rsscloud/cloud"
)

// saveUpstreams replaces a feed's upstreams. A trigger in the schema tells its uplink.
func saveUpstreams(tx *session, feedID int64, upstreams []cloud.Upstream) (err error) {
	var encoded []byte
	if len(upstreams) > 0 {
		if encoded, err = json.Marshal(upstreams); err != nil {
			return err
		}
	}
	return tx.exec(`UPDATE feeds SET upstreams = ? WHERE id = ?`, encoded, feedID)
}

// Uplink returns what is known of a feed's uplink.
func (s *Store) Uplink(_ context.Context, feedID int64) (cloud.Uplink, error) {
	u := cloud.Uplink{FeedID: feedID}
	var offers []byte
	_, err := s.read.row(`SELECT url, upstreams,
		named_until > 0 OR EXISTS (SELECT 1 FROM subscriptions WHERE feed_id = id AND callback NOT LIKE ?2) FROM feeds WHERE id = ?1`,
		args{feedID, "%" + cloud.GatewayPath + "%"}, &u.FeedURL, &offers, &u.Wanted)
	if err == nil && len(offers) > 0 {
		err = json.Unmarshal(offers, &u.Offers)
	}
	if err == nil {
		_, err = s.read.row(`SELECT token, url, protocol, procedure, topic, state, tries, due, expires FROM uplinks WHERE feed_id = ?`,
			args{feedID}, &u.Token, &u.URL, &u.Protocol, &u.Procedure, &u.Topic, &u.State, &u.Tries, when(&u.Due), when(&u.Expires))
	}
	if err != nil {
		return u, fmt.Errorf("read uplink: %w", err)
	}
	return u, nil
}

// SaveUplink replaces or deletes an uplink.
func (s *Store) SaveUplink(_ context.Context, step cloud.UplinkStep) error {
	u := step.Uplink
	return s.writeRows([]string{u.FeedURL}, func(tx *session) error {
		if step.If != "" {
			// Setting the task's due as the schema's trigger does.
			current, err := tx.change(`UPDATE tasks SET due = CASE WHEN due < 0 THEN due - 1 ELSE -1 END
				WHERE kind = ?1 AND key = (SELECT CAST(feed_id AS TEXT) FROM uplinks WHERE feed_id = ?2 AND token = ?3)`,
				int64(cloud.TaskUplink), u.FeedID, step.If)
			if current == 0 {
				return err
			}
		}
		if step.Record.Kind != "" {
			if err := addRecord(tx, u.FeedID, step.Record); err != nil {
				return err
			}
		}
		if err := tx.exec(`DELETE FROM uplinks WHERE feed_id = ?`, u.FeedID); err != nil || u.Token == "" {
			return err
		}
		return tx.exec(`INSERT INTO uplinks (feed_id, token, url, protocol, procedure, topic, state, tries, due, expires)
			VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
			u.FeedID, u.Token, u.URL, int64(u.Protocol), u.Procedure, u.Topic, int64(u.State), u.Tries, ms(u.Due), ms(u.Expires))
	})
}
