// Package sqlstore is the cloud's Store on database/sql.
package sqlstore

import (
	"context"
	"database/sql"
	"time"

	"rsscloud/cloud"
)

// A Dialect is what differs between databases.
type Dialect struct {
	Begin string // starts a transaction that will write
	Size  string // selects the bytes in use
	// Spell rewrites a statement, whose parameters are written ? or ?1, before it is prepared. It is shown the first
	// parameters that the statement is given, and may return a function that converts them and all later ones.
	Spell func(query string, params []any) (spelled string, bind func([]any) []any)
	// Text, if set, undoes in a text that was read what bind did to it.
	Text    func(string) string
	Cluster Cluster // nil where one process has the database to itself
}

// A Store reads through a pool, and writes through connections that each commit for many who are waiting.
type Store struct {
	dialect Dialect
	read    *session
	writers
}

// Open returns a Store on a database whose schema is up to date. It has a writer for each connection that writeDB allows.
func Open(writeDB, readDB *sql.DB, d Dialect) *Store {
	s := &Store{dialect: d}
	s.read = &session{db: readDB, dialect: &s.dialect}
	s.start(writeDB, &s.dialect)
	return s
}

// Idle reports whether no work is claimed or due.
func (s *Store) Idle(_ context.Context, now time.Time, except ...cloud.Protocol) (idle bool, err error) {
	_, err = s.read.row(`SELECT NOT (
		EXISTS (SELECT 1 FROM fanouts) OR
		EXISTS (SELECT 1 FROM subscriptions WHERE claimed > 0 AND due IS NOT NULL) OR
		EXISTS (SELECT 1 FROM subscriptions WHERE claimed = 0 AND due <= ?1`+notIn(except)+`) OR
		EXISTS (SELECT 1 FROM tracker WHERE queries > 0 AND matched < (SELECT max(id) FROM events)) OR
		EXISTS (SELECT 1 FROM tasks WHERE kind <> ?3 AND (claimed > 0 OR due <= ?1 AND kind <> ?2)))`,
		args{ms(now), int64(cloud.TaskPoll), int64(cloud.TaskTrack)}, &idle)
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
