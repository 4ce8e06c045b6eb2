package superfeedr

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"rsscloud/cloud"
	"rsscloud/cloud/content"
	"rsscloud/discovery/entry"
)

const (
	maxMergedFeeds = 200
	mergeTimeout   = 20 * time.Second
	// mergeAtOnce is more than one, because a feed whose body is not stored yet must be fetched.
	mergeAtOnce = 8
)

// A Page is some of the latest entries.
type Page struct {
	Count int
	// These are ids of entries. The page is the entries next older than Before, or else those next newer than After.
	Before, After string
}

// cut takes the page from entries that are newest first. An Invalid error begins with "before" or "after".
func (p Page) cut(entries []entry.Entry) ([]entry.Entry, error) {
	before, err := indexOf(entries, "before", p.Before, -1)
	if err != nil {
		return nil, err
	}
	after, err := indexOf(entries, "after", p.After, len(entries))
	if err != nil {
		return nil, err
	}
	entries = entries[before+1 : max(before+1, after)]
	count := min(len(entries), p.Count)
	if p.Before == "" && p.After != "" {
		return entries[len(entries)-count:], nil
	}
	return entries[:count], nil
}

// indexOf returns the position of the entry whose id a parameter gave, or ifEmpty if it gave none.
func indexOf(entries []entry.Entry, parameter, id string, ifEmpty int) (int, error) {
	if id == "" {
		return ifEmpty, nil
	}
	i := slices.IndexFunc(entries, func(e entry.Entry) bool { return e.ID == id || e.AtomID() == id })
	if i < 0 {
		return 0, cloud.Errorf(cloud.Invalid, "%s is not the id of any of the %d latest entries that the cloud has", parameter, len(entries))
	}
	return i, nil
}

// Retrieve returns a page of a feed's latest entries, with the feed's status.
func (s *Service) Retrieve(ctx context.Context, topic string, p Page) (f entry.Feed, status entry.Status, err error) {
	f, err = s.contents.Latest(ctx, topic, content.MaxLatest)
	if err != nil {
		return f, status, err
	}
	f.Entries, err = p.cut(f.Entries)
	if err != nil {
		return f, status, err
	}
	status, err = s.Status(ctx, topic)
	return f, status, err
}

// RetrieveMerged returns a page of the entries of all the feeds that some subscriptions are for, by date and each with its
// source, as a feed at the given URL. It shows who follows what, so it is only for the operator's tokens.
func (s *Service) RetrieveMerged(ctx context.Context, url string, filter Filter, p Page) (entry.Feed, entry.Status, error) {
	merged := entry.Feed{URL: url, ID: url, Title: "Retrieved entries", Updated: s.runner.Now()}
	var urls []string
	err := s.eachSubscription(ctx, filter, cloud.SubscriptionID{}, func(sub cloud.SubscriptionEntry) bool {
		if len(urls) == 0 || urls[len(urls)-1] != sub.FeedURL {
			urls = append(urls, sub.FeedURL)
		}
		return len(urls) <= maxMergedFeeds
	})
	switch {
	case err != nil:
		return merged, entry.Status{}, err
	case len(urls) == 0:
		return merged, entry.Status{}, cloud.Errorf(cloud.NotFound, "no live subscription at the hub has such a callback")
	case len(urls) > maxMergedFeeds:
		return merged, entry.Status{}, cloud.Errorf(cloud.Invalid, "callback matches the subscriptions of more than %d feeds", maxMergedFeeds)
	}
	read := s.merge(ctx, &merged, urls)
	merged.Entries, err = p.cut(merged.Entries)
	return merged, entry.Status{Code: cloud.StatusOK, Message: fmt.Sprintf("feeds read: %d of %d", read, len(urls))}, err
}

// merge gives a feed the newest entries of others, and returns how many of those feeds could be read in time.
func (s *Service) merge(ctx context.Context, merged *entry.Feed, urls []string) (read int) {
	ctx, cancel := context.WithTimeout(ctx, mergeTimeout)
	defer cancel()
	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(mergeAtOnce)
	for _, url := range urls {
		if ctx.Err() != nil {
			break
		}
		group.Go(func() error {
			if f, err := s.contents.Latest(ctx, url, content.MaxLatest); err == nil {
				mu.Lock()
				defer mu.Unlock()
				merged.Merge(&f, content.MaxLatest)
				read++
			}
			return nil
		})
	}
	_ = group.Wait() // none of them fails
	return read
}
