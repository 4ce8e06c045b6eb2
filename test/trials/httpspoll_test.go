//go:build trials && linux

package trials

import (
	"bufio"
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"rsscloud/cloud"
)

var (
	httpsHostCount = flag.Int("https-hosts", 50_000, "the hosts in BenchmarkHTTPSPolling, which have two feeds each")
	httpsPoll      = flag.Duration("https-poll", 0, "the cloud's --poll in BenchmarkHTTPSPolling; 0 chooses it for 2,500 polls a second")
	httpsRounds    = flag.Int("https-later-rounds", 1, "the rounds of polls that BenchmarkHTTPSPolling measures after the first")
)

const quietETag = `"5f3a9c1e-4b21"`

func BenchmarkHTTPSPolling(b *testing.B) {
	needMountNamespace(b)
	ca := newAuthority(b)
	certs := ca.issue(b, 0, *httpsHostCount)
	b.Run("no tickets", func(b *testing.B) { pollOverHTTPS(b, ca, certs, false) })
	b.Run("session tickets", func(b *testing.B) { pollOverHTTPS(b, ca, certs, true) })
}

func pollOverHTTPS(b *testing.B, ca authority, certs certificates, tickets bool) {
	feeds := 2 * len(certs.chains)
	interval := *httpsPoll
	if interval == 0 {
		interval = max(time.Second, time.Duration(feeds)*time.Second/2500)
	}
	w := begin(b)
	ns := newNameserver(b)
	hosts := listenHTTPS(b, certs, tickets)
	quiet := &quietFeeds{tb: b, polled: make([]atomic.Bool, feeds)}
	for _, listener := range hosts.listeners {
		go quiet.accept(listener)
	}
	w.seedOverduePolls(feeds, hosts.all())
	p := w.start(onOwnCoreWithHTTPS(b, ca, ns, "--poll", interval.String()))
	started := time.Now()

	totalsAfter := func(polls int) pollTotals {
		quiet.await(polls, interval+patience)
		ownCPU, _ := cpuOf(procStat("/proc/self/stat"))
		return pollTotals{
			at: time.Now(), cloudCPU: p.cpu(), hostsCPU: ownCPU, peakMB: p.peakMB(),
			polls: quiet.polls.Load(), distinct: quiet.distinct.Load(),
			handshakes: hosts.handshakes.Load(), resumed: hosts.resumed.Load(), queries: ns.queries.Load(),
		}
	}
	// The clock starts at the first poll, which leaves out the time that the cloud takes to schedule the overdue polls.
	start := totalsAfter(1)
	figure("demand", "%.0f polls a second: %d feeds at %d hosts, --poll %s", float64(feeds)/interval.Seconds(), feeds, len(certs.chains), interval)
	figure("from the start to the first poll", "%.1f s", start.at.Sub(started).Seconds())
	first := totalsAfter(feeds)
	first.printSince(start, "the first round")
	figure("  feeds polled so far", "%d of %d", first.distinct, feeds)
	if *httpsRounds > 0 {
		last := totalsAfter(feeds * (1 + *httpsRounds))
		last.printSince(first, "the later rounds")
		atMost("feeds that were never polled", float64(int64(feeds)-last.distinct), 0, "")
	}
	p.kill()
	if n := quiet.unexpected.Load(); n > 0 {
		b.Fatalf("%d requests were not conditional polls of a known feed", n)
	}
}

// seedOverduePolls stores feeds as a long outage would leave them: each has its ETag, and its poll is long overdue.
// When the cloud starts, it spreads such polls over one interval, so the trial chooses none of their times.
func (w *world) seedOverduePolls(feeds int, origins []*host) {
	river := w.newHost()
	url := func(i int) string { return origins[i%len(origins)].url(fmt.Sprint("/quiet/", i, "/rss.xml")) }
	w.seedEach(feeds, func(i int) seedFeed {
		return seedFeed{url: url(i), live: []cloud.Subscription{{Topic: url(i), Callback: river.url("/river"), Protocol: cloud.REST}}}
	})
	db := w.open()
	state := polledState(quietETag)
	must(w.tb, each(feeds, 1000, func(i int) error {
		return db.PutTask(w.tb.Context(), cloud.Task{Kind: cloud.TaskPoll, Key: url(i), Due: time.UnixMilli(1), Data: state})
	}))
	must(w.tb, db.Close())
}

// pollTotals are the counters of a run at one moment.
type pollTotals struct {
	at                           time.Time
	cloudCPU, hostsCPU           time.Duration
	peakMB                       float64
	polls, distinct              int64
	handshakes, resumed, queries int64
}

func (t pollTotals) printSince(before pollTotals, name string) {
	seconds := t.at.Sub(before.at).Seconds()
	polls := float64(t.polls - before.polls)
	handshakes := float64(t.handshakes - before.handshakes)
	printCPU := func(name string, used time.Duration) {
		figure(name, "%.0f%% of a core, %.0f µs a poll", 100*used.Seconds()/seconds, used.Seconds()*1e6/polls)
	}
	figure(name, "%.0f polls in %.1f s", polls, seconds)
	atLeast("  polls a second", polls/seconds, 2000, "")
	printCPU("  the cloud's processor time", t.cloudCPU-before.cloudCPU)
	printCPU("  that of the hosts and the nameserver", t.hostsCPU-before.hostsCPU)
	figure("  handshakes a poll", "%.2f, of which %.1f%% were resumed", handshakes/polls, 100*float64(t.resumed-before.resumed)/max(handshakes, 1))
	figure("  DNS queries a poll", "%.2f", float64(t.queries-before.queries)/polls)
	figure("  peak resident memory so far", "%.0f MB", t.peakMB)
}

// quietFeeds answers every request with 304. It does without net/http, so that it costs less than the cloud does.
type quietFeeds struct {
	tb     testing.TB
	polled []atomic.Bool // for each feed

	polls      atomic.Int64
	distinct   atomic.Int64 // feeds that have been polled
	unexpected atomic.Int64 // requests for no known feed, or without its ETag
}

// await waits until there have been n polls in all. It fails the trial if no poll comes for longer than silence.
func (q *quietFeeds) await(n int, silence time.Duration) {
	var seen int64
	lastPoll := time.Now()
	for seen < int64(n) {
		time.Sleep(10 * time.Millisecond)
		if polls := q.polls.Load(); polls > seen {
			seen = polls
			lastPoll = time.Now()
		}
		if time.Since(lastPoll) > silence {
			q.tb.Fatalf("after %d polls, none came for %s", seen, silence)
		}
	}
}

func (q *quietFeeds) accept(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			q.tb.Errorf("a host could not accept a connection: %v", err)
			return
		}
		go q.serve(conn)
	}
}

func (q *quietFeeds) serve(conn net.Conn) {
	const (
		keepAlive   = 5 * time.Second // Apache's default
		notModified = "HTTP/1.1 304 Not Modified\r\nETag: " + quietETag + "\r\nKeep-Alive: timeout=5\r\n\r\n"
	)
	defer conn.Close()
	requests := bufio.NewReaderSize(conn, 512)
	// The first request may take longer than later ones, because a busy cloud can be slow to finish the handshake.
	for wait := patience; ; wait = keepAlive {
		if err := conn.SetReadDeadline(time.Now().Add(wait)); err != nil {
			return
		}
		if err := q.readPoll(requests); err != nil {
			return
		}
		if _, err := io.WriteString(conn, notModified); err != nil {
			return
		}
	}
}

// readPoll reads one request and counts it.
func (q *quietFeeds) readPoll(requests *bufio.Reader) error {
	line, err := requests.ReadSlice('\n')
	if err != nil {
		return err
	}
	id, _, _ := bytes.Cut(bytes.TrimPrefix(line, []byte("GET /quiet/")), []byte("/"))
	number, err := strconv.Atoi(string(id))
	known := err == nil && number >= 0 && number < len(q.polled)
	conditional := false
	for len(line) > len("\r\n") {
		line, err = requests.ReadSlice('\n')
		if err != nil {
			return err
		}
		conditional = conditional || bytes.Contains(line, []byte(quietETag))
	}
	if !known || !conditional {
		q.unexpected.Add(1)
	} else if !q.polled[number].Swap(true) {
		q.distinct.Add(1)
	}
	q.polls.Add(1)
	return nil
}
