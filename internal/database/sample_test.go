package database_test

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"os"
	"testing"

	"rsscloud/cloud"
	"rsscloud/cloud/admin"
	"rsscloud/cloud/hosting"
	ct "rsscloud/internal/cloudtest"
	"rsscloud/internal/database"
	"rsscloud/sqlite"
)

var sample = flag.String("sample", "", "where TestWriteSample keeps its database, such as $PWD/testdata/formats/format-4.db")

// TestWriteSample uses every feature of a cloud, and copies its data with work under way. Each released format has such
// a copy in testdata/formats.
func TestWriteSample(t *testing.T) {
	c := ct.Start(t, ct.On(ct.NewFile(t))).Freeze()
	upstream := ct.Start(t)
	blog := ct.NewSite(t)
	feed := blog.Feed("/rss.xml")
	elsewhere := ct.NewFeed(t)
	page := blog.Serve("/", "text/html", `<link rel="alternate" type="application/rss+xml" href="/rss.xml">`)
	elsewhere.SetHead(fmt.Sprintf(`<atom:link xmlns:atom="http://www.w3.org/2005/Atom" rel="hub" href="%s/websub"/>`, upstream.URL))
	var readers []*ct.Reader
	for _, p := range ct.Protocols() {
		reader := ct.NewReader(t, p)
		c.Subscribe(reader, feed.URL)
		readers = append(readers, reader)
	}
	signed := ct.NewReader(t, ct.WebSub)
	c.Hub("subscribe", signed, elsewhere.URL, "hub.secret", "a secret").WantOK()
	c.Do(http.MethodPost, "/lists", "text/plain", feed.URL+"\n"+elsewhere.URL).WantOK()
	admin := c.Token("ops", cloud.ScopeAdmin)
	c.Staying().Post("/admin/signin", "token", admin).WantStatus(http.StatusSeeOther)
	c.Bearer(admin).Post("/api/admin/block", "target", "spam.test").WantOK()
	useLaterFeatures(c, signed, elsewhere)
	feed.Post("Café")
	c.XMLRPC("weblogUpdates.extendedPing", "A blog", page, feed.URL).WantOK()
	c.Drain()
	readers[0].OnNotify(ct.Answer(http.StatusBadGateway, ""))
	c.Publish(feed, "Second")
	c.Restart() // A restart saves the counts.

	gate := ct.NewGate(t)
	signed.OnNotify(gate.Hold)
	elsewhere.Post("Under way")
	c.Ping(ct.REST, elsewhere.URL).WantOK()
	path := ct.NewFile(t)
	if *sample != "" {
		path = *sample
	}
	must(t, os.WriteFile(path, nil, 0o600))
	c.Beside(func(ctx context.Context, db database.Store) error { return db.(*sqlite.DB).Backup(ctx, path) })
	for table, rows := range readTables(t, path, nil) {
		// A fan-out lasts a second at most, so on a busy machine it may be over. Only a sample that is kept must have one.
		if len(rows.rows) == 0 && (table != "fanouts" || *sample != "") {
			t.Errorf("the sample has no %s", table)
		}
	}
}

// useLaterFeatures uses the features that came with format 2.
func useLaterFeatures(c *ct.Cloud, r *ct.Reader, feed *ct.Feed) {
	var hostToken string
	c.Beside(func(ctx context.Context, db database.Store) (err error) {
		_, err = hosting.AddHub(ctx, db, cloud.Hub{Name: "ann", Host: "hub.ann.example", Topics: []string{"https://ann.example/"}})
		if err != nil {
			return err
		}
		hostToken, err = admin.AddToken(ctx, db, cloud.Token{Name: "ann", Scope: cloud.ScopeHost, Names: "*"})
		return err
	})
	c.Hub("subscribe", r, c.URL+"/track?query=tide", "format", "json").WantOK()
	c.Post("/api/inbox", "url", feed.URL).WantOK()
	c.Drain()
	c.Bearer(hostToken).Do(http.MethodPut, "/hosted/tides.xml", ct.FeedType, ct.RSS(ct.Item("1", "A spring tide"))).WantOK()
}
