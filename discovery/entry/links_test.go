package entry

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/html"
)

// htmlCases maps HTML to its form with absolute URLs, in which ~ stands for the site. An empty value means no change.
var htmlCases = map[string]string{
	`<A class=x HREF = 'a b' >a=b</A>`:                       `<A class=x HREF = '~/blog/a%20b' >a=b</A>`,
	`<img alt="a > src=b" src=../a.jpg><br/>`:                `<img alt="a > src=b" src=~/a.jpg><br/>`,
	`<a href=" ?a=1&amp;b='2'&copy=3 ">`:                     `<a href="~/blog/feed?a=1&amp;b=&#39;2&#39;&amp;copy=3">`,
	`<video poster="p" src="//ann.example/v">`:               `<video poster="~/blog/p" src="~/v">`,
	`<q cite="&#x2F;q"><object data="12:30.svg">`:            `<q cite="~/q"><object data="~/blog/12:30.svg">`,
	`<img srcset="a,1.jpg 1x,/b 2x, data:,c, /d">`:           `<img srcset="~/blog/a,1.jpg 1x,~/b 2x, data:,c, ~/d">`,
	`<script src="s">"<a href=x>"</script ><a href=y>`:       `<script src="~/blog/s">"<a href=x>"</script ><a href=~/blog/y>`,
	`<p xml:base="/p/"><p></p><a href="a"/></p><a href="b">`: `<p xml:base="/p/"><p></p><a href="~/p/a"/></p><a href="~/blog/b">`,

	`<a href="#note"><a href=""><a href>`:                       "",
	`<a href="HTTP://Bob.example/a b"><a href="&#109;ailto:a">`: "",
	`<!-- <a href="a"> --> href="a" 1 < 2 src=b`:                "",
	`<p data="a" data-src="a" title="<a href='a'>">`:            "",
	`<a href="never closed>`:                                    "",
}

func TestURLsInHTMLBecomeAbsolute(t *testing.T) {
	for markup, want := range htmlCases {
		want = strings.ReplaceAll(want, "~", "https://ann.example")
		if want == "" {
			want = markup
		}
		if got := resolveHTML(markup, baseOf(feedURL)); got != want {
			t.Errorf("%s\n got %s\nwant %s", markup, got, want)
		}
	}
}

func TestLongBaseDoesNotBlowUpHTML(t *testing.T) {
	base := baseOf("https://ann.example/" + strings.Repeat("a", 8000) + "/")
	for _, markup := range []string{strings.Repeat("<a href=a>", 10_000), `<img srcset="` + strings.Repeat("a, ", 30_000) + `">`} {
		if got := len(resolveHTML(markup, base)); got > 20*len(markup) {
			t.Errorf("%d bytes of %.20s became %d", len(markup), markup, got)
		}
	}
}

// tokensWithoutURLs returns the tokens of HTML as a browser's tokenizer reads them, without the attributes for URLs.
func tokensWithoutURLs(markup string) []string {
	var tokens []string
	tokenizer := html.NewTokenizer(strings.NewReader(markup))
	for tokenizer.Next() != html.ErrorToken {
		token := tokenizer.Token()
		if token.Type == html.StartTagToken {
			switch token.Data {
			case "noscript", "iframe", "title", "noembed", "noframes", "plaintext":
				tokenizer.NextIsNotRawText()
			}
		}
		token.Attr = slices.DeleteFunc(token.Attr, func(a html.Attribute) bool {
			return resolveAttr(token.Data, a.Key, "a", baseOf(feedURL), 1) != ""
		})
		if token.Type == html.SelfClosingTagToken {
			token.Type = html.StartTagToken
		}
		tokens = append(tokens, token.String())
	}
	return tokens
}

func FuzzResolvingChangesOnlyURLs(f *testing.F) {
	for markup := range htmlCases {
		f.Add(markup)
	}
	base := baseOf(feedURL)
	f.Fuzz(func(t *testing.T, markup string) {
		resolved := resolveHTML(markup, base)
		if !slices.Equal(tokensWithoutURLs(resolved), tokensWithoutURLs(markup)) {
			t.Fatalf("%q became %q", markup, resolved)
		}
		// The second call has a relative URL first, so it can't take the fast path.
		const first = "<a href=a>"
		if scanned := resolveHTML(first+markup, base); scanned != resolveHTML(first, base)+resolved && len(scanned) < maxURLLength {
			t.Fatalf("%q became %q, but after a link %q", markup, resolved, scanned)
		}
		if again := resolveHTML(resolved, base); again != resolved && len(resolved) < maxURLLength {
			t.Fatalf("%q became %q, and then %q", markup, resolved, again)
		}
	})
}

// relativeFeeds have relative URLs for an entry's link and inside its HTML.
var relativeFeeds = []string{
	`<rss><channel><link>#top</link><item><guid isPermaLink="false">1</guid><link>one</link><description>&lt;img src="a.jpg"></description></item></channel></rss>`,
	`<feed><entry><link href="one"/><content type="html">&lt;img src="a.jpg"></content></entry></feed>`,
	`{"version": "https://jsonfeed.org/version/1", "items": [{"id": "1", "url": "one", "content_html": "<img src=\"a.jpg\">"}]}`,
}

func TestLinksResolveAgainstTheFinalURL(t *testing.T) {
	for _, body := range relativeFeeds {
		e := normaliseFrom(feedURL, "https://new.example/b/feed?key=1", body).Entries[0]
		got := []string{e.Link, e.Content, e.Base}
		want := []string{"https://new.example/b/one", `<img src="https://new.example/b/a.jpg">`, "https://new.example/b/feed"}
		if !slices.Equal(got, want) {
			t.Errorf("%s\n got %q\nwant %q", body, got, want)
		}
	}
}

func TestSummaryAndContentHaveTheirOwnBases(t *testing.T) {
	e := normalise(`<feed><entry xml:base="/2026/"><summary type="html">&lt;img src="a"></summary>
<content type="html" xml:base="http://cdn.example/m/">&lt;img src="b"></content></entry></feed>`).Entries[0]
	if e.Summary != `<img src="https://ann.example/2026/a">` || e.Content != `<img src="http://cdn.example/m/b">` {
		t.Errorf("got %s and %s", e.Summary, e.Content)
	}
}

func TestNothingWrittenCarriesTheLogin(t *testing.T) {
	for _, finalURL := range []string{"", "https://ann:secret@ann.example/new?secret"} {
		for _, body := range relativeFeeds {
			f := normaliseFrom("https://ann:secret@ann.example/feed", finalURL, body)
			entries, err := json.Marshal(f.Entries)
			if err != nil {
				t.Fatal(err)
			}
			for _, text := range [][]byte{
				entries, AppendSuperfeedrJSON(nil, &f, Status{}), AppendAtom(nil, f, f.Entries...), AppendAtomEntry(nil, &f, f.Entries[0]),
			} {
				if strings.Contains(string(text), "secret") {
					t.Errorf("the login is in %s", text)
				}
			}
		}
	}
}
