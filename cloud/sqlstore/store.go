// Package sqlstore is the cloud's Store on database/sql.
package sqlstore

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"rsscloud/cloud"
)

// A Dialect is the statements that differ between databases.
type Dialect struct {
	Begin string // starts a transaction that will write
	Size  string // selects the bytes in use
	// Spell rewrites a statement, whose parameters are written ? or ?1, before it is prepared.
	Spell func(query string) string
}

// A Store reads through a pool, and writes through one connection that commits for everyone who is waiting.
type Store struct {
	dialect Dialect
	read    *session
	writer
}

var _ cloud.Store = (*Store)(nil)

// Open returns a Store on a database whose schema is up to date.
func Open(ctx context.Context, writeDB, readDB *sql.DB, d Dialect) (*Store, error) {
	conn, err := writeDB.Conn(ctx)
	if err != nil {
		return nil, err
	}
	s := &Store{dialect: d, read: &session{db: readDB, spell: d.Spell}}
	s.start(conn, d)
	return s, nil
}

// FreeClaims frees the claims of the last run. No cloud may be working on the database.
func (s *Store) FreeClaims() error {
	err := s.write(func(tx *session) error {
		return tx.execEach(nil,
			`UPDATE fanouts SET claimed = 0 WHERE claimed = 1`,
			`UPDATE subscriptions SET claimed = 0 WHERE claimed = 1 AND due IS NOT NULL`,
			`UPDATE tasks SET claimed = 0 WHERE claimed = 1`)
	})
	if err != nil {
		return fmt.Errorf("free old claims: %w", err)
	}
	return nil
}

// Idle reports whether no work is claimed or due.
func (s *Store) Idle(_ context.Context, now time.Time) (idle bool, err error) {
	_, err = s.read.row(`SELECT NOT (
		EXISTS (SELECT 1 FROM fanouts) OR
		EXISTS (SELECT 1 FROM subscriptions WHERE claimed = 1 AND due IS NOT NULL) OR
		EXISTS (SELECT 1 FROM subscriptions WHERE claimed = 0 AND due <= ?1) OR
		EXISTS (SELECT 1 FROM tasks WHERE claimed = 1 OR due <= ?1 AND kind <> ?2))`, args{ms(now), int64(cloud.TaskPoll)}, &idle)
	return idle, err
}

// never is the due time of what is owed to an expired subscription.
const never = 1 << 62

func ms(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}

// A timeColumn scans stored milliseconds.
type timeColumn time.Time

func when(t *time.Time) *timeColumn { return (*timeColumn)(t) }

func (c *timeColumn) Scan(value any) error {
	*c = timeColumn{}
	if n, _ := value.(int64); n != 0 && n != never {
		*c = timeColumn(time.UnixMilli(n))
	}
	return nil
}
