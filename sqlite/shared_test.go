package sqlite_test

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"rsscloud/cloud"
	"rsscloud/sqlite"
)

func TestSharedOpenLeavesTheServerItsLockAndClaims(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "a.db")
	server := open(t, path)
	defer server.Close()
	must(t, server.PutTask(t.Context(), cloud.Task{Kind: cloud.TaskRecheck, Key: "claimed", Due: time.Now(), Claimed: true}))

	shared, err := sqlite.OpenShared(t.Context(), path)
	must(t, err)
	must(t, shared.PutTask(t.Context(), cloud.Task{Kind: cloud.TaskRecheck, Key: "new", Due: time.Now()}))
	must(t, shared.Close())

	if tasks, _, err := server.ClaimTasks(t.Context(), cloud.TaskRecheck, time.Now(), 10); len(tasks) != 1 || tasks[0].Key != "new" {
		t.Errorf("claimed %v (%v), want only the task that the command put", tasks, err)
	}
	wantRefusal(t, path, "in use by another rsscloud")
}

func TestSharedOpenCreatesAndMigratesNothing(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if _, err := sqlite.OpenShared(t.Context(), filepath.Join(dir, "a.db")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("opening a missing file: %v", err)
	}
	if files, _ := os.ReadDir(dir); len(files) > 0 {
		t.Errorf("opening a missing file left %v", files)
	}
	for why, create := range map[string]func(path string){
		"holds no data":              func(path string) { must(t, os.WriteFile(path, nil, 0o600)) },
		"another program's database": func(path string) { execute(t, path, "CREATE TABLE feeds (url)") },
		"an older rsscloud wrote it; back it up with that one": func(path string) {
			must(t, open(t, path).Close())
			execute(t, path, "DELETE FROM goose_db_version WHERE version_id > 0")
		},
	} {
		path := filepath.Join(t.TempDir(), "a.db")
		create(path)
		before, _ := os.ReadFile(path)
		if _, err := sqlite.OpenShared(t.Context(), path); err == nil || !strings.Contains(err.Error(), why) {
			t.Errorf("OpenShared: %v, want an error with %q", err, why)
		}
		if after, err := os.ReadFile(path); !bytes.Equal(before, after) {
			t.Errorf("refusing a file as %q changed it (%v)", why, err)
		}
	}
}
