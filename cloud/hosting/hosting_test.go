package hosting_test

import (
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"rsscloud/cloud"
	"rsscloud/discovery"
	ct "rsscloud/internal/cloudtest"
	"rsscloud/internal/database"
	"rsscloud/internal/pgtest"
	"rsscloud/internal/server"
)

// bulky is a feed of several pieces, each of which tells it from any other title's.
func bulky(title string, bytes int) string {
	return ct.RSS(ct.Item(title, title), "<description>"+strings.Repeat(title, bytes/len(title))+"</description>")
}

func wantHosted(t *testing.T, c *ct.Cloud, titles ...string) {
	t.Helper()
	ct.Equal(t, "the hosted posts", ct.Titles(t, c.Get(ct.HostedPath).WantOK().Body), titles)
}

func TestUploadNotifiesEveryProtocolWithNoFetch(t *testing.T) {
	// The public URL leads to a mock, which would see any fetch; and --topics leaves it out.
	public := ct.NewSite(t)
	c, ann := ct.StartHosting(t, func(cfg *server.Config) {
		cfg.PublicURL = public.URL
		cfg.Cloud.Topics = []string{"https://blog.example/"}
		cfg.Cloud.Poll = time.Minute
	})
	url := public.URL + ct.HostedPath
	var readers []*ct.Reader
	for _, p := range ct.Protocols() {
		readers = append(readers, ct.NewReader(t, p))
		c.Subscribe(readers[len(readers)-1], url)
	}
	ct.PutHosted(ann, ct.Posts("second", "first")).WantStatus(http.StatusOK)
	ct.PutHosted(ann, strings.Replace(ct.Posts("second", "first"), "<title>", "<lastBuildDate>today</lastBuildDate><title>", 1)).WantOK()
	c.Announce(url)
	c.Advance(time.Hour)
	for _, r := range readers {
		got := r.Want(1)
		switch r.Protocol {
		case ct.WebSub:
			ct.Equal(t, "WebSub's posts", ct.Titles(t, got.Text), []string{"second", "first"})
			ct.Contains(t, got.Text, `rel="self" href="`+url)
		case ct.PuSH:
			ct.Equal(t, "PuSH's posts", ct.Titles(t, got.Text), []string{"second"})
		default:
			ct.Equal(t, "the feed", got.Feed, url)
		}
	}
	ct.Contains(t, c.Get(ct.HostedPath).Body, "<lastBuildDate>today") // no change, and yet the publisher's latest bytes
	ct.Equal(t, "the copy", c.Get("/copy", "url", url).WantOK().Body, c.Get(ct.HostedPath).Body)
	ct.Equal(t, "connections to the public URL", public.Connections(), 0)
	ct.Equal(t, "uplinks and rechecks", len(c.History(url, cloud.RecordUpstream))+len(c.History(url, cloud.RecordRecheck)), 0)
}

func TestHostedFeedIsServedWhereTheGuardRefusesTheCloudsOwnAddress(t *testing.T) {
	reader := ct.NewReader(t, ct.REST)
	c, ann := ct.StartHosting(t, func(cfg *server.Config) { cfg.Outbound.Allow = ct.OnlyAddr(reader.Addr.Addr()) })
	c.Subscribe(reader, c.URL+ct.HostedPath)
	ct.PutHosted(ann, ct.Posts("second")).WantOK()
	reader.Await(1)
	c.Register(ct.REST, reader, c.URL+"/hosted/none.xml").WantRefusal("hosts no feed")
}

func TestHostedFeedCarriesThisCloudsLinksAndNoOthers(t *testing.T) {
	c, ann := ct.StartHosting(t)
	const stale = `<cloud domain="old.example" port="80" path="/x" protocol="http-post"/><atom:link rel="hub" href="http://old.example/"/>`
	latin := "<?xml version='1.0' encoding='ISO-8859-1'?>\n" + ct.RSS(stale, "<item><title>caf\xe9</title></item>")
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(ct.RSS(ct.Item("1", "café"), stale))
	for name, upload := range map[string]struct{ sent, body, served string }{
		"RSS":           {"", ct.RSS(`<atom:link rel="self" href="http://old.example/rss"></atom:link>`, ct.Item("1", "café"), stale), "rss+xml"},
		"declared":      {"", latin, "rss+xml"},
		"UTF-16":        {"", wide, "rss+xml"},
		"by its header": {"text/xml; charset=windows-1252", ct.RSS("<item><title>caf\xe9</title></item>"), "rss+xml"},
		"empty channel": {"", `<rss version="2.0" title="café"><channel/></rss>`, "rss+xml"},
		"RDF": {"", `<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns="http://purl.org/rss/1.0/">
			<channel><title>café</title></channel><item><title>a</title></item></rdf:RDF>`, "rss+xml"},
		"Atom": {"text/html", `<feed xmlns="http://www.w3.org/2005/Atom"><link rel="self" href="http://old.example/"/>
			<link rel="hub" href="http://old.example/"/><entry><title>café</title></entry></feed>`, "atom+xml"},
		"JSON Feed": {"", "\uFEFF" + `{"version": "https://jsonfeed.org/version/1.1", "hubs": [{"type": "WebSub", "url": "http://old.example/"}],
			"items": [{"id": "1", "title": "café"}], "feed_url": "http://old.example/"}`, "feed+json"},
	} {
		t.Log(name)
		ann.Do(http.MethodPut, ct.HostedPath, upload.sent, upload.body).WantOK()
		got := c.Get(ct.HostedPath).WantOK()
		ct.Equal(t, "Content-Type", got.Header.Get("Content-Type"), "application/"+upload.served+"; charset=utf-8")
		ct.Contains(t, got.Body, "café")
		ct.Lacks(t, got.Body, "old.example")
		if upload.served == "feed+json" {
			ct.Must(t, json.Unmarshal([]byte(got.Body), new(struct{})))
		} else {
			ct.Must(t, xml.Unmarshal([]byte(got.Body), new(struct{})))
			ct.Contains(t, got.Body, "<cloud ")
		}
		advert := discovery.Discover(discovery.Source{URL: "http://elsewhere.example/", Body: []byte(got.Body)})
		ct.Equal(t, "hubs and self", append(advert.Hubs, advert.Self), []string{c.URL + "/websub", c.URL + ct.HostedPath})
		ct.Equal(t, "has a cloud", len(advert.Clouds) > 0, true)
		for _, named := range advert.Clouds {
			ct.Equal(t, "the cloud", named.URL, c.URL+"/pleaseNotify")
		}
		ct.PutHosted(ann, got.Body).WantOK()
		ct.Equal(t, "what was served, uploaded again", c.Get(ct.HostedPath).Body, got.Body)
	}
}

func TestHostedFeedIsConditionalCompressedAndSandboxed(t *testing.T) {
	c, ann := ct.StartHosting(t)
	c.Skip(time.Minute)
	plain := c.Get(ct.HostedPath).WantOK()
	ct.Equal(t, "policy", plain.Header.Get("Content-Security-Policy")+" "+plain.Header.Get("X-Content-Type-Options"), "sandbox nosniff")
	ct.Equal(t, "Link", plain.Header.Get("Link"), fmt.Sprintf(`<%s/websub>; rel="hub", <%s>; rel="self"`, c.URL, c.URL+ct.HostedPath))
	head := c.Do(http.MethodHead, ct.HostedPath, "", "").WantOK()
	ct.Equal(t, "HEAD", head.Header.Get("Content-Length")+head.Header.Get("ETag")+head.Body, fmt.Sprint(len(plain.Body), plain.Header.Get("ETag")))

	packed, err := gzip.NewReader(strings.NewReader(c.With("Accept-Encoding", "gzip").Get(ct.HostedPath).Body))
	ct.Must(t, err)
	unpacked, err := io.ReadAll(packed)
	ct.Must(t, err)
	ct.Equal(t, "unpacked", string(unpacked), plain.Body)

	byTag, byDate := c.With("If-None-Match", plain.Header.Get("ETag")), c.With("If-Modified-Since", plain.Header.Get("Last-Modified"))
	byTag.Get(ct.HostedPath).WantStatus(http.StatusNotModified)
	byDate.Get(ct.HostedPath).WantStatus(http.StatusNotModified)
	ct.PutHosted(ann, ct.Posts("second")).WantOK()
	byTag.Get(ct.HostedPath).WantStatus(http.StatusOK)
	byDate.Get(ct.HostedPath).WantStatus(http.StatusOK)
}

func TestWhatIsNoFeedIsRefusedAndTheOldOneStays(t *testing.T) {
	c, ann := ct.StartHosting(t)
	whole := ct.Posts("second")
	for body, cause := range map[string]string{
		"": "empty", "<html><body>Oops</body></html>": "not RSS, Atom or JSON Feed", "<rss></rss>": "no <channel>",
		strings.Split(whole, "</item>")[0]: "<item> is never closed", strings.Split(whole, "</channel>")[0]: "<rss> is never closed",
		`{"version": "https://jsonfeed.org/version/1.1", "items": [`: "JSON is broken", ct.RSS("<title>caf\xe9</title>"): "not valid UTF-8",
	} {
		ct.PutHosted(ann, body).WantStatus(http.StatusBadRequest).WantRefusal(cause)
	}
	ct.PutHosted(ann.With("Expect", "100-continue"), bulky("big", 16<<20)).WantStatus(http.StatusRequestEntityTooLarge).WantRefusal("16 MiB")
	ct.PutHosted(ann.With("If-None-Match", "*"), whole).WantStatus(http.StatusBadRequest).WantRefusal("leave out If-None-Match")
	ann.With("If-Match", `"old"`).Do(http.MethodDelete, ct.HostedPath, "", "").WantStatus(http.StatusBadRequest).WantRefusal("leave out If-Match")
	ct.PutHosted(ann.With("Content-Encoding", "gzip"), whole).WantStatus(http.StatusUnsupportedMediaType)
	ann.Do(http.MethodPut, "/hosted/a%20b", "", whole).WantStatus(http.StatusBadRequest).WantRefusal("name")
	ann.Do(http.MethodPost, ct.HostedPath, "", whole).WantStatus(http.StatusMethodNotAllowed).WantRefusal("PUT")
	wantHosted(t, c, "first")
	ct.Equal(t, "records", len(c.History(c.URL+ct.HostedPath, "")), 1)
}

func TestOnlyItsOwnTokenChangesAHostedFeed(t *testing.T) {
	c, _ := ct.StartHosting(t)
	reader := ct.NewReader(t, ct.REST)
	c.Subscribe(reader, c.URL+ct.HostedPath)
	revoked := ct.HostToken(c, "old", "*")
	ct.PutHosted(c.Bearer(revoked), ct.Posts("first")).WantOK()
	c.Beside(func(ctx context.Context, db database.Store) error { _, err := db.RevokeToken(ctx, "old"); return err })
	history := len(c.History(c.URL+ct.HostedPath, ""))
	for token, status := range map[string]int{
		"": http.StatusUnauthorized, "rsc_WRONG": http.StatusUnauthorized, revoked: http.StatusUnauthorized,
		ct.HostToken(c, "bob", "bob-*"): http.StatusForbidden, ct.HostToken(c, "exact", "ann"): http.StatusForbidden,
		c.Token("viewer", cloud.ScopeRead): http.StatusForbidden,
	} {
		ct.PutHosted(c.Bearer(token), ct.Posts("forged")).WantStatus(status)
		c.Bearer(token).Do(http.MethodDelete, ct.HostedPath, "", "").WantStatus(status)
		c.XMLRPC("rssCloud.saveRss", "ann.xml", token, ct.Posts("forged")).WantRefusal("token")
		c.Bearer(token).Post("/api/admin/unhost", "name", "ann.xml").WantStatus(status)
	}
	c.Drain()
	wantHosted(t, c, "first")
	ct.Equal(t, "notifications", len(reader.Told()), 0)
	ct.Equal(t, "records", len(c.History(c.URL+ct.HostedPath, "")), history)

	prefixed := c.Bearer(ct.HostToken(c, "anns", "ann*"))
	ct.PutHosted(prefixed, ct.Posts("second")).WantOK()
	prefixed.Get("/api/admin/hosting").WantStatus(http.StatusForbidden)
	prefixed.Post("/api/admin/unhost", "name", "ann.xml").WantStatus(http.StatusForbidden)
}

func TestSaveRssTakesAStringOrBase64(t *testing.T) {
	c, _ := ct.StartHosting(t)
	token := ct.HostToken(c, "radio", "ann.xml")
	reader := ct.NewReader(t, ct.XMLRPC)
	c.Subscribe(reader, c.URL+ct.HostedPath)
	const latin = `<?xml version="1.0" encoding="ISO-8859-1"?>`
	ct.Contains(t, c.XMLRPC("rssCloud.saveRss", "ann.xml", token, latin+ct.Posts("café")).Body, "<string>"+c.URL+ct.HostedPath+"</string>")
	wantHosted(t, c, "café")
	reader.Await(1)

	call := strings.Replace(ct.MethodCall("rssCloud.saveRss", "ann.xml", token, "FEED"), "<string>FEED</string>",
		"<base64>\n"+base64.StdEncoding.EncodeToString([]byte(latin+ct.Posts("th\xe9")))+"</base64>", 1)
	c.Do(http.MethodPost, "/RPC2", "text/xml", call)
	c.XMLRPC("rssCloud.saveRss", "ann.xml", token, "Hello").WantRefusal("not RSS")
	c.XMLRPC("rssCloud.saveRss", "ann.xml", token).WantRefusal("saveRss")
	wantHosted(t, c, "thé")
}

func TestHostedFeedIsListedUntilItIsDeleted(t *testing.T) {
	c, ann := ct.StartHosting(t)
	url := c.URL + ct.HostedPath
	admin := c.Bearer(c.Token("ops", cloud.ScopeAdmin))
	reader := ct.NewReader(t, ct.WebSub)
	c.Subscribe(reader, url)
	ct.Contains(t, c.Get("/poll", "since", "0").Body, url)
	ct.Contains(t, c.Get("/feed", "url", url).Body, "hosted here", "Uploaded: the feed had changed")
	ct.Contains(t, admin.Get("/admin/hosting").WantOK().Body, "ann.xml", "by ann")

	ct.HubGet(c.Client, "retrieve", "hub.topic", url).WantOK()
	ann.Do(http.MethodDelete, ct.HostedPath, "", "").WantStatus(http.StatusNoContent)
	ann.Do(http.MethodDelete, ct.HostedPath, "", "").WantStatus(http.StatusNotFound)
	ct.HubGet(c.Client, "retrieve", "hub.topic", url).WantStatus(http.StatusNotFound)
	c.Get(ct.HostedPath).WantStatus(http.StatusNotFound)
	c.Get("/copy", "url", url).WantStatus(http.StatusNotFound)
	ct.Lacks(t, c.Get("/changes.rss").Body+admin.Get("/admin/hosting").Body, "ann.xml")

	ct.PutHosted(ann, ct.Posts("again")).WantStatus(http.StatusCreated)
	ct.Equal(t, "posts", ct.Titles(t, reader.Await(1).Text), []string{"again"})
	ct.Contains(t, c.Get("/changes.rss").Body, url)
	admin.Post("/api/admin/unhost", "name", "ann.xml").WantOK()
	c.Get(ct.HostedPath).WantStatus(http.StatusNotFound)
}

func TestNoSweepDropsAHostedFeed(t *testing.T) {
	c, ann := ct.StartHosting(t, func(cfg *server.Config) { cfg.Cloud.MaxData = 600_000 })
	ct.PutHosted(ann, bulky("large", 4<<20)).WantOK()
	before := c.Get(ct.HostedPath).Body
	c.Stop()
	c.Config.Cloud.MaxData = 1
	c.Skip(400 * 24 * time.Hour)
	c.Resume()
	c.Sweep()
	ct.Equal(t, "the feed is as it was", c.Get(ct.HostedPath).WantOK().Body == before, true)
	ct.Contains(t, c.Get("/api/feed", "url", c.URL+ct.HostedPath).Body, `"listed": true`, `"version": 2`)
	c.Bearer(ct.HostToken(c, "bob", "*")).Do(http.MethodPut, "/hosted/new.xml", "", ct.Posts("a")).WantRefusal("--max-data")
	ct.PutHosted(ann, ct.Posts("small")).WantOK()
}

func TestHostedFeedOutlastsAChangeOfPublicURL(t *testing.T) {
	c, ann := ct.StartHosting(t)
	oldURL := c.URL + ct.HostedPath
	oldReader := ct.NewReader(t, ct.REST)
	newReader := ct.NewReader(t, ct.WebSub)
	c.Subscribe(oldReader, oldURL)
	oldTag := c.Get(ct.HostedPath).Header.Get("ETag")
	c.Config.PublicURL = "https://cloud.example/rss"
	c.Restart()
	got := c.With("If-None-Match", oldTag).Get("/rss" + ct.HostedPath).WantStatus(http.StatusOK)
	ct.Contains(t, got.Body, "first", `href="https://cloud.example/rss/hosted/ann.xml"`, `domain="cloud.example"`)
	ct.Lacks(t, got.Body, c.URL)

	c.Subscribe(newReader, "https://cloud.example/rss"+ct.HostedPath)
	for i, title := range []string{"second", "third"} {
		ct.PutHosted(ann, ct.Posts(title)).WantStatus(http.StatusOK)
		ct.Equal(t, "posts", ct.Titles(t, newReader.Await(i+1).Text), []string{title})
		ct.Equal(t, "the old reader's feed", oldReader.Await(i+1).Feed, oldURL)
	}
}

func TestUploadsAtOnceEndConsistent(t *testing.T) {
	c, ann := ct.StartHosting(t)
	wantConsistentUploads(t, c, ann)
}

func TestUploadsAtOnceToTwoNodesEndConsistent(t *testing.T) {
	shared := pgtest.NewData(t)
	c, ann := ct.StartHosting(t, func(cfg *server.Config) { cfg.Data = shared })
	other := ct.Start(t, func(cfg *server.Config) { cfg.Data, cfg.PublicURL = shared, c.URL })
	wantConsistentUploads(t, c, ann, other.Bearer(ct.HostToken(c, "again", "*")))
	ct.Equal(t, "both serve the same", other.Get(ct.HostedPath).Body == c.Get(ct.HostedPath).Body, true)
}

// wantConsistentUploads has the clients upload at once, while others read.
func wantConsistentUploads(t *testing.T, c *ct.Cloud, publishers ...*ct.Client) {
	const uploads, size = 8, 600_000
	url := c.Server.URL + ct.HostedPath
	reader := ct.NewReader(t, ct.WebSub)
	c.Subscribe(reader, url)
	ct.Together(2*uploads, func(i int) {
		if i < uploads {
			ct.Equal(t, "status", ct.PutHosted(publishers[i%len(publishers)], bulky(fmt.Sprint("post", i), size)).Status, http.StatusOK)
		} else if body := c.Get(ct.HostedPath).Body; !strings.Contains(body, "first") {
			ct.Equal(t, "a whole upload is served", strings.Count(body, ct.Titles(t, body)[0]), 2+size/len("post0"))
		}
	})
	c.Drain()
	told := reader.Told()
	ct.Equal(t, "the last notification is what is served", told[len(told)-1].Text == c.Get(ct.HostedPath).Body, true)
	var versions []int
	for _, r := range c.History(url, cloud.RecordUpload) {
		versions = append(versions, r.Version)
	}
	slices.Sort(versions)
	ct.Equal(t, "versions", versions, []int{1, 2, 3, 4, 5, 6, 7, 8, 9})
}

func TestPingsOfAHostedFeedUnderManyQueriesTakeTurns(t *testing.T) {
	t.Parallel()
	c, _ := ct.StartHosting(t)
	form := []string{"hub.mode", "publish"}
	for i := range 500 {
		form = append(form, "hub.url", fmt.Sprint(c.URL, ct.HostedPath, "?", i))
	}
	c.Post("/websub", form...).WantStatus(http.StatusNoContent)
	if c.Server.Cloud.Counters.Counts().Pings[cloud.Deferred] == 0 {
		t.Error("the feed was read 500 times at once")
	}
}
