package delivery_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	ct "rsscloud/internal/cloudtest"
)

func TestSubscriberThatSitsOnBodiesHoldsUpNoCheck(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t, ct.Timeout(time.Hour))
	blog := ct.NewSite(t)
	slow := ct.NewReader(t, ct.WebSub)
	gate := ct.NewGate(t)
	feed := ct.NewFeed(t)
	thin := ct.NewReader(t, ct.REST)
	c.Subscribe(thin, feed.URL)
	const feeds = 40 // of a mebibyte each in memory
	long := strings.Repeat("long ", 110_000)
	publish := []string{"hub.mode", "publish"}
	for i := range feeds {
		f := blog.Feed(fmt.Sprint("/", i))
		c.Subscribe(slow, f.URL)
		f.SetHead(ct.Element("description", long))
		f.OnFetch(ct.Header("Content-Length", fmt.Sprint(len(f.Body()))))
		publish = append(publish, "hub.url", f.URL)
	}
	slow.OnNotify(gate.Hold)
	c.Post("/hub", publish...).WantStatus(http.StatusNoContent)
	gate.Await(32)

	feed.Post("news")
	c.Ping(ct.REST, feed.URL).WantOK()
	thin.Await(1)
	gate.Open()
	slow.Await(feeds)
}

func TestStalledDownloadsThatNobodyFollowsHoldUpNoCheck(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t, ct.Timeout(time.Hour))
	feed := ct.NewFeed(t)
	r := ct.NewReader(t, ct.REST)
	gate := ct.NewGate(t)
	c.Subscribe(r, feed.URL)
	const sites, each = 16, 8
	publish := []string{"hub.mode", "publish"}
	for range sites {
		site := ct.NewSite(t)
		for i := range each {
			publish = append(publish, "hub.url", site.Handle(fmt.Sprint("/", i), func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Content-Length", "300000")
				_ = http.NewResponseController(w).Flush()
				gate.Pass(r.Context())
			}))
		}
	}
	c.Post("/hub", publish...).WantStatus(http.StatusNoContent)
	gate.Await(80)

	feed.Post("news")
	c.Ping(ct.REST, feed.URL).WantOK()
	r.Await(1)
}

func TestClosedPort80DoesNotMarkTheSameHostsTLSAsDown(t *testing.T) {
	t.Parallel()
	c := ct.StartFrozen(t)
	feed := ct.NewFeed(t)
	site := ct.SiteAtPort(t, 443, ct.TLS)
	c.Name("reader.example.com", site)
	r := site.Reader(ct.WebSub, "/notify")
	r.Callback = "https://reader.example.com/notify"
	c.Subscribe(r, feed.URL)
	c.Post("/hub", "hub.mode", "subscribe", "hub.verify", "sync", "hub.topic", feed.URL, "hub.callback", "http://reader.example.com/").
		WantStatus(http.StatusConflict)
	c.Publish(feed, "news")
	r.Want(1)
}
