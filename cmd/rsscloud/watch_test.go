//go:build unix

package main

import (
	"html"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	ct "rsscloud/internal/cloudtest"
	"rsscloud/internal/server"
)

func startWatch(t *testing.T, home string, args ...string) *process {
	t.Helper()
	env := []string{"HOME=" + home, "PATH=" + os.Getenv("PATH"), "GORACE=atexit_sleep_ms=0"}
	return launch(t, env, "rsscloud", append([]string{"watch", "--callback-listen", "127.0.0.1:0"}, args...)...)
}

func TestWatchReportsWhatCameWhileItWasKilled(t *testing.T) {
	t.Parallel()
	c := ct.Start(t)
	feed := ct.NewFeed(t)
	url := feed.URL + "?a=$(id);b&c=`id`"
	opml := filepath.Join(t.TempDir(), "feeds.opml")
	list := `<opml><body><outline><outline xmlUrl="` + html.EscapeString(url) + `"/></outline><outline xmlUrl="gopher://x"/></body></opml>`
	if err := os.WriteFile(opml, []byte(list), 0o600); err != nil {
		t.Fatal(err)
	}
	for want, args := range map[string][]string{
		url + "\n":                    {url},
		`"url":"` + url + `","time":`: {"--opml", opml, "--json"},
		"[a, b] [" + url + "] ":       {url, "--exec", "printf", "--arg", "[%s] ", "--arg", "a, b"},
	} {
		home := t.TempDir()
		args = append(args, "--cloud", c.URL)
		first := startWatch(t, home, args...)
		first.awaitLog("by direct callback")
		first.signal(syscall.SIGKILL)
		feed.Post(filepath.Base(home))
		c.Announce(url)

		second := startWatch(t, home, args...)
		second.awaitLog("by direct callback")
		if status := second.signal(syscall.SIGHUP); status != 0 {
			t.Errorf("it ended with status %d: %s", status, &second.log)
		}
		ct.Contains(t, second.out.String(), want)
	}
}

func TestWatchGoesOnAfterItsCommandFails(t *testing.T) {
	t.Parallel()
	c := ct.Start(t)
	feed := ct.NewFeed(t)
	watch := startWatch(t, t.TempDir(), feed.URL, "--cloud", c.URL, "--via", "poll", "--exec", "false")
	watch.awaitLog("by long polling")
	c.Publish(feed, "one")
	c.Publish(feed, "two")
	ct.Eventually(t, "two failures", func() bool { return watch.log.Count("false failed for "+feed.URL) == 2 })
}

func TestWatchFollowsATrackQuery(t *testing.T) {
	t.Parallel()
	c := ct.Start(t, func(cfg *server.Config) { cfg.Cloud.ListAll = true })
	feed := ct.NewFeed(t)
	for _, via := range []string{"callback", "stream"} {
		watch := startWatch(t, t.TempDir(), "--track", "Tide "+via, "--cloud", c.URL, "--via", via)
		watch.awaitLog("watching " + c.URL)
		c.Publish(feed, "tide by "+via)
		ct.Eventually(t, "the match", func() bool { return watch.out.String() == c.URL+"/track?query="+via+"+tide\n" })
	}
}

func TestWatchRefusesBadArguments(t *testing.T) {
	t.Parallel()
	feed := ct.NewFeed(t).URL
	for cause, args := range map[string][]string{
		"name a feed":       {},
		"ftp://x":           {"ftp://x"},
		"missing.opml":      {"--opml", "missing.opml"},
		"a program alone":   {feed, "--exec", "echo changed"},
		"--track needs":     {"--track", "tide"},
		"tide ▶(":           {"--track", "tide (ferry", "--cloud", feed},
		"--arg needs":       {feed, "--arg", "x"},
		"--callback-listen": {feed, "--callback-listen", "5338"},
	} {
		startWatch(t, t.TempDir(), args...).wantRefusal(cause)
	}
}
