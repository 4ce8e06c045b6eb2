package postgres

import (
	"context"
	"database/sql"
	"os"
	"strings"
	"testing"

	"rsscloud/internal/pgtest"
)

// newFormatTwo returns the URL of a database that has the empty tables of format 2.
func newFormatTwo(t *testing.T) string {
	dataURL := pgtest.NewData(t)
	db, err := open(t.Context(), dataURL, func(ctx context.Context, db *sql.DB) error { return migrator().UpTo(ctx, db, 2) })
	if err != nil {
		t.Fatal(err)
	}
	if err := db.Close(); err != nil {
		t.Fatal(err)
	}
	return dataURL
}

func TestFlagsOfFormatTwoGetTheirColumns(t *testing.T) {
	t.Parallel()
	dataURL := newFormatTwo(t)
	flags, err := os.ReadFile("../testdata/formats/format-2-flags.sql")
	if err != nil {
		t.Fatal(err)
	}
	pgtest.Exec(t, dataURL, string(flags))

	db, err := Open(t.Context(), dataURL)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	for query, want := range map[string]string{
		`SELECT string_agg(earliest || ' ' || resend, ', ' ORDER BY key) FROM subscriptions`: "0 1, 5 0",
		`SELECT string_agg(claimed || ' ' || finished, ', ' ORDER BY slice) FROM fanouts`:    "0 1, 0 0",
		`SELECT string_agg(listed || ' ' || repeated, ', ' ORDER BY id) FROM events`:         "1 1, 1 0, 0 0, -1 0, -2 0",
	} {
		var got string
		err := db.readers.QueryRow(query).Scan(&got)
		if err != nil || got != want {
			t.Errorf("%s: got %q (%v), want %q", query, got, err, want)
		}
	}
}

func TestFormatTwoIsNotUpgradedUnderARunningNode(t *testing.T) {
	t.Parallel()
	dataURL := newFormatTwo(t)
	pgtest.Exec(t, dataURL, `INSERT INTO claims (expires) VALUES (now() + interval '1 hour')`)
	if _, err := Open(t.Context(), dataURL); err == nil || !strings.Contains(err.Error(), "stop them all") {
		t.Fatalf("beside a node of format 2: %v", err)
	}
	if _, err := OpenShared(t.Context(), dataURL); err == nil || !strings.Contains(err.Error(), "an older rsscloud wrote it") {
		t.Fatalf("after the refusal, the format is no longer 2: %v", err)
	}

	pgtest.Exec(t, dataURL, `UPDATE claims SET expires = now()`)
	db, err := Open(t.Context(), dataURL)
	if err != nil {
		t.Fatalf("after that node's claim has expired: %v", err)
	}
	db.Close()
}
