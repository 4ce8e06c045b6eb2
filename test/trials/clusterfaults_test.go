//go:build trials && linux

package trials

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"rsscloud/cloud"
	"rsscloud/internal/pgtest"
)

var (
	rounds       = flag.Int("rounds", 1, "how often TestClusterFaults goes through its faults; after the first time, in a random order")
	brokenSchema = flag.Bool("broken-schema", false, "run TestClusterFaultsCatchABrokenSchema")
)

const (
	pastClaim = 6500 * time.Millisecond // a claim lasts five seconds
	// slicedCrowd subscribers give each of three nodes a slice of a fan-out, even after a few have left.
	slicedCrowd = 800
	// refusalLimit allows for a slow machine. A node gives up on a silent database when its claim lapses.
	refusalLimit = 20 * time.Second
)

// A faultInjector causes faults in a cluster, and records their effects in its tally.
type faultInjector struct {
	*cluster
	tally  *tally
	random *rand.Rand
}

// runClusterFaults is runFaults on three nodes, with streams, and with one blog whose fan-outs are sliced.
func runClusterFaults(t *testing.T, wait time.Duration, inflict func(*faultInjector)) *tally {
	c := newCluster(newWorld(t), 3, setup{flags: []string{"--lease", shortLease.String(), "--list-all"}})
	for _, n := range c.nodes {
		n.proxy = newDBProxy(t, c.data)
		n.data = n.proxy.url
	}
	c.startAll()
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	var followers []*follower
	for _, stay := range []time.Duration{300 * time.Millisecond, 3 * time.Second} {
		for _, route := range []string{"poll", "events"} {
			f := &follower{world: c.world, route: route}
			followers = append(followers, f)
			running.Go(func() { f.follow(ctx, stay) })
		}
	}

	result := runFaults(c.world, slicedCrowd, wait, func(result *tally, random *rand.Rand) { inflict(&faultInjector{c, result, random}) })

	var log []event
	c.connect(func(ctx context.Context, conn *pgx.Conn) (err error) {
		rows, _ := conn.Query(ctx, `SELECT e.id, url FROM events e JOIN feeds f ON f.id = feed_id ORDER BY e.id`) // rows has the error
		log, err = pgx.CollectRows(rows, pgx.RowToStructByPos[event])
		return err
	})
	checkCtx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for _, f := range followers {
		f.checkDelivery(checkCtx, result, log)
	}
	for _, n := range c.nodes {
		n.kill() // which fails if it has died by itself
	}
	t.Logf("seed %d\n%s", *seed, result)
	return result
}

func TestClusterFaults(t *testing.T) {
	t.Parallel()
	runClusterFaults(t, patience, func(s *faultInjector) {
		faults := []func(*node){s.killNode, s.freezeBriefly, s.cutCommits, s.freezePastClaim, s.crashDatabase, s.silenceDatabase}
		for round := range *rounds {
			if round == 1 {
				faults = append(faults, s.killNode, s.isolateNode, s.muteConnection)
			}
			for _, fault := range faults {
				s.awaitWork()
				fault(s.nodes[s.random.IntN(len(s.nodes))])
			}
			s.random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
		}
	}).mustBeClean(t)
}

// This numbers events from a sequence, which does not follow the order of their commits, and drops the fan-outs of
// a dead node in place of freeing them.
func TestClusterFaultsCatchABrokenSchema(t *testing.T) {
	if !*brokenSchema {
		t.Skip("it is slow, and runs with -broken-schema")
	}
	t.Parallel()
	result := runClusterFaults(t, 2*time.Second, func(s *faultInjector) {
		pgtest.Exec(t, s.data, `LOCK events, fanouts;
			CREATE SEQUENCE numbers; SELECT setval('numbers', id + 1, false) FROM last_event; ALTER TABLE events ALTER id SET DEFAULT nextval('numbers');
			CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM hint(''event''), pg_sleep((NEW.id % 20 = 0)::int * 0.1); RETURN NULL; END';
			CREATE TRIGGER dawdle AFTER INSERT ON events FOR EACH ROW EXECUTE FUNCTION dawdle();
			CREATE FUNCTION forget() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN DELETE FROM fanouts WHERE feed_id = NEW.feed_id; RETURN NULL; END';
			CREATE TRIGGER forget AFTER UPDATE ON fanouts FOR EACH ROW WHEN (NEW.claimed = 0 AND NEW.finished = 0) EXECUTE FUNCTION forget()`)
		for _, n := range s.nodes {
			s.awaitWork()
			s.awaitWork()
			s.cutCommits(n)
		}
	})
	for _, kind := range []breach{lost, gap} {
		if len(result.breaches[kind]) == 0 {
			t.Errorf("the harness did not see this in a cluster that was broken to cause it: %s", kind)
		}
	}
}

// awaitWork gives the next fault work to interrupt, however slow the machine.
func (s *faultInjector) awaitWork() {
	pings := s.tally.pings.Load()
	eventually(s.tb, "the cluster acknowledges pings", func() bool { return s.tally.pings.Load() > pings+20 })
	time.Sleep(upTo(s.random, 300*time.Millisecond))
}

func (s *faultInjector) killNode(n *node) {
	n.crash()
	time.Sleep(upTo(s.random, 500*time.Millisecond))
	must(s.tb, n.boot())
}

func (s *faultInjector) freezeBriefly(n *node) {
	s.freezeFor(n, time.Second+upTo(s.random, time.Second))
}

func (s *faultInjector) freezePastClaim(n *node) {
	s.freezeFor(n, pastClaim+upTo(s.random, time.Second))
}

func (s *faultInjector) freezeFor(n *node, d time.Duration) {
	s.tally.stalled(func() {
		n.freeze()
		time.Sleep(d)
		n.thaw()
	})
}

func (s *faultInjector) cutCommits(n *node) {
	n.proxy.cuts.Store(5)
	eventually(s.tb, "the commits have been cut off", func() bool { return n.proxy.cuts.Load() == 0 })
}

func (s *faultInjector) muteConnection(n *node) {
	s.tally.stalled(func() {
		n.proxy.mutes.Store(1)
		time.Sleep(2 * pastClaim)
	})
}

func (s *faultInjector) crashDatabase(*node) {
	s.tally.stalled(func() {
		s.postgres.Crash()
		s.expectRefusals(s.nodes)
		time.Sleep(upTo(s.random, time.Second))
		must(s.tb, s.postgres.Resume())
	})
}

func (s *faultInjector) silenceDatabase(*node) { s.silence(s.nodes...) }

// isolateNode cuts one node off from the database, though not from its callers or subscribers.
func (s *faultInjector) isolateNode(n *node) { s.silence(n) }

func (s *faultInjector) silence(nodes ...*node) {
	s.tally.stalled(func() {
		for _, n := range nodes {
			n.proxy.silence.Lock()
			defer n.proxy.silence.Unlock()
		}
		s.expectRefusals(nodes)
		time.Sleep(upTo(s.random, 1500*time.Millisecond))
	})
}

// expectRefusals makes every kind of call to nodes that have no database.
func (s *faultInjector) expectRefusals(nodes []*node) {
	h := s.newHost()
	var calls sync.WaitGroup
	expect := func(what string, call func() error) {
		calls.Go(func() {
			var err error
			took := timed(func() { err = call() })
			storeMax(&s.tally.slowestRefusal, int64(took))
			if r, ok := errors.AsType[*refusal](err); !ok || !r.sheds() || took > refusalLimit {
				s.tally.note(notRefused, fmt.Sprintf("%s, after %s: %v", what, took, err))
			}
		})
	}
	for _, n := range nodes {
		f := s.newFeed(h)
		expect("a ping", func() error { return n.ping(f) })
		expect("a publish", func() error { return n.publish(f) })
		for _, p := range protocols {
			r := s.newReader(f, h, p)
			expect(fmt.Sprint("a subscription by ", p), func() error { return n.subscribe(r) })
		}
		r := s.newReader(f, h, cloud.WebSub)
		expect("an unsubscription", func() error { return n.askHub(r, cloud.Unsubscribe, "") })
	}
	calls.Wait()
}

func TestClusterRepeatsNothing(t *testing.T) {
	t.Parallel()
	const changes = 8
	c := newCluster(newWorld(t), 3, setup{})
	hosts := c.newHosts(4)
	feeds, readers := c.newFeeds(20, c.newHosts(20), len(protocols), hosts)
	large, crowd := c.newFeeds(1, c.newHosts(1), slicedCrowd, hosts)
	feeds = append(feeds, large...)
	readers = append(readers, crowd...)
	c.seed(readers)
	c.startAll()
	pgtest.Exec(t, c.data, `CREATE TABLE walkers (claim bigint);
		CREATE FUNCTION note_walker() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO walkers VALUES (NEW.claimed); RETURN NULL; END';
		CREATE TRIGGER note_walker AFTER UPDATE ON fanouts FOR EACH ROW WHEN (NEW.slice > 0 AND NEW.claimed > 0) EXECUTE FUNCTION note_walker()`)
	for range changes {
		must(t, each(len(feeds), len(feeds), func(i int) error {
			feeds[i].change()
			return each(len(c.nodes), len(c.nodes), func(n int) error { return c.nodes[n].ping(feeds[i]) })
		}))
		c.awaitCurrent(readers)
	}
	c.awaitAllDelivered()
	var requests int64
	for _, h := range hosts {
		requests += h.requests.Load()
	}
	if want := int64(changes * len(readers)); requests != want {
		t.Errorf("%d notifications were sent, want %d", requests, want)
	}
	if events, want := c.ask(`SELECT count(*) FROM events WHERE feed_id > 0`), int64(changes*len(feeds)); events != want {
		t.Errorf("the log has %d events, want %d", events, want)
	}
	if walkers := c.ask(`SELECT count(DISTINCT claim) FROM walkers`); walkers < 2 {
		t.Errorf("%d nodes took slices of the large fan-outs, want several", walkers)
	}
}
