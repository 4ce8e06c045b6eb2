package eventlog

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"rsscloud/cloud"
	"rsscloud/cloud/check"
	"rsscloud/cloud/internal/admit"
	"rsscloud/cloud/internal/work"
)

// Up to baselinesAtOnce new feeds are read while their caller waits, for up to baselinePatience. More than that are queued.
const (
	baselinesAtOnce  = 256
	baselinePatience = 3 * time.Second
)

// FollowStore keeps which feeds are followed.
type FollowStore interface {
	// LookUp fills in the ID and the times of those feeds that are known.
	LookUp(ctx context.Context, feeds []cloud.FollowedFeed) error
	// FollowFeeds makes feeds wanted, and fills in their ID, Unread and OverLimit.
	FollowFeeds(ctx context.Context, r cloud.FollowRequest) error
	// KeepFollowed raises the times until which feeds are wanted, and their entries stored.
	KeepFollowed(ctx context.Context, feedIDs []int64, until, entriesUntil time.Time) error
}

// A Checker reads the feeds that have just become wanted.
type Checker interface {
	StartBaseline(url string, forEntries bool) *check.Baseline
	BaselinesStored()
}

// Queries starts the matching of a track query.
type Queries interface {
	// Want must be called before a feed is made wanted. It does nothing unless the feed is a query's.
	Want(ctx context.Context, url, network string, maxFeeds int) error
}

// wants makes the feeds of followers and lists wanted, and keeps them so.
type wants struct {
	runner    *work.Runner
	store     FollowStore
	rules     *admit.Rules
	checker   Checker
	queries   Queries
	tail      *tail
	retention time.Duration
	poll      time.Duration
}

// A Refusal is why one feed of several is not followed.
type Refusal struct {
	URL string // as spelled
	Err error
}

func refusals(feeds []cloud.FollowedFeed) (all []Refusal) {
	for _, f := range feeds {
		if f.Refusal != nil {
			all = append(all, Refusal{URL: cmp.Or(f.Spelled, f.URL), Err: f.Refusal})
		}
	}
	return all
}

func firstRefusal(feeds []cloud.FollowedFeed) error {
	for _, f := range feeds {
		if f.Refusal != nil {
			return cloud.Errorf(cloud.AsError(f.Refusal).Code, "url %q is refused: %v", cloud.Mention(f.URL), f.Refusal)
		}
	}
	return nil
}

// slack is how much longer than promised a feed is made wanted, so that following it again seldom needs a write.
func (w *wants) slack() time.Duration { return w.retention / 14 }

// isStale reports whether feeds that were made wanted at a time may no longer be wanted for the whole retention.
func (w *wants) isStale(renewed time.Time) bool { return w.runner.Now().Sub(renewed) >= w.slack()/2 }

// needsRenewal is isStale for a selection, and for its entries too if they are wanted. The caller holds tail.mu.
func (w *wants) needsRenewal(s *selection, entries bool) bool {
	return w.isStale(s.renewed) || entries && w.isStale(s.entriesRenewed)
}

// admit returns the distinct feeds at urls, of which some may be refused. One URL that is Invalid refuses them all.
func (w *wants) admit(urls []string) ([]cloud.FollowedFeed, error) {
	feeds := make([]cloud.FollowedFeed, 0, len(urls))
	seen := make(map[string]bool, len(urls))
	for _, raw := range urls {
		url, err := w.rules.FeedURL(raw)
		if err != nil {
			return nil, cloud.Errorf(cloud.Invalid, "url %q %v", cloud.Mention(raw), err)
		}
		if seen[url] {
			continue
		}
		seen[url] = true
		f := cloud.FollowedFeed{URL: url}
		if spelled := strings.TrimSpace(raw); spelled != url && utf8.ValidString(spelled) && !strings.ContainsFunc(spelled, unicode.IsControl) {
			f.Spelled = strings.Clone(spelled)
		}
		_, f.Refusal = w.rules.Admit("url", url)
		feeds = append(feeds, f)
	}
	return feeds, nil
}

// admitEdit is admit for feeds to add and feeds to drop. The latter are also looked up.
func (w *wants) admitEdit(ctx context.Context, add, drop []string) (added, dropped []cloud.FollowedFeed, err error) {
	added, err = w.admit(add)
	if err != nil {
		return nil, nil, err
	}
	dropped, err = w.admit(drop)
	if err != nil {
		return nil, nil, err
	}
	return added, dropped, w.lookUp(ctx, dropped)
}

func (w *wants) lookUp(ctx context.Context, feeds []cloud.FollowedFeed) error {
	return w.runner.StoreError(w.store.LookUp(ctx, feeds))
}

// want makes feeds wanted that have been admitted and looked up. It sets the Refusal of those that a limit refuses.
func (w *wants) want(ctx context.Context, from cloud.Caller, feeds []cloud.FollowedFeed, entries bool) error {
	r := cloud.FollowRequest{Now: w.runner.Now(), Caller: from.Network().String(), MaxFeeds: w.rules.MaxFeeds(from), Poll: w.poll}
	r.Until = r.Now.Add(w.retention + w.slack())
	if entries {
		r.EntriesUntil = r.Until
	}
	longEnough := r.Until.Add(-w.slack() / 2)
	for i := range feeds {
		switch f := &feeds[i]; {
		case f.Refusal != nil:
		case f.ID == 0 && w.rules.StoreFull():
			f.Refusal = w.rules.StoreFullError()
		case f.Until.Before(longEnough) || entries && f.EntriesUntil.Before(longEnough):
			f.Refusal = w.queries.Want(ctx, f.URL, r.Caller, r.MaxFeeds)
			if f.Refusal == nil {
				f.Alias = cloud.FeedAlias(f.URL)
				r.Feeds = append(r.Feeds, f)
			}
		}
	}
	r.QueueBaselines = len(r.Feeds) > baselinesAtOnce
	if err := w.store.FollowFeeds(ctx, r); err != nil {
		return w.runner.StoreError(err)
	}

	var baselines []*check.Baseline
	for _, f := range r.Feeds {
		switch {
		case f.OverLimit:
			f.Refusal = admit.TooManyFeedsError(r.MaxFeeds)
		case f.Unread && r.QueueBaselines:
			w.checker.BaselinesStored()
		case f.Unread:
			baselines = append(baselines, w.checker.StartBaseline(f.URL, entries))
		}
	}
	ctx, cancel := context.WithTimeout(ctx, baselinePatience)
	defer cancel()
	for _, b := range baselines {
		// A feed that can't be read just now is followed all the same, and its first ping counts as a change.
		_, _ = b.Wait(ctx)
	}
	return nil
}

// editSelection makes the added feeds wanted, and edits a selection. If it fails, the selection is as it was.
func (w *wants) editSelection(ctx context.Context, from cloud.Caller, s *selection, added, dropped []cloud.FollowedFeed, entries bool) error {
	now := w.runner.Now()
	if err := w.want(ctx, from, added, entries); err != nil {
		return err
	}
	w.tail.mu.Lock()
	defer w.tail.mu.Unlock()
	wasEmpty, err := w.tail.edit(s, added, dropped, w.rules.MaxFeeds(s.owner))
	if wasEmpty {
		s.markRenewed(now, entries)
	}
	return err
}

// renew keeps the feeds of open streams wanted.
func (w *wants) renew(ctx context.Context) error {
	t, now := w.tail, w.runner.Now()
	withEntries := map[*selection]bool{} // of the selections that are due
	plainFeeds, entryFeeds := map[int64]*member{}, map[int64]*member{}
	t.mu.Lock()
	for f := range t.followers {
		for _, s := range [...]*selection{f.own, f.list} {
			if s != nil && len(s.feeds) > 0 && w.needsRenewal(s, f.entries) {
				withEntries[s] = withEntries[s] || f.entries
			}
		}
	}
	for s, entries := range withEntries {
		if entries {
			maps.Copy(entryFeeds, s.feeds)
		} else {
			maps.Copy(plainFeeds, s.feeds)
		}
	}
	t.mu.Unlock()

	until := now.Add(w.retention + w.slack())
	if err := w.store.KeepFollowed(ctx, slices.Sorted(maps.Keys(plainFeeds)), until, time.Time{}); err != nil {
		return err
	}
	if err := w.store.KeepFollowed(ctx, slices.Sorted(maps.Keys(entryFeeds)), until, until); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for s, entries := range withEntries {
		s.markRenewed(now, entries)
	}
	return nil
}

// Renew keeps all that open streams follow wanted. It must be called before each sweep, which is what ends the wanting.
func (l *Log) Renew(ctx context.Context) error {
	t := l.tail
	t.mu.Lock()
	t.unloadLists(0) // a list that nobody follows is not renewed, so it must not stay in memory as if it were
	listIDs := slices.Collect(maps.Keys(t.lists))
	needsFirehoseEntries := false
	for f := range t.followers {
		needsFirehoseEntries = needsFirehoseEntries || f.needsFirehoseEntries()
	}
	t.mu.Unlock()

	if needsFirehoseEntries {
		if err := l.firehose.KeepEntries(ctx); err != nil {
			return err
		}
	}
	if err := l.wants.renew(ctx); err != nil {
		return err
	}
	return l.lists.markUsed(ctx, listIDs)
}
