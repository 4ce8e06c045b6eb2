package sqlite_test

import (
	"bytes"
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"rsscloud/cloud"
	"rsscloud/sqlite"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, path string) *sqlite.DB {
	t.Helper()
	db, err := sqlite.Open(t.Context(), path)
	must(t, err)
	return db
}

// execute runs statements on a file without going through the store.
func execute(t *testing.T, path, statement string) {
	t.Helper()
	db, err := sql.Open("sqlite3", path)
	must(t, err)
	_, err = db.ExecContext(t.Context(), statement)
	must(t, errors.Join(err, db.Close()))
}

func wantRefusal(t *testing.T, path, why string) {
	t.Helper()
	db, err := sqlite.Open(t.Context(), path)
	if err == nil {
		db.Close()
	}
	if err == nil || !strings.Contains(err.Error(), why) {
		t.Errorf("Open: %v, want an error with %q", err, why)
	}
}

func TestFileOfAnyNameKeepsItsDataAndIsPrivate(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	path := filepath.Join(dir, "my café?#%41.db")
	db := open(t, path)
	must(t, db.PutTask(t.Context(), cloud.Task{Kind: cloud.TaskRecheck, Key: "a", Due: time.Now(), Claimed: true}))
	files, err := os.ReadDir(dir)
	must(t, err)
	for _, file := range files {
		info, err := file.Info()
		must(t, err)
		if !strings.HasPrefix(file.Name(), filepath.Base(path)) || info.Mode()&0o077 != 0 {
			t.Errorf("the folder holds %s, with mode %s", file.Name(), info.Mode())
		}
	}
	must(t, db.Close())

	db = open(t, path)
	defer db.Close()
	if tasks, _, err := db.ClaimTasks(t.Context(), cloud.TaskRecheck, time.Now(), 10); len(tasks) != 1 {
		t.Errorf("claimed %v (%v), want the task that the last run held", tasks, err)
	}
}

func TestFileIsOpenOnlyOnceByAnyName(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "a.db")
	link := filepath.Join(t.TempDir(), "b.db")
	must(t, os.Symlink(path, link))
	db := open(t, path)
	wantRefusal(t, path, "in use by another rsscloud")
	wantRefusal(t, link, "in use by another rsscloud")
	must(t, db.Close())
	must(t, open(t, link).Close())
}

func TestFileThatIsNotOursIsRefusedAndLeftAlone(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		why    string
		create func(path string)
	}{
		{"another program's database", func(path string) { execute(t, path, "CREATE TABLE feeds (url)") }},
		{"another program's database", func(path string) { execute(t, path, "PRAGMA application_id = 7") }},
		{"not a database", func(path string) { must(t, os.WriteFile(path, []byte(strings.Repeat("notes\n", 100)), 0o600)) }},
		{"a newer rsscloud", func(path string) {
			must(t, open(t, path).Close())
			execute(t, path, "INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, 1)")
		}},
	} {
		path := filepath.Join(t.TempDir(), "a.db")
		tc.create(path)
		before, err := os.ReadFile(path)
		must(t, err)
		wantRefusal(t, path, tc.why)
		wantRefusal(t, path, tc.why) // The first refusal must have released the lock.
		if after, err := os.ReadFile(path); !bytes.Equal(before, after) {
			t.Errorf("refusing a file as %q changed it (%v)", tc.why, err)
		}
	}
}
