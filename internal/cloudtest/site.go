package cloudtest

import (
	"bytes"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
)

// NewAddr returns a random loopback address for one mock. The mock then counts as a separate host, and no other test
// takes its port while it is down. Where the system has only 127.0.0.1, NewAddr returns that.
func NewAddr() netip.Addr {
	addr := netip.AddrFrom4([4]byte{127, 1 + rand.N[byte](254), rand.N[byte](255), 1 + rand.N[byte](254)})
	if !CanListen(netip.AddrPortFrom(addr, 0)) {
		return netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	return addr
}

// CanListen reports whether this process may serve at an address, which for a low port takes privileges.
func CanListen(at netip.AddrPort) bool {
	l, err := net.Listen("tcp", at.String())
	if err != nil {
		return false
	}
	return l.Close() == nil
}

// A Site is a mock web server. It answers 404 at the paths that it has not been given, and stops when its test ends.
type Site struct {
	URL  string // without a final slash
	Addr netip.AddrPort

	t           testing.TB
	secure      bool
	server      *httptest.Server
	connections atomic.Int64

	mu       sync.Mutex
	handlers map[string]http.HandlerFunc
	hits     map[string]int
}

// TLS is an option for a site that speaks only TLS.
func TLS(s *Site) { s.secure = true }

// At is an option that gives a site its address. Port 0 is any.
func At(addr netip.AddrPort) func(*Site) { return func(s *Site) { s.Addr = addr } }

// NewSite starts a site.
func NewSite(t testing.TB, options ...func(*Site)) *Site {
	t.Helper()
	s := &Site{t: t, Addr: netip.AddrPortFrom(NewAddr(), 0), handlers: map[string]http.HandlerFunc{}, hits: map[string]int{}}
	for _, option := range options {
		option(s)
	}
	s.Up()
	t.Cleanup(s.Down)
	return s
}

// Up starts a site that is down, at the same address.
func (s *Site) Up() {
	s.t.Helper()
	listener, err := net.Listen("tcp", s.Addr.String())
	if err != nil {
		s.t.Fatalf("start a mock: %v", err)
	}
	s.server = &httptest.Server{Listener: listener, Config: &http.Server{
		Handler:  http.HandlerFunc(s.serve),
		ErrorLog: log.New(io.Discard, "", 0),
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateNew {
				s.connections.Add(1)
			}
		},
	}}
	if s.secure {
		s.server.StartTLS()
	} else {
		s.server.Start()
	}
	s.URL = s.server.URL
	s.Addr = netip.MustParseAddrPort(listener.Addr().String())
}

// Down drops the site's connections and refuses new ones.
func (s *Site) Down() {
	s.server.Config.Close()
	s.server.Close()
}

func (s *Site) serve(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	s.hits[r.URL.Path]++
	handler, ok := s.handlers[r.URL.Path]
	s.mu.Unlock()
	if !ok {
		handler = http.NotFound
	}
	handler(w, r)
}

// Handle sets the handler of a path, whatever the query, and returns its URL.
func (s *Site) Handle(path string, handler http.HandlerFunc) string {
	s.t.Helper()
	u, err := url.Parse(path)
	if err != nil {
		s.t.Fatal(err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handlers[u.Path] = handler
	return s.URL + path
}

// Serve puts a document at a path, and returns its URL.
func (s *Site) Serve(path, contentType, body string) string {
	return s.Handle(path, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		io.WriteString(w, body)
	})
}

// Redirect has a path redirect for good, and returns its URL.
func (s *Site) Redirect(path, to string) string {
	return s.Handle(path, http.RedirectHandler(to, http.StatusMovedPermanently).ServeHTTP)
}

// Hits is the number of requests for a path.
func (s *Site) Hits(path string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.hits[path]
}

// Connections is the number of connections that the site has accepted.
func (s *Site) Connections() int { return int(s.connections.Load()) }

// A Request is one that a mock received.
type Request struct {
	*http.Request
	Query url.Values
	Text  string // its body
	// What a notification or a test of consent says, in whichever protocol.
	Feed, Procedure string
}

// A Hook sees a request before its mock does, and reports whether it has dealt with it. If not, the mock answers as usual.
type Hook func(w http.ResponseWriter, r *Request) (answered bool)

// Answer is a Hook that answers with a status, a body, and the names and values of any headers.
func Answer(status int, body string, header ...string) Hook {
	return func(w http.ResponseWriter, _ *Request) bool {
		setHeader(w.Header(), header)
		w.WriteHeader(status)
		io.WriteString(w, body)
		return true
	}
}

// Header is a Hook that adds headers to the usual answer.
func Header(header ...string) Hook {
	return func(w http.ResponseWriter, _ *Request) bool {
		setHeader(w.Header(), header)
		return false
	}
}

// Endless is a Hook whose answer goes on until its caller leaves.
func Endless(w http.ResponseWriter, _ *Request) bool {
	filler := bytes.Repeat([]byte("<item/>\n"), 4096)
	for {
		if _, err := w.Write(filler); err != nil {
			return true
		}
	}
}

func setHeader(h http.Header, pairs []string) {
	for i := 0; i < len(pairs); i += 2 {
		h.Set(pairs[i], pairs[i+1])
	}
}
