//go:build interop

package interop

import (
	"encoding/pem"
	"fmt"
	"net"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	ct "rsscloud/internal/cloudtest"
)

// isolatedBinary is the environment variable that passes the built program to an isolated test.
const isolatedBinary = "INTEROP_BINARY"

// isIsolated reports whether isolate started this process, which is then the first in its PID namespace.
func isIsolated() bool {
	return os.Getenv(isolatedBinary) != "" && os.Getpid() == 1
}

// isolate runs the body of a top-level test in a second copy of the test program, in new network, mount and PID
// namespaces. The only network there is a private loopback, so body may use any port, add firewall rules and mount
// over system files.
//
// The test runs in parallel. It starts before it has one of go test's parallel slots, because it mostly waits on timers.
func isolate(t *testing.T, body func(t *testing.T)) {
	t.Helper()
	if isIsolated() {
		run(t, "/", "ip", "link", "set", "lo", "up")
		body(t)
		return
	}
	self, err := os.Executable()
	check(t, err)
	child := start(t, t.TempDir(), "unshare", "--net", "--mount", "--pid", "--kill-child", "--mount-proc",
		"env", isolatedBinary+"="+binary, self, "-test.v", "-test.timeout=3m", "-test.run=^"+t.Name()+"$")
	t.Parallel()
	<-child.exited
	output := child.String()
	if !strings.Contains(output, "--- PASS: "+t.Name()+" ") || !strings.HasSuffix(output, "\nPASS\n") {
		t.Error("the test failed in its namespace")
	}
}

// replaceFile gives a system file other contents, for an isolated test only.
func replaceFile(t *testing.T, path, text string) {
	t.Helper()
	replacement := filepath.Join(t.TempDir(), filepath.Base(path))
	writeFile(t, replacement, text)
	run(t, "/", "mount", "--bind", replacement, path)
}

// addCountingRule adds an nftables rule for incoming packets, and returns a function that says how many have matched.
// An isolated test may call it once.
func addCountingRule(t *testing.T, match, verdict string) (packets func() int) {
	t.Helper()
	dir := t.TempDir()
	writeFile(t, filepath.Join(dir, "rules"), fmt.Sprintf(`table inet test {
		chain input { type filter hook input priority 0; %s counter %s; }
	}`, match, verdict))
	run(t, dir, "nft", "-f", "rules")
	count := regexp.MustCompile(`packets (\d+)`)
	return func() int {
		table := run(t, dir, "nft", "list", "table", "inet", "test")
		n, err := strconv.Atoi(count.FindStringSubmatch(table)[1])
		check(t, err)
		return n
	}
}

// The hosts of an isolated test. The cloud is allowed to call allowedNetworks, and no other part of loopback.
const (
	allowedNetworks = "127.0.1.0/24,::1/128"
	blogHost        = "blog.example.com"
	blogIP          = "127.0.1.1"
	readerHost      = "reader.example.com"
	readerIP        = "127.0.1.2"
)

// blogAndReader is a hosts file for them.
const blogAndReader = blogIP + " " + blogHost + "\n" + readerIP + " " + readerHost + "\n"

// An isolatedCloud is the program under test, and a client of it.
type isolatedCloud struct {
	*ct.Client
	server *process
	dir    string
}

// startIsolatedCloud starts a cloud that trusts the mocks' certificate, and those in moreRoots, which is PEM.
func startIsolatedCloud(t *testing.T, moreRoots string, flags ...string) isolatedCloud {
	t.Helper()
	const address = "127.0.0.1:5337"
	mock := httptest.NewTLSServer(nil)
	mock.Close()
	mockRoot := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: mock.Certificate().Raw})
	dir := t.TempDir()
	writeFile(t, filepath.Join(dir, "roots.pem"), string(mockRoot)+moreRoots)

	args := []string{"SSL_CERT_FILE=roots.pem", binary, "serve", "--listen", address, "--allow-net", allowedNetworks}
	p := start(t, dir, "env", append(args, flags...)...)
	p.await("listening")
	return isolatedCloud{Client: ct.NewClient(t, "http://"+address), server: p, dir: dir}
}

// startNamedSite starts a mock whose URLs have a host name. It speaks TLS if its port is 443.
func startNamedSite(t *testing.T, name, ip string, port uint16) *ct.Site {
	t.Helper()
	at := ct.At(netip.AddrPortFrom(netip.MustParseAddr(ip), port))
	if port == 443 {
		site := ct.NewSite(t, at, ct.TLS)
		site.URL = "https://" + name
		return site
	}
	site := ct.NewSite(t, at)
	site.URL = "http://" + net.JoinHostPort(name, fmt.Sprint(port))
	return site
}

// register asks for an rssCloud reader to be notified at readerHost.
func (c isolatedCloud) register(reader *ct.Reader, feedURL string) ct.Reply {
	registration := reader.Registration(feedURL)
	registration.Domain = readerHost
	return c.PleaseNotify(ct.REST, registration)
}

// publish adds a post to a feed, pings the cloud, and waits until each reader has had one more notification.
func (c isolatedCloud) publish(feed *ct.Feed, title string, readers ...*ct.Reader) {
	before := make([]int, len(readers))
	for i, reader := range readers {
		before[i] = len(reader.Told())
	}
	feed.Post(title)
	c.Ping(ct.REST, feed.URL).WantOK()
	for i, reader := range readers {
		reader.Await(before[i] + 1)
	}
}
