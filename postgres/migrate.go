package postgres

import (
	"context"
	"database/sql"
	"embed"
	"fmt"

	"github.com/pressly/goose/v3"

	"rsscloud/internal/formats"
)

// Each migration has the number of the SQLite migration that leads to the same tables, so an export's format means the
// same for both databases. A migration that has been released must never change.
//
//go:embed migrations/*.sql
var migrations embed.FS

const (
	// formatsTable is goose's table of migrations, under a name that no other program in the database will use.
	formatsTable = "rsscloud_formats"

	// oldestCompatibleFormat is the oldest format whose nodes can go on running on the latest tables. A migration that only
	// adds to the tables leaves it as it is. One that changes the meaning of stored values must raise it to its own number.
	oldestCompatibleFormat = 3
)

func migrator() formats.Migrator {
	return formats.Migrator{
		Dialect: goose.DialectPostgres,
		Files:   migrations,
		Table:   formatsTable,
		IsBlank: isBlank,
		Advice:  "this one's `rsscloud serve` upgrades it",
	}
}

// isBlank reports whether no cloud has been set up in a database.
func isBlank(ctx context.Context, db *sql.DB) (blank bool, err error) {
	err = db.QueryRowContext(ctx, `SELECT to_regclass('claims') IS NULL OR to_regclass($1) IS NULL`, formatsTable).Scan(&blank)
	return blank, err
}

// migrate sets up a blank database, or brings one to the latest format.
func migrate(ctx context.Context, db *sql.DB) error {
	// Nodes that start together take turns under a lock. If a node dies, its lock ends with its connection.
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	const lockKey = `hashtextextended('rsscloud ' || coalesce(current_schema(), ''), 0)`
	if _, err := conn.ExecContext(ctx, `SELECT pg_advisory_lock(`+lockKey+`)`); err != nil {
		return err
	}
	defer conn.ExecContext(ctx, `SELECT pg_advisory_unlock(`+lockKey+`)`) //nolint:errcheck // It fails only if the connection, and so the lock, is gone.

	if err := checkEncoding(ctx, db); err != nil {
		return err
	}
	if err := checkNoIncompatibleNodes(ctx, db); err != nil {
		return err
	}
	return migrator().Up(ctx, db)
}

func checkEncoding(ctx context.Context, db *sql.DB) error {
	var encoding string
	if err := db.QueryRowContext(ctx, `SHOW server_encoding`).Scan(&encoding); err != nil {
		return err
	}
	if encoding != "UTF8" {
		return fmt.Errorf("its encoding is %s; make it with `createdb --encoding UTF8 --template template0`", encoding)
	}
	return nil
}

// checkNoIncompatibleNodes refuses an upgrade while nodes are running that would misread the upgraded tables.
func checkNoIncompatibleNodes(ctx context.Context, db *sql.DB) error {
	blank, err := isBlank(ctx, db)
	if err != nil || blank {
		return err
	}
	var format int64
	var running bool
	if err := db.QueryRowContext(ctx, `SELECT (`+schema.Format+`), (`+anyNodeRuns+`)`).Scan(&format, &running); err != nil {
		return err
	}
	if running && format < oldestCompatibleFormat {
		return fmt.Errorf("nodes of an older rsscloud are running on it, and could not go on after its upgrade from format %d; "+
			"stop them all, wait %.0f seconds, and start this one again", format, claimLife.Seconds())
	}
	return nil
}
