package cloudtest

import (
	"database/sql"
	"net/netip"
	"testing"

	"rsscloud/internal/pgtest"
	"rsscloud/internal/server"
	"rsscloud/postgres"
)

// StartNodes starts the nodes of one cloud on PostgreSQL. They share the first one's clock and public URL.
func StartNodes(t testing.TB, n int, options ...func(*server.Config)) []*Cloud {
	t.Helper()
	first := Start(t, append(options, On(pgtest.NewData(t)))...)
	nodes := []*Cloud{first}
	for len(nodes) < n {
		nodes = append(nodes, Start(t, func(cfg *server.Config) {
			log := cfg.Log
			*cfg = first.Config
			cfg.Listen = netip.AddrPortFrom(NewAddr(), 0).String()
			cfg.PublicURL = first.Server.URL
			cfg.Log = log
		}))
	}
	return nodes
}

// SQL opens the cloud's database directly, bypassing the server. Statements must suit both SQLite and PostgreSQL.
func (c *Cloud) SQL() *sql.DB {
	c.t.Helper()
	driver, name := "sqlite3", c.Config.Data+"?_busy_timeout=60000"
	if postgres.IsURL(c.Config.Data) {
		driver, name = "pgx", c.Config.Data
	}
	db, err := sql.Open(driver, name)
	if err != nil {
		c.t.Fatal(err)
	}
	c.t.Cleanup(func() { db.Close() })
	return db
}
