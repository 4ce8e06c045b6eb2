package matcher

import (
	"bytes"
	"context"
	"slices"
	"time"

	"rsscloud/cloud"
	"rsscloud/discovery/feed"
	"rsscloud/track"
)

// A query's feed holds up to so many of its latest matches, and so many bytes of them.
const (
	maxFeedEntries = 100
	maxFeedBytes   = 2 << 20
)

// A page gathers the entries of a query's feed, newest first.
type page struct {
	entries []feed.Entry
	seen    seenEntries
	bytes   int
}

func (p *page) add(packed []byte) {
	if p.full() {
		return
	}
	if e, isNew := p.seen.add(packed); isNew {
		p.entries = append(p.entries, e)
		p.bytes += len(packed)
	}
}

func (p *page) full() bool { return len(p.entries) == maxFeedEntries || p.bytes >= maxFeedBytes }

// Feed returns a query's latest matches as Atom. These are the matches that its subscribers were told of or, if there are
// none, those that a search finds.
func (m *Matcher) Feed(ctx context.Context, from cloud.Caller, q *track.Query) (cloud.Copy, error) {
	qs := m.queries
	f, err := qs.store.Feed(ctx, qs.own.TrackURL(q))
	if err != nil {
		return cloud.Copy{}, qs.runner.StoreError(err)
	}
	p := page{seen: seenEntries{}}
	updated := f.AsOf
	if f.Wanted && f.Version > 0 {
		err = qs.runner.StoreError(qs.addStoredMatches(ctx, &p, f))
	} else {
		updated, err = m.addSearchResults(ctx, &p, from, q)
	}
	if err != nil {
		return cloud.Copy{}, err
	}
	body := qs.atom(q, updated, p.entries)
	return cloud.Copy{Body: body, ContentType: cloud.AtomType, Tag: cloud.ETag(bytes.NewReader(body))}, nil
}

func (m *Matcher) addSearchResults(ctx context.Context, p *page, from cloud.Caller, q *track.Query) (updated time.Time, err error) {
	found, err := m.log.Search(ctx, from, q, maxFeedEntries)
	if len(found) == 0 {
		return time.Unix(0, 0), err // the present time would change the feed's ETag at every request
	}
	for _, match := range found {
		p.add(packMatch(match.Source, *match.Entry))
	}
	return found[0].Seen, err
}

func (qs *Queries) addStoredMatches(ctx context.Context, p *page, f cloud.Feed) error {
	readsLeft := 4 * maxFeedEntries // some matches are earlier edits, or are no longer listed
	for version := f.Version; version > 0; version-- {
		ids, err := qs.store.MatchedIDs(ctx, f.ID, version)
		if err != nil || ids == nil { // the earlier versions are past retention too
			return err
		}
		for _, id := range slices.Backward(ids) {
			packed, err := qs.store.MatchedEntry(ctx, id, qs.listAll)
			if err != nil {
				return err
			}
			p.add(packed)
			readsLeft--
			if p.full() || readsLeft == 0 {
				return nil
			}
		}
	}
	return nil
}

// URL returns the URL of a query's feed, which is also its topic.
func (m *Matcher) URL(q *track.Query) string { return m.queries.own.TrackURL(q) }
