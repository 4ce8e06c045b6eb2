package web_test

import (
	"encoding/json"
	"html"
	"regexp"
	"strings"
	"testing"

	ct "rsscloud/internal/cloudtest"
	"rsscloud/internal/server"
)

// decode returns the JSON body of a reply, which must be a success.
func decode[T any](t *testing.T, r ct.Reply) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(r.WantOK().Body), &value); err != nil {
		t.Fatalf("%v in %s", err, r.Body)
	}
	return value
}

var tagPattern = regexp.MustCompile(`<[^>]*>`)

// visibleText returns the text that a person reads on a page.
func visibleText(r ct.Reply) string {
	text := html.UnescapeString(tagPattern.ReplaceAllString(r.Body, " "))
	return strings.Join(strings.Fields(text), " ")
}

// linkFromHomePage makes the home page of a feed's site link to the feed, so that the cloud lists it.
func linkFromHomePage(f *ct.Feed) {
	f.Serve("/", "text/html", ct.FeedLink(html.EscapeString(f.URL)))
}

// listAll is the option --list-all.
func listAll(cfg *server.Config) { cfg.Cloud.ListAll = true }

// awaitPublicStats waits until the public stats count this many subscriptions.
func awaitPublicStats(t *testing.T, c *ct.Cloud, subscriptions int) {
	t.Helper()
	ct.Eventually(t, "the public stats", func() bool {
		return decode[struct{ TotalActiveSubscriptions int }](t, c.Get("/stats.json")).TotalActiveSubscriptions == subscriptions
	})
}
