//go:build interop

package interop

import (
	"fmt"
	"html"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
)

// It listens on loopback alone, and speaks to no other server.
const prosodyConfig = `
run_as_root = true
data_path = %[1]q
certificates = %[1]q
log = { info = "*console" }
interfaces = { "127.0.0.1" }
c2s_ports = { %[2]s }
component_interfaces = { "127.0.0.1" }
component_ports = { %[3]s }
modules_enabled = { "roster", "saslauth", "disco", "ping" }
modules_disabled = { "s2s" }
c2s_require_encryption = false
authentication = "internal_plain"
VirtualHost "chat.test"
Component "feeds.test"
	component_secret = "the component's secret"
`

func TestXMPPThroughProsodyWithSlixmpp(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	clients := freeAddress(t)
	components := freeAddress(t)
	_, clientPort, _ := net.SplitHostPort(clients)
	_, componentPort, _ := net.SplitHostPort(components)
	config := filepath.Join(dir, "prosody.cfg.lua")
	writeFile(t, config, fmt.Sprintf(prosodyConfig, dir, clientPort, componentPort))
	run(t, dir, "prosodyctl", "--config", config, "register", "ann", "chat.test", "password")
	startProsody := func() *process {
		p := start(t, dir, "prosody", "--config", config, "-F")
		awaitListener(t, "tcp", clients)
		return p
	}
	startNode := func() server {
		address := freeAddress(t)
		return server{start(t, t.TempDir(), "env", "RSSCLOUD_XMPP_SECRET=the component's secret", binary, "serve",
			"--listen", address, "--local", "--xmpp", components, "--xmpp-domain", "feeds.test"), "http://" + address}
	}
	kill := func(p *process) {
		check(t, syscall.Kill(p.pid, syscall.SIGKILL))
		receive(t, p.exited, p.name+" to end")
	}
	prosody := startProsody()
	cloud := startNode()
	cloud.await("xmpp connected")
	standby := startNode()
	standby.await("stands by")
	kill(standby.process)

	var items atomic.Value
	items.Store("")
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<rss version="2.0"><channel><title>Notes</title>%s</channel></rss>`, items.Load())
	}))
	t.Cleanup(origin.Close)
	node := origin.URL + "/rss.xml?a=1&b=%2B"
	publish := func(title, text string) {
		items.Store(fmt.Sprintf("<item><guid>%s</guid><title>%[1]s</title><description>%s</description></item>%s", html.EscapeString(title), text, items.Load()))
		resp, err := http.PostForm(cloud.url+"/ping", url.Values{"url": {node}})
		check(t, err)
		resp.Body.Close()
	}
	awaitHistory := func(part string) {
		eventually(t, part+" in the history", func() bool {
			return strings.Contains(get(t, cloud.url+"/api/feed?url="+url.QueryEscape(node), nil).body, part)
		})
	}
	logIn := func(requests ...string) *process {
		p := start(t, dir, python, append([]string{script(t, "xmpp_client.py"), clientPort, "feeds.test", node}, requests...)...)
		p.await("ready")
		return p
	}
	want := func(p *process, lines ...string) {
		t.Helper()
		for _, line := range lines {
			p.await(regexp.QuoteMeta(line))
		}
	}

	client := logIn("info", "other", "subscribe", "subscriptions")
	want(client, "info: ('pubsub', 'service')", "other: ('bad-request', 'invalid-jid')", "subscribe: subscribed", "subscriptions: [True]")
	publish("Café & 1 < 2", "text")
	want(client, "told: True Café & 1 < 2")
	publish("Larger than Prosody takes", strings.Repeat("word ", 150_000))
	want(client, "told: True Larger than Prosody takes")

	// One notification is written to a server that never reads it, and one comes while there is none.
	check(t, syscall.Kill(prosody.pid, syscall.SIGSTOP))
	publish("Written but never read", "text")
	awaitHistory(`"open"`)
	kill(prosody)
	cloud.await("xmpp not connected")
	publish("During the outage", "text")
	startProsody()
	cloud.await("(?s)xmpp not connected.*xmpp connected")

	client = logIn("items", "subscriptions")
	want(client, "told: True Written but never read", "told: True During the outage",
		"items: ['During the outage', 'Written but never read']", "subscriptions: [True]")
	kill(client)
	want(logIn("unsubscribe", "subscriptions", "unsubscribe"), "unsubscribe: result", "subscriptions: []", "unsubscribe: ('unexpected-request', 'not-subscribed')")
	if log := cloud.String(); strings.Count(log, "xmpp connected") != 2 || strings.Contains(log, "component's secret") {
		t.Error("want two connections, and no secret, in the cloud's log")
	}
}
