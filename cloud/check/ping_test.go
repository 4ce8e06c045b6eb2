package check_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"rsscloud/cloud"
	ct "rsscloud/internal/cloudtest"
)

func TestFormIsReadWhateverItsContentType(t *testing.T) {
	t.Parallel()
	c, feed, r := ct.StartSubscribed(t, ct.REST)
	for i, contentType := range []string{"", "text/plain", "application/x-www-form-urlencoded; charset=UTF-8"} {
		feed.Post(strconv.Itoa(i))
		c.Do(http.MethodPost, "/ping", contentType, ct.Form("url", feed.URL)).As(ct.REST).WantOK()
		c.Drain()
		r.Want(i + 1)
	}
	c.Do(http.MethodPost, "/ping", "", "").As(ct.REST).WantRefusal("missing", "url")
	ct.Equal(t, "lines in the log", c.Log.Count("refused", "/ping", "missing"), 1)
}

func TestRoutesTakeAnyLetterCaseAndAFinalSlash(t *testing.T) {
	t.Parallel()
	c, feed, r := ct.StartSubscribed(t, ct.REST)
	for i, path := range []string{"/ping/", "/rsscloud/ping", "/rssCloud/Ping/"} {
		feed.Post(path)
		c.Post(path, "url", feed.URL).As(ct.REST).WantOK()
		c.Drain()
		r.Want(i + 1)
	}
}

func TestMalformedCallsAreRefusedInTheirOwnProtocol(t *testing.T) {
	t.Parallel()
	c, feed, r := ct.StartSubscribed(t, ct.REST)
	feed.Post("news")
	rpc := ct.MethodCall("rssCloud.ping", feed.URL)
	envelope := ct.Envelope("<ping>" + ct.Element("url", feed.URL) + "</ping>")
	c.Do(http.MethodPost, "/RPC2", "text/xml", rpc[:len(rpc)-20]).As(ct.XMLRPC).WantRefusal("XML")
	c.Do(http.MethodPost, "/soap", "text/xml", envelope[:len(envelope)-20]).As(ct.SOAP).WantRefusal("XML")
	c.XMLRPC("rssCloud.pong", feed.URL).WantRefusal("rssCloud.pong", "not defined")
	c.SOAP("/soap", "pong", ct.Element("url", feed.URL)).WantRefusal("pong", "not defined")
	c.Post("/ping", "url1", feed.URL, "url2", "rss.xml").As(ct.REST).WantRefusal("must start with http")
	c.Drain()
	r.Want(0)
}

func TestFeedsOwnTimestampsAreNoChange(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t)
	feed := ct.NewFeed(t)
	r := ct.NewReader(t, ct.REST)
	stamp := func() {
		c.Skip(time.Second)
		now := c.Now().UTC().Format(http.TimeFormat)
		feed.SetHead("<lastBuildDate>" + now + "</lastBuildDate><!-- built " + now + " -->")
		feed.OnFetch(ct.Header("Last-Modified", now))
	}
	stamp()
	c.Subscribe(r, feed.URL)
	for range 5 {
		stamp()
		c.Announce(feed.URL)
		last := c.Last(feed.URL, cloud.RecordPing)
		ct.Equal(t, "outcome", last.Outcome, cloud.Unchanged)
		ct.Contains(t, last.Detail, "timestamps")
	}
	r.Want(0)
	stamp()
	c.Publish(feed, "news")
	r.Want(1)
}

func TestEveryDifferenceInTheItemsIsOneChange(t *testing.T) {
	t.Parallel()
	sameGUID := slices.Repeat([]string{ct.Item("same", "again")}, 10)
	noGUID := func(title string) string { return "<item>" + ct.Element("title", title) + "</item>" }
	for name, tc := range map[string]struct {
		before, after string
		diff          []string
	}{
		"one guid for all": {ct.RSS(sameGUID...), ct.RSS(ct.Item("same", "new"), strings.Join(sameGUID, "")), []string{"new"}},
		"no guids":         {ct.RSS(noGUID("a"), noGUID("b")), ct.RSS(noGUID("new"), noGUID("a"), noGUID("b")), []string{"new"}},
		"a word corrected": {ct.RSS(ct.Item("1", "a"), ct.Item("2", "tie")), ct.RSS(ct.Item("1", "a"), ct.Item("2", "the")), []string{"the"}},
		"an item removed":  {ct.RSS(ct.Item("1", "a"), ct.Item("2", "b")), ct.RSS(ct.Item("1", "a")), nil},
		"a new subtitle":   {ct.RSS("<description>a</description>", ct.Item("1", "a")), ct.RSS("<description>b</description>", ct.Item("1", "a")), nil},
		"broken XML":       {ct.RSS("<description>a & b</description>"), ct.RSS(ct.Item("1", "new")), []string{"new"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := ct.StartFrozen(t)
			site := ct.NewSite(t)
			feed := site.Serve("/rss.xml", ct.FeedType, tc.before)
			thin := site.Reader(ct.REST, "/thin")
			whole := site.Reader(ct.WebSub, "/whole")
			diff := site.Reader(ct.PuSH, "/diff")
			for _, r := range []*ct.Reader{thin, whole, diff} {
				c.Subscribe(r, feed)
			}
			c.Announce(feed)
			thin.Want(0)
			site.Serve("/rss.xml", ct.FeedType, tc.after)
			c.Announce(feed)
			c.Advance(time.Hour)
			thin.Want(1)
			ct.Equal(t, "WebSub's body", whole.Want(1).Text, tc.after)
			if tc.diff == nil {
				diff.Want(0)
				return
			}
			ct.Equal(t, "PuSH's entries", ct.Titles(t, diff.Want(1).Text), tc.diff)
		})
	}
}

func TestFeedThatTurnsIntoNoFeedIsAFailedCheck(t *testing.T) {
	t.Parallel()
	c, feed, r := ct.StartSubscribed(t, ct.WebSub)
	for _, body := range []string{"", "<html><body>Back soon</body></html>"} {
		feed.OnFetch(ct.Answer(http.StatusOK, body, "Content-Type", "text/html"))
		c.Announce(feed.URL)
		ct.Equal(t, "outcome", c.Last(feed.URL, cloud.RecordPing).Outcome, cloud.NotRead)
	}
	feed.OnFetch(nil)
	c.Announce(feed.URL)
	r.Want(0)
}

func TestPingsDuringACheckShareOneMore(t *testing.T) {
	t.Parallel()
	c, feed, r := ct.StartSubscribed(t, ct.WebSub)
	gate := ct.NewGate(t)
	feed.OnFetch(gate.Hold)
	c.Ping(ct.REST, feed.URL).WantOK()
	gate.Await(1)
	feed.Post("news")
	ct.Together(50, func(i int) {
		if reply := c.Ping(ct.Protocols()[i%5], feed.URL); !reply.OK {
			t.Errorf("a ping in a flood was refused: %s", reply.Body)
		}
	})
	ct.Equal(t, "fetches at once", gate.Arrived(), 1)
	gate.Open()
	c.Drain()
	ct.Equal(t, "checks", gate.Arrived(), 2)
	ct.Equal(t, "body", r.Want(1).Text, feed.Body())
}

func TestOneChangeIsDeliveredOnceHoweverOftenItIsAskedFor(t *testing.T) {
	ct.ForEachProtocol(t, ct.Protocols(), func(t *testing.T, p ct.Protocol) {
		c, feed, r := ct.StartSubscribed(t, p)
		c.Subscribe(r, feed.URL)
		feed.Post("news")
		ct.Together(10, func(i int) { c.Ping(ct.Protocols()[i%5], feed.URL) })
		c.Drain()
		c.Restart()
		for range 6 {
			c.Advance(time.Hour)
		}
		ct.Equal(t, "attempts", len(r.Attempts()), 1)
	})
}

// wantRechecks checks that a feed is fetched once after each pause, never earlier, and then no more.
func wantRechecks(t *testing.T, c *ct.Cloud, feed *ct.Feed, pauses ...time.Duration) {
	t.Helper()
	before := feed.Fetches()
	for i, pause := range pauses {
		c.Advance(pause - time.Second)
		ct.Equal(t, fmt.Sprint("rechecks just before the pause of ", pause), feed.Fetches()-before, i)
		c.Advance(time.Second + time.Millisecond)
		ct.Equal(t, fmt.Sprint("rechecks after the pause of ", pause), feed.Fetches()-before, i+1)
	}
	c.Advance(12 * time.Hour)
	ct.Equal(t, "rechecks in all", feed.Fetches()-before, len(pauses))
}

// usualRecheckPauses returns the pauses that put the rechecks at 5 s, 30 s, 2 min and 10 min.
func usualRecheckPauses() []time.Duration {
	return []time.Duration{5 * time.Second, 25 * time.Second, 90 * time.Second, 8 * time.Minute}
}

func TestRechecksFollowTheirSchedule(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		hook   ct.Hook
		change bool
		pauses []time.Duration
	}{
		"nothing new":          {nil, false, usualRecheckPauses()},
		"unreadable":           {ct.Answer(http.StatusInternalServerError, ""), false, usualRecheckPauses()},
		"cached for an hour":   {ct.Header("Cache-Control", "max-age=3700", "Age", "100"), false, append(usualRecheckPauses(), 50*time.Minute+time.Second)},
		"changed, but old":     {ct.Header("Age", "100"), true, usualRecheckPauses()},
		"changed, and fresh":   {nil, true, nil},
		"asked to come slower": {ct.Answer(http.StatusTooManyRequests, "", "Retry-After", "60"), false, []time.Duration{time.Minute, time.Minute, 90 * time.Second, 8 * time.Minute}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, feed, _ := ct.StartSubscribed(t, ct.REST)
			c.Advance(time.Hour)
			feed.OnFetch(tc.hook)
			if tc.change {
				feed.Post("news")
			}
			c.Announce(feed.URL)
			wantRechecks(t, c, feed, tc.pauses...)
		})
	}
}

func TestChangeBehindACacheIsFoundByARecheck(t *testing.T) {
	t.Parallel()
	c, feed, thin := ct.StartSubscribed(t, ct.REST)
	fat := ct.NewReader(t, ct.WebSub)
	c.Subscribe(fat, feed.URL)
	stale := ct.Answer(http.StatusOK, feed.Body(), "Age", "40")
	until := c.Now().Add(20 * time.Second)
	feed.OnFetch(func(w http.ResponseWriter, r *ct.Request) bool {
		ct.Contains(t, r.Header.Get("Cache-Control"), "no-cache")
		return c.Now().Before(until) && stale(w, r)
	})
	c.Publish(feed, "news")
	fat.Want(0)
	wantRechecks(t, c, feed, usualRecheckPauses()[:2]...)
	thin.Want(1)
	ct.Equal(t, "body", fat.Want(1).Text, feed.Body())
}

func TestBaselineDoesNotSwallowTheChangeOfAWaitingPing(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t)
	feed := ct.NewFeed(t)
	first := ct.NewReader(t, ct.WebSub)
	feed.OnFetch(ct.Answer(http.StatusServiceUnavailable, ""))
	c.Subscribe(first, feed.URL)
	c.Publish(feed, "news")
	feed.OnFetch(nil)
	c.Subscribe(ct.NewReader(t, ct.REST), feed.URL)
	c.Advance(time.Minute)
	ct.Equal(t, "body", first.Want(1).Text, feed.Body())
}

// meetLastRecheck has an old ping's last recheck come due while a call's check is held at the returned gate.
func meetLastRecheck(t *testing.T, c *ct.Cloud, feed *ct.Feed, call func()) *ct.Gate {
	c.Announce(feed.URL)
	for _, pause := range usualRecheckPauses()[:3] {
		c.Advance(pause)
	}
	gate := ct.NewGate(t)
	feed.OnFetch(gate.Hold)
	var calling sync.WaitGroup
	calling.Go(call)
	t.Cleanup(calling.Wait)
	gate.Await(1)
	c.Skip(usualRecheckPauses()[3])
	// Drain has the recheck claimed, and can't end while the gate is shut.
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	_ = c.Server.Cloud.Drain(ctx)
	return gate
}

func TestPingThatMeetsAnOlderPingsLastRecheckGetsItsOwnRechecks(t *testing.T) {
	t.Parallel()
	c, feed, r := ct.StartSubscribed(t, ct.REST)
	meetLastRecheck(t, c, feed, func() { c.Ping(ct.REST, feed.URL).WantOK() }).Open()
	c.Drain()
	feed.Post("news that a cache hid")
	c.Advance(time.Minute)
	r.Want(1)
}

func TestPingThatJoinsAnOlderPingsLastRecheckIsStoredAsItself(t *testing.T) {
	t.Parallel()
	c, feed, r := ct.StartSubscribed(t, ct.REST)
	core := c.Server.Cloud
	gate := meetLastRecheck(t, c, feed, func() { _ = core.Contents.Copy(t.Context(), feed.URL, func(cloud.Copy) {}) })
	c.Ping(ct.REST, feed.URL).WantOK()
	c.Interrupt()
	gate.Open()
	c.Resume()
	c.Drain()
	feed.Post("news that a cache hid")
	c.Advance(time.Minute)
	r.Want(1)
}

func TestOlderCopyFromACacheIsNoChange(t *testing.T) {
	t.Parallel()
	c, feed, r := ct.StartSubscribed(t, ct.WebSub)
	old := feed.Body()
	c.Publish(feed, "news")
	feed.OnFetch(ct.Answer(http.StatusOK, old, "Age", "60"))
	c.Announce(feed.URL)
	feed.OnFetch(nil)
	c.Advance(time.Hour)
	r.Want(1)
}

func TestRechecksSurviveARestart(t *testing.T) {
	t.Parallel()
	c, feed, r := ct.StartSubscribed(t, ct.REST)
	c.Announce(feed.URL)
	c.Interrupt()
	feed.Post("late")
	c.Resume()
	wantRechecks(t, c, feed, usualRecheckPauses()[0])
	r.Want(1)
}

func TestAnsweredPingSurvivesARestartDuringItsCheck(t *testing.T) {
	t.Parallel()
	c, feed, r := ct.StartSubscribed(t, ct.WebSub)
	feed.Post("news")
	feed.OnFetch(ct.NewGate(t).Hold)
	c.Ping(ct.XMLRPC, feed.URL).WantOK()
	c.Interrupt()
	feed.OnFetch(nil)
	c.Resume()
	c.Advance(5 * time.Second)
	ct.Equal(t, "body", r.Want(1).Text, feed.Body())
}

func TestFeedThatNobodyWantsGetsOneFetch(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t)
	feed := ct.NewFeed(t)
	c.Announce(feed.URL)
	c.Announce(feed.URL)
	ct.Equal(t, "fetches", feed.Fetches(), 2)
	wantRechecks(t, c, feed)
}

func TestLargeFeedPingedBeforeAnyoneWantedItIsJudgedWhole(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t)
	feed := ct.NewFeed(t)
	r := ct.NewReader(t, ct.WebSub)
	feed.SetHead(ct.Element("description", strings.Repeat("long ", 100_000)))
	c.Announce(feed.URL)
	c.Subscribe(r, feed.URL)
	c.Announce(feed.URL)
	r.Want(0)
	c.Publish(feed, "news")
	ct.WantBody(t, r.Want(1), feed.Body())
}
