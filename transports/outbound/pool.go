package outbound

import (
	"context"
	"crypto/tls"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// One patrol ends the requests that are late or no longer wanted. A deadline and a watch on the context for each
	// request would be prompter, at a twentieth of a notification's cost.
	patrolInterval = 50 * time.Millisecond
	// idlePatrols make half a minute: less than NATs and load balancers remember a silent connection.
	idlePatrols = 600
	// restedPatrols make half a second: less than any server keeps an idle connection.
	restedPatrols = 10
	// An idle TLS connection holds tens of kilobytes of buffers, and a plain one none.
	maxIdleSecure = 512
)

type conn struct {
	net.Conn                 // with any TLS
	socket   *net.TCPConn    // beneath it, which closes without waiting to say goodbye
	raw      syscall.RawConn // of socket
	addr     netip.Addr      // of the other side
	site     *site
	left     atomic.Int64 // nanoseconds that its request may yet take
	rested   bool         // it was idle for so long that its server may have given it up

	// Under pool.mu:
	ctx          context.Context // of its request
	cut          bool            // a patrol has closed it
	idleSince    int             // counted in patrols
	older, newer *conn
}

// allow gives the request more time.
func (c *conn) allow(d time.Duration) { c.left.Add(int64(d)) }

// A ring is a list of connections, as its own end: the oldest is newer than it, and the newest older.
type ring struct{ end conn }

func (r *ring) init()         { r.end.older, r.end.newer = &r.end, &r.end }
func (r *ring) oldest() *conn { return r.after(&r.end) }

func (r *ring) after(c *conn) *conn {
	if c.newer == &r.end {
		return nil
	}
	return c.newer
}

func (r *ring) add(c *conn) {
	c.older, c.newer = r.end.older, &r.end
	c.older.newer, c.newer.older = c, c
}

func (c *conn) unlink() { c.older.newer, c.newer.older = c.newer, c.older }

// A site is the connections to one endpoint.
type site struct {
	endpoint
	open int
	idle []*conn // oldest first
}

// A pool keeps idle connections for as long as the sockets are not needed for others.
type pool struct {
	mu         sync.Mutex
	sockets    int // open or being opened
	limit      int
	secure     int // idle TLS connections
	sites      map[endpoint]*site
	busy, idle ring
	timer      *time.Timer // of the next patrol, while there are connections
	patrols    int
	closed     bool
}

func newPool(limit int) *pool {
	p := &pool{limit: limit, sites: map[endpoint]*site{}}
	p.busy.init()
	p.idle.init()
	return p
}

// take returns the connection to the endpoint that was used last, or nil. It is closed if ctx ends or the timeout passes.
func (p *pool) take(ctx context.Context, to endpoint, timeout time.Duration) *conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.sites[to]
	if s == nil || len(s.idle) == 0 {
		return nil
	}
	c := p.unlist(s, len(s.idle)-1)
	c.rested = p.patrols-c.idleSince > restedPatrols
	return p.lend(ctx, c, timeout)
}

// open is take with a new connection.
func (p *pool) open(ctx context.Context, d *dialer, to endpoint, timeout time.Duration) (*conn, error) {
	p.mu.Lock()
	s := p.sites[to]
	if s == nil {
		s = &site{endpoint: to}
		p.sites[to] = s
	}
	s.open++
	p.sockets++
	p.evict(func(*conn) bool { return p.sockets > p.limit })
	p.mu.Unlock()

	c := &conn{site: s}
	var err error
	c.Conn, err = d.dial(ctx, to)
	p.mu.Lock()
	defer p.mu.Unlock()
	if err != nil {
		p.forget(s)
		return nil, err
	}
	plain := c.Conn
	if secured, ok := plain.(*tls.Conn); ok {
		plain = secured.NetConn()
	}
	c.socket = plain.(*net.TCPConn)
	if remote, ok := c.socket.RemoteAddr().(*net.TCPAddr); ok {
		c.addr = remote.AddrPort().Addr()
	}
	c.raw, _ = c.socket.SyscallConn() // fails only for a nil socket
	return p.lend(ctx, c, timeout), nil
}

func (p *pool) lend(ctx context.Context, c *conn, d time.Duration) *conn {
	c.ctx = ctx
	c.left.Store(int64(d))
	p.busy.add(c)
	if p.timer == nil {
		p.timer = time.AfterFunc(patrolInterval, p.patrol)
	}
	return c
}

// release ends a request, and keeps its connection if that is reusable.
func (p *pool) release(c *conn, reusable bool) {
	if !reusable {
		c.socket.Close()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	c.unlink()
	if !reusable || c.cut {
		p.forget(c.site)
		return
	}
	c.ctx, c.idleSince = nil, p.patrols
	c.site.idle = append(c.site.idle, c)
	p.idle.add(c)
	if c.site.secure {
		p.secure++
	}
	p.evict(func(*conn) bool { return p.closed || p.secure > maxIdleSecure })
}

func (p *pool) forget(s *site) {
	p.sockets--
	if s.open--; s.open == 0 {
		delete(p.sites, s.endpoint)
	}
}

func (p *pool) patrol() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.patrols++
	for c := p.busy.oldest(); c != nil; c = p.busy.after(c) {
		if !c.cut && (c.left.Add(-int64(patrolInterval)) < -int64(patrolInterval) || c.ctx.Err() != nil) {
			c.cut = true
			c.socket.Close()
		}
	}
	p.evict(func(c *conn) bool { return p.patrols-c.idleSince > idlePatrols })
	if p.sockets > 0 {
		p.timer.Reset(patrolInterval)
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

// evict closes the oldest idle connection while there is reason to.
func (p *pool) evict(while func(oldest *conn) bool) {
	for c := p.idle.oldest(); c != nil && while(c); c = p.idle.oldest() {
		p.unlist(c.site, 0)
		c.socket.Close()
		p.forget(c.site)
	}
}

// unlist takes a site's i-th idle connection out of the pool.
func (p *pool) unlist(s *site, i int) *conn {
	c := s.idle[i]
	s.idle = slices.Delete(s.idle, i, i+1)
	c.unlink()
	if s.secure {
		p.secure--
	}
	return c
}
