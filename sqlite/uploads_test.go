package sqlite_test

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"rsscloud/cloud"
)

func TestSweepTakesOnlyTheUploadsThatACrashAbandoned(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "a.db")
	db := open(t, path)
	defer db.Close()
	execute(t, path, `INSERT INTO hosted VALUES ('a', 1, 'in use', 0, '', '', 1);
		INSERT INTO upload_pieces VALUES ('in use', 1, 1, x''), ('abandoned', 1, 1, x''), ('abandoned', 2, 1, x''), ('under way', 1, unixepoch() * 1000, x'')`)
	_, err := db.Sweep(t.Context(), cloud.Retention{Now: time.Now(), MaxBytes: 1})
	must(t, err)
	left := strings.Join(queryTexts(t, path, `SELECT upload FROM upload_pieces ORDER BY 1`), ", ")
	if left != "in use, under way" {
		t.Errorf("the pieces left are those of: %s", left)
	}
}
