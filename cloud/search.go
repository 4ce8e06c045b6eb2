package cloud

import "time"

// A FeedFilter passes the feeds that match all its fields that are set.
type FeedFilter struct {
	Text     string // in the URL or the title, in any ASCII letter case
	Network  string // that made the feed wanted
	Withheld bool
}

// A FeedEntry is a feed as the operator sees it.
type FeedEntry struct {
	ID          int64
	URL, Title  string
	Subscribers int
	Version     int64
	Changed     time.Time
	Network     string // that made it wanted, if it is wanted
	Listing     Listing
}

// A SubscriptionFilter passes the subscriptions that match all its fields that are set.
type SubscriptionFilter struct {
	Text   string // in the callback, in any ASCII letter case
	FeedID int64
	Owed   bool
}

// A SubscriptionEntry is a subscription as the operator sees it, which is without its secret.
type SubscriptionEntry struct {
	ID                SubscriptionID
	FeedURL, Callback string
	Protocol          Protocol
	Expires           time.Time
	Owed              bool
	Attempts          int
	Due               time.Time // of the next attempt, if there will be one
}
