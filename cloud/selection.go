package cloud

import (
	"context"
	"net/netip"
	"sync"
	"time"
)

const (
	// maxSelected bounds the memory for all followers' feeds, at about 150 bytes each.
	maxSelected = 2_000_000
	// spellingShare is the bytes of a spelling that count as one more feed.
	spellingShare = 256
	// listLinger keeps a list in memory from one long poll to the next.
	listLinger = 2 * time.Minute
	maxSieve   = 256 << 10
)

// A selection is a set of feeds and its followers: either those that one follower named, or a list.
type selection struct {
	feeds     map[int64]*interest
	followers []*Follower
	payer     Caller // whose limit its feeds count against
	// When its feeds, and their entries, were last known to be wanted for long enough.
	renewed, entriesRenewed time.Time

	// Only for a list:
	busy     sync.Mutex // held to load or edit it
	users    int
	released time.Time // in real time
}

// An interest is a feed in a selection, and a link in the chain of all that hold the feed.
type interest struct {
	selection  *selection
	spelled    string
	prev, next *interest
}

// selections finds who follows a feed. It is under tail.mu, and so are the fields of each selection.
type selections struct {
	byFeed    map[int64]*interest
	lists     map[string]*selection
	total     int
	byNetwork map[netip.Prefix]int
}

func newSelections() selections {
	return selections{byFeed: map[int64]*interest{}, lists: map[string]*selection{}, byNetwork: map[netip.Prefix]int{}}
}

// choose names feeds, and adds to a selection those that are not refused, in place of the dropped. If it fails, the
// selection is as it was.
func (c *Cloud) choose(ctx context.Context, from Caller, s *selection, feeds, dropped []FollowedFeed, entries bool) error {
	now := c.Now()
	if err := c.name(ctx, from, feeds, entries); err != nil {
		return err
	}
	t := c.tail
	t.mu.Lock()
	defer t.mu.Unlock()
	_, weight := s.growth(feeds, dropped)
	if err := t.makeRoom(s, weight, c.cfg.MaxFeedsPerCaller); err != nil {
		return err
	}
	t.remove(s, dropped)
	if len(s.feeds) == 0 {
		if s.feeds, s.renewed = make(map[int64]*interest, len(feeds)), now; entries {
			s.entriesRenewed = now
		}
	}
	for _, f := range feeds {
		if f.refusal == nil && s.feeds[f.ID] == nil {
			t.link(s, f)
		}
	}
	for _, f := range s.followers {
		f.sieve = nil
	}
	return nil
}

// growth is what an edit would add to the number of feeds, and to their weight against the limits.
func (s *selection) growth(added, dropped []FollowedFeed) (feeds, weight int) {
	gone := map[int64]bool{}
	for _, f := range dropped {
		if in := s.feeds[f.ID]; in != nil {
			gone[f.ID], feeds, weight = true, feeds-1, weight-weightOf(in.spelled)
		}
	}
	for _, f := range added {
		if f.refusal == nil && (s.feeds[f.ID] == nil || gone[f.ID]) {
			feeds, weight = feeds+1, weight+weightOf(f.Spelled)
		}
	}
	return feeds, weight
}

func weightOf(spelled string) int { return 1 + len(spelled)/spellingShare }

func (all *selections) makeRoom(s *selection, more, forEachNetwork int) error {
	refusal := func() error {
		switch {
		case all.total+more > maxSelected:
			return Errorf(Busy, "the cloud's open streams are at their limit of %d feeds in all", maxSelected)
		case !s.payer.Unlimited && all.byNetwork[s.payer.Network()]+more > forEachNetwork:
			return Errorf(Limited, "this address's open streams would follow more than %d feeds, "+
				"which is the limit unless the cloud's --unlimited includes it", forEachNetwork)
		}
		return nil
	}
	if refusal() != nil {
		all.unloadLists(0)
	}
	return refusal()
}

func (all *selections) link(s *selection, f FollowedFeed) {
	in := &interest{selection: s, spelled: f.Spelled, next: all.byFeed[f.ID]}
	if in.next != nil {
		in.next.prev = in
	}
	s.feeds[f.ID], all.byFeed[f.ID] = in, in
	all.count(s, weightOf(in.spelled))
}

func (all *selections) unlink(s *selection, feedID int64) {
	in := s.feeds[feedID]
	switch {
	case in == nil:
		return
	case in.prev != nil:
		in.prev.next = in.next
	case in.next != nil:
		all.byFeed[feedID] = in.next
	default:
		delete(all.byFeed, feedID)
	}
	if in.next != nil {
		in.next.prev = in.prev
	}
	delete(s.feeds, feedID)
	all.count(s, -weightOf(in.spelled))
}

func (all *selections) count(s *selection, change int) {
	network := s.payer.Network()
	all.total += change
	if all.byNetwork[network] += change; all.byNetwork[network] == 0 {
		delete(all.byNetwork, network)
	}
}

func (all *selections) remove(s *selection, feeds []FollowedFeed) {
	for _, f := range feeds {
		all.unlink(s, f.ID)
	}
}

func (all *selections) clear(s *selection) {
	for id := range s.feeds {
		all.unlink(s, id)
	}
	s.renewed, s.entriesRenewed = time.Time{}, time.Time{}
}

// release ends one use of a list.
func (s *selection) release() {
	s.users--
	s.released = time.Now()
}

// unloadLists forgets the lists that have been out of use for a time.
func (all *selections) unloadLists(unused time.Duration) {
	for id, s := range all.lists {
		if s.users == 0 && time.Since(s.released) >= unused {
			all.clear(s)
			delete(all.lists, id)
		}
	}
}

func (t *tail) prune() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.unloadLists(listLinger)
}

// sieveOf returns a Scan.FeedMask that passes the feeds of a follower's selections. list may be nil.
func sieveOf(own, list *selection) []byte {
	sets := []map[int64]*interest{own.feeds, nil}
	if list != nil {
		sets[1] = list.feeds
	}
	sieve := make([]byte, min(maxSieve, 1024+64*(len(sets[0])+len(sets[1]))))
	for _, set := range sets {
		for id := range set {
			sieve[id%int64(len(sieve))] = 1
		}
	}
	return sieve
}
