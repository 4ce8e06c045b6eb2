package outbound

import (
	"container/list"
	"context"
	"crypto/tls"
	"net"
	"slices"
	"sync"
	"time"
)

const (
	// idleLife is shorter than the time for which NATs and load balancers remember a silent connection.
	idleLife = 30 * time.Second
	// An idle TLS connection holds tens of kilobytes of buffers, and a plain one none.
	maxIdleSecure = 512
)

type conn struct {
	net.Conn
	to        endpoint
	interrupt func() // ends the read or write in progress
	idleSince time.Time
	place     *list.Element // in pool.byAge, while idle
}

// A pool keeps idle connections for as long as the sockets are not needed for others.
type pool struct {
	mu      sync.Mutex
	sockets int // open or being opened
	limit   int
	secure  int                  // idle TLS connections
	idle    map[endpoint][]*conn // oldest first
	byAge   list.List            // all idle connections, oldest first
	expiry  *time.Timer          // set while any is idle
	closed  bool
}

func newPool(limit int) *pool { return &pool{limit: limit, idle: map[endpoint][]*conn{}} }

// take returns the connection to the endpoint that was used last, or nil.
func (p *pool) take(to endpoint) *conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	idle := p.idle[to]
	if len(idle) == 0 {
		return nil
	}
	c := idle[len(idle)-1]
	p.unlist(c, len(idle)-1)
	return c
}

func (p *pool) open(ctx context.Context, d *dialer, to endpoint) (*conn, error) {
	p.mu.Lock()
	p.sockets++
	p.evict(func(*conn) bool { return p.sockets > p.limit })
	p.mu.Unlock()
	socket, err := d.dial(ctx, to)
	if err != nil {
		p.forget()
		return nil, err
	}
	return &conn{Conn: socket, to: to, interrupt: func() { hangUp(socket) }}, nil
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
	p.forget()
}

func (p *pool) forget() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.sockets--
}

func (p *pool) put(c *conn) {
	c.idleSince = time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle[c.to] = append(p.idle[c.to], c)
	c.place = p.byAge.PushBack(c)
	if c.to.secure {
		p.secure++
	}
	p.evict(func(*conn) bool { return p.closed || p.secure > maxIdleSecure })
	if p.expiry == nil && !p.closed {
		p.expiry = time.AfterFunc(idleLife/4, p.expire)
	}
}

func (p *pool) expire() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.evict(func(c *conn) bool { return time.Since(c.idleSince) > idleLife*3/4 })
	if p.byAge.Len() > 0 {
		p.expiry.Reset(idleLife / 4)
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
	for e := p.byAge.Front(); e != nil && while(e.Value.(*conn)); e = p.byAge.Front() {
		c := e.Value.(*conn)
		p.unlist(c, 0)
		hangUp(c.Conn)
		p.sockets--
	}
}

// unlist takes c, the i-th idle connection of its endpoint, out of the pool.
func (p *pool) unlist(c *conn, i int) {
	if rest := slices.Delete(p.idle[c.to], i, i+1); len(rest) > 0 {
		p.idle[c.to] = rest
	} else {
		delete(p.idle, c.to)
	}
	p.byAge.Remove(c.place)
	if c.to.secure {
		p.secure--
	}
}
