//go:build interop

package interop

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"rsscloud/internal/pgtest"
	"rsscloud/postgres"
)

// All else is the default, which is session mode.
const pgbouncerConfig = `
[databases]
postgres = host=127.0.0.1 port=%s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %s
unix_socket_dir =
auth_type = trust
auth_file = users
`

func TestNodeJoinsThroughPgBouncer(t *testing.T) {
	t.Parallel()
	server := pgtest.Own(t, "fsync=off")
	dir := t.TempDir()
	pooler := freeAddress(t)
	direct, err := url.Parse(server.URL)
	check(t, err)
	_, port, _ := net.SplitHostPort(pooler)
	writeFile(t, filepath.Join(dir, "pgbouncer.ini"), fmt.Sprintf(pgbouncerConfig, direct.Port(), port))
	writeFile(t, filepath.Join(dir, "users"), `"rsscloud" ""`+"\n")
	args := []string{"pgbouncer.ini"}
	if os.Geteuid() == 0 { // which it refuses to stay
		args = append(args, "--user", "nobody")
	}
	start(t, dir, "pgbouncer", args...)
	awaitListener(t, "tcp", pooler)

	pgtest.Exec(t, server.URL, `CREATE SCHEMA cloud`)
	db, err := postgres.Open(t.Context(), "postgres://rsscloud@"+pooler+"/postgres?sslmode=disable&search_path=cloud")
	check(t, err)
	defer func() { check(t, db.Close()) }()
	// This fails unless the node's claim is in the schema that the URL named.
	pgtest.Exec(t, server.URL, `SELECT 1 / count(*) FROM cloud.claims`)
}
