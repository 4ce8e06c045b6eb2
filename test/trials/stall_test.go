//go:build trials && linux

package trials

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"

	"rsscloud/cloud"
	"rsscloud/postgres"
)

// A delayFirst is the behaviour of a reader that takes its first notification only once letGo is closed, as if the
// notification had been delayed on its way.
type delayFirst struct {
	letGo          chan struct{}
	came, last     atomic.Int64
	tookTheDelayed atomic.Bool
}

func (*delayFirst) consents(cloud.Mode) bool { return true }

func (d *delayFirst) accepts(n notice) bool {
	if d.came.Add(1) == 1 {
		<-d.letGo
		defer d.tookTheDelayed.Store(true)
	}
	d.last.Store(n.version)
	return true
}

func TestClusterSendsTheNewestAfterAStalledNodesOlder(t *testing.T) {
	t.Parallel()
	c := newCluster(newWorld(t), 2, setup{})
	f := c.newFeed(c.newHost())
	d := &delayFirst{letGo: make(chan struct{})}
	r := c.newReader(f, c.newHost(), cloud.WebSub)
	r.behaviour = d
	c.seed([]*reader{r})
	c.startAll()
	f.change()
	must(t, c.nodes[0].ping(f))
	eventually(t, "the first version is on its way", func() bool { return d.came.Load() == 1 })
	c.nodes[0].freeze()
	c.announceAll([]*feed{f}, 1)
	c.awaitAllDelivered()
	close(d.letGo)
	eventually(t, "the first version has come", d.tookTheDelayed.Load)
	c.nodes[0].thaw()
	eventually(t, "the second has come again", func() bool { return d.last.Load() == 2 })
	c.awaitAllDelivered()
}

func TestClusterKeepsWhatAReplacedRequestWasOwed(t *testing.T) {
	t.Parallel()
	c := newCluster(newWorld(t), 2, setup{})
	feeds, others := c.newFeeds(1, c.newHosts(1), 1, c.newHosts(1))
	c.seed(others)
	c.startAll()
	r := c.newReader(feeds[0], c.newHost(), cloud.WebSub)
	r.host.become(hanging)
	must(t, c.nodes[0].subscribe(r))
	eventually(t, "the node asks for consent", func() bool { return r.host.hung.Load() > 0 })
	c.nodes[0].crash()
	r.host.become(up)
	feeds[0].change()
	must(t, c.ping(feeds[0]))
	c.awaitCurrent(others)
	must(t, c.subscribe(r))
	c.awaitCurrent([]*reader{r})
}

// openThroughProxy opens a new PostgreSQL through a dbProxy.
func openThroughProxy(t *testing.T, params string) (*world, *dbProxy, *postgres.DB) {
	w := newWorld(t)
	w.usePostgres()
	l := newDBProxy(t, w.data)
	db, err := postgres.Open(t.Context(), l.url+params)
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	return w, l, db
}

// The node's other connections work, so its claim does not lapse by itself.
func TestClusterGivesUpOnOneSilentConnection(t *testing.T) {
	t.Parallel()
	_, l, db := openThroughProxy(t, "&connect_timeout=1")
	put := func() error { return db.PutTask(t.Context(), cloud.Task{Kind: cloud.TaskRecheck, Key: "a"}) }
	l.mutes.Store(1)
	var failed atomic.Bool
	go func() { failed.Store(put() != nil) }()
	eventually(t, "the write that gets no answer fails", failed.Load)
	eventually(t, "writes work again", func() bool { return put() == nil })
}

// Each write that got the lock in its turn would keep it until the database ended its session.
func TestClusterWaitsOnlyOnceForAStalledNodesLock(t *testing.T) {
	t.Parallel()
	w, l, stalled := openThroughProxy(t, "")
	other := w.open()
	defer func() { must(t, other.Close()) }()
	const waiting = `SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted`
	var writes sync.WaitGroup
	defer writes.Wait()
	w.connect(func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, `BEGIN; SELECT lock_for_writing(0, false, '{}')`)
		for i := int64(1); i <= 3; i++ {
			var ended atomic.Bool
			writes.Go(func() {
				_ = stalled.FreeClaims(0, 0) // it takes the whole lock
				ended.Store(true)
			})
			eventually(t, fmt.Sprint("write ", i, " waits for the lock"), func() bool { return ended.Load() || w.ask(waiting) >= i })
		}
		l.silence.Lock()
		return err
	})
	defer l.silence.Unlock()
	eventually(t, "another node can write", func() bool { return other.PutTask(t.Context(), cloud.Task{Kind: cloud.TaskRecheck, Key: "a"}) == nil })
	if n := strings.Count(w.postgres.Log(), "idle-in-transaction timeout"); n > 1 {
		t.Errorf("the stalled node kept the lock until its timeout %d times over, want once", n)
	}
}
