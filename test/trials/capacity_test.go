//go:build trials && linux

package trials

import (
	"crypto/rand"
	"fmt"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"rsscloud/cloud"
	"rsscloud/internal/pgtest"
)

func atLeast(name string, value, target float64, unit string) {
	verdict := "met"
	if value < target {
		verdict = "MISSED"
	}
	figure(name, "%.2f%s (target %g%s: %s)", value, unit, target, unit, verdict)
}

// fanOutRate tells all of a feed's audience of a change, and returns the notifications a second.
func (w *world) fanOutRate(f *feed) float64 {
	_, heard, err := w.announce(f)
	must(w.tb, err)
	time.Sleep(200 * time.Millisecond) // for the fan-out's end to be saved, which the next would wait for
	return float64(f.audience) / heard.Seconds()
}

// newCrowd seeds a feed with a number of readers, whose hosts are a round trip away.
func (w *world) newCrowd(readers, hosts int, roundTrip time.Duration) *feed {
	away := w.newHosts(hosts)
	for _, h := range away {
		h.roundTrip = roundTrip
	}
	feeds, crowd := w.newFeeds(1, w.newHosts(1), readers, away)
	w.seed(crowd)
	return feeds[0]
}

func BenchmarkClusterFanOut(b *testing.B) {
	worlds := []*world{begin(b), newWorld(b)}
	worlds[0].usePostgres()
	var feeds []*feed
	for _, w := range worlds {
		feeds = append(feeds, w.newCrowd(10_000, 50, 0))
		w.start(setup{})
	}
	rates := make([][]float64, len(worlds))
	for range 7 {
		for i, w := range worlds {
			rates[i] = append(rates[i], w.fanOutRate(feeds[i]))
		}
	}
	figure("notifications a second, to 10,000 at 50 hosts", "%.0f on PostgreSQL, %.0f on SQLite", median(rates[0]), median(rates[1]))
	atLeast("  PostgreSQL against SQLite", median(rates[0])/median(rates[1]), 0.7, "x")
}

func BenchmarkClusterThreeNodes(b *testing.B) {
	c := newCluster(begin(b), 3, setup{})
	f := c.newCrowd(7500, 2, 50*time.Millisecond)
	rate := func() float64 { return median([]float64{c.fanOutRate(f), c.fanOutRate(f), c.fanOutRate(f)}) }
	must(b, c.nodes[0].boot())
	one := rate()
	c.startAll()
	three := rate()
	figure("a second, to 7,500 at two hosts 50 ms away", "%.0f from one node, %.0f from three", one, three)
	atLeast("  three against one", three/one, 2.5, "x")
}

// databaseCPU is the processor time of all PostgreSQL's processes, with those that have ended.
func (w *world) databaseCPU() time.Duration {
	first := w.postgres.PID()
	own, ended := cpuOf(procStat(fmt.Sprintf("/proc/%d/stat", first)))
	all, _ := filepath.Glob("/proc/[0-9]*/stat") // the pattern is valid
	for _, path := range all {
		if stat := procStat(path); stat != nil && stat[1] == strconv.Itoa(first) {
			used, _ := cpuOf(stat)
			own += used
		}
	}
	return own + ended
}

func (w *world) vacuum(how string) {
	pgtest.Exec(w.tb, w.data, "VACUUM "+how+" feeds, aliases, subscriptions, fanouts, events, last_event, contents, history, attempts, tasks, callers")
}

// cost prints what the database spends on each of n things that do does, with the vacuum that they call for. It finds
// the tables compacted, and leaves them so.
func (w *world) cost(name string, n int, do func()) {
	const written = `SELECT (pg_current_wal_insert_lsn() - '0/0')::bigint`
	size := w.dataSize()
	w.vacuum("")
	start := w.databaseCPU()
	w.vacuum("")
	cpu := w.databaseCPU()
	wal := w.ask(written)
	idle := cpu - start // what a vacuum costs with nothing to do
	do()
	w.vacuum("")
	cpu = w.databaseCPU() - cpu - idle
	wal = w.ask(written) - wal
	w.vacuum("FULL")
	each := float64(n)
	figure(name, "%7.1f %9.0f %9.0f", cpu.Seconds()*1e6/each, float64(wal)/each, float64(w.dataSize()-size)/each)
}

// A failAlternately is the behaviour of a reader that fails every other notification.
type failAlternately struct{ came atomic.Int64 }

func (*failAlternately) consents(cloud.Mode) bool { return true }
func (b *failAlternately) accepts(notice) bool    { return b.came.Add(1)%2 == 0 }

func BenchmarkClusterCosts(b *testing.B) {
	const n, atOnce = 3000, 64
	w := begin(b)
	// No checkpoint falls in the run, so the log's figures hold no images of whole pages.
	w.usePostgres("autovacuum=off", "checkpoint_timeout=1h", "max_wal_size=8GB")
	origins, hosts := w.newHosts(1000), w.newHosts(50)
	large := w.newCrowd(10_000, 50, 0)
	failing, failingReaders := w.newFeeds(1, origins, n, hosts)
	for _, r := range failingReaders {
		r.behaviour = &failAlternately{}
	}
	w.seed(failingReaders)
	w.start(setup{flags: []string{"--poll", "1h"}})
	feeds, _ := w.newFeeds(n, origins, 0, nil)
	all := func(call func(i int) error) func() {
		return func() {
			must(b, each(n, atOnce, call))
			w.awaitAllDelivered()
		}
	}
	newReaders := func(p cloud.Protocol) func() {
		var readers []*reader
		for i, f := range feeds {
			readers = append(readers, w.newReader(f, hosts[i%len(hosts)], p))
		}
		return all(func(i int) error { return w.subscribe(readers[i]) })
	}
	fetches := func() (sum int64) {
		for _, h := range origins {
			sum += h.requests.Load()
		}
		return sum
	}
	// The tasks of a kind come due a moment into the measurement.
	makeDue := func(kind cloud.TaskKind) func() {
		before := fetches()
		pgtest.Exec(b, w.data, fmt.Sprintf(`UPDATE tasks SET due = %d WHERE kind = %d AND split_part(key, ' ', 1) IN (SELECT url FROM feeds WHERE subscribers < 10)`,
			time.Now().Add(3*time.Second).UnixMilli(), kind))
		w.vacuum("FULL")
		return func() {
			eventually(b, "every feed has been fetched", func() bool { return fetches() >= before+n })
			eventually(b, "every task is put back", func() bool {
				time.Sleep(time.Second)
				return w.ask(fmt.Sprint(`SELECT count(*) FROM tasks WHERE claimed > 0 AND kind = `, int(kind))) == 0
			})
		}
	}
	changeAll := func() {
		w.announceAll(feeds, atOnce)
		w.awaitAllDelivered()
	}

	pgtest.Exec(b, w.data, fmt.Sprint(`UPDATE sweeps SET at = `, time.Now().UnixMilli())) // so that none falls in the run
	w.vacuum("FULL")
	figure("for each", "%7s %9s %9s", "CPU µs", "WAL B", "tables B")
	w.cost("second of one idle node", 3, func() { time.Sleep(3 * time.Second) })
	w.cost("registration of a new feed, with its baseline", n, newReaders(cloud.REST))
	w.cost("unchanged poll", n, makeDue(cloud.TaskPoll))
	w.cost("ping that finds a change, told to one", n, changeAll)
	register := newReaders(cloud.REST)
	w.cost("registration of a known feed", n, register)
	w.cost("renewal", n, register)
	w.cost("PuSH 0.3 subscription of a known feed", n, newReaders(cloud.PuSH))
	archive := make([]byte, 0, 30<<10)
	for len(archive) < 30_000 { // it compresses about as well as prose
		archive = fmt.Appendf(archive, "<item><guid>%s</guid><description>%s, and %[2]s; %s.</description></item>", rand.Text(), rand.Text(), "so the story goes on for a line or two")
	}
	for _, f := range feeds {
		f.archive = archive
	}
	changeAll()
	w.vacuum("FULL")
	w.cost("change with a body of 30 kB, told to three", n, changeAll)
	pgtest.Exec(b, w.data, `TRUNCATE contents`) // it would slow each compaction
	w.fanOutRate(large)
	w.vacuum("FULL")
	w.cost("notification in a fan-out of 10,000", 5*large.audience, func() {
		for range 5 {
			w.fanOutRate(large)
		}
	})
	w.cost("failed notification, with its retry", n, func() {
		w.announceAll(failing, 1)
		w.awaitAllDelivered()
	})
	// Rechecks would otherwise begin before the pings end.
	pgtest.Exec(b, w.data, fmt.Sprintf(`CREATE FUNCTION put_off() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.due = NEW.due + 3600000; RETURN NEW; END';
		CREATE TRIGGER put_off BEFORE INSERT ON tasks FOR EACH ROW WHEN (NEW.kind = %d) EXECUTE FUNCTION put_off()`, cloud.TaskRecheck))
	w.cost("unchanged ping", n, all(func(i int) error { return w.ping(feeds[i]) }))
	w.cost("  and each of its four rechecks", n, makeDue(cloud.TaskRecheck))
}

// The stores of three nodes commit changes with nothing to fetch and nobody to tell.
func BenchmarkClusterCommits(b *testing.B) {
	const feeds, changes = 3000, 5
	w := begin(b)
	w.usePostgres()
	url := func(i int) string { return fmt.Sprint("https://blog.example/", i, "/rss.xml") }
	w.seedEach(feeds, func(i int) seedFeed { return seedFeed{url: url(i)} })
	stores := []store{w.open(), w.open(), w.open()}
	known := make([]cloud.Feed, feeds)
	must(b, each(feeds, 8, func(i int) (err error) {
		known[i], err = stores[0].Feed(b.Context(), url(i))
		return err
	}))
	cpu := w.databaseCPU()
	took := timed(func() {
		must(b, each(feeds, 256, func(i int) (err error) {
			for f := known[i]; err == nil && f.Version < changes; f.Version++ {
				_, err = stores[i%len(stores)].RecordCheck(b.Context(), &cloud.Check{
					Feed: f, Snapshot: &f.Snapshot, Record: cloud.Record{At: time.Now(), Kind: cloud.RecordPing, Outcome: cloud.Changed, Version: f.Version + 1},
				})
			}
			return err
		}))
	})
	cpu = w.databaseCPU() - cpu
	for _, db := range stores {
		must(b, db.Close())
	}
	events := float64(w.ask(`SELECT count(*) FROM events`))
	figure("changes committed a second", "%.0f", events/took.Seconds())
	figure("the database's processor time", "%.0f µs each, %.2f cores", cpu.Seconds()*1e6/events, cpu.Seconds()/took.Seconds())
}
