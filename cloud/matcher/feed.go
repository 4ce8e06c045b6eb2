package matcher

import (
	"context"
	"slices"
	"time"

	"rsscloud/cloud"
	"rsscloud/discovery/entry"
	"rsscloud/track"
)

// A Request asks for one page of a query's feed.
type Request struct {
	Query  *track.Query
	Before Position // where the page starts; zero for the latest matches
	// Tag is the Tag of the page that the reader got last time, or "".
	Tag string
}

// A Page is some of a query's matches as Atom, newest first.
type Page struct {
	cloud.Copy
	Next string // the URL of the page of older matches, or "" if there are none
}

// Feed returns a page of a query's matches, and makes the query wanted so that a reader who only polls misses none. Until
// there is a stored match, the page holds what a search finds.
func (m *Matcher) Feed(ctx context.Context, from cloud.Caller, r Request) (Page, error) {
	qs := m.queries
	url := m.URL(r.Query)
	if err := m.log.Want(ctx, from, url); err != nil {
		return Page{}, err
	}
	f, err := qs.store.Feed(ctx, url)
	if err != nil {
		return Page{}, qs.runner.StoreError(err)
	}
	b := newPageBuilder(r.Tag)
	updated := f.AsOf
	if f.Version > 0 {
		err = qs.runner.StoreError(qs.addStoredMatches(ctx, b, f, r.Before))
	} else {
		updated, err = m.addSearchResults(ctx, b, from, r.Query)
	}
	if err != nil {
		return Page{}, err
	}

	var page Page
	if b.next != (Position{}) {
		page.Next = url + "&" + BeforeParameter + "=" + b.next.String()
	}
	head := entry.Feed{Subtitle: collectingNotice(f.WantedAt), Updated: updated}
	page.Body = qs.atom(r.Query, head, page.Next, b.entries)
	page.ContentType = cloud.AtomType
	page.Tag = b.tag(f.Version, head.Subtitle)
	return page, nil
}

// collectingNotice tells a reader since when no match has been missed. That time is not known of a query that an earlier
// release stored.
func collectingNotice(since time.Time) string {
	if since.IsZero() {
		return "Collecting has begun: every match is kept."
	}
	return "Collecting has begun: every match since " + since.UTC().Format(time.RFC3339) + " is kept."
}

func (m *Matcher) addSearchResults(ctx context.Context, b *pageBuilder, from cloud.Caller, q *track.Query) (updated time.Time, err error) {
	found, err := m.log.Search(ctx, from, q, usualPageEntries)
	if len(found) == 0 {
		return time.Unix(0, 0), err // the present time would change the feed at every request
	}
	for _, match := range found {
		if !b.isFull(0) {
			b.add(packMatch(match.Source, *match.Entry))
		}
	}
	return found[0].Seen, err
}

// addStoredMatches adds the matches before a position, newest first, until the page is full.
func (qs *Queries) addStoredMatches(ctx context.Context, b *pageBuilder, f cloud.Feed, before Position) error {
	if before == (Position{}) || before.version > f.Version {
		before = Position{version: f.Version + 1}
	}
	last := before
	for version := min(before.version, f.Version); version > 0; version-- {
		ids, err := qs.store.MatchedIDs(ctx, f.ID, version)
		if err != nil || ids == nil { // the earlier versions are past retention too
			return err
		}
		for _, id := range slices.Backward(ids) {
			if version == before.version && id >= before.entry {
				continue
			}
			if b.isFull(version) {
				b.next = last
				return nil
			}
			packed, err := qs.store.MatchedEntry(ctx, id, qs.listAll)
			if err != nil {
				return err
			}
			b.add(packed)
			last = Position{version: version, entry: id}
		}
	}
	return nil
}

// URL returns the URL of a query's feed, which is also its topic.
func (m *Matcher) URL(q *track.Query) string { return m.queries.own.TrackURL(q) }
