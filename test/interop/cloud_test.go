//go:build interop

package interop

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"
)

// binary is the program under test, built once by TestMain.
var binary string

func TestMain(m *testing.M) {
	if isIsolated() {
		binary = os.Getenv(isolatedBinary)
		m.Run()
		return
	}
	dir, err := os.MkdirTemp("", "interop")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, "rsscloud")
	if out, err := exec.Command("go", "build", "-o", binary, "../../cmd/rsscloud").CombinedOutput(); err != nil {
		log.Panicf("build rsscloud: %v\n%s", err, out)
	}
	m.Run()
}

type server struct {
	*process
	url string
}

func startCloud(t *testing.T) server {
	t.Helper()
	address := freeAddress(t)
	p := start(t, t.TempDir(), binary, "serve", "--listen", address, "--data", "rsscloud.db", "--local")
	awaitListener(t, "tcp", address)
	return server{p, "http://" + address}
}

// A feed is a small RSS feed, for tests whose peer is not the publisher.
type feed struct {
	site    string
	url     string
	missing string // a URL that answers 404
	posts   atomic.Int64
}

func startFeed(t *testing.T) *feed {
	f := new(feed)
	mux := http.NewServeMux()
	mux.HandleFunc("/rss.xml", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/rss+xml")
		fmt.Fprintf(w, `<rss version="2.0"><channel><title>Notes</title><item><guid>%d</guid></item></channel></rss>`, f.posts.Load())
	})
	origin := httptest.NewServer(mux)
	t.Cleanup(origin.Close)
	f.site = origin.URL + "/"
	// The query has characters that each protocol must escape.
	f.url = origin.URL + "/rss.xml?a=1&b=%2B"
	f.missing = origin.URL + "/gone.xml"
	return f
}

func (f *feed) publish() { f.posts.Add(1) }
