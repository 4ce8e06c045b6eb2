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

// Variable holds the URL of a database that tests may fill. The command in the folder run sets it.
const Variable = "RSSCLOUD_TEST_POSTGRES"

// Given reports whether the tests are to run on PostgreSQL.
func Given() bool { return os.Getenv(Variable) != "" }

// Own starts a server for one test. Without PostgreSQL the test is skipped, but not in CI.
func Own(t testing.TB, settings ...string) *Server {
	t.Helper()
	s, err := Start(settings...)
	if errors.Is(err, ErrMissing) && os.Getenv("CI") == "" {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

// NewData returns the --data of a new, empty store: a schema of the given database, or else a server of the test's own.
func NewData(t testing.TB) string {
	t.Helper()
	if !Given() {
		return Own(t, "fsync=off").URL
	}
	schema := "test_" + strings.ToLower(rand.Text())
	Exec(t, os.Getenv(Variable), `CREATE SCHEMA `+schema)
	t.Cleanup(func() { Exec(t, os.Getenv(Variable), `DROP SCHEMA `+schema+` CASCADE`) })
	u, err := url.Parse(os.Getenv(Variable))
	if err != nil {
		t.Fatal(err)
	}
	query := u.Query()
	query.Set("search_path", schema)
	u.RawQuery = query.Encode()
	return u.String()
}

// Exec runs statements in a database.
func Exec(t testing.TB, data, statements string) {
	t.Helper()
	ctx := context.WithoutCancel(t.Context()) // a clean-up may call it
	conn, err := pgx.Connect(ctx, data)
	if err == nil {
		defer conn.Close(ctx)
		_, err = conn.Exec(ctx, statements)
	}
	if err != nil {
		t.Fatal(err)
	}
}
