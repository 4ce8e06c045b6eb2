//go:build unix

package main

import (
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	ct "rsscloud/internal/cloudtest"
	"rsscloud/transports/client"
)

// A world stands in for the manual's examples: a folder with a running cloud's data, a blog that names that cloud and
// links to its feed, and a reader's site.
type world struct {
	*testing.T
	dir    string
	cloud  *ct.Cloud
	feed   *ct.Feed
	reader *ct.Site
	env    []string
	swaps  []string // pairs of the manual's text and what is run in its place; earlier pairs take precedence
}

func TestManualCommandsWork(t *testing.T) {
	t.Parallel()
	blocks := shellBlocks(t)
	for name, walk := range walks() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var texts []string
			for _, name := range walk.blocks {
				found := slices.DeleteFunc(slices.Clone(blocks), func(b block) bool { return !b.is(name) })
				if len(found) != 1 {
					t.Fatalf("%d blocks fit %q, want one", len(found), name)
				}
				texts = append(texts, found[0].text)
			}
			walk.follow(newWorld(t), texts)
		})
	}
}

func newWorld(t *testing.T) *world {
	w := &world{T: t, dir: t.TempDir(), feed: ct.NewFeed(t), reader: ct.NewSite(t)}
	w.cloud = ct.Start(t, ct.On(filepath.Join(w.dir, "rsscloud.db")), ct.Poll(defaultPoll))
	w.feed.SetHead(strings.Join(client.Tags(w.cloud.URL, 0), "") + client.LinkTag("self", w.feed.URL))
	w.feed.Serve("/", "text/html", `<html><head><link rel="alternate" type="application/rss+xml" href="/rss.xml"></head></html>`)
	// Whatever host a command names, curl reaches the cloud and nothing else.
	w.write(".curlrc", "silent\nshow-error\nfail\n"+`connect-to "::`+w.cloud.Server.Addr.String()+`"`)
	w.env = []string{"HOME=" + w.dir, "PATH=" + w.dir + ":" + os.Getenv("PATH"), "GORACE=atexit_sleep_ms=0", "RSSCLOUD_LISTEN=127.0.0.1:0"}
	w.swap(
		"https://cloud.example", w.cloud.URL, "http://cloud.example:5337", w.cloud.URL, "http://127.0.0.1:5337", w.cloud.URL,
		"https://blog.example", w.feed.Site.URL, "https://reader.example", w.reader.URL,
		"--listen :5337", "--listen 127.0.0.1:0", "sudo -u rsscloud ", "", "/var/lib/rsscloud", w.dir,
	)
	return w
}

// swap adds pairs of replacements, which take precedence over those made before.
func (w *world) swap(pairs ...string) { w.swaps = append(pairs, w.swaps...) }

// set adds NAME=value variables to the environment of later commands.
func (w *world) set(variables ...string) { w.env = append(w.env, variables...) }

func (w *world) write(name, text string) {
	w.Helper()
	path := filepath.Join(w.dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		w.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
		w.Fatal(err)
	}
}

// spareAddress is a loopback address of this test's own, for a command to listen on.
func (w *world) spareAddress() string {
	site := ct.NewSite(w)
	site.Down()
	return site.Addr.String()
}

var namedHost = regexp.MustCompile(`(?:://(?:[^/@\s]*@)?|listen )([^/:\s'"]*)`)

// start runs a block in bash, until it ends or the test does.
func (w *world) start(text string) *process {
	w.Helper()
	text = strings.NewReplacer(w.swaps...).Replace(text)
	for _, m := range namedHost.FindAllStringSubmatch(text, -1) {
		addr, _ := netip.ParseAddr(m[1])
		if !addr.IsLoopback() && !strings.HasSuffix(m[1], ".localhost") {
			w.Fatalf("%q has no stand-in on loopback:\n%s", m[0], text)
		}
	}
	cmd := exec.CommandContext(w.Context(), "bash", "-euo", "pipefail", "-c", text)
	cmd.Dir = w.dir
	cmd.Env = w.env
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return startProcess(w.T, cmd)
}

// run runs a block, which must succeed and print these parts. It then waits for the cloud to finish the resulting work.
func (w *world) run(text string, parts ...string) (out string) {
	w.Helper()
	p := w.start(text)
	if status := p.wait(); status != 0 {
		w.Fatalf("status %d from\n%s\n%s%s", status, text, &p.out, &p.log)
	}
	ct.Contains(w, p.out.String(), parts...)
	w.cloud.Drain()
	return strings.TrimSpace(p.out.String())
}

// serve starts a block that serves, in a folder with no data.
func (w *world) serve(text string) *process {
	w.Helper()
	return w.start("cd " + w.TempDir() + "\n" + text).ready()
}

// await waits for a command that goes on running to print something.
func (w *world) await(p *process, part string) {
	w.Helper()
	ct.Eventually(w, part, func() bool { return p.done() || strings.Contains(p.out.String(), part) })
	if p.done() {
		w.Fatalf("it ended: %s%s", &p.out, &p.log)
	}
}

// subscriber returns a new reader of the feed.
func (w *world) subscriber(p ct.Protocol) *ct.Reader {
	r := ct.NewReader(w, p)
	w.cloud.Subscribe(r, w.feed.URL)
	return r
}
