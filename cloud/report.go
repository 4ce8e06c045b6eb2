package cloud

import "time"

// KeptAttempts is how many records are kept for each subscription.
const KeptAttempts = 10

// A FeedReport is what the store counts about one feed for the console.
type FeedReport struct {
	Title     string
	Changed   time.Time
	Followed  bool             // by a stream or a list
	Live      map[Protocol]int // subscriptions, for the protocols that have any
	Expired   int
	Owed      int // live subscriptions that are owed a notification
	NextRetry time.Time
	NextLook  time.Time // of its next recheck
}

// A SubscriptionState is a stored subscription, without its secret.
type SubscriptionState struct {
	Protocol      Protocol
	Signed        bool
	Expires       time.Time
	Has           int64 // as in Subscriber
	Owed, Sending bool
	Due           time.Time
}

// An Activity is a record from the history of all feeds.
type Activity struct {
	URL         string
	Listing     Listing
	Subscribers int // that are stored now
	Record
}

// A FeedSummary is a feed with the number of its live subscriptions.
type FeedSummary struct {
	ID          int64
	URL, Title  string
	Listing     Listing
	Changed     time.Time
	Subscribers int
}

// Totals are how much a store holds.
type Totals struct {
	Feeds, Wanted    int64
	Listed, Withheld int64 // the feeds with ListingLinked and with ListingWithheld
	Subscriptions    int64 // including those that have expired and wait for a late renewal
	Blocks, Tokens   int64
	LastChange       time.Time
	Backlog
}

// A Backlog is the totals that can be counted without reading every feed.
type Backlog struct {
	Owed    int64 // notifications that wait for a retry
	FanOuts int64 // that are not finished
	Bytes   int64 // of data, as counted against --max-data
}

// A Weight is how many of something a host or a network has.
type Weight struct {
	Target string // spelled as in a Block
	Count  int64
}

// A Grain is how finely the counts over time are stored, and for how long.
type Grain struct{ Period, Life time.Duration }
