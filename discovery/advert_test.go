package discovery_test

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"rsscloud/discovery"
)

const (
	fetched = "https://ann.example/blog/page" // the URL of every source
	hub     = "https://hub.example/"
	self    = "https://ann.example/self"
	tags    = `<link rel="hub" href="` + hub + `"/><link rel="self" href="` + self + `"/>`
)

func source(contentType, body string, links ...string) discovery.Source {
	return discovery.Source{URL: fetched, ContentType: contentType, Links: links, Body: []byte(body)}
}

func page(head, body string, links ...string) discovery.Source {
	return source("text/html", `<!DOCTYPE html><html><head><title>Ann</title>`+head+`</head><body>`+body+`</body></html>`, links...)
}

func rss(channel string, links ...string) discovery.Source {
	return source("text/xml", `<rss version="2.0" xmlns:atom="http://www.w3.org/2005/Atom"><channel>`+channel+`</channel></rss>`, links...)
}

func TestHubsAndTopic(t *testing.T) {
	headers := []string{`<` + self + `>; rel="self"`, `<` + hub + `>; rel="hub"`}
	atomTags := strings.ReplaceAll(tags, "<link", "<atom:link")
	otherTags := strings.ReplaceAll(tags, ".example", ".example.net")
	for name, c := range map[string]struct {
		source discovery.Source
		hubs   string // separated by spaces
		topic  string
	}{
		"websub.rocks 100, headers":      {page("", "", headers...), hub, self},
		"websub.rocks 101, HTML":         {page(tags, ""), hub, self},
		"websub.rocks 102, Atom":         {source("text/xml", `<feed xmlns="http://www.w3.org/2005/Atom">`+tags+`</feed>`), hub, self},
		"websub.rocks 103, RSS":          {rss(atomTags), hub, self},
		"websub.rocks 104, headers win":  {page(otherTags, "", headers...), hub, self},
		"websub.rocks 200, self differs": {page("", "", `<`+fetched+`?self=other>; rel="self"`, headers[1]), hub, fetched + "?self=other"},

		"headers win over a feed": {rss(otherTags, headers...), hub, self},
		"self in the body alone":  {page(otherTags, "", headers[1]), hub, "https://ann.example.net/self"},
		"unrelated header":        {rss(atomTags, `</wp-json/>; rel="https://api.w.org/"`), hub, self},
		"headers on plain text":   {source("text/plain", otherTags, headers...), hub, self},
		"tags in plain text":      {source("text/plain", tags), "", fetched},
		"several hubs":            {rss(atomTags + `<atom10:link rel="HUB" href="/h"/>` + atomTags), hub + " https://ann.example/h", self},
		"tags after the items":    {rss(`<item>` + otherTags + `</item>` + atomTags), hub, self},
		"feed served as HTML":     {source("text/html", `<feed>`+tags+`</feed>`), hub, self},
		"self keeps its spelling": {rss(`<atom:link rel="self" href="HTTP://Ann.example/é?a&amp;b"/>`), "", "HTTP://Ann.example/é?a&b"},
		"other schemes":           {rss(`<atom:link rel="hub" href="file:///hub"/><atom:link rel="hub" href=""/>`), "", fetched},
		"tags in the page's body": {page("", tags), "", fetched},
		"a head in the body":      {page("", "<head>"+tags), "", fetched},
		"implied head and body":   {source("text/html", tags+`<p>`+otherTags), hub, self},
		"tags that are text":      {page(`<!--`+tags+`--><script>'`+tags+`'</script>`, ""), "", fetched},
		"warning before the page": {source("text/html", `<br><b>Warning</b><html><head>`+tags), hub, self},
		"XHTML":                   {source("application/xhtml+xml", `<html><head><script src="s"/>`+tags), hub, self},
		"headers ignore <base>":   {page(`<base href="/b/"><LINK REL="me Self" HREF=s>`, "", `<h>; rel=hub`), "https://ann.example/blog/h", "https://ann.example/b/s"},
		"xml:base": {
			source("", `<rss xml:base="//cdn.example/a/"><channel xml:base="b/"><link rel="hub" xml:base="c/" href="h"/><link rel="self" href="../s"/></channel></rss>`),
			"https://cdn.example/a/b/c/h", "https://cdn.example/a/s",
		},
		"JSON Feed": {
			source("application/json", `{"hubs":[7,{"type":"other","url":"/o"},{"type":" WebSub ","url":"`+hub+`"}],"feed_url":"`+self+`","version":"https://jsonfeed.org/version/1"}`),
			hub, self,
		},
	} {
		advert := discovery.Discover(c.source)
		if strings.Join(advert.Hubs, " ") != c.hubs || advert.Topic != c.topic {
			t.Errorf("%s: got %+v, want hubs %q and topic %q", name, advert, c.hubs, c.topic)
		}
		namesSelf := c.topic != fetched
		if (advert.Self != "") != namesSelf {
			t.Errorf("%s: Self is %q, but the topic should be %q", name, advert.Self, c.topic)
		}
	}
}

func TestClouds(t *testing.T) {
	for channel, want := range map[string]string{
		`<cloud domain="c.example" port="5337" path="/pleaseNotify" registerProcedure="" protocol="http-post"/>`: "http-post http://c.example:5337/pleaseNotify",
		`<cloud domain='c.example' port='80' path='/?rsscloud=notify&amp;a' protocol='http-post' />`:             "http-post http://c.example/?rsscloud=notify&a",
		`<CLOUD Domain="c.example" Port=" 443" Path="RPC2" registerprocedure="a.B" Protocol="XML-RPC"></CLOUD>`:  "xml-rpc https://c.example/RPC2 a.B",

		`<cloud domain="c.example" port="8443" path="/p" protocol="https-post"/>`: "http-post https://c.example:8443/p",
		`<cloud domain="c.example" port="80" protocol="https-post"/>`:             "http-post https://c.example:80/",
		`<cloud domain="c.example" protocol="https-post"/>`:                       "http-post https://c.example/",
		`<cloud domain="2001:db8::1" port="81" path="/s" protocol="soap"/>`:       "soap http://[2001:db8::1]:81/s",
		`<cloud domain="[2001:db8::80]"/>`:                                        "http-post http://[2001:db8::80]/",
		`<cloud domain="c.example" path="@other.example"/>`:                       "http-post http://c.example/@other.example",

		`<cloud domain="old.example"/><source:cloud> https://c.example/p </source:cloud>`:       "http-post https://c.example/p|http-post http://old.example/",
		`<s:cloud xmlns:s="http://source.scripting.com"><![CDATA[http://c.example]]></s:cloud>`: "http-post http://c.example",
		`<source:cloud xmlns:source="urn:other">http://c.example</source:cloud>`:                "",
		`<item><cloud domain="c.example"/></item><!-- <cloud domain="c.example"/> -->`:          "",
	} {
		var got []string
		for _, c := range discovery.Discover(rss(channel)).Clouds {
			got = append(got, strings.TrimSpace(fmt.Sprintf("%s %s %s", c.Protocol, c.URL, c.Procedure)))
		}
		if strings.Join(got, "|") != want {
			t.Errorf("%s: got %q, want %q", channel, got, want)
		}
	}
}

func TestCloudGivenAsAURL(t *testing.T) {
	for _, body := range []string{
		`<rss xmlns:s="https://source.scripting.com/"><channel><s:cloud>https://c.example/p</s:cloud></channel></rss>`,
		`{"version":"https://jsonfeed.org/version/1.1","hubs":[{"type":"rssCloud","url":"https://c.example/p"}]}`,
	} {
		want := []discovery.Cloud{{URL: "https://c.example/p", Protocol: discovery.REST}}
		if got := discovery.Discover(source("", body)).Clouds; !slices.Equal(got, want) {
			t.Errorf("%s: got %+v", body, got)
		}
	}
}

func TestUnusableCloudNamesItsFault(t *testing.T) {
	for attributes, want := range map[string]string{
		``:                                    `domain is ""`,
		`domain="https://c.example"`:          `domain is "https://c.example"`,
		`domain="c.example:5337"`:             `domain is "c.example:5337"`,
		`domain="c.example/p"`:                `domain is "c.example/p"`,
		`domain="a@c.example"`:                `domain is "a@c.example"`,
		`domain="c.example" port="65536"`:     `port is "65536"`,
		`domain="c.example" port="0"`:         `port is "0"`,
		`domain="c.example" path="/%zz"`:      `path is "/%zz"`,
		`domain="c.example" protocol="email"`: `protocol is "email"`,
	} {
		got := discovery.Discover(rss("<cloud " + attributes + "/>")).Clouds
		if len(got) != 1 || got[0].URL != "" || !strings.Contains(fmt.Sprint(got[0].Err), want) {
			t.Errorf("%s: got %+v, want an error with %s", attributes, got, want)
		}
	}
}

func TestReadPage(t *testing.T) {
	s := page(`<link rel="alternate" type="application/rss+xml" href="rss?a&amp;b">
		<base href="/b/"><base href="/ignored/">
		<link rel="Alternate" type="Application/Atom+XML; charset=utf-8" href=" //cdn.example/atom ">
		<link rel="alternate" type="application/json" href="/wp-json/">
		<link rel="service.post" type="application/atom+xml" href="/post">`,
		`<link rel="alternate" type="application/feed+json" href="caf`+"\xe9"+`"><a href="/post">again</a>
		<a href="../about">about</a><a href="mailto:ann@ann.example">mail</a><a name="top"></a>`)
	s.ContentType += "; charset=ISO-8859-1"
	const site = "https://ann.example"
	want := discovery.Page{
		Feeds: []string{site + "/b/rss?a&b", "https://cdn.example/atom", site + "/b/caf%C3%A9"},
		Links: []string{site + "/b/rss?a&b", "https://cdn.example/atom", site + "/wp-json/", site + "/post", site + "/b/caf%C3%A9", site + "/about"},
	}
	if diff := cmp.Diff(want, discovery.ReadPage(s)); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff(want.Feeds, discovery.Discover(s).Feeds); diff != "" {
		t.Error(diff)
	}
}

func TestOnlyHTMLHasLinks(t *testing.T) {
	for _, c := range []struct {
		source discovery.Source
		links  int
	}{
		{source("", `<html><a href="/a">`), 1},
		{source("text/plain", `<html><a href="/a">`), 0},
		{source("text/html", `<feed>`+tags+`</feed>`), 0},
		{source("text/html", ``), 0},
	} {
		if got := discovery.ReadPage(c.source).Links; len(got) != c.links {
			t.Errorf("%s as %q: got %q", c.source.Body, c.source.ContentType, got)
		}
	}
}

func TestNoIndex(t *testing.T) {
	for rules, want := range map[string]bool{
		"": false, "index, nofollow": false, "max-image-preview:none": false, "noimageindex": false,
		"noindex": true, "nofollow,NOINDEX": true, "none": true, "somebot: noindex": true,
	} {
		header := discovery.ReadPage(discovery.Source{Robots: rules}).NoIndex
		meta := discovery.ReadPage(page(`<meta name="ROBOTS" content="`+rules+`">`, "")).NoIndex
		if header != want || meta != want {
			t.Errorf("%q: header %t, meta %t, want %t", rules, header, meta, want)
		}
	}
}

func TestHeaderLink(t *testing.T) {
	for header, want := range map[string]string{
		``:                                     "",
		`<a>; rel="hub", <b>; rel="self"`:      "b",
		`<a,b;c>;REL = Self`:                   "a,b;c",
		`<a>; rel="canonical self"`:            "a",
		`<a>; rel=selfish`:                     "",
		`<a>; rel=hub; rel=self`:               "",
		`<a>; rel=self; anchor="/other"`:       "",
		`<a>; title="\", <b>; rel=self; "`:     "",
		`<a>; title="x, y"; rel=self`:          "a",
		`junk, <a>, , <b>; rel=self, <c; rel=`: "b",
	} {
		if got := discovery.HeaderLink([]string{`<first>; rel=next`, header}, "self"); got != want {
			t.Errorf("%s: got %q, want %q", header, got, want)
		}
	}
}

func FuzzDiscover(f *testing.F) {
	f.Add(page(tags+`<base href="/b/">`, `<a href="a">`).Body, `<h>; rel="hub"; title="\""`)
	f.Add(rss(tags+`<cloud domain="c.example" port="1" path="p"/><source:cloud>/c</source:cloud>`).Body, "")
	f.Add([]byte(`{"version":"https://jsonfeed.org/version/1","hubs":[{"type":"WebSub","url":"h"}]}`), "")
	f.Fuzz(func(t *testing.T, body []byte, header string) {
		s := source("text/html", string(body), header)
		advert := discovery.Discover(s)
		urls := slices.Concat(advert.Hubs, advert.Feeds, discovery.ReadPage(s).Links, []string{advert.Topic})
		for _, c := range advert.Clouds {
			if c.Err == nil {
				urls = append(urls, c.URL)
			}
		}
		for _, raw := range urls {
			u, err := url.Parse(raw)
			if err != nil || u.Hostname() == "" || (u.Scheme != "http" && u.Scheme != "https") {
				t.Errorf("%q is not an absolute http or https URL", raw)
			}
		}
	})
}

func ExampleDiscover() {
	advert := discovery.Discover(discovery.Source{
		URL:   "https://ann.example/rss.xml",
		Links: []string{`<https://hub.example/websub>; rel="hub"`},
		Body: []byte(`<rss version="2.0"><channel>
			<cloud domain="hub.example" port="5337" path="/pleaseNotify" registerProcedure="" protocol="http-post"/>
		</channel></rss>`),
	})
	fmt.Println(advert.Clouds[0].URL, advert.Hubs, advert.Topic)
	// Output: http://hub.example:5337/pleaseNotify [https://hub.example/websub] https://ann.example/rss.xml
}
