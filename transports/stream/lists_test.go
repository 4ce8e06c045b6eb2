package stream_test

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"rsscloud/internal/cloudtest"
	"rsscloud/internal/server"
)

func TestListIsEditedAndDeletedUnderItsOpenStreams(t *testing.T) {
	t.Parallel()
	c := cloudtest.Start(t)
	a := cloudtest.NewFeed(t)
	b := cloudtest.NewFeed(t)
	id := newList(t, c, a.URL, a.URL+"#twice")
	events := open(t, c, "/events", "list", id)
	socket := dial(t, c, "list", id)
	edited := c.Do(http.MethodPatch, "/lists/"+id, "", fmt.Sprintf(`{"add":[%q],"drop":[%q]}`, b.URL, a.URL)).WantOK()
	got := decode(t, c.Get("/lists/"+id).WantOK().Body).URLs
	if decode(t, edited.Body).Feeds != 1 || !slices.Equal(got, []string{b.URL}) {
		t.Errorf("after %s the list has %q", edited.Body, got)
	}
	c.Publish(a, "dropped")
	c.Publish(b, "added")
	one := events.event()
	other := socket.event()
	if one.URL != b.URL || other.URL != b.URL {
		t.Errorf("got %+v and %+v", one, other)
	}

	c.Do(http.MethodDelete, "/lists/"+id, "", "").WantStatus(http.StatusNoContent)
	socket.wantClosed(websocket.StatusPolicyViolation)
	_, err := io.ReadAll(events.lines)
	must(t, err)
	for range 2 {
		c.Get("/lists/" + id).WantStatus(http.StatusNotFound).WantRefusal("no such list")
		c.Get("/poll", "list", id).WantStatus(http.StatusBadRequest).WantRefusal("list")
		c.Sweep()
	}
}

func TestListLastsThirtyDaysFromItsLastUse(t *testing.T) {
	t.Parallel()
	c := cloudtest.Start(t).Freeze()
	feed := cloudtest.NewFeed(t)
	used := newList(t, c, feed.URL)
	unused := newList(t, c, feed.URL)
	c.Advance(29 * day)
	c.Sweep()
	c.Get("/api/feed", "url", feed.URL).WantStatus(http.StatusNotFound)
	cursor := poll(t, c, "list", used).Next // using the list brings its feed back, with a baseline
	c.Announce(feed.URL)
	c.Publish(feed, "news")
	c.Advance(2 * day)
	c.Sweep()
	c.Get("/lists/" + unused).WantStatus(http.StatusNotFound)
	if reply := poll(t, c, "list", used, "since", cursor); len(reply.Events) != 1 || reply.Missed {
		t.Errorf("got %+v", reply)
	}
}

func TestLongListGetsItsBaselinesInTheBackground(t *testing.T) {
	t.Parallel()
	c := cloudtest.Start(t)
	var feeds []*cloudtest.Feed
	var urls []string
	for range 10 {
		site := cloudtest.NewSite(t)
		for i := range 30 {
			feed := site.Feed(fmt.Sprint("/", i))
			feeds = append(feeds, feed)
			urls = append(urls, feed.URL)
		}
	}
	newList(t, c, urls...)
	c.Drain()
	if i := slices.IndexFunc(feeds, func(f *cloudtest.Feed) bool { return f.Fetches() != 1 }); i >= 0 {
		t.Errorf("%s was fetched %d times", urls[i], feeds[i].Fetches())
	}
}

func TestListsRefusals(t *testing.T) {
	t.Parallel()
	site := cloudtest.NewSite(t)
	outside := cloudtest.NewFeed(t)
	c := cloudtest.Start(t, limited, func(cfg *server.Config) {
		cfg.Cloud.Topics = []string{site.URL + "/"}
		cfg.Cloud.MaxFeedsPerCaller = 1
	})
	first := site.Feed("/1").URL
	second := site.Feed("/2").URL
	post := func(body string) cloudtest.Reply { return c.Do(http.MethodPost, "/lists", "", body) }
	post("").WantStatus(http.StatusBadRequest).WantRefusal("OPML")
	post(first+"\n\nblog.example/rss").WantStatus(http.StatusBadRequest).WantRefusal("line 3", "blog.example/rss")
	post(`<opml><body><outline xmlUrl="` + first + `"/>`).WantStatus(http.StatusBadRequest).WantRefusal("cut short")
	post(first+"caf\xe9").WantStatus(http.StatusBadRequest).WantRefusal("line 1", "charset")
	post(outside.URL).WantStatus(http.StatusForbidden).WantRefusal("--topics")
	post(strings.Repeat(" ", 2<<20)).WantStatus(http.StatusBadRequest) // it is refused for having no feeds, not for its size

	var opml strings.Builder
	for _, url := range []string{"query:unread", first, second, outside.URL} {
		fmt.Fprintf(&opml, `<outline xmlUrl="%s"/>`, url)
	}
	made := decode(t, post("<opml><body>"+opml.String()+"</body></opml>").WantStatus(http.StatusCreated).Body)
	if made.Feeds != 1 || len(made.Refused) != 3 {
		t.Fatalf("got %+v", made)
	}
	for i, why := range []string{"query:unread", "--unlimited", "--topics"} {
		cloudtest.Contains(t, made.Refused[i].Error, why)
	}

	for _, path := range []string{"/lists", "/lists/" + made.ID, "/events"} {
		header := c.Do(http.MethodOptions, path, "", "").WantStatus(http.StatusNoContent).Header
		cloudtest.Contains(t, header.Get("Access-Control-Allow-Origin")+header.Get("Access-Control-Allow-Methods"), "*", "PATCH", "DELETE")
	}
}

func TestFullDatabaseTakesNoNewFeedOrList(t *testing.T) {
	t.Parallel()
	c := cloudtest.Start(t, func(cfg *server.Config) { cfg.Cloud.MaxData = 1 })
	known := cloudtest.NewFeed(t)
	unknown := cloudtest.NewFeed(t)
	id := newList(t, c, known.URL)
	c.Sweep()
	poll(t, c, "url", known.URL, "list", id)
	c.Get("/poll", "url", unknown.URL).WantStatus(http.StatusTooManyRequests).WantRefusal("--max-data")
	c.Do(http.MethodPost, "/lists", "", known.URL).WantRefusal("--max-data")
	c.Do(http.MethodPatch, "/lists/"+id, "", `{"add":["`+known.URL+"\xe9"+`"]}`).WantStatus(http.StatusBadRequest).WantRefusal("not in UTF-8")
	c.Do(http.MethodPatch, "/lists/"+id, "", "\uFEFF"+`{"drop":["`+known.URL+`"]}`).WantOK()
}
