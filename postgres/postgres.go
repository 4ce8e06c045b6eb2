// Package postgres keeps a cloud's data in a PostgreSQL database, which any number of identical nodes may share.
package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"rsscloud/cloud"
	"rsscloud/cloud/sqlstore"
)

// A node has at most this many connections, and two more: one renews its claim, and one listens.
const (
	writers = 3
	readers = 8
)

// A DB is one process's use of the database.
type DB struct {
	*sqlstore.Store
	*node
	config           *pgx.ConnConfig
	writers, readers *sql.DB
}

var _ cloud.Store = (*DB)(nil)

// Open joins the cloud in a database as a node, and first sets the database up or brings its schema up to date.
func Open(ctx context.Context, dataURL string) (*DB, error) {
	db, err := open(ctx, dataURL, migrate)
	if err != nil {
		return nil, err
	}
	if err := db.join(ctx, db.Store); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", Describe(dataURL), err), db.Close())
	}
	return db, nil
}

// OpenShared opens a database for a command, whether or not nodes are running. It claims no work and migrates nothing,
// so it refuses a database in any format but its own.
func OpenShared(ctx context.Context, dataURL string) (*DB, error) {
	return open(ctx, dataURL, ladder().Check)
}

func open(ctx context.Context, dataURL string, prepare func(context.Context, *sql.DB) error) (*DB, error) {
	config, err := parse(dataURL)
	if err != nil {
		return nil, err
	}
	db := &DB{config: config, writers: connect(config, writers), readers: connect(config, readers), node: newNode(connect(config, 1), 3*config.ConnectTimeout)}
	db.Store = sqlstore.Open(db.writers, db.readers, sqlstore.Dialect{
		Begin: "BEGIN", Size: "SELECT bytes_in_use()", Spell: spell, Text: unescape, Cluster: db.node,
	})
	if err := prepare(ctx, db.readers); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", Describe(dataURL), err), db.Close())
	}
	return db, nil
}

const anyNodeRuns = `SELECT EXISTS (SELECT FROM claims WHERE expires > now())`

// InUse reports whether any node is running.
func (db *DB) InUse() (inUse bool, err error) {
	err = db.readers.QueryRow(anyNodeRuns).Scan(&inUse)
	return inUse, err
}

// Close waits for the writes under way, and hands the work that the node has not finished to the others.
func (db *DB) Close() error {
	db.leave(db.Store)
	db.Store.Close()
	return errors.Join(db.readers.Close(), db.writers.Close(), db.own.Close())
}

func (db *DB) exec(query string, params ...any) (sql.Result, error) {
	ctx, done := db.Statement()
	defer done()
	return db.readers.ExecContext(ctx, query, params...)
}

// Sweep sweeps the database, unless another node is doing that or has just done so.
func (db *DB) Sweep(ctx context.Context, r cloud.Retention) (full bool, err error) {
	term, claim := db.Term()
	unless := r.Unless
	if unless.IsZero() {
		unless = r.Now.Add(time.Millisecond)
	}
	// A time in the future is a wrong clock's.
	claimed, err := db.exec(`UPDATE sweeps SET claimed = $1, at = $2 WHERE (at < $3 OR at - 60000 > $2)
		AND (claimed = $1 OR NOT EXISTS (SELECT FROM claims WHERE token = claimed AND expires > now()))`, int64(claim), r.Now.UnixMilli(), unless.UnixMilli())
	if err != nil {
		return false, fmt.Errorf("claim the sweep: %w", err)
	}
	if n, _ := claimed.RowsAffected(); n == 0 {
		return db.Over(r.MaxBytes)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(term, cancel)()
	full, err = db.Store.Sweep(ctx, r)
	_, releasing := db.exec(`WITH old AS (DELETE FROM notices WHERE at < now() - interval '7 days')
		UPDATE sweeps SET claimed = 0 WHERE claimed = $1`, int64(claim))
	return full, errors.Join(err, releasing)
}
