package feed_test

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"rsscloud/discovery/feed"
)

func wellFormed(body []byte) bool {
	dec := xml.NewDecoder(bytes.NewReader(body))
	for {
		if _, err := dec.Token(); err != nil {
			return errors.Is(err, io.EOF)
		}
	}
}

// A randomFeed is a well-formed feed with marks where a test can vary it: ¶ where a comment may go, † for the value of
// a feed-level timestamp, and § in text whose every edit must count as a change.
type randomFeed struct {
	text           string
	withoutEntries string
	entries        []string
}

func pick(r *rand.Rand, choices ...string) string { return choices[r.IntN(len(choices))] }

func newRandomFeed(r *rand.Rand) randomFeed {
	wrap := rss
	entryName := "item"
	if r.IntN(2) == 0 {
		wrap = atom
		entryName = "entry"
	}
	f := randomFeed{text: "<x>§</x>", withoutEntries: "<x>§</x>"}
	for n := range r.IntN(8) {
		extension := "<x:y>" + randomContent(r, entryName, 0) + "</x:y>"
		part := pick(r, extension, "<updated>†¶</updated>", "<lastBuildDate>†</lastBuildDate>", "¶")
		if r.IntN(2) == 0 {
			part = fmt.Sprintf("<%s><id>%d</id>%s</%[1]s>", entryName, n, randomContent(r, entryName, 0))
			f.entries = append(f.entries, part)
		} else {
			f.withoutEntries += part
		}
		f.text += part
	}
	f.text = "¶" + wrap(f.text)
	f.withoutEntries = "¶" + wrap(f.withoutEntries)
	return f
}

// randomContent returns nested content that is easy to mistake for the end of an entry or for a feed-level element.
func randomContent(r *rand.Rand, entryName string, depth int) string {
	var b strings.Builder
	for range r.IntN(4) {
		b.WriteString(pick(r,
			"¶",
			"é§ > &lt;",
			"<![CDATA[</"+entryName+"><!--§-->]]>",
			"<?pi </"+entryName+">§?>",
			`<br a='§"/>'/>`,
			strings.Repeat("long ", 300),
		))
		name := pick(r, entryName, "pubDate", "updated", "title", "link", "channel")
		if depth < 3 {
			b.WriteString("<" + name + ">§" + randomContent(r, entryName, depth+1) + "</" + name + " >")
		}
	}
	return b.String()
}

// forRandomFeeds calls check with 200 feeds, which are the same in every run, and fails the test at its first error.
func forRandomFeeds(t *testing.T, check func(*rand.Rand, randomFeed) error) {
	t.Helper()
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 0))
		f := newRandomFeed(r)
		if err := check(r, f); err != nil {
			t.Fatalf("seed %d: %v: %s", seed, err, f.text)
		}
	}
}

// uncommented returns the text of a randomFeed with nothing in the places for comments.
func uncommented(text string) string { return strings.ReplaceAll(text, "¶", "") }

func TestCommentsAndTimestampsNeverCount(t *testing.T) {
	vary := strings.NewReplacer("¶", "<!-- <item> ]]> -->", "†", "now")
	sameEntry := func(a, b feed.Entry) bool { return a.ID == b.ID && a.Digest == b.Digest }
	forRandomFeeds(t, func(_ *rand.Rand, f randomFeed) error {
		before := scan(uncommented(f.text))
		after := scan(vary.Replace(f.text))
		if before.Digest != after.Digest {
			return errors.New("the digest has changed")
		}
		if !slices.EqualFunc(before.Entries, after.Entries, sameEntry) {
			return errors.New("the entries have changed")
		}
		return nil
	})
}

func TestEveryEditAndRemovalCounts(t *testing.T) {
	forRandomFeeds(t, func(r *rand.Rand, f randomFeed) error {
		before := scan(uncommented(f.text)).Digest
		parts := strings.SplitAfter(uncommented(f.text), "§")
		parts[r.IntN(len(parts)-1)] += "!"
		if before == scan(strings.Join(parts, "")).Digest {
			return errors.New("an edit does not count as a change")
		}
		for i, entry := range f.entries {
			removed := strings.Replace(f.text, entry, "", 1)
			if before == scan(uncommented(removed)).Digest {
				return fmt.Errorf("removing entry %d does not count as a change", i)
			}
		}
		return nil
	})
}

func TestWithReplacesOnlyTheEntries(t *testing.T) {
	sameText := func(got []byte, want string) bool { return string(got) == uncommented(want) }
	forRandomFeeds(t, func(r *rand.Rand, f randomFeed) error {
		d := scan(uncommented(f.text))
		if !slices.EqualFunc(rawEntries(d), f.entries, sameText) {
			return errors.New("the scan finds other entries")
		}
		if empty, _ := d.WithEntries(nil); string(empty) != declaration+uncommented(f.withoutEntries) {
			return fmt.Errorf("with no entries it is %s", empty)
		}
		some := slices.DeleteFunc(rawEntries(d), func([]byte) bool { return r.IntN(2) == 0 })
		body, contentType := d.WithEntries(some)
		if !wellFormed(body) {
			return errors.New("with some of its entries it is malformed")
		}
		if !slices.EqualFunc(rawEntries(feed.Scan(body, contentType)), some, bytes.Equal) {
			return errors.New("it does not hold exactly the given entries")
		}
		return nil
	})
}

func FuzzScan(f *testing.F) {
	for file := range samples() {
		f.Add([]byte(sample(f, file)), "")
	}
	for _, text := range []string{`<feed/>`, `<rss><channel/></rss>`, `<!DOCTYPE a [<!--'-->]><rss><item><!--a--><item><![CDATA[`} {
		f.Add([]byte(text), "text/xml; charset=latin1")
	}
	f.Fuzz(func(t *testing.T, body []byte, contentType string) {
		original := bytes.Clone(body)
		d := feed.Scan(body, contentType)
		d.Tags()
		if !utf8.ValidString(d.Title + d.Site + d.Self) {
			t.Error("the title or a link is not UTF-8")
		}
		mustBeWellFormed := contentType == "" && surelyWellFormed(body)
		for _, entries := range [][][]byte{nil, rawEntries(d)} {
			got, _ := d.WithEntries(entries)
			if got == nil {
				continue
			}
			if !utf8.Valid(got) {
				t.Errorf("With gives invalid UTF-8: %q", got)
			}
			if mustBeWellFormed && !wellFormed(got) {
				t.Errorf("With gives malformed XML: %q", got)
			}
		}
		if !bytes.Equal(body, original) {
			t.Error("the body was changed")
		}
	})
}

// surelyWellFormed is a stricter wellFormed. It also rejects two things that encoding/xml accepts even when they are
// malformed: any directive, and a "]]" that markup separates from a ">".
func surelyWellFormed(body []byte) bool {
	count := func(s string) int { return bytes.Count(body, []byte(s)) }
	hasDirective := count("<!") != count("<!--")+count("<![CDATA[")
	return wellFormed(body) && !hasDirective && count("]<") == 0
}
