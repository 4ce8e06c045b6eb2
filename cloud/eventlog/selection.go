package eventlog

import (
	"net/netip"
	"sync"
	"time"

	"rsscloud/cloud"
)

const (
	// maxSelected bounds the memory for the feeds of all followers, at about 150 bytes each.
	maxSelected = 2_000_000
	// A feed whose URL was not given in its canonical form counts once more for each spellingBytes of that URL.
	spellingBytes = 256
	// listLinger keeps a list in memory from one long poll to the next.
	listLinger  = 2 * time.Minute
	maxFeedMask = 256 << 10
)

// A selection is a set of feeds with its followers. It is either the feeds that one follower gave by URL, or a list.
type selection struct {
	feeds     map[int64]*member
	followers []*Follower
	owner     cloud.Caller // against whose limit its feeds count
	// When its feeds, and their entries, were last made wanted. For a list, renewed is zero unless it is in memory.
	renewed, entriesRenewed time.Time

	// Only for a list:
	editing  sync.Mutex // is held to load or edit it
	users    int
	released time.Time // when its last use ended, in real time
}

// A member is one feed of one selection. The members for the same feed form a linked list.
type member struct {
	selection  *selection
	spelled    string
	prev, next *member
}

// selections finds who follows a feed. Its methods are called with tail.mu held.
type selections struct {
	byFeed    map[int64]*member
	lists     map[string]*selection
	total     int // the weight of all members
	byNetwork map[netip.Prefix]int
}

func newSelections() selections {
	return selections{byFeed: map[int64]*member{}, lists: map[string]*selection{}, byNetwork: map[netip.Prefix]int{}}
}

func weightOf(spelled string) int { return 1 + len(spelled)/spellingBytes }

// growth returns what an edit would add to the number of feeds, and to their weight against the limits.
func (s *selection) growth(added, dropped []cloud.FollowedFeed) (feeds, weight int) {
	gone := map[int64]bool{}
	for _, f := range dropped {
		if m := s.feeds[f.ID]; m != nil {
			gone[f.ID] = true
			feeds--
			weight -= weightOf(m.spelled)
		}
	}
	for _, f := range added {
		if f.Refusal == nil && (s.feeds[f.ID] == nil || gone[f.ID]) {
			feeds++
			weight += weightOf(f.Spelled)
		}
	}
	return feeds, weight
}

func (s *selection) markRenewed(now time.Time, withEntries bool) {
	s.renewed = now
	if withEntries {
		s.entriesRenewed = now
	}
}

// release ends one use of a list.
func (s *selection) release() {
	s.users--
	s.released = time.Now()
}

// edit drops feeds from a selection, and adds those that are not refused. If that is past a limit, nothing changes.
// maxForOwner is zero if the selection's owner has no limit.
func (all *selections) edit(s *selection, added, dropped []cloud.FollowedFeed, maxForOwner int) (wasEmpty bool, err error) {
	_, weight := s.growth(added, dropped)
	if all.checkRoom(s, weight, maxForOwner) != nil {
		all.unloadLists(0)
	}
	if err := all.checkRoom(s, weight, maxForOwner); err != nil {
		return false, err
	}
	for _, f := range dropped {
		all.unlink(s, f.ID)
	}
	wasEmpty = len(s.feeds) == 0
	if wasEmpty {
		s.feeds = make(map[int64]*member, len(added))
	}
	for _, f := range added {
		if f.Refusal == nil && s.feeds[f.ID] == nil {
			all.link(s, f)
		}
	}
	for _, f := range s.followers {
		f.feedMask = nil
	}
	return wasEmpty, nil
}

func (all *selections) checkRoom(s *selection, more, maxForOwner int) error {
	switch {
	case all.total+more > maxSelected:
		return cloud.Errorf(cloud.Busy, "the cloud's open streams are at their limit of %d feeds in all", maxSelected)
	case maxForOwner > 0 && all.byNetwork[s.owner.Network()]+more > maxForOwner:
		return cloud.Errorf(cloud.Limited, "this address's open streams would follow more than %d feeds, "+
			"which is the limit unless the cloud's --unlimited includes it", maxForOwner)
	}
	return nil
}

func (all *selections) link(s *selection, f cloud.FollowedFeed) {
	m := &member{selection: s, spelled: f.Spelled, next: all.byFeed[f.ID]}
	if m.next != nil {
		m.next.prev = m
	}
	s.feeds[f.ID] = m
	all.byFeed[f.ID] = m
	all.addWeight(s, weightOf(m.spelled))
}

func (all *selections) unlink(s *selection, feedID int64) {
	m := s.feeds[feedID]
	switch {
	case m == nil:
		return
	case m.prev != nil:
		m.prev.next = m.next
	case m.next != nil:
		all.byFeed[feedID] = m.next
	default:
		delete(all.byFeed, feedID)
	}
	if m.next != nil {
		m.next.prev = m.prev
	}
	delete(s.feeds, feedID)
	all.addWeight(s, -weightOf(m.spelled))
}

func (all *selections) addWeight(s *selection, weight int) {
	network := s.owner.Network()
	all.total += weight
	all.byNetwork[network] += weight
	if all.byNetwork[network] == 0 {
		delete(all.byNetwork, network)
	}
}

func (all *selections) clear(s *selection) {
	for id := range s.feeds {
		all.unlink(s, id)
	}
	s.renewed, s.entriesRenewed = time.Time{}, time.Time{}
}

// unloadLists forgets the lists that have been out of use for a time.
func (all *selections) unloadLists(unusedFor time.Duration) {
	for id, s := range all.lists {
		if s.users == 0 && time.Since(s.released) >= unusedFor {
			all.clear(s)
			delete(all.lists, id)
		}
	}
}

// feedMaskOf returns a Scan.FeedMask that passes the feeds of a follower's selections. list may be nil.
func feedMaskOf(own, list *selection) []byte {
	var listed map[int64]*member
	if list != nil {
		listed = list.feeds
	}
	mask := make([]byte, min(maxFeedMask, 1024+64*(len(own.feeds)+len(listed))))
	for _, feeds := range [...]map[int64]*member{own.feeds, listed} {
		for id := range feeds {
			mask[id%int64(len(mask))] = 1
		}
	}
	return mask
}
