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
	for dec := xml.NewDecoder(bytes.NewReader(body)); ; {
		if _, err := dec.Token(); err != nil {
			return errors.Is(err, io.EOF)
		}
	}
}

// A model is a random well-formed feed, with marks where it can be varied: ¶ for a comment, † for a feed-level
// timestamp's value, and § for text that matters.
type model struct {
	text, frame string // frame lacks the entries
	entries     []string
}

func newModel(r *rand.Rand) model {
	pick := func(from ...string) string { return from[r.IntN(len(from))] }
	wrap, entry := rss, "item"
	if r.IntN(2) == 0 {
		wrap, entry = atom, "entry"
	}
	var content func(depth int) string
	content = func(depth int) string {
		var b strings.Builder
		for range r.IntN(4) {
			b.WriteString(pick("¶", "é§ > &lt;", "<![CDATA[</"+entry+"><!--§-->]]>", "<?pi </"+entry+">§?>", `<br a='§"/>'/>`, strings.Repeat("long ", 300)))
			if name := pick(entry, "pubDate", "updated", "title", "link", "channel"); depth < 3 {
				b.WriteString("<" + name + ">§" + content(depth+1) + "</" + name + " >")
			}
		}
		return b.String()
	}
	m := model{text: "<x>§</x>", frame: "<x>§</x>"}
	for n := range r.IntN(8) {
		part := pick("<x:y>"+content(0)+"</x:y>", "<updated>†¶</updated>", "<lastBuildDate>†</lastBuildDate>", "¶")
		if r.IntN(2) == 0 {
			part = fmt.Sprintf("<%s><id>%d</id>%s</%[1]s>", entry, n, content(0))
			m.entries = append(m.entries, part)
		} else {
			m.frame += part
		}
		m.text += part
	}
	m.text, m.frame = "¶"+wrap(m.text), "¶"+wrap(m.frame)
	return m
}

func forModels(t *testing.T, check func(*rand.Rand, model) bool) {
	t.Helper()
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 0))
		if m := newModel(r); !check(r, m) {
			t.Fatalf("seed %d: %s", seed, m.text)
		}
	}
}

func plain(text string) string { return strings.ReplaceAll(text, "¶", "") }

func TestCommentsAndTimestampsNeverCount(t *testing.T) {
	forModels(t, func(_ *rand.Rand, m model) bool {
		a, b := scan(plain(m.text)), scan(strings.NewReplacer("¶", "<!-- <item> ]]> -->", "†", "now").Replace(m.text))
		return a.Digest == b.Digest &&
			slices.EqualFunc(a.Entries, b.Entries, func(a, b feed.Entry) bool { return a.ID == b.ID && a.Digest == b.Digest })
	})
}

func TestEveryEditAndRemovalCounts(t *testing.T) {
	forModels(t, func(r *rand.Rand, m model) bool {
		parts := strings.SplitAfter(plain(m.text), "§")
		parts[r.IntN(len(parts)-1)] += "!"
		before := scan(plain(m.text)).Digest
		return before != scan(strings.Join(parts, "")).Digest && !slices.ContainsFunc(m.entries, func(e string) bool {
			return before == scan(plain(strings.Replace(m.text, e, "", 1))).Digest
		})
	})
}

func TestWithKeepsTheFrameAndHoldsJustTheGivenEntries(t *testing.T) {
	forModels(t, func(r *rand.Rand, m model) bool {
		d := scan(plain(m.text))
		some := slices.DeleteFunc(raws(d), func([]byte) bool { return r.IntN(2) == 0 })
		frame, _ := d.With(nil)
		body, contentType := d.With(some)
		return slices.EqualFunc(raws(d), m.entries, func(got []byte, want string) bool { return string(got) == plain(want) }) &&
			string(frame) == declaration+plain(m.frame) &&
			wellFormed(body) && slices.EqualFunc(raws(feed.Scan(body, contentType)), some, bytes.Equal)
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
		for _, entries := range [][][]byte{nil, raws(d)} {
			got, _ := d.With(entries)
			if got != nil && (!utf8.Valid(got) || contentType == "" && plainXML(body) && !wellFormed(got)) {
				t.Errorf("With gives %q", got)
			}
		}
		if !bytes.Equal(body, original) {
			t.Error("the body was changed")
		}
	})
}

// plainXML leaves out what encoding/xml accepts though it is not well-formed: any directive, and "]]" split from ">".
func plainXML(body []byte) bool {
	return wellFormed(body) && !bytes.Contains(body, []byte("]<")) &&
		bytes.Count(body, []byte("<!")) == bytes.Count(body, []byte("<!--"))+bytes.Count(body, []byte("<![CDATA["))
}
