package web_test

import (
	"html"
	"regexp"
	"strings"
	"testing"

	ct "rsscloud/internal/cloudtest"
	"rsscloud/internal/server"
)

// linkPattern matches an attribute that holds an address, unless the address is only a fragment.
var linkPattern = regexp.MustCompile(` (href|src|action|formaction|data-events)="([^"#][^"]*)"`)

func TestEveryLinkHonoursThePrefixAndLeadsSomewhere(t *testing.T) {
	t.Parallel()
	c := ct.Start(t, listAll, func(cfg *server.Config) { cfg.PublicURL = "http://cloud.example/rss" })
	feed := ct.NewFeed(t)
	reader := ct.NewReader(t, ct.REST)
	c.Subscribe(reader, feed.URL)
	c.Publish(feed, "news")
	awaitPublicStats(t, c, 1)
	queue := []ct.Reply{
		c.Get("/rss/"),
		c.Post("/rss/inbox", "url", feed.URL),
		c.Post("/rss/feed/check", "url", feed.URL),
		c.Post("/rss/pingForm", "url", feed.URL),
		c.Post("/rss/subscription", "url", feed.URL, "callback", reader.URL+reader.Path),
	}
	seen := map[string]bool{}
	for len(queue) > 0 {
		page := queue[0]
		queue = queue[1:]
		ct.Contains(t, page.Header.Get("Content-Security-Policy"), "default-src 'none'", "script-src 'sha256-")
		for _, match := range linkPattern.FindAllStringSubmatch(page.Body, -1) {
			attribute := match[1]
			target := html.UnescapeString(match[2])
			if !strings.HasPrefix(target, "/rss/") {
				t.Errorf("%s lacks the prefix", target)
				continue
			}
			isPlainGet := attribute == "href" || attribute == "src"
			if !isPlainGet || seen[target] || strings.Contains(target, "/admin") {
				continue
			}
			seen[target] = true
			linked := c.Get(target).WantOK()
			if strings.HasPrefix(linked.Header.Get("Content-Type"), "text/html") {
				queue = append(queue, linked)
			}
		}
	}
	if !seen["/rss/feeds.opml"] || !seen["/rss/stats?span=month"] {
		t.Errorf("the crawl reached only %v", seen)
	}
}
