package cloud

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"rsscloud/discovery/entry"
)

const (
	maxMergedFeeds = 200
	mergeTime      = 20 * time.Second
)

// A Page is some of the latest entries.
type Page struct {
	Count int
	// Entries' ids. The page is the entries next older than Before, or else those next newer than After.
	Before, After string
}

// cut takes the page from entries that are newest first. An Invalid error begins with "before" or "after".
func (p Page) cut(entries []entry.Entry) ([]entry.Entry, error) {
	bounds := [2]int{-1, len(entries)}
	for i, cursor := range [...]struct{ name, id string }{{"before", p.Before}, {"after", p.After}} {
		if cursor.id == "" {
			continue
		}
		bounds[i] = slices.IndexFunc(entries, func(e entry.Entry) bool { return e.ID == cursor.id || e.GUID == cursor.id })
		if bounds[i] < 0 {
			return nil, Errorf(Invalid, "%s is not the id of any of the %d latest entries that the cloud has", cursor.name, len(entries))
		}
	}
	entries = entries[bounds[0]+1 : max(bounds[0]+1, bounds[1])]
	count := min(len(entries), p.Count)
	if p.Before == "" && p.After != "" {
		return entries[len(entries)-count:], nil
	}
	return entries[:count], nil
}

// Retrieve returns a page of Latest, with the feed's status.
func (c *Cloud) Retrieve(ctx context.Context, topic string, p Page) (f entry.Feed, status entry.Status, err error) {
	if f, err = c.Latest(ctx, topic, maxLatest); err != nil {
		return f, status, err
	}
	if f.Entries, err = p.cut(f.Entries); err != nil {
		return f, status, err
	}
	status, err = c.Status(ctx, topic)
	return f, status, err
}

// RetrieveMerged returns a page of the entries of all the feeds that some subscriptions are for, by date, each with its
// source. It shows who follows what, so it is for the operator's tokens alone. The feed has the given URL.
func (c *Cloud) RetrieveMerged(ctx context.Context, url string, filter HubFilter, p Page) (entry.Feed, entry.Status, error) {
	merged := entry.Feed{URL: url, ID: url, Title: "Retrieved entries", Updated: c.Now()}
	var urls []string
	err := c.eachAtHub(ctx, filter, SubscriptionID{}, func(s SubscriptionEntry) bool {
		if len(urls) == 0 || urls[len(urls)-1] != s.FeedURL {
			urls = append(urls, s.FeedURL)
		}
		return len(urls) <= maxMergedFeeds
	})
	switch {
	case err != nil:
	case len(urls) == 0:
		err = Errorf(NotFound, "no live subscription at the hub has such a callback")
	case len(urls) > maxMergedFeeds:
		err = Errorf(Invalid, "callback matches the subscriptions of more than %d feeds", maxMergedFeeds)
	}
	if err != nil {
		return merged, entry.Status{}, err
	}
	read := c.merge(ctx, &merged, urls)
	merged.Entries, err = p.cut(merged.Entries)
	return merged, entry.Status{Code: statusOK, Message: fmt.Sprintf("feeds read: %d of %d", read, len(urls))}, err
}

// merge gives a feed the newest of others' entries, and returns how many of those feeds could be read in time.
func (c *Cloud) merge(ctx context.Context, merged *entry.Feed, urls []string) (read int) {
	ctx, cancel := context.WithTimeout(ctx, mergeTime)
	defer cancel()
	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(8) // a feed whose body is not stored yet is fetched
	for i := 0; i < len(urls) && ctx.Err() == nil; i++ {
		group.Go(func() error {
			if f, err := c.Latest(ctx, urls[i], maxLatest); err == nil {
				mu.Lock()
				defer mu.Unlock()
				merged.Merge(&f, maxLatest)
				read++
			}
			return nil
		})
	}
	_ = group.Wait() // none fails
	return read
}
