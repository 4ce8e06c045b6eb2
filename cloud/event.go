package cloud

import "time"

// An Event is one change in the event log.
type Event struct {
	ID      int64 // rises in the order of the commits
	FeedID  int64
	URL     string // canonical
	Spelled string // the URL as the follower gave it, if that differs
	Title   string
	Version int64
	At      time.Time
	Listing Listing // the lower of the feed's listing at the change and its listing now
	// Repeat marks the copy that the firehose gets of a change that came just before its feed was listed.
	Repeat bool
	News   News
	// Continues says that the change has more entries, which come in the feed's next event. A follower that takes no
	// entries gets only the last of these events.
	Continues bool
	OnlyNew   bool // the follower takes no edits
	// Tracked says that the follower gets the event because of its track query. Matched then has a byte for each entry,
	// which is 1 if the entry matches.
	Tracked bool
	Matched string
}

// IsIDJump reports whether the event only marks a jump in the log's ids. Its Version is then the id before the jump.
func (e *Event) IsIDJump() bool { return e.FeedID == 0 }

// InFirehose reports whether the firehose carries the event. listAll is the operator's --list-all, under which every
// change was public at once, so that none needs repeating.
func (e *Event) InFirehose(listAll bool) bool {
	if e.IsIDJump() || listAll && e.Repeat {
		return false
	}
	return e.Listing.IsPublic(e.URL, listAll)
}

// A Scan reads the part of the log between two cursors.
type Scan struct {
	After, Through int64
	Limit          int
	Backward       bool
	ListedOnly     bool
	IDJumps        bool // include the events that mark them
	// FeedMask, if set, passes only the feeds whose ID, modulo the mask's length, is the index of a byte that is 1. It
	// lets the database discard most of what a follower does not want, however many feeds it follows, without an index
	// by feed.
	FeedMask []byte
}

// A FollowedFeed is a feed that a stream or a list asks for.
type FollowedFeed struct {
	URL, Spelled        string // as in Event
	ID                  int64
	Until, EntriesUntil time.Time
	Alias               Alias
	Unread              bool  // it needs a baseline, which no earlier follower has asked for
	OverLimit           bool  // FollowRequest.MaxFeeds refused it
	Refusal             error // why the core does not follow it; the store neither reads nor sets this
}

// A FollowRequest makes feeds wanted for a time.
type FollowRequest struct {
	Feeds                    []*FollowedFeed
	Now, Until, EntriesUntil time.Time
	// These three mean the same as in a Grant.
	Caller   string
	MaxFeeds int
	Poll     time.Duration

	QueueBaselines bool // add a TaskBaseline for each feed that is Unread
}

// ListInfo describes a list.
type ListInfo struct {
	Network string // that made it
	Feeds   int
}
