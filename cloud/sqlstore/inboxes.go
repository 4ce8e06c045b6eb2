package sqlstore

import (
	"context"
	"encoding/json"
	"time"

	"rsscloud/cloud"
)

// Inboxes counts the inboxes.
func (s *Store) Inboxes(_ context.Context, network string) (all, own int, err error) {
	_, err = s.read.row(`SELECT count(*), count(*) FILTER (WHERE network = ?) FROM inboxes`, args{network}, &all, &own)
	return all, own, err
}

// PutInbox adds an inbox, or replaces its messages.
func (s *Store) PutInbox(_ context.Context, box cloud.Inbox, network string) error {
	data, err := json.Marshal(box)
	if err != nil {
		return err
	}
	return s.writeRows(nil, func(tx *session) error {
		return tx.exec(`INSERT INTO inboxes (id, network, expires, data) VALUES (?1, ?2, ?3, ?4) ON CONFLICT (id) DO UPDATE SET data = ?4`,
			box.ID, network, ms(box.Expires), data)
	})
}

// Inbox returns an inbox.
func (s *Store) Inbox(_ context.Context, id string) (box cloud.Inbox, found bool, err error) {
	found, err = s.read.row(`SELECT data FROM inboxes WHERE id = ?`, args{id}, jsonColumn{&box})
	return box, found, err
}

// CloseInboxes deletes the inboxes that have expired.
func (s *Store) CloseInboxes(_ context.Context, now time.Time) (closed []cloud.Inbox, err error) {
	var one int64
	if found, err := s.read.row(`SELECT 1 FROM inboxes WHERE expires <= ? LIMIT 1`, args{ms(now)}, &one); !found {
		return nil, err
	}
	err = s.writeRows(nil, func(tx *session) (err error) {
		var box cloud.Inbox
		closed, err = collect(tx, &box, `DELETE FROM inboxes WHERE expires <= ? RETURNING data`, args{ms(now)}, jsonColumn{&box})
		return err
	})
	return closed, err
}

// A jsonColumn scans stored JSON into a value.
type jsonColumn struct{ into any }

func (c jsonColumn) Scan(value any) error {
	data, _ := value.([]byte)
	return json.Unmarshal(data, c.into)
}
