package stream

import (
	"bytes"
	"errors"
	"net"
	"net/http"
	"os"
	"sync"
	"time"
)

const (
	// stallTimeout ends a stream whose client has taken nothing for this long.
	stallTimeout = 5 * time.Minute
	// finalWriteTimeout is the time that a last write gets when the cloud stops.
	finalWriteTimeout = 250 * time.Millisecond
	// A stream that always has more to send still reads from its client every busyReadInterval, for busyReadTimeout.
	busyReadInterval = 100 * time.Millisecond
	busyReadTimeout  = time.Millisecond
)

// A connection is how a stream reaches its client. Where it can, it takes the socket from net/http, whose goroutines
// and buffers cost several times as much memory as the rest of a stream. One goroutine then does everything. It waits
// in a read, which tells it when the client leaves, and other goroutines wake it by moving the read's deadline.
type connection struct {
	// These are used once the socket has been taken from net/http.
	socket net.Conn
	head   []byte // the reply's status line and header, without the blank line, until they are sent

	// These are used if the reply stays with net/http, as it must with HTTP/2.
	writer     http.ResponseWriter
	clientGone <-chan struct{}
	wakeups    chan struct{}

	lastRead time.Time // when a read of the socket last returned
	received [1]byte

	mu           sync.Mutex
	woken        bool // wake has been called since the last wait returned
	waiting      bool // a wait is blocked in a read, which wake must interrupt
	shuttingDown bool
}

// hijack takes over the request's socket, and reports whether it could. If it can't, it uses the ResponseWriter.
func (c *connection) hijack(w http.ResponseWriter, r *http.Request) bool {
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		c.useResponseWriter(w, r)
		return false
	}
	// The body is not chunked, but runs until the connection closes, so that encoded events can be written unchanged.
	head := bytes.NewBufferString("HTTP/1.1 200 OK\r\nConnection: close\r\nDate: " + time.Now().UTC().Format(http.TimeFormat) + "\r\n")
	_ = w.Header().Write(head) // a Buffer never fails
	c.head = head.Bytes()
	c.useSocket(conn)
	return true
}

func (c *connection) useSocket(conn net.Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.socket = conn
	c.lastRead = time.Now()
}

func (c *connection) useResponseWriter(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.writer = w
	c.clientGone = r.Context().Done()
	c.wakeups = make(chan struct{}, 1)
}

// sendHead sends the status line and header of an endless reply.
func (c *connection) sendHead() error {
	head := c.head
	c.head = nil
	if head != nil {
		head = append(head, "\r\n"...)
	}
	return c.write(head)
}

func (c *connection) write(p []byte) error {
	c.mu.Lock()
	if c.shuttingDown {
		c.setWriteTimeout(finalWriteTimeout)
	} else {
		c.setWriteTimeout(stallTimeout)
	}
	c.mu.Unlock()
	if c.socket != nil {
		_, err := c.socket.Write(p)
		return err
	}
	if _, err := c.writer.Write(p); err != nil {
		return err
	}
	return http.NewResponseController(c.writer).Flush()
}

// setWriteTimeout is called with mu held. It ignores errors: they mean a closed connection, which the write reports.
func (c *connection) setWriteTimeout(d time.Duration) {
	if c.socket != nil {
		_ = c.socket.SetWriteDeadline(time.Now().Add(d))
	} else if c.writer != nil {
		_ = http.NewResponseController(c.writer).SetWriteDeadline(time.Now().Add(d))
	}
}

// wake ends the present wait, or else the next. It never blocks.
func (c *connection) wake() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.wakeLocked()
}

func (c *connection) wakeLocked() {
	c.woken = true
	if c.socket == nil {
		select {
		case c.wakeups <- struct{}{}:
		default:
		}
	} else if c.waiting {
		c.interruptRead()
	}
}

// interruptRead makes a blocked read of the socket return, by moving its deadline into the past.
func (c *connection) interruptRead() {
	_ = c.socket.SetReadDeadline(time.Unix(1, 0))
}

// shutDown cuts short whatever the connection is blocked in, and makes every wait fail.
func (c *connection) shutDown() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.shuttingDown = true
	c.setWriteTimeout(finalWriteTimeout)
	c.wakeLocked()
	if c.socket != nil {
		c.interruptRead()
	}
}

// wait returns when the connection is woken, at the deadline, or with the first byte that the client sends. It fails if
// the client has left, and returns errStopping after shutDown.
func (c *connection) wait(deadline time.Time) (received []byte, err error) {
	if c.socket != nil {
		received, err = c.waitOnSocket(deadline)
	} else {
		err = c.waitOnChannels(deadline)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.woken = false
	c.waiting = false
	if c.shuttingDown {
		return nil, errStopping
	}
	return received, err
}

func (c *connection) waitOnSocket(deadline time.Time) ([]byte, error) {
	now := time.Now()
	c.mu.Lock()
	if c.woken && now.Sub(c.lastRead) < busyReadInterval {
		c.mu.Unlock()
		return nil, nil
	}
	c.waiting = !c.woken
	if c.woken || c.shuttingDown {
		deadline = now.Add(busyReadTimeout)
	}
	_ = c.socket.SetReadDeadline(deadline)
	c.mu.Unlock()
	n, err := c.socket.Read(c.received[:])
	c.lastRead = time.Now()
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = nil
	}
	return c.received[:n], err
}

func (c *connection) waitOnChannels(deadline time.Time) error {
	c.mu.Lock()
	ready := c.woken || c.shuttingDown
	c.mu.Unlock()
	if ready {
		return nil
	}
	timer := time.NewTimer(time.Until(deadline))
	defer timer.Stop()
	select {
	case <-c.clientGone:
		return net.ErrClosed
	case <-c.wakeups:
	case <-timer.C:
	}
	return nil
}

// limitRead bounds the time for reading the rest of a message that the client has begun.
func (c *connection) setReadTimeout(d time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.shuttingDown {
		d = 0
	}
	_ = c.socket.SetReadDeadline(time.Now().Add(d))
}

func (c *connection) close() {
	if c.socket != nil {
		c.socket.Close()
	}
}
