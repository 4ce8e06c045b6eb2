//go:build interop

package interop

import (
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	ct "rsscloud/internal/cloudtest"
)

const (
	dnsmasqIP = "127.0.0.53"
	relayIP   = "127.0.0.54"
	// pastNameCache is just over the time for which the cloud uses a name's addresses without asking again.
	pastNameCache = 31 * time.Second
)

// A nameServer is dnsmasq, answering for example.com from a hosts file.
type nameServer struct {
	*process
	hostsFile string
}

// startDNS starts dnsmasq in an isolated test, and lists the nameservers in a resolv.conf that has no options.
func startDNS(t *testing.T, hosts string, nameservers ...string) nameServer {
	t.Helper()
	replaceFile(t, "/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n")
	replaceFile(t, "/etc/resolv.conf", "nameserver "+strings.Join(nameservers, "\nnameserver ")+"\n")
	dir := t.TempDir()
	hostsFile := filepath.Join(dir, "hosts")
	writeFile(t, hostsFile, hosts)
	p := start(t, dir, "dnsmasq", "--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts",
		"--no-round-robin", "--log-queries",
		"--bind-interfaces", "--listen-address="+dnsmasqIP, "--local=/example.com/", "--addn-hosts="+hostsFile)
	p.await(`read \S+/hosts`)
	return nameServer{p, hostsFile}
}

// replaceHosts changes the server's records. A test may call it once.
func (s nameServer) replaceHosts(hosts string) {
	s.t.Helper()
	writeFile(s.t, s.hostsFile, hosts)
	check(s.t, syscall.Kill(s.pid, syscall.SIGHUP))
	s.await(`(?s)read \S+/hosts.*read \S+/hosts`)
}

// A dnsRelay is a faulty nameserver at relayIP, which passes queries on to dnsmasq.
type dnsRelay struct {
	drop    func(dnsmessage.Type) bool // which queries get no answer; nil for none
	delay   time.Duration              // of every answer
	dropped atomic.Int64
}

func (r *dnsRelay) start(t *testing.T) {
	t.Helper()
	socket, err := net.ListenPacket("udp", net.JoinHostPort(relayIP, "53"))
	check(t, err)
	var running sync.WaitGroup
	t.Cleanup(func() {
		socket.Close()
		running.Wait()
	})
	running.Go(func() {
		for {
			packet := make([]byte, 4096)
			n, client, err := socket.ReadFrom(packet)
			if err != nil {
				return
			}
			running.Go(func() { r.answer(t, socket, client, packet[:n]) })
		}
	})
}

func (r *dnsRelay) answer(t *testing.T, socket net.PacketConn, client net.Addr, packet []byte) {
	var query dnsmessage.Message
	if err := query.Unpack(packet); err != nil || len(query.Questions) != 1 {
		t.Errorf("the relay got a bad query %q: %v", packet, err)
		return
	}
	if r.drop != nil && r.drop(query.Questions[0].Type) {
		r.dropped.Add(1)
		return
	}
	answer, err := askDnsmasq(packet)
	if err != nil {
		t.Logf("the relay got no answer from dnsmasq: %v", err)
		return
	}
	select {
	case <-time.After(r.delay):
		_, _ = socket.WriteTo(answer, client) // fails only when the test has ended
	case <-t.Context().Done():
	}
}

func askDnsmasq(query []byte) ([]byte, error) {
	conn, err := net.Dial("udp", net.JoinHostPort(dnsmasqIP, "53"))
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(5 * time.Second)); err != nil {
		return nil, err
	}
	if _, err := conn.Write(query); err != nil {
		return nil, err
	}
	answer := make([]byte, 4096)
	n, err := conn.Read(answer)
	return answer[:n], err
}

// subscribeByName subscribes a reader at readerHost to a feed at blogHost. Both close every connection after one
// request, so that the cloud needs their addresses for each call.
func subscribeByName(t *testing.T, feedIP, callbackIP string) (isolatedCloud, *ct.Feed, *ct.Reader) {
	t.Helper()
	closeConnection := ct.Header("Connection", "close")
	feed := startNamedSite(t, blogHost, feedIP, 8001).Feed("/rss.xml")
	feed.OnFetch(closeConnection)
	// The cloud also reads the blog's home page.
	feed.Handle("/", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Connection", "close")
		http.NotFound(w, r)
	})
	reader := startNamedSite(t, readerHost, callbackIP, 8002).Reader(ct.REST, "/notify")
	reader.OnTest(closeConnection)
	reader.OnNotify(closeConnection)

	c := startIsolatedCloud(t, "")
	c.register(reader, feed.URL).WantOK()
	return c, feed, reader
}

func TestHostsAreReachedWhenTheFirstNameserverIsSilent(t *testing.T) {
	isolate(t, func(t *testing.T) {
		startDNS(t, blogAndReader, relayIP, dnsmasqIP)
		relay := dnsRelay{drop: func(dnsmessage.Type) bool { return true }}
		relay.start(t)
		wantReachedAsByLibc(t)
	})
}

func TestHostsAreReachedWhenAAAAQueriesAreDropped(t *testing.T) {
	isolate(t, func(t *testing.T) {
		startDNS(t, blogAndReader, relayIP)
		relay := dnsRelay{drop: func(kind dnsmessage.Type) bool { return kind == dnsmessage.TypeAAAA }}
		relay.start(t)
		wantReachedAsByLibc(t)
	})
}

// libc sends a query again after 5 s, but still accepts the answer to the first.
func TestHostsAreReachedWhenDNSAnswersTakeSixSeconds(t *testing.T) {
	isolate(t, func(t *testing.T) {
		startDNS(t, blogAndReader, relayIP)
		relay := dnsRelay{delay: 6 * time.Second}
		relay.start(t)
		wantReachedAsByLibc(t)
	})
}

// wantReachedAsByLibc wants the cloud to reach the blog and the reader, and checks that libc copes with the same fault.
func wantReachedAsByLibc(t *testing.T) {
	t.Helper()
	libc := start(t, "/", "getent", "ahosts", blogHost)
	c, feed, reader := subscribeByName(t, blogIP, readerIP)
	c.publish(feed, "news", reader)
	libc.await(blogIP)
}

func TestKnownNameOutlivesAResolverOutage(t *testing.T) {
	isolate(t, func(t *testing.T) {
		startDNS(t, blogAndReader, relayIP)
		var down atomic.Bool
		relay := dnsRelay{drop: func(dnsmessage.Type) bool { return down.Load() }}
		relay.start(t)
		c, feed, reader := subscribeByName(t, blogIP, readerIP)

		down.Store(true)
		time.Sleep(pastNameCache)
		c.publish(feed, "during the outage", reader)
		eventually(t, "the cloud to ask the resolver again", func() bool { return relay.dropped.Load() > 0 })
	})
}

func TestDeletedNameIsNoLongerReached(t *testing.T) {
	isolate(t, func(t *testing.T) {
		dns := startDNS(t, blogAndReader, dnsmasqIP)
		c, feed, reader := subscribeByName(t, blogIP, readerIP)
		c.publish(feed, "before", reader)

		dns.replaceHosts(readerIP + " " + readerHost + "\n")
		time.Sleep(pastNameCache)
		fetches := feed.Fetches()
		feed.Post("after")
		c.Ping(ct.REST, feed.URL) // its reply does not wait for a slow check
		eventually(t, "a check that fails to look up the name", func() bool {
			return slices.ContainsFunc(c.History(feed.URL, ""), func(r ct.Record) bool { return strings.Contains(r.Detail, "host name") })
		})
		dns.await(blogHost + " is NXDOMAIN")
		if got := feed.Fetches() - fetches; got != 0 {
			t.Errorf("the feed was fetched %d times at its old address", got)
		}
	})
}

func TestWorkingAddressIsFoundAndThenTriedFirst(t *testing.T) {
	isolate(t, func(t *testing.T) {
		const deadAddresses = 6
		var hosts strings.Builder
		for i := range deadAddresses {
			fmt.Fprintf(&hosts, "127.0.1.%d %s\n", 130+i, blogHost)
			fmt.Fprintf(&hosts, "127.0.1.%d %s\n", 140+i, readerHost)
		}
		startDNS(t, hosts.String()+blogAndReader, dnsmasqIP)
		for name, working := range map[string]string{blogHost: blogIP, readerHost: readerIP} {
			addresses, err := net.DefaultResolver.LookupHost(t.Context(), name)
			check(t, err)
			if slices.Index(addresses, working) != deadAddresses {
				t.Fatalf("%s has the addresses %v, want %s last", name, addresses, working)
			}
		}
		dropped := addCountingRule(t, "ip daddr 127.0.1.128/25 tcp flags syn", "drop")

		c, feed, reader := subscribeByName(t, blogIP, readerIP)
		before := dropped()
		if before == 0 {
			t.Fatal("the cloud tried no dead address")
		}
		c.publish(feed, "news", reader)
		if after := dropped(); after != before {
			t.Errorf("the SYNs to dead addresses went from %d to %d after the working ones were known", before, after)
		}
	})
}

func TestNameWithOnlyAnIPv6AddressIsReached(t *testing.T) {
	isolate(t, func(t *testing.T) {
		startDNS(t, "::1 "+blogHost+"\n::1 "+readerHost+"\n", dnsmasqIP)
		c, feed, reader := subscribeByName(t, "::1", "::1")
		c.publish(feed, "news", reader)
	})
}
