package cloud

import "time"

// Retention says what a sweep deletes. A zero time keeps everything of its kind.
type Retention struct {
	Now           time.Time
	Unless        time.Time      // a cluster is not swept if another sweep of it has begun since this time
	Subscriptions time.Time      // subscriptions that expired before this time are deleted
	History       time.Time      // so are older records and events, and feeds that nobody has wanted or pinged since
	Contents      time.Time      // so are the follows, bodies and entries that were wanted only until before this time
	Firehose      time.Time      // but entries newer than this are kept for the firehose
	Entries       time.Time      // entries older than this are deleted even if they are wanted
	Lists         time.Time      // lists that were last used before this time are deleted
	Accounts      AccountRenewal // is applied before anything is deleted
	// LongestWait is the furthest ahead that a retry or a recheck is ever due. One that is due later was dated by a
	// wrong clock, and is brought forward.
	LongestWait time.Duration
	MaxBytes    int64 // past this size, bodies are deleted, and then history
}
