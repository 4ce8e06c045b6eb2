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

//go:embed migrations/*.sql
var migrations embed.FS

func ladder() formats.Ladder {
	return formats.Ladder{
		Dialect: goose.DialectSQLite3, Files: migrations, Table: goose.DefaultTablename, IsBlank: isBlank,
		Advice: "back it up with that one and stop it, and this one's `rsscloud serve` upgrades it for good",
	}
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
	return ladder().Up(ctx, db)
}
