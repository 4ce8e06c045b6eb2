//go:build trials && linux

package trials

import (
	"bytes"
	"context"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
)

// committed is PostgreSQL's CommandComplete message for a COMMIT.
const committed = "C\x00\x00\x00\x0bCOMMIT\x00"

// A dbProxy carries the connections between one node and the database, and can make them fail.
type dbProxy struct {
	url string // of the database, through the proxy

	silence sync.RWMutex // locked while nothing passes; what was sent meanwhile arrives afterwards
	// So many of the next commits happen, but their answers are lost: the connection is cut, or it stays open and
	// says nothing more, as when a firewall has forgotten it.
	cuts, mutes atomic.Int64
}

func newDBProxy(tb testing.TB, data string) *dbProxy {
	u, err := url.Parse(data)
	must(tb, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(tb, err)
	tb.Cleanup(func() { listener.Close() })
	database := u.Host
	u.Host = listener.Addr().String()
	l := &dbProxy{url: u.String()}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go l.carry(tb.Context(), conn, database)
		}
	}()
	return l
}

func (l *dbProxy) carry(ctx context.Context, node net.Conn, address string) {
	defer node.Close()
	database, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer database.Close()
	go func() {
		l.pass(node, database, func([]byte) bool { return true })
		database.Close()
	}()
	l.pass(database, node, func(answer []byte) bool {
		switch {
		case !bytes.Contains(answer, []byte(committed)):
			return true
		case takeOne(&l.mutes):
			<-ctx.Done()
			return false
		}
		return !takeOne(&l.cuts)
	})
}

// pass copies until either side ends, or lets refuses what has come.
func (l *dbProxy) pass(from, to net.Conn, lets func([]byte) bool) {
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		l.silence.RLock()
		l.silence.RUnlock() //nolint:staticcheck // it only waits
		if err != nil || !lets(buffer[:n]) {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}

func takeOne(n *atomic.Int64) bool {
	left := n.Load()
	return left > 0 && n.CompareAndSwap(left, left-1)
}
