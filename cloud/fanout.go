package cloud

import "time"

// A FanOut tells a feed's subscribers of the changes that took it from one version to another. In a cluster, a large
// fan-out is divided into slices of the subscriptions' keys, one for each node.
type FanOut struct {
	FeedID             int64
	FeedURL            string
	From, To           int64
	After              int64 // every subscription up to this key has been notified, or is recorded as owed
	Slice              int
	Through            int64 // the last key of its slice, or zero if it has no end
	Claim              Claim
	News               News // of all its versions together, if the store had that at hand
	Told, Failed, Open int
	Started            time.Time    // when the feed got version To
	All                []Subscriber // if there are few, the store may give them here, which saves a query
}

// Sliced reports whether f is only one slice of a fan-out.
func (f *FanOut) Sliced() bool { return f.Slice > 0 || f.Through != 0 }

// Summary returns the record of a fan-out that has finished.
func (f *FanOut) Summary(now time.Time) Record {
	r := Record{At: now, Kind: RecordFanOut, Outcome: Delivered, Version: f.To, Told: f.Told, Failed: f.Failed, Open: f.Open, Took: now.Sub(f.Started)}
	if f.Failed > 0 {
		r.Outcome = NotDelivered
	}
	return r
}

// A Subscriber is a stored subscription.
type Subscriber struct {
	Subscription // an empty Topic stands for the feed's canonical URL
	Key          int64
	Expires      time.Time
	// Has is the version that the subscriber has, if it is owed a notification. Otherwise it has at least this version,
	// and also that of every finished fan-out, because a notification that succeeds at once writes nothing.
	Has  int64
	Owed bool
}

// Owed is a notification that a fan-out could not deliver.
type Owed struct {
	Subscriber
	FeedID   int64
	FeedURL  string
	Needs    int64     // the feed's version when this was claimed
	Changed  time.Time // when the feed got that version
	Attempts int
	Claim    Claim
}

// A ResultBatch is what became of some notifications. It is saved in one commit.
type ResultBatch struct {
	Now      time.Time
	Results  []Result
	Progress []Progress
	Records  []FeedRecord
}

// A Result is the state of one subscription after an attempt. If the feed's version is past Has, a notification stays
// owed.
type Result struct {
	FeedID, Key int64
	FeedURL     string
	Claim       Claim
	Has         int64
	Attempts    int
	Due         time.Time
	Earliest    time.Time // from this time on, a new change may bring Due forward
	Open        bool      // the attempt is still running, and keeps its claim
	// Gone is set if the subscriber wants no more notifications, and holds the end of the lease under which it said so.
	// The subscription ends unless it has been renewed since.
	Gone   time.Time
	Record *Record // of the attempt, for its subscriber to see
	// Late, if set, is a version that was on its way when Claim lapsed, and so may have arrived after a newer one. If
	// there is a newer one, the subscriber is owed it again.
	Late int64
}

// Progress moves a fan-out past one chunk of its subscribers.
type Progress struct {
	FanOut
	At       time.Time
	Since    int64 // the fan-out's After before this chunk
	Hasten   bool  // some subscribers in the chunk were already owed a notification, and their retries may come sooner
	Finished bool
}
