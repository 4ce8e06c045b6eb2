package postgres

import (
	"context"
	"database/sql"
	"embed"
	"fmt"

	"github.com/pressly/goose/v3"

	"rsscloud/internal/formats"
)

// A migration has the number of the SQLite one that gives the same tables, so that an export's format means one thing.
//
//go:embed migrations/*.sql
var migrations embed.FS

// versions is goose's table, under a name that no other program in the database will use.
const versions = "rsscloud_formats"

func ladder() formats.Ladder {
	return formats.Ladder{
		Dialect: goose.DialectPostgres, Files: migrations, Table: versions, IsBlank: isBlank,
		Advice: "this one's `rsscloud serve` upgrades it",
	}
}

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
	return ladder().Up(ctx, db)
}

// isBlank reports whether no cloud has been set up in a database.
func isBlank(ctx context.Context, db *sql.DB) (blank bool, err error) {
	err = db.QueryRowContext(ctx, `SELECT to_regclass('claims') IS NULL OR to_regclass($1) IS NULL`, versions).Scan(&blank)
	return blank, err
}
