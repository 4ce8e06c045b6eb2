package cloud

import (
	"context"
	"fmt"
	"strings"
	"time"

	"rsscloud/track"
)

// TaskTrack matches the event log against the queries. There is one while there is any query.
const TaskTrack TaskKind = 7

// RecordMatch is the record of a change to a query's feed.
const RecordMatch RecordKind = "match"

// MaxQueriesPerCaller is as many as a network may have streams, since a query can select as much as a stream.
const MaxQueriesPerCaller = 200

// A TrackStore keeps the queries that are wanted, and their matches. Each query is a feed, whose changes are matches.
type TrackStore interface {
	// AddQuery has the events from now on matched against a query, for as long as its feed is wanted; a sweep gives it
	// a minute to become so. It reports false if the query is new, and past the network's limit.
	AddQuery(ctx context.Context, q NewQuery) (bool, error)
	Tracker(ctx context.Context) (Tracker, error)
	// TakeTracker begins a new run, and so ends any other.
	TakeTracker(ctx context.Context) (Tracker, error)
	// Queries returns the queries after a serial, in order.
	Queries(ctx context.Context, after int64, limit int) ([]StoredQuery, error)
	// RecordMatches saves matches as changes, and returns the fan-outs that it started and claimed. It passes over
	// those that it has saved before. If the run has ended it saves nothing, and returns ErrOvertaken.
	RecordMatches(ctx context.Context, m Matches) ([]FanOut, error)
	// MatchedIDs returns the ids of the entries that a version of a query's feed brought, or nil if that is not stored.
	MatchedIDs(ctx context.Context, feedID, version int64) ([]int64, error)
	// MatchedEntry returns an entry as it was given, or nil unless its source is still listed, or if all, not withheld.
	MatchedEntry(ctx context.Context, id int64, all bool) ([]byte, error)
}

// A NewQuery is a query that someone is about to want.
type NewQuery struct {
	URL, Title string
	Network    string
	Max        int // for that network; zero is no limit
	Now        time.Time
}

// A StoredQuery is a query that is being matched.
type StoredQuery struct {
	Serial, FeedID int64
	URL            string
}

// Tracker is the state of the matching.
type Tracker struct {
	Run     int64
	Cursor  int64 // the log is matched up to here
	Serial  int64 // of the last query added
	Queries int
}

// Matches are some of the results of a run.
type Matches struct {
	Run     int64
	Now     time.Time
	Entries []MatchedEntry
	Changes []MatchedChange // of entries given now or earlier
	Cursor  int64           // unless zero, every match up to this event has now been given
}

// A MatchedEntry is an entry that some query matched.
type MatchedEntry struct {
	ID, SourceID int64
	Packed       []byte
}

// A MatchedChange is the next version of a query's feed.
type MatchedChange struct {
	FeedID  int64
	Entries []int64 // ids, rising
}

// EntriesPerEvent is the span of ids that an event's entries have, from its own id times this. entry.MaxSize keeps them
// fewer.
const EntriesPerEvent = 1 << 16

func (c *Cloud) isTrack(url string) bool {
	_, is := c.own.trackQuery(url)
	return is
}

// TrackURL is the canonical URL of a query's feed.
func (c *Cloud) TrackURL(q *track.Query) string { return c.own.track + "?" + q.Encode() }

// queryAt returns the query whose feed is at a URL, or nil.
func (c *Cloud) queryAt(url string) (*track.Query, error) {
	if raw, is := c.own.trackQuery(url); is {
		return track.Decode(raw)
	}
	return nil, nil
}

// feedURL is ParseURL for a feed. All spellings of a query are one feed.
func (c *Cloud) feedURL(raw string) (string, error) {
	url, err := ParseURL(raw)
	if err != nil {
		return "", err
	}
	switch q, err := c.queryAt(url); {
	case err != nil:
		return "", fmt.Errorf("is refused: %w", err)
	case q != nil:
		url = c.TrackURL(q)
	}
	return c.fitting(url)
}

// wantQuery must come before a feed is made wanted, by a network with the limit of a Grant.
// It does nothing unless the feed is a query's.
func (c *Cloud) wantQuery(ctx context.Context, url, network string, maxFeeds int) error {
	q, _ := c.queryAt(url) // it was admitted
	if q == nil {
		return nil
	}
	if err := c.keepFirehoseEntries(ctx, true); err != nil {
		return err
	}
	n := NewQuery{URL: strings.Clone(url), Title: clip(trackTitle(q), maxName), Network: network, Max: min(maxFeeds, MaxQueriesPerCaller), Now: c.Now()}
	switch added, err := c.store.AddQuery(ctx, n); {
	case err != nil:
		return c.storeFailed(err)
	case !added:
		return Errorf(Limited, "this address already tracks %d queries that nobody else did, which is the limit unless the cloud's "+
			"--unlimited includes it; one query can have many alternatives", n.Max)
	}
	c.tracking.runs.wake()
	return nil
}

func trackTitle(q *track.Query) string { return "Track: " + q.String() }
