package watch_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"rsscloud/internal/cloudtest"
	"rsscloud/internal/server"
	"rsscloud/internal/watch"
	"rsscloud/transports/client"
)

// A laptop runs a watch, and keeps its state from one run to the next.
type laptop struct {
	watch.Config
	t       *testing.T
	changes chan watch.Change
	said    *cloudtest.Log
	shut    func()
}

func newLaptop(t *testing.T, feeds ...string) *laptop {
	l := &laptop{t: t, changes: make(chan watch.Change, 1000)}
	l.Config = watch.Config{
		Feeds: feeds, State: t.TempDir(), Listen: "127.0.0.1:0",
		Report: func(_ context.Context, c watch.Change) error { l.changes <- c; return nil },
	}
	return l
}

// open starts the watch, and waits until it has said these things.
func (l *laptop) open(says ...string) {
	l.t.Helper()
	said := new(cloudtest.Log)
	l.said, l.Say = said, func(format string, args ...any) { fmt.Fprintf(said, format+"\n", args...) }
	ctx, cancel := context.WithCancel(l.t.Context())
	done, cfg := make(chan error), l.Config
	go func() { done <- watch.Run(ctx, cfg) }()
	l.shut = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil || l.t.Failed() {
			l.t.Errorf("the watch ended with %v, and said:\n%s", err, said)
		}
	})
	l.t.Cleanup(l.shut)
	l.hear(says...)
}

func (l *laptop) hear(says ...string) {
	l.t.Helper()
	for _, text := range says {
		cloudtest.Eventually(l.t, "the watch to say "+text, func() bool { return l.said.Count(text) > 0 })
	}
}

func (l *laptop) want(feed string) (c watch.Change) {
	l.t.Helper()
	select {
	case c = <-l.changes:
	case <-time.After(cloudtest.Patience):
	}
	if c.URL != feed {
		l.t.Fatalf("got the change %+v, want one of %s", c, feed)
	}
	return c
}

func (l *laptop) wantNoMore() {
	l.t.Helper()
	if l.shut(); len(l.changes) > 0 {
		l.t.Errorf("got %+v too", <-l.changes)
	}
}

func service(base string) client.Service {
	return client.Service{URL: base + "/pleaseNotify", Protocol: client.REST}
}

func feedAt(t *testing.T, base string) *cloudtest.Feed {
	f := cloudtest.NewFeed(t)
	f.SetHead(client.CloudTag(service(base)))
	return f
}

// proxy passes calls to a cloud, but for those that block deals with. It returns its URL.
func proxy(t *testing.T, c *cloudtest.Cloud, block func(http.ResponseWriter, *http.Request) bool) string {
	site := cloudtest.NewSite(t)
	target, _ := url.Parse(c.URL)
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	for _, path := range []string{"/pleaseNotify", "/poll", "/events", "/lists"} {
		site.Handle(path, func(w http.ResponseWriter, r *http.Request) {
			if !block(w, r) {
				forward.ServeHTTP(w, r)
			}
		})
	}
	return site.URL
}

func refusing(paths string) func(http.ResponseWriter, *http.Request) bool {
	return func(w http.ResponseWriter, r *http.Request) bool {
		refused := strings.Contains(paths, r.URL.Path)
		if refused {
			w.WriteHeader(http.StatusNotFound)
		}
		return refused
	}
}

func TestClosedLaptopGetsEveryChangeOnceAndInOrder(t *testing.T) {
	for mode, says := range map[watch.Mode]string{watch.Callback: "by direct callback", watch.Stream: "by stream", watch.Poll: "by long polling"} {
		t.Run(string(mode), func(t *testing.T) {
			t.Parallel()
			c := cloudtest.Start(t)
			feeds := []*cloudtest.Feed{feedAt(t, c.URL), feedAt(t, c.URL)}
			l := newLaptop(t, feeds[0].URL, feeds[1].URL, feeds[1].URL)
			l.First = mode
			l.open(says)
			c.Publish(feeds[1], "live")
			l.want(feeds[1].URL)
			l.wantNoMore()

			for i := range 100 {
				feeds[i%2].Post(fmt.Sprint(i))
				c.Ping(cloudtest.REST, feeds[i%2].URL).WantOK()
			}
			c.Stop()
			feeds[0].Down() // so it has to remember the feed's cloud
			l.open("waiting for")
			feeds[0].Up()
			c.Resume()
			for i := range 100 {
				l.want(feeds[i%2].URL)
			}
			l.hear(says)
			c.Restart()
			c.Publish(feeds[0], "after")
			l.want(feeds[0].URL)
			l.wantNoMore()
		})
	}
}

func TestFallsBackToStreamAndThenToLongPolling(t *testing.T) {
	for refused, says := range map[string][]string{
		"/pleaseNotify":         {"no callback", "by stream"},
		"/pleaseNotify /events": {"no callback", "no stream", "by long polling"},
	} {
		t.Run(refused, func(t *testing.T) {
			t.Parallel()
			c := cloudtest.Start(t)
			feed := feedAt(t, proxy(t, c, refusing(refused)))
			c.Config.NoGateway = true // the proxy is this cloud, under a name that it does not know
			c.Restart()
			l := newLaptop(t, feed.URL)
			l.open(says...)
			c.Publish(feed, "news")
			l.want(feed.URL)
			l.wantNoMore()
		})
	}
}

func TestEachFeedsOwnCloudOrOneForAll(t *testing.T) {
	t.Parallel()
	a, b, mine := cloudtest.Start(t), cloudtest.Start(t), cloudtest.Start(t)
	atA, atB := feedAt(t, a.URL), cloudtest.NewFeed(t)
	atB.SetHead(client.LinkTag("hub", b.URL+"/websub"))
	own, one := newLaptop(t, atA.URL, atB.URL), newLaptop(t, atA.URL, atB.URL)
	one.Cloud, one.First = service(mine.URL), watch.Stream
	own.open(a.URL+" by direct", b.URL+" by direct")
	one.open("2 feeds at " + mine.URL)
	for _, c := range []*cloudtest.Cloud{mine, b, mine} { // its gateway subscribes at the others
		c.Drain()
	}
	for c, feed := range map[*cloudtest.Cloud]*cloudtest.Feed{a: atA, b: atB} {
		c.Publish(feed, "news")
		own.want(feed.URL)
		one.want(feed.URL)
	}
}

func TestCursorPastRetentionReportsEveryFeed(t *testing.T) {
	t.Parallel()
	c := cloudtest.Start(t)
	feed, other := feedAt(t, c.URL), cloudtest.NewFeed(t)
	l := newLaptop(t, feed.URL)
	l.First = watch.Stream
	l.open("by stream")
	l.shut()
	c.Publish(feed, "forgotten")
	c.Advance(40 * 24 * time.Hour)
	c.Publish(other, "kept")
	c.Sweep()
	l.open("by stream")
	if !l.want(feed.URL).Missed {
		t.Error("it is not marked as missed")
	}
	l.wantNoMore()
	l.open("by stream")
	l.wantNoMore()
}

func TestCloudWithoutLogLosesNothingEither(t *testing.T) {
	t.Parallel()
	c := cloudtest.Start(t, func(cfg *server.Config) { cfg.NoGateway = true })
	feed := feedAt(t, proxy(t, c, refusing("/poll /events /lists")))
	l := newLaptop(t, feed.URL)
	l.open("by direct callback")
	c.Publish(feed, "live")
	l.want(feed.URL)
	l.wantNoMore()
	feed.Post("while closed")
	l.open("by direct callback")
	l.want(feed.URL)
	l.wantNoMore()
}

func TestFeedWithoutCloudIsFetchedUntilItNamesOne(t *testing.T) {
	t.Parallel()
	c, feed := cloudtest.Start(t), cloudtest.NewFeed(t)
	l := newLaptop(t, feed.URL)
	l.Interval = 20 * time.Millisecond
	l.open("by fetching")
	feed.SetHead(client.CloudTag(service(c.URL)))
	l.want(feed.URL)
	l.hear("by direct callback")
	c.Publish(feed, "news")
	l.want(feed.URL)
	l.wantNoMore()
}

func TestFeedThatTheCloudRefusesIsFetched(t *testing.T) {
	t.Parallel()
	served, refused := cloudtest.NewFeed(t), cloudtest.NewFeed(t)
	c := cloudtest.Start(t, func(cfg *server.Config) { cfg.Cloud.Topics = []string{served.URL} })
	for _, feeds := range [][]string{{served.URL, refused.URL}, {refused.URL}} {
		l := newLaptop(t, feeds...)
		l.Cloud, l.Interval = service(c.URL), 20*time.Millisecond
		l.open("--topics", "by fetching")
		refused.Post(fmt.Sprint(len(feeds)))
		l.want(refused.URL)
		l.wantNoMore()
	}
}

func TestCloudThatLostItsDataIsJoinedAgain(t *testing.T) {
	t.Parallel()
	c := cloudtest.Start(t)
	feed := feedAt(t, c.URL)
	l := newLaptop(t, feed.URL)
	l.First = watch.Stream
	l.open("by stream")
	c.Publish(feed, "before")
	l.want(feed.URL)
	c.Stop()
	c.Config.Data = cloudtest.NewData(t)
	c.Resume()
	if !l.want(feed.URL).Missed {
		t.Error("the gap is not marked as missed")
	}
	c.Publish(feed, "after")
	l.want(feed.URL)
}

// The old cursor is within the new log, so the cloud can't tell that it is lost.
func TestCloudWhoseNewLogPassedTheCursorHidesNoChange(t *testing.T) {
	t.Parallel()
	c := cloudtest.Start(t)
	feed := feedAt(t, c.URL)
	l := newLaptop(t, feed.URL)
	l.First = watch.Stream
	l.open("by stream")
	c.Publish(feed, "before")
	l.want(feed.URL)
	l.shut()
	c.Stop()
	c.Config.Data = cloudtest.NewData(t)
	c.Resume()
	c.Get("/poll", "url", feed.URL, "timeout", "0").WantOK()
	c.Publish(feed, "meanwhile")
	l.open("by stream")
	if !l.want(feed.URL).Missed {
		t.Error("the gap is not marked as missed")
	}
	l.shut()
	l.open("by stream")
	l.wantNoMore()
}

func TestChangeThatWasNotTakenComesAgain(t *testing.T) {
	t.Parallel()
	c := cloudtest.Start(t)
	feed := feedAt(t, c.URL)
	l := newLaptop(t, feed.URL)
	l.open("by direct callback")
	if err := watch.Run(t.Context(), l.Config); err == nil || !strings.Contains(err.Error(), "another watch") {
		t.Errorf("a second watch on the same state gave %v", err)
	}
	l.shut()
	c.Publish(feed, "news")
	broken := l.Config
	broken.Report = func(context.Context, watch.Change) error { return errors.New("broken pipe") }
	if err := watch.Run(t.Context(), broken); err == nil || err.Error() != "broken pipe" {
		t.Errorf("the watch ended with %v", err)
	}
	l.open()
	l.want(feed.URL)
}

func TestCloudCannotChooseWhatIsReported(t *testing.T) {
	t.Parallel()
	c := cloudtest.Start(t, func(cfg *server.Config) { cfg.NoGateway = true })
	feed := cloudtest.NewFeed(t)
	l := newLaptop(t, feed.URL)
	l.First, l.Cloud = watch.Poll, service(proxy(t, c, func(w http.ResponseWriter, r *http.Request) bool {
		if r.URL.Query().Get("since") != c.EventID(0) {
			return false
		}
		fmt.Fprintf(w, `{"events":[{"id":"1","url":"--force"},{"id":"2","url":"%s/other"},{"id":"3","url":%q}],"next":"3"}`, feed.URL, feed.URL)
		return true
	}))
	l.open()
	if got := l.want(feed.URL); got.ID != "3" {
		t.Errorf("got %+v", got)
	}
}

func TestFeedPastTheRefusalsThatAnAnswerNamesIsFetchedToo(t *testing.T) {
	t.Parallel()
	served, refused := cloudtest.NewFeed(t), cloudtest.NewFeed(t)
	c := cloudtest.Start(t, func(cfg *server.Config) { cfg.Cloud.Topics = []string{served.URL} })
	feeds := []string{served.URL}
	for i := range 1001 {
		feeds = append(feeds, fmt.Sprint(refused.URL, "?n=", i))
	}
	l := newLaptop(t, feeds...)
	l.Cloud = service(c.URL)
	l.open("refuses "+feeds[1001], "by fetching")
}
