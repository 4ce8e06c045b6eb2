package postgres

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"maps"
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
)

// settings are those of every connection, unless the URL gives others.
var settings = map[string]string{
	// A node that stalls in a transaction holds up the others until this ends it.
	"idle_in_transaction_session_timeout": "3s",
	// The locks that a transaction takes first are of use only if its later statements see what was committed meanwhile.
	"default_transaction_isolation": "read committed",
	// Every statement follows an index, so none need be planned twice, nor by what a table held while it was new.
	"plan_cache_mode":   "force_generic_plan",
	"enable_seqscan":    "off",
	"enable_bitmapscan": "off",
	"enable_hashjoin":   "off",
	"enable_mergejoin":  "off",
	"jit":               "off",
	// The connections of a machine that has vanished would otherwise keep their slots and locks for two hours.
	"tcp_keepalives_idle":     "30",
	"tcp_keepalives_interval": "10",
}

// IsURL reports whether a --data names a PostgreSQL database.
func IsURL(data string) bool {
	scheme, _, _ := strings.Cut(strings.ToLower(data), "://")
	return scheme != strings.ToLower(data) && (scheme == "postgres" || scheme == "postgresql")
}

// Describe names the database at a URL, without its password.
func Describe(dataURL string) string {
	config, err := parse(dataURL)
	if err != nil {
		return "the PostgreSQL database"
	}
	return "postgres://" + url.User(config.User).String() + "@" + net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port))) + "/" + config.Database
}

func parse(dataURL string) (*pgx.ConnConfig, error) {
	scheme, rest, _ := strings.Cut(dataURL, "://")
	// The login ends at the first @ or /, as in libpq. The rest of a password would pass for a host or a database, and be shown.
	if end := strings.IndexAny(rest, "@/"); end >= 0 && strings.Contains(rest[:end], ":") && strings.Contains(rest[end+1:], "@") {
		return nil, errors.New("the URL's login is ambiguous; write / in a password as %2F, and any @ but the one before the host as %40")
	}
	config, err := pgx.ParseConfig(strings.ToLower(scheme) + "://" + rest)
	if err != nil {
		return nil, err // pgx leaves the password out
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, claimLife)

	// PgBouncer refuses a connection that starts with any setting but a few, so the others are made once it is open.
	later := maps.Clone(settings)
	maps.Copy(later, config.RuntimeParams)
	config.RuntimeParams = map[string]string{"application_name": "rsscloud", "client_encoding": "UTF8"}
	for _, name := range []string{"application_name", "client_encoding", "options"} {
		if value, given := later[name]; given {
			config.RuntimeParams[name] = value
			delete(later, name)
		}
	}
	encoded, err := json.Marshal(later)
	config.AfterConnect = func(ctx context.Context, conn *pgconn.PgConn) error {
		ctx, cancel := context.WithTimeout(ctx, config.ConnectTimeout)
		defer cancel()
		batch := new(pgconn.Batch)
		batch.ExecParams(`SELECT set_config(key, value, false) FROM json_each_text($1)`, [][]byte{encoded}, nil, nil, nil)
		// Nothing is acknowledged before it is on disk. Any other setting promises that much, or more.
		batch.ExecParams(`SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'`, nil, nil, nil, nil)
		return conn.ExecBatch(ctx, batch).Close()
	}
	return config, err
}

func connect(config *pgx.ConnConfig, connections int) *sql.DB {
	db := stdlib.OpenDB(*config)
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	return db
}
