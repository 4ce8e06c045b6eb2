package eventlog_test

import (
	"encoding/json"
	"fmt"
	"os"
	"testing"

	ct "rsscloud/internal/cloudtest"
)

type pollAnswer struct {
	Events []struct{ ID string }
	Next   string
	Missed bool
}

func pollSince(t *testing.T, c *ct.Cloud, feed *ct.Feed, since string) (p pollAnswer) {
	t.Helper()
	ct.Must(t, json.Unmarshal([]byte(c.Get("/poll", "url", feed.URL, "since", since, "timeout", "0").WantOK().Body), &p))
	return p
}

func wantEvents(t *testing.T, what string, p pollAnswer, events int, missed bool) {
	t.Helper()
	ct.Equal(t, what+": events, and whether some were missed", []any{len(p.Events), p.Missed}, []any{events, missed})
}

func publishSome(t *testing.T, c *ct.Cloud, feed *ct.Feed, n int) (cursor string) {
	t.Helper()
	for range n {
		c.Publish(feed, fmt.Sprint(feed.Fetches()))
	}
	return pollSince(t, c, feed, "").Next
}

func TestCursorFromWhatARestoreLostIsReported(t *testing.T) {
	t.Parallel()
	c := ct.Start(t, ct.On(ct.NewFile(t)))
	feed := ct.NewFeed(t)
	saved := publishSome(t, c, feed, 1)
	c.Stop()
	backup, err := os.ReadFile(c.Config.Data)
	ct.Must(t, err)
	c.Resume()
	lost := publishSome(t, c, feed, 2)
	wantEvents(t, "across a restart", pollSince(t, c, feed, saved), 2, false)

	c.Stop()
	ct.Must(t, os.WriteFile(c.Config.Data, backup, 0o600))
	c.Resume()
	publishSome(t, c, feed, 5)
	after := pollSince(t, c, feed, lost)
	wantEvents(t, "after the restore", after, 5, true)
	wantEvents(t, "once told", pollSince(t, c, feed, after.Next), 0, false)
	wantEvents(t, "from before the backup", pollSince(t, c, feed, saved), 5, false)
	wantEvents(t, "from the start", pollSince(t, c, feed, "0"), 6, false)
	ct.Equal(t, "the latest changes", len(ct.Titles(t, c.Get("/changes.rss", "url", feed.URL).WantOK().Body)), 6)
}

func TestCursorFromAReplacedLogIsReported(t *testing.T) {
	t.Parallel()
	c := ct.Start(t)
	feed := ct.NewFeed(t)
	old := publishSome(t, c, feed, 1)
	c.Stop()
	c.Config.Data = ct.NewData(t)
	c.Resume()
	publishSome(t, c, feed, 3)
	wantEvents(t, "in the new log", pollSince(t, c, feed, old), 3, true)
	wantEvents(t, "an earlier version's cursor", pollSince(t, c, feed, "2"), 3, true)
}
