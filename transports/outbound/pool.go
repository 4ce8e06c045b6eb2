package outbound

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// One scan of all connections ends the requests that are late or no longer wanted. A deadline and a watch on the
	// context for each request would be prompter, at a twentieth of a notification's cost.
	scanInterval = 50 * time.Millisecond
	// idleScans make half a minute: less than NATs and load balancers remember a silent connection.
	idleScans = 600

	// pollWait is how long a poll waits for another request's TLS connection before it opens its own.
	pollWait = 2 * time.Second

	// The bounds on the memory of idle connections; a plain one holds next to none. Those that polls leave behind have
	// their own, because they are many and seldom used again, and would push out those of subscribers.
	maxIdleBytes       = 48 << 20
	maxPolledIdleBytes = 6 << 20
	// A TLS connection holds keys and certificates, and a buffer that has grown with the largest answer that it read.
	tlsBytes       = 10 << 10
	tlsBufferBytes = 64 << 10
	// An HTTP/2 connection also has a goroutine, buffers and header tables.
	http2Bytes = 64 << 10
)

// A conn is a connection that belongs to a pool. It carries one request at a time.
type conn struct {
	link
	raw      syscall.RawConn  // of its socket
	http2    *http.ClientConn // nil if it speaks HTTP/1.1
	site     *site
	timeLeft atomic.Int64 // nanoseconds that its request may still take
	timedOut atomic.Bool  // a scan has closed it
	polled   bool         // its last request was a poll
	mostRead int64        // bytes of one answer

	// Under pool.mu:
	ctx          context.Context // of its request
	idleSince    int             // counted in scans
	older, newer *conn
}

// allow gives the request more time.
func (c *conn) allow(d time.Duration) { c.timeLeft.Add(int64(d)) }

// limit leaves the request no more than so much time, beside what it goes on to earn.
func (c *conn) limit(d time.Duration) { c.timeLeft.Store(min(c.timeLeft.Load(), int64(d))) }

// idleBytes estimates the memory that the connection holds between requests.
func (c *conn) idleBytes() int64 {
	if c.Conn == c.socket {
		return 0
	}
	bytes := tlsBytes + min(2*c.mostRead, tlsBufferBytes)
	if c.http2 != nil {
		bytes += http2Bytes
	}
	return bytes
}

// A site is the connections to one endpoint.
type site struct {
	endpoint
	open int
	idle []*conn // oldest first
	// keepsAlive says that the server left the connection open after its last answer.
	keepsAlive bool
	dialTime   time.Duration // that its last new connection took
	// released, while a request waits for one of the connections, is closed when any of them is released.
	released chan struct{}
}

func (s *site) wakeWaiter() {
	if s.released != nil {
		close(s.released)
		s.released = nil
	}
}

// A pool keeps idle connections for as long as their sockets and their memory are not needed for others.
type pool struct {
	mu         sync.Mutex
	sockets    int // open or being opened
	maxSockets int
	sites      map[endpoint]*site
	busy       connList
	// The idle connections, by whether their last request was a poll.
	polled, others idleList
	timer          *time.Timer // of the next scan, while there are connections
	scans          int
	closed         bool
}

// An idleList is idle connections that share a bound on their memory.
type idleList struct {
	connList
	bytes, maxBytes int64
}

func newPool(maxSockets int) *pool {
	p := &pool{maxSockets: maxSockets, sites: map[endpoint]*site{}}
	p.polled.maxBytes, p.others.maxBytes = maxPolledIdleBytes, maxIdleBytes
	p.busy.init()
	p.polled.init()
	p.others.init()
	return p
}

func (p *pool) idleListOf(c *conn) *idleList {
	if c.polled {
		return &p.polled
	}
	return &p.others
}

// take returns the connection to the endpoint that was used last, or nil. It is closed if ctx ends or the timeout passes.
func (p *pool) take(ctx context.Context, to endpoint, timeout time.Duration) *conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.sites[to]
	if s == nil || len(s.idle) == 0 {
		return nil
	}
	c := s.idle[len(s.idle)-1]
	p.removeIdle(c)
	p.markBusy(ctx, c, timeout)
	return c
}

// awaitRelease waits for a request to the endpoint to end, and reports whether one did. A request on a kept TLS
// connection costs a twentieth of the processor time of one on a new connection. So a poll always waits a while, and
// any other request for as long as a new connection would take, if the server is known to keep connections. Only one
// request waits for each endpoint, so a busy host still gets as many connections as it needs.
func (p *pool) awaitRelease(ctx context.Context, to endpoint, poll bool) bool {
	p.mu.Lock()
	s := p.sites[to]
	if s == nil || s.released != nil || !s.keepsAlive && !poll {
		p.mu.Unlock()
		return false
	}
	if len(s.idle) > 0 {
		p.mu.Unlock()
		return true
	}
	released := make(chan struct{})
	s.released = released
	wait := s.dialTime
	p.mu.Unlock()

	if poll {
		wait = pollWait
	}
	timer := time.NewTimer(wait)
	defer timer.Stop()
	select {
	case <-released:
		return true
	case <-timer.C: // s.released stays set, so nobody else waits for this slow host until it has answered
	case <-ctx.Done():
	}
	return false
}

// open is take with a new connection, which dial makes once the pool has made room for it.
func (p *pool) open(ctx context.Context, to endpoint, timeout time.Duration, dial func() (link, error)) (*conn, error) {
	s := p.reserve(to)
	start := time.Now()
	l, err := dial()
	p.mu.Lock()
	defer p.mu.Unlock()
	if err != nil {
		s.wakeWaiter()
		p.unreserve(s)
		return nil, err
	}
	s.dialTime = time.Since(start)
	c := &conn{link: l, site: s}
	c.raw, _ = l.socket.SyscallConn() // fails only for a nil socket
	p.markBusy(ctx, c, timeout)
	return c, nil
}

func (p *pool) reserve(to endpoint) *site {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.sites[to]
	if s == nil {
		s = &site{endpoint: to}
		p.sites[to] = s
	}
	s.open++
	p.sockets++
	p.evict(func(*conn) bool { return p.sockets > p.maxSockets })
	return s
}

func (p *pool) unreserve(s *site) {
	p.sockets--
	s.open--
	if s.open == 0 {
		delete(p.sites, s.endpoint)
	}
}

func (p *pool) markBusy(ctx context.Context, c *conn, timeout time.Duration) {
	c.ctx = ctx
	c.timeLeft.Store(int64(timeout))
	p.busy.add(c)
	if p.timer == nil {
		p.timer = time.AfterFunc(scanInterval, p.scan)
	}
}

// release ends a request, and keeps its connection if that is reusable.
func (p *pool) release(c *conn, reusable bool) {
	if !reusable {
		c.close()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	c.unlink()
	c.site.keepsAlive = reusable
	c.site.wakeWaiter()
	if !reusable || c.timedOut.Load() {
		p.unreserve(c.site)
		return
	}
	c.ctx = nil
	c.idleSince = p.scans
	c.site.idle = append(c.site.idle, c)
	list := p.idleListOf(c)
	list.add(c)
	list.bytes += c.idleBytes()
	p.evictFrom(list, func(*conn) bool { return p.closed || list.bytes > list.maxBytes })
}

// scan closes the connections whose requests are late or cancelled, and those that have been idle for long.
func (p *pool) scan() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.scans++
	for c := p.busy.oldest(); c != nil; c = p.busy.after(c) {
		// A request may have started just before its first scan, so it gets one interval more.
		late := c.timeLeft.Add(-int64(scanInterval)) < -int64(scanInterval)
		if (late || c.ctx.Err() != nil) && !c.timedOut.Swap(true) {
			c.close()
		}
	}
	p.evict(func(c *conn) bool { return p.scans-c.idleSince > idleScans })
	if p.sockets > 0 {
		p.timer.Reset(scanInterval)
	} else {
		p.timer = nil
	}
}

func (p *pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	p.evict(func(*conn) bool { return true })
}

// evict closes the oldest idle connections while there is reason to, starting with those of polls.
func (p *pool) evict(while func(oldest *conn) bool) {
	p.evictFrom(&p.polled, while)
	p.evictFrom(&p.others, while)
}

func (p *pool) evictFrom(list *idleList, while func(oldest *conn) bool) {
	for c := list.oldest(); c != nil && while(c); c = list.oldest() {
		p.removeIdle(c)
		c.close()
		p.unreserve(c.site)
	}
}

func (p *pool) removeIdle(c *conn) {
	i := slices.Index(c.site.idle, c)
	c.site.idle = slices.Delete(c.site.idle, i, i+1)
	c.unlink()
	p.idleListOf(c).bytes -= c.idleBytes()
}
