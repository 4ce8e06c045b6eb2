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

// A table is what readTables read of one table.
type table struct {
	rowSQL string   // the expression that gives a row's values as one text
	rows   []string // that text for each row
}

// readTables reads all tables of a file, without the product's code. If an earlier reading is given, it reads the same
// columns as that did. It leaves out claims, because a start frees them.
func readTables(t *testing.T, path string, earlier map[string]table) map[string]table {
	db, err := sql.Open("sqlite3", path)
	must(t, err)
	defer db.Close()
	tables := map[string]table{}
	names := queryTexts(t, db, `SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT IN ('goose_db_version', 'sqlite_sequence')`)
	for _, name := range names {
		rowSQL := earlier[name].rowSQL
		if rowSQL == "" {
			columns := queryTexts(t, db, `SELECT 'quote("' || name || '")' FROM pragma_table_info('`+name+`') WHERE name <> 'claimed'`)
			rowSQL = strings.Join(columns, ` || ' ' || `)
		} else if name == "events" && !strings.Contains(rowSQL, "repeated") {
			// The earlier reading was of a format before 3, where a repeated event had listed = 2.
			rowSQL = strings.Replace(rowSQL, `"listed"`, `CASE WHEN repeated = 1 AND listed = 1 THEN 2 ELSE listed END`, 1)
		}
		tables[name] = table{rowSQL, queryTexts(t, db, `SELECT `+rowSQL+` FROM "`+name+`"`)}
	}
	return tables
}

func queryTexts(t *testing.T, db *sql.DB, query string) (texts []string) {
	rows, err := db.Query(query)
	must(t, err)
	defer rows.Close()
	for rows.Next() {
		var text string
		must(t, rows.Scan(&text))
		texts = append(texts, text)
	}
	must(t, rows.Err())
	return texts
}

func glob(t *testing.T, pattern string) []string {
	paths, err := filepath.Glob(pattern)
	must(t, err)
	if len(paths) == 0 {
		t.Fatalf("no file matches %s", pattern)
	}
	return paths
}

func TestEveryReleasedFormatOpensWhole(t *testing.T) {
	t.Parallel()
	samples := glob(t, "../../testdata/formats/format-*.db")
	migrations := glob(t, "../../sqlite/migrations/*.sql")
	if len(samples) != len(migrations) {
		t.Fatalf("%d samples for %d formats; TestWriteSample's -sample writes one", len(samples), len(migrations))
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
				for _, row := range old.rows {
					if !slices.Contains(after[name].rows, row) {
						t.Errorf("%s has lost the row %.200s", name, row)
					}
				}
			}
			t.Run("on PostgreSQL", func(t *testing.T) {
				dataURL := pgtest.NewData(t)
				must(t, postgres.Restore(t.Context(), dataURL, db.Dump))
				moved, err := database.Open(t.Context(), dataURL)
				must(t, err)
				defer moved.Close()
				wantSample(t, moved)
			})
			wantSample(t, db)
		})
	}
}

func TestExportsOfEarlierFormatsAreRestored(t *testing.T) {
	t.Parallel()
	for _, sample := range glob(t, "../../testdata/formats/format-*.jsonl") {
		t.Run(filepath.Base(sample), func(t *testing.T) {
			exported, err := os.ReadFile(sample)
			must(t, err)
			path := ct.NewFile(t)
			must(t, os.WriteFile(path, nil, 0o600))
			_, err = sqlite.Restore(t.Context(), path, archive.NewSource(bytes.NewReader(exported)))
			must(t, err)
			db, err := database.Open(t.Context(), path)
			must(t, err)
			defer db.Close()
			wantSample(t, db)
		})
	}
}

// wantSample checks that the store holds what TestWriteSample wrote, and that its unfinished work can be claimed.
func wantSample(t *testing.T, db database.Store) {
	ctx := t.Context()
	later := time.Now().AddDate(100, 0, 0)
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
	const want = "5 true true 1 true 1"
	if got != want {
		t.Fatalf("subscribers, body, entries, fan-outs, poll and blocks are %s, want %s", got, want)
	}
	unfinished, err := db.Chunk(ctx, fanOuts[0].FeedID, fanOuts[0].After, 10)
	if !slices.ContainsFunc(unfinished, func(s cloud.Subscriber) bool { return s.Secret == "a secret" }) {
		t.Errorf("the fan-out under way has %+v left (%v)", unfinished, err)
	}
}
