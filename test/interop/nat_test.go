//go:build interop

package interop

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// A home is three network namespaces in a row, with no link to this machine's network, so that nothing sent in them
// can leave: a laptop, its router, and an internet that has a cloud and a blog.
//
// miniupnpd refuses an outside address that is private or reserved for examples, hence these.
type home struct {
	t                        *testing.T
	dir                      string
	laptop, router, internet string
	posts                    int
}

const (
	homeCloud = "http://11.0.0.1:5337"
	homeFeed  = "http://11.0.0.1:8000/rss.xml"
)

// The router lets nothing in that the laptop did not ask for, except through miniupnpd's chains.
const firewall = `
table inet filter {
	chain miniupnpd {}
	chain prerouting_miniupnpd {}
	chain postrouting_miniupnpd {}
	chain input { type filter hook input priority 0; iifname "wan" drop; }
	chain forward { type filter hook forward priority 0; policy drop; iifname "lan" accept; ct state established,related accept; jump miniupnpd; }
	chain prerouting { type nat hook prerouting priority -100; jump prerouting_miniupnpd; }
	chain postrouting { type nat hook postrouting priority 100; jump postrouting_miniupnpd; oifname "wan" masquerade; }
}
`

const upnpSettings = `ext_ifname=wan
listening_ip=lan
enable_natpmp=no
secure_mode=yes
upnp_table_name=filter
upnp_nat_table_name=filter
uuid=5c1b6eb1-7eb9-4894-b376-61676f66fdbf
`

func startHome(t *testing.T) *home {
	t.Parallel()
	prefix := fmt.Sprintf("rsscloud-%d-%s-", os.Getpid(), t.Name())
	h := &home{t: t, dir: t.TempDir(), laptop: prefix + "laptop", router: prefix + "router", internet: prefix + "internet"}
	for _, name := range []string{h.laptop, h.router, h.internet} {
		run(t, h.dir, "ip", "netns", "add", name)
		t.Cleanup(func() { check(t, command(context.Background(), "/", "ip", "netns", "delete", name).Run()) })
	}
	h.ip(h.router, "link add lan type veth peer name eth0 netns "+h.laptop, "link add wan type veth peer name eth0 netns "+h.internet,
		"address add 192.168.1.1/24 dev lan", "address add 11.0.0.2/24 dev wan", "link set lan up", "link set wan up", "link set lo up")
	h.ip(h.internet, "address add 11.0.0.1/24 dev eth0", "link set eth0 up", "link set lo up")
	h.ip(h.laptop, "link set eth0 up", "link set lo up")
	h.connect("192.168.1.2")
	writeFile(t, filepath.Join(h.dir, "firewall"), firewall)
	h.run(h.router, "nft", "-f", "firewall")
	h.run(h.router, "sh", "-c", "echo 1 >/proc/sys/net/ipv4/ip_forward")

	h.post()
	h.start(h.internet, "python3", "-u", "-m", "http.server", "--bind", "11.0.0.1", "8000").await("Serving")
	h.start(h.internet, binary, "serve", "--listen", "11.0.0.1:5337").await("listening")
	return h
}

func (h *home) ip(namespace string, commands ...string) {
	h.t.Helper()
	for _, c := range commands {
		run(h.t, h.dir, "ip", append([]string{"-n", namespace}, strings.Fields(c)...)...)
	}
}

func (h *home) run(namespace string, args ...string) string {
	h.t.Helper()
	return run(h.t, h.dir, "ip", append([]string{"netns", "exec", namespace}, args...)...)
}

func (h *home) start(namespace string, args ...string) *process {
	h.t.Helper()
	return start(h.t, h.dir, "ip", append([]string{"netns", "exec", namespace}, args...)...)
}

func (h *home) connect(address string) {
	h.ip(h.laptop, "address add "+address+"/24 dev eth0", "route add default via 192.168.1.1")
}

func (h *home) post() {
	h.posts++
	writeFile(h.t, filepath.Join(h.dir, "rss.xml"), fmt.Sprintf(`<rss version="2.0"><channel><title>Notes</title>
<cloud domain="11.0.0.1" port="5337" path="/pleaseNotify" registerProcedure="" protocol="http-post"/>
<item><guid>%d</guid></item></channel></rss>`, h.posts))
}

// call asks the cloud for a path, by POST if there is a form.
func (h *home) call(path, form string) string {
	const program = "import sys, urllib.request as r; print(r.urlopen(sys.argv[1], sys.argv[2].encode() or None).read().decode())"
	return h.run(h.internet, "python3", "-c", program, homeCloud+path, form)
}

func (h *home) publish(changes int) {
	for range changes {
		h.post()
		h.call("/ping", "url="+homeFeed)
	}
}

// wantChanges wants a watch to print the feed's changes from the first to the last, counting from 1, and no others.
func (h *home) wantChanges(watch *process, first, last int) {
	h.t.Helper()
	events := regexp.MustCompile(`\{"id":"\d+","url":"` + homeFeed + `"`)
	want := events.FindAllString(h.call("/poll?since=0&timeout=0&url="+homeFeed, ""), -1)
	if len(want) != last {
		h.t.Fatalf("the cloud's log has %v, want %d changes", want, last)
	}
	watch.await(regexp.QuoteMeta(want[last-1]))
	if got := events.FindAllString(watch.String(), -1); !slices.Equal(got, want[first-1:]) {
		h.t.Errorf("got the changes %v, want %v", got, want[first-1:])
	}
}

// interrupt ends a process as Ctrl-C does.
func (p *process) interrupt() {
	p.t.Helper()
	check(p.t, syscall.Kill(p.pid, syscall.SIGINT))
	receive(p.t, p.exited, p.name+" to end")
}

func TestWatchBehindNAT(t *testing.T) {
	h := startHome(t)
	watch := h.start(h.laptop, binary, "watch", "--json", homeFeed)
	watch.await(`no callback from ` + homeCloud + `(?s:.*) by stream`)
	h.publish(3)
	h.wantChanges(watch, 1, 3)

	h.ip(h.laptop, "address flush dev eth0")
	h.publish(3)
	h.connect("192.168.1.3")
	h.wantChanges(watch, 1, 6)

	watch.interrupt()
	h.publish(3)
	h.wantChanges(h.start(h.laptop, binary, "watch", "--json", homeFeed), 7, 9)
}

func TestWatchMapsAPortByUPnP(t *testing.T) {
	h := startHome(t)
	writeFile(t, filepath.Join(h.dir, "miniupnpd.conf"), upnpSettings)
	h.start(h.router, "miniupnpd", "-d", "-f", "miniupnpd.conf", "-P", "miniupnpd.pid").await("HTTP listening")
	mappings := func() string {
		return h.run(h.router, "nft", "list", "chain", "inet", "filter", "prerouting_miniupnpd")
	}

	watch := h.start(h.laptop, binary, "watch", "--json", "--upnp", homeFeed)
	port := watch.await(`by direct callback, through the router's 11\.0\.0\.2:(\d+)`)[1]
	if rules := mappings(); !strings.Contains(rules, "192.168.1.2:"+port) {
		t.Errorf("the router has %s", rules)
	}
	h.publish(3)
	h.wantChanges(watch, 1, 3) // well within the minute after which it would read the log unasked

	h.ip(h.laptop, "address flush dev eth0")
	h.connect("192.168.1.3")
	watch.await(`addresses have changed(?s:.*) by direct callback`)
	h.publish(1)
	h.wantChanges(watch, 1, 4)

	watch.interrupt()
	if rules := mappings(); strings.Contains(rules, "192.168.1.3") {
		t.Errorf("after the watch, the router still has %s", rules)
	}
}
