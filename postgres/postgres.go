// Package postgres keeps a cloud's data in a PostgreSQL database, which any number of identical nodes may share.
package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"rsscloud/cloud/sqlstore"
)

// A node has at most these connections and two more: one renews its claim, and one listens for hints.
const (
	writerConnections = 3
	readerConnections = 8
)

// A DB is one process's use of the database.
type DB struct {
	*sqlstore.Store
	*node
	config           *pgx.ConnConfig
	writers, readers *sql.DB
}

// Open joins the cloud in a database as a node. It first sets the database up, or brings its schema up to date.
func Open(ctx context.Context, dataURL string) (*DB, error) {
	db, err := open(ctx, dataURL, migrate)
	if err != nil {
		return nil, err
	}
	if err := db.join(ctx, db.Store); err != nil {
		return nil, db.failOpen(dataURL, err)
	}
	return db, nil
}

// OpenShared opens a database for a command, whether or not nodes are running. It claims no work and migrates nothing,
// so it refuses a database in any format but the latest.
func OpenShared(ctx context.Context, dataURL string) (*DB, error) {
	return open(ctx, dataURL, migrator().Check)
}

// open connects to a database without joining its cloud. prepareSchema checks or upgrades its format.
func open(ctx context.Context, dataURL string, prepareSchema func(context.Context, *sql.DB) error) (*DB, error) {
	config, err := newConfig(dataURL)
	if err != nil {
		return nil, err
	}
	db := &DB{
		node:    newNode(connect(config, 1), 3*config.ConnectTimeout),
		config:  config,
		writers: connect(config, writerConnections),
		readers: connect(config, readerConnections),
	}
	db.Store = sqlstore.Open(db.writers, db.readers, dialect(db.node))
	if err := prepareSchema(ctx, db.readers); err != nil {
		return nil, db.failOpen(dataURL, err)
	}
	return db, nil
}

// failOpen closes a DB that could not be opened, and returns the error to report.
func (db *DB) failOpen(dataURL string, err error) error {
	return errors.Join(fmt.Errorf("%s: %w", Describe(dataURL), err), db.Close())
}

const anyNodeRuns = `SELECT EXISTS (SELECT FROM claims WHERE expires > now())`

// InUse reports whether any node is running.
func (db *DB) InUse() (inUse bool, err error) {
	err = db.readers.QueryRow(anyNodeRuns).Scan(&inUse)
	return inUse, err
}

// Close waits for the writes under way, and hands the work that the node has not finished to the other nodes.
func (db *DB) Close() error {
	db.leave(db.Store)
	db.Store.Close()
	return errors.Join(db.readers.Close(), db.writers.Close(), db.claimConn.Close())
}
