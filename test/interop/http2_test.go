//go:build interop

package interop

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"path/filepath"
	"testing"

	ct "rsscloud/internal/cloudtest"
)

// startHTTP2Server starts Node in dir as a server that speaks only HTTP/2, and a cloud that trusts its certificate.
func startHTTP2Server(t *testing.T, dir string) (server, *ct.Client) {
	t.Helper()
	cert := filepath.Join(dir, "cert.pem")
	ct.Certify(t, cert, filepath.Join(dir, "key.pem"))
	node := start(t, dir, "node", script(t, "http2_server.js"))
	nodeURL := node.await(`listening at (\S+)\n`)[1]

	address := freeAddress(t)
	start(t, dir, "env", "SSL_CERT_FILE="+cert, binary, "serve", "--listen", address, "--local").await("listening")
	return server{node, nodeURL}, ct.NewClient(t, "http://"+address)
}

func TestFeedThatSpeaksOnlyHTTP2(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	post := func(title string) { writeFile(t, filepath.Join(dir, "rss.xml"), ct.RSS(ct.Item(title, title))) }
	post("first")
	node, c := startHTTP2Server(t, dir)
	feedURL := node.url + "/rss.xml"
	reader := ct.NewReader(t, ct.REST)
	c.Subscribe(reader, feedURL)

	for i, title := range []string{"second", "third"} {
		post(title)
		c.Ping(ct.REST, feedURL).WantOK()
		reader.Await(i + 1)
		ct.Contains(t, c.Get("/copy", "url", feedURL).WantOK().Body, title)
	}
}

func TestWebSubCallbackThatSpeaksOnlyHTTP2(t *testing.T) {
	t.Parallel()
	const secret = "shared with the hub"
	node, c := startHTTP2Server(t, t.TempDir())
	feed := ct.NewFeed(t)
	c.Post("/websub", "hub.mode", "subscribe", "hub.topic", feed.URL, "hub.callback", node.url+"/callback", "hub.secret", secret).
		WantStatus(http.StatusAccepted)
	node.await("verified ")
	// The cloud has a copy once the topic is wanted and has been read.
	eventually(t, "the subscription to be stored", func() bool { return c.Get("/copy", "url", feed.URL).OK })

	for _, title := range []string{"second", "third"} {
		feed.Post(title)
		c.Ping(ct.WebSub, feed.URL).WantOK()
		mac := hmac.New(sha256.New, []byte(secret))
		mac.Write([]byte(feed.Body()))
		node.await(fmt.Sprintf(`delivered \{"signature":"sha256=%x".*<title>%s</title>`, mac.Sum(nil), title))
	}
}
