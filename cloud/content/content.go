package content

import (
	"context"
	"sync"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/check"
	"rsscloud/cloud/internal/bodybuf"
	"rsscloud/discovery/entry"
	"rsscloud/discovery/feed"
	"rsscloud/track"
)

// maxNewest bounds the new entries that stay in memory for their fan-out, outside the budget for bodies.
const maxNewest = 64 << 10

// A Content is a feed's body at a given version or a later one. It stays in memory or on disk for as long as it is pinned.
type Content struct {
	cache      *Cache
	feedID     int64
	url        string
	minVersion int64
	pins       int // under Cache.mu

	loaded  chan struct{} // is closed once the fields below it are set
	body    cloud.Body
	buffer  *bodybuf.Buffer
	spilled *bodybuf.Spilled // if set, it replaces the buffer and the body's Bytes
	query   *track.Query     // if it is a query's feed
	err     error

	// If a check has shared the content, these save its notifications from reading what it has just stored.
	check      cloud.Record
	newest     []byte      // the packed entries of its own version
	newestFeed *entry.Feed // the same, normalised

	tagOnce sync.Once
	tag     string

	parsed parsed
}

// add makes a content with one pin its feed's newest. The caller holds c.mu.
func (c *Cache) add(feedID int64, url string, minVersion int64) *Content {
	ct := &Content{cache: c, feedID: feedID, url: url, minVersion: minVersion, pins: 1, loaded: make(chan struct{})}
	c.byFeed[feedID] = ct
	return ct
}

// Share takes over the buffer of a body that a check has just stored, and returns that content pinned.
func (c *Cache) Share(feedID int64, draft *check.Draft) *Content {
	c.mu.Lock()
	ct := c.add(feedID, draft.Feed.URL, draft.Body.Version)
	c.mu.Unlock()
	ct.body, ct.buffer = *draft.Body, draft.Download.Buffer
	draft.Download.Buffer = nil
	ct.check = draft.Record
	if n := len(draft.Entries); n > 0 && len(draft.Entries[n-1].Packed) <= maxNewest {
		ct.newest, ct.newestFeed = draft.Entries[n-1].Packed, draft.Normalised
	}
	ct.err = ct.retainOrSpill()
	close(ct.loaded)
	return ct
}

// Pin returns a feed's content at the given version or a later one, and starts loading it if need be. It must be unpinned.
func (c *Cache) Pin(feedID int64, url string, version int64) *Content {
	c.mu.Lock()
	defer c.mu.Unlock()
	if ct := c.byFeed[feedID]; ct != nil && ct.minVersion >= version {
		ct.pins++
		return ct
	}
	ct := c.add(feedID, url, version)
	loading := c.runner.Go(func() {
		ct.err = ct.load()
		close(ct.loaded)
		ct.Unpin()
	})
	if loading {
		ct.pins++ // for the loader, which can't unpin before c.mu is free
	} else {
		ct.err = cloud.ErrStopping
		close(ct.loaded)
	}
	return ct
}

// Unpin ends one use of the content, which may be nil.
func (ct *Content) Unpin() {
	if ct == nil {
		return
	}
	c := ct.cache
	c.mu.Lock()
	ct.pins--
	unused := ct.pins == 0
	if unused && c.byFeed[ct.feedID] == ct {
		delete(c.byFeed, ct.feedID)
	}
	c.mu.Unlock()
	if !unused {
		return
	}
	// Releasing a large buffer forces a collection, so nothing may still point to it.
	ct.body.Bytes, ct.parsed.doc = nil, nil
	c.budget.Release(ct.buffer)
	if ct.spilled != nil {
		ct.spilled.Release()
	}
	for _, payload := range ct.parsed.spilled {
		payload.Release()
	}
}

// retainOrSpill puts the body where peers may take their time over it: in memory if there is room, and else on disk.
func (ct *Content) retainOrSpill() (err error) {
	budget := ct.cache.budget
	if len(ct.body.Bytes) > 0 {
		if budget.Retain(ct.buffer) {
			return nil
		}
		ct.spilled, err = budget.Spill(ct.body.Bytes)
	}
	budget.Release(ct.buffer)
	ct.buffer, ct.body.Bytes = nil, nil
	if cloud.HasCode(err, cloud.Busy) {
		return err
	}
	return ct.cache.runner.StoreError(err)
}

func (ct *Content) load() error {
	c := ct.cache
	body, hosted, err := c.hosted.CurrentBody(c.runner.Context(), ct.url)
	if hosted || err != nil {
		ct.body = body
		return err
	}
	if q, _ := c.rules.QueryAt(ct.url); q != nil {
		// The body has no entries, because each notification holds just those that its subscriber lacks.
		now := c.runner.Now()
		ct.query = q
		ct.body = cloud.Body{Bytes: c.queries.EmptyFeed(q, now), ContentType: cloud.AtomType, Kind: feed.Atom, Version: ct.minVersion, At: now}
		return nil
	}
	return ct.loadStored()
}

// loadStored reads the stored body. There may be none, because nobody wanted it at the time or the space was needed. Then
// a check fetches it.
func (ct *Content) loadStored() error {
	const maxFetches = 2
	c := ct.cache
	for fetches := 0; ; fetches++ {
		var err error
		ct.body, err = c.store.Body(c.runner.Context(), ct.feedID, ct.allocate)
		switch {
		case err != nil:
			return c.runner.StoreError(err)
		case ct.body.Bytes != nil:
			return ct.retainOrSpill()
		case fetches == maxFetches:
			return &cloud.Error{Code: cloud.Busy, Message: "its origin is busy", RetryAfter: 5 * time.Second}
		}
		c.budget.Release(ct.buffer)
		ct.buffer = nil
		if result := c.checker.FetchBody(ct.url); result.Err != nil {
			return result.Err
		}
	}
}

// allocate replaces the content's buffer with one of a given size.
func (ct *Content) allocate(size int) (bytes []byte, err error) {
	c := ct.cache
	c.budget.Release(ct.buffer)
	ct.buffer, err = c.budget.Reserve(c.runner.Context(), size)
	if err != nil {
		return nil, err
	}
	return ct.buffer.Bytes, nil
}

func (ct *Content) wait(ctx context.Context) error {
	select {
	case <-ct.loaded:
		return ct.err
	case <-ctx.Done():
		return &cloud.Error{Code: cloud.Busy, Message: "it was not ready in time"}
	}
}

// spilledBody returns the body on disk, or a nil interface if it is in memory.
func (ct *Content) spilledBody() cloud.SpilledBody {
	if ct.spilled == nil {
		return nil
	}
	return ct.spilled
}
