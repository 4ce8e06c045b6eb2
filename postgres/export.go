package postgres

import (
	"context"
	"database/sql"

	"rsscloud/internal/archive"
)

var schema = archive.Schema{
	Format: `SELECT max(version_id) FROM ` + formatsTable,
	Tables: `SELECT relname, string_agg(attname, ' ' ORDER BY attnum)
		FROM data_tables JOIN pg_attribute ON attrelid = oid AND attnum > 0 AND NOT attisdropped
		GROUP BY relname ORDER BY relname = '` + archive.Sequences + `', relname`,
	Sequences: archive.Sequences,
}

// allowBulkTransaction undoes two of defaultSettings, for a transaction that reads or fills whole tables and may have to
// wait for a slow file or pipe.
const allowBulkTransaction = `SET LOCAL idle_in_transaction_session_timeout = 0; SET LOCAL enable_seqscan = on`

// Dump passes every row of every table to a Loader, as they all were at one moment. It holds no lock that a node waits for.
func (db *DB) Dump(ctx context.Context, into archive.Loader) error {
	tx, err := db.readers.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true})
	if err != nil {
		return err
	}
	defer tx.Rollback()
	if _, err := tx.Exec(allowBulkTransaction); err != nil {
		return err
	}
	return archive.Dump(tx, schema, unescapingLoader{into})
}

// An unescapingLoader passes rows on with their texts as they were before they were stored.
type unescapingLoader struct{ archive.Loader }

func (l unescapingLoader) Row(values []any) error {
	for i, value := range values {
		if text, ok := value.(string); ok {
			values[i] = unescapeText(text)
		}
	}
	return l.Loader.Row(values)
}
