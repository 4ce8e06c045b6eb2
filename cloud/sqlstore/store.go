// Package sqlstore implements the cloud's store on database/sql. Its SQL is written once, for SQLite and PostgreSQL,
// and a Dialect holds what differs between the two. sqlite/migrations describes the tables.
//
// The SQL follows these conventions:
//
//   - A parameter is written ? or ?1. A statement uses every parameter that it is given, and each parameter has the
//     same Go type at every call: an integer, a bool, a string or a []byte.
//   - Times are Unix milliseconds, and booleans are 0 or 1.
//   - A unary plus before a column, as in +claimed, keeps the database from choosing an index on that column.
//   - SQL is written in backquotes. TestEveryStatementRuns finds it that way, and fails until it has run all of it.
package sqlstore

import "database/sql"

// A Store reads through a pool of connections, and writes through a queue whose writes share commits.
type Store struct {
	dialect Dialect
	read    *session
	writes  *writeQueue
}

// Open returns a Store on a database whose schema is up to date. It starts one writer for each connection that writeDB
// allows.
func Open(writeDB, readDB *sql.DB, d Dialect) *Store {
	s := &Store{dialect: d}
	s.read = &session{db: readDB, dialect: &s.dialect}
	s.writes = startWriters(writeDB, &s.dialect)
	return s
}

// Close waits for the writes under way, and releases the prepared statements.
func (s *Store) Close() {
	s.writes.close()
	s.read.close()
}

// writeExclusive runs steps in a transaction, and returns once that has committed. No other write, of any node, runs
// at the same time.
//
// The steps run again if another write makes their shared transaction fail, so they must set their results afresh
// each time.
func (s *Store) writeExclusive(steps func(tx *session) error) error {
	return s.writes.submit(&write{steps: steps})
}

// writeShared is like writeExclusive, but in a cluster it may run at the same time as any other shared write that has
// none of the same keys. The keys must name everything that the steps read and rely on. A feed's URL stands for its row,
// its subscriptions, its fan-out and its contents.
func (s *Store) writeShared(keys []string, steps func(tx *session) error) error {
	return s.writes.submit(&write{steps: steps, shared: true, keys: keys})
}

// writeStatement runs one statement as an exclusive write, and reports whether it changed any row.
func (s *Store) writeStatement(query string, params ...any) (changed bool, err error) {
	err = s.writeExclusive(func(tx *session) error {
		rows, err := tx.execCount(query, params...)
		changed = rows > 0
		return err
	})
	return changed, err
}
