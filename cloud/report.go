package cloud

import (
	"context"
	"slices"
	"time"
)

// A ReportStore answers the console's questions. None of its reads has an index that a ping or a registration pays for.
// Where a method takes all, that makes every feed count as listed but those withheld.
type ReportStore interface {
	// FeedReport fills in all but the Feed, the Aliases, the History and the Watch.
	FeedReport(ctx context.Context, feedID int64, now time.Time) (FeedReport, error)
	// Activity returns the newest records after a cursor, newest first, and the cursor that follows them. It looks back
	// over a bounded part of the history; unless all, only at listed feeds.
	Activity(ctx context.Context, after int64, all bool, limit int) (records []Activity, cursor int64, err error)

	// SubscriptionState returns a subscription, if it exists.
	SubscriptionState(ctx context.Context, feedID, key int64) (*SubscriptionState, error)
	// Attempts returns the Results' records for a subscription's key, newest first. They outlive the subscription.
	Attempts(ctx context.Context, key int64) ([]Record, error)
	// LastTask returns the task with the last key in a range, if there is one.
	LastTask(ctx context.Context, kind TaskKind, first, last string) (*Task, error)

	// WalkFeeds calls the functions for every feed and every live subscription, without holding a long transaction.
	WalkFeeds(ctx context.Context, now time.Time, all bool, feed func(FeedSummary), subscription func(p Protocol, callback string)) error
	// DescribeFeeds fills in the URLs and titles of feeds, and leaves out those that have gone; unless all, the unlisted too.
	DescribeFeeds(ctx context.Context, feeds []FeedSummary, all bool) ([]FeedSummary, error)

	// AddCounts adds to the named counts of the grain's period that holds a time, and deletes the periods past its life.
	AddCounts(ctx context.Context, grains []Grain, at time.Time, counts map[string]int64) error
	// SumCounts calls each with the sums of a grain's counts, for each step after from that has any.
	SumCounts(ctx context.Context, g Grain, from time.Time, step time.Duration, each func(step int, name string, sum int64)) error
}

// A FeedReport is what anyone who knows a feed's URL may learn of it.
type FeedReport struct {
	Feed
	Title     string
	Changed   time.Time
	Followed  bool             // a stream or a list names it
	Live      map[Protocol]int // subscriptions, for the protocols that have any
	Expired   int
	Owed      int // live subscriptions that are owed a notification
	NextRetry time.Time
	NextLook  time.Time
	Aliases   []string // the listed feeds that a ping for this one also reaches
	History   []Record
	Watch     Watch
}

// ReportFeed returns the state of a feed, with up to limit of its newest records.
func (c *Cloud) ReportFeed(ctx context.Context, url string, limit int) (FeedReport, error) {
	f, err := c.knownFeed(ctx, url)
	if err != nil {
		return FeedReport{}, err
	}
	r, err := c.store.FeedReport(ctx, f.ID, c.Now())
	if err == nil {
		r.History, err = c.store.History(ctx, f.ID, limit)
	}
	if err == nil {
		r.Aliases, err = c.listedAliases(ctx, f.URL)
	}
	if err != nil {
		return r, c.storeFailed(err)
	}
	r.Feed, r.Listed = f, c.lists(f)
	r.Watch, err = c.Watch(ctx, f.URL)
	return r, err
}

func (c *Cloud) lists(f Feed) bool {
	return f.Listed || c.cfg.ListAll && !f.Withheld && !hasLogin(f.URL)
}

// listedAliases leaves out the unlisted without a trace: a private feed often names the public one as its self.
func (c *Cloud) listedAliases(ctx context.Context, url string) (listed []string, err error) {
	urls, err := c.store.Aliases(ctx, feedAlias(url), url, maxAliases)
	for i := 0; err == nil && i < len(urls); i++ {
		var f Feed
		if f, err = c.store.Feed(ctx, urls[i]); c.lists(f) && c.serves(f.URL) {
			listed = append(listed, f.URL)
		}
	}
	return listed, err
}

// Admit returns the canonical URL of a feed, or the refusal that a ping for it would get without a fetch.
func (c *Cloud) Admit(url string) (string, error) { return c.admit("url", url) }

// An Activity is a record of a listed feed.
type Activity struct {
	URL         string
	Subscribers int // that are stored now
	Record
}

// Activity returns up to limit of the newest records of listed feeds after a cursor, newest first, and the next cursor.
func (c *Cloud) Activity(ctx context.Context, after int64, limit int) ([]Activity, int64, error) {
	records, cursor, err := c.store.Activity(ctx, after, c.cfg.ListAll, limit)
	if err != nil {
		return nil, after, c.storeFailed(err)
	}
	return slices.DeleteFunc(records, func(a Activity) bool { return hasLogin(a.URL) }), cursor, nil
}

// RecentChanges returns up to limit of the firehose's last events, newest first, and the cursor that follows them.
// It looks back over one scan's span, so it is quick even if nothing is listed.
func (c *Cloud) RecentChanges(ctx context.Context, limit int) (events []Event, cursor int64, err error) {
	var start int64
	if _, cursor, err = c.store.LogBounds(ctx); err == nil {
		start, _, err = c.store.Step(ctx, cursor, -scanSpan)
	}
	if err == nil {
		events, err = c.store.Events(ctx, Scan{After: start, Through: cursor, Limit: limit, Backward: true, ListedOnly: !c.cfg.ListAll})
	}
	if err != nil {
		return nil, 0, c.storeFailed(err)
	}
	return slices.DeleteFunc(events, func(e Event) bool { return !e.public(c.cfg.ListAll) }), cursor, nil
}
