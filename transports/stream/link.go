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
	// stallLimit ends a stream whose client has taken nothing for this long.
	stallLimit = 5 * time.Minute
	// farewell is the time that a last write gets when the cloud stops.
	farewell = 250 * time.Millisecond
	// A stream that always has more to send still listens to its client this often, for a moment.
	listenEvery, listenFor = 100 * time.Millisecond, time.Millisecond
)

// A link is a stream's connection. Where it can, it takes the socket from net/http, whose goroutines and buffers
// cost several times the rest of a stream. One goroutine then does everything: it waits in a read, which tells it
// when the client leaves, and is woken by having its deadline brought forward.
type link struct {
	// Either conn is set, or the reply stays in net/http's hands, as it must with HTTP/2.
	conn   net.Conn
	head   []byte // the reply's status line and header, without the blank line, until they are sent
	writer http.ResponseWriter
	left   <-chan struct{}
	rung   chan struct{}

	listened time.Time
	said     [1]byte

	mu                        sync.Mutex
	woken, waiting, hangingUp bool
}

// detach takes over the request's socket, and reports whether it could. If not, it is the same as attach.
func (l *link) detach(w http.ResponseWriter, r *http.Request) bool {
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		l.attach(w, r)
		return false
	}
	// The body runs until the connection closes, so that what is encoded once is written as it is.
	head := bytes.NewBufferString("HTTP/1.1 200 OK\r\nConnection: close\r\nDate: " + time.Now().UTC().Format(http.TimeFormat) + "\r\n")
	_ = w.Header().Write(head) // a Buffer never fails
	l.head = head.Bytes()
	l.adopt(conn)
	return true
}

func (l *link) adopt(conn net.Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.conn, l.listened = conn, time.Now()
}

func (l *link) attach(w http.ResponseWriter, r *http.Request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.writer, l.left, l.rung = w, r.Context().Done(), make(chan struct{}, 1)
}

// begin sends the head of an endless reply.
func (l *link) begin() error {
	head := l.head
	if l.head = nil; head != nil {
		head = append(head, "\r\n"...)
	}
	return l.write(head)
}

func (l *link) write(p []byte) error {
	l.mu.Lock()
	if l.hangingUp {
		l.limitWrite(farewell)
	} else {
		l.limitWrite(stallLimit)
	}
	l.mu.Unlock()
	if l.conn != nil {
		_, err := l.conn.Write(p)
		return err
	}
	if _, err := l.writer.Write(p); err != nil {
		return err
	}
	return http.NewResponseController(l.writer).Flush()
}

// limitWrite is called with mu held. It fails only on a closed connection, as the write then will.
func (l *link) limitWrite(d time.Duration) {
	if l.conn != nil {
		_ = l.conn.SetWriteDeadline(time.Now().Add(d))
	} else if l.writer != nil {
		_ = http.NewResponseController(l.writer).SetWriteDeadline(time.Now().Add(d))
	}
}

// wake ends the present wait, or else the next. It never blocks.
func (l *link) wake() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ring()
}

func (l *link) ring() {
	l.woken = true
	if l.conn == nil {
		select {
		case l.rung <- struct{}{}:
		default:
		}
	} else if l.waiting {
		_ = l.conn.SetReadDeadline(time.Unix(1, 0))
	}
}

// hangUp cuts short whatever the link is blocked in, and makes every wait fail.
func (l *link) hangUp() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.hangingUp = true
	l.limitWrite(farewell)
	if l.ring(); l.conn != nil {
		_ = l.conn.SetReadDeadline(time.Unix(1, 0))
	}
}

// wait returns when the link is woken, at the deadline, or with the first byte that the client sends. It fails if
// the client has left, and with errStopping.
func (l *link) wait(deadline time.Time) (said []byte, err error) {
	if l.conn != nil {
		said, err = l.listen(deadline)
	} else {
		err = l.rest(deadline)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.woken, l.waiting = false, false; l.hangingUp {
		return nil, errStopping
	}
	return said, err
}

func (l *link) listen(deadline time.Time) ([]byte, error) {
	now := time.Now()
	l.mu.Lock()
	if l.woken && now.Sub(l.listened) < listenEvery {
		l.mu.Unlock()
		return nil, nil
	}
	if l.waiting = !l.woken; l.woken || l.hangingUp {
		deadline = now.Add(listenFor)
	}
	_ = l.conn.SetReadDeadline(deadline)
	l.mu.Unlock()
	n, err := l.conn.Read(l.said[:])
	if l.listened = time.Now(); errors.Is(err, os.ErrDeadlineExceeded) {
		err = nil
	}
	return l.said[:n], err
}

func (l *link) rest(deadline time.Time) error {
	l.mu.Lock()
	ready := l.woken || l.hangingUp
	l.mu.Unlock()
	if ready {
		return nil
	}
	timer := time.NewTimer(time.Until(deadline))
	defer timer.Stop()
	select {
	case <-l.left:
		return net.ErrClosed
	case <-l.rung:
	case <-timer.C:
	}
	return nil
}

// limitRead bounds the reading of the rest of what the client has begun to say.
func (l *link) limitRead(d time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.hangingUp {
		d = 0
	}
	_ = l.conn.SetReadDeadline(time.Now().Add(d))
}

func (l *link) close() {
	if l.conn != nil {
		l.conn.Close()
	}
}
