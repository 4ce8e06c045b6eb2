//go:build interop

package interop

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os/user"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/coder/websocket"

	"rsscloud/internal/cloudtest"
)

// A proxySite is where a proxy listens, and what it stands in front of.
type proxySite struct{ dir, plain, secure, cloud, cert, key string }

// proxyAddress is where proxies call the cloud from. The cloud may not call it, so a reader is reached only if the
// proxy passes on the reader's own address.
const proxyAddress = "127.0.0.2"

func portOf(address string) string {
	_, port, _ := net.SplitHostPort(address)
	return port
}

func startNginx(t *testing.T, s proxySite) {
	me, err := user.Current()
	check(t, err)
	site := edited(t, "../../packaging/nginx.conf",
		"listen 80;", "listen "+s.plain+";", "listen 443 ", "listen "+s.secure+" ", "listen [::]", "# listen [::]", "127.0.0.1:5337", s.cloud,
		"/etc/letsencrypt/live/cloud.example.org/fullchain.pem", s.cert, "/etc/letsencrypt/live/cloud.example.org/privkey.pem", s.key)
	writeFile(t, filepath.Join(s.dir, "nginx.conf"), fmt.Sprintf(`daemon off; master_process off; user %s; pid nginx.pid; events {}
		http {
			access_log off; proxy_bind %s;
			client_body_temp_path temp; fastcgi_temp_path temp; proxy_temp_path temp; scgi_temp_path temp; uwsgi_temp_path temp;
			%s
		}`, me.Username, proxyAddress, site))
	start(t, s.dir, "/usr/sbin/nginx", "-p", s.dir, "-c", "nginx.conf", "-e", "stderr")
}

// Caddy is given a certificate and told to manage none, so that it calls no authority.
func startCaddy(t *testing.T, s proxySite) {
	site := func(address, more string) string {
		return edited(t, "../../packaging/Caddyfile", "http://cloud.example.org, https://cloud.example.org {", address+" {\nbind 127.0.0.1\n"+more, "127.0.0.1:5337", s.cloud)
	}
	writeFile(t, filepath.Join(s.dir, "Caddyfile"), "{\nadmin off\nauto_https off\nocsp_stapling off\n}\n"+
		site("http://"+s.plain, "")+site("https://"+s.secure, "tls "+s.cert+" "+s.key))
	start(t, s.dir, "caddy", "run", "--config", "Caddyfile")
}

func TestRiver5AndStreamsThroughAProxy(t *testing.T) {
	t.Parallel()
	for name, proxy := range map[string]struct {
		start func(*testing.T, proxySite)
		from  string
	}{"nginx": {startNginx, proxyAddress}, "Caddy": {startCaddy, "127.0.0.1"}} { // Debian's Caddy can't choose its address
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			s := proxySite{dir, freeAddress(t), freeAddress(t), freeAddress(t), filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")}
			trust := cloudtest.Certify(t, s.cert, s.key)
			start(t, dir, binary, "serve", "--listen", s.cloud, "--public-url", "https://"+s.secure, "--cloud-port", portOf(s.plain),
				"--trusted-proxy", proxy.from, "--allow-net", "127.0.0.1").await("listening")
			proxy.start(t, s)
			awaitListener(t, "tcp", s.plain)
			awaitListener(t, "tcp", s.secure)
			publishThrough(t, s, trust)
		})
	}
}

func publishThrough(t *testing.T, s proxySite, trust *tls.Config) {
	var posts atomic.Int64
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<?xml version="1.0"?><rss version="2.0"><channel><title>Notes</title>
			<cloud domain="127.0.0.1" port="%s" path="/pleaseNotify" registerProcedure="" protocol="http-post"/>
			<item><title>Post %[2]d</title><guid isPermaLink="false">post-%[2]d</guid></item></channel></rss>`, portOf(s.plain), posts.Load())
	}))
	t.Cleanup(origin.Close)
	feed := origin.URL + "/rss.xml"
	base := "https://" + s.secure
	river := startRiver5(t, feed)
	river.awaitRegistration()

	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: trust}}
	query := "?url=" + url.QueryEscape(feed)
	var streams []*bufio.Scanner
	for _, path := range []string{"/events", "/stream.txt"} {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, base+path+query, nil)
		check(t, err)
		stream, err := client.Do(request)
		check(t, err)
		defer stream.Body.Close()
		streams = append(streams, bufio.NewScanner(stream.Body))
	}
	socket, _, err := websocket.Dial(ctx, base+"/ws"+query, &websocket.DialOptions{HTTPClient: client}) //nolint:bodyclose // the socket owns it
	check(t, err)
	messages := websocket.NetConn(ctx, socket, websocket.MessageText)
	defer messages.Close()
	words := bufio.NewScanner(messages)
	words.Split(func(data []byte, _ bool) (int, []byte, error) { return len(data), append([]byte(nil), data...), nil })

	posts.Add(1)
	reply, err := client.PostForm(base+"/ping", url.Values{"url": {feed}})
	check(t, err)
	reply.Body.Close()
	river.wantTold("Post 1")
	for i, stream := range append(streams, words) {
		for !strings.Contains(stream.Text(), feed) {
			if !stream.Scan() {
				t.Fatalf("stream %d ended without the change: %v", i, stream.Err())
			}
		}
	}
}
