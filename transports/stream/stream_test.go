package stream_test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"rsscloud/internal/cloudtest"
	"rsscloud/internal/server"
	"rsscloud/transports"
	"rsscloud/transports/stream"
)

const day = 24 * time.Hour

func limited(cfg *server.Config) { cfg.Unlimited = nil }

func TestAChangeReachesEveryRoute(t *testing.T) {
	t.Parallel()
	c := cloudtest.Start(t)
	feed := cloudtest.NewFeed(t)
	other := cloudtest.NewFeed(t)
	spelled := strings.Replace(feed.URL, "http", "HTTP", 1)
	readers := follow(t, c, "url", spelled, "entries", "true")
	thin := open(t, c, "/events", "url", feed.URL)
	text := open(t, c, "/stream.txt", "url", spelled)
	atom := open(t, c, "/atom-stream.xml", "url", feed.URL)
	c.Announce(feed.URL) // this is not a change, because following the feed took a baseline
	c.Publish(other, "not asked for")
	feed.Post("one <&>")
	c.Publish(feed, "two")

	for route, next := range readers {
		e := next()
		_, err := time.Parse(time.RFC3339, e.Time)
		if err != nil || e.ID != c.EventID(2) || e.URL != spelled || fmt.Sprint(e.Entries) != "[{two} {one <&>}]" {
			t.Errorf("%s sent %+v", route, e)
		}
	}
	if e := thin.event(); e.URL != feed.URL || e.Entries != nil || thin.lastID != c.EventID(2) {
		t.Errorf("without entries, got %+v with id %s", e, thin.lastID)
	}
	if line := text.line(); line != spelled {
		t.Errorf("/stream.txt sent %q", line)
	}
	next := atom.atom()
	first := next()
	one := skipTicks(next)
	two := skipTicks(next)
	if first.XMLName.Local != "time" || fmt.Sprint(one.Titles, two.Titles) != "[one <&>] [two]" {
		t.Errorf("the Atom stream sent %+v, %+v, %+v", first, one, two)
	}
	if tick := next(); tick.XMLName.Local != "time" {
		t.Errorf("an idle Atom stream sent %+v", tick)
	}
	for _, b := range []*body{thin, text, atom} {
		if h := b.Header; h.Get("Access-Control-Allow-Origin") != "*" || h.Get("X-Accel-Buffering") != "no" || b.TransferEncoding != nil {
			t.Errorf("%s has the header %v", b.Request.URL.Path, h)
		}
	}
	if items := changes(t, c, "url", feed.URL).Items; len(items) != 1 || items[0].Link != feed.URL {
		t.Errorf("/changes.rss has %+v", items)
	}
}

func TestClosedLaptopMissesNothing(t *testing.T) {
	t.Parallel()
	c := cloudtest.Start(t).Freeze()
	feeds := []*cloudtest.Feed{listedFeed(t), listedFeed(t), listedFeed(t)}
	urls := []string{"url", feeds[0].URL, "url", feeds[1].URL, "url", feeds[2].URL}
	filters := map[string][]string{"urls": urls, "list": {"list", newList(t, c, feeds[0].URL, feeds[1].URL, feeds[2].URL)}, "firehose": nil}
	c.Advance(time.Minute) // they are listed
	before := open(t, c, "/events", append(urls, "entries", "true")...)
	c.Publish(feeds[0], "seen")
	cursor := before.event().ID
	before.Body.Close()
	c.Advance(time.Hour)
	closed := c.Now().Unix()
	stranger := cloudtest.NewFeed(t)
	const missed = 100
	for i := range missed {
		feeds[i%3].SetPosts(strconv.Itoa(i))
		c.Announce(feeds[i%3].URL)
		if i%10 == 0 {
			c.Publish(stranger, "not asked for "+strconv.Itoa(i))
		}
	}
	c.Restart()

	// The readers are opened first and checked later, after one more change, which shows that nothing came twice.
	var checks []func()
	inOrder := func(what string, next func(i int) (ok bool, got any)) {
		checks = append(checks, func() {
			for i := range missed + 1 {
				if ok, got := next(i); !ok {
					t.Errorf("%s: change %d is %+v", what, i, got)
					return
				}
			}
		})
	}
	for name, filter := range filters {
		query := slices.Concat(filter, []string{"since", cursor, "entries", "true"})
		for route, next := range follow(t, c, query...) {
			inOrder(name+route, func(i int) (bool, any) {
				e := next()
				return e.URL == feeds[i%3].URL && fmt.Sprint(e.Entries) == fmt.Sprintf("[{%d}]", i), e
			})
		}
		text := open(t, c, "/stream.txt", query...)
		inOrder(name+"/stream.txt", func(i int) (bool, any) {
			line := text.line()
			return line == feeds[i%3].URL, line
		})
		atom := open(t, c, "/atom-stream.xml", slices.Concat(filter, []string{"since", fmt.Sprint(closed)})...).atom()
		inOrder(name+"/atom-stream.xml", func(i int) (bool, any) {
			part := skipTicks(atom)
			return slices.Equal(part.Titles, []string{strconv.Itoa(i)}), part
		})
		var rss changesFeed
		inOrder(name+"/changes.rss", func(i int) (bool, any) {
			if i == 0 {
				rss = changes(t, c, query...)
			}
			return len(rss.Items) == missed+1 && rss.Items[missed-i].Link == feeds[i%3].URL, rss
		})
	}
	c.Publish(feeds[missed%3], strconv.Itoa(missed))
	for _, check := range checks {
		check()
	}
}

func TestBrowserGetsACursorBeforeAnyEventAndItsHeaderWins(t *testing.T) {
	t.Parallel()
	c := cloudtest.Start(t)
	feed := cloudtest.NewFeed(t)
	c.Publish(feed, "one")
	if b := open(t, c, "/events", "url", feed.URL); b.line() != ":" || b.line() != "id: "+c.EventID(1) {
		t.Error("the stream did not open with its cursor")
	}
	c.Publish(feed, "two")
	req, err := http.NewRequestWithContext(deadlineCtx(t), http.MethodGet, c.URL+"/events?"+cloudtest.Form("url", feed.URL, "since", "0"), nil)
	must(t, err)
	req.Header.Set("Last-Event-ID", c.EventID(1))
	if e := openRequest(t, req).event(); e.ID != c.EventID(2) {
		t.Errorf("got %+v, want event 2", e)
	}
}

func TestLostCursorIsReported(t *testing.T) {
	t.Parallel()
	c := cloudtest.Start(t).Freeze()
	feed := cloudtest.NewFeed(t)
	poll(t, c, "url", feed.URL, "entries", "true")
	longAgo := fmt.Sprint(c.Now().Unix())
	c.Publish(feed, "trimmed")
	c.Publish(feed, "trimmed too")
	c.Advance(5 * day)
	poll(t, c, "url", feed.URL, "entries", "true")
	c.Publish(feed, "kept")
	c.Advance(3 * day)
	c.Sweep()

	if reply := poll(t, c, "url", feed.URL, "since", c.EventID(2)); reply.Missed || len(reply.Events) != 1 {
		t.Errorf("the last cursor that lost nothing got %+v", reply)
	}
	for route, next := range follow(t, c, "url", feed.URL, "since", c.EventID(1)) {
		first := next()
		second := next()
		if !first.Missed || second.ID != c.EventID(3) {
			t.Errorf("%s sent %+v, then %+v", route, first, second)
		}
	}
	if b := open(t, c, "/stream.txt", "url", feed.URL, "since", c.EventID(1)); b.line() != "# missed" || b.line() != feed.URL {
		t.Error("/stream.txt did not report the loss, and then go on")
	}
	if items := changes(t, c, "url", feed.URL, "since", c.EventID(1)).Items; len(items) != 2 || items[1].Category != "missed" {
		t.Errorf("/changes.rss has %+v", items)
	}
	atom := open(t, c, "/atom-stream.xml", "url", feed.URL, "since", longAgo).atom()
	first := skipTicks(atom)
	second := skipTicks(atom)
	if first.Missed == 0 || fmt.Sprint(second.Titles) != "[kept]" {
		t.Errorf("the Atom stream sent %+v, then %+v", first, second)
	}
	atom = open(t, c, "/atom-stream.xml", "url", feed.URL, "since", fmt.Sprint(c.Now().Add(-4*day).Unix())).atom()
	first = skipTicks(atom)
	if fmt.Sprint(first.Titles) != "[kept]" {
		t.Errorf("within retention, the Atom stream sent %+v", first)
	}

	future := follow(t, c, "url", feed.URL, "since", c.EventID(999))
	for route, next := range future {
		if e := next(); !e.Missed {
			t.Errorf("for a cursor of another database, %s sent %+v", route, e)
		}
	}
	c.Publish(feed, "new")
	for route, next := range future {
		if e := next(); e.ID != c.EventID(4) {
			t.Errorf("after that, %s sent %+v", route, e)
		}
	}
}

func TestFirehoseHasListedFeedsOnlyAndTheirFirstChanges(t *testing.T) {
	t.Parallel()
	c := cloudtest.Start(t).Freeze()
	public := listedFeed(t)
	private := cloudtest.NewFeed(t)
	readers := follow(t, c, "entries", "true")
	c.Publish(private, "secret")
	c.Publish(public, "before it was listed")
	c.Publish(public, "that too")
	byURL := open(t, c, "/events", "url", public.URL, "url", private.URL)
	if reply := poll(t, c, "since", "0"); len(reply.Events) > 0 {
		t.Fatalf("before any feed is listed, the firehose has %+v", reply)
	}
	c.Advance(3 * time.Second)
	c.Publish(private, "secret again")
	c.Publish(public, "listed")

	for route, next := range follow(t, c, "entries", "true", "since", "0") {
		readers["replayed "+route] = next
	}
	for route, next := range readers {
		if got := fmt.Sprint(next().Entries, next().Entries, next().Entries); got != "[{before it was listed} {first}] [{that too}] [{listed}]" {
			t.Errorf("%s sent %s", route, got)
		}
	}
	first := byURL.event()
	second := byURL.event()
	if first.URL != private.URL || second.URL != public.URL {
		t.Errorf("a stream that follows the feeds by URL got %+v and %+v, want no repeat", first, second)
	}
	if rss := c.Get("/changes.rss").Body; strings.Count(rss, public.URL) != 3 || strings.Contains(rss, private.URL) {
		t.Errorf("/changes.rss is %s", rss)
	}

	public.Serve("/", "text/html", "no more links")
	c.Advance(2 * day)
	c.Publish(public, "has the page searched again")
	c.Advance(time.Minute)
	reply := poll(t, c, "since", "0")
	rss := changes(t, c)
	if len(reply.Events)+len(rss.Items) > 0 {
		t.Errorf("once unlisted, the feed is still in %+v and %+v", reply, rss)
	}
}

func TestFirehoseEntriesOutlastTheirFollowerAndARestart(t *testing.T) {
	t.Parallel()
	c := cloudtest.Start(t, func(cfg *server.Config) { cfg.Cloud.ListAll = true }).Freeze()
	feed := cloudtest.NewFeed(t)
	c.Publish(feed, "nobody wanted it")
	poll(t, c, "entries", "true")
	c.Restart()
	c.Advance(23 * time.Hour)
	c.Publish(feed, "kept")
	c.Advance(3 * time.Hour)
	c.Publish(feed, "too late")
	c.Sweep()
	events := poll(t, c, "entries", "true", "since", "0").Events
	if len(events) != 3 || events[0].Entries != nil || fmt.Sprint(events[1].Entries) != "[{kept}]" || events[2].Entries != nil {
		t.Errorf("got %+v", events)
	}
}

func TestFollowingLastsSevenDaysAndAnOpenStreamRenewsIt(t *testing.T) {
	t.Parallel()
	c := cloudtest.Start(t, limited, func(cfg *server.Config) { cfg.Cloud.MaxFeedsPerCaller = 3 }).Freeze()
	once := cloudtest.NewFeed(t)
	followed := cloudtest.NewFeed(t)
	listed := cloudtest.NewFeed(t)
	fourth := cloudtest.NewFeed(t)
	poll(t, c, "url", once.URL)
	stream := open(t, c, "/events", "url", followed.URL, "list", newList(t, c, listed.URL), "entries", "true")
	c.Get("/poll", "url", fourth.URL).WantStatus(http.StatusTooManyRequests).WantRefusal(fourth.URL, "--unlimited")

	c.Advance(7*day - time.Minute)
	c.Sweep()
	if !wanted(c, once.URL) {
		t.Error("a feed was dropped within seven days")
	}
	c.Advance(day)
	c.Sweep()
	if wanted(c, once.URL) {
		t.Error("a feed is still wanted after eight days")
	}
	poll(t, c, "url", fourth.URL) // it takes the place of the dropped feed
	c.Advance(40 * day)
	c.Sweep()
	for _, feed := range []*cloudtest.Feed{followed, listed} {
		c.Publish(feed, "news")
		e := stream.event()
		if !wanted(c, feed.URL) || fmt.Sprint(e.Entries) != "[{news}]" {
			t.Errorf("an open stream did not keep its feed and entries wanted: %+v", e)
		}
	}
}

func TestPingOfATwinReachesAFollowedFeed(t *testing.T) {
	t.Parallel()
	c := cloudtest.Start(t)
	feed := cloudtest.NewFeed(t)
	stream := open(t, c, "/events", "url", feed.URL)
	feed.Post("news")
	c.Announce(feed.URL + "/")
	if e := stream.event(); e.URL != feed.URL {
		t.Errorf("got %+v", e)
	}
}

func TestFeedsAreAddedAndDroppedOnAnOpenSocket(t *testing.T) {
	t.Parallel()
	c := cloudtest.Start(t)
	a := cloudtest.NewFeed(t)
	b := cloudtest.NewFeed(t)
	s := dial(t, c, "firehose", "false")
	if answer := s.exchange(`{"add":["` + a.URL + `"]}`); answer.Next != c.EventID(0) || answer.Error != "" {
		t.Errorf("adding got %+v", answer)
	}
	c.Publish(a, "news")
	if e := s.event(); e.URL != a.URL {
		t.Errorf("got %+v", e)
	}
	s.exchange(`{"drop":["` + a.URL + `"],"add":["` + b.URL + `"]}`)
	c.Publish(a, "dropped")
	c.Publish(b, "added")
	e := s.event()
	answer := s.exchange(`{}`)
	if e.URL != b.URL || answer.Next != c.EventID(3) {
		t.Errorf("got %+v, then %+v", e, answer)
	}
	cloudtest.Contains(t, s.exchange(`{"add":["ftp://a.example/"]}`).Error, "ftp://a.example/", "http://")
	cloudtest.Contains(t, s.exchange(`{"subscribe":[]}`).Error, "subscribe", `"add"`)

	// A message in fragments, then a ping, then a clean close.
	w, err := s.Writer(deadlineCtx(t), websocket.MessageText)
	must(t, err)
	for _, part := range []string{`{"add":`, strings.Repeat(" ", 10_000), `[]}`} {
		_, err = io.WriteString(w, part)
		must(t, err)
	}
	must(t, w.Close())
	if answer := s.event(); answer.Next != c.EventID(3) || answer.Error != "" {
		t.Errorf("a fragmented message got %+v", answer)
	}
	must(t, s.Ping(s.CloseRead(deadlineCtx(t))))
	must(t, dial(t, c).Close(websocket.StatusNormalClosure, ""))

	s = dial(t, c)
	must(t, s.Write(deadlineCtx(t), websocket.MessageText, []byte("\xff")))
	s.wantClosed(websocket.StatusInvalidFramePayloadData)
}

func TestBadCallsAreRefusedByName(t *testing.T) {
	t.Parallel()
	served := cloudtest.NewFeed(t)
	other := cloudtest.NewFeed(t)
	c := cloudtest.Start(t, func(cfg *server.Config) {
		cfg.Cloud.Topics = []string{served.Site.URL + "/", other.Site.URL + "/guarded"}
		cfg.Outbound.Allow = []netip.Prefix{netip.PrefixFrom(served.Addr.Addr(), 32)}
	})
	ws := c.With("Upgrade", "websocket")
	for _, path := range []string{"/poll", "/events", "/ws", "/stream.txt", "/atom-stream.xml", "/changes.rss"} {
		for _, bad := range []struct{ name, value string }{
			{"since", "yesterday"}, {"since", "-1"}, {"url", "blog.example/rss"}, {"url", ""}, {"list", "unknown"}, {"list", ""},
			{"track", "go ("}, {"entries", "perhaps"}, {"feed", served.URL},
		} {
			ws.Get(path, bad.name, bad.value).WantStatus(http.StatusBadRequest).WantRefusal(bad.name)
		}
		ws.Get(path, "url", other.URL).WantStatus(http.StatusForbidden).WantRefusal(other.URL, "--topics")
		if served.Addr.Addr() != other.Addr.Addr() {
			ws.Get(path, "url", other.Site.URL+"/guarded").WantStatus(http.StatusForbidden).WantRefusal("--allow-net")
		}
	}
	c.Get("/poll", "timeout", "soon").WantStatus(http.StatusBadRequest).WantRefusal("timeout", "soon")
	c.Get("/atom-stream.xml", "since", "1800000000000").WantStatus(http.StatusBadRequest).WantRefusal("seconds")
	c.Get("/ws").WantStatus(http.StatusBadRequest).WantRefusal("handshake")
	if other.Connections() > 0 {
		t.Error("a refused feed was fetched")
	}
}

func TestOpenStreamsAreLimitedAndPingsStillPass(t *testing.T) {
	t.Parallel()
	c := cloudtest.Start(t, limited, func(cfg *server.Config) { cfg.MaxStreams = 200 })
	feed := cloudtest.NewFeed(t)
	var streams []*body
	for range 200 {
		streams = append(streams, open(t, c, "/events", "url", feed.URL))
	}
	c.Get("/events").WantStatus(http.StatusTooManyRequests).WantRefusal("200 open streams", "--unlimited")
	if from := cloudtest.NewAddr(); from.String() != "127.0.0.1" {
		c.From(from).Get("/events").WantStatus(http.StatusServiceUnavailable).WantRefusal("open files")
	}
	c.Publish(feed, "news")
	for _, s := range streams {
		s.event()
	}
	streams[0].Body.Close()
	cloudtest.Eventually(t, "a place to come free", func() bool { return c.Get("/poll", "timeout", "0").OK })
}

// So many polls wait here that the later ones take their sockets from net/http, so both ways of waiting are tested.
func TestWaitingPollsAreAnsweredByAChangeATimeoutOrAStop(t *testing.T) {
	t.Parallel()
	c := cloudtest.Start(t)
	changing := cloudtest.NewFeed(t)
	quiet := cloudtest.NewFeed(t)
	const each = 150
	replies := map[string]chan cloudtest.Reply{changing.URL: make(chan cloudtest.Reply), quiet.URL: make(chan cloudtest.Reply)}
	for range each {
		for url, answered := range replies {
			go func() { answered <- c.Get("/poll", "url", url, "timeout", "300") }()
		}
	}
	cloudtest.Eventually(t, "the polls to wait", func() bool { return c.Server.Streams.Open() == 2*each })
	if got := c.Get("/poll", "timeout", "1").Body; got != `{"events":[],"next":"`+c.EventID(0)+`","missed":false}`+"\n" {
		t.Errorf("a timeout got %s", got)
	}
	c.Publish(changing, "news")
	for range each {
		if reply := decode(t, (<-replies[changing.URL]).Body); len(reply.Events) != 1 || reply.Next != c.EventID(1) {
			t.Fatalf("a change got %+v", reply)
		}
	}
	events := open(t, c, "/events")
	socket := dial(t, c)
	c.Stop()
	for range each {
		if reply := decode(t, (<-replies[quiet.URL]).WantOK().Body); len(reply.Events) != 0 || reply.Next != c.EventID(1) {
			t.Fatalf("a stop got %+v", reply)
		}
	}
	socket.wantClosed(websocket.StatusGoingAway)
	_, err := io.ReadAll(events.lines)
	must(t, err)
}

func TestChangesFeedIsCacheable(t *testing.T) {
	t.Parallel()
	c := cloudtest.Start(t, func(cfg *server.Config) { cfg.Cloud.ListAll = true })
	feed := cloudtest.NewFeed(t)
	c.Publish(feed, "one")
	first := c.Get("/changes.rss").WantOK()
	cloudtest.Contains(t, first.Header.Get("Cache-Control"), "public", "max-age")
	cloudtest.Contains(t, first.Body, "/changes.rss?since="+c.EventID(1), "<title>A blog</title>")
	again := c.With("If-None-Match", first.Header.Get("ETag"))
	again.Get("/changes.rss").WantStatus(http.StatusNotModified)
	c.Publish(feed, "two")
	again.Get("/changes.rss").WantStatus(http.StatusOK)
	cloudtest.Contains(t, c.Get("/changes.rss", "url", feed.URL).Header.Get("Cache-Control"), "private")
}

// With HTTP/2 there is no socket to take over, so the stream writes through net/http.
func TestKeepAlivesOverHTTP2CarryTheCursor(t *testing.T) {
	t.Parallel()
	c := cloudtest.Start(t)
	feed := cloudtest.NewFeed(t)
	other := cloudtest.NewFeed(t)
	e := c.Server.Cloud
	streams := stream.NewHandler(stream.Core{Events: e.Events, Contents: e.Contents, Reports: e.Reports, Now: e.Now}, "", 10)
	streams.SetKeepAlive(10 * time.Millisecond)
	front := httptest.NewUnstartedServer(transports.NewRouter(transports.Config{Engine: e, Streams: streams}))
	front.EnableHTTP2 = true
	front.StartTLS()
	defer front.Close()
	defer streams.Close()
	front.Client().Timeout = cloudtest.Patience
	res, err := front.Client().Get(front.URL + "/events?" + cloudtest.Form("url", feed.URL))
	must(t, err)
	defer res.Body.Close()
	b := &body{t: t, lines: bufio.NewReader(res.Body)}

	c.Publish(other, "not asked for")
	for b.line() != "id: "+c.EventID(1) {
		continue
	}
	c.Publish(feed, "news")
	got := b.event()
	if res.ProtoMajor != 2 || got.ID != c.EventID(2) {
		t.Errorf("over %s, got %+v", res.Proto, got)
	}
}
