package entries

// The tests of which entries are new, for new entries that look like old ones.

import (
	"fmt"
	"testing"
	"time"
)

// lookalikes each make all posts the same in some way.
var lookalikes = []variant{
	{"one guid", func(p *post) { p.guid = "the-guid" }},
	{"one guid and no link", func(p *post) { p.guid, p.link = "the-guid", "" }},
	{"one guid and one link", func(p *post) { p.guid, p.link = "the-guid", "http://blog.example/" }},
	{"one link", func(p *post) { p.link = "http://blog.example/" }},
	{"one link and no guid", func(p *post) { p.guid, p.link = "", "http://blog.example/" }},
	{"one title", func(p *post) { p.title = "News" }},
	{"one title and no guid", func(p *post) { p.guid, p.title = "", "News" }},
	{"one title and no guid or link", func(p *post) { p.guid, p.title, p.link = "", "News", "" }},
	{"one text and no guid", func(p *post) { p.guid, p.text = "", "Read more at our site." }},
	{"no title", func(p *post) { p.title = "" }},
	{"only a text", func(p *post) { *p = post{text: p.text} }},
	{"only a title", func(p *post) { *p = post{title: p.title} }},
	{"one title and text", func(p *post) { p.title, p.text = "Fog", "No ferries today." }},
	{"one title and text and no guid", func(p *post) { p.guid, p.title, p.text = "", "Fog", "No ferries today." }},
	{"only guids and dates differ", func(p *post) { p.title, p.text, p.link = "Fog", "No ferries today.", "http://blog.example/" }},
	{"only guids differ", func(p *post) { *p = post{guid: p.guid, title: "Fog", text: "No ferries today."} }},
	{"only links differ", func(p *post) { *p = post{link: p.link, title: "Fog", text: "No ferries today."} }},
	{"only the links' queries differ", func(p *post) { *p = post{link: p.guid, title: "Fog", text: "No ferries today."} }},
}

func TestEntriesThatLookAlikeAreEachNew(t *testing.T) {
	inEachVariant(t, lookalikes, func(t *testing.T, f format, posts func(int, int) []post) {
		s := start(t, f, posts(3, 1)...)
		s.publish(posts(6, 1)...)
		s.want(fresh(posts(6, 4)...))

		// The window slides, so each new entry takes the place of an old one.
		for n := 7; n < 10; n++ {
			s.publish(posts(n, n-5)...)
			s.want(fresh(posts(n, n)...))
		}
		s.publish(with(posts(9, 1), func(p *post) { p.views++ })...)
		s.wantNothing()
	})
}

func TestEachReplacementOfAFeedsOnlyEntryIsNew(t *testing.T) {
	inEachVariant(t, []variant{
		{"one link", func(p *post) { p.link = "http://blog.example/today" }},
		{"one title", func(p *post) { p.title = "Today" }},
		{"one title and link", func(p *post) { p.title, p.link = "Today", "http://blog.example/today" }},
		{"one title and text", func(p *post) { p.title, p.text = "Fog", "No ferries today." }},
		{"one title and no guid", func(p *post) { p.guid, p.title = "", "Today" }},
		{"one title and text and no guid", func(p *post) { p.guid, p.title, p.text = "", "Fog", "No ferries today." }},
	}, func(t *testing.T, f format, posts func(int, int) []post) {
		s := start(t, f, posts(1, 1)...)
		for n := 2; n < 5; n++ {
			s.publish(posts(n, n)...)
			s.want(fresh(posts(n, n)...))
		}
	})
}

func TestAnUnrelatedPostUnderAnOldGUIDOrLinkIsNew(t *testing.T) {
	inEachFormat(t, func(t *testing.T, f format) {
		old := numbered(1)
		for name, reused := range map[string]post{
			"a guid": {guid: old.guid, link: "http://blog.example/regatta"},
			"a link": {guid: "regatta", link: old.link},
		} {
			t.Run(name, func(t *testing.T) {
				reused.title = "Regatta results"
				reused.text = "Twelve boats raced round the buoy."
				reused.date = old.date.AddDate(0, 2, 0)
				s := start(t, f, posts(3, 1)...)
				s.publish(posts(3, 2)...)
				s.letDaysPass(30)
				s.publish(reused, numbered(3), numbered(2))
				s.want(fresh(reused))
			})
		}
	})
}

func TestASlidingWindowOfReadingsLosesNone(t *testing.T) {
	inEachVariant(t, []variant{
		{"with guids", func(p *post) { p.link = "http://blog.example/gauge" }},
		{"with links", withoutGUID},
		{"with only dates", func(p *post) { p.guid, p.link = "", "" }},
	}, func(t *testing.T, f format, posts func(int, int) []post) {
		// A gauge reports every hour, and its values recur.
		levels := []int{3, 3, 4, 3, 3, 3, 4, 4, 3, 5, 3, 3}
		readings := posts(len(levels), 1)
		for i, level := range levels {
			readings[i].title = "Water level"
			readings[i].text = fmt.Sprintf("The water stands at %d metres.", level)
		}
		const window = 4
		newest := len(readings) - window
		s := start(t, f, readings[newest:]...)
		for newest > 0 {
			newest--
			s.cloud.Advance(time.Hour)
			s.publish(readings[newest:][:window]...)
			s.want(fresh(readings[newest]))
		}
	})
}

func TestAnEditAmongEntriesWithOneGUIDKeepsItsID(t *testing.T) {
	inEachFormat(t, func(t *testing.T, f format) {
		list := with(posts(4, 1), func(p *post) { p.guid = "the-guid" })
		s := start(t, f, list[1:]...)
		before := s.retrieve()
		list[2] = corrected(list[2])
		s.publish(list...)
		taken := s.take()
		s.wantTaken(taken, fresh(list[0]), edited(list[2]))
		for _, e := range entriesOf(taken[s.reader(inJSON)]) {
			if e.Change == isEdited && e.ID != before[1].ID {
				t.Errorf("the edited entry's id is %q, and was %q", e.ID, before[1].ID)
			}
		}
	})
}
