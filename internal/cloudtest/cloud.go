// Package cloudtest runs a real cloud for a test, with mock blogs and readers around it, all on loopback.
//
//	c := cloudtest.Start(t)
//	feed, reader := cloudtest.NewFeed(t), cloudtest.NewReader(t, cloudtest.SOAP)
//	c.Subscribe(reader, feed.URL)
//	c.Publish(feed, "news")
//	reader.Want(1)
//
// The mocks and the client share no code with the product, so that a fault in a codec can't cancel itself out.
package cloudtest

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"rsscloud/internal/pgtest"
	"rsscloud/internal/server"
	"rsscloud/transports/outbound"
)

// A Cloud is a running server, and a Client of it. It stops when its test ends.
type Cloud struct {
	*Client
	Config server.Config // used by the next Resume or Restart
	Server *server.Server
	Log    *Log

	firstCursor int64 // the log's cursor at the first start
	clock       clock
	names       sync.Map // from a host name to its netip.Addr
}

// NewData returns the --data of a new, empty store: on PostgreSQL if the tests were given one.
func NewData(t testing.TB) string {
	if pgtest.Given() {
		return pgtest.NewData(t)
	}
	return NewFile(t)
}

// NewFile returns the --data of a new, empty SQLite file.
func NewFile(t testing.TB) string { return filepath.Join(t.TempDir(), "rsscloud.db") }

// On is an option that names the cloud's --data.
func On(data string) func(*server.Config) { return func(cfg *server.Config) { cfg.Data = data } }

// Start starts a cloud that may reach loopback, and puts no limits on callers there, unless an option says otherwise.
func Start(t testing.TB, options ...func(*server.Config)) *Cloud {
	t.Helper()
	c := &Cloud{Client: NewClient(t, ""), Log: new(Log)}
	c.Config = server.Config{
		Listen: netip.AddrPortFrom(NewAddr(), 0).String(),
		Log:    slog.New(slog.NewTextHandler(c.Log, nil)), Unlimited: server.Loopback(),
	}
	c.Config.Cloud.Now = c.clock.now
	c.Config.Outbound.Timeout = Patience // so that a busy machine is not mistaken for a slow peer
	c.Config.Outbound.Allow = server.Loopback()
	c.Config.Outbound.Lookup = c.lookUp
	c.Config.Outbound.TLS = trustMocks()
	for _, option := range options {
		option(&c.Config)
	}
	if c.Config.Data == "" {
		c.Config.Data = NewData(t)
	}
	t.Cleanup(func() {
		c.Interrupt()
		if t.Failed() {
			t.Logf("the cloud's log ends:\n%s", c.Log.tail())
		}
	})
	c.Resume()
	c.must("read the log", func(ctx context.Context) (err error) {
		_, c.firstCursor, err = c.Server.Cloud.Events.Recent(ctx, nil, 1)
		return err
	})
	return c
}

// EventID is the id of the nth event of the cloud's first run; with zero, the cursor before them.
func (c *Cloud) EventID(n int) string { return fmt.Sprint(c.firstCursor + int64(n)) }

// Timeout is an option that shortens the cloud's wait for each answer.
func Timeout(d time.Duration) func(*server.Config) {
	return func(cfg *server.Config) { cfg.Outbound.Timeout = d }
}

// Poll is an option that turns polling on, with this shortest interval.
func Poll(d time.Duration) func(*server.Config) {
	return func(cfg *server.Config) { cfg.Cloud.Poll = d }
}

// Resume starts a stopped cloud again, on the same data and address.
func (c *Cloud) Resume() {
	c.t.Helper()
	s, err := server.Start(c.t.Context(), c.Config)
	if err != nil {
		c.t.Fatalf("start the cloud: %v", err)
	}
	c.Server = s
	c.Config.Listen = s.Addr.String()
	c.URL = "http://" + s.Addr.String()
}

// Stop stops the cloud once the work under way has finished.
func (c *Cloud) Stop() { c.stop(Patience) }

// Interrupt stops the cloud at once, and cuts short the work under way.
func (c *Cloud) Interrupt() { c.stop(0) }

// Restart is Stop and Resume.
func (c *Cloud) Restart() {
	c.t.Helper()
	c.Stop()
	c.Resume()
}

func (c *Cloud) stop(grace time.Duration) {
	if c.Server == nil {
		return
	}
	c.http.CloseIdleConnections()
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	if err := c.Server.Close(ctx); err != nil {
		c.t.Errorf("stop the cloud: %v", err)
	}
	c.Server = nil
}

// Now is the cloud's time.
func (c *Cloud) Now() time.Time { return c.clock.now() }

// Freeze leaves it to Advance to move the clock, so that no retry or recheck comes due just because a test is slow.
func (c *Cloud) Freeze() *Cloud {
	c.clock.freeze()
	return c
}

// Advance moves the clock forward, and waits for the work that this makes due.
func (c *Cloud) Advance(d time.Duration) {
	c.t.Helper()
	c.Skip(d)
	c.Drain()
}

// Skip moves the clock forward and waits for nothing. The cloud may be stopped.
func (c *Cloud) Skip(d time.Duration) { c.clock.advance(d) }

// Drain waits until no work is running or due.
func (c *Cloud) Drain() {
	c.t.Helper()
	c.must("drain", c.Server.Cloud.Drain)
}

// Sweep deletes what is past its retention.
func (c *Cloud) Sweep() {
	c.t.Helper()
	c.must("sweep", c.Server.Cloud.Sweep)
}

func (c *Cloud) must(what string, do func(context.Context) error) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), Patience)
	defer cancel()
	if err := do(ctx); err != nil {
		c.t.Fatalf("%s: %v", what, err)
	}
}

// Subscribe is Client.Subscribe, and waits until the hub has verified what it accepted.
func (c *Cloud) Subscribe(r *Reader, feeds ...string) {
	c.t.Helper()
	c.Client.Subscribe(r, feeds...)
	c.Drain()
}

// Announce pings a URL, whatever the answer, and waits for all that follows.
func (c *Cloud) Announce(feed string) {
	c.t.Helper()
	c.Ping(REST, feed)
	c.Drain()
}

// Publish adds a post to a feed and announces it.
func (c *Cloud) Publish(f *Feed, title string) {
	c.t.Helper()
	f.Post(title)
	c.Announce(f.URL)
}

// Name has the cloud resolve a host name to a site's address, and returns the site's URL under that name. TLS sites
// have a certificate for the names under example.com.
func (c *Cloud) Name(name string, s *Site) string {
	c.names.Store(name, s.Addr.Addr())
	u, _ := url.Parse(s.URL)
	u.Host = name + ":" + u.Port()
	return u.String()
}

// lookUp knows only the names that the test gave out, so nothing ever leaves the machine.
func (c *Cloud) lookUp(_ context.Context, family outbound.Family, name string) ([]netip.Addr, error) {
	if addr, ok := c.names.Load(name); ok && family == outbound.IPv4 {
		return []netip.Addr{addr.(netip.Addr)}, nil
	}
	return nil, fmt.Errorf("no mock is named %s", name)
}

// trustMocks accepts the one certificate that all of httptest's servers have.
func trustMocks() *tls.Config {
	s := httptest.NewTLSServer(nil)
	defer s.Close()
	roots := x509.NewCertPool()
	roots.AddCert(s.Certificate())
	return &tls.Config{RootCAs: roots}
}

// A clock runs in real time plus an offset, until it is frozen.
type clock struct {
	mu     sync.Mutex
	offset time.Duration
	frozen time.Time
}

func (c *clock) now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.frozen.IsZero() {
		return time.Now().Add(c.offset)
	}
	c.offset++ // so that later events still get later times
	return c.frozen.Add(c.offset)
}

func (c *clock) advance(d time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.offset += d
}

func (c *clock) freeze() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.frozen = time.Now()
}
