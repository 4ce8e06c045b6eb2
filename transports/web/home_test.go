package web_test

import (
	"html"
	"regexp"
	"strings"
	"testing"

	ct "rsscloud/internal/cloudtest"
	"rsscloud/internal/server"
)

func TestTheHomePagesTagsPassTheCheck(t *testing.T) {
	t.Parallel()
	c := ct.Start(t)
	feed := ct.NewFeed(t)
	var tags string
	shownTag := regexp.MustCompile(`<code>(&lt;(?:cloud|source:|atom:)[^<]*)`)
	home := c.Get("/").WantOK().Body
	for _, m := range shownTag.FindAllStringSubmatch(home, -1) {
		tags += html.UnescapeString(m[1])
	}
	feed.SetHead(strings.ReplaceAll(tags, "YOUR_FEED", feed.URL))
	ct.Contains(t, c.Post("/feed/check", "url", feed.URL).Body, "It is set up for instant updates")
}

func TestHomeIsFilledInForTheInstallation(t *testing.T) {
	t.Parallel()
	c := ct.Start(t, func(cfg *server.Config) {
		cfg.PublicURL = "https://cloud.example/rss"
		cfg.CloudPort = 5337
	})
	ct.Contains(t, visibleText(c.Get("/rss/").WantOK()), `<cloud domain="cloud.example" port="5337" path="/rss/pleaseNotify"`,
		`href="https://cloud.example/rss/websub"`, "url=YOUR_FEED https://cloud.example/rss/ping", "https://cloud.example/rss/RPC2")
	ct.Contains(t, c.Get("/rss/wordpress/rsscloud.php").WantOK().Body, `'RSSCLOUD_URL', 'https://cloud.example/rss'`, `'RSSCLOUD_PORT', 5337`)
	report := c.Post("/rss/feed/check", "url", ct.NewFeed(t).URL).WantOK()
	ct.Contains(t, visibleText(report), "Found 2 faults", `<cloud domain="cloud.example" port="5337"`)
}
