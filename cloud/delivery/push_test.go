package delivery_test

import (
	"net/http"
	"strconv"
	"testing"
	"time"

	ct "rsscloud/internal/cloudtest"
)

func TestPuSHVerifiesInTheFirstModeThatItKnows(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t)
	feed := ct.NewFeed(t)
	syncReader := ct.NewReader(t, ct.PuSH)
	c.Hub("subscribe", syncReader, feed.URL, "hub.verify", "pigeon", "hub.verify_token", "a b&c").WantStatus(http.StatusNoContent)
	ct.Equal(t, "token", ct.LastTest(t, syncReader).Query.Get("hub.verify_token"), "a b&c")

	refuser := ct.NewReader(t, ct.PuSH)
	refuser.OnTest(ct.Answer(http.StatusInternalServerError, ""))
	c.Hub("subscribe", refuser, feed.URL).WantStatus(http.StatusConflict).WantRefusal("hub.callback", "500")
	refuser.OnTest(nil)

	asyncReader := ct.NewReader(t, ct.PuSH)
	gate := ct.NewGate(t)
	asyncReader.OnTest(gate.Hold)
	c.Hub("subscribe", asyncReader, feed.URL, "hub.verify", "async").WantStatus(http.StatusAccepted)
	gate.Open()
	c.Drain()

	c.Advance(time.Hour)
	c.Publish(feed, "news")
	syncReader.Want(1)
	asyncReader.Want(1)
	refuser.Want(0)
}

func TestAsyncVerificationIsRetriedUnlessRefused(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		answer ct.Hook
		told   int
	}{
		"wrong challenge": {ct.Answer(http.StatusOK, "OK"), 1},
		"503":             {ct.Answer(http.StatusServiceUnavailable, ""), 1},
		"404":             {ct.Answer(http.StatusNotFound, ""), 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := ct.StartFrozen(t)
			feed := ct.NewFeed(t)
			r := ct.NewReader(t, ct.PuSH)
			r.OnTest(tc.answer)
			c.Hub("subscribe", r, feed.URL, "hub.verify", "async").WantStatus(http.StatusAccepted)
			c.Drain()
			for range 6 {
				c.Advance(time.Hour)
			}
			c.Publish(feed, "meanwhile")
			r.OnTest(nil)
			c.Advance(time.Hour)
			r.Want(tc.told)
		})
	}
}

func TestUnresolvedRequestIsAbandonedWithTheOldStateIntact(t *testing.T) {
	t.Parallel()
	c, feed, r := ct.StartSubscribed(t, ct.PuSH)
	r.OnTest(ct.Answer(http.StatusOK, "OK"))
	c.Hub("unsubscribe", r, feed.URL, "hub.verify", "async").WantStatus(http.StatusAccepted)
	for range 24 {
		c.Advance(time.Hour)
	}
	r.OnTest(nil)
	c.Advance(ct.Day)
	c.Publish(feed, "news")
	r.Want(1)
}

func TestPuSHIsVerifiedAgainBeforeItExpires(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t)
	feed := ct.NewFeed(t)
	r := ct.NewReader(t, ct.PuSH)
	c.Hub("subscribe", r, feed.URL, "hub.verify_token", "token").WantOK()
	for i := 1; i <= 3; i++ {
		c.Restart()
		c.Advance(10*ct.Day - time.Hour)
		c.Sweep()
		ct.Equal(t, "verifications", len(r.Tests()), i+1)
		last := ct.LastTest(t, r)
		ct.Equal(t, "mode and token", []string{last.Query.Get("hub.mode"), last.Query.Get("hub.verify_token")}, []string{"subscribe", "token"})
		ct.Equal(t, "the challenge is fresh", last.Challenge() != r.Tests()[i-1].Challenge(), true)
		c.Publish(feed, strconv.Itoa(i))
		ct.Equal(t, "entries", ct.Titles(t, r.Want(i).Text), []string{strconv.Itoa(i)})
	}
}

func TestPuSHEndsWhenItsReverificationFails(t *testing.T) {
	t.Parallel()
	for _, status := range []int{http.StatusNotFound, http.StatusInternalServerError} {
		c, feed, r := ct.StartSubscribed(t, ct.PuSH)
		r.OnTest(ct.Answer(status, ""))
		c.Advance(10*ct.Day - 13*time.Hour)
		for range 24 {
			c.Advance(time.Hour)
		}
		r.OnTest(nil)
		c.Advance(time.Hour)
		c.Publish(feed, "news")
		r.Want(0)
	}
}

func TestPuSHGetsEveryEntryThatItMissed(t *testing.T) {
	t.Parallel()
	c, feed, away := ct.StartSubscribed(t, ct.PuSH)
	present := ct.NewReader(t, ct.PuSH)
	c.Subscribe(present, feed.URL)
	away.Down()
	for i, items := range []string{ct.Item("a", "a") + ct.Item("b", "b, misspelt"), ct.Item("c", "c") + ct.Item("b", "b"), ct.Item("d", "d")} {
		feed.Serve("/rss.xml", ct.FeedType, ct.RSS(items))
		c.Announce(feed.URL)
		present.Want(i + 1)
	}
	c.Restart()
	away.Up()
	c.Advance(time.Hour)
	ct.Equal(t, "entries", ct.Titles(t, away.Want(1).Text), []string{"d", "c", "b", "a"})
	ct.Equal(t, "entries of one who was there", ct.Titles(t, present.Want(3).Text), []string{"d"})
}

func TestPuSHCopiesAnAtomFeedsHead(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t)
	site := ct.NewSite(t)
	r := ct.NewReader(t, ct.PuSH)
	serve := func(titles ...string) {
		body := `<feed xmlns="http://www.w3.org/2005/Atom"><id>Tag:Example.com,2027:%7Eann</id><title>Ann</title>`
		for _, title := range titles {
			body += "<entry>" + ct.Element("id", title) + ct.Element("title", title) + "</entry>"
		}
		site.Serve("/atom.xml", "text/xml", body+"</feed>")
	}
	serve("old")
	topic := site.Redirect("/feed", "/atom.xml")
	c.Subscribe(r, topic)
	serve("new", "old")
	c.Announce(topic)
	got := r.Want(1)
	ct.Equal(t, "entries", ct.Titles(t, got.Text), []string{"new"})
	ct.Contains(t, got.Text, "<id>Tag:Example.com,2027:%7Eann</id>")
	ct.Contains(t, got.Header.Get("Content-Type"), "application/atom+xml")
}

func TestPuSHGetsWhatIsNoFeedWhole(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t)
	site := ct.NewSite(t)
	r := ct.NewReader(t, ct.PuSH)
	topic := site.Serve("/data", "application/octet-stream", "\x00<!-- 1 -->")
	c.Subscribe(r, topic)
	site.Serve("/data", "application/octet-stream", "\x00<!-- 2 -->")
	c.Announce(topic)
	ct.Equal(t, "body", r.Want(1).Text, "\x00<!-- 2 -->")
}
