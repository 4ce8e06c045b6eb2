package sqlite_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestFeedsThatWereWantedInFormatOneGetPolls(t *testing.T) {
	t.Parallel()
	schema, err := os.ReadFile("migrations/001_start.sql")
	must(t, err)
	path := filepath.Join(t.TempDir(), "old.db")
	execute(t, path, string(schema)+`PRAGMA application_id = 0x72737343;
		CREATE TABLE goose_db_version (id INTEGER PRIMARY KEY AUTOINCREMENT, version_id INTEGER, is_applied INTEGER, tstamp TIMESTAMP DEFAULT (datetime('now')));
		INSERT INTO goose_db_version (version_id, is_applied) VALUES (0, 1), (1, 1);
		INSERT INTO feeds (url, touched_at, subscribers, named_until, version) VALUES
			('named', 1, 0, 5, 0), ('pings', 1, 2, 0, 7), ('seen once', 1, 1, 0, 1), ('unwanted', 1, 0, 0, 3)`)
	must(t, open(t, path).Close())
	got := queryTexts(t, path, `SELECT url || ': ' || announced FROM tasks JOIN feeds ON url = key WHERE tasks.kind = 6 ORDER BY url`)
	if diff := cmp.Diff([]string{"named: 0", "pings: 7", "seen once: 0"}, got); diff != "" {
		t.Errorf("the polled feeds, with their announced versions:\n%s", diff)
	}
}

func TestFlagsOfFormatTwoGetTheirColumns(t *testing.T) {
	t.Parallel()
	sample, err := os.ReadFile("../testdata/formats/format-2.db")
	must(t, err)
	path := filepath.Join(t.TempDir(), "old.db")
	must(t, os.WriteFile(path, sample, 0o600))
	execute(t, path, `DELETE FROM subscriptions; DELETE FROM fanouts; DELETE FROM events`)
	flags, err := os.ReadFile("../testdata/formats/format-2-flags.sql")
	must(t, err)
	execute(t, path, string(flags))

	must(t, open(t, path).Close())
	for query, want := range map[string][]string{
		`SELECT concat_ws(' ', earliest, resend) FROM subscriptions ORDER BY key`: {"0 1", "5 0"},
		`SELECT concat_ws(' ', claimed, finished) FROM fanouts ORDER BY slice`:    {"0 1", "0 0"},
		`SELECT concat_ws(' ', listed, repeated) FROM events ORDER BY id`:         {"1 1", "1 0", "0 0", "-1 0", "-2 0"},
	} {
		if diff := cmp.Diff(want, queryTexts(t, path, query)); diff != "" {
			t.Errorf("%s:\n%s", query, diff)
		}
	}
}
