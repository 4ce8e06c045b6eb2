package pgtest

import (
	"context"
	"crypto/rand"
	"errors"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
)

// Variable is the environment variable that holds the URL of a database for tests to use. The command in the folder run
// sets it.
const Variable = "RSSCLOUD_TEST_POSTGRES"

// Given reports whether Variable is set, which means that all tests are to keep their data in PostgreSQL.
func Given() bool { return os.Getenv(Variable) != "" }

// Own starts a server for one test. If PostgreSQL is not installed, the test is skipped, except in CI, where it fails.
func Own(t testing.TB, settings ...string) *Server {
	t.Helper()
	s, err := Start(settings...)
	if errors.Is(err, ErrMissing) && os.Getenv("CI") == "" {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

// NewData returns a value of --data for a new, empty store. That is a new schema in the database that Variable names, or
// else a server of the test's own.
func NewData(t testing.TB) string {
	t.Helper()
	if !Given() {
		return Own(t, "fsync=off").URL
	}
	given := os.Getenv(Variable)
	schema := "test_" + strings.ToLower(rand.Text())
	Exec(t, given, `CREATE SCHEMA `+schema)
	t.Cleanup(func() { Exec(t, given, `DROP SCHEMA `+schema+` CASCADE`) })
	u, err := url.Parse(given)
	if err != nil {
		t.Fatal(err)
	}
	query := u.Query()
	query.Set("search_path", schema)
	u.RawQuery = query.Encode()
	return u.String()
}

// Exec runs statements in the database at a URL, and ends the test if they fail.
func Exec(t testing.TB, data, statements string) {
	t.Helper()
	ctx := context.WithoutCancel(t.Context()) // The test's context has ended by the time that a clean-up calls this.
	conn, err := pgx.Connect(ctx, data)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, statements); err != nil {
		t.Fatal(err)
	}
}
