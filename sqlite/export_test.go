package sqlite_test

import (
	"bytes"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"rsscloud/internal/archive"
	"rsscloud/internal/pgtest"
	"rsscloud/postgres"
	"rsscloud/sqlite"
)

// queryTexts runs a query of one column on a file, without going through the store.
func queryTexts(t *testing.T, path, query string) (all []string) {
	t.Helper()
	db, err := sql.Open("sqlite3", path)
	must(t, err)
	defer db.Close()
	rows, err := db.Query(query)
	must(t, err)
	defer rows.Close()
	for rows.Next() {
		var text string
		must(t, rows.Scan(&text))
		all = append(all, text)
	}
	must(t, rows.Err())
	return all
}

const ourTables = `SELECT name FROM sqlite_schema WHERE type = 'table' AND name <> 'goose_db_version'`

// readAll returns the schema and every value of a file. It shares no code with the export.
func readAll(t *testing.T, path string) map[string][]string {
	all := map[string][]string{"schema": queryTexts(t, path, `SELECT sql FROM sqlite_schema WHERE sql IS NOT NULL ORDER BY name`)}
	for _, table := range queryTexts(t, path, ourTables) {
		columns := queryTexts(t, path, `SELECT printf('typeof("%w") || hex("%w")', name, name) FROM pragma_table_xinfo('`+table+`')`)
		all[table] = queryTexts(t, path, `SELECT concat_ws(' ', `+strings.Join(columns, ", ")+`) FROM "`+table+`" ORDER BY 1`)
	}
	return all
}

// filledFile returns a data file with awkward values in every column of every table. It asks the file for its tables, so it
// covers those of future migrations too.
func filledFile(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "a.db")
	must(t, open(t, path).Close())
	awkward := map[string][]string{
		"INTEGER": {"4611686018427387905", "-3"}, "REAL": {"0.1", "2.0"},
		"TEXT": {`'é "<' || char(10)`, `CAST(x'ff00fe' AS TEXT)`}, "BLOB": {"x'00ff'", "x''"},
	}
	for _, table := range queryTexts(t, path, ourTables+` AND name <> 'sqlite_sequence'`) {
		for row := range 2 {
			var values []string
			for _, kind := range queryTexts(t, path, `SELECT type FROM pragma_table_info('`+table+`')`) {
				if awkward[kind] == nil {
					t.Fatalf("%s has a column of type %q, which an export is not known to carry", table, kind)
				}
				values = append(values, awkward[kind][row])
			}
			execute(t, path, fmt.Sprintf(`INSERT OR REPLACE INTO "%s" VALUES (%s)`, table, strings.Join(values, ", ")))
		}
	}
	execute(t, path, `INSERT INTO feeds (url, touched_at) VALUES ('nulls', 1), ('gone, but its id is spent', 1); DELETE FROM feeds WHERE url LIKE 'gone%'`)
	return path
}

func export(t *testing.T, path string) string {
	db, err := sqlite.OpenShared(t.Context(), path)
	must(t, err)
	defer db.Close()
	var out bytes.Buffer
	must(t, archive.Write(t.Context(), &out, db.Dump))
	return out.String()
}

func emptyFile(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "b.db")
	must(t, os.WriteFile(path, nil, 0o600))
	return path
}

func TestExportAndBackupCarryEveryColumnOfEveryTable(t *testing.T) {
	t.Parallel()
	path := filledFile(t)
	restored := emptyFile(t)
	backup := emptyFile(t)
	_, err := sqlite.Restore(t.Context(), restored, archive.NewSource(strings.NewReader(export(t, path))))
	must(t, err)
	db, err := sqlite.OpenShared(t.Context(), path)
	must(t, err)
	defer db.Close()
	must(t, db.Backup(t.Context(), backup))
	for name, copied := range map[string]string{"export": restored, "backup": backup} {
		if diff := cmp.Diff(readAll(t, path), readAll(t, copied)); diff != "" {
			t.Errorf("the %s differs:\n%s", name, diff)
		}
	}
}

// The tables of the two stores must be the same, and hold the same values.
func TestPostgreSQLCarriesEveryColumnOfEveryTable(t *testing.T) {
	t.Parallel()
	path := filledFile(t)
	database := pgtest.NewData(t)
	back := emptyFile(t)
	file, err := sqlite.OpenShared(t.Context(), path)
	must(t, err)
	defer file.Close()
	must(t, postgres.Restore(t.Context(), database, file.Dump))
	if err := postgres.Restore(t.Context(), database, file.Dump); !errors.Is(err, postgres.ErrNotEmpty) {
		t.Errorf("a second restore: %v", err)
	}
	db, err := postgres.OpenShared(t.Context(), database)
	must(t, err)
	defer db.Close()
	var exported bytes.Buffer
	must(t, archive.Write(t.Context(), &exported, db.Dump))
	_, err = sqlite.Restore(t.Context(), back, archive.NewSource(&exported))
	must(t, err)
	execute(t, path, `DELETE FROM sqlite_sequence WHERE name = 'goose_db_version'`) // That row is not the cloud's data.
	if diff := cmp.Diff(readAll(t, path), readAll(t, back)); diff != "" {
		t.Errorf("the way there and back changes it:\n%s", diff)
	}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestExportIsOneSnapshot(t *testing.T) {
	t.Parallel()
	path := filledFile(t)
	execute(t, path, `UPDATE contents SET bytes = zeroblob(200000)`) // This makes output begin before the feeds are read.
	db := open(t, path)
	defer db.Close()
	var out strings.Builder
	must(t, archive.Write(t.Context(), writerFunc(func(p []byte) (int, error) {
		if out.Len() == 0 && bytes.Contains(p, []byte(`"table":"feeds"`)) {
			t.Error("the feeds were read too early for this test")
		}
		execute(t, path, `UPDATE feeds SET title = 'meanwhile'`)
		return out.Write(p)
	}), db.Dump))
	if strings.Contains(out.String(), "meanwhile") {
		t.Error("the export holds what was written after it began")
	}
}

func TestExportWithItsMembersReordered(t *testing.T) {
	t.Parallel()
	text := strings.Replace(export(t, filledFile(t)), `"export":"rsscloud",`, "", 1)
	source := archive.NewSource(strings.NewReader(strings.Replace(text, "}", `, "export": "rsscloud"}`, 1)))
	if !source.IsExport() {
		t.Error("it is not taken for an export")
	}
	_, err := sqlite.Restore(t.Context(), emptyFile(t), source)
	must(t, err)
}

func TestDamagedExportIsRefused(t *testing.T) {
	t.Parallel()
	whole := export(t, filledFile(t))
	lines := strings.SplitAfter(whole, "\n")
	spoil := func(old, with string) string { return strings.Replace(whole, old, with, 1) }
	for want, damaged := range map[string]string{
		"cut short":                     strings.Join(lines[:len(lines)-2], ""),
		"rows, and now has":             spoil(lines[2], ""),
		"line 3: invalid character":     spoil(lines[2], "[1,,\n"),
		`line 3: in table "aliases": a`: spoil(lines[2], "[1]\n"),
		`line 4: in table "aliases"`:    spoil(lines[2], lines[2]+lines[2]),
		"line 1: a newer rsscloud":      spoil(`"format":`, `"format":99`),
		`line 2: the table "x\"; DROP"`: spoil(`"aliases"`, `"x\"; DROP"`),
		"should have the columns":       spoil(`"alias"`, `"other"`),
	} {
		_, err := sqlite.Restore(t.Context(), emptyFile(t), archive.NewSource(strings.NewReader(damaged)))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
