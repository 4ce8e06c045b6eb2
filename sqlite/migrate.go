package sqlite

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"

	"github.com/pressly/goose/v3"

	"rsscloud/internal/formats"
)

// applicationID marks a file as rsscloud's. In ASCII it reads "rssC".
const applicationID = 0x72737343

// A migration that has been released must never change.
//
//go:embed migrations/*.sql
var migrations embed.FS

func migrator() formats.Migrator {
	return formats.Migrator{
		Dialect: goose.DialectSQLite3,
		Files:   migrations,
		Table:   goose.DefaultTablename,
		IsBlank: isBlank,
		Advice:  "back it up with that one and stop it, and this one's `rsscloud serve` upgrades it for good",
	}
}

// isBlank reports whether a file holds nothing yet. It returns an error if the file belongs to another program.
func isBlank(ctx context.Context, db *sql.DB) (bool, error) {
	var id, tables int
	err := db.QueryRowContext(ctx, `SELECT application_id, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id`).Scan(&id, &tables)
	if err != nil {
		return false, err
	}
	unused := id == 0 && tables == 0
	if id != applicationID && !unused {
		return false, errors.New("it is another program's database")
	}
	return tables == 0, nil
}

func setApplicationID(ctx context.Context, db *sql.DB) error {
	_, err := db.ExecContext(ctx, fmt.Sprint(`PRAGMA application_id = `, applicationID))
	return err
}

// migrate sets up a blank file, or brings one of ours to the latest format.
func migrate(ctx context.Context, db *sql.DB) error {
	blank, err := isBlank(ctx, db)
	if err != nil {
		return err
	}
	var mode string
	if err := db.QueryRowContext(ctx, `PRAGMA journal_mode = WAL`).Scan(&mode); err != nil {
		return err
	}
	if mode != "wal" {
		return errors.New("its file system does not support SQLite's write-ahead log")
	}
	if blank {
		if err := setApplicationID(ctx, db); err != nil {
			return err
		}
	}
	return migrator().Up(ctx, db)
}
