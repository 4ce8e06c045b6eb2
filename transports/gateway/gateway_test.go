package gateway_test

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"rsscloud/cloud"
	"rsscloud/discovery"
	"rsscloud/internal/cloudtest"
	"rsscloud/internal/server"
	"rsscloud/transports/client"
	"rsscloud/transports/gateway"
)

func hubTag(c *cloudtest.Cloud) string { return client.LinkTag("hub", c.URL+"/websub") }

func cloudTag(c *cloudtest.Cloud) string {
	return client.CloudTag(client.Service{URL: c.URL + "/pleaseNotify", Protocol: client.REST})
}

// drainAll waits for work that passes back and forth between clouds.
func drainAll(clouds ...*cloudtest.Cloud) {
	for range 3 {
		for _, c := range clouds {
			c.Drain()
		}
	}
}

// twoClouds holds a feed that advertises the cloud far, and a reader that subscribes to the feed at the cloud near.
type twoClouds struct {
	near, far *cloudtest.Cloud
	feed      *cloudtest.Feed
	reader    *cloudtest.Reader
}

func newTwoClouds(t *testing.T, tag func(*cloudtest.Cloud) string) twoClouds {
	w := twoClouds{
		near:   cloudtest.Start(t).Freeze(),
		far:    cloudtest.Start(t).Freeze(),
		feed:   cloudtest.NewFeed(t),
		reader: cloudtest.NewReader(t, cloudtest.WebSub),
	}
	w.feed.SetHead(tag(w.far))
	return w
}

func (w twoClouds) subscribe() {
	w.near.Subscribe(w.reader, w.feed.URL)
	drainAll(w.near, w.far)
}

func (w twoClouds) publish(title string) {
	w.far.Publish(w.feed, title)
	drainAll(w.near, w.far)
}

func wantUpstream(t *testing.T, c *cloudtest.Cloud, feed string, want cloud.Outcome, details ...string) {
	t.Helper()
	last := c.Last(feed, cloud.RecordUpstream)
	if last.Outcome != want {
		t.Fatalf("the history ends with %+v, want %s", last, want)
	}
	cloudtest.Contains(t, last.Detail, details...)
}

func eachProtocol(t *testing.T, test func(*testing.T, twoClouds)) {
	for name, tag := range map[string]func(*cloudtest.Cloud) string{
		"websub":    hubTag,
		"http-post": cloudTag,
		"xml-rpc": func(c *cloudtest.Cloud) string {
			return client.CloudTag(client.Service{URL: c.URL + "/RPC2", Protocol: client.XMLRPC})
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newTwoClouds(t, tag))
		})
	}
}

func TestChangeAtAnotherCloudArrivesUntilTheReaderLeaves(t *testing.T) {
	eachProtocol(t, func(t *testing.T, w twoClouds) {
		w.subscribe()
		wantUpstream(t, w.near, w.feed.URL, cloud.Subscribed, w.far.URL, path.Base(t.Name()))
		w.publish("news")
		cloudtest.Contains(t, w.reader.Want(1).Text, "news")

		w.near.Hub("unsubscribe", w.reader, w.feed.URL).WantOK()
		drainAll(w.near, w.far)
		wantUpstream(t, w.near, w.feed.URL, cloud.Unsubscribed)
		pings := len(w.near.History(w.feed.URL, cloud.RecordPing))
		w.publish("unread") // An rssCloud upstream learns from this notification that its subscriber has gone.
		fanOuts := len(w.far.History(w.feed.URL, cloud.RecordFanOut))
		w.publish("unsent")
		if len(w.near.History(w.feed.URL, cloud.RecordPing)) != pings || len(w.far.History(w.feed.URL, cloud.RecordFanOut)) != fanOuts {
			t.Error("the upstream still notifies")
		}
	})
}

func TestStreamKeepsAnUplinkUntilItStopsFollowing(t *testing.T) {
	w := newTwoClouds(t, hubTag)
	w.near.Get("/poll", "url", w.feed.URL, "timeout", "0").WantOK()
	drainAll(w.near, w.far)
	w.publish("news")
	cloudtest.Contains(t, w.near.Get("/poll", "url", w.feed.URL, "since", "0", "timeout", "0").Body, w.feed.URL)
	w.near.Advance(7*24*time.Hour + 13*time.Hour)
	w.near.Sweep()
	drainAll(w.near, w.far)
	if w.far.Log.Count("msg=unsubscribe ") != 1 {
		t.Errorf("the hub was not asked to unsubscribe:\n%s", w.far.Log)
	}
}

func TestUplinkIsRenewedAcrossRestarts(t *testing.T) {
	eachProtocol(t, func(t *testing.T, w twoClouds) {
		w.near.Hub("subscribe", w.reader, w.feed.URL, "hub.lease_seconds", fmt.Sprint(30*24*3600)).WantOK()
		drainAll(w.near, w.far)
		w.near.Restart()
		for range 25 { // This outlasts a hub's lease as well as a cloud's.
			w.far.Advance(10 * time.Hour)
			w.near.Advance(10 * time.Hour)
			drainAll(w.far, w.near)
		}
		w.publish("news")
		w.reader.Want(1)
	})
}

func TestUpstreamThatWasDownIsAskedAgainAndNothingIsMissed(t *testing.T) {
	eachProtocol(t, func(t *testing.T, w twoClouds) {
		w.far.Stop()
		w.near.Subscribe(w.reader, w.feed.URL)
		wantUpstream(t, w.near, w.feed.URL, cloud.NotSubscribed)
		w.feed.Post("meanwhile")
		w.far.Resume()
		w.near.Advance(10 * time.Second)
		drainAll(w.far, w.near)
		wantUpstream(t, w.near, w.feed.URL, cloud.Subscribed)
		cloudtest.Contains(t, w.reader.Want(1).Text, "meanwhile")
	})
}

func TestDeadHubGivesWayToTheFeedsCloud(t *testing.T) {
	dead := cloudtest.NewSite(t)
	w := newTwoClouds(t, func(c *cloudtest.Cloud) string { return cloudTag(c) + client.LinkTag("hub", dead.URL+"/hub") })
	w.subscribe()
	wantUpstream(t, w.near, w.feed.URL, cloud.NotSubscribed, dead.URL, "404")
	w.near.Advance(10 * time.Second)
	w.publish("news")
	w.reader.Want(1)
}

func TestUplinkMovesWithTheFeed(t *testing.T) {
	w := newTwoClouds(t, hubTag)
	third := cloudtest.Start(t)
	w.subscribe()
	w.feed.SetHead(cloudTag(third))
	w.publish("moved")
	wantUpstream(t, w.near, w.feed.URL, cloud.Subscribed, third.URL)
	third.Publish(w.feed, "news")
	w.near.Drain()
	w.reader.Want(2)
}

func TestNoUplinkWithoutNeed(t *testing.T) {
	w := newTwoClouds(t, hubTag)
	ours := w.feed.Feed("/ours")
	plain := w.feed.Feed("/plain")
	unread := w.feed
	ours.SetHead(hubTag(w.far) + cloudTag(w.near))
	w.near.Subscribe(w.reader, ours.URL)
	w.near.Subscribe(w.reader, plain.URL)
	w.near.Announce(unread.URL)
	for _, f := range []*cloudtest.Feed{ours, plain, unread} {
		if records := w.near.History(f.URL, cloud.RecordUpstream); len(records) > 0 || f.Fetches() != 1 {
			t.Errorf("%s was fetched %d times, and has the history %v", f.URL, f.Fetches(), records)
		}
	}
}

// The feed tells each cloud that it belongs to the other, and differs at every fetch.
func TestCloudsThatFollowEachOtherNeitherLoopNorLinger(t *testing.T) {
	a, b := cloudtest.Start(t).Freeze(), cloudtest.Start(t).Freeze()
	var fetches atomic.Int64
	feed := cloudtest.NewSite(t).Handle("/feed", func(w http.ResponseWriter, r *http.Request) {
		other := a
		if strings.Contains(r.UserAgent(), a.URL) {
			other = b
		}
		fmt.Fprint(w, cloudtest.RSS(hubTag(other), cloudtest.Item(fmt.Sprint(fetches.Add(1)), "post")))
	})
	atA, atB := cloudtest.NewReader(t, cloudtest.WebSub), cloudtest.NewReader(t, cloudtest.WebSub)
	a.Subscribe(atA, feed)
	drainAll(a, b)
	if records := b.History(feed, cloud.RecordUpstream); len(records) > 0 {
		t.Fatalf("a gateway's subscription made another: %v", records)
	}
	b.Subscribe(atB, feed)
	drainAll(a, b)
	wantUpstream(t, b, feed, cloud.NotSubscribed, "loop")
	before := fetches.Load()
	b.Announce(feed)
	drainAll(a, b)
	if n := fetches.Load() - before; n != 2 {
		t.Errorf("one ping made %d fetches, want one by each cloud", n)
	}

	a.Hub("unsubscribe", atA, feed).WantOK()
	drainAll(a, b)
	b.Advance(2 * time.Minute)
	drainAll(a, b)
	wantUpstream(t, b, feed, cloud.Subscribed)
	b.Hub("unsubscribe", atB, feed).WantOK()
	drainAll(b, a)
	wantUpstream(t, a, feed, cloud.Unsubscribed)
	wantUpstream(t, b, feed, cloud.Unsubscribed)
}

// subscribeAtMockHub subscribes to a feed whose hub is a mock that answers with status. It also returns the path of the
// callback that the hub was given.
func subscribeAtMockHub(t *testing.T, status int) (twoClouds, string) {
	callbacks := make(chan string, 10)
	hub := cloudtest.NewSite(t).Handle("/hub", func(w http.ResponseWriter, r *http.Request) {
		callbacks <- r.PostFormValue("hub.callback")
		http.Error(w, "about "+r.PostFormValue("hub.callback"), status)
	})
	w := newTwoClouds(t, func(*cloudtest.Cloud) string { return client.LinkTag("hub", hub) })
	w.subscribe()
	return w, strings.TrimPrefix(<-callbacks, w.near.URL)
}

func TestCallbackConfirmsOnlyWhatWasAskedAndBelievesNoContent(t *testing.T) {
	w, callback := subscribeAtMockHub(t, http.StatusAccepted)
	verify := func(path, mode, topic string) cloudtest.Reply {
		return w.near.Get(path, "hub.mode", mode, "hub.topic", topic, "hub.challenge", "echo", "hub.lease_seconds", "3600")
	}
	guess := callback[:len(callback)-1] + "x"
	verify(guess, "subscribe", w.feed.URL).WantStatus(http.StatusNotFound)
	verify(cloud.GatewayPath+"9-", "subscribe", w.feed.URL).WantStatus(http.StatusNotFound)
	verify(callback, "subscribe", w.feed.URL+"?other").WantStatus(http.StatusNotFound)
	verify(callback, "unsubscribe", w.feed.URL).WantStatus(http.StatusNotFound)
	w.near.Restart()
	cloudtest.Contains(t, verify(callback, "subscribe", w.feed.URL).WantOK().Body, "echo")
	w.near.Drain()

	forged := cloudtest.RSS(cloudtest.Item("forged", strings.Repeat("forged ", 1<<20)))
	w.near.Do(http.MethodPost, callback, cloudtest.FeedType, forged).WantOK()
	w.feed.Post("true")
	w.near.Do(http.MethodPost, guess, cloudtest.FeedType, "").WantStatus(http.StatusGone)
	w.near.Drain()
	w.reader.Want(0)
	w.near.Do(http.MethodPost, callback, cloudtest.FeedType, forged).WantOK()
	w.near.Drain()
	cloudtest.Lacks(t, w.reader.Want(1).Text, "forged")
}

func TestHubThatNeverVerifiesShowsInTheHistory(t *testing.T) {
	w, _ := subscribeAtMockHub(t, http.StatusAccepted)
	w.near.Advance(2 * time.Minute)
	wantUpstream(t, w.near, w.feed.URL, cloud.NotSubscribed, "did not call back")
}

func TestRefusalKeepsTheCallbackSecret(t *testing.T) {
	w, callback := subscribeAtMockHub(t, http.StatusForbidden)
	wantUpstream(t, w.near, w.feed.URL, cloud.NotSubscribed, "403")
	_, token, _ := strings.Cut(path.Base(callback), "-")
	cloudtest.Lacks(t, w.near.Get("/api/feed", "url", w.feed.URL).Body+w.near.Log.String(), token)
}

func TestUpstreamPassesTheAddressGuard(t *testing.T) {
	hub := cloudtest.NewSite(t)
	feed := cloudtest.NewFeed(t)
	reader := cloudtest.NewReader(t, cloudtest.REST)
	if hub.Addr.Addr() == feed.Addr.Addr() {
		t.Skip("this system has one loopback address")
	}
	c := cloudtest.Start(t, func(cfg *server.Config) {
		cfg.Outbound.Allow = []netip.Prefix{netip.PrefixFrom(feed.Addr.Addr(), 32), netip.PrefixFrom(reader.Addr.Addr(), 32)}
	})
	feed.SetHead(client.LinkTag("hub", hub.URL+"/hub"))
	c.Subscribe(reader, feed.URL)
	c.Drain()
	wantUpstream(t, c, feed.URL, cloud.NotSubscribed, "--allow-net")
	if hub.Connections() > 0 {
		t.Error("the hub was called")
	}
}

func TestWhichServicesAreOurs(t *testing.T) {
	g := gateway.New(nil, "https://cloud.example/rt", 5337)
	for hub, ours := range map[string]bool{
		"https://CLOUD.example/rt/websub":      true,
		"http://cloud.example/rt/hub":          true,
		"http://cloud.example:5337/rt/hub":     true,
		"https://cloud.example:8443/rt/hub":    false,
		"https://cloud.example/?pushpress=hub": false,
		"https://hub.example/rt/hub":           false,
	} {
		const feed = "https://ann.example/feed"
		if got := g.Upstreams(feed, discovery.Advert{Hubs: []string{hub}, Topic: feed}); (len(got) == 0) != ours {
			t.Errorf("%s gives %v", hub, got)
		}
	}
	private := (&url.URL{Scheme: "https", User: url.UserPassword("ann", "secret"), Host: "ann.example"}).String()
	if got := g.Upstreams(private, discovery.Advert{Hubs: []string{"https://hub.example/"}, Topic: private}); len(got) > 0 {
		t.Errorf("a password would go to %v", got)
	}
}

func TestFeedThatIsDownWhenFirstWantedIsFollowedOnceItIsBack(t *testing.T) {
	w := newTwoClouds(t, hubTag)
	w.feed.OnFetch(cloudtest.Answer(http.StatusBadGateway, ""))
	w.subscribe()
	for range 3 {
		w.near.Advance(time.Hour)
	}
	w.reader.Want(0)
	w.feed.OnFetch(nil)
	w.near.Advance(time.Hour)
	drainAll(w.near, w.far)
	w.reader.Want(1)
	w.publish("news")
	cloudtest.Contains(t, w.reader.Want(2).Text, "news")
}

func TestRefusedFeedIsNotFetchedAgain(t *testing.T) {
	w := newTwoClouds(t, hubTag)
	w.feed.OnFetch(cloudtest.Answer(http.StatusNotFound, ""))
	w.near.Post("/pleaseNotify", "path", "/notify", "port", "1", "url1", w.feed.URL)
	w.near.Advance(time.Hour)
	if n := w.feed.Fetches(); n != 1 {
		t.Errorf("%d fetches, want 1", n)
	}
}
