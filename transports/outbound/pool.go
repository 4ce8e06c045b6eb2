package outbound

import (
	"context"
	"crypto/tls"
	"net"
	"slices"
	"sync"
	"time"
)

const (
	// Idle connections are looked over at this interval, and closed at the fourth: sooner than NATs and load
	// balancers forget a silent one.
	idleRound  = 7 * time.Second
	idleRounds = 4
	// An idle TLS connection holds tens of kilobytes of buffers, and a plain one none.
	maxIdleSecure = 512
)

type conn struct {
	net.Conn
	site      *site
	interrupt func() // ends the read or write in progress
	// While it is idle:
	round        int
	older, newer *conn
}

// A site is the connections to one endpoint.
type site struct {
	endpoint
	open int
	idle []*conn // oldest first
}

// A pool keeps idle connections for as long as the sockets are not needed for others.
type pool struct {
	mu      sync.Mutex
	sockets int // open or being opened
	limit   int
	secure  int // idle TLS connections
	sites   map[endpoint]*site
	ring    conn // all idle connections: the oldest is newer than this, and the newest older
	round   int
	expiry  *time.Timer // set while any is idle
	closed  bool
}

func newPool(limit int) *pool {
	p := &pool{limit: limit, sites: map[endpoint]*site{}}
	p.ring.older, p.ring.newer = &p.ring, &p.ring
	return p
}

// take returns the connection to the endpoint that was used last, or nil.
func (p *pool) take(to endpoint) *conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.sites[to]
	if s == nil || len(s.idle) == 0 {
		return nil
	}
	return p.unlist(s, len(s.idle)-1)
}

func (p *pool) open(ctx context.Context, d *dialer, to endpoint) (*conn, error) {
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
	socket, err := d.dial(ctx, to)
	if err != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.forget(s)
		return nil, err
	}
	return &conn{Conn: socket, site: s, interrupt: func() { hangUp(socket) }}, nil
}

// hangUp closes the socket under any TLS, whose own Close can wait five seconds to say goodbye.
func hangUp(socket net.Conn) {
	if secured, ok := socket.(*tls.Conn); ok {
		socket = secured.NetConn()
	}
	socket.Close()
}

func (p *pool) drop(c *conn) {
	hangUp(c.Conn)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.forget(c.site)
}

func (p *pool) forget(s *site) {
	p.sockets--
	if s.open--; s.open == 0 {
		delete(p.sites, s.endpoint)
	}
}

func (p *pool) put(c *conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	c.site.idle = append(c.site.idle, c)
	c.round, c.older, c.newer = p.round, p.ring.older, &p.ring
	c.older.newer, c.newer.older = c, c
	if c.site.secure {
		p.secure++
	}
	p.evict(func(*conn) bool { return p.closed || p.secure > maxIdleSecure })
	if p.expiry == nil && !p.closed {
		p.expiry = time.AfterFunc(idleRound, p.expire)
	}
}

func (p *pool) expire() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.round++
	p.evict(func(c *conn) bool { return p.round-c.round >= idleRounds })
	if p.ring.newer != &p.ring {
		p.expiry.Reset(idleRound)
	} else {
		p.expiry = nil
	}
}

func (p *pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	p.evict(func(*conn) bool { return true })
	if p.expiry != nil {
		p.expiry.Stop()
	}
}

// evict closes the oldest idle connection while there is reason to.
func (p *pool) evict(while func(oldest *conn) bool) {
	for c := p.ring.newer; c != &p.ring && while(c); c = p.ring.newer {
		p.unlist(c.site, 0)
		hangUp(c.Conn)
		p.forget(c.site)
	}
}

// unlist takes a site's i-th idle connection out of the pool.
func (p *pool) unlist(s *site, i int) *conn {
	c := s.idle[i]
	s.idle = slices.Delete(s.idle, i, i+1)
	c.older.newer, c.newer.older = c.newer, c.older
	c.older, c.newer = nil, nil
	if s.secure {
		p.secure--
	}
	return c
}
