package archive

import (
	"database/sql"
	"fmt"
	"strings"
	"time"
)

// A Schema holds the queries by which one kind of database describes itself.
type Schema struct {
	// Format selects the number of the database's last migration.
	Format string
	// Tables selects each table's name, and the names of its columns with spaces between them.
	Tables string
	// Sequences is the database's own name for the table that an export calls Sequences.
	Sequences string
}

// ListTables asks the database for its tables and columns, so that none can be left out.
func (s Schema) ListTables(tx *sql.Tx) (tables []Table, err error) {
	rows, err := tx.Query(s.Tables)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var name, columns string
		if err := rows.Scan(&name, &columns); err != nil {
			return nil, err
		}
		tables = append(tables, Table{Name: name, Columns: strings.Fields(columns)})
	}
	return tables, rows.Err()
}

// Quote returns a table's name and its list of columns as SQL. It escapes nothing, so the names must be ones that
// ListTables returned.
func (s Schema) Quote(t Table) (name, columns string) {
	if t.Name == Sequences {
		t.Name = s.Sequences
	}
	return `"` + t.Name + `"`, `"` + strings.Join(t.Columns, `", "`) + `"`
}

// Dump passes every row that a transaction sees to a Loader.
func Dump(tx *sql.Tx, s Schema, into Loader) error {
	header := Header{Export: exportName, Time: time.Now().UTC().Truncate(time.Second)}
	if err := tx.QueryRow(s.Format).Scan(&header.Format); err != nil {
		return err
	}
	tables, err := s.ListTables(tx)
	if err != nil {
		return err
	}
	if err := into.Start(header); err != nil {
		return err
	}
	for _, table := range tables {
		if err := dumpTable(tx, s, table, into); err != nil {
			return fmt.Errorf("copy %s: %w", table.Name, err)
		}
	}
	return nil
}

func dumpTable(tx *sql.Tx, s Schema, table Table, into Loader) error {
	if err := into.Table(table); err != nil {
		return err
	}
	name, columns := s.Quote(table)
	rows, err := tx.Query(`SELECT ` + columns + ` FROM ` + name)
	if err != nil {
		return err
	}
	defer rows.Close()
	values := make([]any, len(table.Columns))
	pointers := make([]any, len(values))
	for i := range values {
		pointers[i] = &values[i]
	}
	for rows.Next() {
		if err := rows.Scan(pointers...); err != nil {
			return err
		}
		if err := into.Row(values); err != nil {
			return err
		}
	}
	return rows.Err()
}
