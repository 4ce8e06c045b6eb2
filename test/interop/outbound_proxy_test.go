//go:build interop

package interop

import (
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	ct "rsscloud/internal/cloudtest"
)

const (
	// Every proxy listens at an address that the cloud's --allow-net does not include, and calls from proxySourceIP.
	proxyListener = "127.0.0.1:3128"
	proxySourceIP = "127.0.0.9"

	proxyUser         = "ann"
	proxyPassword     = "p@ss:w/rd" // with characters that a URL must escape
	proxyPasswordHash = "$apr1$rsscloud$gB8qHyrEG8kVsEAuQI7uy/"
)

// Additions to Debian's squid.conf.
const (
	// By default Squid opens tunnels only to port 443.
	squidTunnels = "acl SSL_ports port 80 1025-65535\n"
	squidLogin   = `auth_param basic program /usr/lib/squid/basic_ncsa_auth /etc/squid/conf.d/passwords
acl login proxy_auth REQUIRED
http_access deny !login
`
)

func proxyURL(scheme, address, password string) string {
	u := url.URL{Scheme: scheme, User: url.UserPassword(proxyUser, password), Host: address}
	return u.String()
}

// startSquid runs Squid in an isolated test, with Debian's squid.conf and some more settings.
func startSquid(t *testing.T, settings string) {
	t.Helper()
	for _, dir := range []string{"/etc/squid/conf.d", "/var/log/squid", "/var/spool/squid", "/dev/shm"} {
		run(t, "/", "mount", "-t", "tmpfs", "tmpfs", dir)
	}
	writeFile(t, "/etc/squid/conf.d/passwords", proxyUser+":"+proxyPasswordHash+"\n")
	settings += "pid_filename none\npinger_enable off\ntcp_outgoing_address " + proxySourceIP + "\n"
	writeFile(t, "/etc/squid/conf.d/test.conf", settings)
	start(t, "/", "squid", "-N", "-d1").await("Accepting HTTP Socket connections")
	awaitListener(t, "tcp", proxyListener)
}

func startMicrosocks(t *testing.T, flags ...string) {
	t.Helper()
	args := []string{"-i", "127.0.0.1", "-p", portOf(proxyListener), "-b", proxySourceIP}
	start(t, "/", "microsocks", append(args, flags...)...)
	awaitListener(t, "tcp", proxyListener)
}

// wantEveryCallProxied subscribes an http reader and an https reader to an http feed and an https feed. It wants both
// to be notified, and every request to come from the proxy.
func wantEveryCallProxied(t *testing.T, c isolatedCloud) {
	t.Helper()
	checkSource := func(_ http.ResponseWriter, r *ct.Request) bool {
		if !strings.HasPrefix(r.RemoteAddr, proxySourceIP+":") {
			t.Errorf("%s %s%s came from %s, not from the proxy", r.Method, r.Host, r.URL, r.RemoteAddr)
		}
		return false
	}
	plain := startNamedSite(t, readerHost, readerIP, 5337).Reader(ct.REST, "/notify")
	secure := startNamedSite(t, readerHost, readerIP, 443).Reader(ct.PuSH, "/callback")
	for _, reader := range []*ct.Reader{plain, secure} {
		reader.OnTest(checkSource)
		reader.OnNotify(checkSource)
	}
	for _, port := range []uint16{80, 443} {
		feed := startNamedSite(t, blogHost, blogIP, port).Feed("/rss.xml")
		feed.OnFetch(checkSource)
		c.register(plain, feed.URL).WantOK()
		c.Subscribe(secure, feed.URL)
		c.publish(feed, "news", plain, secure)
		c.publish(feed, "more news", plain, secure)
	}
	ct.Lacks(t, c.server.String(), proxyPassword, url.QueryEscape(proxyPassword))
}

func TestCallsGoThroughSquid(t *testing.T) {
	isolate(t, func(t *testing.T) {
		startDNS(t, blogAndReader, dnsmasqIP)
		startSquid(t, squidTunnels+squidLogin)
		c := startIsolatedCloud(t, "", "--outbound-proxy", proxyURL("http", proxyListener, proxyPassword))
		wantEveryCallProxied(t, c)

		// Squid logs a tunnel when it closes. It must have been given addresses, since a name could resolve elsewhere for it.
		c.server.interrupt()
		tunnels := []string{blogIP + ":80", blogIP + ":443", readerIP + ":5337", readerIP + ":443"}
		for _, tunnel := range tunnels {
			eventually(t, "Squid to log a tunnel to "+tunnel, func() bool {
				return strings.Contains(readFile(t, "/var/log/squid/access.log"), "CONNECT "+tunnel+" "+proxyUser)
			})
		}
		ct.Lacks(t, readFile(t, "/var/log/squid/access.log"), blogHost, readerHost)
	})
}

func TestCallsGoThroughSquidOverTLS(t *testing.T) {
	isolate(t, func(t *testing.T) {
		const address = "127.0.0.1:3129"
		dir := t.TempDir()
		cert := filepath.Join(dir, "cert.pem")
		key := filepath.Join(dir, "key.pem")
		ct.Certify(t, cert, key)
		startDNS(t, blogAndReader, dnsmasqIP)
		startSquid(t, squidTunnels+squidLogin+"https_port "+address+" tls-cert="+cert+" tls-key="+key+"\n")
		awaitListener(t, "tcp", address)
		c := startIsolatedCloud(t, readFile(t, cert), "--outbound-proxy", proxyURL("https", address, proxyPassword))
		wantEveryCallProxied(t, c)
	})
}

func TestCallsGoThroughSOCKS5(t *testing.T) {
	isolate(t, func(t *testing.T) {
		startDNS(t, blogAndReader, dnsmasqIP)
		startMicrosocks(t, "-u", proxyUser, "-P", proxyPassword)
		c := startIsolatedCloud(t, "", "--outbound-proxy", proxyURL("socks5", proxyListener, proxyPassword))
		wantEveryCallProxied(t, c)
	})
}

func TestGuardAndBlocksHoldBehindSquid(t *testing.T) {
	isolate(t, func(t *testing.T) {
		startDNS(t, blogAndReader+privateRecord, dnsmasqIP)
		startSquid(t, squidTunnels)
		wantGuardAndBlocksToHold(t, "http://"+proxyListener)
	})
}

func TestGuardAndBlocksHoldBehindSOCKS5(t *testing.T) {
	isolate(t, func(t *testing.T) {
		startDNS(t, blogAndReader+privateRecord, dnsmasqIP)
		startMicrosocks(t)
		wantGuardAndBlocksToHold(t, "socks5://"+proxyListener)
	})
}

// A host that the proxy can reach, but that is outside allowedNetworks.
const (
	privateHost   = "private.example.com"
	privateIP     = "127.0.2.1"
	privateRecord = privateIP + " " + privateHost + "\n"
)

func wantGuardAndBlocksToHold(t *testing.T, proxy string) {
	t.Helper()
	private := startNamedSite(t, privateHost, privateIP, 80).Feed("/rss.xml")
	blog := startNamedSite(t, blogHost, blogIP, 80)
	reader := startNamedSite(t, readerHost, readerIP, 80).Reader(ct.REST, "/notify")
	proxyConnections := addCountingRule(t, "tcp dport "+portOf(proxyListener)+" tcp flags syn", "accept")
	c := startIsolatedCloud(t, "", "--outbound-proxy", proxy)
	admin := c.Bearer(run(t, c.dir, binary, "token", "add", "ops"))

	c.register(reader, private.URL).WantRefusal("--allow-net")
	c.register(reader, "http://"+privateIP+"/rss.xml").WantRefusal("--allow-net")
	admin.Post("/api/admin/block", "target", blogIP).WantOK()
	c.register(reader, blog.Feed("/blocked.xml").URL).WantRefusal("blocked")
	admin.Post("/api/admin/unblock", "target", blogIP).WantOK()
	if n := proxyConnections(); n != 0 {
		t.Errorf("the cloud made %d connections to the proxy for feeds that it refused", n)
	}

	c.register(reader, blog.Redirect("/moved.xml", private.URL)).WantRefusal("--allow-net")
	if proxyConnections() == 0 {
		t.Error("the redirecting feed was not fetched through the proxy")
	}
	if n := private.Connections(); n != 0 {
		t.Errorf("the private host got %d connections", n)
	}
}

func TestSquidsDefaultRulesAreReportedAsAProxyError(t *testing.T) {
	isolate(t, func(t *testing.T) {
		startDNS(t, blogAndReader, dnsmasqIP)
		startSquid(t, "")
		wantProxyError(t, "http://"+proxyListener)
	})
}

func TestWrongSquidPasswordIsReportedAsAProxyError(t *testing.T) {
	isolate(t, func(t *testing.T) {
		startDNS(t, blogAndReader, dnsmasqIP)
		startSquid(t, squidTunnels+squidLogin)
		wantProxyError(t, proxyURL("http", proxyListener, "mistyped"))
	})
}

func TestWrongSOCKS5PasswordIsReportedAsAProxyError(t *testing.T) {
	isolate(t, func(t *testing.T) {
		startDNS(t, blogAndReader, dnsmasqIP)
		startMicrosocks(t, "-u", proxyUser, "-P", proxyPassword)
		wantProxyError(t, proxyURL("socks5", proxyListener, "mistyped"))
	})
}

// wantProxyError wants a plain HTTP feed to fail with a message that blames the proxy, and not to be fetched directly.
func wantProxyError(t *testing.T, proxy string) {
	t.Helper()
	feed := startNamedSite(t, blogHost, blogIP, 80).Feed("/rss.xml")
	reader := startNamedSite(t, readerHost, readerIP, 80).Reader(ct.REST, "/notify")
	c := startIsolatedCloud(t, "", "--outbound-proxy", proxy)
	reply := c.register(reader, feed.URL).WantRefusal("proxy")
	ct.Lacks(t, reply.Message, "mistyped", proxyListener)
	if n := feed.Connections(); n != 0 {
		t.Errorf("the feed's host got %d connections", n)
	}
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	check(t, err)
	return string(text)
}
