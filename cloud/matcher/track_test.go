package matcher_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"rsscloud/cloud"
	"rsscloud/discovery"
	ct "rsscloud/internal/cloudtest"
	"rsscloud/internal/database"
	"rsscloud/internal/server"
)

func topicOf(c *ct.Cloud, terms string) string {
	return c.URL + "/track?query=" + url.QueryEscape(terms)
}

func listEverything(cfg *server.Config) { cfg.Cloud.ListAll = true }

// publicFeed starts a feed that the cloud has listed.
func publicFeed(t *testing.T, c *ct.Cloud) *ct.Feed {
	feed := ct.NewFeed(t)
	feed.Serve("/", "text/html", `<a href="/rss.xml">feed</a>`)
	c.Announce(feed.URL)
	c.Advance(time.Minute)
	return feed
}

// titlesTold returns the titles of all the entries that a fat subscriber has taken, in order.
func titlesTold(t *testing.T, r *ct.Reader) (titles []string) {
	for _, told := range r.Told() {
		some := ct.Titles(t, told.Text)
		slices.Reverse(some)
		titles = append(titles, some...)
	}
	return titles
}

type polled struct {
	Events []struct {
		URL     string
		Entries []struct{ Title string }
	}
	Next   string
	Missed bool
}

func pollTrack(t *testing.T, c *ct.Cloud, query ...string) (p polled, summary []string) {
	t.Helper()
	ct.Must(t, json.Unmarshal([]byte(c.Get("/poll", append(query, "timeout", "0", "entries", "true")...).WantOK().Body), &p))
	for _, e := range p.Events {
		summary = append(summary, fmt.Sprint(e.URL, e.Entries))
	}
	return p, summary
}

func TestAMatchReachesSubscribersOfEveryProtocolAcrossARestart(t *testing.T) {
	c := ct.StartFrozen(t)
	feed := publicFeed(t, c)
	readers := map[ct.Protocol]*ct.Reader{}
	topics := map[ct.Protocol]string{}
	for i, p := range ct.Protocols() {
		readers[p] = ct.NewReader(t, p)
		topics[p] = topicOf(c, strings.Repeat(" ", i)+"(FERRY | barge) tide")
		c.Subscribe(readers[p], topics[p])
	}
	inJSON := ct.NewReader(t, ct.WebSub)
	c.Hub("subscribe", inJSON, topics[ct.REST], "format", "json").WantOK()
	c.Drain()

	for i, title := range []string{"Tide stops <the> ferry", "A barge on the tide"} {
		feed.Post("Only a tide " + fmt.Sprint(i))
		c.Publish(feed, title)
		c.Publish(feed, "Only a ferry "+fmt.Sprint(i))
		for p, r := range readers {
			got := r.Want(i + 1)
			ct.Equal(t, "topic", got.Feed, topics[p])
			if p.Fat() {
				ct.Equal(t, "entries", ct.Titles(t, got.Text), []string{title})
				ct.Contains(t, got.Text, `<source><id>`+feed.URL)
			}
		}
		var sent struct {
			Items []struct {
				Title  string
				Source struct{ Title string }
			}
		}
		ct.Must(t, json.Unmarshal([]byte(inJSON.Want(i+1).Text), &sent))
		ct.Equal(t, "JSON", fmt.Sprint(sent.Items), "[{"+title+" {A blog}}]")
		c.Restart()
	}

	got := c.Get("/track", "query", "tide (barge|ferry)").WantOK()
	ct.Equal(t, "the feed", ct.Titles(t, got.Body), []string{"A barge on the tide", "Tide stops <the> ferry"})
	advert := discovery.Discover(discovery.Source{URL: topics[ct.REST], ContentType: got.Header.Get("Content-Type"), Body: []byte(got.Body)})
	ct.Contains(t, fmt.Sprint(advert), "/pleaseNotify", c.URL+"/websub", topicOf(c, "(barge | ferry) tide"))
	ct.Contains(t, got.Header.Get("Link"), `/websub>; rel="hub"`)
	again := c.With("If-None-Match", got.Header.Get("ETag"))
	again.Get("/track", "query", "tide (barge|ferry)").WantStatus(http.StatusNotModified)

	c.Hub("unsubscribe", readers[ct.WebSub], topics[ct.WebSub]).WantOK()
	c.Announce(topics[ct.REST]) // a ping can't change it
	c.Publish(feed, "Third tide, third ferry")
	readers[ct.WebSub].Want(2)
	readers[ct.REST].Want(3)
	again.Get("/track", "query", "tide (barge|ferry)").WantStatus(http.StatusOK)
	ct.Equal(t, "last record", c.Last(topics[ct.SOAP], cloud.RecordMatch).Version, 3)
}

func TestAFirehoseSubscriberThatWasDownMissesNoEntry(t *testing.T) {
	c := ct.StartFrozen(t, listEverything).Freeze()
	feed := ct.NewFeed(t)
	reader := ct.NewReader(t, ct.WebSub)
	c.Announce(feed.URL)
	c.Subscribe(reader, c.URL+"/track")
	reader.OnNotify(ct.Answer(http.StatusServiceUnavailable, ""))
	var want []string
	for round := range 6 {
		feed.SetPosts()
		for i := range 150 {
			want = append(want, fmt.Sprint(round, " ", i, strings.Repeat(" word", 1600)))
			feed.Post(want[len(want)-1])
		}
		c.Subscribe(ct.NewReader(t, ct.REST), feed.URL)
		before := c.Last(feed.URL, cloud.RecordPing).Version
		c.Ping(ct.REST, feed.URL).WantOK()
		ct.Eventually(t, "the change", func() bool { return c.Last(feed.URL, cloud.RecordPing).Version > before })
		if round%2 == 0 {
			c.Interrupt() // perhaps before the matches are committed, or amid them
			c.Resume()
		}
	}
	c.Advance(48 * time.Hour)
	c.Sweep()
	reader.OnNotify(nil)
	c.Advance(2 * time.Hour)
	if got := titlesTold(t, reader); !slices.Equal(got, want) {
		t.Errorf("got %d entries, want %d, once each and in order", len(got), len(want))
	}
	for _, told := range reader.Told() {
		if len(told.Text) > 3<<20 {
			t.Errorf("a notification has %d bytes", len(told.Text))
		}
	}
}

func TestOnlyListedFeedsMatch(t *testing.T) {
	c := ct.StartFrozen(t).Freeze()
	public := publicFeed(t, c)
	private := ct.NewFeed(t)
	reader := ct.NewReader(t, ct.WebSub)
	late := ct.NewReader(t, ct.WebSub)
	c.Subscribe(ct.NewReader(t, ct.PuSH), private.URL) // so that its entries are stored
	c.Subscribe(reader, topicOf(c, "tide"))
	c.Subscribe(late, topicOf(c, "tide"))
	late.OnNotify(ct.Answer(http.StatusServiceUnavailable, ""))
	start, _ := pollTrack(t, c, "url", topicOf(c, "tide"))
	c.Publish(private, "secret tide")
	c.Publish(public, "public tide")
	ct.Equal(t, "told", titlesTold(t, reader), []string{"public tide"})
	seen := func() (all []string) {
		return []string{
			c.Get("/track", "query", "tide").WantOK().Body, c.Get("/track", "query", "tide -barge").WantOK().Body,
			c.Get("/api/track", "query", "tide").WantOK().Body,
			c.Get("/poll", "track", "tide", "since", start.Next, "entries", "true", "timeout", "0").WantOK().Body,
			c.Get("/poll", "url", topicOf(c, "tide"), "since", start.Next, "entries", "true", "timeout", "0").WantOK().Body,
			c.Get("/websub", "hub.mode", "retrieve", "hub.topic", topicOf(c, "tide")).WantOK().Body,
		}
	}
	for _, body := range seen() {
		ct.Contains(t, body, "public tide")
		ct.Lacks(t, body, "secret", private.URL)
	}

	ct.Must(t, c.Server.Cloud.Admin.Unlist(t.Context(), cloud.Operator{}, public.URL))
	c.Publish(public, "withheld tide")
	late.OnNotify(nil)
	c.Advance(time.Hour)
	for _, body := range seen() {
		ct.Lacks(t, body, "public tide", "withheld", public.URL)
	}
	late.Want(0)
	reader.Want(1)
}

func TestAFeedThatIsListedLateStillMatches(t *testing.T) {
	c := ct.StartFrozen(t).Freeze()
	feed := ct.NewFeed(t)
	reader := ct.NewReader(t, ct.WebSub)
	feed.Serve("/", "text/html", `<a href="/rss.xml">feed</a>`)
	c.Subscribe(reader, topicOf(c, "tide"))
	c.Publish(feed, "tide")
	reader.Want(0)
	c.Advance(time.Minute)
	ct.Equal(t, "told", titlesTold(t, reader), []string{"tide"})
}

func TestQueriesAreInNoPublicListAndNeverMatchEachOther(t *testing.T) {
	c := ct.StartFrozen(t, listEverything)
	feed := ct.NewFeed(t)
	reader := ct.NewReader(t, ct.WebSub)
	mirror := ct.NewSite(t)
	c.Announce(feed.URL)
	c.Subscribe(reader, topicOf(c, "-confidential"))
	c.Publish(feed, "tide")
	c.Announce(mirror.Serve("/copy.xml", "application/atom+xml", strings.ReplaceAll(reader.Want(1).Text, "<title>Track: -confidential", "<title>")))
	reader.Want(1)
	for _, path := range []string{"/poll?since=0&timeout=0", "/changes.rss", "/api/log", "/", "/feeds.opml", "/popular.opml"} {
		ct.Lacks(t, c.Get(path).WantOK().Body, "confidential")
	}
}

func TestABadQueryIsRefusedAtOnceInTheSameWords(t *testing.T) {
	c := ct.StartFrozen(t)
	const terms, words = "tide (ferry", "at character 6, where a bracket opens that is never closed: tide ▶(ferry"
	for _, p := range ct.Thin() {
		c.Register(p, ct.NewReader(t, p), topicOf(c, terms)).WantRefusal(words)
	}
	replies := []ct.Reply{
		c.Hub("subscribe", ct.NewReader(t, ct.WebSub), topicOf(c, terms)), c.Hub("subscribe", ct.NewReader(t, ct.PuSH), topicOf(c, terms)),
		c.Get("/track", "query", terms), c.Get("/api/track", "query", terms), c.Get("/poll", "url", topicOf(c, terms)),
	}
	for _, path := range []string{"/poll", "/events", "/stream.txt", "/atom-stream.xml", "/changes.rss"} {
		replies = append(replies, c.Get(path, "track", terms))
	}
	for _, reply := range replies {
		ct.Contains(t, reply.WantStatus(http.StatusBadRequest).Body, words)
	}
	c.Get("/track", "qeury", "tide").WantRefusal(`"qeury" is not a parameter`)
	c.Get("/poll", "lat", "1", "lon", "2").WantRefusal("within is missing")
}

func TestAStreamCatchesUpOnMatchesAfterARestart(t *testing.T) {
	c := ct.StartFrozen(t)
	feed := publicFeed(t, c)
	named := ct.NewFeed(t)
	if before, _ := pollTrack(t, c, "track", "tide", "since", "0"); !before.Missed {
		t.Error("changes whose entries were not stored were passed over in silence")
	}
	start, _ := pollTrack(t, c, "track", "tide", "url", named.URL)
	feed.Post("barge")
	c.Publish(feed, "tide")
	c.Publish(feed, "ferry")
	c.Publish(named, "other")
	feed.SetHead(`<item xmlns:georss="http://www.georss.org/georss"><title>Hamburg</title><georss:point>53.5 10</georss:point></item>`)
	c.Announce(feed.URL)
	c.Restart()
	for want, query := range map[string][]string{
		feed.URL + "[{tide}]":                            {"track", "tide"},
		feed.URL + "[{barge}]":                           {"track", "barge"},
		feed.URL + "[{tide}] " + named.URL + "[{other}]": {"track", "tide", "url", named.URL},
		feed.URL + "[{Hamburg}]":                         {"lat", "53.55", "lon", "9.99", "within", "25"},
		"":                                               {"track", "other"},
	} {
		p, got := pollTrack(t, c, append(query, "since", start.Next)...)
		ct.Equal(t, fmt.Sprint(query), fmt.Sprint(strings.Join(got, " "), p.Missed), want+"false")
	}
}

func TestAStreamReadsManyLongEntriesInStepsAndSkipsNone(t *testing.T) {
	c := ct.StartFrozen(t, listEverything)
	feed := ct.NewFeed(t)
	c.Announce(feed.URL)
	c.Subscribe(ct.NewReader(t, ct.REST), feed.URL)
	start, _ := pollTrack(t, c, "track", "tide")
	const posts = 16
	for i := range posts {
		feed.SetPosts(fmt.Sprint("tide ", i, strings.Repeat(" a", 49_000)))
		c.Announce(feed.URL)
	}
	ct.Equal(t, "caught up", strings.Count(c.Get("/changes.rss", "track", "tide", "since", start.Next).Body, "<item>"), posts)
	if n := strings.Count(c.Get("/changes.rss", "track", "tide").Body, "<item>"); n == 0 || n >= posts {
		t.Errorf("a search read %d of %d long entries, want only the latest", n, posts)
	}
}

func TestQueriesAreLimitedAndEndWithTheirSubscriptions(t *testing.T) {
	c := ct.StartFrozen(t, listEverything, func(cfg *server.Config) { cfg.Unlimited = nil }).Freeze()
	feed := ct.NewFeed(t)
	reader := ct.NewReader(t, ct.REST)
	c.Announce(feed.URL)
	var topics []string
	for i := range cloud.MaxQueriesPerCaller {
		topics = append(topics, topicOf(c, fmt.Sprint("tide | w", i)))
	}
	c.Subscribe(reader, topics...)
	c.Register(ct.REST, reader, topicOf(c, "one more")).WantRefusal("200 queries", "--unlimited")
	c.From(reader.Addr.Addr()).Get("/poll", "url", topicOf(c, "one more"), "timeout", "0").WantStatus(http.StatusTooManyRequests)
	c.Subscribe(reader, topics[0]) // a renewal
	c.Publish(feed, "tide")
	reader.Want(len(topics))

	c.Advance(50 * time.Hour)
	c.Sweep()
	c.Publish(feed, "tide again")
	ct.Equal(t, "version", c.Last(topics[0], cloud.RecordMatch).Version, 1)
	c.Subscribe(reader, topics[1], topicOf(c, "one more"))
	c.Publish(feed, "one more tide")
	reader.Want(len(topics) + 2)
	ct.Equal(t, "kept", ct.Titles(t, c.Get("/track", "query", "tide | w1").Body), []string{"one more tide", "tide"})

	c.Advance(10 * 24 * time.Hour)
	c.Sweep()
	c.Get("/api/feed", "url", topics[1]).WantStatus(http.StatusNotFound)
}

func TestAQueryThatAnotherProcessAddsIsMatchedFromThenOnAndOnce(t *testing.T) {
	c := ct.StartFrozen(t, listEverything)
	feed := ct.NewFeed(t)
	topic := topicOf(c, "tide")
	c.Subscribe(ct.NewReader(t, ct.REST), topicOf(c, "ferry"))
	c.Publish(feed, "earlier tide")
	c.Beside(func(ctx context.Context, db database.Store) error {
		_, err := db.AddQuery(ctx, cloud.NewQuery{URL: topic, Now: c.Now()})
		return err
	})
	c.Publish(feed, "tide")
	ct.Equal(t, "version", c.Last(topic, cloud.RecordMatch).Version, 1)

	// As after a crash between a query's commit and the cursor's: the run is overtaken, and the log is matched again.
	c.Beside(func(ctx context.Context, db database.Store) error {
		state, err := db.TakeTracker(ctx)
		ct.Must(t, err)
		if _, err := db.RecordMatches(ctx, cloud.Matches{Run: state.Run - 1, Cursor: 1}); !errors.Is(err, cloud.ErrOvertaken) {
			t.Errorf("a run that has ended got %v", err)
		}
		_, err = db.RecordMatches(ctx, cloud.Matches{Run: state.Run, Cursor: 1})
		return err
	})
	c.Drain()
	ct.Equal(t, "matches", len(c.History(topic, cloud.RecordMatch)), 1)
	c.Publish(feed, "later tide")
	ct.Equal(t, "version", c.Last(topic, cloud.RecordMatch).Version, 2)
}

func TestAStoredPingOfAQueryIsNotKeptForEver(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t)
	db := c.SQL()
	c.Stop()
	_, err := db.Exec(`INSERT INTO tasks (kind, key, due, claimed, data) VALUES (1, $1, 1, 0, $2)`, topicOf(c, "go"), []byte(`{"pinged":"2020-01-01T00:00:00Z"}`))
	ct.Must(t, err)
	c.Resume()
	c.Drain()
	var left int
	ct.Must(t, db.QueryRow(`SELECT count(*) FROM tasks WHERE kind = 1`).Scan(&left))
	ct.Equal(t, "stored pings", left, 0)
}

func TestAQueryInAnySpellingIsReplayedAndListed(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t)
	feed := publicFeed(t, c)
	reader := ct.NewReader(t, ct.WebSub)
	topic := c.URL + "/track?query=%20GO%20%20news"
	c.Subscribe(reader, topic)
	c.Publish(feed, "go news")
	c.Hub("replay", reader, topic).WantStatus(http.StatusNoContent)
	ct.Equal(t, "titles", titlesTold(t, reader), []string{"go news", "go news"})
	ct.Contains(t, ct.HubGet(c.Client, "retrieve", "hub.topic", topic, "format", "json").WantOK().Body, `"lastFetch"`)
	ct.Contains(t, ct.HubGet(c.Bearer(c.Token("ops", cloud.ScopeRead)), "list", "search[feed][url]", topic).WantOK().Body, reader.Callback)
}
