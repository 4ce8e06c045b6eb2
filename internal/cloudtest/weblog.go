package cloudtest

import (
	"encoding/xml"
	"testing"
)

// A Weblog is a blog as weblogUpdates pings and changes.xml describe it.
type Weblog struct {
	Name string `xml:"name,attr"`
	Site string `xml:"url,attr"`
	Feed string `xml:"rssUrl,attr"`
}

// NewWeblog starts a site whose front page links to its feed.
func NewWeblog(t *testing.T, name string) (Weblog, *Feed) {
	feed := NewFeed(t)
	frontPage := feed.Serve("/", "text/html", Page(FeedLink("/rss.xml")))
	return Weblog{Name: name, Site: frontPage, Feed: feed.URL}, feed
}

// Ping sends the weblog's extended ping, which must succeed, and waits for the work that follows.
func (w Weblog) Ping(c *Cloud) {
	c.XMLRPC("weblogUpdates.extendedPing", w.Name, w.Site, w.Site, w.Feed).WantOK()
	c.Drain()
}

// ExtendedPing returns the method name and the arguments of the call that Ping makes.
func (w Weblog) ExtendedPing() []string {
	return []string{"weblogUpdates.extendedPing", w.Name, w.Site, w.Site, w.Feed}
}

// WeblogChanges returns the weblogs in the list that the cloud serves at path, such as /changes.xml.
func WeblogChanges(t *testing.T, c *Cloud, path string) []Weblog {
	t.Helper()
	var list struct {
		XMLName xml.Name `xml:"weblogUpdates"`
		Weblogs []Weblog `xml:"weblog"`
	}
	body := c.Get(path).WantOK().Body
	Must(t, xml.Unmarshal([]byte(body), &list))
	return list.Weblogs
}

// Page returns an empty HTML page with this markup in its head.
func Page(head string) string {
	return "<!doctype html><html><head><title>A blog</title>" + head + "</head><body></body></html>"
}

// FeedLink returns the HTML tag by which a page links to its RSS feed.
func FeedLink(href string) string {
	return `<link rel="alternate" type="application/rss+xml" href="` + href + `">`
}
