package superfeedr_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"rsscloud/cloud"
	ct "rsscloud/internal/cloudtest"
	"rsscloud/internal/database"
	"rsscloud/internal/server"
)

type superfeedrStatus struct {
	Feed, Title, HTTP               string
	Code, Period                    int
	LastFetch, LastParse, NextFetch int64
}

type superfeedrItem struct {
	ID, Title, Content, PermalinkURL, Language string
	Published                                  int64
	Source                                     struct{ ID, Title string }
	Geo                                        struct{ Coordinates []float64 }
}

type superfeedrFeed struct {
	Status superfeedrStatus
	Title  string
	Items  []superfeedrItem
}

func fromJSON[T any](t *testing.T, text string) (v T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &v); err != nil {
		t.Fatalf("%v in %.2000s", err, text)
	}
	return v
}

// titlesIn reads Superfeedr's JSON, Atom or RSS.
func titlesIn(t *testing.T, text string) (titles []string) {
	t.Helper()
	if !strings.HasPrefix(text, "{") {
		return ct.Titles(t, text)
	}
	for _, item := range fromJSON[superfeedrFeed](t, text).Items {
		titles = append(titles, item.Title)
	}
	return titles
}

// formatted subscribes a new reader. An empty format is none.
func formatted(t *testing.T, c *ct.Cloud, dialect ct.Protocol, format, topic string) *ct.Reader {
	t.Helper()
	r := ct.NewReader(t, dialect)
	r.Secret = "the reader's secret"
	c.Hub("subscribe", r, topic, "format", format).WantOK()
	c.Drain()
	return r
}

func wantRefused(t *testing.T, r ct.Reply, status int, parts ...string) {
	t.Helper()
	ct.Contains(t, r.WantStatus(status).Body, parts...)
}

func TestFormatsCarryTheNewEntriesOfEveryKindOfFeed(t *testing.T) {
	t.Parallel()
	for name, source := range map[string]struct{ document, item, comma string }{
		"RSS": {`<rss><channel><title>Tides</title><language>fr</language>%s</channel></rss>`,
			`<item><guid>tag:x,2027:%[1]s</guid><title>%[1]s</title><link>/%[1]s</link><pubDate>Sat, 02 Jan 2027 09:00:00 GMT</pubDate>` +
				`<description>&lt;p&gt;Été</description></item>`, ""},
		"Atom": {`<feed xmlns="http://www.w3.org/2005/Atom" xml:lang="fr"><title>Tides</title>%s</feed>`,
			`<entry><id>tag:x,2027:%[1]s</id><title>%[1]s</title><link href="/%[1]s"/><updated>2027-01-02T09:00:00Z</updated>` +
				`<content type="html">&lt;p&gt;Été</content></entry>`, ""},
		"RDF": {`<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns="http://purl.org/rss/1.0/" xmlns:dc="http://purl.org/dc/elements/1.1/">` +
			`<channel><title>Tides</title><dc:language>fr</dc:language></channel>%s</rdf:RDF>`,
			`<item rdf:about="tag:x,2027:%[1]s"><title>%[1]s</title><link>/%[1]s</link><dc:date>2027-01-02T10:00:00+01:00</dc:date>` +
				`<description>&lt;p&gt;Été</description></item>`, ""},
		"JSON Feed": {`{"version":"https://jsonfeed.org/version/1.1","title":"Tides","language":"fr","items":[%s]}`,
			`{"id":"tag:x,2027:%[1]s","title":"%[1]s","url":"/%[1]s","date_published":"2027-01-02T09:00:00Z","content_html":"<p>Été"}`, ","},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := ct.StartFrozen(t)
			site := ct.NewSite(t)
			old := fmt.Sprintf(source.item, "old")
			topic := site.Serve("/feed", "text/plain", fmt.Sprintf(source.document, old))
			asJSON, asAtom := formatted(t, c, ct.WebSub, "json", topic), formatted(t, c, ct.PuSH, "Atom", topic)
			site.Serve("/feed", "text/plain", fmt.Sprintf(source.document, fmt.Sprintf(source.item, "new")+source.comma+old))
			c.Announce(topic)

			got := asJSON.Want(1)
			ct.Equal(t, "Content-Type", got.Header.Get("Content-Type"), "application/json; charset=utf-8")
			ct.Equal(t, "signature", got.Header.Get("X-Hub-Signature"), ct.Signature("sha256", asJSON.Secret, got.Text))
			ct.Equal(t, "topic", got.Header.Get("X-PubSubHubbub-Topic"), topic)
			f := fromJSON[superfeedrFeed](t, got.Text)
			ct.Equal(t, "items", f.Items, []superfeedrItem{{
				ID: "tag:x,2027:new", Title: "new", Content: "<p>Été", PermalinkURL: site.URL + "/new", Language: "fr", Published: 1798880400,
			}})
			at := c.Last(topic, cloud.RecordPing).Time.Unix()
			ct.Equal(t, "status", f.Status, superfeedrStatus{Feed: topic, Title: "Tides", HTTP: "changed", Code: 200, LastFetch: at, LastParse: at})

			got = asAtom.Want(1)
			ct.Equal(t, "Content-Type", got.Header.Get("Content-Type"), "application/atom+xml; charset=utf-8")
			ct.Equal(t, "signature", got.Header.Get("X-Hub-Signature"), ct.Signature("sha1", asAtom.Secret, got.Text))
			var atom struct {
				XMLName xml.Name `xml:"http://www.w3.org/2005/Atom feed"`
				Status  struct {
					Feed string `xml:"feed,attr"`
					HTTP struct {
						Code int `xml:"code,attr"`
					} `xml:"http"`
					LastFetch time.Time `xml:"last_fetch"`
				} `xml:"http://superfeedr.com/xmpp-pubsub-ext status"`
				Contents []string `xml:"entry>content"`
			}
			ct.Must(t, xml.Unmarshal([]byte(got.Text), &atom))
			ct.Equal(t, "Atom", fmt.Sprint(atom.Status.Feed, atom.Status.HTTP.Code, atom.Status.LastFetch.Unix(), atom.Contents), fmt.Sprint(topic, 200, at, []string{"<p>Été"}))
		})
	}
}

func TestFormatsKeepSourceLanguageAndPlace(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t)
	feed := ct.NewFeed(t)
	r := formatted(t, c, ct.WebSub, "json", feed.URL)
	feed.Serve("/rss.xml", "application/atom+xml", `<feed xmlns="http://www.w3.org/2005/Atom">
<entry xml:lang="de"><id>urn:a</id><source><id>urn:ann</id><title>Ann</title></source><georss:point>53.55 9.99</georss:point></entry>
<entry><id>urn:b</id><geo:lat>-1.5</geo:lat><geo:long>2</geo:long></entry></feed>`)
	c.Announce(feed.URL)
	var got []string
	for _, item := range fromJSON[superfeedrFeed](t, r.Want(1).Text).Items {
		got = append(got, fmt.Sprint(item.Language, item.Source, item.Geo.Coordinates))
	}
	ct.Equal(t, "items", got, []string{"de{urn:ann Ann} [53.55 9.99]", "{ } [-1.5 2]"})
}

func TestFormatsSendNothingOfAPageAndNameItsFeed(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t)
	site := ct.NewSite(t)
	r := ct.NewReader(t, ct.WebSub)
	topic := site.Serve("/page", "text/html", "<p>one")
	c.Hub("subscribe", r, topic, "format", "json", "retrieve", "true").WantStatus(http.StatusNoContent)
	site.Serve("/page", "text/html", ct.Page(ct.FeedLink("/rss.xml")))
	c.Announce(topic)
	r.Want(0)
	wantRefused(t, ct.HubGet(c.Client, "retrieve", "hub.topic", topic), http.StatusNotFound, "no feed", site.URL+"/rss.xml")
}

func TestFormatsGetWhatTheyMissedUnderTheirOwnSpelling(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t)
	feed := ct.NewFeed(t)
	spelled := strings.Replace(feed.URL, "http", "HTTP", 1)
	away, present := formatted(t, c, ct.WebSub, "json", feed.URL), formatted(t, c, ct.WebSub, "json", spelled)
	away.Down()
	for _, items := range []string{ct.Item("a", "a") + ct.Item("b", "b, misspelt"), ct.Item("c", "c") + ct.Item("b", "b"), ct.Item("c", "c")} {
		feed.Serve("/rss.xml", ct.FeedType, ct.RSS(items))
		c.Announce(feed.URL)
	}
	last := fromJSON[superfeedrFeed](t, present.Want(2).Text) // The removal is not sent.
	ct.Equal(t, "the last", []any{last.Title, last.Status.Feed, len(last.Items)}, []any{"A blog", spelled, 2})
	c.Restart()
	away.Up()
	c.Advance(time.Hour)
	ct.Equal(t, "entries", titlesIn(t, away.Want(1).Text), []string{"c", "b", "a"})
}

func TestFormatsKeepTheirDialect(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t)
	feed := ct.NewFeed(t)
	renewed, lapsed := formatted(t, c, ct.PuSH, "json", feed.URL), formatted(t, c, ct.WebSub, "json", feed.URL)
	c.Restart()
	c.Advance(10*ct.Day - time.Hour)
	c.Advance(ct.Day)
	c.Publish(feed, "news")
	lapsed.Want(0)
	got := renewed.Want(1)
	ct.Equal(t, "items", len(fromJSON[superfeedrFeed](t, got.Text).Items), 1)
	ct.Equal(t, "signature", got.Header.Get("X-Hub-Signature"), ct.Signature("sha1", renewed.Secret, got.Text))

	c.Hub("subscribe", renewed, feed.URL).WantOK() // with no format
	c.Publish(feed, "more")
	ct.Contains(t, renewed.Want(2).Text, "<rss")
}

func TestFormatsSendALargeChangeInSeveralNotifications(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t)
	feed := ct.NewFeed(t)
	r := formatted(t, c, ct.WebSub, "json", feed.URL)
	var items []string
	for i := range 9 {
		items = append(items, fmt.Sprintf("<item><title>%d</title><description>%s</description></item>", i, strings.Repeat("x", 1<<20)))
	}
	feed.Serve("/rss.xml", ct.FeedType, ct.RSS(items...))
	c.Announce(feed.URL)
	r.Want(9)
	for i, told := range r.Told() {
		ct.Equal(t, "items", titlesIn(t, told.Text), []string{fmt.Sprint(8 - i)})
	}
}

func TestRetrieveIsBoundedByWhatEntriesExpandTo(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t)
	site := ct.NewSite(t)
	var entries strings.Builder
	for i := range 50 {
		fmt.Fprintf(&entries, `<entry><id>%d</id><content type="html"><![CDATA[%s]]></content></entry>`, i, strings.Repeat(`<img src="a">`, 100))
	}
	topic := site.Serve("/atom.xml", ct.FeedType, `<feed xml:base="/`+strings.Repeat("a", 3900)+`/">`+entries.String()+"</feed>")
	c.Subscribe(ct.NewReader(t, ct.REST), topic)
	reply := ct.HubGet(c.Client, "retrieve", "hub.topic", topic, "count", "50").WantOK()
	if len(reply.Body) > 9<<20 {
		t.Errorf("a feed of 70 kB gave a reply of %d bytes", len(reply.Body))
	}
}

func TestStatusTellsOfPollsAndFailures(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t, func(cfg *server.Config) { cfg.Cloud.Poll = 5 * time.Minute })
	feed := ct.NewFeed(t)
	r := formatted(t, c, ct.WebSub, "json", feed.URL)
	feed.Post("news")
	c.Advance(7 * time.Hour)
	s := fromJSON[superfeedrFeed](t, r.Await(1).Text).Status
	if s.Code != 200 || s.Period < 300 || s.NextFetch <= s.LastFetch || c.Now().Unix()-s.LastFetch > 60 {
		t.Errorf("at %d the status of a polled feed is %+v", c.Now().Unix(), s)
	}
	c.Advance(time.Second)
	feed.OnFetch(ct.Answer(http.StatusServiceUnavailable, ""))
	c.Announce(feed.URL)
	f := fromJSON[superfeedrFeed](t, ct.HubGet(c.Client, "retrieve", "hub.topic", feed.URL, "format", "json").WantOK().Body)
	ct.Equal(t, "code and items", []int{f.Status.Code, len(f.Items)}, []int{503, 2})
	ct.Contains(t, f.Status.HTTP, "503")
}

func TestCatchUpWithAGapAndASplitSendsNoOlderEditAfterANewer(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t, ct.On(ct.NewFile(t)))
	feed := ct.NewFeed(t)
	readers := []*ct.Reader{formatted(t, c, ct.PuSH, "", feed.URL), formatted(t, c, ct.PuSH, "json", feed.URL)}
	for _, r := range readers {
		r.Down()
	}
	for version := 1; version <= 4; version++ {
		edit := fmt.Sprintf("<item><guid>x</guid><title>edit %d</title><description>%s</description></item>", version, strings.Repeat("x", 1200<<10))
		feed.Serve("/rss.xml", ct.FeedType, ct.RSS(ct.Item("in the gap", "in the gap"), edit))
		c.Announce(feed.URL)
	}
	c.Stop()
	_, err := c.SQL().Exec(`DELETE FROM contents WHERE part = 1 AND version = 1`)
	ct.Must(t, err)
	for _, r := range readers {
		r.Up()
	}
	c.Resume()
	c.Advance(time.Hour)
	for _, r := range readers {
		var got []string
		for _, n := range r.Told() {
			got = append(got, titlesIn(t, n.Text)...)
		}
		ct.Equal(t, "entries", got, []string{"in the gap", "edit 2", "edit 3", "edit 4"})
	}
}

func TestSubscribeCanRetrieve(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t)
	feed := ct.NewFeed(t)
	feed.Post("second")
	for _, dialect := range []ct.Protocol{ct.WebSub, ct.PuSH} {
		r := ct.NewReader(t, dialect)
		reply := c.Hub("subscribe", r, feed.URL, "format", "json", "retrieve", "true").WantStatus(http.StatusOK)
		ct.Equal(t, "entries", titlesIn(t, reply.Body), []string{"second", "first"})
		ct.Equal(t, "verifications", len(r.Tests()), 1)
		r.Want(0)
	}
	unwilling := ct.NewReader(t, ct.WebSub)
	unwilling.OnTest(ct.Answer(http.StatusNotFound, ""))
	wantRefused(t, c.Hub("subscribe", unwilling, feed.URL, "retrieve", "true"), http.StatusConflict, "hub.callback did not confirm")
}

func TestRetrievePagesThroughPresentAndPastEntries(t *testing.T) {
	t.Parallel()
	c, feed, _ := ct.StartSubscribed(t, ct.PuSH)
	for i := 1; i <= 6; i++ {
		feed.SetPosts(strconv.Itoa(i), strconv.Itoa(i-1))
		c.Announce(feed.URL)
	}
	fetches := feed.Fetches()
	for query, want := range map[string]string{
		"": "6 5 4 3 2 1 0", "count 2": "6 5", "count 2 before 5": "4 3", "count 2 after 1": "3 2", "before 5 after 2": "4 3",
		"after 6": "", "before 0": "", "before 2 after 5": "", "count 99999999999999999999 format json": "6 5 4 3 2 1 0",
	} {
		reply := ct.HubGet(c.Client, "retrieve", append([]string{"hub.topic", feed.URL}, strings.Fields(query)...)...).WantStatus(http.StatusOK)
		ct.Equal(t, query, strings.Join(titlesIn(t, reply.Body), " "), want)
		ct.Equal(t, "headers", []string{reply.Header.Get("Content-Security-Policy"), reply.Header.Get("Access-Control-Allow-Origin")}, []string{"sandbox", "*"})
	}
	ct.Equal(t, "fetches", feed.Fetches(), fetches)
	reply := c.With("Accept", "application/json").Post("/hub", "hub.mode", "retrieve", "hub.topic", feed.URL)
	ct.Equal(t, "title", fromJSON[superfeedrFeed](t, reply.Body).Title, "A blog")
	wantRefused(t, ct.HubGet(c.Client, "retrieve", "hub.topic", feed.URL, "after", "7"), http.StatusBadRequest, "after is not the id")
}

func TestRetrieveGivesTheNewestFirst(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t)
	site := ct.NewSite(t)
	for days, want := range map[string]string{"1 2 3 4": "4 3 2 1", "4 3 2 1": "4 3 2 1", "1 9 8 7": "1 9 8 7"} { // the last has a pinned post
		var items []string
		for d := range strings.FieldsSeq(days) {
			items = append(items, fmt.Sprintf("<item><title>%[1]s</title><pubDate>%[1]s Mar 2024</pubDate></item>", d))
		}
		topic := site.Serve("/"+strings.ReplaceAll(days, " ", ""), ct.FeedType, ct.RSS(items...))
		reply := c.Hub("subscribe", ct.NewReader(t, ct.WebSub), topic, "retrieve", "true")
		ct.Equal(t, days, strings.Join(titlesIn(t, reply.Body), " "), want)
	}
}

func TestRetrieveByCallbackMergesItsFeeds(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t)
	site := ct.NewSite(t)
	r := ct.NewReader(t, ct.WebSub)
	const item = "<item><guid>%[1]d</guid><title>%[1]d</title><pubDate>%[1]d Mar 2024</pubDate></item>"
	odd := site.Serve("/odd", ct.FeedType, ct.RSS(fmt.Sprintf(item, 3), fmt.Sprintf(item, 1)))
	even := site.Serve("/even", ct.FeedType, ct.RSS(fmt.Sprintf(item, 4), fmt.Sprintf(item, 2)))
	c.Subscribe(r, odd, even, site.Serve("/page", "text/html", "<p>"))
	formatted(t, c, ct.WebSub, "json", ct.NewFeed(t).URL)
	operator := c.Bearer(c.Token("ann", cloud.ScopeRead))
	for key, value := range map[string]string{"hub.callback": r.Callback, "hub.callback[endpoint][hostname]": r.Addr.Addr().String()} {
		f := fromJSON[superfeedrFeed](t, ct.HubGet(operator, "retrieve", key, value, "format", "json", "before", "4", "count", "2").WantOK().Body)
		var got []string
		for _, item := range f.Items {
			got = append(got, item.Title, item.Source.ID)
		}
		ct.Equal(t, key, append(got, f.Status.HTTP), []string{"3", odd, "2", even, "feeds read: 2 of 3"})
	}
	wantRefused(t, ct.HubGet(operator, "retrieve", "hub.callback", r.Callback+"x"), http.StatusNotFound, "no live subscription")
}

func TestReplayRepeatsTheLatestEntriesInTheSubscribersFormat(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t).Freeze()
	feed := ct.NewFeed(t)
	feed.SetPosts("c", "b", "a")
	for _, tc := range []struct {
		dialect                         ct.Protocol
		format, hash, starts, one, more string
	}{
		{ct.WebSub, "json", "sha256", "{", "c", "c b"}, {ct.PuSH, "atom", "sha1", "<feed", "c", "c b"},
		{ct.PuSH, "", "sha1", "<rss", "c", "c b"}, {ct.WebSub, "", "sha256", "<rss", "c b a", "c b a"},
	} {
		r := formatted(t, c, tc.dialect, tc.format, feed.URL)
		ct.HubGet(c.Client, "replay", "hub.topic", feed.URL, "hub.callback", r.Callback).WantStatus(http.StatusNoContent)
		got := r.Want(1)
		ct.Equal(t, "entries", strings.Join(titlesIn(t, got.Text), " "), tc.one)
		ct.Equal(t, "signature", got.Header.Get("X-Hub-Signature"), ct.Signature(tc.hash, r.Secret, got.Text))
		ct.Contains(t, got.Text, tc.starts)
		c.Advance(time.Minute)
		c.Hub("replay", r, feed.URL, "count", "2", "async", "true").WantStatus(http.StatusNoContent)
		c.Drain()
		ct.Equal(t, "entries", strings.Join(titlesIn(t, r.Want(2).Text), " "), tc.more)
	}
}

func TestReplayGoesOnlyToALiveSubscription(t *testing.T) {
	t.Parallel()
	c, feed, left := ct.StartSubscribed(t, ct.PuSH)
	stranger := ct.NewReader(t, ct.WebSub)
	unverified := ct.NewReader(t, ct.PuSH)
	lapsed := ct.NewReader(t, ct.PuSH)
	thin := ct.NewReader(t, ct.REST)
	c.Hub("unsubscribe", left, feed.URL).WantOK()
	unverified.OnTest(ct.Answer(http.StatusServiceUnavailable, ""))
	c.Hub("subscribe", unverified, feed.URL, "hub.verify", "async").WantOK()
	c.Hub("subscribe", lapsed, feed.URL, "hub.lease_seconds", "5").WantOK()
	c.Subscribe(thin, feed.URL)
	c.Advance(10 * time.Second)
	for _, r := range []*ct.Reader{left, stranger, unverified, lapsed, thin} {
		for _, async := range []string{"false", "true"} {
			wantRefused(t, c.Hub("replay", r, feed.URL, "async", async), http.StatusNotFound, "no verified, live subscription")
		}
		c.Drain()
		ct.Equal(t, "attempts", len(r.Attempts()), 0)
	}
}

func TestReplayCannotFlood(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t, func(cfg *server.Config) { cfg.Unlimited = nil }).Freeze()
	feed := ct.NewFeed(t)
	readers := ct.SubscribeMany(t, c, ct.PuSH, 25, feed.URL)
	r := readers[0]
	r.OnNotify(ct.Answer(http.StatusInternalServerError, ""))
	ct.Together(8, func(i int) { c.Hub("replay", r, feed.URL, "async", strconv.FormatBool(i%2 == 0)) })
	c.Drain()
	c.Restart()
	c.Advance(50 * time.Second)
	again := c.Hub("replay", r, feed.URL)
	wantRefused(t, again, http.StatusTooManyRequests, "one replay a minute")
	ct.Equal(t, "Retry-After", again.Header.Get("Retry-After"), "60")
	c.Advance(time.Hour)
	ct.Equal(t, "attempts, with no retry", len(r.Attempts()), 1)
	wantRefused(t, c.Hub("replay", r, feed.URL), http.StatusBadGateway, "not delivered", "500")

	statuses := map[int]int{}
	for _, r := range readers[1:] {
		statuses[c.Hub("replay", r, feed.URL).Status]++
	}
	ct.Equal(t, "answers for one host", statuses, map[int]int{http.StatusNoContent: 19, http.StatusTooManyRequests: 5})
}

func TestReplaySurvivesARestart(t *testing.T) {
	t.Parallel()
	c, feed, r := ct.StartSubscribed(t, ct.PuSH)
	gate := ct.NewGate(t)
	r.OnNotify(gate.Hold)
	c.Hub("replay", r, feed.URL, "async", "true").WantStatus(http.StatusNoContent)
	gate.Await(1)
	c.Interrupt()
	r.OnNotify(nil)
	c.Resume()
	ct.Equal(t, "entries", titlesIn(t, r.Await(1).Text), []string{"first"})
}

type hubListing []struct {
	Subscription struct {
		Format, Endpoint string
		Feed             struct {
			Title, URL string
			Status     *superfeedrStatus
		}
	}
}

func TestListSearchesAndPages(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t)
	feeds := []*ct.Feed{ct.NewFeed(t), ct.NewFeed(t), ct.NewSite(t).Feed("/Third.xml")}
	var readers []*ct.Reader
	for i, format := range []string{"json", "atom", ""} {
		readers = append(readers, formatted(t, c, ct.WebSub, format, feeds[i].URL))
	}
	c.Subscribe(ct.NewReader(t, ct.REST), feeds[0].URL)
	c.Hub("subscribe", ct.NewReader(t, ct.WebSub), feeds[0].URL, "hub.lease_seconds", "5").WantOK()
	c.Drain()
	c.Advance(time.Minute)
	operator := c.Bearer(c.Token("ann", cloud.ScopeRead))
	formats := func(reply ct.Reply) (all []string) {
		ct.Lacks(t, reply.WantStatus(http.StatusOK).Body, "secret")
		for _, l := range fromJSON[hubListing](t, reply.Body) {
			all = append(all, l.Subscription.Format)
		}
		return all
	}
	for query, want := range map[string]string{
		"": "json atom websub", "by_page 2": "json atom", "by_page 2 page 2": "websub", "page 2": "", "search[format] ATOM": "atom",
		"search[feed][url] " + strings.ToUpper(feeds[1].URL[:4]) + feeds[1].URL[4:]: "atom", "search[feed.url] http://unknown.example/": "",
		"search[feed.inurl] third": "websub", "search[feed][hostname] " + feeds[0].Addr.Addr().String(): "json",
		"search[endpoint][url] " + readers[2].Callback: "websub", "search[endpoint][inurl] /NOTIFY search[format] json": "json",
		"search[endpoint][hostname] " + readers[1].Addr.Addr().String(): "atom", "search[endpoint][hostname] 127": "", "search[endpoint][inurl] %": "",
	} {
		ct.Equal(t, query, strings.Join(formats(ct.HubGet(operator, "list", strings.Fields(query)...)), " "), want)
	}

	reply := ct.HubGet(operator, "list", "by_page", "1", "detailed", "true", "search[feed][inurl]", "rss.xml")
	first := fromJSON[hubListing](t, reply.Body)[0].Subscription
	ct.Equal(t, "the first", []any{first.Endpoint, first.Feed.URL, first.Feed.Title, first.Feed.Status.Code}, []any{readers[0].Callback, feeds[0].URL, "A blog", 200})
	next := strings.TrimSuffix(strings.TrimPrefix(reply.Header.Get("Link"), "<"+c.URL), `>; rel="next"`)
	reply = operator.Do(http.MethodGet, next, "", "")
	ct.Equal(t, "the next and last page", append(formats(reply), reply.Header.Get("Link")), []string{"atom", ""})
}

func TestListAndRetrieveByCallbackNeedAToken(t *testing.T) {
	t.Parallel()
	c, feed, r := ct.StartSubscribed(t, ct.WebSub)
	good, revoked := c.Token("good", cloud.ScopeAdmin), c.Token("revoked", cloud.ScopeAdmin)
	narrow := ct.HostToken(c, "narrow", "*")
	c.Beside(func(ctx context.Context, db database.Store) error {
		_, err := db.RevokeToken(ctx, "revoked")
		return err
	})
	for token, status := range map[string]int{good: 200, "": 401, good + "x": 401, revoked: 401, narrow: 403} {
		pair := base64.StdEncoding.EncodeToString([]byte("any login:" + token))
		for _, mode := range []string{"list", "retrieve"} {
			for _, reply := range []ct.Reply{
				ct.HubGet(c.Bearer(token), mode, "hub.callback", r.Callback),
				ct.HubGet(c.With("Authorization", "Basic "+pair), mode, "hub.callback", r.Callback),
				ct.HubGet(c.Client, mode, "hub.callback", r.Callback, "authorization", pair),
			} {
				ct.Equal(t, mode+" shows the feed", strings.Contains(reply.WantStatus(status).Body, feed.URL), token == good)
				ct.Equal(t, "other origins", reply.Header.Get("Access-Control-Allow-Origin"), "")
			}
		}
		ct.Lacks(t, c.Log.String(), "rsc_", pair)
	}
	wantRefused(t, ct.HubGet(c.Client, "retrieve", "hub.callback[feed][inurl]", "/"), http.StatusUnauthorized, "token")
	ct.Lacks(t, ct.HubGet(c.Client, "retrieve", "hub.topic", feed.URL).WantOK().Body, r.Addr.String())
}

func TestSuperfeedrsModesRefuseBadRequests(t *testing.T) {
	t.Parallel()
	c, feed, r := ct.StartSubscribed(t, ct.WebSub)
	unwanted := ct.NewFeed(t)
	c.Announce(unwanted.URL)
	operator := c.Bearer(c.Token("ann", cloud.ScopeRead))
	both := " hub.topic " + feed.URL + " hub.callback " + r.Callback
	for request, want := range map[string]string{
		"subscribe format rss" + both:                     "400 format must be atom or json",
		"subscribe retrieve maybe" + both:                 "400 retrieve must be true or false",
		"subscribe retrieve true hub.verify async" + both: "400 retrieve=true needs",
		"retrieve":                                       "400 hub.topic is missing",
		"retrieve hub.topic rss.xml":                     "400 hub.topic must start with http",
		"retrieve hub.topic " + feed.URL + "x":           "404 nobody has pinged",
		"retrieve hub.topic " + unwanted.URL:             "404 nobody subscribes",
		"retrieve count 0" + both:                        "400 count must be",
		"retrieve wait poll" + both:                      "400 wait asks for a stream",
		"retrieve callback show" + both:                  "400 callback asks for JSONP",
		"retrieve hub.callback here":                     "400 hub.callback must start with http",
		"replay hub.topic " + feed.URL:                   "400 hub.callback is missing",
		"replay hub.callback here hub.topic " + feed.URL: "400 hub.callback must start with http",
		"replay count many" + both:                       "400 count must be",
		"list by_page -1":                                "400 by_page must be",
		"list from here":                                 "400 from must be",
		"list search[feed][velocity] >1":                 `400 "search[feed][velocity]" is no search key`,
		"list search[format] rss":                        "400 search[format] must be",
	} {
		reply := operator.Post("/websub", append([]string{"hub.mode"}, strings.Fields(request)...)...)
		ct.Contains(t, fmt.Sprint(reply.Status, " ", reply.Body), want)
	}
	ct.HubGet(c.Client, "unsubscribe", strings.Fields(both)...).WantStatus(http.StatusMethodNotAllowed)
	c.Do(http.MethodHead, "/websub?"+ct.Form(strings.Fields("hub.mode replay"+both)...), "", "").WantStatus(http.StatusMethodNotAllowed)
	c.Drain()
	ct.Equal(t, "calls to the reader", len(r.Tests())+len(r.Attempts()), 1)
}
