package entries

// The tests that nothing is cut.

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	ct "rsscloud/internal/cloudtest"
)

// A notification has about 2 MiB of entries, and in JSON an entry's one text is both its summary and its content.
const largestNotification = 5 << 20

func (s *scene) wantModestSizes(taken map[*reader][]notification) {
	s.t.Helper()
	for r, notifications := range taken {
		for _, n := range notifications {
			if n.size > largestNotification && len(n.entries) > 1 {
				s.t.Errorf("%s: a notification of %d entries has %d bytes", r.name, len(n.entries), n.size)
			}
		}
	}
}

// padded returns a change that gives each post a text of about so many bytes.
func padded(size int) func(*post) {
	padding := strings.Repeat(" "+strings.Repeat("wave", 25), size/101)
	return func(p *post) { p.text += padding }
}

func TestAReaderThatWasDownGetsEveryEntry(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		format                         format
		changes, each, size, described int
	}{
		"small entries and a long description": {rss2, 100, 25, 0, 4000},
		"a very long description":              {atom, 10, 25, 0, 100_000},
		"large entries":                        {jsonFeed, 6, 2, 300_000, 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := start(t, c.format)
			s.document.description = strings.Repeat("Tide ", c.described/5)
			s.setDown(true)
			all := with(posts(c.changes*c.each, 1), padded(c.size))
			slices.Reverse(all)
			for change := range slices.Chunk(all, c.each) {
				s.publish(change...)
			}
			s.cloud.Restart()
			s.setDown(false)
			s.cloud.Advance(longestBackoff)
			taken := s.take()
			s.wantTaken(taken, fresh(all...))
			s.wantModestSizes(taken)
		})
	}
}

func TestAPodcastThatChangesItsCDNLosesNoEpisode(t *testing.T) {
	t.Parallel()
	const episodes = 5000
	oldestFirst := func(n int, cdn string) []post {
		list := with(with(posts(n, 1), padded(1500)), func(p *post) {
			p.enclosure = fmt.Sprintf("http://%s/%s.mp3", cdn, strings.TrimPrefix(p.title, "Post "))
		})
		slices.Reverse(list)
		return list
	}
	before := oldestFirst(episodes, "old-cdn.example")
	s := start(t, rss2, before...)
	for _, p := range before {
		s.knownIDs[p.guid] = true
	}
	after := oldestFirst(episodes+1, "new-cdn.example")
	s.publish(after...)
	taken := s.take()
	s.wantTaken(taken, fresh(after[episodes]), edited(after[:episodes]...))
	s.wantModestSizes(taken)
	for r, notifications := range taken {
		if !slices.ContainsFunc(notifications[0].entries, func(e entry) bool { return e.Title == after[episodes].title }) {
			t.Errorf("%s: the new episode is not in the first notification", r.name)
		}
	}
}

func TestOneChangeWithTenMegabytesOfNewEntriesArrivesWhole(t *testing.T) {
	t.Parallel()
	s := start(t, atom, numbered(1))
	added := with(posts(101, 2), padded(100_000))
	s.publish(append(added, numbered(1))...)
	taken := s.take()
	s.wantTaken(taken, fresh(added...))
	s.wantModestSizes(taken)
}

func TestAnEntryLargerThanANotificationArrivesWhole(t *testing.T) {
	t.Parallel()
	s := start(t, rss2, numbered(1))
	list := posts(4, 1)
	padded(5 << 20)(&list[1])
	s.publish(list...)
	s.want(fresh(list[:3]...))
}

func TestAnEntryThatIsTooLargeArrivesWithoutItsText(t *testing.T) {
	inEachVariant(t, withAndWithoutGUIDs, func(t *testing.T, f format, posts func(int, int) []post) {
		s := start(t, f, posts(1, 1)...)
		list := posts(4, 1)
		padded(9 << 20)(&list[1])
		s.publish(list...)
		want := fresh(list[:3]...)
		want[1].Text = ""
		want[1].Truncated = true
		taken := s.take()
		for r, notifications := range taken {
			if r.format == "" && !r.stream {
				// PubSubHubbub 0.3 carries the publisher's own XML, and has no way to mark an entry.
				blankText(notifications, list[1].title)
			}
		}
		s.wantTaken(taken, want)

		s.publish(append(posts(5, 5), list...)...)
		s.want(fresh(numbered(5)))
		ct.Equal(t, "the entries that can be retrieved", len(s.retrieve()), 5)
	})
}

func blankText(notifications []notification, title string) {
	for _, n := range notifications {
		for i := range n.entries {
			if n.entries[i].Title == title {
				n.entries[i].Text = ""
			}
		}
	}
}
