package discovery_test

import (
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"rsscloud/discovery"
)

const export = `<?xml version="1.0" encoding="UTF-8"?>
<opml version="2.0"><head><title>My feeds</title></head><body>
<outline text="News"><outline text="Local">
  <outline type="rss" text="Café" xmlUrl="https://a.example/café.xml" htmlUrl="https://a.example/"/>
</outline></outline>
<!-- <outline xmlUrl="https://commented.example/"/> -->
<outline type="link" url="https://link.example/"/>
<outline type="rss" text="B" xmlUrl="http://b.example/?feed=rss&amp;copy=1"></outline>
</body></opml>
`

func TestListsAsReadersExportThem(t *testing.T) {
	want := []string{"https://a.example/café.xml", "http://b.example/?feed=rss&copy=1"}
	edited := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(export) }
	latin1, _ := charmap.ISO8859_1.NewEncoder().String(edited("UTF-8", "ISO-8859-1"))
	utf16 := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder()
	utf16OPML, _ := utf16.String(edited("UTF-8", "UTF-16"))
	utf16Lines, _ := utf16.String(strings.Join(want, "\r\n"))
	for name, text := range map[string]string{
		"clean":                  export,
		"Latin-1":                latin1,
		"UTF-16":                 utf16OPML,
		"UTF-16 in name alone":   edited("UTF-8", "utf-16"),
		"BOM and blank lines":    "\uFEFF\r\n" + edited("\n", "\r\n\r\n"),
		"letter case":            edited("xmlUrl", "XMLURL", "outline", "Outline", "opml", "OPML"),
		"bare ampersand":         edited("&amp;", "&"),
		"markup in an attribute": edited(`text="B"`, `text="<b>B</b> > A"`),
		"link in an attribute":   edited(`text="B"`, `text="By <a href="https://b.example/">B</a>."`),
		"empty title":            edited("<title>My feeds</title>", "<title/>"),
		"single quotes":          edited(`"`, "'"),
		"url for xmlUrl":         edited("xmlUrl", "url"),
		"feed scheme":            edited("https://a", "feed:https://a", "http://b", " feed://b"),
		"lines":                  "\uFEFF# mine\n\n  " + strings.Join(want, " \r") + "\n",
		"two BOMs":               "\uFEFF\uFEFF" + export,
		"joined files":           "\uFEFF" + strings.Join(want, "\n\uFEFF"),
		"comments and columns":   want[0] + "  # café\n" + want[1] + "\tB",
		"Newsboat's":             want[0] + ` "good food" news` + "\n" + want[1] + " ~B",
		"lines in UTF-16":        utf16Lines,
	} {
		list, err := discovery.ReadList([]byte(text), "")
		var got []string
		for _, f := range list.Feeds {
			got = append(got, f.URL)
		}
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestListedFeedHasItsLineNumber(t *testing.T) {
	if list, _ := discovery.ReadList([]byte(export), ""); list.Feeds[1].Line != 8 {
		t.Errorf("got %+v, want the second on line 8", list.Feeds)
	}
}

func TestBrokenListsAreRefused(t *testing.T) {
	for _, text := range []string{export[:len(export)/2], "<html><body>Sign in</body></html>", "https://a.example/my feed.xml"} {
		if list, err := discovery.ReadList([]byte(text), ""); err == nil {
			t.Errorf("%q gave %+v", text, list)
		}
	}
}

func FuzzReadList(f *testing.F) {
	f.Add([]byte(export))
	f.Add([]byte("# mine\nfeed://a.example/\n"))
	f.Fuzz(func(t *testing.T, body []byte) {
		list, _ := discovery.ReadList(body, "")
		if !slices.IsSortedFunc(list.Feeds, func(a, b discovery.Listed) int { return a.Line - b.Line }) {
			t.Errorf("out of order: %+v", list.Feeds)
		}
	})
}
