package cloud

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

const (
	// Up to baselinesAtOnce new feeds are read while their caller waits, for baselinePatience. More are queued.
	baselinesAtOnce  = 256
	baselinePatience = 3 * time.Second
	// FirehoseEntriesLife is how long listed feeds' entries are kept for the firehose, and how long after its last
	// follower they still are stored.
	FirehoseEntriesLife = 24 * time.Hour
)

// A Refusal is why one feed of several is not followed.
type Refusal struct {
	URL string // as spelled
	Err error
}

// Mention returns a URL, valid or not, as a refusal may quote it. Refusals are logged.
func Mention(raw string) string { return clip(loggable(raw), 160) }

// namingSlack is how much longer than promised a feed is made wanted, so that naming it again seldom writes.
func (c *Cloud) namingSlack() time.Duration { return c.cfg.Retention / 14 }

// admitAll returns the distinct feeds at urls, some perhaps refused. One that is Invalid refuses them all.
func (c *Cloud) admitAll(urls []string) ([]FollowedFeed, error) {
	feeds, seen := make([]FollowedFeed, 0, len(urls)), make(map[string]bool, len(urls))
	for _, raw := range urls {
		url, err := c.feedURL(raw)
		if err != nil {
			return nil, Errorf(Invalid, "url %q %v", Mention(raw), err)
		}
		if seen[url] {
			continue
		}
		f := FollowedFeed{URL: url}
		if raw = strings.TrimSpace(raw); raw != url && utf8.ValidString(raw) && !strings.ContainsFunc(raw, unicode.IsControl) {
			f.Spelled = strings.Clone(raw)
		}
		_, f.refusal = c.admit("url", url)
		feeds, seen[url] = append(feeds, f), true
	}
	return feeds, nil
}

// admitEdit is admitAll for feeds to add and to drop. Those to drop are looked up.
func (c *Cloud) admitEdit(ctx context.Context, add, drop []string) (added, dropped []FollowedFeed, err error) {
	if added, err = c.admitAll(add); err == nil {
		dropped, err = c.admitAll(drop)
	}
	if err != nil {
		return nil, nil, err
	}
	if err := c.store.LookUp(ctx, dropped); err != nil {
		return nil, nil, c.storeFailed(err)
	}
	return added, dropped, nil
}

func refusals(feeds []FollowedFeed) (all []Refusal) {
	for _, f := range feeds {
		if f.refusal != nil {
			all = append(all, Refusal{URL: cmp.Or(f.Spelled, f.URL), Err: f.refusal})
		}
	}
	return all
}

func firstRefusal(feeds []FollowedFeed) error {
	for _, f := range feeds {
		if f.refusal != nil {
			return Errorf(AsError(f.refusal).Code, "url %q is refused: %v", Mention(f.URL), f.refusal)
		}
	}
	return nil
}

// name makes feeds wanted that have been admitted and looked up, and marks those that a limit refuses.
func (c *Cloud) name(ctx context.Context, from Caller, feeds []FollowedFeed, entries bool) error {
	n := FollowRequest{Now: c.Now(), Caller: from.Network().String(), MaxFeeds: c.maxFeeds(from), Poll: c.cfg.Poll}
	if n.Until = n.Now.Add(c.cfg.Retention + c.namingSlack()); entries {
		n.EntriesUntil = n.Until
	}
	enough := n.Until.Add(-c.namingSlack() / 2)
	for i := range feeds {
		switch f := &feeds[i]; {
		case f.refusal != nil:
		case f.ID == 0 && c.full.Load():
			f.refusal = c.errFull()
		case f.Until.Before(enough) || entries && f.EntriesUntil.Before(enough):
			if f.refusal = c.wantQuery(ctx, f.URL, n.Caller, n.MaxFeeds); f.refusal == nil {
				f.Alias, n.Feeds = feedAlias(f.URL), append(n.Feeds, f)
			}
		}
	}
	n.QueueBaselines = len(n.Feeds) > baselinesAtOnce
	if err := c.store.FollowFeeds(ctx, n); err != nil {
		return c.storeFailed(err)
	}
	var wishes []wish
	for _, f := range n.Feeds {
		switch {
		case f.OverLimit:
			f.refusal = errTooManyFeeds(n.MaxFeeds)
		case f.Unread && n.QueueBaselines:
			c.baselines.wake()
		case f.Unread:
			wishes = append(wishes, wish{Lease: Lease{FeedURL: f.URL}, baseline: c.check(f.URL, request{baseline: true})})
		}
	}
	// A feed that can't be read just now is followed all the same, and its first ping counts as a change.
	c.awaitBaselines(ctx, wishes, time.Now().Add(baselinePatience))
	return nil
}

// stale reports whether a selection that was renewed at a time may no longer be wanted for the whole retention.
func (c *Cloud) stale(renewed time.Time) bool { return c.Now().Sub(renewed) >= c.namingSlack()/2 }

// renewFollowed keeps what open streams follow wanted. It runs before each sweep, which is what ends a naming.
func (c *Cloud) renewFollowed(ctx context.Context) error {
	t, now := c.tail, c.Now()
	due := map[*selection]bool{} // whether with entries
	ids := map[bool]map[int64]*interest{false: {}, true: {}}
	firehoseEntries := false
	t.mu.Lock()
	t.unloadLists(0)
	for f := range t.followers {
		firehoseEntries = firehoseEntries || f.firehose && f.entries || f.track != nil
		for _, s := range [...]*selection{f.own, f.list} {
			if s != nil && len(s.feeds) > 0 && (c.stale(s.renewed) || f.entries && c.stale(s.entriesRenewed)) {
				due[s] = due[s] || f.entries
			}
		}
	}
	for s, entries := range due {
		maps.Copy(ids[entries], s.feeds)
	}
	lists := slices.Collect(maps.Keys(t.lists))
	t.mu.Unlock()

	until := now.Add(c.cfg.Retention + c.namingSlack())
	err := cmp.Or(
		c.keepFirehoseEntries(ctx, firehoseEntries),
		c.store.KeepFollowed(ctx, slices.Sorted(maps.Keys(ids[false])), until, time.Time{}),
		c.store.KeepFollowed(ctx, slices.Sorted(maps.Keys(ids[true])), until, until))
	for i := 0; err == nil && i < len(lists); i++ {
		_, _, err = c.store.UseList(ctx, lists[i], now)
	}
	if err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for s, entries := range due {
		if s.renewed = now; entries {
			s.entriesRenewed = now
		}
	}
	return nil
}

// keepFirehoseEntries has listed feeds' entries stored for a while yet, if they are wanted.
func (c *Cloud) keepFirehoseEntries(ctx context.Context, wanted bool) error {
	enough := c.Now().Add(FirehoseEntriesLife)
	if !wanted || c.firehoseUntil.Load() >= enough.UnixMilli() {
		return nil
	}
	return c.raiseFirehoseEntries(ctx, enough.Add(time.Hour))
}

func (c *Cloud) raiseFirehoseEntries(ctx context.Context, atLeast time.Time) error {
	until, err := c.store.FirehoseEntries(ctx, atLeast)
	if err != nil {
		return c.storeFailed(err)
	}
	c.firehoseUntil.Store(until.UnixMilli())
	return nil
}

// keepsEntries reports whether a change's new entries are to be stored.
func (c *Cloud) keepsEntries(f Feed, req request, now time.Time) bool {
	if f.EntriesUntil.After(now) {
		return true
	}
	if c.firehoseUntil.Load() <= now.UnixMilli() || c.full.Load() {
		return false
	}
	sinceSearch := now.Sub(f.ListingTime).Abs()
	mayBeListedSoon := req.Weblog != nil || c.Owns(f.URL) || sinceSearch < LateListing || sinceSearch > rootListingLife
	return f.Listed || c.cfg.ListAll || mayBeListedSoon
}
