package feed_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"rsscloud/discovery/feed"
)

const declaration = `<?xml version="1.0" encoding="UTF-8"?>`

func scan(text string) feed.Document { return feed.Scan([]byte(text), "") }

func rss(content string) string { return `<rss version="2.0"><channel>` + content + `</channel></rss>` }

func atom(content string) string {
	return `<feed xmlns="http://www.w3.org/2005/Atom">` + content + `</feed>`
}

func rdf(channel, items string) string {
	return `<rdf:RDF xmlns:rdf="r" xmlns:dc="d"><channel>` + channel + `</channel>` + items + `</rdf:RDF>`
}

func jsonFeed(items string) string {
	return `{"version":"https://jsonfeed.org/version/1.1","items":[` + items + `]}`
}

func rawEntries(d feed.Document) (entries [][]byte) {
	for _, e := range d.Entries {
		entries = append(entries, e.Raw)
	}
	return entries
}

func TestWhatCountsAsAChange(t *testing.T) {
	// Each document is scanned with 1 and with 2 in place of its @.
	for name, c := range map[string]struct {
		text    string
		changed bool
	}{
		"lastBuildDate":               {rss(`<lastBuildDate>@</lastBuildDate><item/>`), false},
		"pubDate after the items":     {rss(`<item/><pubDate><![CDATA[@]]></pubDate>`), false},
		"prefixed updated":            {rss(`<a10:updated>@</a10:updated>`), false},
		"timestamp in capitals":       {rss(`<LASTBUILDDATE>@</LASTBUILDDATE>`), false},
		"Atom's updated":              {atom(`<updated>@</updated><entry/>`), false},
		"dc:date":                     {rdf(`<dc:date>@</dc:date>`, `<item/>`), false},
		"timestamp after an open tag": {rss(`<atom:link href="x"><lastBuildDate>@</lastBuildDate><item/>`), false},
		"comments everywhere":         {`<!--@-->` + rss(`<!--@--><title>a<!--@--></title><item><!--@--></item>`) + `<!--@-->`, false},
		"item in a comment":           {rss(`<!-- <item>@</item> -->`), false},
		"item's pubDate":              {rss(`<item><pubDate>@</pubDate></item>`), true},
		"item's dc:date":              {rdf(``, `<item><dc:date>@</dc:date></item>`), true},
		"entry's updated":             {atom(`<entry><updated>@</updated></entry>`), true},
		"nested timestamp":            {rss(`<x:live><pubDate>@</pubDate></x:live>`), true},
		"one word of an item":         {rss(`<item><guid>a</guid><title>word@</title></item>`), true},
		"title":                       {rss(`<title>@</title>`), true},
		"comment in CDATA":            {rss(`<item><title><![CDATA[<!--@-->]]></title></item>`), true},
		"escaped comment":             {rss(`<item><title>&lt;!--@--&gt;</title></item>`), true},
		"unclosed comment":            {rss(`<!-- <item>@</item>`), true},
		"unclosed CDATA":              {rss(`<item><![CDATA[@</item>`), true},
		"unclosed timestamp":          {rss(`<pubDate>x<item><title>@</title><pubDate>y</pubDate></item>`), true},
		"timestamp around an item":    {rss(`<pubDate><item>@</item></pubDate>`), true},
		"cut off":                     {`<rss><channel><item><title>@`, true},
		"text after the root":         {rss(``) + `@`, true},
		"comment in a page":           {`<html><!--@--></html>`, true},
		"timestamp in other XML":      {`<status><updated>@</updated></status>`, true},
		"JSON Feed":                   {jsonFeed(`{"id":"a","title":"@"}`), true},
	} {
		one := scan(strings.ReplaceAll(c.text, "@", "1"))
		two := scan(strings.ReplaceAll(c.text, "@", "2"))
		if got := one.Digest != two.Digest; got != c.changed {
			t.Errorf("%s: changed = %t, want %t", name, got, c.changed)
		}
	}
}

func TestCacheFooterIsNotAChange(t *testing.T) {
	if scan(rss("")).Digest != scan(rss("")+"\n<!-- served from the cache -->\n").Digest {
		t.Error("the digests differ")
	}
}

func TestWrongCharsetHidesNoEdit(t *testing.T) {
	digest := func(content string) feed.Digest {
		return feed.Scan([]byte(rss(content)), "text/xml; charset=Shift_JIS").Digest
	}
	before := digest("<pubDate>1</pubDate><item>\xfd</item>")
	if before == digest("<pubDate>1</pubDate><item>\xfe</item>") {
		t.Error("an edit to an undecodable byte does not count as a change")
	}
	if before != digest("<pubDate>2</pubDate><item>\xfd</item>") {
		t.Error("a new timestamp counts as a change")
	}
}

func TestWhatIsNotAFeed(t *testing.T) {
	for _, text := range []string{
		"", " \n", "words", "Start with a <feed> element.", "\x00\x01\xff<",
		`<!DOCTYPE html><html><body>` + rss("") + `</body></html>`,
		`<pre>` + rss("") + `</pre>`,
		`<?xml version="1.0"?><opml version="2.0"><head/></opml>`,
		`<rdf:RDF xmlns:rdf="r"><foaf:Person/></rdf:RDF>`,
		`{"version":"1","see":"jsonfeed.org","items":[{"id":"a"}]}`,
		`{"sample":"<rss version='2.0'></rss>"}`, `["<rss version='2.0'></rss>"]`,
	} {
		d := scan(text)
		body, _ := d.WithEntries(nil)
		if d.Kind != feed.None || d.Entries != nil || body != nil {
			t.Errorf("%q: kind %d, %d entries, With gives %q", text, d.Kind, len(d.Entries), body)
		}
		if d.Digest == scan(text+" ").Digest {
			t.Errorf("%q: an added byte does not count as a change", text)
		}
	}
}

func TestEntryBoundaries(t *testing.T) {
	for name, c := range map[string]struct{ text, want string }{
		"end tag in CDATA":     {rss(`<item><![CDATA[</item>]]></item>`), `<item><![CDATA[</item>]]></item>`},
		"end tag in a comment": {rss(`<item><!--</item>--></item>`), `<item><!--</item>--></item>`},
		"> in an attribute":    {rss(`<item a="/>">1</item>`), `<item a="/>">1</item>`},
		"nested item":          {rss(`<item><l><item>1</item></l></item>`), `<item><l><item>1</item></l></item>`},
		"extension's item":     {rss(`<x:item/><x:list><item/></x:list>`), ``},
		"beside the channel":   {`<rss><channel></channel><item>1</item></rss>`, `<item>1</item>`},
		"unescaped HTML":       {rss(`<item><d>a<br>b < c</p></d></item><item/>`), `<item><d>a<br>b < c</p></d></item>|<item/>`},
		"missing end tags":     {rss(`<item>1<item>2</item><item>3`), `<item>1|<item>2</item>|<item>3`},
		"warning in between":   {rss(`<item/><br><b>Notice</b><item/>`), `<item/>|<item/>`},
		"cut off":              {`<rss><channel><item>1</item><item>2`, `<item>1</item>`},
		"JSON":                 {jsonFeed("{\"id\":1} ,\n 7, null, {\"a\":\"}\"}"), `{"id":1}|{"a":"}"}`},
		"JSON cut off":         {strings.TrimSuffix(jsonFeed(`{"id":1},{"id`), "]}"), `{"id":1}`},
	} {
		if got := bytes.Join(rawEntries(scan(c.text)), []byte("|")); string(got) != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestEntryIsKnownByItsGuidIDOrLink(t *testing.T) {
	want := scan(rss(`<item><guid>u?a&amp;copy=1</guid></item>`)).Entries[0].ID
	for _, text := range []string{
		rss(`<item><link>other</link><guid isPermaLink="false"> u?a&#038;copy=1 </guid></item>`),
		rss(`<item><guid><![CDATA[u?a&copy=1]]></guid></item>`),
		rss(`<item><podcast:guid>other</podcast:guid><guid/><link>u?a&copy=1</link></item>`),
		atom(`<entry><source><id>other</id></source><id>u?a&amp;copy=1</id></entry>`),
		atom(`<entry><link rel="edit" href="other"/><link href="u?a&amp;copy=1"/></entry>`),
		jsonFeed(`{"url":"other","id":"u?a\u0026copy=1"}`),
		jsonFeed(`{"id":null,"url":"u?a&copy=1"}`),
	} {
		if got := scan(text).Entries[0].ID; got != want {
			t.Errorf("%s: ID %x, want %x", text, got, want)
		}
	}
}

func TestEntriesWithoutAUniqueGuidAreKnownByTheirText(t *testing.T) {
	for _, guid := range []string{"", "<guid>same</guid>"} {
		ids := map[uint64]bool{}
		for _, count := range []int{10, 11} {
			items := ""
			for n := range count {
				items = fmt.Sprintf("<item>%s<title>%d</title></item>", guid, n) + items
			}
			for _, e := range scan(rss(items)).Entries {
				ids[e.ID] = true
				if e.ID != e.Digest {
					t.Errorf("%s: ID is not Digest", e.Raw)
				}
			}
			if len(ids) != count {
				t.Errorf("guid %q: %d IDs for %d items", guid, len(ids), count)
			}
		}
	}
}

func TestEntriesPastTheLimitAreComparedAndKept(t *testing.T) {
	items := strings.Repeat("<item/>", feed.MaxEntries)
	d := scan(rss(items + "<item>1</item>"))
	if len(d.Entries) != feed.MaxEntries {
		t.Errorf("got %d entries, want %d", len(d.Entries), feed.MaxEntries)
	}
	if d.Digest == scan(rss(items+"<item>2</item>")).Digest {
		t.Error("an edit to the last entry does not count as a change")
	}
	if body, _ := d.WithEntries(nil); string(body) != declaration+rss("<item>1</item>") {
		t.Errorf("With gives %.200s", body)
	}
}

func TestUTF8IsNotCopied(t *testing.T) {
	body := blog(20)
	raw := feed.Scan(body, "text/xml; charset=utf-8").Entries[0].Raw
	if &raw[0] != &body[bytes.Index(body, []byte("<item>"))] {
		t.Error("Raw is a copy")
	}
	if cap(raw) != len(raw) {
		t.Error("appending to Raw would change the body")
	}
}

func TestWith(t *testing.T) {
	const prolog = `<?xml-stylesheet href="a.xsl"?><!DOCTYPE rss [<!-- it's --><!ENTITY e "<b>]></b>">]>`
	contentTypes := map[feed.Kind]string{
		feed.RSS:  "application/rss+xml; charset=utf-8",
		feed.Atom: "application/atom+xml; charset=utf-8",
	}
	// The @ marks where the new entries should be.
	for name, c := range map[string]struct{ text, want string }{
		"elements all around": {rss(`<a/><item/> <item/><b/><item/><c/>`), rss(`<a/>@<b/><c/>`)},
		"no items":            {rss(`<a/>`), rss(`<a/>@`)},
		"no entries":          {atom(`<id>a</id>`), atom(`<id>a</id>@`)},
		"RSS 1.0, no items":   {rdf(`<a/>`, ``), rdf(`<a/>`, `@`)},
		"empty channel":       {`<rss><channel /></rss>`, `<rss><channel >@</channel></rss>`},
		"empty root":          {`<a:feed xmlns:a="n"/>`, `<a:feed xmlns:a="n">@</a:feed>`},
		"prolog":              {`<?xml version="1.0"?>` + prolog + rss(`<item/>`), prolog + rss(`@`)},
		"stray output":        {"<b>Warning</b>: x\n" + declaration + rss(`<item/>`) + "Notice", rss(`@`)},
		"Latin-1":             {`<?xml version="1.0" encoding="ISO-8859-1"?>` + rss("<a>\xe9</a>"), rss(`<a>é</a>@`)},
		"invalid UTF-8":       {rss("<a>\xe9</a>"), rss("<a>\uFFFD</a>@")},
	} {
		d := scan(c.text)
		for _, entries := range [][][]byte{nil, {[]byte("<one/>"), []byte("<two/>")}} {
			want := declaration + strings.Replace(c.want, "@", string(bytes.Join(entries, nil)), 1)
			body, contentType := d.WithEntries(entries)
			if string(body) != want || contentType != contentTypes[d.Kind] {
				t.Errorf("%s: got %s as %s, want %s", name, body, contentType, want)
			}
		}
	}
}
