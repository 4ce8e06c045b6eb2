package postgres

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"maps"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
)

// defaultSettings are the server's settings for every connection, unless the URL gives others.
var defaultSettings = map[string]string{
	// A node that stalls in a transaction holds up the other nodes until this timeout ends the transaction.
	"idle_in_transaction_session_timeout": "3s",
	// A transaction takes its locks first. That helps only if its later statements see what was committed while it waited.
	"default_transaction_isolation": "read committed",
	// Every statement is written to follow an index. These settings plan each statement once, and keep the plan from
	// depending on how few rows a table had while it was new.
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

// newConfig returns the configuration of all connections to the database at a URL.
func newConfig(dataURL string) (*pgx.ConnConfig, error) {
	config, err := parseURL(dataURL)
	if err != nil {
		return nil, err
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, claimLife)

	atStart, afterStart := splitSettings(config.RuntimeParams)
	config.RuntimeParams = atStart
	afterStartJSON, err := json.Marshal(afterStart)
	if err != nil {
		return nil, err
	}
	config.AfterConnect = func(ctx context.Context, conn *pgconn.PgConn) error {
		ctx, cancel := context.WithTimeout(ctx, config.ConnectTimeout)
		defer cancel()
		return applySettings(ctx, conn, afterStartJSON)
	}
	return config, nil
}

// splitSettings merges a URL's settings with the defaults, and divides them into those that a connection starts with and
// those that it makes once it is open. PgBouncer refuses a connection that starts with any but a few settings.
func splitSettings(fromURL map[string]string) (atStart, afterStart map[string]string) {
	afterStart = maps.Clone(defaultSettings)
	maps.Copy(afterStart, fromURL)
	atStart = map[string]string{"application_name": "rsscloud", "client_encoding": "UTF8"}
	for _, name := range []string{"application_name", "client_encoding", "options"} {
		if value, given := afterStart[name]; given {
			atStart[name] = value
			delete(afterStart, name)
		}
	}
	return atStart, afterStart
}

func applySettings(ctx context.Context, conn *pgconn.PgConn, settingsJSON []byte) error {
	batch := new(pgconn.Batch)
	batch.ExecParams(`SELECT set_config(key, value, false) FROM json_each_text($1)`, [][]byte{settingsJSON}, nil, nil, nil)
	// The cloud acknowledges nothing before it is on disk. Every value of synchronous_commit except off promises that.
	batch.ExecParams(`SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'`, nil, nil, nil, nil)
	return conn.ExecBatch(ctx, batch).Close()
}

// connect returns a pool of connections.
func connect(config *pgx.ConnConfig, connections int) *sql.DB {
	db := stdlib.OpenDB(*config)
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	return db
}
