package outbound

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"rsscloud/cloud"
)

// newClient may reach 127.0.0.1 alone. A name resolves to the addresses in it: "127.0.0.2_127.0.0.1.test".
func newClient(t *testing.T, cfg Config) *Client {
	if cfg.Allow == nil {
		cfg.Allow = []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}
	}
	if cfg.Lookup == nil {
		cfg.Lookup = lookUpInName
	}
	c := New(cfg)
	t.Cleanup(c.Close)
	return c
}

func lookUpInName(_ context.Context, family Family, name string) (addrs []netip.Addr, _ error) {
	for part := range strings.SplitSeq(strings.TrimSuffix(name, ".test"), "_") {
		if addr, err := netip.ParseAddr(part); err == nil && familyOf(addr) == family {
			addrs = append(addrs, addr)
		}
	}
	return addrs, nil
}

var loopback = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}

// A clock stands still until a test moves it.
type clock struct{ ahead atomic.Int64 }

var testStart = time.Now().Truncate(time.Second)

func (c *clock) now() time.Time          { return testStart.Add(time.Duration(c.ahead.Load())) }
func (c *clock) advance(d time.Duration) { c.ahead.Add(int64(d)) }

type peer struct {
	*httptest.Server
	port   string
	opened atomic.Int64
}

func newPeer(t *testing.T, ip string, handler http.HandlerFunc) *peer {
	return listenAt(t, ip+":0", handler)
}

func listenAt(t *testing.T, address string, handler http.HandlerFunc) *peer {
	l, err := net.Listen("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	p := &peer{Server: &httptest.Server{Listener: l, Config: &http.Server{Handler: handler}}}
	_, p.port, _ = net.SplitHostPort(l.Addr().String())
	p.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			p.opened.Add(1)
		}
	}
	p.Start()
	t.Cleanup(p.Close)
	return p
}

// rawPeer answers every request with the same bytes, and hangs up.
func rawPeer(t *testing.T, answer string) string {
	return newPeer(t, "127.0.0.1", func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		_, _ = io.WriteString(conn, answer)
	}).URL
}

func ok(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "ok") }

func get(t *testing.T, c *Client, url string) (Reply, error) {
	return c.Call(t.Context(), Request{Method: http.MethodGet, URL: url})
}

func fetch(t *testing.T, c *Client, url string) (string, error) {
	res, err := c.Fetch(t.Context(), url)
	if err != nil {
		return "", err
	}
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	return string(body), err
}

func wantFailure(t *testing.T, err error, cause cloud.Cause, detail string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want %s", cause)
	}
	if f := cloud.AsFailure(err); f.Cause != cause || !strings.Contains(f.Detail, detail) {
		t.Errorf("got %s %q, want %s %q", f.Cause, f.Detail, cause, detail)
	}
}

func TestGuardJudgesTheAddressDialled(t *testing.T) {
	c, barred := newClient(t, Config{}), newPeer(t, "127.0.0.2", ok)
	allowed := newPeer(t, "127.0.0.1", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, barred.URL, http.StatusFound)
	})
	for _, url := range []string{barred.URL, "http://[::ffff:127.0.0.2]:" + barred.port, "http://127.0.0.2.test:" + barred.port, allowed.URL} {
		_, err := fetch(t, c, url)
		wantFailure(t, err, cloud.CauseBlocked, "--allow-net")
	}
	// Of a name's addresses, only the allowed one is tried, and nothing listens there.
	_, err := get(t, c, "http://127.0.0.2_127.0.0.1.test:"+barred.port)
	wantFailure(t, err, cloud.CauseUnreachable, "refused")
	if n := barred.opened.Load(); n != 0 {
		t.Errorf("the barred peer saw %d connections", n)
	}
	if c.Permits(barred.URL) == nil || c.Permits(allowed.URL) != nil {
		t.Error("Permits disagrees with the guard")
	}
}

func TestLaterAddressIsTriedWhenTheFirstRefuses(t *testing.T) {
	c := newClient(t, Config{Allow: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}})
	p := newPeer(t, "127.0.0.3", ok)
	if reply, err := get(t, c, "http://127.0.0.4_127.0.0.5_127.0.0.3.test:"+p.port); err != nil || string(reply.Body) != "ok" {
		t.Errorf("got %q, %v", reply.Body, err)
	}
}

func TestRequestGoesOutAsGiven(t *testing.T) {
	body := bytes.Repeat([]byte("0123456789"), bodySlice/4)
	p := newPeer(t, "127.0.0.1", func(w http.ResponseWriter, r *http.Request) {
		got, _ := io.ReadAll(r.Body)
		user, password, _ := r.BasicAuth()
		fmt.Fprint(w, r.Method, " ", r.RequestURI, " ", user, ":", password, " ", r.Header.Get("X-A"), " ", bytes.Equal(got, body))
	})
	c := newClient(t, Config{})
	r := Request{Method: "POST", URL: "http://ann:p%40ss@127.0.0.1:" + p.port + "//a/../b%2Fc?k=a%2Bb&é= #x", Header: []Header{{"X-A", "1"}}, Body: body}
	reply, err := c.Call(t.Context(), r)
	if want := "POST //a/../b%2Fc?k=a%2Bb&%C3%A9=%20 ann:p@ss 1 true"; err != nil || string(reply.Body) != want {
		t.Errorf("got %q, %v; want %q", reply.Body, err, want)
	}
	r.Header[0].Value = "1\r\nX-B: 2"
	_, err = c.Call(t.Context(), r)
	wantFailure(t, err, cloud.CauseInternal, "control character")
}

func TestRedirectsOfCalls(t *testing.T) {
	p := newPeer(t, "127.0.0.1", func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/end" {
			fmt.Fprint(w, r.Method, " ")
			_, _ = io.Copy(w, r.Body)
			return
		}
		http.Redirect(w, r, cmp.Or(r.URL.Query().Get("to"), "/loop"), http.StatusMovedPermanently)
	})
	c := newClient(t, Config{})
	post := func(to string, follow bool) (Reply, error) {
		return c.Call(t.Context(), Request{Method: "POST", URL: p.URL + "/?to=" + to, Body: []byte("url=x"), SameHostRedirects: follow})
	}
	if reply, err := post("/end", true); err != nil || string(reply.Body) != "POST url=x" {
		t.Errorf("got %q, %v", reply.Body, err)
	}
	_, err := post("/end", false)
	wantFailure(t, err, cloud.CauseStatus, "301 Moved Permanently, a redirect which is not followed")
	_, err = post("http://127.0.0.1.test:"+p.port+"/end", true)
	wantFailure(t, err, cloud.CauseStatus, "another host")
	_, err = post("", true)
	wantFailure(t, err, cloud.CauseStatus, "more than 10 times")
}

func TestOddAnswers(t *testing.T) {
	c := newClient(t, Config{})
	for name, answer := range map[string]string{
		"HTTP/1.0":  "HTTP/1.0 200 OK\r\n\r\nok",
		"chunked":   "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\no\r\n1\r\nk\r\n0\r\n\r\n",
		"interim":   "HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok",
		"bare LF":   "HTTP/1.1 200 OK\nContent-Length: 2\n\nok",
		"long head": "HTTP/1.1 200 OK\r\nX: " + strings.Repeat("x", 30_000) + "\r\nContent-Length: 2\r\n\r\nok",
	} {
		url := rawPeer(t, answer)
		for range 2 { // the second finds its idle connection closed
			if reply, err := get(t, c, url); err != nil || string(reply.Body) != "ok" {
				t.Errorf("%s: got %q, %v", name, reply.Body, err)
			}
		}
	}
	for _, answer := range []string{
		"", "SSH-2.0-x\r\n", "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nok",
		"HTTP/1.1 200 OK\r\nX: " + strings.Repeat("x", 2*maxHead) + "\r\n\r\n",
		"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nContent-Length: 9\r\n\r\n<rss/>abc",
	} {
		_, err := fetch(t, c, rawPeer(t, answer))
		wantFailure(t, err, cloud.CauseBroken, "")
	}
	_, err := get(t, c, rawPeer(t, "HTTP/1.1 429 secret text\r\nRetry-After: 90\r\n\r\n"))
	if f := cloud.AsFailure(err); f.Status != 429 || f.RetryAfter != 90*time.Second || f.Detail != "it answered 429 Too Many Requests" {
		t.Errorf("got %+v", f)
	}
}

func TestSilenceEndsAtTheTimeoutOrWithTheContext(t *testing.T) {
	arrived := make(chan struct{}, 2)
	p := newPeer(t, "127.0.0.1", func(_ http.ResponseWriter, r *http.Request) {
		arrived <- struct{}{}
		<-r.Context().Done()
	})
	ctx, cancel := context.WithCancel(t.Context())
	go func() { <-arrived; cancel() }()
	_, err := newClient(t, Config{Timeout: time.Hour}).Call(ctx, Request{Method: http.MethodGet, URL: p.URL})
	wantFailure(t, err, cloud.CauseTimeout, "timed out")
	_, err = get(t, newClient(t, Config{Timeout: 400 * time.Millisecond}), p.URL)
	wantFailure(t, err, cloud.CauseTimeout, "timed out")
}

func TestIdleConnectionsAreReusedAndMakeWay(t *testing.T) {
	c := newClient(t, Config{Sockets: 2})
	a, b, third := newPeer(t, "127.0.0.1", ok), newPeer(t, "127.0.0.1", ok), newPeer(t, "127.0.0.1", ok)
	for _, p := range []*peer{a, b, a, third, a, b} {
		if _, err := get(t, c, p.URL); err != nil {
			t.Fatal(err)
		}
	}
	if a.opened.Load() != 1 || b.opened.Load() != 2 || c.pool.sockets != 2 {
		t.Errorf("a saw %d connections, b %d, and %d are open; want 1, 2, 2", a.opened.Load(), b.opened.Load(), c.pool.sockets)
	}
}

func TestCertificatesAreVerified(t *testing.T) {
	p := httptest.NewUnstartedServer(http.HandlerFunc(ok))
	p.Config.ErrorLog = log.New(io.Discard, "", 0)
	p.StartTLS()
	defer p.Close()
	_, err := get(t, newClient(t, Config{}), p.URL)
	wantFailure(t, err, cloud.CauseTLS, "known authority")

	roots := x509.NewCertPool()
	roots.AddCert(p.Certificate())
	c := newClient(t, Config{TLS: &tls.Config{RootCAs: roots}})
	if _, err := get(t, c, p.URL); err != nil {
		t.Error(err)
	}
	_, err = get(t, c, strings.Replace(p.URL, "127.0.0.1", "127.0.0.1.test", 1))
	wantFailure(t, err, cloud.CauseTLS, "another name")
}

func TestFetchUnpacksAndReportsCaching(t *testing.T) {
	p := newPeer(t, "127.0.0.1", func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/feed" {
			http.Redirect(w, r, "/feed", http.StatusFound)
			return
		}
		w.Header().Set("Content-Encoding", "gzip")
		w.Header().Set("Age", "7")
		w.Header().Set("Cache-Control", "public, Max-Age=5, s-maxage=60")
		zip := gzip.NewWriter(w)
		defer zip.Close()
		fmt.Fprint(zip, r.Header.Get("Cache-Control"))
	})
	c := newClient(t, Config{})
	for range 2 {
		res, err := c.Fetch(t.Context(), p.URL)
		if err != nil {
			t.Fatal(err)
		}
		body, err := io.ReadAll(res.Body)
		res.Body.Close()
		if err != nil || string(body) != "no-cache" || res.URL != p.URL+"/feed" || res.Age != 7*time.Second || res.MaxAge != time.Minute {
			t.Errorf("got %q, %v, %+v", body, err, res)
		}
	}
	if n := p.opened.Load(); n != 1 {
		t.Errorf("%d connections, want 1", n)
	}
}

func TestPollGetsA304FromServersWithQuirks(t *testing.T) {
	t.Parallel()
	for server, isCurrent := range map[string]func(http.Header) bool{
		"Express": func(h http.Header) bool {
			return h.Get("If-None-Match") != "" && !strings.Contains(h.Get("Cache-Control"), "no-cache")
		},
		"Apache": func(h http.Header) bool { return strings.Contains(h.Get("If-None-Match"), `"v1"`) },
		"Caddy":  func(h http.Header) bool { return strings.HasSuffix(h.Get("If-None-Match"), `"v1-gzip"`) },
	} {
		p := newPeer(t, "127.0.0.1", func(w http.ResponseWriter, r *http.Request) {
			if control := r.Header.Get("Cache-Control"); control != "no-cache" && control != "max-age=0" {
				t.Errorf("Cache-Control is %q, so a cache might answer for the origin", control)
			}
			w.Header().Set("ETag", `"v1-gzip"`)
			if isCurrent(r.Header) {
				w.WriteHeader(http.StatusNotModified)
			}
		})
		c := newClient(t, Config{})
		first, err := c.Poll(t.Context(), p.URL, cloud.Validators{}, 1)
		if err != nil {
			t.Fatal(err)
		}
		first.Body.Close()
		if second, err := c.Poll(t.Context(), p.URL, first.Validators, 1); err != nil || second.Status != http.StatusNotModified {
			t.Errorf("%s: got %+v, %v", server, second, err)
		}
	}
}
