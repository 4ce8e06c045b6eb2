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

// A testWatch runs a watch, and keeps its state from one run to the next.
type testWatch struct {
	watch.Config
	t       *testing.T
	changes chan watch.Change
	output  *cloudtest.Log
	stop    func()
}

func newWatch(t *testing.T, feeds ...string) *testWatch {
	tw := &testWatch{t: t, changes: make(chan watch.Change, 1000)}
	tw.Config = watch.Config{
		Feeds: feeds, State: t.TempDir(), Listen: "127.0.0.1:0",
		Report: func(_ context.Context, c watch.Change) error {
			tw.changes <- c
			return nil
		},
	}
	return tw
}

// start starts the watch, and waits until it has shown these messages.
func (tw *testWatch) start(messages ...string) {
	tw.t.Helper()
	output := new(cloudtest.Log)
	tw.output = output
	tw.Say = func(format string, args ...any) { fmt.Fprintf(output, format+"\n", args...) }
	ctx, cancel := context.WithCancel(tw.t.Context())
	done := make(chan error)
	cfg := tw.Config
	go func() { done <- watch.Run(ctx, cfg) }()
	tw.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil || tw.t.Failed() {
			tw.t.Errorf("the watch ended with %v, and said:\n%s", err, output)
		}
	})
	tw.t.Cleanup(tw.stop)
	tw.awaitMessages(messages...)
}

func (tw *testWatch) awaitMessages(messages ...string) {
	tw.t.Helper()
	for _, text := range messages {
		cloudtest.Eventually(tw.t, "the watch to say "+text, func() bool { return tw.output.Count(text) > 0 })
	}
}

func (tw *testWatch) wantChange(feed string) (c watch.Change) {
	tw.t.Helper()
	select {
	case c = <-tw.changes:
	case <-time.After(cloudtest.Patience):
	}
	if c.URL != feed {
		tw.t.Fatalf("got the change %+v, want one of %s", c, feed)
	}
	return c
}

// stopAndWantNoMore stops the watch, and checks that it reported nothing else.
func (tw *testWatch) stopAndWantNoMore() {
	tw.t.Helper()
	tw.stop()
	if len(tw.changes) > 0 {
		tw.t.Errorf("got %+v too", <-tw.changes)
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

// proxy starts a proxy in front of a cloud, and returns its URL. A request is passed on unless intercept returns true.
func proxy(t *testing.T, c *cloudtest.Cloud, intercept func(http.ResponseWriter, *http.Request) bool) string {
	site := cloudtest.NewSite(t)
	target, _ := url.Parse(c.URL)
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	for _, path := range []string{"/pleaseNotify", "/poll", "/events", "/lists"} {
		site.Handle(path, func(w http.ResponseWriter, r *http.Request) {
			if !intercept(w, r) {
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

func TestStoppedWatchGetsEveryChangeOnceAndInOrder(t *testing.T) {
	for mode, wantMessage := range map[watch.Mode]string{watch.Callback: "by direct callback", watch.Stream: "by stream", watch.Poll: "by long polling"} {
		t.Run(string(mode), func(t *testing.T) {
			t.Parallel()
			c := cloudtest.Start(t)
			feeds := []*cloudtest.Feed{feedAt(t, c.URL), feedAt(t, c.URL)}
			tw := newWatch(t, feeds[0].URL, feeds[1].URL, feeds[1].URL)
			tw.First = mode
			tw.start(wantMessage)
			c.Publish(feeds[1], "live")
			tw.wantChange(feeds[1].URL)
			tw.stopAndWantNoMore()

			for i := range 100 {
				feeds[i%2].Post(fmt.Sprint(i))
				c.Ping(cloudtest.REST, feeds[i%2].URL).WantOK()
			}
			c.Stop()
			feeds[0].Down() // The watch now has to remember the feed's cloud.
			tw.start("waiting for")
			feeds[0].Up()
			c.Resume()
			for i := range 100 {
				tw.wantChange(feeds[i%2].URL)
			}
			tw.awaitMessages(wantMessage)
			c.Restart()
			c.Publish(feeds[0], "after")
			tw.wantChange(feeds[0].URL)
			tw.stopAndWantNoMore()
		})
	}
}

func TestFallsBackToStreamAndThenToLongPolling(t *testing.T) {
	for refused, wantMessages := range map[string][]string{
		"/pleaseNotify":         {"no callback", "by stream"},
		"/pleaseNotify /events": {"no callback", "no stream", "by long polling"},
	} {
		t.Run(refused, func(t *testing.T) {
			t.Parallel()
			c := cloudtest.Start(t)
			feed := feedAt(t, proxy(t, c, refusing(refused)))
			c.Config.NoGateway = true // The proxy is this same cloud, under a name that the cloud does not know.
			c.Restart()
			tw := newWatch(t, feed.URL)
			tw.start(wantMessages...)
			c.Publish(feed, "news")
			tw.wantChange(feed.URL)
			tw.stopAndWantNoMore()
		})
	}
}

func TestEachFeedsOwnCloudOrOneForAll(t *testing.T) {
	t.Parallel()
	a := cloudtest.Start(t)
	b := cloudtest.Start(t)
	mine := cloudtest.Start(t)
	atA := feedAt(t, a.URL)
	atB := cloudtest.NewFeed(t)
	atB.SetHead(client.LinkTag("hub", b.URL+"/websub"))
	own := newWatch(t, atA.URL, atB.URL)
	one := newWatch(t, atA.URL, atB.URL)
	one.Cloud = service(mine.URL)
	one.First = watch.Stream
	own.start(a.URL+" by direct", b.URL+" by direct")
	one.start("2 feeds at " + mine.URL)
	for _, c := range []*cloudtest.Cloud{mine, b, mine} { // The gateway of mine subscribes at the other clouds.
		c.Drain()
	}
	for c, feed := range map[*cloudtest.Cloud]*cloudtest.Feed{a: atA, b: atB} {
		c.Publish(feed, "news")
		own.wantChange(feed.URL)
		one.wantChange(feed.URL)
	}
}

func TestCursorPastRetentionReportsEveryFeed(t *testing.T) {
	t.Parallel()
	c := cloudtest.Start(t)
	feed := feedAt(t, c.URL)
	other := cloudtest.NewFeed(t)
	tw := newWatch(t, feed.URL)
	tw.First = watch.Stream
	tw.start("by stream")
	tw.stop()
	c.Publish(feed, "forgotten")
	c.Advance(40 * 24 * time.Hour)
	c.Publish(other, "kept")
	c.Sweep()
	tw.start("by stream")
	if !tw.wantChange(feed.URL).Missed {
		t.Error("it is not marked as missed")
	}
	tw.stopAndWantNoMore()
	tw.start("by stream")
	tw.stopAndWantNoMore()
}

func TestCloudWithoutLogLosesNothingEither(t *testing.T) {
	t.Parallel()
	c := cloudtest.Start(t, func(cfg *server.Config) { cfg.NoGateway = true })
	feed := feedAt(t, proxy(t, c, refusing("/poll /events /lists")))
	tw := newWatch(t, feed.URL)
	tw.start("by direct callback")
	c.Publish(feed, "live")
	tw.wantChange(feed.URL)
	tw.stopAndWantNoMore()
	feed.Post("while closed")
	tw.start("by direct callback")
	tw.wantChange(feed.URL)
	tw.stopAndWantNoMore()
}

func TestFeedWithoutCloudIsFetchedUntilItNamesOne(t *testing.T) {
	t.Parallel()
	c := cloudtest.Start(t)
	feed := cloudtest.NewFeed(t)
	tw := newWatch(t, feed.URL)
	tw.Interval = 20 * time.Millisecond
	tw.start("by fetching")
	feed.SetHead(client.CloudTag(service(c.URL)))
	tw.wantChange(feed.URL)
	tw.awaitMessages("by direct callback")
	c.Publish(feed, "news")
	tw.wantChange(feed.URL)
	tw.stopAndWantNoMore()
}

func TestFeedThatTheCloudRefusesIsFetched(t *testing.T) {
	t.Parallel()
	served := cloudtest.NewFeed(t)
	refused := cloudtest.NewFeed(t)
	c := cloudtest.Start(t, func(cfg *server.Config) { cfg.Cloud.Topics = []string{served.URL} })
	for _, feeds := range [][]string{{served.URL, refused.URL}, {refused.URL}} {
		tw := newWatch(t, feeds...)
		tw.Cloud = service(c.URL)
		tw.Interval = 20 * time.Millisecond
		tw.start("--topics", "by fetching")
		refused.Post(fmt.Sprint(len(feeds)))
		tw.wantChange(refused.URL)
		tw.stopAndWantNoMore()
	}
}

func TestCloudThatLostItsDataIsJoinedAgain(t *testing.T) {
	t.Parallel()
	c := cloudtest.Start(t)
	feed := feedAt(t, c.URL)
	tw := newWatch(t, feed.URL)
	tw.First = watch.Stream
	tw.start("by stream")
	c.Publish(feed, "before")
	tw.wantChange(feed.URL)
	c.Stop()
	c.Config.Data = cloudtest.NewData(t)
	c.Resume()
	if !tw.wantChange(feed.URL).Missed {
		t.Error("the gap is not marked as missed")
	}
	c.Publish(feed, "after")
	tw.wantChange(feed.URL)
}

// The old cursor is within the new log, so the cloud can't tell that it is lost.
func TestCloudWhoseNewLogPassedTheCursorHidesNoChange(t *testing.T) {
	t.Parallel()
	c := cloudtest.Start(t)
	feed := feedAt(t, c.URL)
	tw := newWatch(t, feed.URL)
	tw.First = watch.Stream
	tw.start("by stream")
	c.Publish(feed, "before")
	tw.wantChange(feed.URL)
	tw.stop()
	c.Stop()
	c.Config.Data = cloudtest.NewData(t)
	c.Resume()
	c.Get("/poll", "url", feed.URL, "timeout", "0").WantOK()
	c.Publish(feed, "meanwhile")
	tw.start("by stream")
	if !tw.wantChange(feed.URL).Missed {
		t.Error("the gap is not marked as missed")
	}
	tw.stop()
	tw.start("by stream")
	tw.stopAndWantNoMore()
}

func TestChangeThatWasNotTakenComesAgain(t *testing.T) {
	t.Parallel()
	c := cloudtest.Start(t)
	feed := feedAt(t, c.URL)
	tw := newWatch(t, feed.URL)
	tw.start("by direct callback")
	if err := watch.Run(t.Context(), tw.Config); err == nil || !strings.Contains(err.Error(), "another watch") {
		t.Errorf("a second watch on the same state gave %v", err)
	}
	tw.stop()
	c.Publish(feed, "news")
	broken := tw.Config
	broken.Report = func(context.Context, watch.Change) error { return errors.New("broken pipe") }
	if err := watch.Run(t.Context(), broken); err == nil || err.Error() != "broken pipe" {
		t.Errorf("the watch ended with %v", err)
	}
	tw.start()
	tw.wantChange(feed.URL)
}

func TestCloudCannotChooseWhatIsReported(t *testing.T) {
	t.Parallel()
	c := cloudtest.Start(t, func(cfg *server.Config) { cfg.NoGateway = true })
	feed := cloudtest.NewFeed(t)
	tw := newWatch(t, feed.URL)
	tw.First = watch.Poll
	tw.Cloud = service(proxy(t, c, func(w http.ResponseWriter, r *http.Request) bool {
		if r.URL.Query().Get("since") != c.EventID(0) {
			return false
		}
		fmt.Fprintf(w, `{"events":[{"id":"1","url":"--force"},{"id":"2","url":"%s/other"},{"id":"3","url":%q}],"next":"3"}`, feed.URL, feed.URL)
		return true
	}))
	tw.start()
	if got := tw.wantChange(feed.URL); got.ID != "3" {
		t.Errorf("got %+v", got)
	}
}

func TestRefusedFeedThatTheAnswerDoesNotNameIsFetchedToo(t *testing.T) {
	t.Parallel()
	served := cloudtest.NewFeed(t)
	refused := cloudtest.NewFeed(t)
	c := cloudtest.Start(t, func(cfg *server.Config) { cfg.Cloud.Topics = []string{served.URL} })
	feeds := []string{served.URL}
	for i := range 1001 {
		feeds = append(feeds, fmt.Sprint(refused.URL, "?n=", i))
	}
	tw := newWatch(t, feeds...)
	tw.Cloud = service(c.URL)
	tw.start("refuses "+feeds[1001], "by fetching")
}
