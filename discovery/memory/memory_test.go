package memory

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"rsscloud/discovery/entry"
	"rsscloud/discovery/feed"
)

// A stored is a Memory that is saved and loaded again between copies, as a check does.
type stored struct {
	pages   [][]byte
	now     time.Time
	written int  // pages, by the last copy
	pinged  bool // the copies are fat pings
}

func newStored() *stored { return &stored{now: time.Date(2027, 1, 2, 9, 0, 0, 0, time.UTC)} }

// take shows the memory an RSS feed with these items, a minute after the last.
func (s *stored) take(items ...string) []News {
	s.now = s.now.Add(time.Minute)
	doc := feed.Scan([]byte("<rss><channel><link>https://blog.example/</link><item>"+strings.Join(items, "</item><item>")+"</item></channel></rss>"), "")
	reader := func() *entry.Reader {
		return entry.NewReader(entry.Head{URL: "https://blog.example/rss.xml", Kind: doc.Kind, Shell: entry.Shell(doc)}, s.now)
	}
	m := Load(s.pages)
	news := m.Update(Copy{Entries: doc.Entries, Reader: reader, At: s.now, Partial: s.pinged, Current: s.pinged})
	changes := m.Changes(false)
	if changes.Count > 0 {
		s.pages = s.pages[:changes.Count]
	}
	for _, page := range changes.Pages {
		if page.Number == len(s.pages) {
			s.pages = append(s.pages, nil)
		}
		s.pages[page.Number] = page.Bytes
	}
	s.written = len(changes.Pages)
	return news
}

// item spells out an item that is given as "guid=1 title=A date=3", where a date is a day of March.
func item(short string) string {
	var xml strings.Builder
	for field := range strings.FieldsSeq(short) {
		name, value, _ := strings.Cut(field, "=")
		switch name {
		case "date":
			fmt.Fprintf(&xml, "<pubDate>%s Mar 2026 10:00:00 GMT</pubDate>", value)
		case "text":
			fmt.Fprintf(&xml, "<description>%s</description>", value)
		case "file":
			fmt.Fprintf(&xml, `<enclosure url="https://%s"/>`, value)
		default:
			fmt.Fprintf(&xml, "<%s>%s</%[1]s>", name, value)
		}
	}
	return xml.String()
}

func TestWhichEntriesAreNews(t *testing.T) {
	// Each copy is its items between commas, then "->" and its news: + for new or ~ for edited, with the item's position.
	for name, copies := range map[string][]string{
		"a post, an edit and a removal": {"guid=1 title=A", "guid=2 title=B, guid=1 title=A -> +0", "guid=2 title=B, guid=1 title=Aa -> ~1", "guid=2 title=B ->"},
		"an entry comes back":           {"guid=1 title=A, guid=2 title=B", "guid=2 title=B ->", "guid=1 title=A, guid=2 title=B ->"},
		"the same item twice":           {"guid=1 title=A", "guid=2 title=B, guid=2 title=B, guid=1 title=A -> +0"},
		"an older copy":                 {"guid=1 title=A", "guid=1 title=Aa -> ~0", "guid=1 title=A ->", "guid=1 title=Aa ->"},
		"an edit is really undone":      {"guid=1 title=A", "guid=1 title=Aa -> ~0", "guid=2 title=B, guid=1 title=A -> +0 ~1"},
		"an older copy by its date": {
			"guid=1 title=Aa atom:updated=2026-03-02", "guid=1 title=A atom:updated=2026-03-01 ->", "guid=1 title=Aaa atom:updated=2026-03-03 -> ~0",
		},
		"a link is corrected": {"guid=1 title=A link=/a", "guid=1 title=A link=/b -> ~0"},
		"an older copy with a later date": {
			"guid=1 title=A date=1, guid=2 date=1", "guid=1 title=Aa date=2, guid=2 date=2 -> ~0", "guid=1 title=A date=3, guid=2 date=3 ->",
		},
		"a status changes back": {
			"guid=1 title=Open date=1", "guid=1 title=Closed date=2 -> ~0", "guid=1 title=Open date=3 -> ~0", "guid=1 title=Closed date=2 ->",
		},

		"dates move":                            {"guid=1 title=A date=1", "guid=1 title=A date=2 ->"},
		"dates move, with only a title":         {"title=A date=1, title=B date=1", "title=C date=2, title=A date=2, title=B date=2 -> +0"},
		"the same text, updated on another day": {"title=A, title=Done atom:updated=2026-03-01", "title=Done atom:updated=2026-03-02, title=A -> +0"},
		"a site moves with its comments":        {"guid=http://b.example/1 title=A comments=http://b.example/1/c", "guid=http://c.example/1 title=A comments=http://c.example/1/c ->"},
		"the same text on another day":          {"title=A date=2, title=Done date=1", "title=Done date=3, title=A date=2 -> +0"},
		"guids go to https":                     {"guid=http://b.example/1 title=A", "guid=https://b.example/1 title=A ->"},
		"guids go to another host":              {"guid=http://b.example/1 title=A", "guid=http://c.example/2 title=B, guid=http://c.example/1 title=A -> +0"},
		"the same path on another host":         {"guid=http://b.example/1 title=A", "guid=http://c.example/1 title=B -> +0"},
		"all guids are replaced":                {"guid=1 title=A date=1, guid=2 title=B date=2", "guid=x title=A date=1, guid=y title=B date=2 ->"},
		"new guids with the same titles":        {"guid=1 title=A, guid=2 title=B", "guid=3 title=A, guid=4 title=B -> +0 +1"},
		"a new guid with the same content":      {"guid=2 title=B, guid=1 title=A text=a", "guid=3 title=A text=a, guid=2 title=B -> +0"},
		"a known session id":                    {"link=/1;jsessionid=x title=A", "link=/1;jsessionid=y title=A ->"},
		"an unknown session id": {
			"link=/1?s=x title=A, link=/2?s=x title=B", "link=/3?s=y title=C, link=/1?s=y title=A, link=/2?s=y title=B -> +0",
			"link=/3?s=z title=C, link=/1?s=z title=A text=more, link=/2?s=z title=B -> ~1",
		},
		"a session id in the path": {"link=/x/1 title=A date=1, link=/x/2 title=B date=2", "link=/y/1 title=A date=1, link=/y/2 title=B date=2 ->"},
		"ids in the query":         {"link=/?p=2 title=A, link=/?p=1 title=A", "link=/?p=3 title=A, link=/?p=2 title=A -> +0"},
		"new issues of two bulletins": {
			"guid=1 link=/a title=A text=t date=1, guid=2 link=/b title=B text=t date=1",
			"guid=3 link=/a title=A text=t date=2, guid=4 link=/b title=B text=t date=2 -> +0 +1",
		},
		"new issues that are dated only by updated": {
			"guid=1 title=A text=t atom:updated=2026-03-01, guid=2 title=B text=t atom:updated=2026-03-01",
			"guid=3 title=A text=t atom:updated=2026-03-02, guid=4 title=B text=t atom:updated=2026-03-02 -> +0 +1",
		},
		"a busy feed repeats two old texts": {
			"link=/ad?n=1 title=A text=a date=1, link=/ad?n=2 title=B text=b date=1", "link=/ad?n=3 title=C text=c date=2 -> +0",
			"link=/ad?n=4 title=A text=a date=3, link=/ad?n=5 title=B text=b date=3 -> +0 +1",
		},
		"a busy feed repeats two old titles": {"title=A date=1, title=B date=1", "title=C date=2 -> +0", "title=A date=3, title=B date=3 -> +0 +1"},
		"a session id and moving dates": {
			"link=/1?s=x title=A text=a date=1, link=/2?s=x title=B text=b date=1", "link=/1?s=y title=A text=a date=2, link=/2?s=y title=B text=b date=2 ->",
		},
		"new guids and files with the same texts": {
			"guid=1 title=A text=t file=a.example/1, guid=2 title=B text=t file=a.example/2",
			"guid=3 title=A text=t file=a.example/3, guid=4 title=B text=t file=a.example/4 -> +0 +1",
		},

		"tokens in enclosures": {
			"guid=1 file=a.example/1.mp3?t=1, guid=2 file=a.example/2.mp3?t=1", "guid=1 file=a.example/1.mp3?t=2, guid=2 file=a.example/2.mp3?t=2 -> ~0 ~1",
			"guid=3 file=a.example/3.mp3?t=3, guid=1 file=a.example/1.mp3?t=3 -> +0", "guid=3 file=a.example/3.mp3?t=4, guid=1 file=a.example/fixed.mp3?t=4 -> ~1",
		},
		"a token in the only enclosure": {"guid=1 file=a.example/1/a.mp3", "guid=1 file=a.example/2/a.mp3 -> ~0", "guid=1 file=a.example/3/a.mp3 ->"},
		"tokens in files' names": {
			"guid=1 file=a.example/1x, guid=2 file=a.example/2x", "guid=1 file=a.example/1y, guid=2 file=a.example/2y -> ~0 ~1",
			"guid=1 file=a.example/1z, guid=2 file=a.example/2z ->",
		},
		"two moves to another host": {"guid=1 file=a.example/1", "guid=1 file=b.example/1 -> ~0", "guid=1 file=c.example/1 -> ~0"},

		"one guid for all":                       {"guid=1 title=A", "guid=1 title=B, guid=1 title=A -> +0", "guid=1 title=C, guid=1 title=B -> +0"},
		"a guid is used again":                   {"guid=1 title=A text=a date=1", "guid=1 title=B text=b date=2 -> +0"},
		"one link for all":                       {"link=/a title=A", "link=/a title=B -> +0", "link=/a title=C, link=/a title=B -> +0"},
		"one title for all":                      {"title=A text=b, title=A text=a", "title=A text=c, title=A text=b -> +0"},
		"a word is corrected, with only a title": {"title=B text=b, title=A text=a", "title=B text=b, title=A text=aa -> ~1", "title=Bb text=b, title=A text=aa -> ~0"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStored()
			ids := map[string]bool{}
			for i, step := range copies {
				shorts, want, _ := strings.Cut(step, "->")
				var items, got []string
				for short := range strings.SplitSeq(shorts, ",") {
					items = append(items, item(short))
				}
				for _, n := range s.take(items...) {
					if isKnown := ids[n.Label.ID]; isKnown != (n.Label.Change == entry.Edited) {
						t.Errorf("copy %d: an entry that is %s has the id %q", i, n.Label.Change, n.Label.ID)
					}
					ids[n.Label.ID] = true
					got = append(got, fmt.Sprint(map[entry.Change]string{entry.New: "+", entry.Edited: "~"}[n.Label.Change], n.Index))
				}
				if i > 0 && !slices.Equal(got, strings.Fields(want)) {
					t.Errorf("copy %d gave %q, want %q", i, got, want)
				}
			}
		})
	}
}

func TestOnlyWhatAReaderSeesIsAnEdit(t *testing.T) {
	const before = `<p class="a">One &amp; two, <img id="i1" src="https://b.example/a.png" alt="A"/></p>`
	for after, isEdit := range map[string]bool{
		"<p class=\"b\">\r\n  One &#38; two,\n  <img id=\"i2\" src=\"https://b.example/a.png\" alt=\"A\" />\n</p><!-- 0.2 s -->": false,
		strings.Replace(before, "a.png", "a.png?utm_source=rss", 1):                                                              false,
		strings.Replace(before, "two,", "two.", 1):                                                                               true,
		strings.Replace(before, "One &amp;", "One&amp;", 1):                                                                      true,
		strings.Replace(before, `alt="A"`, `alt="B"`, 1):                                                                         true,
		strings.Replace(before, "a.png", "b.png", 1):                                                                             true,
		before + " 1 < 2": true,
	} {
		s := newStored()
		s.take("<guid>1</guid><description><![CDATA[" + before + "]]></description>")
		news := s.take("<guid>1</guid><description><![CDATA[" + after + "]]></description>")
		if got := len(news) == 1; got != isEdit {
			t.Errorf("is %q an edit? Got %t", after, got)
		}
	}
}

func TestAnEarlierRevisionCountsOnceNoCacheCanHoldIt(t *testing.T) {
	s := newStored()
	s.take(item("guid=1 title=A"))
	s.take(item("guid=1 title=Aa"))
	s.now = s.now.Add(cacheLife)
	if news := s.take(item("guid=1 title=A")); len(news) != 1 {
		t.Errorf("got %d edits, want 1", len(news))
	}
}

func TestAFatPingThatRepeatsOldTextsIsNew(t *testing.T) {
	s := newStored()
	s.pinged = true
	s.take(item("title=A date=1"), item("title=B date=1"))
	if news := s.take(item("title=A date=2"), item("title=B date=2")); len(news) != 2 {
		t.Errorf("got %d entries, want 2", len(news))
	}
}

func numbered(first, count int) (items []string) {
	for i := range count {
		items = append(items, fmt.Sprintf("<guid>%d</guid>", first+i))
	}
	return items
}

func TestEntriesAreRememberedForTheirLifeAndNoLonger(t *testing.T) {
	for absence, want := range map[time.Duration]int{Life - time.Hour: 0, Life + lifeSlack: 1} {
		s := newStored()
		s.take(numbered(1, 2)...)
		s.now = s.now.Add(1000 * 24 * time.Hour) // An entry that stays in the feed is never forgotten.
		s.take(numbered(2, 1)...)
		s.now = s.now.Add(absence)
		s.take(numbered(2, 2)...)
		if got := len(s.take(numbered(1, 3)...)); got != want {
			t.Errorf("after %v away, %d entries are new, want %d", absence, got, want)
		}
	}
}

func TestTheOldestAreForgottenPastTheBound(t *testing.T) {
	const window = 1000
	s := newStored()
	for first := 0; first < 2*MaxDeparted; first += window {
		s.take(numbered(first, window)...)
	}
	if got := len(Load(s.pages).records); got >= window+MaxDeparted+departedSlack {
		t.Errorf("%d entries are remembered", got)
	}
	if news := s.take(numbered(MaxDeparted-window, window)...); len(news) != 0 {
		t.Errorf("%d entries within the bound were forgotten", len(news))
	}
}

func TestANewEntryInALargeFeedWritesFewPages(t *testing.T) {
	s := newStored()
	s.take(numbered(0, 20*recordsPerPage+1)...)
	s.take(numbered(-1, 20*recordsPerPage+1)...)
	if s.written != 2 {
		t.Errorf("%d pages were written, want that of the entry that left and that of the new one", s.written)
	}
}

func FuzzPagesLoadAsTheyWereSaved(f *testing.F) {
	s := newStored()
	s.take(item("guid=1 title=A date=1 link=/a text=a"), item("title=B"))
	f.Add(s.pages[0])
	f.Fuzz(func(t *testing.T, page []byte) {
		m := Load([][]byte{page})
		var pages [][]byte
		for _, p := range m.Changes(true).Pages {
			pages = append(pages, p.Bytes)
		}
		if diff := cmp.Diff(m.records, Load(pages).records, cmp.AllowUnexported(record{}, traits{})); diff != "" {
			t.Error(diff)
		}
	})
}
