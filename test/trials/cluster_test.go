//go:build trials && linux

package trials

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"sync/atomic"
	"syscall"

	"github.com/jackc/pgx/v5"

	"rsscloud/internal/pgtest"
)

// A cluster is a world whose cloud is several nodes on one PostgreSQL. Its calls go to any node that is in service.
type cluster struct {
	*world
	nodes []*node
}

// A node is a world of its own only for its address, and for calls that must go to it.
type node struct {
	*world
	*process
	setup setup
	proxy *dbProxy    // nil if the node connects to the database directly
	out   atomic.Bool // of service
}

// newCluster starts the database, but no node.
func newCluster(w *world, nodes int, s setup) *cluster {
	w.usePostgres()
	c := &cluster{world: w}
	for range nodes {
		n := &node{world: newWorld(w.tb), setup: s}
		n.data = w.data
		n.out.Store(true)
		c.nodes = append(c.nodes, n)
	}
	w.client.Transport = &balancer{c.nodes, w.client.Transport}
	return c
}

// usePostgres moves a world that has no data yet to a PostgreSQL of its own, which syncs its commits.
func (w *world) usePostgres(settings ...string) {
	if w.postgres != nil {
		return
	}
	if *statements {
		settings = append(settings, "shared_preload_libraries=pg_stat_statements", "pg_stat_statements.track=all")
	}
	w.postgres = pgtest.Own(w.tb, settings...)
	w.data = w.postgres.URL
	if *statements {
		w.tb.Cleanup(w.printStatements)
	}
}

// ask returns the number that a query selects in the world's PostgreSQL.
func (w *world) ask(query string) (n int64) {
	w.tb.Helper()
	w.connect(func(ctx context.Context, conn *pgx.Conn) error { return conn.QueryRow(ctx, query).Scan(&n) })
	return n
}

func (w *world) connect(use func(context.Context, *pgx.Conn) error) {
	w.tb.Helper()
	ctx := context.WithoutCancel(w.tb.Context()) // a clean-up may call it
	conn, err := pgx.Connect(ctx, w.data)
	must(w.tb, err)
	defer conn.Close(ctx)
	must(w.tb, use(ctx, conn))
}

// awaitAllDelivered waits until no fan-out is running and no notification is owed.
func (w *world) awaitAllDelivered() {
	w.tb.Helper()
	w.connect(func(ctx context.Context, conn *pgx.Conn) (err error) {
		eventually(w.tb, "no notification is under way or owed", func() bool {
			var busy bool
			err = conn.QueryRow(ctx, `SELECT EXISTS (SELECT FROM fanouts) OR EXISTS (SELECT FROM subscriptions WHERE due IS NOT NULL)`).Scan(&busy)
			return !busy
		})
		return err
	})
}

// startAll starts the nodes together, and waits until each has renewed its claim, and so knows of the others.
func (c *cluster) startAll() {
	must(c.tb, each(len(c.nodes), len(c.nodes), func(i int) error {
		if c.nodes[i].process != nil {
			return nil
		}
		return c.nodes[i].boot()
	}))
	c.connect(func(ctx context.Context, conn *pgx.Conn) error {
		var latest string
		err := conn.QueryRow(ctx, `SELECT (max(expires) + interval '0.5 s')::text FROM claims`).Scan(&latest)
		eventually(c.tb, "every node has renewed its claim", func() bool {
			var renewed int
			if err == nil {
				err = conn.QueryRow(ctx, `SELECT count(*) FROM claims WHERE expires > $1::text::timestamptz`, latest).Scan(&renewed)
			}
			return err != nil || renewed == len(c.nodes)
		})
		return err
	})
}

func (n *node) boot() (err error) {
	n.process, err = n.launch(n.setup)
	n.out.Store(err != nil)
	return err
}

func (n *node) crash() {
	n.out.Store(true)
	n.kill()
}

// freeze stops the node until thaw. A trial that ends before that kills it, as it does any other.
func (n *node) freeze() {
	n.out.Store(true)
	must(n.world.tb, n.cmd.Process.Signal(syscall.SIGSTOP))
}

func (n *node) thaw() {
	must(n.world.tb, n.cmd.Process.Signal(syscall.SIGCONT))
	n.out.Store(false)
}

// A balancer sends each request to one of the nodes that are in service, and repeats none.
type balancer struct {
	nodes []*node
	next  http.RoundTripper
}

func (b *balancer) RoundTrip(req *http.Request) (*http.Response, error) {
	for _, i := range rand.Perm(len(b.nodes)) {
		if n := b.nodes[i]; !n.out.Load() {
			req = req.Clone(req.Context())
			req.URL.Host = n.addr.String()
			return b.next.RoundTrip(req)
		}
	}
	return nil, errors.New("no node is in service")
}
