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
	got := texts(t, path, `SELECT url || ': ' || announced FROM tasks JOIN feeds ON url = key WHERE tasks.kind = 6 ORDER BY url`)
	if diff := cmp.Diff([]string{"named: 0", "pings: 7", "seen once: 0"}, got); diff != "" {
		t.Errorf("the polled feeds, with their announced versions:\n%s", diff)
	}
}
