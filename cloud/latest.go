package cloud

import (
	"context"
	"slices"
	"time"

	"rsscloud/discovery/entry"
)

// How far back a feed's latest entries go.
const (
	maxLatest         = 500
	maxLatestVersions = 200
)

// Latest returns up to count of a wanted feed's entries, newest first: those in the feed, and then those that have left
// it and are still stored. The entries are shared, and must not be changed.
func (c *Cloud) Latest(ctx context.Context, url string, count int) (entry.Feed, error) {
	f, err := c.copiedFeed(ctx, url)
	if err != nil {
		return entry.Feed{}, err
	}
	latest, err := c.latestOf(f)
	latest.Entries = slices.Clip(latest.Entries[:min(len(latest.Entries), max(count, 0))])
	return latest, err
}

// latestOf does its work once for each version, since anyone may ask.
func (c *Cloud) latestOf(f Feed) (entry.Feed, error) {
	latest, err := c.normalised.latest.Get(feedVersion{f.ID, f.Version, c.Edition(f.URL)}, func() (latest *entry.Feed, size int, err error) {
		ctx, cancel := context.WithTimeout(c.life, consentLimit) // others may be waiting, so not the caller's
		defer cancel()
		err = c.withFeedContent(ctx, f, func(ct *content) error {
			c.normalised.latestTurns <- struct{}{}
			defer func() { <-c.normalised.latestTurns }()
			ct.diffs.mu.Lock()
			defer ct.unlock()
			batches, err := c.latestBatches(ct, f.URL, maxLatest)
			if err == nil {
				latest, _ = ct.normalise(f.URL, batches)
				size, err = 512+latest.Size(), ct.diffs.err
			}
			return err
		})
		return latest, size, err
	})
	if err != nil {
		return entry.Feed{}, err
	}
	return *latest, nil
}

// latestBatches returns up to count entries, in the order of Latest. The caller holds diffs.mu.
func (c *Cloud) latestBatches(ct *content, url string, count int) ([]batch, error) {
	batches := []batch{ct.present()}
	if batches[0].runsOldestFirst(url) {
		slices.Reverse(batches[0].entries)
	}
	if len(batches[0].entries) < count {
		for version, total := ct.body.Version, 0; version > max(0, ct.body.Version-maxLatestVersions) && total < maxDiff; version-- {
			b, size, err := c.batchOf(ct, version)
			if err != nil {
				return nil, err
			}
			total, batches = total+max(size, 0), append(batches, b)
		}
	}
	dropRepeats(batches)
	for i := range batches {
		b := &batches[i]
		b.entries = b.entries[:min(len(b.entries), count)]
		count -= len(b.entries)
	}
	return batches, nil
}

// runsOldestFirst looks at the middle too, so that an old post pinned to the top does not turn the feed over.
func (b batch) runsOldestFirst(url string) bool {
	n := len(b.entries)
	if n < 2 {
		return false
	}
	r := entry.NewReader(url, b.kind, b.shell, time.Time{})
	first, middle, last := r.Read(b.entries[0].Raw), r.Read(b.entries[n/2].Raw), r.Read(b.entries[n-1].Raw)
	return !first.Date().IsZero() && first.Date().Before(last.Date()) && !middle.Date().Before(first.Date()) && !last.Date().Before(middle.Date())
}
