package postgres

import (
	"context"
	"database/sql"

	"rsscloud/internal/archive"
)

var schema = archive.Schema{
	Format: `SELECT max(version_id) FROM ` + versions,
	Tables: `SELECT relname, string_agg(attname, ' ' ORDER BY attnum)
		FROM data_tables JOIN pg_attribute ON attrelid = oid AND attnum > 0 AND NOT attisdropped
		GROUP BY relname ORDER BY relname = '` + archive.Sequences + `', relname`,
	Sequences: archive.Sequences,
}

// Dump gives every row of every table, as they all were at one moment.
func (db *DB) Dump(ctx context.Context, into archive.Loader) error {
	tx, err := db.readers.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true})
	if err != nil {
		return err
	}
	defer tx.Rollback()
	// It holds no lock that a node waits for, and whoever reads the export may be slow.
	if _, err := tx.Exec(`SET LOCAL idle_in_transaction_session_timeout = 0; SET LOCAL enable_seqscan = on`); err != nil {
		return err
	}
	return archive.Dump(tx, schema, unescaping{into})
}

type unescaping struct{ archive.Loader }

func (u unescaping) Row(values []any) error {
	for i, value := range values {
		if text, ok := value.(string); ok {
			values[i] = unescape(text)
		}
	}
	return u.Loader.Row(values)
}
