package eventlog

import (
	"cmp"
	"slices"
	"sync"

	"rsscloud/cloud"
)

// recentEvents, and up to as many again, stay in memory.
const recentEvents = 4096

type followerSet map[*Follower]struct{}

// A tail is the end of the log, and who follows what. It keeps only a cursor for each follower, so a slow one costs the
// others nothing.
type tail struct {
	// mu also guards the followers' cursors and filters, and every selection.
	mu          sync.Mutex
	floor, head int64 // the cursors between which recent is complete
	recent      []cloud.Event
	followers   followerSet
	firehose    followerSet
	selections
}

func newTail() *tail {
	return &tail{followers: followerSet{}, firehose: followerSet{}, selections: newSelections()}
}

func (t *tail) hasFollowers() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.followers) > 0
}

func (t *tail) dropRecent() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.recent, t.floor = nil, t.head
}

// skipTo moves the head past events that nobody follows.
func (t *tail) skipTo(head int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.recent, t.floor, t.head = nil, head, head
}

// add appends events, and wakes the followers whom they concern. matched are those whose track queries they match.
func (t *tail) add(events []cloud.Event, matched followerSet, listAll bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.wakeAll(matched)
	for _, e := range events {
		if e.IsIDJump() { // another node has started
			if e.Version != t.head {
				t.wakeAll(t.followers)
			}
			t.recent, t.floor, t.head = nil, e.ID, e.ID
			continue
		}
		if e.ID != t.head+1 {
			// The events in between were trimmed before they could be read. Everyone must learn that from the store.
			t.wakeAll(t.followers)
			t.recent, t.floor = nil, e.ID-1
		}
		if e.InFirehose(listAll) {
			t.wakeAll(t.firehose)
		}
		if !e.Repeat {
			t.wakeFollowersOf(e.FeedID)
		}
		t.recent = append(t.recent, e)
		t.head = e.ID
	}
	if old := len(t.recent) - recentEvents; old >= recentEvents {
		t.floor = t.recent[old-1].ID
		t.recent = slices.Delete(t.recent, 0, old)
	}
}

func (t *tail) wakeAll(followers followerSet) {
	for f := range followers {
		f.wakeAt(t.head)
	}
}

func (t *tail) wakeFollowersOf(feedID int64) {
	for m := t.byFeed[feedID]; m != nil; m = m.next {
		for _, f := range m.selection.followers {
			f.wakeAt(t.head)
		}
	}
}

// after returns the recent events after a cursor that is not below floor. The caller holds t.mu.
func (t *tail) after(cursor int64) []cloud.Event {
	i, _ := slices.BinarySearchFunc(t.recent, cursor+1, func(e cloud.Event, id int64) int { return cmp.Compare(e.ID, id) })
	return t.recent[i:]
}

func (t *tail) unloadIdleLists() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.unloadLists(listLinger)
}

// endList ends the streams that follow a list.
func (t *tail) endList(list *selection, why error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.clear(list)
	for _, f := range list.followers {
		f.end(why, t.head)
	}
}
