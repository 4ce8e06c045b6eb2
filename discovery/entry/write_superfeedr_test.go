package entry

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestSuperfeedrJSONHasEveryPart(t *testing.T) {
	f := normalise(`<rss><channel><title>Ann</title><link>/</link><description>Tides</description><item>
<guid isPermaLink="false">42</guid><title>"One"</title><link>/1</link><pubDate>1 Jan 2027 00:00 GMT</pubDate><dc:language>fr</dc:language>
<description>Short</description><content:encoded>Long</content:encoded><category>a</category><category>b</category>
<author>ann@ann.example (Ann)</author><enclosure url="/1.ogg" type="audio/ogg" length="7"/><georss:point>53.55 9.99</georss:point>
<source url="https://bob.example/rss">Bob</source></item></channel></rss>`)
	f.URL = "https://ann.example/rss"
	f.ID = "urn:ann"
	f.Updated = time.Unix(9, 0)
	status := Status{
		Feed:      "HTTPS://ann.example/rss",
		Code:      200,
		Message:   "changed",
		LastFetch: time.Unix(1, 0),
		NextFetch: time.Unix(61, 0),
		Period:    time.Minute,
	}
	var want bytes.Buffer
	err := json.Compact(&want, []byte(`{
"status": {"feed": "HTTPS://ann.example/rss", "title": "Ann", "code": 200, "http": "changed", "lastFetch": 1, "nextFetch": 61, "period": 60},
"id": "urn:ann", "title": "Ann", "subtitle": "Tides", "updated": 9, "permalinkUrl": "https://ann.example/",
"standardLinks": {
	"alternate": [{"href": "https://ann.example/", "type": "text/html", "title": "Ann"}],
	"self": [{"href": "https://ann.example/rss", "title": "Ann"}]},
"items": [{
	"id": "42", "title": "\"One\"", "published": 1798761600, "updated": 1798761600, "permalinkUrl": "https://ann.example/1",
	"summary": "Short", "content": "Long", "language": "fr",
	"standardLinks": {
		"alternate": [{"href": "https://ann.example/1", "type": "text/html", "title": "\"One\""}],
		"enclosure": [{"href": "https://ann.example/1.ogg", "type": "audio/ogg", "length": 7}]},
	"categories": ["a", "b"], "actor": {"displayName": "Ann", "id": "ann@ann.example", "email": "ann@ann.example"},
	"geo": {"type": "point", "coordinates": [53.55, 9.99]},
	"source": {"id": "https://bob.example/rss", "title": "Bob", "standardLinks": {"self": [{"href": "https://bob.example/rss", "title": "Bob"}]}}
}]}`))
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want.String(), string(AppendSuperfeedrJSON(nil, &f, status))); diff != "" {
		t.Error(diff)
	}
}

func TestEntryAloneNamesItsFeed(t *testing.T) {
	f := normalise(rss("<item><title>One</title></item>"))
	var got struct {
		XMLName xml.Name `xml:"http://www.w3.org/2005/Atom entry"`
		Author  string   `xml:"author>name"`
		Source  string   `xml:"source>id"`
	}
	if err := xml.Unmarshal(AppendAtomEntry(nil, &f, f.Entries[0]), &got); err != nil {
		t.Fatal(err)
	}
	if got.Author != f.Title || got.Source != f.ID {
		t.Errorf("got %+v, want the author %q and the source %q", got, f.Title, f.ID)
	}
}

// repaired returns text with U+FFFD in place of each byte that is not UTF-8.
func repaired(text string) string { return string([]rune(text)) }

func FuzzSuperfeedrKeepsText(f *testing.F) {
	for _, body := range samples(f) {
		f.Add(body)
	}
	f.Add("\x00\x1f\"\\\n\xff\xc3\u2028</http>")
	f.Fuzz(func(t *testing.T, body string) {
		feed := normalise(body)
		status := Status{Feed: body, Message: body}
		var got struct {
			Status struct{ HTTP string }
			Items  []struct{ Summary, Content string }
		}
		text := AppendSuperfeedrJSON(nil, &feed, status)
		if err := json.Unmarshal(text, &got); err != nil {
			t.Fatalf("%v: %s", err, text)
		}
		if got.Status.HTTP != repaired(body) || len(got.Items) != len(feed.Entries) {
			t.Fatalf("the message or the number of items is wrong: %s", text)
		}
		for i, item := range got.Items {
			want := repaired(feed.Entries[i].Content)
			if item.Content != want {
				t.Fatalf("got the content %q, want %q", item.Content, want)
			}
			if feed.Entries[i].Summary == "" && item.Summary != want {
				t.Fatalf("got the summary %q, want %q", item.Summary, want)
			}
		}
		if err := xml.Unmarshal(AppendSuperfeedrAtom(nil, &feed, status), new(atomPart)); err != nil {
			t.Fatal(err)
		}
	})
}

func TestSuperfeedrJSONGroupsLinksByRelation(t *testing.T) {
	f := normalise(`<feed><logo>/logo</logo><entry><id>urn:1</id><title>One</title><link rel="replies" href="/a"/><link href="/1"/>
<link rel='x:"' href="/b"/><link href="/fr" hreflang="fr"/><link rel="replies" href="/c"/>
<media:thumbnail url="/1.jpg"/><itunes:duration>1:01</itunes:duration></entry></feed>`)
	type link struct{ Href, Language string }
	type item struct {
		Image         string
		Duration      int
		StandardLinks map[string][]link
	}
	var got struct {
		Image string
		Items []item
	}
	if err := json.Unmarshal(AppendSuperfeedrJSON(nil, &f, Status{}), &got); err != nil {
		t.Fatal(err)
	}
	const site = "https://ann.example"
	want := []item{{Image: site + "/1.jpg", Duration: 61, StandardLinks: map[string][]link{
		"alternate": {{Href: site + "/1"}, {Href: site + "/fr", Language: "fr"}},
		"replies":   {{Href: site + "/a"}, {Href: site + "/c"}},
		`x:"`:       {{Href: site + "/b"}},
	}}}
	if diff := cmp.Diff(want, got.Items); diff != "" {
		t.Error(diff)
	}
	if got.Image != site+"/logo" {
		t.Errorf("the feed's image is %q", got.Image)
	}
}
