package entry

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"rsscloud/discovery/feed"
)

const feedURL = "https://ann.example/blog/feed"

var seen = time.Date(2027, 1, 2, 9, 0, 0, 0, time.UTC)

func normalise(body string) Feed { return normaliseFrom(feedURL, "", body) }

// normaliseFrom reads a feed that was asked for at url, and came from finalURL.
func normaliseFrom(url, finalURL, body string) Feed {
	doc := feed.Scan([]byte(body), "")
	var raw [][]byte
	for _, e := range doc.Entries {
		raw = append(raw, e.Raw)
	}
	return readAll(Head{URL: url, FinalURL: finalURL, Kind: doc.Kind, Shell: Shell(doc)}, raw)
}

func readAll(head Head, raw [][]byte) Feed {
	r := NewReader(head, seen)
	f := r.Feed
	f.Entries = []Entry{}
	for _, text := range raw {
		f.Entries = append(f.Entries, r.Read(text, Label{}))
	}
	return f
}

func rss(items string) string {
	return `<rss version="2.0"><channel><title>Ann</title><link>https://ann.example/</link>` + items + `</channel></rss>`
}

// samples returns the feeds in testdata/entries, by their paths.
func samples(tb testing.TB) map[string]string {
	names, _ := filepath.Glob("../../testdata/entries/*.feed")
	if len(names) == 0 {
		tb.Fatal("no samples")
	}
	bodies := map[string]string{}
	for _, name := range names {
		body, err := os.ReadFile(name)
		if err != nil {
			tb.Fatal(err)
		}
		bodies[name] = string(body)
	}
	return bodies
}

func TestEveryFormatGivesItsEntries(t *testing.T) {
	for name, body := range samples(t) {
		text, err := os.ReadFile(strings.TrimSuffix(name, ".feed") + ".json")
		if err != nil {
			t.Fatal(err)
		}
		var want Feed
		if err := json.Unmarshal(text, &want); err != nil {
			t.Fatal(name, err)
		}
		if diff := cmp.Diff(want, normalise(body), cmpopts.IgnoreFields(Entry{}, "IRI")); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestOurAtomReadsBackTheSame(t *testing.T) {
	for name, body := range samples(t) {
		want := normalise(body)
		got := normalise(string(AppendAtom(nil, want, want.Entries...)))
		for i := range want.Entries {
			// Atom has room for one id, which must be an IRI.
			want.Entries[i].ID = want.Entries[i].AtomID()
			want.Entries[i].IRI = ""
			want.Entries[i].GUID = ""
			if len(want.Entries[i].Authors) == 0 {
				want.Entries[i].Authors = []Person{{Name: want.Title}}
			}
		}
		if diff := cmp.Diff(want.Entries, got.Entries); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
		if got.Image != want.Image {
			t.Errorf("%s: the feed's image is %q, want %q", name, got.Image, want.Image)
		}
	}
}

func TestBrokenEntryDoesNotSpoilTheNext(t *testing.T) {
	f := normalise(rss("<item><title>One\x00\xff<link>/1</link><description><p>a<br>b</description>" +
		"<item><title>Two</title><link>javascript:alert(1)</link></item>"))
	var got []string
	for _, e := range f.Entries {
		got = append(got, e.Title, e.Link, e.Content)
	}
	want := []string{"One\x00\uFFFD", "https://ann.example/1", "<p>a<br>b", "Two", "", ""}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	checkAtom(t, f)
}

func TestShellStaysSmall(t *testing.T) {
	body := rss(strings.Repeat("<category>c</category><link>/l</link><item/>", 150_000))
	if shell := Shell(feed.Scan([]byte(body), "")); len(shell) > 17<<10 || !strings.Contains(string(shell), "Ann") {
		t.Errorf("the shell has %d bytes, and starts %.80q", len(shell), shell)
	}
}

// An atomPart is an Atom feed or entry, as encoding/xml reads it.
type atomPart struct {
	Base    string      `xml:"base,attr"`
	IDs     []string    `xml:"id"`
	Titles  []string    `xml:"title"`
	Updated []time.Time `xml:"updated"`
	Content []string    `xml:"http://www.w3.org/2005/Atom content"`
	Authors []struct {
		Name string `xml:"name"`
	} `xml:"author"`
	Links []struct {
		Rel  string `xml:"rel,attr"`
		Href string `xml:"href,attr"`
	} `xml:"link"`
	Entries []atomPart `xml:"entry"`
}

// checkAtom writes f as Atom, and checks with a strict parser that the result meets the requirements of RFC 4287. It
// also checks that f can be written as JSON.
func checkAtom(t *testing.T, f Feed) {
	t.Helper()
	text := AppendAtom(nil, f, f.Entries...)
	var root atomPart
	if err := xml.Unmarshal(text, &root); err != nil {
		t.Fatalf("%v: %s", err, text)
	}
	if len(root.Entries) != len(f.Entries) {
		t.Fatalf("got %d entries, want %d: %s", len(root.Entries), len(f.Entries), text)
	}
	if len(root.Authors) == 0 {
		t.Fatalf("the feed has no author: %s", text)
	}
	checkAtomPart(t, root, text)
	for _, entry := range root.Entries {
		checkAtomPart(t, entry, text)
		if len(entry.Content) != 1 && !entry.hasAlternateLink() {
			t.Fatalf("an entry has neither content nor a link: %s", text)
		}
	}
	if _, err := json.Marshal(f); err != nil {
		t.Fatal(err)
	}
}

// checkAtomPart checks what RFC 4287 requires of both feeds and entries. text is the whole document.
func checkAtomPart(t *testing.T, part atomPart, text []byte) {
	t.Helper()
	if len(part.IDs) != 1 || len(part.Titles) != 1 || len(part.Updated) != 1 {
		t.Fatalf("want one id, title and date: %s", text)
	}
	iris := []string{part.IDs[0]}
	for _, link := range part.Links {
		iris = append(iris, link.Href)
	}
	for _, iri := range iris {
		u, err := url.Parse(iri)
		if err != nil || !u.IsAbs() || strings.ContainsAny(iri, " <>\"\n\uFFFD") {
			t.Fatalf("%q is not an absolute IRI: %s", iri, text)
		}
	}
}

func (p atomPart) hasAlternateLink() bool {
	for _, link := range p.Links {
		if link.Rel == "alternate" {
			return true
		}
	}
	return false
}

func FuzzAtomIsValid(f *testing.F) {
	for _, body := range samples(f) {
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		checkAtom(t, normalise(body))
		for _, kind := range []feed.Kind{feed.RSS, feed.Atom, feed.JSON} {
			checkAtom(t, readAll(Head{URL: feedURL, Kind: kind, Shell: []byte(body)}, [][]byte{[]byte(body)}))
		}
	})
}

// BenchmarkEntry converts one RSS entry of 1.5 kB, with its feed's shell, to Atom.
func BenchmarkEntry(b *testing.B) {
	description := strings.Repeat("&lt;p&gt;The tide turned at noon, and the ferry left late.&lt;/p&gt;", 17)
	body := rss(fmt.Sprintf(`<language>en-US</language><item><title>Tides &amp; ferries</title>
<link>https://ann.example/2024/tides</link><guid isPermaLink="false">https://ann.example/?p=1</guid>
<pubDate>Tue, 05 Mar 2024 14:07:00 GMT</pubDate><dc:creator><![CDATA[Ann]]></dc:creator><category>Sea</category>
<description>%s</description></item>`, description))
	doc := feed.Scan([]byte(body), "")
	shell := Shell(doc)
	raw := [][]byte{doc.Entries[0].Raw}
	b.SetBytes(int64(len(raw[0])))
	b.ReportAllocs()
	var out []byte
	for b.Loop() {
		f := readAll(Head{URL: feedURL, Kind: doc.Kind, Shell: shell}, raw)
		out = AppendAtom(out[:0], f, f.Entries...)
	}
}

// BenchmarkParse parses the first entry of each sample.
func BenchmarkParse(b *testing.B) {
	bodies := samples(b)
	for _, name := range slices.Sorted(maps.Keys(bodies)) {
		doc := feed.Scan([]byte(bodies[name]), "")
		r := NewReader(Head{URL: feedURL, Kind: doc.Kind, Shell: Shell(doc)}, seen)
		b.Run(filepath.Base(name), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				r.Parse(doc.Entries[0].Raw)
			}
		})
	}
}

func TestLengthsAsProgramsPrintThem(t *testing.T) {
	for _, length := range []string{"1234", "1,234", "1234.0"} {
		f := normalise(rss(`<item><enclosure url="a.mp3" length="` + length + `"/></item>`))
		if got := f.Entries[0].Enclosures[0].Length; got != 1234 {
			t.Errorf("%q is %d bytes", length, got)
		}
	}
}

func TestLineEndsMakeNoDifference(t *testing.T) {
	body := rss("<item><description>a\nb&#13;c</description></item><item><description><p>a\n<![CDATA[b\n]]></p></description></item>")
	want := normalise(body).Entries
	wantContent := []string{"a\nb\rc", "<p>a\nb\n</p>"}
	for _, end := range []string{"\n", "\r\n", "\r"} {
		for i, e := range normalise(strings.ReplaceAll(body, "\n", end)).Entries {
			if e.Content != wantContent[i] || e.ID != want[i].ID {
				t.Errorf("with %q, got %q as %s, want %q as %s", end, e.Content, e.ID, wantContent[i], want[i].ID)
			}
		}
	}
}

// Track stores entries as Atom, so writing and reading them must lose nothing.
func FuzzAtomReadsBackTheSame(f *testing.F) {
	for _, body := range samples(f) {
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		first := normalise(body)
		want := AppendAtom(nil, first, first.Entries...)
		if bytes.ContainsRune(want, utf8.RuneError) {
			t.Skip("XML can't hold one of the characters")
		}
		second := normalise(string(want))
		// The first feed's description is used again, with the authors that its entries would inherit.
		first.Authors = first.atomAuthors()
		for i := range first.Entries {
			if first.Entries[i].Authors == nil {
				first.Entries[i].Authors = first.Authors
			}
		}
		want = AppendAtom(nil, first, first.Entries...)
		if got := AppendAtom(nil, first, second.Entries...); !bytes.Equal(got, want) {
			t.Fatalf("got\n%s\nwant\n%s", got, want)
		}
	})
}
