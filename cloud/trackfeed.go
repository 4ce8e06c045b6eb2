package cloud

import (
	"bytes"
	"context"
	"encoding/hex"
	"fmt"
	"html"
	"slices"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"rsscloud/discovery/entry"
	"rsscloud/discovery/feed"
	"rsscloud/track"
)

// A query's feed holds so many of its latest matches, as far as they fit.
const (
	maxTrackFeed      = 100
	maxTrackFeedBytes = 2 << 20
	atomType          = "application/atom+xml; charset=utf-8"
)

// packMatch packs an entry as Atom. Its source is where the cloud found it, whatever it claims itself; and no feed's
// entry can stand in for another's by taking its id.
func packMatch(source *entry.Feed, e entry.Entry) []byte {
	e.Source = source.AsSource()
	raw := entry.AppendAtomEntry(nil, source, e)
	return packEntry(nil, feed.Entry{ID: xxh3.HashString(source.URL + " " + e.ID), Digest: xxh3.Hash(raw), Raw: raw})
}

// trackFrame is a query's feed with these entries.
func (c *Cloud) trackFrame(q *track.Query, updated time.Time, entries ...feed.Entry) []byte {
	const end = "</feed>"
	url := c.TrackURL(q)
	doc := entry.AppendAtom([]byte(`<?xml version="1.0" encoding="UTF-8"?>`+"\n"),
		entry.Feed{URL: url, Title: trackTitle(q), Updated: updated, Authors: []entry.Person{{Name: hostOf(url)}}})
	doc = append(bytes.TrimSuffix(doc, []byte(end)), strings.Join(c.cfg.CloudTags, "")...)
	doc = fmt.Appendf(doc, `<link rel="hub" href="%s/websub"/>`, html.EscapeString(c.cfg.PublicURL))
	for _, e := range entries {
		doc = append(append(doc, '\n'), e.Raw...)
	}
	return append(doc, end+"\n"...)
}

// loadTrack gives a query's content no entries, since each notification is sent just those that its subscriber lacks.
func (c *Cloud) loadTrack(ct *content, q *track.Query) {
	now := c.Now()
	ct.query, ct.body = q, Body{Bytes: c.trackFrame(q, now), ContentType: atomType, Kind: feed.Atom, Version: ct.floor, At: now}
}

// formatFor returns the protocol whose body a subscriber gets. For a query, WebSub gets PuSH's, as its section 7 allows:
// no fixed number of matches would hold all that are new.
func (ct *content) formatFor(p Protocol) Protocol {
	if ct.query != nil && p == WebSub {
		return PuSH
	}
	return p
}

// storedEntries is Store.Entries, also for the feed of a query, which may be nil. A query's are put together each time,
// so that none is shown from a feed that has been unlisted since.
func (c *Cloud) storedEntries(q *track.Query, feedID, version int64) ([]byte, error) {
	if q == nil {
		return c.store.Entries(c.life, feedID, version)
	}
	ids, err := c.store.MatchedIDs(c.life, feedID, version)
	if ids == nil {
		return nil, err
	}
	shell := entry.AppendAtom(nil, entry.Feed{URL: c.TrackURL(q), Title: trackTitle(q)})
	packed := packEntry(nil, feed.Entry{Digest: uint64(feed.Atom), Raw: shell})
	seen := map[uint64]bool{}
	for _, id := range slices.Backward(ids) {
		e, err := c.store.MatchedEntry(c.life, id, c.cfg.ListAll)
		if err != nil {
			return nil, err
		}
		if e != nil && firstSight(seen, e) {
			packed = append(packed, e...)
		}
	}
	return packed, nil
}

// Edition belongs in the key of whatever remembers a version's entries. A query's change when a feed is unlisted, and
// a hosted feed's go when it is deleted.
func (c *Cloud) Edition(url string) int64 {
	if !c.Owns(url) {
		return 0
	}
	return c.tail.forgotten.Load()
}

// unpackMatch undoes packMatch.
func unpackMatch(packed []byte) feed.Entry {
	e, _ := unpackEntry(packed)
	return e
}

// firstSight tells an entry's latest edit, which comes first, from the others.
func firstSight(seen map[uint64]bool, packed []byte) bool {
	id := unpackMatch(packed).ID
	defer func() { seen[id] = true }()
	return !seen[id]
}

// A trackPage gathers the entries of a query's feed, newest first.
type trackPage struct {
	entries []feed.Entry
	seen    map[uint64]bool
	bytes   int
}

func (p *trackPage) add(packed []byte) {
	if packed != nil && !p.full() && firstSight(p.seen, packed) {
		p.entries, p.bytes = append(p.entries, unpackMatch(packed)), p.bytes+len(packed)
	}
}

func (p *trackPage) full() bool {
	return len(p.entries) == maxTrackFeed || p.bytes >= maxTrackFeedBytes
}

// TrackFeed returns a query's latest matches as Atom: those that its subscribers were told of, or if there are none,
// those that Search finds.
func (c *Cloud) TrackFeed(ctx context.Context, from Caller, q *track.Query) (Copy, error) {
	f, err := c.store.Feed(ctx, c.TrackURL(q))
	if err != nil {
		return Copy{}, c.storeFailed(err)
	}
	page, updated := trackPage{seen: map[uint64]bool{}}, f.AsOf
	if f.Wanted && f.Version > 0 {
		err = c.addStoredMatches(ctx, &page, f)
	} else {
		var found []Match
		found, err = c.SearchEntries(ctx, from, q, maxTrackFeed)
		for _, m := range found {
			page.add(packMatch(m.Source, *m.Entry))
		}
		if updated = time.Unix(0, 0); len(found) > 0 { // and not now, which would change the tag
			updated = found[0].Seen
		}
	}
	if err != nil {
		return Copy{}, err
	}
	body := c.trackFrame(q, updated, page.entries...)
	sum := xxh3.Hash128(body).Bytes()
	return Copy{Body: body, ContentType: atomType, Tag: hex.EncodeToString(sum[:])}, nil
}

func (c *Cloud) addStoredMatches(ctx context.Context, page *trackPage, f Feed) error {
	reads := 4 * maxTrackFeed // some are edits, or are no longer listed
	for version := f.Version; version > 0; version-- {
		ids, err := c.store.MatchedIDs(ctx, f.ID, version)
		if err != nil {
			return c.storeFailed(err)
		} else if ids == nil {
			break // the rest are past retention too
		}
		for _, id := range slices.Backward(ids) {
			packed, err := c.store.MatchedEntry(ctx, id, c.cfg.ListAll)
			if err != nil {
				return c.storeFailed(err)
			}
			page.add(packed)
			if reads--; page.full() || reads == 0 {
				return nil
			}
		}
	}
	return nil
}
