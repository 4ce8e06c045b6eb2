package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"strings"

	"rsscloud/archive"
)

// sequences is what an export calls SQLite's record of the ids that must never be given out again.
const sequences = "sequences"

// Export writes every row of every table, as they all were at one moment. It asks the file for its tables and columns,
// so none can be left out.
func (db *DB) Export(ctx context.Context, w io.Writer) error {
	tx, err := db.readers.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	var format int64
	if err := tx.QueryRow(`SELECT max(version_id) FROM goose_db_version`).Scan(&format); err != nil {
		return err
	}
	tables, err := tablesOf(tx)
	if err != nil {
		return err
	}
	out, err := archive.NewWriter(w, format)
	if err != nil {
		return err
	}
	for _, table := range tables {
		if err := exportTable(tx, table, out); err != nil {
			return fmt.Errorf("export %s: %w", table.Name, err)
		}
	}
	return out.Close()
}

func exportTable(tx *sql.Tx, table archive.Table, out *archive.Writer) error {
	if err := out.Table(table); err != nil {
		return err
	}
	rows, err := tx.Query(`SELECT ` + columnList(table) + ` FROM ` + storedName(table))
	if err != nil {
		return err
	}
	defer rows.Close()
	values, places := make([]any, len(table.Columns)), make([]any, len(table.Columns))
	for i := range values {
		places[i] = &values[i]
	}
	for rows.Next() {
		if err := rows.Scan(places...); err != nil {
			return err
		}
		if err := out.Row(values); err != nil {
			return err
		}
	}
	return rows.Err()
}

// tablesOf lists the tables that hold the cloud's data. Sequences come last, as inserting into the others moves them.
func tablesOf(tx *sql.Tx) (tables []archive.Table, err error) {
	rows, err := tx.Query(`SELECT t.name, group_concat(c.name, ' ' ORDER BY c.cid) FROM sqlite_schema t, pragma_table_info(t.name) c
		WHERE t.type = 'table' AND t.name NOT GLOB 'sqlite_*' AND t.name <> 'goose_db_version' GROUP BY t.name ORDER BY t.name`)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var name, columns string
		if err := rows.Scan(&name, &columns); err != nil {
			return nil, err
		}
		tables = append(tables, archive.Table{Name: name, Columns: strings.Fields(columns)})
	}
	return append(tables, archive.Table{Name: sequences, Columns: []string{"name", "seq"}}), rows.Err()
}

// storedName and columnList take only names that the schema has.
func storedName(table archive.Table) string {
	if table.Name == sequences {
		return `sqlite_sequence`
	}
	return `"` + table.Name + `"`
}

func columnList(table archive.Table) string { return `"` + strings.Join(table.Columns, `", "`) + `"` }

// Backup copies the data as it is at one moment, without its free pages, into an empty file.
func (db *DB) Backup(ctx context.Context, path string) error {
	conn, err := db.readers.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	// VACUUM INTO only reads the data, but counts as a write.
	_, err = conn.ExecContext(ctx, `PRAGMA query_only = OFF; VACUUM INTO ?`, path)
	_, restoring := conn.ExecContext(context.WithoutCancel(ctx), `PRAGMA query_only = ON`)
	return errors.Join(err, restoring)
}
