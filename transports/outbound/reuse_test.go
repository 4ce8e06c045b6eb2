package outbound

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"runtime"
	"sync"
	"testing"
	"time"

	"rsscloud/cloud"
)

// A scriptedPeer lets a test act on each connection after its first answer. Every answer's body is "ok".
type scriptedPeer struct {
	url      string
	answered chan net.Conn
}

func newScriptedPeer(t *testing.T, secure *tls.Config) *scriptedPeer {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	p := &scriptedPeer{url: "http://" + siteName + ":" + port, answered: make(chan net.Conn, 8)}
	if secure != nil {
		listener = tls.NewListener(listener, secure)
		p.url = "https://" + siteName + ":" + port
	}
	var serving sync.WaitGroup
	t.Cleanup(func() {
		listener.Close()
		serving.Wait()
		close(p.answered)
		for conn := range p.answered {
			conn.Close()
		}
	})
	serving.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			_, _ = http.ReadRequest(bufio.NewReader(conn))
			fmt.Fprint(conn, "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok")
			p.answered <- conn
		}
	})
	return p
}

func TestSpoiledConnectionIsReplaced(t *testing.T) {
	send := func(text string) func(net.Conn) { return func(c net.Conn) { _, _ = io.WriteString(c, text) } }
	halfClose := func(c net.Conn) {
		if secured, ok := c.(*tls.Conn); ok {
			c = secured.NetConn()
		}
		_ = c.(*net.TCPConn).CloseWrite()
	}
	const answer = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n"
	tests := map[string]struct{ whileIdle, afterRequest func(net.Conn) }{
		"closed while idle":            {whileIdle: func(c net.Conn) { c.Close() }},
		"half-closed while idle":       {whileIdle: halfClose},
		"line end while idle":          {whileIdle: send("\r\n")},
		"second answer while idle":     {whileIdle: send(answer + "no")},
		"half-closed at the request":   {afterRequest: halfClose},
		"line end before the answer":   {afterRequest: send("\r\n" + answer + "ok")},
		"rest of the last body":        {afterRequest: send("</rss>\n" + answer + "no")},
		"408 that crossed the request": {afterRequest: send("HTTP/1.1 408 Request Timeout\r\n\r\n")},
	}
	root := newRoot(t, year)
	trust, _ := root.trust()
	secure := &tls.Config{Certificates: []tls.Certificate{*root.issue(t, siteName, year).chain()}}
	for name, test := range tests {
		for scheme, server := range map[string]*tls.Config{"http": nil, "https": secure} {
			t.Run(name+" "+scheme, func(t *testing.T) {
				c, p := newClient(t, Config{TLS: trust}), newScriptedPeer(t, server)
				wantBody(t, c, p.url, "ok")
				conn := <-p.answered
				defer conn.Close()
				if test.whileIdle != nil {
					test.whileIdle(conn)
					// Another request has the runtime poll the network, which uses up its notice of the change.
					wantBody(t, c, newPeer(t, "127.0.0.1", ok).URL, "ok")
				} else {
					go func() {
						_, _ = http.ReadRequest(bufio.NewReader(conn))
						test.afterRequest(conn)
					}()
				}
				wantBody(t, c, p.url, "ok")
			})
		}
	}
}

func TestIdleTLSConnectionsAreBoundedByTheirMemory(t *testing.T) {
	root := newRoot(t, year)
	trust, _ := root.trust()
	secure := &tls.Config{Certificates: []tls.Certificate{*root.issue(t, siteName, year).chain()}}
	c := newClient(t, Config{TLS: trust, Timeout: time.Minute})
	c.pool.others.maxBytes = 3*tlsBytes + tlsBytes/2
	for range 5 {
		wantBody(t, c, newScriptedPeer(t, secure).url, "ok")
	}
	c.pool.mu.Lock()
	defer c.pool.mu.Unlock()
	if c.pool.sockets != 3 {
		t.Errorf("%d connections are kept, want 3", c.pool.sockets)
	}
}

func TestPollsOfOneHostShareATLSConnection(t *testing.T) {
	arrived, answer := make(chan struct{}, 2), make(chan struct{})
	url, trust, opened := newHTTP2Peer(t, func(http.ResponseWriter, *http.Request) {
		arrived <- struct{}{}
		<-answer
	}, func(*http.Server) {})
	c := newClient(t, Config{TLS: trust})
	var polls sync.WaitGroup
	poll := func() {
		res, err := c.Poll(t.Context(), url, cloud.Validators{}, 1)
		if err != nil {
			t.Error(err)
			return
		}
		res.Body.Close()
	}
	polls.Go(poll)
	<-arrived
	polls.Go(poll)
	for len(arrived) == 0 && !c.pool.hasWaiter() {
		runtime.Gosched()
	}
	close(answer)
	polls.Wait()
	if n := opened.Load(); n != 1 {
		t.Errorf("two polls took %d connections, want 1", n)
	}
}

func (p *pool) hasWaiter() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.sites {
		if s.released != nil {
			return true
		}
	}
	return false
}

func TestEveryBackgroundHandshakeGetsItsTurn(t *testing.T) {
	root := newRoot(t, year)
	trust, _ := root.trust()
	p := newSecurePeer(t, &tls.Config{}, root.issue(t, siteName, year).chain())
	c := newClient(t, Config{TLS: trust, Timeout: time.Minute})
	var calls sync.WaitGroup
	for range 50 {
		calls.Go(func() {
			if _, err := c.Call(t.Context(), Request{Method: http.MethodPost, URL: p.url(siteName), Background: true}); err != nil {
				t.Error(err)
			}
		})
	}
	calls.Wait()

	// While the queue stands still, other requests go on.
	c.dialer.queue.turn <- struct{}{}
	defer func() { <-c.dialer.queue.turn }()
	if _, err := get(t, c, p.url(siteName)); err != nil {
		t.Error(err)
	}
}
