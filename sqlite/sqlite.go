// Package sqlite keeps a cloud's data in one SQLite file.
package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"rsscloud/cloud/sqlstore"
)

// A file has one connection that writes, and several that read.
const (
	writerPragmas = `PRAGMA synchronous = FULL; PRAGMA temp_store = MEMORY; PRAGMA cache_size = -4096;
		PRAGMA wal_autocheckpoint = 2000; PRAGMA journal_size_limit = 33554432`
	readerPragmas     = `PRAGMA query_only = ON; PRAGMA cache_size = -512`
	readerConnections = 4
)

// A DB is an open data file.
type DB struct {
	*sqlstore.Store
	sqlstore.SingleNode
	writer, readers *sql.DB
	lock            *flock.Flock
}

// Open opens or creates the file at path for a server. It brings the schema up to date, and frees the work that the last
// run had claimed. No other Open of the file succeeds until the DB is closed.
func Open(ctx context.Context, path string) (*DB, error) {
	if err := createIfMissing(path); err != nil {
		return nil, err
	}
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return nil, err
	}
	lock := newLock(path)
	if err := acquire(lock, path); err != nil {
		return nil, err
	}
	db := newDB(path, lock)
	if err := migrate(ctx, db.writer); err != nil {
		return nil, db.failOpen(path, err)
	}
	// All claims are freed, since an export may have brought those of a cluster's nodes.
	if err := db.FreeClaims(1, math.MaxInt64); err != nil {
		return nil, db.failOpen(path, err)
	}
	return db, nil
}

// OpenShared opens a file for a command, whether or not a server has it open. It creates no file, takes no lock, frees no
// claim and migrates nothing, so it refuses a file in any format but the latest.
func OpenShared(ctx context.Context, path string) (*DB, error) {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return nil, err
	}
	db := newDB(path, newLock(path))
	if err := migrator().Check(ctx, db.writer); err != nil {
		return nil, db.failOpen(path, err)
	}
	return db, nil
}

// createIfMissing creates an empty file that only its owner can read, because it will hold subscribers' secrets. SQLite
// gives the file's journal the same mode.
func createIfMissing(path string) error {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return file.Close()
}

// newDB returns a DB that has not touched its file yet: connections are made when they are first used.
func newDB(path string, lock *flock.Flock) *DB {
	db := &DB{
		writer:  connect(path, 1, writerPragmas),
		readers: connect(path, readerConnections, readerPragmas),
		lock:    lock,
	}
	db.Store = sqlstore.Open(db.writer, db.readers, dialect())
	return db
}

// failOpen closes a DB that could not be opened, and returns the error to report.
func (db *DB) failOpen(path string, err error) error {
	return errors.Join(fmt.Errorf("%s: %w", path, err), db.Close())
}

// Close waits for the writes under way, and closes the file.
func (db *DB) Close() error {
	db.Store.Close()
	return errors.Join(db.readers.Close(), db.writer.Close(), db.lock.Unlock())
}
