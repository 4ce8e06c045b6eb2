package web_test

import (
	"html"
	"regexp"
	"strings"
	"testing"

	ct "rsscloud/internal/cloudtest"
)

func TestTheHomePagesTagsPassTheCheck(t *testing.T) {
	t.Parallel()
	c, feed := ct.Start(t), ct.NewFeed(t)
	var tags string
	for _, m := range regexp.MustCompile(`<code>(&lt;(?:cloud|source:|atom:)[^<]*)`).FindAllStringSubmatch(c.Get("/").WantOK().Body, -1) {
		tags += html.UnescapeString(m[1])
	}
	feed.SetHead(strings.ReplaceAll(tags, "YOUR_FEED", feed.URL))
	ct.Contains(t, c.Post("/feed/check", "url", feed.URL).Body, "It is set up for instant updates")
}
