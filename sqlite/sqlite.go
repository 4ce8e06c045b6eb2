// Package sqlite keeps a cloud's data in one SQLite file.
package sqlite

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/mattn/go-sqlite3"

	"rsscloud/cloud/sqlstore"
)

const (
	// applicationID marks the file as ours: "rssC".
	applicationID = 0x72737343
	readers       = 4
)

// ErrInUse is why Open fails while a server has the file.
var ErrInUse = errors.New("in use by another rsscloud")

// A DB is an open data file.
type DB struct {
	*sqlstore.Store
	sqlstore.Alone
	writer, readers *sql.DB
	lock            *flock.Flock
}

// Open opens or creates the file at path, brings its schema up to date, and frees the claims of the last run.
// No other Open of the file succeeds until it is closed.
func Open(ctx context.Context, path string) (*DB, error) {
	// The file holds subscribers' secrets. SQLite gives its journal the same mode.
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		file.Close()
	} else if !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	if path, err = filepath.EvalSymlinks(path); err != nil {
		return nil, err
	}
	db := &DB{lock: flock.New(path + ".lock")}
	locked, err := db.lock.TryLock()
	for tries := 0; !locked && err == nil && tries < 10; tries++ {
		time.Sleep(20 * time.Millisecond) // InUse holds the lock for a moment
		locked, err = db.lock.TryLock()
	}
	if err != nil {
		return nil, err
	} else if !locked {
		return nil, fmt.Errorf("%s is %w", path, ErrInUse)
	}
	if err = db.open(ctx, path, migrate); err == nil {
		err = db.FreeClaims(1, math.MaxInt64) // an export may have brought a cluster's
	}
	return db.orClose(path, err)
}

// OpenShared opens a file for a command, whether or not a server has it open. It creates no file, takes no lock,
// frees no claim and migrates nothing, so it refuses a file in any format but its own.
func OpenShared(ctx context.Context, path string) (*DB, error) {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return nil, err
	}
	db := &DB{lock: flock.New(path + ".lock")}
	return db.orClose(path, db.open(ctx, path, ladder().Check))
}

func (db *DB) open(ctx context.Context, path string, prepare func(context.Context, *sql.DB) error) error {
	db.writer = connect(path, 1, `PRAGMA synchronous = FULL; PRAGMA temp_store = MEMORY; PRAGMA cache_size = -4096;
		PRAGMA wal_autocheckpoint = 2000; PRAGMA journal_size_limit = 33554432`)
	db.readers = connect(path, readers, `PRAGMA query_only = ON; PRAGMA cache_size = -512`)
	if err := prepare(ctx, db.writer); err != nil {
		return err
	}
	// SQLite looks at the value of a bare parameter to plan a query, and then plans it anew at each use, which costs
	// more than running it. A unary plus hides the value and changes nothing else.
	spelling := strings.NewReplacer("?", "+?", sqlstore.SkipLocked, "")
	db.Store = sqlstore.Open(db.writer, db.readers, sqlstore.Dialect{
		Begin: "BEGIN IMMEDIATE",
		Size:  "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size",
		Spell: func(query string, _ []any) (string, func([]any) []any) { return spelling.Replace(query), nil },
	})
	return nil
}

func (db *DB) orClose(path string, err error) (*DB, error) {
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), db.Close())
	}
	return db, nil
}

// InUse reports whether an Open, such as a server's, holds the file.
func (db *DB) InUse() (bool, error) {
	probe := flock.New(db.lock.Path(), flock.SetFlag(os.O_RDONLY))
	free, err := probe.TryRLock()
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return !free, errors.Join(err, probe.Unlock())
}

// Close waits for the writes under way, and closes the file.
func (db *DB) Close() error {
	if db.Store != nil {
		db.Store.Close()
	}
	return errors.Join(db.readers.Close(), db.writer.Close(), db.lock.Unlock())
}

// A connector runs its pragmas on every connection: run once on a pool, they would reach only one.
type connector struct{ dsn, pragmas string }

func connect(path string, connections int, pragmas string) *sql.DB {
	// database/sql gives a connection to one goroutine at a time, so SQLite need not lock it.
	dsn := "file:" + (&url.URL{Path: filepath.ToSlash(path)}).EscapedPath() + "?mode=rw&_mutex=no&_busy_timeout=5000"
	db := sql.OpenDB(connector{dsn, pragmas})
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	return db
}

func (c connector) Connect(context.Context) (driver.Conn, error) { return c.Driver().Open(c.dsn) }

func (c connector) Driver() driver.Driver {
	return &sqlite3.SQLiteDriver{ConnectHook: func(conn *sqlite3.SQLiteConn) error {
		_, err := conn.Exec(c.pragmas, nil)
		return err
	}}
}
