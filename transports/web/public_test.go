package web_test

import (
	"cmp"
	"context"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"html"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	ct "rsscloud/internal/cloudtest"
	"rsscloud/internal/server"
)

// everything returns all that a stranger who knows one feed can GET.
func everything(c *ct.Cloud, feed string) (pages []ct.Reply) {
	for _, path := range []string{"/", "/api/cloud", "/viewLog", "/api/log", "/stats", "/api/stats", "/stats.json", "/feeds.opml", "/popular.opml", "/api/popular"} {
		pages = append(pages, c.Get(path).WantOK())
	}
	return append(pages, c.Get("/feed", "url", feed).WantOK(), c.Get("/api/feed", "url", feed).WantOK())
}

func TestNothingPublicShowsAnUnlistedFeedOrASubscriber(t *testing.T) {
	t.Parallel()
	c, site, readers := ct.Start(t).Freeze(), ct.NewSite(t), ct.NewSite(t)
	public, mirror, private := site.Feed("/rss.xml"), ct.NewSite(t).Feed("/mirror.xml"), site.Feed("/members-7f3a.xml")
	link(public)
	link(mirror)
	mirror.SetHead(`<atom:link rel="self" href="` + public.URL + `"/>`)
	private.SetHead(`<atom:link rel="self" href="` + public.URL + `"/>`)
	for i, p := range ct.Protocols() {
		r := readers.Reader(p, fmt.Sprint("/path-5c1e/", i))
		r.Secret = "secret-31aa"
		c.Subscribe(r, public.URL, private.URL, mirror.URL)
		r.OnNotify(ct.Answer(http.StatusInternalServerError, "no handler for "+r.Path))
	}
	box := decode[inboxView](t, c.Post("/api/inbox", "url", public.URL))
	c.Advance(time.Minute)

	ctx, cancel := context.WithTimeout(t.Context(), ct.Patience)
	defer cancel()
	log, _, err := websocket.Dial(ctx, c.URL+"/wsLog", nil) //nolint:bodyclose // the socket owns it
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = log.CloseNow() }()
	c.Publish(private, "for members")
	c.Publish(public, "for all")
	readers.Down()
	c.Advance(time.Minute)
	awaitSurvey(t, c, 16)

	var shown string
	for !strings.Contains(shown, "refused the connection") {
		_, message, err := log.Read(ctx)
		if err != nil {
			t.Fatal(err)
		}
		shown += string(message)
	}
	for _, kind := range []string{"ping", "resourceChanged", "notify", "notifyFailed"} {
		ct.Contains(t, shown, `{"eventtype":"`+kind+`","data":{"resourceUrl":"`+public.URL)
	}
	ct.Contains(t, shown, `"changed":true,"durationMs":`, fmt.Sprintf(`"subscriberCount":%d}`, len(ct.Protocols())+1))
	for _, page := range everything(c, public.URL) {
		ct.Contains(t, page.Body, public.URL[len("http://"):])
		shown += page.Body
	}
	ct.Lacks(t, shown, "members-7f3a", "path-5c1e", "secret-31aa", readers.Addr.Addr().String(), box.ID)
	equal(t, "aliases", decode[struct{ Aliases []string }](t, c.Get("/api/feed", "url", public.URL)).Aliases, []string{mirror.URL})
	own := []string{"url", public.URL, "callback", readers.URL + "/path-5c1e/3"}
	ct.Contains(t, c.Post("/api/subscription", own...).Body, `"signed": true`)
	ct.Lacks(t, c.Post("/api/subscription", own...).Body+c.Post("/subscription", own...).Body, "secret-31aa")
	ct.Lacks(t, c.Log.String(), "path-5c1e")

	site.Serve("/", "text/html", `<meta name="robots" content="noindex">`)
	c.Advance(25 * time.Hour)
	c.Announce(public.URL)
	c.Advance(time.Minute)
	for _, page := range everything(c, mirror.URL) {
		ct.Lacks(t, page.Body, public.URL[len("http://"):])
	}
}

func TestWithheldFeedLeavesEveryListAtOnce(t *testing.T) {
	t.Parallel()
	c, feed, other := ct.Start(t, func(cfg *server.Config) { cfg.Cloud.ListAll = true }), ct.NewFeed(t), ct.NewFeed(t)
	feed.SetHead(`<atom:link rel="self" href="` + other.URL + `"/>`)
	c.Subscribe(ct.NewReader(t, ct.REST), feed.URL, other.URL)
	c.Publish(feed, "news")
	awaitSurvey(t, c, 2)
	for _, page := range everything(c, other.URL) {
		ct.Contains(t, page.Body, feed.Addr.String())
	}
	c.Bearer(c.Token("operator", "admin")).Post("/api/admin/unlist", "url", feed.URL).WantOK()
	for _, page := range everything(c, other.URL) {
		ct.Lacks(t, page.Body, feed.Addr.String())
	}
}

func TestMarkupStaysText(t *testing.T) {
	t.Parallel()
	const markup = `"'><b id=x>&amp;`
	c, site := ct.Start(t, func(cfg *server.Config) { cfg.Cloud.ListAll = true }), ct.NewSite(t)
	feed := site.Serve("/feed.json", "application/feed+json", `{"version":"https://jsonfeed.org/version/1.1","title":"\"'><b id=x>&amp;",
		"feed_url":"`+site.URL+`/<b id=x>","items":[]}`) + `?"'><b/id=x>`
	r := ct.NewReader(t, ct.REST)
	c.Announce(feed)
	c.Subscribe(r, feed)
	awaitSurvey(t, c, 1)
	pages := append(everything(c, feed), c.Get("/feed", "url", markup), c.Get("/stats", "span", markup), c.Post("/inbox", "url", feed),
		c.Post("/feed/check", "url", feed), c.Post("/pingForm", "url", feed), c.Post("/pingForm", "url", site.URL+"/"+markup),
		c.Post("/subscription", "url", feed, "callback", r.URL+"/"+markup), c.Post("/pleaseNotifyForm", "url", feed, "callback", r.URL, "protocol", markup))
	for _, page := range pages {
		ct.Lacks(t, page.Body, "<b id", "<b/id")
	}
	ct.Contains(t, text(pages[len(pages)-1]), "<b id=x>")
	title := decode[struct{ Title string }](t, c.Get("/api/feed", "url", feed)).Title
	ct.Contains(t, title, "<b id=x>")
	ct.Contains(t, html.UnescapeString(c.Get("/feed", "url", feed).Body), "<h1>"+title)
	var opml struct {
		Outline []struct {
			Text string `xml:"text,attr"`
		} `xml:"body>outline"`
	}
	if err := xml.Unmarshal([]byte(c.Get("/feeds.opml").Body), &opml); err != nil || opml.Outline[0].Text != title {
		t.Errorf("OPML: %+v, %v", opml, err)
	}
}

type apiSchema struct {
	Ref        string `json:"$ref"`
	Type       string
	Items      *apiSchema
	Properties map[string]*apiSchema
	Values     *apiSchema `json:"additionalProperties"`
	Required   []string
}

// conform fails the test unless a decoded JSON value has a schema's type, all that it requires, and nothing more.
func conform(t *testing.T, at string, value any, s *apiSchema, named map[string]*apiSchema) {
	if s == nil {
		t.Errorf("%s is not described", at)
		return
	} else if s.Ref != "" {
		s = named[strings.TrimPrefix(s.Ref, "#/components/schemas/")]
	}
	var types []string
	switch value := value.(type) {
	case string:
		types = []string{"string"}
	case bool:
		types = []string{"boolean"}
	case float64:
		if types = []string{"number"}; value == float64(int64(value)) {
			types = append(types, "integer")
		}
	case []any:
		types = []string{"array"}
		for _, item := range value {
			conform(t, at+"[]", item, s.Items, named)
		}
	case map[string]any:
		types = []string{"object"}
		for name, field := range value {
			conform(t, at+"."+name, field, cmp.Or(s.Properties[name], s.Values), named)
		}
		for _, name := range s.Required {
			if value[name] == nil {
				t.Errorf("%s lacks %s", at, name)
			}
		}
	}
	if !slices.Contains(types, s.Type) {
		t.Errorf("%s is %v, which is no %s", at, value, s.Type)
	}
}

func TestEveryPublicOperationAnswersAsDescribed(t *testing.T) {
	t.Parallel()
	c, feed, r := ct.Start(t, func(cfg *server.Config) { cfg.Cloud.ListAll = true }), ct.NewFeed(t), ct.NewReader(t, ct.REST)
	box := decode[inboxView](t, c.Post("/api/inbox", "url", feed.URL))
	c.Subscribe(r, feed.URL)
	r.OnNotify(ct.Answer(http.StatusInternalServerError, ""))
	c.Publish(feed, "news")
	api := decode[struct {
		Paths map[string]map[string]struct {
			Security  []any
			Responses map[string]struct {
				Content map[string]struct{ Schema *apiSchema }
			}
		}
		Components struct{ Schemas map[string]*apiSchema }
	}](t, c.Get("/api/openapi.json"))
	for path, methods := range api.Paths {
		for method, op := range methods {
			if op.Security != nil {
				continue
			}
			call := map[string]func(string, ...string) ct.Reply{"get": c.Get, "post": c.Post}[method]
			for _, reply := range []ct.Reply{call(path, "url", feed.URL, "callback", r.URL+r.Path, "id", box.ID).WantOK(), call(path)} {
				var value any
				if err := json.Unmarshal([]byte(reply.Body), &value); err != nil {
					t.Fatal(err)
				}
				described := op.Responses[map[bool]string{true: "200", false: "default"}[reply.OK]]
				conform(t, method+" "+path, value, described.Content[reply.Header.Get("Content-Type")].Schema, api.Components.Schemas)
			}
		}
	}
}
