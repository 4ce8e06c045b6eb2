package content

import (
	"context"
	"slices"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/check"
	"rsscloud/cloud/internal/entrypack"
	"rsscloud/discovery/entry"
)

const (
	// MaxLatest is the most entries that Latest returns.
	MaxLatest = 500
	// maxLatestVersions is how many versions it looks back over.
	maxLatestVersions = 200
	latestTimeout     = 9 * time.Second
	// feedOverhead is about what a normalised feed weighs without its entries.
	feedOverhead = 512
)

// Entries returns the entries that an event's change added or edited, or nil if they were not kept. The result is
// shared, and must not be changed.
func (c *Cache) Entries(e cloud.Event) (*entry.Feed, error) {
	return c.changes.Get(versionKey{e.FeedID, e.Version, c.Edition(e.URL)}, func() (*entry.Feed, int, error) {
		c.changes.slots <- struct{}{}
		defer func() { <-c.changes.slots }()
		q, _ := c.rules.QueryAt(e.URL)
		b, found, err := c.storedBatch(e.URL, q, e.FeedID, e.Version)
		if err != nil || !found {
			return nil, 0, err
		}
		f := normalise([]entrypack.Batch{b}, e.At, anySize)
		return f, feedOverhead + f.Size(), nil
	})
}

// KeepEntries saves Entries from reading and parsing again what a check has just committed.
func (c *Cache) KeepEntries(draft *check.Draft) {
	f := draft.Normalised
	if f == nil || draft.Feed.ID == 0 {
		return
	}
	key := versionKey{draft.Feed.ID, draft.Record.Version, c.Edition(draft.Feed.URL)}
	_, _ = c.changes.Get(key, func() (*entry.Feed, int, error) { return f, feedOverhead + f.Size(), nil })
}

// Latest returns up to count of a wanted feed's entries, newest first: those in the feed, and then those that have left it
// and are still stored. It ends once they have come to entry.MaxSize. The entries are shared, and must not be changed.
func (c *Cache) Latest(ctx context.Context, url string, count int) (entry.Feed, error) {
	f, err := c.readableFeed(ctx, url)
	if err != nil {
		return entry.Feed{}, err
	}
	// Anyone may ask, so the work is done once for each version.
	shared, err := c.latest.Get(versionKey{f.ID, f.Version, c.Edition(f.URL)}, func() (*entry.Feed, int, error) {
		latest, err := c.buildLatest(f)
		if err != nil {
			return nil, 0, err
		}
		return latest, feedOverhead + latest.Size(), nil
	})
	if err != nil {
		return entry.Feed{}, err
	}
	latest := *shared
	latest.Entries = slices.Clip(latest.Entries[:min(len(latest.Entries), max(count, 0))])
	return latest, nil
}

// buildLatest does not take its caller's context, because other callers may be waiting for the same result.
func (c *Cache) buildLatest(f cloud.Feed) (latest *entry.Feed, err error) {
	ctx, cancel := context.WithTimeout(c.runner.Context(), latestTimeout)
	defer cancel()
	err = c.withContent(ctx, f, func(ct *Content) error {
		c.latest.slots <- struct{}{}
		defer func() { <-c.latest.slots }()
		ct.lock()
		defer ct.unlock()
		batches, err := ct.latestBatches(MaxLatest)
		if err != nil {
			return err
		}
		latest = normalise(batches, ct.body.At, entry.MaxSize)
		return ct.parsed.err
	})
	return latest, err
}

// latestBatches returns up to count entries, in the order of Latest. The caller has locked the content.
func (ct *Content) latestBatches(count int) ([]entrypack.Batch, error) {
	present, err := ct.presentBatch(count)
	if err != nil {
		return nil, err
	}
	batches := []entrypack.Batch{present}
	if len(present.Entries) < count {
		oldest, size := max(0, ct.body.Version-maxLatestVersions), 0
		for version := ct.body.Version; version > oldest && size < entrypack.MaxBatch; version-- {
			b, _, err := ct.batchOf(version)
			if err != nil {
				return nil, err
			}
			size += b.Size()
			batches = append(batches, b)
		}
	}
	dropRepeats(batches)
	for i := range batches {
		b := &batches[i]
		b.Entries = b.Entries[:min(len(b.Entries), count)]
		count -= len(b.Entries)
		for j := range b.Entries {
			b.Entries[j].Label.Change = "" // It is not news to whoever asks.
		}
	}
	return batches, nil
}
