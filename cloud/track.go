package cloud

import "time"

// TrackPath is where the feeds of track queries are, under the cloud's public URL.
const TrackPath = "/track"

// EntriesPerEvent is the range of ids that an event's entries have, starting at the event's id times this.
// The limit on the size of a version keeps its entries fewer than this.
const EntriesPerEvent = 1 << 16

// A NewQuery is a track query that someone is about to want.
type NewQuery struct {
	URL, Title string
	Network    string
	Max        int // the most queries for that network; zero is no limit
	Now        time.Time
}

// A StoredQuery is a query that is being matched.
type StoredQuery struct {
	Serial, FeedID int64
	URL            string
}

// Tracker is the stored state of the matching.
type Tracker struct {
	Run     int64 // rises whenever a node takes the matching over
	Cursor  int64 // the event log is matched up to here
	Serial  int64 // of the last query that was added
	Queries int
}

// Matches are some of the results of a run.
type Matches struct {
	Run     int64
	Now     time.Time
	Entries []MatchedEntry
	Changes []MatchedChange // their entries are given now, or were given earlier
	Cursor  int64           // unless it is zero, every match up to this event has now been given
}

// A MatchedEntry is an entry that some query matched.
type MatchedEntry struct {
	ID, SourceID int64
	Packed       []byte
}

// A MatchedChange is the next version of a query's feed.
type MatchedChange struct {
	FeedID  int64
	Entries []int64 // their ids, in rising order
	HasNew  bool    // some of them are not edits
}

// MaxQueriesPerCaller is as many as a network may have streams, because a query can select as much as a stream.
const MaxQueriesPerCaller = 200
