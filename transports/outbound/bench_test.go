package outbound

import (
	"bytes"
	"crypto/tls"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"
)

// BenchmarkFetch compares this package with net/http's Transport. The server is in the same process, so its time is in
// every figure, and only the differences count. Neither client verifies a chain more than once.
func BenchmarkFetch(b *testing.B) {
	feed := bytes.Repeat([]byte("x"), 30_000)
	serve := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "30000")
		_, _ = w.Write(feed)
	})
	plain := httptest.NewServer(serve)
	defer plain.Close()
	secure := httptest.NewUnstartedServer(serve)
	secure.EnableHTTP2 = true
	secure.TLS = &tls.Config{NextProtos: http2AndOne, SessionTicketsDisabled: true}
	root := newRoot(b, year)
	secure.TLS.Certificates = []tls.Certificate{*root.issue(b, siteName, year).chain()}
	secure.StartTLS()
	defer secure.Close()
	trust, _ := root.trust()
	secureURL := "https://" + siteName + secure.URL[len("https://127.0.0.1"):]

	own := func(url string, cold bool) func(*testing.B) {
		return func(b *testing.B) {
			c := New(Config{Allow: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}, TLS: trust, Lookup: lookUpInName})
			defer c.Close()
			if cold {
				c.pool.close()
			}
			for b.Loop() {
				res, err := c.Fetch(b.Context(), url)
				if err != nil {
					b.Fatal(err)
				}
				_, _ = io.Copy(io.Discard, res.Body)
				res.Body.Close()
			}
		}
	}
	standard := func(url string, cold bool) func(*testing.B) {
		return func(b *testing.B) {
			transport := &http.Transport{ForceAttemptHTTP2: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
			defer transport.CloseIdleConnections()
			client := &http.Client{Transport: transport}
			for b.Loop() {
				req, _ := http.NewRequestWithContext(b.Context(), http.MethodGet, url, nil)
				for _, h := range fetchHeader {
					req.Header.Set(h.Name, h.Value)
				}
				res, err := client.Do(req)
				if err != nil {
					b.Fatal(err)
				}
				_, _ = io.Copy(io.Discard, res.Body)
				res.Body.Close()
				if cold {
					transport.CloseIdleConnections()
				}
			}
		}
	}
	b.Run("warm HTTP/own", own(plain.URL, false))
	b.Run("warm HTTP/Transport", standard(plain.URL, false))
	b.Run("warm HTTPS/own", own(secureURL, false))
	b.Run("warm HTTPS/Transport", standard(secure.URL, false))
	b.Run("cold HTTPS/own", own(secureURL, true))
	b.Run("cold HTTPS/Transport", standard(secure.URL, true))
}
