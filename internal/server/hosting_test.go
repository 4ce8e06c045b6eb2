package server_test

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
	"rsscloud/cloud/admin"
	"rsscloud/discovery"
	ct "rsscloud/internal/cloudtest"
	"rsscloud/internal/database"
	"rsscloud/internal/pgtest"
	"rsscloud/internal/server"
)

const annPath = "/hosted/ann.xml"

func hostToken(c *ct.Cloud, name string, names cloud.Names) (secret string) {
	c.Beside(func(ctx context.Context, db database.Store) (err error) {
		secret, err = admin.AddToken(ctx, db, cloud.Token{Name: name, Scope: cloud.ScopeHost, Names: names})
		return err
	})
	return secret
}

func posts(titles ...string) string {
	items := make([]string, len(titles))
	for i, title := range titles {
		items[i] = ct.Item(title, title)
	}
	return ct.RSS(items...)
}

// bulky is a feed of several pieces, each of which tells it from any other title's.
func bulky(title string, bytes int) string {
	return ct.RSS(ct.Item(title, title), "<description>"+strings.Repeat(title, bytes/len(title))+"</description>")
}

func put(by *ct.Client, body string) ct.Reply { return by.Do(http.MethodPut, annPath, "", body) }

// startHosting returns a cloud that hosts ann.xml with one post, and a client with its token.
func startHosting(t *testing.T, options ...func(*server.Config)) (*ct.Cloud, *ct.Client) {
	c := start(t, options...)
	ann := c.Bearer(hostToken(c, "ann", "ann.xml"))
	reply := put(ann, posts("first")).WantStatus(http.StatusCreated)
	equal(t, "Location", reply.Header.Get("Location"), c.Server.URL+annPath)
	return c, ann
}

func wantHosted(t *testing.T, c *ct.Cloud, titles ...string) {
	t.Helper()
	equal(t, "the hosted posts", ct.Titles(t, c.Get(annPath).WantOK().Body), titles)
}

func TestUploadNotifiesEveryProtocolWithNoFetch(t *testing.T) {
	// The public URL leads to a mock, which would see any fetch; and --topics leaves it out.
	public := ct.NewSite(t)
	c, ann := startHosting(t, func(cfg *server.Config) {
		cfg.PublicURL, cfg.Cloud.Topics, cfg.Cloud.Poll = public.URL, []string{"https://blog.example/"}, time.Minute
	})
	url := public.URL + annPath
	var readers []*ct.Reader
	for _, p := range ct.Protocols() {
		readers = append(readers, ct.NewReader(t, p))
		c.Subscribe(readers[len(readers)-1], url)
	}
	put(ann, posts("second", "first")).WantStatus(http.StatusOK)
	put(ann, strings.Replace(posts("second", "first"), "<title>", "<lastBuildDate>today</lastBuildDate><title>", 1)).WantOK()
	c.Announce(url)
	c.Advance(time.Hour)
	for _, r := range readers {
		switch got := r.Want(1); r.Protocol {
		case ct.WebSub:
			equal(t, "WebSub's posts", ct.Titles(t, got.Text), []string{"second", "first"})
			ct.Contains(t, got.Text, `rel="self" href="`+url)
		case ct.PuSH:
			equal(t, "PuSH's posts", ct.Titles(t, got.Text), []string{"second"})
		default:
			equal(t, "the feed", got.Feed, url)
		}
	}
	ct.Contains(t, c.Get(annPath).Body, "<lastBuildDate>today") // no change, and yet the publisher's latest bytes
	equal(t, "the copy", c.Get("/copy", "url", url).WantOK().Body, c.Get(annPath).Body)
	equal(t, "connections to the public URL", public.Connections(), 0)
	equal(t, "uplinks and second looks", len(c.History(url, cloud.RecordUpstream))+len(c.History(url, cloud.RecordRecheck)), 0)
}

func TestHostedFeedIsServedWhereTheGuardRefusesTheCloudsOwnAddress(t *testing.T) {
	reader := ct.NewReader(t, ct.REST)
	c, ann := startHosting(t, func(cfg *server.Config) { cfg.Outbound.Allow = only(reader.Addr.Addr()) })
	c.Subscribe(reader, c.URL+annPath)
	put(ann, posts("second")).WantOK()
	reader.Await(1)
	c.Register(ct.REST, reader, c.URL+"/hosted/none.xml").WantRefusal("hosts no feed")
}

func TestHostedFeedCarriesThisCloudsLinksAndNoOthers(t *testing.T) {
	c, ann := startHosting(t)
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
		ann.Do(http.MethodPut, annPath, upload.sent, upload.body).WantOK()
		got := c.Get(annPath).WantOK()
		equal(t, "Content-Type", got.Header.Get("Content-Type"), "application/"+upload.served+"; charset=utf-8")
		ct.Contains(t, got.Body, "café")
		ct.Lacks(t, got.Body, "old.example")
		if upload.served == "feed+json" {
			must(t, json.Unmarshal([]byte(got.Body), new(struct{})))
		} else {
			must(t, xml.Unmarshal([]byte(got.Body), new(struct{})))
			ct.Contains(t, got.Body, "<cloud ")
		}
		advert := discovery.Discover(discovery.Source{URL: "http://elsewhere.example/", Body: []byte(got.Body)})
		equal(t, "hubs and self", append(advert.Hubs, advert.Self), []string{c.URL + "/websub", c.URL + annPath})
		equal(t, "has a cloud", len(advert.Clouds) > 0, true)
		for _, named := range advert.Clouds {
			equal(t, "the cloud", named.URL, c.URL+"/pleaseNotify")
		}
		put(ann, got.Body).WantOK()
		equal(t, "what was served, uploaded again", c.Get(annPath).Body, got.Body)
	}
}

func TestHostedFeedIsConditionalCompressedAndSandboxed(t *testing.T) {
	c, ann := startHosting(t)
	c.Skip(time.Minute)
	plain := c.Get(annPath).WantOK()
	equal(t, "policy", plain.Header.Get("Content-Security-Policy")+" "+plain.Header.Get("X-Content-Type-Options"), "sandbox nosniff")
	equal(t, "Link", plain.Header.Get("Link"), fmt.Sprintf(`<%s/websub>; rel="hub", <%s>; rel="self"`, c.URL, c.URL+annPath))
	head := c.Do(http.MethodHead, annPath, "", "").WantOK()
	equal(t, "HEAD", head.Header.Get("Content-Length")+head.Header.Get("ETag")+head.Body, fmt.Sprint(len(plain.Body), plain.Header.Get("ETag")))

	packed, err := gzip.NewReader(strings.NewReader(c.With("Accept-Encoding", "gzip").Get(annPath).Body))
	must(t, err)
	unpacked, err := io.ReadAll(packed)
	must(t, err)
	equal(t, "unpacked", string(unpacked), plain.Body)

	byTag, byDate := c.With("If-None-Match", plain.Header.Get("ETag")), c.With("If-Modified-Since", plain.Header.Get("Last-Modified"))
	byTag.Get(annPath).WantStatus(http.StatusNotModified)
	byDate.Get(annPath).WantStatus(http.StatusNotModified)
	put(ann, posts("second")).WantOK()
	byTag.Get(annPath).WantStatus(http.StatusOK)
	byDate.Get(annPath).WantStatus(http.StatusOK)
}

func TestWhatIsNoFeedIsRefusedAndTheOldOneStays(t *testing.T) {
	c, ann := startHosting(t)
	whole := posts("second")
	for body, cause := range map[string]string{
		"": "empty", "<html><body>Oops</body></html>": "not RSS, Atom or JSON Feed", "<rss></rss>": "no <channel>",
		strings.Split(whole, "</item>")[0]: "<item> is never closed", strings.Split(whole, "</channel>")[0]: "<rss> is never closed",
		`{"version": "https://jsonfeed.org/version/1.1", "items": [`: "JSON is broken", ct.RSS("<title>caf\xe9</title>"): "not valid UTF-8",
	} {
		put(ann, body).WantStatus(http.StatusBadRequest).WantRefusal(cause)
	}
	put(ann.With("Expect", "100-continue"), bulky("big", 16<<20)).WantStatus(http.StatusRequestEntityTooLarge).WantRefusal("16 MiB")
	put(ann.With("If-None-Match", "*"), whole).WantStatus(http.StatusBadRequest).WantRefusal("leave out If-None-Match")
	ann.With("If-Match", `"old"`).Do(http.MethodDelete, annPath, "", "").WantStatus(http.StatusBadRequest).WantRefusal("leave out If-Match")
	put(ann.With("Content-Encoding", "gzip"), whole).WantStatus(http.StatusUnsupportedMediaType)
	ann.Do(http.MethodPut, "/hosted/a%20b", "", whole).WantStatus(http.StatusBadRequest).WantRefusal("name")
	ann.Do(http.MethodPost, annPath, "", whole).WantStatus(http.StatusMethodNotAllowed).WantRefusal("PUT")
	wantHosted(t, c, "first")
	equal(t, "records", len(c.History(c.URL+annPath, "")), 1)
}

func TestOnlyItsOwnTokenChangesAHostedFeed(t *testing.T) {
	c, _ := startHosting(t)
	reader := ct.NewReader(t, ct.REST)
	c.Subscribe(reader, c.URL+annPath)
	revoked := hostToken(c, "old", "*")
	put(c.Bearer(revoked), posts("first")).WantOK()
	c.Beside(func(ctx context.Context, db database.Store) error { _, err := db.RevokeToken(ctx, "old"); return err })
	history := len(c.History(c.URL+annPath, ""))
	for token, status := range map[string]int{
		"": http.StatusUnauthorized, "rsc_WRONG": http.StatusUnauthorized, revoked: http.StatusUnauthorized,
		hostToken(c, "bob", "bob-*"): http.StatusForbidden, hostToken(c, "exact", "ann"): http.StatusForbidden,
		c.Token("viewer", cloud.ScopeRead): http.StatusForbidden,
	} {
		put(c.Bearer(token), posts("forged")).WantStatus(status)
		c.Bearer(token).Do(http.MethodDelete, annPath, "", "").WantStatus(status)
		c.XMLRPC("rssCloud.saveRss", "ann.xml", token, posts("forged")).WantRefusal("token")
		c.Bearer(token).Post("/api/admin/unhost", "name", "ann.xml").WantStatus(status)
	}
	c.Drain()
	wantHosted(t, c, "first")
	equal(t, "notifications", len(reader.Told()), 0)
	equal(t, "records", len(c.History(c.URL+annPath, "")), history)

	prefixed := c.Bearer(hostToken(c, "anns", "ann*"))
	put(prefixed, posts("second")).WantOK()
	prefixed.Get("/api/admin/hosting").WantStatus(http.StatusForbidden)
	prefixed.Post("/api/admin/unhost", "name", "ann.xml").WantStatus(http.StatusForbidden)
}

func TestSaveRssTakesAStringOrBase64(t *testing.T) {
	c, _ := startHosting(t)
	token, reader := hostToken(c, "radio", "ann.xml"), ct.NewReader(t, ct.XMLRPC)
	c.Subscribe(reader, c.URL+annPath)
	const latin = `<?xml version="1.0" encoding="ISO-8859-1"?>`
	ct.Contains(t, c.XMLRPC("rssCloud.saveRss", "ann.xml", token, latin+posts("café")).Body, "<string>"+c.URL+annPath+"</string>")
	wantHosted(t, c, "café")
	reader.Await(1)

	call := strings.Replace(ct.MethodCall("rssCloud.saveRss", "ann.xml", token, "FEED"), "<string>FEED</string>",
		"<base64>\n"+base64.StdEncoding.EncodeToString([]byte(latin+posts("th\xe9")))+"</base64>", 1)
	c.Do(http.MethodPost, "/RPC2", "text/xml", call)
	c.XMLRPC("rssCloud.saveRss", "ann.xml", token, "Hello").WantRefusal("not RSS")
	c.XMLRPC("rssCloud.saveRss", "ann.xml", token).WantRefusal("saveRss")
	wantHosted(t, c, "thé")
}

func TestHostedFeedIsListedUntilItIsDeleted(t *testing.T) {
	c, ann := startHosting(t)
	url, admin := c.URL+annPath, c.Bearer(c.Token("ops", cloud.ScopeAdmin))
	reader := ct.NewReader(t, ct.WebSub)
	c.Subscribe(reader, url)
	ct.Contains(t, c.Get("/poll", "since", "0").Body, url)
	ct.Contains(t, c.Get("/feed", "url", url).Body, "hosted here", "Uploaded: the feed had changed")
	ct.Contains(t, admin.Get("/admin/hosting").WantOK().Body, "ann.xml", "by ann")

	hubGet(c.Client, "retrieve", "hub.topic", url).WantOK()
	ann.Do(http.MethodDelete, annPath, "", "").WantStatus(http.StatusNoContent)
	ann.Do(http.MethodDelete, annPath, "", "").WantStatus(http.StatusNotFound)
	hubGet(c.Client, "retrieve", "hub.topic", url).WantStatus(http.StatusNotFound)
	c.Get(annPath).WantStatus(http.StatusNotFound)
	c.Get("/copy", "url", url).WantStatus(http.StatusNotFound)
	ct.Lacks(t, c.Get("/changes.rss").Body+admin.Get("/admin/hosting").Body, "ann.xml")

	put(ann, posts("again")).WantStatus(http.StatusCreated)
	equal(t, "posts", ct.Titles(t, reader.Await(1).Text), []string{"again"})
	ct.Contains(t, c.Get("/changes.rss").Body, url)
	admin.Post("/api/admin/unhost", "name", "ann.xml").WantOK()
	c.Get(annPath).WantStatus(http.StatusNotFound)
}

func TestNoSweepDropsAHostedFeed(t *testing.T) {
	c, ann := startHosting(t, func(cfg *server.Config) { cfg.Cloud.MaxData = 600_000 })
	put(ann, bulky("large", 4<<20)).WantOK()
	before := c.Get(annPath).Body
	c.Stop()
	c.Config.Cloud.MaxData = 1
	c.Skip(400 * 24 * time.Hour)
	c.Resume()
	c.Sweep()
	equal(t, "the feed is as it was", c.Get(annPath).WantOK().Body == before, true)
	ct.Contains(t, c.Get("/api/feed", "url", c.URL+annPath).Body, `"listed": true`, `"version": 2`)
	c.Bearer(hostToken(c, "bob", "*")).Do(http.MethodPut, "/hosted/new.xml", "", posts("a")).WantRefusal("--max-data")
	put(ann, posts("small")).WantOK()
}

func TestHostedFeedOutlastsAChangeOfPublicURL(t *testing.T) {
	c, ann := startHosting(t)
	oldURL, oldReader, newReader := c.URL+annPath, ct.NewReader(t, ct.REST), ct.NewReader(t, ct.WebSub)
	c.Subscribe(oldReader, oldURL)
	oldTag := c.Get(annPath).Header.Get("ETag")
	c.Config.PublicURL = "https://cloud.example/rss"
	c.Restart()
	got := c.With("If-None-Match", oldTag).Get("/rss" + annPath).WantStatus(http.StatusOK)
	ct.Contains(t, got.Body, "first", `href="https://cloud.example/rss/hosted/ann.xml"`, `domain="cloud.example"`)
	ct.Lacks(t, got.Body, c.URL)

	c.Subscribe(newReader, "https://cloud.example/rss"+annPath)
	for i, title := range []string{"second", "third"} {
		put(ann, posts(title)).WantStatus(http.StatusOK)
		equal(t, "posts", ct.Titles(t, newReader.Await(i+1).Text), []string{title})
		equal(t, "the old reader's feed", oldReader.Await(i+1).Feed, oldURL)
	}
}

func TestUploadsAtOnceEndConsistent(t *testing.T) {
	c, ann := startHosting(t)
	wantConsistentUploads(t, c, ann)
}

func TestUploadsAtOnceToTwoNodesEndConsistent(t *testing.T) {
	shared := pgtest.NewData(t)
	c, ann := startHosting(t, func(cfg *server.Config) { cfg.Data = shared })
	other := ct.Start(t, func(cfg *server.Config) { cfg.Data, cfg.PublicURL = shared, c.URL })
	wantConsistentUploads(t, c, ann, other.Bearer(hostToken(c, "again", "*")))
	equal(t, "both serve the same", other.Get(annPath).Body == c.Get(annPath).Body, true)
}

// wantConsistentUploads has the clients upload at once, while others read.
func wantConsistentUploads(t *testing.T, c *ct.Cloud, publishers ...*ct.Client) {
	const uploads, size = 8, 600_000
	url, reader := c.Server.URL+annPath, ct.NewReader(t, ct.WebSub)
	c.Subscribe(reader, url)
	together(2*uploads, func(i int) {
		if i < uploads {
			equal(t, "status", put(publishers[i%len(publishers)], bulky(fmt.Sprint("post", i), size)).Status, http.StatusOK)
		} else if body := c.Get(annPath).Body; !strings.Contains(body, "first") {
			equal(t, "a whole upload is served", strings.Count(body, ct.Titles(t, body)[0]), 2+size/len("post0"))
		}
	})
	c.Drain()
	told := reader.Told()
	equal(t, "the last notification is what is served", told[len(told)-1].Text == c.Get(annPath).Body, true)
	var versions []int
	for _, r := range c.History(url, cloud.RecordUpload) {
		versions = append(versions, r.Version)
	}
	slices.Sort(versions)
	equal(t, "versions", versions, []int{1, 2, 3, 4, 5, 6, 7, 8, 9})
}

func TestPingsOfAHostedFeedUnderManyQueriesTakeTurns(t *testing.T) {
	t.Parallel()
	c, _ := startHosting(t)
	form := []string{"hub.mode", "publish"}
	for i := range 500 {
		form = append(form, "hub.url", fmt.Sprint(c.URL, annPath, "?", i))
	}
	c.Post("/websub", form...).WantStatus(http.StatusNoContent)
	if c.Server.Cloud.Counters.Counts().Pings[cloud.Deferred] == 0 {
		t.Error("the feed was read 500 times at once")
	}
}
