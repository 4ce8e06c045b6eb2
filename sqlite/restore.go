package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"rsscloud/internal/archive"
)

// Restore fills an empty file from an export, and returns the number of rows in each table. The file is of no use after
// a failure, and is not synced.
func Restore(ctx context.Context, path string, from *archive.Source) (rows map[string]int, err error) {
	r := &restorer{ctx: ctx, rows: map[string]int{}, db: connect(path, 1, `PRAGMA synchronous = OFF; PRAGMA cache_size = -16384`)}
	defer func() {
		if r.tx != nil {
			r.tx.Rollback()
		}
		err = errors.Join(err, r.db.Close())
	}()
	if err := from.ReadExport(r); err != nil {
		return nil, err
	}
	if len(r.awaited) > 0 {
		return nil, fmt.Errorf("the export lacks the table %q", r.awaited[0].Name)
	}
	if _, err := r.tx.Exec(r.createTriggers); err != nil {
		return nil, err
	}
	if err := r.tx.Commit(); err != nil {
		return nil, err
	}
	return r.rows, migrate(ctx, r.db)
}

// A restorer builds the tables as they were when the export was written, so that migrations upgrade it as they would
// have upgraded its file.
type restorer struct {
	ctx context.Context
	db  *sql.DB
	tx  *sql.Tx
	// Triggers are off meanwhile, since the export already holds what they did.
	createTriggers string
	awaited        []archive.Table
	table          string
	insert         *sql.Stmt
	rows           map[string]int
}

func (r *restorer) Start(header archive.Header) error {
	if _, err := r.db.ExecContext(r.ctx, fmt.Sprint("PRAGMA application_id = ", applicationID)); err != nil {
		return err
	}
	err := ladder().UpTo(r.ctx, r.db, header.Format)
	if err != nil {
		return err
	}
	if r.tx, err = r.db.BeginTx(r.ctx, nil); err != nil {
		return err
	}
	if r.awaited, err = schema.ListTables(r.tx); err != nil {
		return err
	}
	var drop string
	err = r.tx.QueryRow(`SELECT group_concat(sql, ';' ORDER BY rowid), group_concat('DROP TRIGGER "' || name || '"', ';')
		FROM sqlite_schema WHERE type = 'trigger'`).Scan(&r.createTriggers, &drop)
	if err == nil {
		_, err = r.tx.Exec(drop)
	}
	return err
}

func (r *restorer) Table(table archive.Table) (err error) {
	i := slices.IndexFunc(r.awaited, func(own archive.Table) bool { return own.Name == table.Name })
	if i < 0 {
		return fmt.Errorf("the table %q is unknown, or comes twice", table.Name)
	}
	if own := r.awaited[i].Columns; !slices.Equal(slices.Sorted(slices.Values(own)), slices.Sorted(slices.Values(table.Columns))) {
		return fmt.Errorf("the table %q should have the columns %s", table.Name, strings.Join(own, ", "))
	}
	r.awaited, r.table = slices.Delete(r.awaited, i, i+1), table.Name
	name, columns := schema.Quote(table)
	if _, err := r.tx.Exec(`DELETE FROM ` + name); err != nil { // what a migration put there
		return err
	}
	r.insert, err = r.tx.Prepare(`INSERT INTO ` + name + ` (` + columns + `) VALUES (?` + strings.Repeat(", ?", len(table.Columns)-1) + `)`)
	return err
}

func (r *restorer) Row(values []any) error {
	r.rows[r.table]++
	_, err := r.insert.Exec(values...)
	return err
}
