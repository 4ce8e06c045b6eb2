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

// Restore fills an empty file from an export, and returns the number of rows in each table. It does not sync the file, and
// after a failure the file is of no use.
//
// It builds the tables in the export's format and migrates them afterwards, so an export is upgraded exactly as the file
// that it came from would be.
func Restore(ctx context.Context, path string, from *archive.Source) (rows map[string]int, err error) {
	db := connect(path, 1, `PRAGMA synchronous = OFF; PRAGMA cache_size = -16384`)
	r := &restorer{ctx: ctx, db: db, rows: map[string]int{}}
	defer func() {
		if r.tx != nil {
			r.tx.Rollback()
		}
		err = errors.Join(err, db.Close())
	}()
	if err := from.ReadExport(r); err != nil {
		return nil, err
	}
	if err := r.commit(); err != nil {
		return nil, err
	}
	return r.rows, migrate(ctx, db)
}

// A restorer is the archive.Loader that fills a file.
type restorer struct {
	ctx context.Context
	db  *sql.DB
	tx  *sql.Tx

	createTriggers string          // the statements that put back the triggers
	missing        []archive.Table // the tables that the export has not given yet
	rows           map[string]int  // by table

	table  string // the one that is being filled
	insert *sql.Stmt
}

func (r *restorer) Start(header archive.Header) (err error) {
	if err := setApplicationID(r.ctx, r.db); err != nil {
		return err
	}
	if err := migrator().UpTo(r.ctx, r.db, header.Format); err != nil {
		return err
	}
	r.tx, err = r.db.BeginTx(r.ctx, nil)
	if err != nil {
		return err
	}
	r.missing, err = schema.ListTables(r.tx)
	if err != nil {
		return err
	}
	return r.dropTriggers()
}

// dropTriggers removes the triggers until the commit, because the export already holds the rows and counts that they made.
func (r *restorer) dropTriggers() error {
	var drop string
	err := r.tx.QueryRow(`SELECT group_concat(sql, ';' ORDER BY rowid), group_concat('DROP TRIGGER "' || name || '"', ';')
		FROM sqlite_schema WHERE type = 'trigger'`).Scan(&r.createTriggers, &drop)
	if err != nil {
		return err
	}
	_, err = r.tx.Exec(drop)
	return err
}

func (r *restorer) Table(table archive.Table) (err error) {
	i := slices.IndexFunc(r.missing, func(own archive.Table) bool { return own.Name == table.Name })
	if i < 0 {
		return fmt.Errorf("the table %q is unknown, or comes twice", table.Name)
	}
	ownColumns := r.missing[i].Columns
	if !slices.Equal(sorted(ownColumns), sorted(table.Columns)) {
		return fmt.Errorf("the table %q should have the columns %s", table.Name, strings.Join(ownColumns, ", "))
	}
	r.missing = slices.Delete(r.missing, i, i+1)
	r.table = table.Name

	name, columns := schema.Quote(table)
	if _, err := r.tx.Exec(`DELETE FROM ` + name); err != nil { // A migration may have put rows there.
		return err
	}
	r.insert, err = r.tx.Prepare(`INSERT INTO ` + name + ` (` + columns + `) VALUES (?` + strings.Repeat(", ?", len(table.Columns)-1) + `)`)
	return err
}

func sorted(names []string) []string { return slices.Sorted(slices.Values(names)) }

func (r *restorer) Row(values []any) error {
	r.rows[r.table]++
	_, err := r.insert.Exec(values...)
	return err
}

func (r *restorer) commit() error {
	if len(r.missing) > 0 {
		return fmt.Errorf("the export lacks the table %q", r.missing[0].Name)
	}
	if _, err := r.tx.Exec(r.createTriggers); err != nil {
		return err
	}
	return r.tx.Commit()
}
