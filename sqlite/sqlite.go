// Package sqlite keeps a cloud's data in one SQLite file.
package sqlite

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"embed"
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
	"github.com/pressly/goose/v3"

	"rsscloud/cloud/sqlstore"
)

//go:embed migrations/*.sql
var migrations embed.FS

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
	return db.orClose(path, db.open(ctx, path, checkFormat))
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

// isBlank reports whether a file holds nothing yet. One that is another program's is an error.
func isBlank(ctx context.Context, db *sql.DB) (bool, error) {
	var id, tables int
	err := db.QueryRowContext(ctx, `SELECT application_id, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id`).Scan(&id, &tables)
	if err == nil && id != applicationID && (id != 0 || tables > 0) {
		err = errors.New("it is another program's database")
	}
	return tables == 0, err
}

func checkFormat(ctx context.Context, db *sql.DB) error {
	if blank, err := isBlank(ctx, db); err != nil {
		return err
	} else if blank {
		return errors.New("it holds no data; `rsscloud serve` sets it up")
	}
	_, outdated, err := migrator(ctx, db)
	if err == nil && outdated {
		err = errors.New("an older rsscloud wrote it; back it up with that one and stop it, and this one's `rsscloud serve` upgrades it for good")
	}
	return err
}

func migrate(ctx context.Context, db *sql.DB) error {
	blank, err := isBlank(ctx, db)
	if err != nil {
		return err
	}
	var mode string
	if err := db.QueryRowContext(ctx, "PRAGMA journal_mode = WAL").Scan(&mode); err != nil {
		return err
	} else if mode != "wal" {
		return errors.New("its file system does not support SQLite's write-ahead log")
	}
	if blank {
		if _, err := db.ExecContext(ctx, fmt.Sprint("PRAGMA application_id = ", applicationID)); err != nil {
			return err
		}
	}
	provider, _, err := migrator(ctx, db)
	if err == nil {
		_, err = provider.Up(ctx)
	}
	return err
}

// migrator returns what upgrades a database, and whether it needs that.
func migrator(ctx context.Context, db *sql.DB) (_ *goose.Provider, outdated bool, err error) {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return nil, false, err
	}
	provider, err := goose.NewProvider(goose.DialectSQLite3, db, files, goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return nil, false, err
	}
	current, latest, err := provider.GetVersions(ctx)
	if err == nil && current > latest {
		err = fmt.Errorf("a newer rsscloud wrote it (format %d; this one reads up to %d)", current, latest)
	}
	return provider, current < latest, err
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
