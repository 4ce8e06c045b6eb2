package postgres

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"

	"github.com/pressly/goose/v3"
)

// A migration has the number of the SQLite one that gives the same tables, so that an export's format means one thing.
//
//go:embed migrations/*.sql
var migrations embed.FS

// versions is goose's table, under a name that no other program in the database will use.
const versions = "rsscloud_formats"

func migrate(ctx context.Context, db *sql.DB) error {
	// Nodes that start together take turns. The lock ends with the connection, should the node die.
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	const key = `(hashtextextended('rsscloud ' || coalesce(current_schema(), ''), 0))`
	if _, err := conn.ExecContext(ctx, `SELECT pg_advisory_lock`+key); err != nil {
		return err
	}
	defer conn.ExecContext(ctx, `SELECT pg_advisory_unlock`+key) //nolint:errcheck // closing the connection unlocks it too
	var encoding string
	if err := conn.QueryRowContext(ctx, `SHOW server_encoding`).Scan(&encoding); err != nil {
		return err
	} else if encoding != "UTF8" {
		return fmt.Errorf("its encoding is %s; make it with `createdb --encoding UTF8 --template template0`", encoding)
	}
	provider, _, err := migrator(ctx, db)
	if err == nil {
		_, err = provider.Up(ctx)
	}
	return err
}

// isBlank reports whether no cloud has been set up in a database.
func isBlank(ctx context.Context, db *sql.DB) (blank bool, err error) {
	err = db.QueryRowContext(ctx, `SELECT to_regclass('claims') IS NULL OR to_regclass($1) IS NULL`, versions).Scan(&blank)
	return blank, err
}

func checkFormat(ctx context.Context, db *sql.DB) error {
	if blank, err := isBlank(ctx, db); err != nil {
		return err
	} else if blank {
		return errors.New("it holds no data; `rsscloud serve` sets it up")
	}
	_, outdated, err := migrator(ctx, db)
	if err == nil && outdated {
		err = errors.New("an older rsscloud wrote it; this one's `rsscloud serve` upgrades it")
	}
	return err
}

// migrator returns what upgrades a database, and whether it needs that.
func migrator(ctx context.Context, db *sql.DB) (_ *goose.Provider, outdated bool, err error) {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return nil, false, err
	}
	provider, err := goose.NewProvider(goose.DialectPostgres, db, files, goose.WithDisableGlobalRegistry(true), goose.WithTableName(versions))
	if err != nil {
		return nil, false, err
	}
	current, latest, err := provider.GetVersions(ctx)
	if err == nil && current > latest {
		err = fmt.Errorf("a newer rsscloud wrote it (format %d; this one reads up to %d)", current, latest)
	}
	return provider, current < latest, err
}
