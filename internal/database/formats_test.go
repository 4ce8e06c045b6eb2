package database_test

import (
	"bytes"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"rsscloud/cloud"
	"rsscloud/internal/archive"
	ct "rsscloud/internal/cloudtest"
	"rsscloud/internal/database"
	"rsscloud/internal/pgtest"
	"rsscloud/postgres"
	"rsscloud/sqlite"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A table is the SQL for a row's values as text, and that text for each row.
type table struct {
	Row  string
	Rows []string
}

// readTables reads a file without the product's code: all its tables, or the same columns as of an earlier reading.
// Claims are left out, as a start frees them.
func readTables(t *testing.T, path string, as map[string]table) map[string]table {
	db, err := sql.Open("sqlite3", path)
	must(t, err)
	defer db.Close()
	texts := func(query string) (all []string) {
		rows, err := db.Query(query)
		must(t, err)
		defer rows.Close()
		for rows.Next() {
			all = append(all, "")
			must(t, rows.Scan(&all[len(all)-1]))
		}
		must(t, rows.Err())
		return all
	}
	tables := map[string]table{}
	for _, name := range texts(`SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT IN ('goose_db_version', 'sqlite_sequence')`) {
		row := as[name].Row
		if row == "" {
			row = strings.Join(texts(`SELECT 'quote("' || name || '")' FROM pragma_table_info('`+name+`') WHERE name <> 'claimed'`), ` || ' ' || `)
		}
		tables[name] = table{row, texts(`SELECT ` + row + ` FROM "` + name + `"`)}
	}
	return tables
}

func TestEveryReleasedFormatOpensWhole(t *testing.T) {
	t.Parallel()
	samples, err := filepath.Glob("../../testdata/formats/format-*.db")
	migrations, _ := filepath.Glob("../../sqlite/migrations/*.sql")
	if err != nil || len(samples) == 0 || len(samples) != len(migrations) {
		t.Fatalf("%d samples for %d formats (%v); TestWriteSample's -sample writes one", len(samples), len(migrations), err)
	}
	for _, sample := range samples {
		t.Run(filepath.Base(sample), func(t *testing.T) {
			written, err := os.ReadFile(sample)
			must(t, err)
			path := ct.NewFile(t)
			must(t, os.WriteFile(path, written, 0o600))
			before := readTables(t, path, nil)
			db, err := sqlite.Open(t.Context(), path)
			must(t, err)
			defer db.Close()
			after := readTables(t, path, before)
			for name, old := range before {
				for _, row := range old.Rows {
					if !slices.Contains(after[name].Rows, row) {
						t.Errorf("%s has lost the row %.200s", name, row)
					}
				}
			}
			t.Run("on PostgreSQL", func(t *testing.T) {
				database := pgtest.NewData(t)
				must(t, postgres.Restore(t.Context(), database, db.Dump))
				moved, err := database.Open(t.Context(), database)
				must(t, err)
				defer moved.Close()
				wantSample(t, moved)
			})
			wantSample(t, db)
		})
	}
}

func TestExportOfTheFirstFormatIsRestored(t *testing.T) {
	t.Parallel()
	exported, err := os.ReadFile("../../testdata/formats/format-1.jsonl")
	must(t, err)
	path := ct.NewFile(t)
	must(t, os.WriteFile(path, nil, 0o600))
	_, err = sqlite.Restore(t.Context(), path, archive.NewSource(bytes.NewReader(exported)))
	must(t, err)
	db, err := database.Open(t.Context(), path)
	must(t, err)
	defer db.Close()
	wantSample(t, db)
}

// wantSample checks that the store reads what TestWriteSample did, and can go on from there.
func wantSample(t *testing.T, db database.Store) {
	ctx, later := t.Context(), time.Now().AddDate(100, 0, 0)
	owed, _, err := db.ClaimOwed(ctx, later, 10)
	must(t, err)
	if len(owed) != 1 || owed[0].Protocol != cloud.REST || owed[0].Has != 1 || owed[0].Needs != 2 {
		t.Fatalf("owed: %+v", owed)
	}
	id := owed[0].FeedID
	subs, err := db.Chunk(ctx, id, 0, 10)
	must(t, err)
	body, err := db.Body(ctx, id, func(size int) ([]byte, error) { return make([]byte, size), nil })
	must(t, err)
	entries, err := db.Entries(ctx, id, 1)
	must(t, err)
	fanOuts, err := db.ClaimFanOuts(ctx, later, 10)
	must(t, err)
	polled, err := db.HasTask(ctx, cloud.TaskPoll, owed[0].FeedURL)
	must(t, err)
	totals, err := db.Totals(ctx)
	must(t, err)
	got := fmt.Sprint(len(subs), bytes.Contains(body.Bytes, []byte("Second")), bytes.Contains(entries, []byte("Café")), len(fanOuts), polled, totals.Blocks)
	if want := "5 true true 1 true 1"; got != want {
		t.Fatalf("subscribers, body, entries, fan-outs, poll and blocks are %s, want %s", got, want)
	}
	unfinished, err := db.Chunk(ctx, fanOuts[0].FeedID, fanOuts[0].After, 10)
	if !slices.ContainsFunc(unfinished, func(s cloud.Subscriber) bool { return s.Secret == "a secret" }) {
		t.Errorf("the fan-out under way has %+v left (%v)", unfinished, err)
	}
}
