package server_test

import (
	"bufio"
	"context"
	"crypto/tls"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coder/websocket"

	ct "rsscloud/internal/cloudtest"
	"rsscloud/internal/server"
)

func startWithTLS(t *testing.T) (*ct.Cloud, *tls.Config) {
	files := server.TLS{Listen: []string{"127.0.0.1:0"}, CertFile: filepath.Join(t.TempDir(), "cert"), KeyFile: filepath.Join(t.TempDir(), "key")}
	trust := ct.Certify(t, files.CertFile, files.KeyFile)
	return ct.Start(t, func(cfg *server.Config) { cfg.TLS = files }), trust
}

func TestEveryAddressIsTheSameCloud(t *testing.T) {
	t.Parallel()
	c := ct.Start(t, func(cfg *server.Config) { cfg.AlsoListen = []string{"127.0.0.1:0"} })
	feed := ct.NewFeed(t)
	reader := ct.NewReader(t, ct.REST)
	ct.NewClient(t, "http://"+c.Server.Addrs[1].String()).Subscribe(reader, feed.URL)
	c.Publish(feed, "news")
	reader.Want(1)
}

func TestStreamsWorkOverTLS(t *testing.T) {
	t.Parallel()
	c, trust := startWithTLS(t)
	ctx, cancel := context.WithTimeout(t.Context(), ct.Patience)
	defer cancel()
	feed := ct.NewFeed(t)
	base := "https://" + c.Server.TLSAddrs[0].String()
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: trust, ForceAttemptHTTP2: true}}
	query := "?url=" + url.QueryEscape(feed.URL)

	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, base+"/events"+query, nil)
	events, err := client.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer events.Body.Close()
	socket, _, err := websocket.Dial(ctx, base+"/ws"+query, &websocket.DialOptions{HTTPClient: client}) //nolint:bodyclose // the socket owns it
	if err != nil {
		t.Fatal(err)
	}
	defer socket.CloseNow() //nolint:errcheck // the test is over
	c.Drain()

	// Each change wakes a stream by failing its read, which TLS must survive.
	lines := bufio.NewScanner(events.Body)
	for _, title := range []string{"one", "two", "three"} {
		c.Publish(feed, title)
		wantEvent(t, lines, feed.URL, title)
		wantMessage(ctx, t, socket, feed.URL, title)
	}
}

// wantEvent reads an event stream up to the next line that names the feed.
func wantEvent(t *testing.T, lines *bufio.Scanner, feed, title string) {
	t.Helper()
	for lines.Scan() {
		if strings.Contains(lines.Text(), feed) {
			return
		}
	}
	t.Fatalf("the events ended before post %s: %v", title, lines.Err())
}

// wantMessage reads a WebSocket up to the next message that names the feed.
func wantMessage(ctx context.Context, t *testing.T, socket *websocket.Conn, feed, title string) {
	t.Helper()
	for {
		_, message, err := socket.Read(ctx)
		if err != nil {
			t.Fatalf("the WebSocket ended before post %s: %v", title, err)
		}
		if strings.Contains(string(message), feed) {
			return
		}
	}
}

func TestRenewedCertificateIsServed(t *testing.T) {
	t.Parallel()
	c, old := startWithTLS(t)
	wantTrusted := func(when string, trust *tls.Config) {
		t.Helper()
		conn, err := tls.Dial("tcp", c.Server.TLSAddrs[0].String(), trust)
		if err != nil {
			t.Fatalf("%s: %v", when, err)
		}
		conn.Close()
	}
	wantTrusted("at the start", old)

	files := c.Config.TLS
	renewed := ct.Certify(t, files.CertFile, files.KeyFile+".new")
	wantTrusted("halfway through a renewal", old)
	ct.Contains(t, c.Log.String(), "the old one stays")
	if err := os.Rename(files.KeyFile+".new", files.KeyFile); err != nil {
		t.Fatal(err)
	}
	wantTrusted("after it", renewed)
}

// Some proxies strip the public URL's path, and others pass it on.
func TestPublicURLWithAPath(t *testing.T) {
	t.Parallel()
	const public = "https://cloud.example.org/push"
	for _, prefix := range []string{"/push", ""} {
		c := ct.Start(t, func(cfg *server.Config) { cfg.PublicURL = public })
		c.URL += prefix
		feed := ct.NewFeed(t)
		thin := ct.NewReader(t, ct.XMLRPC)
		fat := ct.NewReader(t, ct.WebSub)
		c.Subscribe(thin, feed.URL)
		c.Subscribe(fat, feed.URL)
		c.Publish(feed, "news")
		thin.Want(1)
		ct.Contains(t, strings.Join(fat.Want(1).Header.Values("Link"), ", "), "<"+public+"/websub>")
		ct.Contains(t, c.Get("").WantStatus(http.StatusOK).Body, public+"/pleaseNotify")
		ct.Contains(t, c.Get("/soap?wsdl").Body, public+"/soap")
		ct.Contains(t, c.Do(http.MethodPost, "/lists", "text/plain", feed.URL).Header.Get("Location"), public+"/lists/")
	}
}
