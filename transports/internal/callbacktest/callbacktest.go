// Package callbacktest is a subscriber on a loopback socket, for testing senders.
package callbacktest

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"sync"
	"testing"

	"rsscloud/transports/outbound"
)

// A Request is what the subscriber received.
type Request struct {
	Method, Target, Body string
	Header               http.Header
}

// A Subscriber records its requests.
type Subscriber struct {
	URL    string
	Client *outbound.Client // allowed to reach the subscriber

	mu       sync.Mutex
	requests []Request
}

// Start runs a subscriber until the test ends.
func Start(t testing.TB, answer http.HandlerFunc) *Subscriber {
	t.Helper()
	loopback := []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}
	s := &Subscriber{Client: outbound.New(outbound.Config{Allow: loopback})}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			t.Errorf("read notification: %v", err)
		}
		s.mu.Lock()
		s.requests = append(s.requests, Request{Method: r.Method, Target: r.RequestURI, Body: string(body), Header: r.Header})
		s.mu.Unlock()
		answer(w, r)
	}))
	t.Cleanup(server.Close)
	t.Cleanup(s.Client.Close)
	s.URL = server.URL
	return s
}

// Answer always gives the same reply.
func Answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// Requests returns what has been received so far.
func (s *Subscriber) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Detail is the text of an error, or "" for none.
func Detail(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
