package eventlog

import (
	"net/netip"
	"sync"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/content"
	"rsscloud/cloud/internal/admit"
	"rsscloud/internal/memo"
	"rsscloud/internal/rates"
	"rsscloud/track"
)

const (
	// textsBytes is a little more than one search reads, so that the next search finds the texts still in memory.
	textsBytes = 12 << 20
	// A network's searches and streams may spend one part in timeShare of the time on their queries, after a burst.
	timeShare = 10
	timeBurst = 2 * time.Second
)

// matching is what the followers with a track query share.
type matching struct {
	contents *content.Cache
	own      admit.OwnFeeds
	texts    *memo.Memo[feedVersion, []*track.Text]
	quota    timeQuota

	mu    sync.Mutex
	index track.Index[*Follower]
}

type feedVersion struct{ feedID, version int64 }

func newMatching(contents *content.Cache, own admit.OwnFeeds) *matching {
	return &matching{contents: contents, own: own, texts: memo.New[feedVersion, []*track.Text](textsBytes), quota: newTimeQuota()}
}

func (m *matching) add(f *Follower) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.index.Add(f, f.track)
}

func (m *matching) remove(f *Follower) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.index.Remove(f)
}

// Texts returns the words of each of an event's entries, or nil if the entries were not kept. The result is shared.
func (l *Log) Texts(e cloud.Event) ([]*track.Text, error) { return l.matching.textsOf(e) }

func (m *matching) textsOf(e cloud.Event) ([]*track.Text, error) {
	return m.texts.Get(feedVersion{e.FeedID, e.Version}, func() (texts []*track.Text, size int, err error) {
		f, err := m.contents.Entries(e)
		if f == nil {
			return nil, 0, err
		}
		texts = []*track.Text{}
		if m.own.IsTrack(f.ID) {
			return texts, 0, nil // it is a query's feed under another URL, and the query would match its own matches
		}
		for i := range f.Entries {
			text := track.Read(f, &f.Entries[i])
			texts = append(texts, text)
			size += text.Size()
		}
		return texts, size, nil
	})
}

// followersOf returns the followers whose queries match any of some events, so that the others need not be woken.
func (m *matching) followersOf(events []cloud.Event, listAll bool) (followerSet, error) {
	m.mu.Lock()
	none := m.index.Len() == 0
	m.mu.Unlock()
	if none {
		return nil, nil
	}
	matched := followerSet{}
	var followers []*Follower
	for _, e := range events {
		if !e.InFirehose(listAll) || !e.News.MayHaveEntries(false) {
			continue
		}
		texts, err := m.textsOf(e)
		if err != nil {
			return nil, err
		}
		for _, text := range texts {
			m.mu.Lock()
			followers = m.index.Match(followers[:0], text)
			m.mu.Unlock()
			for _, f := range followers {
				matched[f] = struct{}{}
			}
		}
	}
	return matched, nil
}

// A timeQuota holds each network to its share of the time. One token is one microsecond of work.
type timeQuota struct{ tokens *rates.Limiter[netip.Prefix] }

func newTimeQuota() timeQuota {
	return timeQuota{rates.New[netip.Prefix](timeShare*time.Microsecond, int(timeBurst.Microseconds()), 100_000)}
}

// charge counts the work that a caller has caused since a time.
func (q timeQuota) charge(from cloud.Caller, since time.Time) {
	if !from.Unlimited {
		q.tokens.Charge(from.Network(), since, int(time.Since(since).Microseconds()))
	}
}

// delay returns how long a caller must wait before it causes more work.
func (q timeQuota) delay(from cloud.Caller) time.Duration {
	return q.tokens.Delay(from.Network(), time.Now())
}
