// Package admit decides which feeds the cloud serves, and how many each caller may have it watch.
package admit

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"

	"rsscloud/cloud"
	"rsscloud/cloud/internal/work"
)

// Store is what this package needs of the store.
type Store interface {
	// Feed returns the feed at a canonical URL. One that is unknown has only its URL set.
	Feed(ctx context.Context, url string) (cloud.Feed, error)
}

// A Guard knows which addresses may be reached. A cloud.Fetcher is one.
type Guard interface {
	Permits(url string) error
}

// Settings are the operator's choices.
type Settings struct {
	PublicURL         string
	Topics            []string // canonical URL prefixes; if there are any, no other feeds are served
	MaxFeedsPerCaller int
	MaxData           int64
	Clustered         bool // the store is shared, which limits the length of URLs
}

// Rules applies the Settings and the address guard to feeds' URLs.
type Rules struct {
	OwnFeeds
	settings Settings
	runner   *work.Runner
	store    Store
	guard    Guard
	full     atomic.Bool // the store is over its size limit
}

// New returns the Rules of a cloud.
func New(runner *work.Runner, store Store, guard Guard, settings Settings) *Rules {
	return &Rules{OwnFeeds: NewOwnFeeds(settings.PublicURL), settings: settings, runner: runner, store: store, guard: guard}
}

// FeedURL is cloud.ParseURL for a feed: it also makes all spellings of a track query one URL. Its error is a clause that
// follows a name.
func (r *Rules) FeedURL(raw string) (string, error) {
	url, err := cloud.ParseURL(raw)
	if err != nil {
		return "", err
	}
	q, err := r.QueryAt(url)
	if err != nil {
		return "", fmt.Errorf("is refused: %w", err)
	}
	if q != nil {
		url = r.TrackURL(q)
	}
	if err := r.CheckLength(url); err != nil {
		return "", err
	}
	return url, nil
}

// CheckLength refuses a canonical URL that the store can't use as a key. Its error is a clause that follows a name.
func (r *Rules) CheckLength(url string) error {
	if r.settings.Clustered && len(url) > cloud.MaxSharedKey {
		return fmt.Errorf("is longer than %d bytes when escaped, which is the limit on PostgreSQL", cloud.MaxSharedKey)
	}
	return nil
}

// Admit returns the canonical URL of a feed that the cloud may serve, or else the refusal. It fetches nothing.
// parameter is the name under which the caller gave the URL.
func (r *Rules) Admit(parameter, raw string) (string, error) {
	url, err := r.FeedURL(raw)
	if err != nil {
		return "", cloud.Errorf(cloud.Invalid, "%s %v", parameter, err)
	}
	if !r.Serves(url) {
		return "", cloud.Errorf(cloud.Forbidden, "it is not among the feeds that this cloud serves (--topics)")
	}
	if err := r.Permits(url); err != nil {
		return "", err
	}
	return url, nil
}

// Serves reports whether --topics includes a canonical URL.
func (r *Rules) Serves(url string) bool {
	for _, prefix := range r.settings.Topics {
		if strings.HasPrefix(url, prefix) {
			return true
		}
	}
	return len(r.settings.Topics) == 0 || r.Owns(url)
}

// Permits refuses a feed whose URL alone shows that the address guard would not let it be fetched.
func (r *Rules) Permits(url string) error {
	if r.Owns(url) {
		return nil
	}
	if err := r.guard.Permits(url); err != nil {
		return &cloud.Error{Code: cloud.Forbidden, Message: err.Error(), Err: err}
	}
	return nil
}

// Feed reads the feed at a canonical URL. While the store is full, it refuses a feed that is new.
func (r *Rules) Feed(ctx context.Context, url string) (cloud.Feed, error) {
	f, err := r.store.Feed(ctx, url)
	if err != nil {
		return f, r.runner.StoreError(err)
	}
	if f.ID == 0 && r.StoreFull() {
		return f, r.StoreFullError()
	}
	return f, nil
}

// KnownFeed reads the feed at a URL as a caller spelled it, and refuses one that the cloud does not know.
func (r *Rules) KnownFeed(ctx context.Context, raw string) (cloud.Feed, error) {
	url, err := r.FeedURL(raw)
	if err != nil {
		return cloud.Feed{}, cloud.Errorf(cloud.Invalid, "url %v", err)
	}
	f, err := r.store.Feed(ctx, url)
	if err != nil {
		return f, r.runner.StoreError(err)
	}
	if f.ID == 0 {
		return f, cloud.Errorf(cloud.NotFound, "nobody has pinged that feed or subscribed to it")
	}
	return f, nil
}

// StoreFull reports whether the last sweep left the store over its size limit.
func (r *Rules) StoreFull() bool { return r.full.Load() }

// SetStoreFull notes the result of a sweep.
func (r *Rules) SetStoreFull(full bool) {
	wasFull := r.full.Swap(full)
	if full && !wasFull {
		r.runner.Log.Warn("the database is at its limit (--max-data): new feeds are refused", "bytes", r.settings.MaxData)
	}
}

// StoreFullError returns the refusal of something new while the store is full.
func (r *Rules) StoreFullError() error {
	return cloud.Errorf(cloud.Limited, "the cloud's database is at its limit of %d MB (--max-data), and takes no new feeds", r.settings.MaxData/1e6)
}

// MaxFeeds returns how many feeds a caller's network may make wanted. Zero is no limit.
func (r *Rules) MaxFeeds(from cloud.Caller) int {
	if from.Unlimited {
		return 0
	}
	return r.settings.MaxFeedsPerCaller
}

// TooManyFeedsError returns the refusal of a feed past MaxFeeds.
func TooManyFeedsError(limit int) error {
	return cloud.Errorf(cloud.Limited,
		"this address already follows %d feeds that nobody else did, which is the limit unless the cloud's --unlimited includes it", limit)
}
