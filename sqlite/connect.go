package sqlite

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"net/url"
	"path/filepath"

	"github.com/mattn/go-sqlite3"
)

// connect returns a pool of connections to a file that exists.
func connect(path string, connections int, pragmas string) *sql.DB {
	escapedPath := (&url.URL{Path: filepath.ToSlash(path)}).EscapedPath()
	// SQLite needs no mutex on a connection, because database/sql gives it to one goroutine at a time.
	dsn := "file:" + escapedPath + "?mode=rw&_mutex=no&_busy_timeout=5000"
	db := sql.OpenDB(connector{dsn, pragmas})
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	return db
}

// A connector runs its pragmas on every new connection. If they were run once on the pool, they would reach only one.
type connector struct{ dsn, pragmas string }

func (c connector) Connect(context.Context) (driver.Conn, error) { return c.Driver().Open(c.dsn) }

func (c connector) Driver() driver.Driver {
	return &sqlite3.SQLiteDriver{ConnectHook: func(conn *sqlite3.SQLiteConn) error {
		_, err := conn.Exec(c.pragmas, nil)
		return err
	}}
}
