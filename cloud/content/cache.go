// Package content gives subscribers and readers a feed's body and its entries. A body is loaded once and shared by all
// who need it at the same time, and each payload of new entries is built once.
package content

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/check"
	"rsscloud/cloud/internal/admit"
	"rsscloud/cloud/internal/bodybuf"
	"rsscloud/cloud/internal/entrypack"
	"rsscloud/cloud/internal/work"
	"rsscloud/discovery/entry"
	"rsscloud/internal/memo"
	"rsscloud/track"
)

// Store is what this package needs of the store.
type Store interface {
	// Body returns the body of the feed's present version, in memory from alloc. It has no Bytes if none is stored.
	Body(ctx context.Context, feedID int64, alloc func(size int) ([]byte, error)) (cloud.Body, error)
	// KeepBody has the feed's bodies stored until at least the given time.
	KeepBody(ctx context.Context, feedID int64, until time.Time) error
	// Entries returns what one version added or changed, as a cloud.EntryBatch had it, or nil if that is not stored.
	Entries(ctx context.Context, feedID, version int64) ([]byte, error)
	// Memory returns the pages of a feed's memory of entries.
	Memory(ctx context.Context, feedID int64) ([][]byte, error)
}

// A Checker fetches a body that is not stored.
type Checker interface {
	FetchBody(url string) check.Result
}

// HostedFeeds has the bodies of hosted feeds, of which the store keeps no second copy.
type HostedFeeds interface {
	// CurrentBody returns the body and version of the hosted feed at a URL. ok is false if there is no such body.
	CurrentBody(ctx context.Context, url string) (body cloud.Body, ok bool, err error)
}

// QueryFeeds has the content of track queries' feeds, which is put together whenever it is read.
type QueryFeeds interface {
	// EmptyFeed returns a query's feed, as Atom without entries.
	EmptyFeed(q *track.Query, updated time.Time) []byte
	// Entries is Store.Entries for a query's feed.
	Entries(ctx context.Context, q *track.Query, feedID, version int64) ([]byte, error)
}

// Statuses tells how feeds are fetched, which Superfeedr's formats include.
type Statuses interface {
	// Status reads the feed's last check from the store, unless it is given one with a time.
	Status(ctx context.Context, topic string, lastCheck cloud.Record) (entry.Status, error)
}

// Config is what a Cache needs.
type Config struct {
	Runner    *work.Runner
	Store     Store
	Rules     *admit.Rules
	Budget    *bodybuf.Budget
	Checker   Checker
	Hosted    HostedFeeds
	Queries   QueryFeeds
	Statuses  Statuses
	Retention time.Duration
}

// A Cache shares feeds' bodies and entries. It is safe for concurrent use.
type Cache struct {
	runner    *work.Runner
	store     Store
	rules     *admit.Rules
	budget    *bodybuf.Budget
	checker   Checker
	hosted    HostedFeeds
	queries   QueryFeeds
	statuses  Statuses
	retention time.Duration

	mu     sync.Mutex
	byFeed map[int64]*Content // each feed's newest that is pinned

	// The two have separate slots, so that a crowd that asks for the latest entries holds up no stream.
	changes, latest entryCache
	edition         atomic.Int64
}

// An entryCache remembers normalised entries.
type entryCache struct {
	*memo.Memo[versionKey, *entry.Feed]
	slots chan struct{} // bound the memory and the store's connections that normalising takes
}

type versionKey struct{ feedID, version, edition int64 }

func newEntryCache() entryCache {
	return entryCache{memo.New[versionKey, *entry.Feed](4 << 20), make(chan struct{}, 2)}
}

// New returns a Cache.
func New(cfg Config) *Cache {
	return &Cache{
		runner: cfg.Runner, store: cfg.Store, rules: cfg.Rules, budget: cfg.Budget, checker: cfg.Checker,
		hosted: cfg.Hosted, queries: cfg.Queries, statuses: cfg.Statuses, retention: cfg.Retention,
		byFeed: map[int64]*Content{}, changes: newEntryCache(), latest: newEntryCache(),
	}
}

// Edition belongs in the key of any cache of a version's entries. For most feeds these never change. But a query's
// entries change when one of their sources is unlisted, and a hosted feed's go when it is deleted.
func (c *Cache) Edition(url string) int64 {
	if !c.rules.Owns(url) {
		return 0
	}
	return c.edition.Load()
}

// NewEdition says that a feed has been unlisted or deleted, or that the event log has been trimmed.
func (c *Cache) NewEdition() { c.edition.Add(1) }

// storedBatch returns the entries that a version of the feed at a URL added or edited, and whether they are stored. q is
// the feed's query, or nil.
func (c *Cache) storedBatch(url string, q *track.Query, feedID, version int64) (b entrypack.Batch, found bool, err error) {
	var packed []byte
	if q != nil {
		packed, err = c.queries.Entries(c.runner.Context(), q, feedID, version)
	} else {
		packed, err = c.store.Entries(c.runner.Context(), feedID, version)
	}
	batches := []entrypack.Batch{entrypack.Unpack(url, packed)}
	if q != nil {
		dropRepeats(batches) // An entry may have matched again, after an edit, before the version was made.
	}
	return batches[0], packed != nil, c.runner.StoreError(err)
}
