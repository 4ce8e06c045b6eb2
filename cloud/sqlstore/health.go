package sqlstore

import "context"

// Probe tests whether the store can write. It changes a row, because a commit that changes nothing does not touch the disk.
func (s *Store) Probe(context.Context) error {
	return s.writeShared([]string{"health"}, func(tx *session) error {
		return tx.exec(`UPDATE health SET probes = probes + 1`)
	})
}
