package server_test

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"rsscloud/cloud"
	ct "rsscloud/internal/cloudtest"
	"rsscloud/internal/pgtest"
	"rsscloud/internal/server"
)

func TestBodyOfACallIsLimitedToAMebibyte(t *testing.T) {
	t.Parallel()
	c, feed, r := ct.StartSubscribed(t, ct.REST)
	for i, call := range []struct {
		protocol   ct.Protocol
		path, body string
	}{
		{ct.REST, "/ping", ct.Form("url", feed.URL, "pad", "")},
		{ct.XMLRPC, "/RPC2", ct.MethodCall("rssCloud.ping", feed.URL)},
		{ct.SOAP, "/soap", ct.Envelope("<ping>" + ct.Element("url", feed.URL) + "</ping>")},
		{ct.WebSub, "/websub", ct.Form("hub.mode", "publish", "hub.url", feed.URL, "pad", "")},
	} {
		send := func(size int) ct.Reply {
			// The client waits for 100 Continue, so that a refusal does not race with the rest of the body.
			reply := c.With("Expect", "100-continue").Do(http.MethodPost, call.path, "", call.body+strings.Repeat(" ", size-len(call.body)))
			c.Drain()
			if call.protocol.Fat() {
				return reply
			}
			return reply.As(call.protocol)
		}
		feed.Post(call.path)
		send(1<<20 + 1).WantStatus(http.StatusRequestEntityTooLarge).WantRefusal("1 MiB")
		r.Want(i)
		send(1 << 20).WantOK()
		r.Want(i + 1)
	}
}

// urlVariants returns n URLs at which a feed is served.
func urlVariants(feed *ct.Feed, n int) (urls []string) {
	for i := range n {
		urls = append(urls, fmt.Sprint(feed.URL, "?n=", i))
	}
	return urls
}

func TestRegistrationIsLimitedToAThousandURLs(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t)
	r := ct.NewReader(t, ct.REST)
	var feed *ct.Feed
	var urls []string
	for range 20 {
		feed = ct.NewFeed(t)
		urls = append(urls, urlVariants(feed, 50)...)
	}
	for _, via := range ct.Thin() {
		c.Register(via, r, append(urls, feed.URL)...).WantRefusal("1001", "1000")
	}
	ct.Equal(t, "fetches", feed.Fetches(), 0)
	c.Subscribe(r, urls...)
	feed.Post("news")
	c.Announce(urls[999])
	ct.Equal(t, "feed", r.Want(1).Feed, urls[999])
}

func maxFeed(bytes int) func(*server.Config) {
	return func(cfg *server.Config) { cfg.Cloud.MaxFeed = int64(bytes) }
}

func TestFeedIsLimitedToTheByte(t *testing.T) {
	t.Parallel()
	for _, limit := range []int{1000, 2 << 20} {
		c := ct.StartFrozen(t, maxFeed(limit))
		feed := ct.NewFeed(t)
		r := ct.NewReader(t, ct.WebSub)
		c.Subscribe(r, feed.URL)
		feed.SetHead(strings.Repeat(" ", limit-len(feed.Body())))
		feed.SetPosts("fifth")
		c.Announce(feed.URL)
		ct.WantBody(t, r.Want(1), feed.Body())
		feed.OnFetch(ct.Answer(http.StatusOK, strings.Replace(feed.Body(), "A blog", "My blog", 1)))
		c.Announce(feed.URL)
		ct.Contains(t, c.Last(feed.URL, cloud.RecordPing).Detail, strconv.Itoa(limit), "--max-feed")
		r.Want(1)
	}
}

func TestFeedsDefaultLimitIs64MiB(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t)
	feed := ct.NewFeed(t)
	feed.OnFetch(ct.Header("Content-Length", strconv.Itoa(64<<20+1)))
	c.Register(ct.REST, ct.NewReader(t, ct.REST), feed.URL).WantRefusal(strconv.Itoa(64<<20), "--max-feed")
}

func TestHugeFeedIsDeliveredWholeOrNotAtAll(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t)
	site := ct.NewSite(t)
	r := ct.NewReader(t, ct.WebSub)
	var old strings.Builder
	for i := 0; old.Len() < 26e6; i++ {
		old.WriteString(ct.Item(strconv.Itoa(i), strings.Repeat("Show notes. ", 2000)))
	}
	feed := site.Serve("/feed.xml", ct.FeedType, ct.RSS(old.String()))
	c.Subscribe(r, feed)
	body := ct.RSS(old.String(), ct.Item("new", "The last episode"))
	site.Serve("/feed.xml", ct.FeedType, body)
	c.Announce(feed)
	ct.WantBody(t, r.Want(1), body)

	maxFeed(2e6)(&c.Config)
	c.Restart()
	site.Serve("/feed.xml", ct.FeedType, ct.RSS(ct.Item("newer", "A bonus"), old.String()))
	c.Announce(feed)
	ct.Contains(t, c.Last(feed, cloud.RecordPing).Detail, "2000000", "--max-feed")
	ct.Equal(t, "attempts", len(r.Attempts()), 1)
}

func TestEndlessAndExplodingFeedsFailWithoutHarmingOthers(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t, maxFeed(1<<20))
	healthy := ct.NewFeed(t)
	r := ct.NewReader(t, ct.WebSub)
	c.Subscribe(r, healthy.URL)
	var bomb bytes.Buffer
	packer := gzip.NewWriter(&bomb)
	_, err := packer.Write(make([]byte, 1<<20))
	ct.Must(t, err)
	ct.Must(t, packer.Close())
	var feeds []*ct.Feed
	for i := range 20 {
		feed := ct.NewFeed(t)
		c.Subscribe(r, feed.URL)
		feed.OnFetch(ct.Answer(http.StatusOK, strings.Repeat(bomb.String(), 1000), "Content-Encoding", "gzip"))
		if i%2 == 0 {
			feed.OnFetch(ct.Endless)
		}
		feeds = append(feeds, feed)
	}
	healthy.Post("news")
	ct.Together(len(feeds)+1, func(i int) { c.Ping(ct.REST, append(slices.Clone(feeds), healthy)[i].URL) })
	c.Drain()
	for range 5 {
		c.Advance(time.Minute)
	}
	ct.Equal(t, "feed", r.Want(1).Feed, healthy.URL)
	for _, feed := range feeds {
		ct.Equal(t, "cause", c.Last(feed.URL, cloud.RecordPing).Cause, cloud.CauseTooLarge)
		ct.Equal(t, "fetches: the baseline and the ping's", feed.Fetches(), 2)
	}
}

// This test is not parallel, because it must call faster than the limit, which it barely can beside other tests.
func TestCallsFromOneAddressAreLimited(t *testing.T) {
	exempt := ct.OwnAddr(t)
	c := ct.StartFrozen(t, func(cfg *server.Config) {
		cfg.Unlimited = ct.OnlyAddr(exempt)
		cfg.TrustedProxies = server.Loopback()
	})
	flood := func(from netip.Addr, most int) (calls int, last ct.Reply) {
		client := c.With("X-Forwarded-For", from.String())
		for ; calls < most; calls++ {
			last = client.Get("/")
			if !last.OK {
				break
			}
		}
		return calls, last
	}
	began := time.Now()
	calls, last := flood(ct.NewAddr(), 50_000)
	if most := 2001 + int(100*time.Since(began).Seconds()); calls < 2000 || calls > most {
		t.Errorf("%d calls were served, want from 2000 to %d", calls, most)
	}
	last.WantStatus(http.StatusTooManyRequests).WantRefusal("100 calls a second", "--unlimited")
	ct.Equal(t, "Retry-After", last.Header.Get("Retry-After"), "1")
	c.From(ct.NewAddr()).Get("/").WantOK()
	_, last = flood(exempt, calls+500)
	last.WantOK()
}

func TestFeedsThatOneAddressMakesWantedAreLimited(t *testing.T) {
	t.Parallel()
	exempt := ct.OwnAddr(t)
	c := ct.StartFrozen(t, func(cfg *server.Config) {
		cfg.Unlimited = ct.OnlyAddr(exempt)
		cfg.Cloud.MaxFeedsPerCaller = 3
	})
	greedy := ct.NewReader(t, ct.REST)
	other := ct.NewReader(t, ct.REST)
	urls := urlVariants(ct.NewFeed(t), 10)
	for _, feed := range urls[:3] {
		c.Subscribe(greedy, feed)
	}
	c.Register(ct.REST, greedy, urls[3]).WantRefusal("3 feeds", "--unlimited")
	hubReader := greedy.Reader(ct.WebSub, "/websub")
	c.From(greedy.Addr.Addr()).Hub("subscribe", hubReader, urls[3]).WantStatus(http.StatusAccepted)
	c.Drain()
	ct.Contains(t, ct.LastTest(t, hubReader).Query.Get("hub.reason"), "--unlimited")

	c.Subscribe(greedy, urls[0]) // a renewal
	c.Subscribe(other, urls[3])
	c.Subscribe(greedy, urls[3]) // wanted already
	unlimited := ct.NewSite(t, ct.At(netip.AddrPortFrom(exempt, 0))).Reader(ct.REST, "/notify")
	for _, feed := range urls[4:9] {
		c.Subscribe(unlimited, feed)
	}

	c.Advance(49 * time.Hour)
	c.Sweep()
	c.Subscribe(greedy, urls[9])
}

func TestOneOriginBearsEightFetchesAtOnceAndFiftyASecond(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t)
	feed := ct.NewFeed(t)
	gate := ct.NewGate(t)
	feed.OnFetch(gate.Hold)
	c.Post("/websub", "hub.mode", "publish", "hub.url", strings.Join(urlVariants(feed, 150), ",")).WantOK()
	gate.Await(8)
	other := ct.NewFeed(t)
	r := ct.NewReader(t, ct.REST)
	c.Client.Subscribe(r, other.URL)
	other.Post("news")
	c.Ping(ct.REST, other.URL).WantOK()
	r.Await(1)
	ct.Equal(t, "fetches at once", gate.Arrived(), 8)

	opened := time.Now()
	gate.Open()
	c.Drain()
	ct.Equal(t, "fetches", feed.Fetches(), 150)
	// A slow machine can only make this longer.
	took := time.Since(opened)
	least := (150 - 8 - 50) * time.Second / 50
	if took < least-50*time.Millisecond {
		t.Errorf("the fetches took %s, want at least %s", took, least)
	}
}

func TestFloodOfPingsForOneOriginIsDeferredNotDropped(t *testing.T) {
	t.Parallel()
	c := ct.Start(t)
	feed := ct.NewFeed(t)
	c.Post("/websub", "hub.mode", "publish", "hub.url", strings.Join(urlVariants(feed, 300), ",")).WantOK()
	ct.Eventually(t, "every feed to be fetched", func() bool { return feed.Fetches() >= 300 })
	c.Drain()
	ct.Equal(t, "fetches", feed.Fetches(), 300)
}

func TestPingReachesThe32MostSubscribedAliases(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t)
	origin := ct.NewFeed(t)
	mirror := ct.NewFeed(t)
	mirror.SetHead(`<atom:link rel="self" href="` + origin.URL + `"/>`)
	urls := urlVariants(mirror, 33)
	all := ct.NewReader(t, ct.REST)
	second := ct.NewReader(t, ct.REST)
	c.Subscribe(all, urls...)
	c.Subscribe(second, slices.Delete(slices.Clone(urls), 7, 8)...)
	mirror.Post("news")
	c.Announce(origin.URL)
	second.Want(32)
	all.Want(32)
}

func TestOneSubscriberHostBears64Connections(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t)
	feed := ct.NewFeed(t)
	gate := ct.NewGate(t)
	readers := ct.SubscribeMany(t, c, ct.REST, 80, feed.URL)
	for _, r := range readers {
		r.OnNotify(gate.Hold)
	}
	feed.Post("news")
	c.Ping(ct.REST, feed.URL).WantOK()
	gate.Await(64)
	ct.Eventually(t, "the fan-out to give up waiting", func() bool { return len(c.History(feed.URL, cloud.RecordFanOut)) == 1 })
	ct.Equal(t, "notifications at once", gate.Arrived(), 64)
	gate.Open()
	c.Drain()
	for _, r := range readers {
		r.Want(1)
	}
}

func TestTopicsLimitTheFeedsServed(t *testing.T) {
	t.Parallel()
	site := ct.NewSite(t)
	c := ct.StartFrozen(t, func(cfg *server.Config) { cfg.Cloud.Topics = []string{site.URL + "/ours/"} })
	ours := site.Feed("/ours/rss.xml")
	theirs := site.Feed("/theirs/rss.xml")
	r := ct.NewReader(t, ct.REST)
	for _, outside := range []string{theirs.URL, site.URL + "/ours/../theirs/rss.xml", site.URL + "/ours/%2e%2e/theirs/rss.xml"} {
		for _, via := range ct.Thin() {
			c.Register(via, r, outside).WantRefusal("--topics")
			c.Ping(via, outside).WantRefusal("--topics")
		}
		c.Ping(ct.WebSub, outside).WantStatus(http.StatusForbidden).WantRefusal("hub.url", "--topics")
		c.Hub("subscribe", r.Reader(ct.PuSH, "/push"), outside).WantStatus(http.StatusForbidden).WantRefusal("hub.topic", "--topics")
	}
	ct.Equal(t, "connections", site.Connections(), 0)
	c.Subscribe(r, ours.URL)
	c.Publish(ours, "news")
	r.Want(1)
}

func TestFullDatabaseShedsBodiesFirst(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t, func(cfg *server.Config) { cfg.Cloud.MaxData = 1e6 })
	feed := ct.NewFeed(t)
	r := ct.NewReader(t, ct.WebSub)
	c.Subscribe(r, feed.URL)
	r.OnNotify(ct.Answer(http.StatusBadGateway, ""))
	noise := make([]byte, 1500e3) // which no compression shrinks
	rand.Read(noise)
	feed.SetHead(ct.Element("description", hex.EncodeToString(noise)))
	c.Announce(feed.URL)
	c.Sweep()
	ct.Equal(t, "pings in the history", len(c.History(feed.URL, cloud.RecordPing)), 1)
	c.Subscribe(ct.NewReader(t, ct.REST), ct.NewFeed(t).URL)

	r.OnNotify(nil)
	c.Advance(time.Minute)
	ct.WantBody(t, r.Want(1), feed.Body())
	ct.Equal(t, "fetches, the last for the body that was shed", feed.Fetches(), 3)
}

func TestFullDatabaseRefusesNewFeedsAndKeepsWhatIsOwed(t *testing.T) {
	t.Parallel()
	c, feed, r := ct.StartSubscribed(t, ct.REST)
	r.OnNotify(ct.Answer(http.StatusBadGateway, ""))
	c.Publish(feed, "one")
	c.Config.Cloud.MaxData = 1
	c.Restart()
	c.Sweep()
	ct.Equal(t, "pings in the history", len(c.History(feed.URL, cloud.RecordPing)), 0)
	another := ct.NewFeed(t)
	c.Register(ct.REST, r, another.URL).WantRefusal("--max-data")
	ct.Equal(t, "warnings", c.Log.Count("database is at its limit", "new feeds are refused"), 1)

	r.OnNotify(nil)
	c.Subscribe(r, feed.URL)
	r.Want(1)
	c.Publish(feed, "two")
	r.Want(2)

	c.Config.Cloud.MaxData = 0
	c.Restart()
	c.Subscribe(r, another.URL)
}

func TestGuardKeepsTheCloudFromAnAddressThatIsNotAllowed(t *testing.T) {
	t.Parallel()
	allowed := ct.NewSite(t)
	barred := ct.NewSite(t, ct.At(netip.AddrPortFrom(ct.OwnAddr(t), 0)))
	c := ct.StartFrozen(t, func(cfg *server.Config) { cfg.Outbound.Allow = ct.OnlyAddr(allowed.Addr.Addr()) })
	feed := allowed.Feed("/rss.xml")
	thin := allowed.Reader(ct.REST, "/thin")
	fat := allowed.Reader(ct.WebSub, "/fat")
	mapped := "::ffff:" + barred.Addr.Addr().String()
	c.Name("barred.example.com", barred)

	for i, host := range []string{barred.Addr.Addr().String(), mapped, "barred.example.com"} {
		there := "http://" + net.JoinHostPort(host, ct.PortOf(barred)) + "/x"
		for _, topic := range []string{there, allowed.Redirect(fmt.Sprint("/to/", i), there)} {
			before := c.Log.Count("--allow-net")
			c.Register(ct.REST, thin, topic).WantRefusal("--allow-net")
			c.Subscribe(fat, topic)
			ct.Contains(t, ct.LastTest(t, fat).Query.Get("hub.reason"), "--allow-net")
			c.Announce(topic)
			if c.Log.Count("--allow-net") < before+2 {
				t.Errorf("the refusals of %s are not in the log", topic)
			}
		}
		r := barred.Reader(ct.REST, "/x")
		r.Domain = host
		c.Register(ct.REST, r, feed.URL).WantRefusal("--allow-net")
		r.Protocol, r.Callback = ct.PuSH, there
		c.Hub("subscribe", r, feed.URL).WantRefusal("hub.callback", "--allow-net")
		thin.OnTest(ct.Answer(http.StatusTemporaryRedirect, "", "Location", there))
		c.Register(ct.REST, thin, feed.URL).WantRefusal("not followed")
	}
	c.Advance(time.Hour)
	ct.Equal(t, "connections", barred.Connections(), 0)
}

func TestWhatNoCallbackHasConfirmedIsLimited(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t, func(cfg *server.Config) { cfg.Unlimited = nil })
	feed := ct.NewFeed(t)
	refusing := ct.NewReader(t, ct.REST)
	willing := ct.NewReader(t, ct.WebSub)
	from := c.From(ct.OwnAddr(t))
	refusing.Domain = refusing.Addr.Addr().String()
	refusing.OnTest(ct.Answer(http.StatusNotFound, ""))
	for range 3 { // these cost nothing
		from.Hub("subscribe", willing, feed.URL).WantOK()
		c.Drain()
	}
	missing := ct.NewSite(t)
	urls := slices.Repeat([]string{missing.URL + "/rss.xml"}, 1000)
	for range 9 {
		from.PleaseNotify(ct.REST, refusing.Registration(urls...)).WantRefusal("404")
	}
	from.PleaseNotify(ct.REST, refusing.Registration(urls[1:]...)).WantRefusal("404")
	unwilling := refusing.Reader(ct.WebSub, "/websub")
	unwilling.OnTest(ct.Answer(http.StatusNotFound, ""))
	from.Hub("subscribe", unwilling, feed.URL).WantStatus(http.StatusAccepted)
	c.Drain()
	from.Hub("subscribe", unwilling, feed.URL).WantStatus(http.StatusTooManyRequests).WantRefusal("10000", "--unlimited")

	fresh := ct.NewFeed(t)
	r := ct.NewReader(t, ct.REST)
	from.PleaseNotify(ct.REST, refusing.Registration(fresh.URL)).WantRefusal()
	ct.Equal(t, "fetches without consent", fresh.Fetches(), 0)
	r.Domain = r.Addr.Addr().String()
	from.PleaseNotify(ct.REST, r.Registration(fresh.URL)).WantOK()
	ct.Equal(t, "fetches with it", fresh.Fetches(), 1)
	c.Advance(2 * time.Second)
	from.Hub("subscribe", unwilling, feed.URL).WantStatus(http.StatusAccepted)
}

func TestURLIsLimitedAndALongerOneIsNotSentBack(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t)
	feed := ct.NewFeed(t)
	long := func(bytes int) string { return feed.URL + "?" + strings.Repeat("x", bytes-len(feed.URL)-1) }
	longest := 4096
	if pgtest.Given() {
		longest = 2600
		c.Ping(ct.REST, long(longest+1)).WantRefusal("2600 bytes")
	}
	c.Ping(ct.REST, long(longest)).WantOK()
	for _, bytes := range []int{4097, 900_000} {
		if reply := c.Ping(ct.REST, long(bytes)).WantRefusal("4096 bytes"); len(reply.Body) > 1000 {
			t.Errorf("the refusal of %d bytes has %d", bytes, len(reply.Body))
		}
	}
}
