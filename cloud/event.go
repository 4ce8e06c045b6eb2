package cloud

import (
	"context"
	"time"
)

// An Event is one change in the log.
type Event struct {
	ID       int64 // rises in the order of commits
	FeedID   int64
	URL      string // canonical
	Spelled  string // as the follower named the feed, if that differs
	Title    string
	Version  int64
	At       time.Time
	Listed   bool // the feed was listed then, and still is
	Withheld bool // the operator had unlisted the feed then, or has since
	// Repeat marks the copy that the firehose gets of a change that came just before its feed was listed.
	Repeat bool
	// Tracked says that the follower has it for its query. Matched then has a byte for each entry: 1 if it matches.
	Tracked bool
	Matched string
}

// A StreamStore keeps the event log, and what its followers have named.
type StreamStore interface {
	// LogBounds returns the cursors between which the log is whole. It is trimmed only from its start.
	LogBounds(ctx context.Context) (horizon, head int64, err error)
	// AdvanceEventID makes the log's ids go on from this one, unless they are past it.
	AdvanceEventID(ctx context.Context, id int64, now time.Time) error
	// Step returns the id that is at most so many events after a cursor, or before it if that is negative; past the log's
	// ends, that is math.MaxInt64 or zero. known says whether the cursor is itself an id in the log.
	Step(ctx context.Context, cursor int64, events int) (id int64, known bool, err error)
	// Events returns up to a scan's limit of the events that pass it.
	Events(ctx context.Context, s Scan) ([]Event, error)
	// CursorAt returns the cursor before the first event that is kept and is no older than t.
	CursorAt(ctx context.Context, t time.Time) (int64, error)
	// FirehoseEntries raises the time until which listed feeds' entries are stored, and returns it.
	FirehoseEntries(ctx context.Context, atLeast time.Time) (time.Time, error)

	// LookUp fills in the ID and the times of those feeds that are known.
	LookUp(ctx context.Context, feeds []FollowedFeed) error
	// Name makes feeds wanted, and fills in their ID, Unread and OverLimit.
	FollowFeeds(ctx context.Context, n FollowRequest) error
	// KeepFollowed raises the times of feeds that are still named.
	KeepFollowed(ctx context.Context, feedIDs []int64, until, entriesUntil time.Time) error

	// AddList makes an empty list, which is counted against a network.
	AddList(ctx context.Context, id, network string, now time.Time) error
	// ListsSize returns how many lists a network has, and how many feeds are in them all.
	ListsSize(ctx context.Context, network string) (lists, feeds int, err error)
	// ListBytes returns the length of all a list's URLs and spellings.
	ListBytes(ctx context.Context, id string) (int, error)
	// UseList notes a use of a list. It returns the network that made it and its size, if it exists.
	UseList(ctx context.Context, id string, now time.Time) (info ListInfo, found bool, err error)
	// ListFeeds returns a list's feeds in the order of their URLs, filled in as by LookUp.
	ListFeeds(ctx context.Context, id string) ([]FollowedFeed, error)
	// EditList drops feeds from a list and then adds others, in several commits if they are many.
	EditList(ctx context.Context, id string, add, drop []FollowedFeed) error
	DeleteList(ctx context.Context, id string) error
}

// A Scan reads the part of the log between two cursors.
type Scan struct {
	After, Through int64
	Limit          int
	Backward       bool
	ListedOnly     bool
	IDJumps        bool // also the events that mark them
	// FeedMask, if set, passes only the feeds whose ID, modulo its length, is the index of a byte that is 1. It lets the
	// database discard most of what a follower does not want, however many feeds it names, with no index by feed.
	FeedMask []byte
}

// A FollowedFeed is a feed that a stream or a list asks for.
type FollowedFeed struct {
	URL, Spelled        string // as in Event
	ID                  int64
	Until, EntriesUntil time.Time
	Alias               Alias
	Unread              bool // it was not named before, and has no baseline
	OverLimit           bool // FollowRequest.MaxFeeds refused it
	refusal             error
}

// A FollowRequest makes feeds wanted for a time.
type FollowRequest struct {
	Feeds                    []*FollowedFeed
	Now, Until, EntriesUntil time.Time
	Caller                   string // as in Grant
	MaxFeeds                 int
	Poll                     time.Duration
	QueueBaselines           bool // put a TaskBaseline for each that is Unread
}

// ListInfo describes a list.
type ListInfo struct {
	Network string
	Feeds   int
}
