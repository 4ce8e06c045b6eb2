package entries

// The tests of what the memory of entries means for feed readers, and for polls.

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	ct "rsscloud/internal/cloudtest"
	"rsscloud/internal/server"
)

func TestFeedReadersAreToldOfEveryChange(t *testing.T) {
	inEachFormat(t, func(t *testing.T, f format) {
		s := start(t, f, posts(3, 1)...)
		thin, whole := s.addFeedReaders()
		var stream polled
		pollStream := func() {
			body := s.cloud.Get("/poll", "url", s.url, "timeout", "0", "since", stream.Next).WantOK().Body
			stream = polled{}
			ct.Must(t, json.Unmarshal([]byte(body), &stream))
		}
		pollStream()
		for i, list := range [][]post{
			with(posts(3, 1), func(p *post) { p.views++ }),
			with(posts(3, 1), func(p *post) { p.date = s.cloud.Now() }),
			posts(3, 1),
			with(posts(3, 1), func(p *post) { p.guid += "-new" }),
			posts(3, 2),
			nil,
			posts(3, 1),
		} {
			s.publish(list...)
			s.wantNothing()
			thin.Want(i + 1)
			ct.WantBody(t, whole.Want(i+1), s.document.String())
			pollStream()
			ct.Equal(t, "the events of a stream without entries", len(stream.Events), 1)
		}
	})
}

func (s *scene) rowsOfMemory() (n int) {
	s.t.Helper()
	ct.Must(s.t, s.cloud.SQL().QueryRow(`SELECT count(*) FROM entry_memory`).Scan(&n))
	return n
}

func TestAFeedWithOnlyFeedReadersHasNoMemoryOfEntries(t *testing.T) {
	inEachFormat(t, func(t *testing.T, f format) {
		s := newScene(t, ct.StartFrozen(t, listEverything), f)
		s.put(posts(3, 1)...)
		thin, _ := s.addFeedReaders()
		s.cloud.Get("/poll", "url", s.url, "timeout", "0").WantOK()
		s.publish(posts(4, 1)...)
		s.publish(posts(5, 1)...)
		thin.Want(2)
		ct.Equal(t, "rows in entry_memory", s.rowsOfMemory(), 0)

		// The first entry reader is not sent the archive, although every entry's bytes change.
		s.subscribe(allRoutes...)
		s.publish(with(posts(6, 1), func(p *post) { p.views++ })...)
		s.want(fresh(numbered(6)))
		if s.rowsOfMemory() == 0 {
			t.Error("entry_memory has no rows for a feed with entry readers")
		}
	})
}

func TestAnyOneEntryReaderIsEnoughForTheFeedsEntriesToBeRemembered(t *testing.T) {
	t.Parallel()
	for _, r := range allRoutes {
		t.Run(r.name, func(t *testing.T) {
			s := newScene(t, ct.StartFrozen(t, listEverything), rss2)
			s.put(posts(3, 1)...)
			s.addFeedReaders()
			s.subscribe(r)
			s.publish(posts(4, 1)...)
			s.want(fresh(numbered(4)))
			s.publish()
			s.publish(with(posts(5, 1), func(p *post) { p.views++ })...)
			s.want(fresh(numbered(5)))
		})
	}
}

func TestAReaderIsNotSentWhatWasPostedWhileTheFeedHadNoEntryReader(t *testing.T) {
	t.Parallel()
	s := newScene(t, ct.StartFrozen(t, func(cfg *server.Config) { cfg.Cloud.Lease = 100 * ct.Day }), rss2)
	s.put(posts(3, 1)...)
	s.addFeedReaders()
	s.subscribe(inJSON)
	s.publish(posts(4, 1)...)
	s.want(fresh(numbered(4)))
	s.cloud.Advance(20 * ct.Day)
	s.cloud.Sweep()
	s.publish(posts(6, 1)...)
	s.renew()
	s.publish(with(posts(7, 1), func(p *post) { p.views++ })...)
	s.want(fresh(numbered(7)))
}

// nextPoll waits for the feed's next poll, and returns the pause that is planned after it.
func (s *scene) nextPoll() time.Duration {
	s.t.Helper()
	due := func() time.Duration {
		var page struct{ Watch struct{ NextPoll time.Time } }
		ct.Must(s.t, json.Unmarshal([]byte(s.cloud.Get("/api/feed", "url", s.url).WantOK().Body), &page))
		return page.Watch.NextPoll.Sub(s.cloud.Now())
	}
	s.cloud.Advance(due() + time.Second)
	return due()
}

func TestOnlyANewOrEditedEntryShortensThePollInterval(t *testing.T) {
	t.Parallel()
	const shortest = 5 * time.Minute
	for name, active := range map[string][]post{
		"a new entry": posts(4, 1),
		"an edit":     slices.Concat(posts(3, 2), []post{corrected(numbered(1))}),
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, ct.StartFrozen(t, ct.Poll(shortest)), atom)
			s.put(posts(3, 1)...)
			s.subscribe(inJSON)
			_, whole := s.addFeedReaders()

			// The interval is a twelfth of the time for which the feed has been quiet, so it passes 20 minutes after 4 hours.
			began := s.cloud.Now()
			var pause time.Duration
			polls := 0
			for s.cloud.Now().Sub(began) < 5*time.Hour {
				polls++
				s.put(with(posts(3, 1), func(p *post) { p.views = polls })...)
				pause = s.nextPoll()
			}
			whole.Want(polls)
			if pause < 20*time.Minute {
				t.Errorf("after five hours in which only counters moved, the interval is %s", pause)
			}

			s.put(active...)
			if pause := s.nextPoll(); pause > 2*shortest {
				t.Errorf("after %s, the interval is %s", name, pause)
			}
		})
	}
}
