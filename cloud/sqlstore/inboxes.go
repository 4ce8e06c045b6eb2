package sqlstore

import (
	"context"
	"encoding/json"
	"time"

	"rsscloud/cloud"
)

// Inboxes counts all test inboxes, and those of one network.
func (s *Store) Inboxes(_ context.Context, network string) (all, own int, err error) {
	_, err = s.read.queryRow(`SELECT count(*), count(*) FILTER (WHERE network = ?) FROM inboxes`, args{network}, &all, &own)
	return all, own, err
}

// PutInbox adds a test inbox, or replaces its messages.
func (s *Store) PutInbox(_ context.Context, box cloud.Inbox, network string) error {
	data, err := json.Marshal(box)
	if err != nil {
		return err
	}
	return s.writeShared(nil, func(tx *session) error {
		return tx.exec(`INSERT INTO inboxes (id, network, expires, data) VALUES (?1, ?2, ?3, ?4) ON CONFLICT (id) DO UPDATE SET data = ?4`,
			box.ID, network, millis(box.Expires), data)
	})
}

// Inbox returns a test inbox.
func (s *Store) Inbox(_ context.Context, id string) (box cloud.Inbox, found bool, err error) {
	found, err = s.read.queryRow(`SELECT data FROM inboxes WHERE id = ?`, args{id}, jsonColumn[cloud.Inbox]{&box})
	return box, found, err
}

// CloseInboxes deletes the test inboxes that have expired, and returns them.
func (s *Store) CloseInboxes(_ context.Context, now time.Time) (closed []cloud.Inbox, err error) {
	found, err := s.read.exists(`SELECT 1 FROM inboxes WHERE expires <= ? LIMIT 1`, millis(now))
	if err != nil || !found {
		return nil, err
	}
	err = s.writeShared(nil, func(tx *session) (err error) {
		var box cloud.Inbox
		closed, err = collect(tx, &box, `DELETE FROM inboxes WHERE expires <= ? RETURNING data`, args{millis(now)}, jsonColumn[cloud.Inbox]{&box})
		return err
	})
	return closed, err
}
