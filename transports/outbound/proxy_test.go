package outbound

import (
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"rsscloud/cloud"
)

// tunnels is an HTTP proxy for the login u:p. It reports the target of each tunnel that it is asked for.
func tunnels(targets chan<- string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Proxy-Authorization") != basicAuth(url.UserPassword("u", "p")) {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		targets <- r.Method + " " + r.Host
		server, err := net.Dial("tcp", r.Host)
		if err != nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		defer server.Close()
		client, _, _ := http.NewResponseController(w).Hijack()
		defer client.Close()
		_, _ = io.WriteString(client, "HTTP/1.1 200 Connection established\r\n\r\n")
		go func() {
			_, _ = io.Copy(server, client)
			server.Close()
		}()
		_, _ = io.Copy(client, server)
	}
}

func proxyAt(t *testing.T, rawURL, login string) *Proxy {
	p := new(Proxy)
	if err := p.UnmarshalText([]byte(strings.Replace(rawURL, "//", "//"+login, 1))); err != nil {
		t.Fatal(err)
	}
	return p
}

func TestProxyIsAskedForTunnelsToAddressesThatTheGuardAllows(t *testing.T) {
	targets := make(chan string, 10)
	secureProxy := httptest.NewTLSServer(tunnels(targets))
	defer secureProxy.Close()
	root := newRoot(t, year)
	trust, _ := root.trust()
	trust.RootCAs.AddCert(secureProxy.Certificate())
	plain, barred := newPeer(t, "127.0.0.1", ok), newPeer(t, "127.0.0.2", ok)
	secure := newSecurePeer(t, &tls.Config{SessionTicketsDisabled: true}, root.issue(t, siteName, year).chain())

	// The plain proxy is at an address that the guard would refuse for a feed.
	for _, proxyURL := range []string{newPeer(t, "127.0.0.3", tunnels(targets)).URL, secureProxy.URL} {
		c := newClient(t, Config{TLS: trust, Proxy: proxyAt(t, proxyURL, "u:p@")})
		for _, url := range []string{barred.URL, "http://127.0.0.2.test:" + barred.port} {
			_, err := fetch(t, c, url)
			wantFailure(t, err, cloud.CauseBlocked, "--allow-net")
		}
		wantBody(t, c, "http://"+siteName+":"+plain.port, "ok")
		wantBody(t, c, "http://"+siteName+":"+plain.port, "ok") // through the same tunnel
		wantBody(t, c, secure.url(siteName), "resumed=false")
		for _, port := range []string{plain.port, secure.port} {
			if got, want := <-targets, "CONNECT 127.0.0.1:"+port; got != want {
				t.Errorf("the proxy got %q, want %q", got, want)
			}
		}
	}
}

func TestProxysFailuresNameIt(t *testing.T) {
	proxy, gone := newPeer(t, "127.0.0.1", tunnels(make(chan string, 1))), newPeer(t, "127.0.0.1", ok)
	gone.Close()
	_, err := fetch(t, newClient(t, Config{Proxy: proxyAt(t, proxy.URL, "u:p@")}), gone.URL)
	wantFailure(t, err, cloud.CauseUnreachable, "proxy answered 502 Bad Gateway")
	_, err = fetch(t, newClient(t, Config{Proxy: proxyAt(t, proxy.URL, "")}), gone.URL)
	wantFailure(t, err, cloud.CauseInternal, "proxy wants a login")
	_, err = fetch(t, newClient(t, Config{Proxy: proxyAt(t, gone.URL, "")}), proxy.URL)
	wantFailure(t, err, cloud.CauseInternal, "proxy could not be reached")
	if n := proxy.opened.Load(); n != 2 {
		t.Errorf("%d connections, want 2: none may go around a proxy that is down", n)
	}
}
