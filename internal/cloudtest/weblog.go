package cloudtest

import (
	"encoding/xml"
	"testing"
)

func (w Weblog) ExtendedPing() []string {
	return []string{"weblogUpdates.extendedPing", w.Name, w.Site, w.Site, w.Feed}
}

func Page(head string) string {
	return "<!doctype html><html><head><title>A blog</title>" + head + "</head><body></body></html>"
}

func FeedLink(href string) string {
	return `<link rel="alternate" type="application/rss+xml" href="` + href + `">`
}

type Weblog struct {
	Name string `xml:"name,attr"`
	Site string `xml:"url,attr"`
	Feed string `xml:"rssUrl,attr"`
}

func WeblogChanges(t *testing.T, c *Cloud, path string) []Weblog {
	t.Helper()
	var list struct {
		XMLName xml.Name `xml:"weblogUpdates"`
		Weblogs []Weblog `xml:"weblog"`
	}
	Must(t, xml.Unmarshal([]byte(c.Get(path).WantOK().Body), &list))
	return list.Weblogs
}

// NewWeblog starts a site whose front page advertises its feed.
func NewWeblog(t *testing.T, name string) (Weblog, *Feed) {
	feed := NewFeed(t)
	return Weblog{name, feed.Serve("/", "text/html", Page(FeedLink("/rss.xml"))), feed.URL}, feed
}

func (w Weblog) Ping(c *Cloud) {
	c.XMLRPC("weblogUpdates.extendedPing", w.Name, w.Site, w.Site, w.Feed).WantOK()
	c.Drain()
}
