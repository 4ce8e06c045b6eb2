package server_test

import (
	"crypto/rand"
	"net/http"
	"strings"
	"testing"

	ct "rsscloud/internal/cloudtest"
)

func TestLongURLsWorkOrAreRefusedOnPostgreSQL(t *testing.T) {
	c := startNodes(t, 1)[0]
	site := ct.NewSite(t)
	reader := ct.NewReader(t, ct.WebSub)
	path := func(urlLength int) string { // random, since the database compresses its keys
		var text strings.Builder
		for text.Len() < urlLength {
			text.WriteString(rand.Text())
		}
		return "/" + text.String()[:urlLength-len(site.URL)-1]
	}
	feed := site.Feed(path(2600))
	tooLong := site.URL + path(2601)
	weblog := site.Serve(path(2600), "text/html", `<a href="`+feed.URL+`">`)
	c.Subscribe(reader, feed.URL)
	c.Do(http.MethodPost, "/lists", "", feed.URL).WantStatus(http.StatusCreated)
	feed.Post("news")
	ct.Contains(t, c.Post("/pingSiteForm", "name", "Ann", "url", weblog, "changesURL", feed.URL).WantOK().Body, `success="true"`)
	c.Drain()
	reader.Want(1)
	ct.Contains(t, c.Get("/changes.xml").Body, weblog)

	for _, reply := range []ct.Reply{
		c.Post("/ping", "url", tooLong),
		c.Post("/pingSiteForm", "name", "Ann", "url", tooLong, "changesURL", feed.URL),
		c.Post("/websub", "hub.mode", "subscribe", "hub.topic", tooLong, "hub.callback", reader.Callback),
		c.Get("/poll", "url", tooLong, "timeout", "0"),
	} {
		ct.Contains(t, reply.Body, "longer than 2600 bytes")
	}
}
