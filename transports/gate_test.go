package transports

import (
	"bufio"
	"bytes"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"rsscloud/transports/internal/inbound"
)

func prefixes(s string) []netip.Prefix { return []netip.Prefix{netip.MustParsePrefix(s)} }

func TestCallersAddress(t *testing.T) {
	for _, c := range []struct {
		peer      string
		forwarded []string
		want      string
		proxied   bool
	}{
		{"192.0.2.7:1", nil, "192.0.2.7", false},
		{"[::ffff:192.0.2.7]:1", nil, "192.0.2.7", false},
		{"[fe80::1%eth0]:1", nil, "fe80::1", false},
		{"192.0.2.7:1", []string{"10.0.0.2"}, "192.0.2.7", true},
		{"10.0.0.1:1", nil, "10.0.0.1", false},
		{"10.0.0.1:1", []string{"203.0.113.9, ::ffff:192.0.2.7", " 10.0.0.2,"}, "192.0.2.7", false},
		{"10.0.0.1:1", []string{"[2001:db8::1]:443"}, "2001:db8::1", false},
		{"10.0.0.1:1", []string{"10.0.0.3"}, "10.0.0.3", false},
		{"10.0.0.1:1", []string{"10.0.0.3, unknown"}, "invalid IP", false},
	} {
		r := &http.Request{RemoteAddr: c.peer, Header: http.Header{"X-Forwarded-For": c.forwarded}}
		got := identify(r, prefixes("10.0.0.0/8"), prefixes("10.0.0.0/8"))
		if got.Addr.String() != c.want || got.Proxied != c.proxied || got.Unlimited != strings.HasPrefix(c.want, "10.") {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}

func guarded(g *gate, serve inbound.Serve) http.Handler {
	return g.guard(route{paths: []string{"/x"}, post: serve, refuse: inbound.RefuseText})
}

func post(h http.Handler, from, path string, body io.Reader) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	r := httptest.NewRequest(http.MethodPost, path, body)
	r.RemoteAddr = from
	h.ServeHTTP(w, r)
	return w
}

func accept(http.ResponseWriter, inbound.Call) error { return nil }

func TestRateIsLimitedForEachNetwork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		h := guarded(newGate(Config{Unlimited: prefixes("2001:db8::99/128"), Log: slog.New(slog.NewTextHandler(&log, nil))}), accept)
		for range callBurst {
			post(h, "[2001:db8::1]:1", "/x", nil)
		}
		w := post(h, "[2001:db8::2]:1", "/x", nil)
		if w.Code != http.StatusTooManyRequests || w.Header().Get("Retry-After") != "1" || !strings.Contains(w.Body.String(), "--unlimited") {
			t.Errorf("the same /64 got %d %q", w.Code, w.Body)
		}
		for _, other := range []string{"[2001:db8:1::1]:1", "[2001:db8::99]:1"} {
			if w := post(h, other, "/x", nil); w.Code != http.StatusOK {
				t.Errorf("%s got %d", other, w.Code)
			}
		}
		time.Sleep(time.Second / callsPerSecond)
		if w := post(h, "[2001:db8::2]:1", "/x", nil); w.Code != http.StatusOK {
			t.Errorf("after a pause, got %d", w.Code)
		}
		if strings.Count(log.String(), "\n") != 1 || !strings.Contains(log.String(), "2001:db8::2") {
			t.Errorf("the log is %q, want the one refusal", log.String())
		}
	})
}

func TestOverloadIsShedAndNoCallerTakesEveryPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		g := newGate(Config{Unlimited: prefixes("10.0.0.0/8"), Log: slog.New(slog.DiscardHandler)})
		slow := guarded(g, func(http.ResponseWriter, inbound.Call) error {
			<-release
			return nil
		})
		expect := func(from string, want int) {
			t.Helper()
			synctest.Wait()
			w := post(guarded(g, accept), from, "/x", nil)
			hasRetryAfter := w.Header().Get("Retry-After") != ""
			wantRetryAfter := want != http.StatusOK
			if w.Code != want || hasRetryAfter != wantRetryAfter {
				t.Errorf("%s got %d %q, want %d", from, w.Code, w.Body, want)
			}
		}
		occupy := func(from string) {
			for range maxInProgress / 2 {
				go post(slow, from, "/x", nil)
			}
		}
		occupy("192.0.2.7:1")
		expect("192.0.2.7:1", 503)
		expect("192.0.2.8:1", 200)
		occupy("10.0.0.1:1")
		expect("192.0.2.8:1", 503)
		close(release)
		expect("192.0.2.7:1", 200)
	})
}

func TestBodyLimit(t *testing.T) {
	h := guarded(newGate(Config{Log: slog.New(slog.DiscardHandler)}), accept)
	for size, want := range map[int]int{maxBody: 200, maxBody + 1: 413} {
		body := make([]byte, size)
		declared := post(h, "192.0.2.7:1", "/x", bytes.NewReader(body))
		chunked := post(h, "192.0.2.7:1", "/x", io.NopCloser(bytes.NewReader(body)))
		if declared.Code != want || chunked.Code != want {
			t.Errorf("%d bytes: got %d when declared and %d when chunked", size, declared.Code, chunked.Code)
		}
	}
}

func TestUnfinishedLargeBodiesKeepOutOnlyTheirKind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := guarded(newGate(Config{Log: slog.New(slog.DiscardHandler)}), accept)
		large := func() io.Reader { return bytes.NewReader(make([]byte, smallBody+1)) }
		var ends []io.Closer
		for range maxLargeBodies {
			rest, end := io.Pipe()
			ends = append(ends, end)
			go post(h, "192.0.2.7:1", "/x", io.MultiReader(large(), rest))
		}
		synctest.Wait()
		small := post(h, "192.0.2.7:1", "/x", strings.NewReader("url=x"))
		during := post(h, "192.0.2.7:1", "/x", large())
		for _, end := range ends {
			_ = end.Close()
		}
		synctest.Wait()
		after := post(h, "192.0.2.7:1", "/x", large())
		if small.Code != 200 || during.Code != 503 || after.Code != 200 {
			t.Errorf("a small call got %d; a large one got %d, and afterwards %d", small.Code, during.Code, after.Code)
		}
	})
}

func TestBodyDeadlineEndsWithTheBody(t *testing.T) {
	g := newGate(Config{Log: slog.New(slog.DiscardHandler)})
	g.bodies.timeout = 200 * time.Millisecond
	started := make(chan struct{})
	trickled := make(chan struct{})
	server := httptest.NewServer(guarded(g, func(_ http.ResponseWriter, call inbound.Call) error {
		close(started)
		<-trickled
		return call.Request.Context().Err()
	}))
	defer server.Close()
	// send declares a body of five bytes, sends body, and returns a function that waits for the reply's status.
	send := func(body string) func() int {
		conn, err := net.Dial("tcp", server.Listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = conn.Close() })
		_, _ = io.WriteString(conn, "POST /x HTTP/1.1\r\nHost: x\r\nContent-Length: 5\r\n\r\n"+body)
		return func() int {
			res, err := http.ReadResponse(bufio.NewReader(conn), nil)
			if err != nil {
				return 0
			}
			defer res.Body.Close()
			return res.StatusCode
		}
	}
	awaitWhole := send("whole")
	<-started
	awaitPartial := send("pa")
	status := awaitPartial()
	close(trickled)
	wholeStatus := awaitWhole()
	if status != http.StatusRequestTimeout || wholeStatus != http.StatusOK {
		t.Errorf("half a body got %d; a whole one, whose call outlasted the deadline, got %d", status, wholeStatus)
	}
}
