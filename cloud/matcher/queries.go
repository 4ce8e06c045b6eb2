// Package matcher makes each track query that is wanted a feed, whose changes are its matches. So leases, fan-outs, retries
// and history need to know nothing about queries. The syntax of queries and their index are in package track.
package matcher

import (
	"bytes"
	"context"
	"fmt"
	"html"
	"slices"
	"strings"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/internal/admit"
	"rsscloud/cloud/internal/entrypack"
	"rsscloud/cloud/internal/work"
	"rsscloud/discovery/entry"
	"rsscloud/discovery/feed"
	"rsscloud/track"
)

// Store is what this package needs of the store.
type Store interface {
	Feed(ctx context.Context, url string) (cloud.Feed, error)
	// AddQuery has the events from now on matched against a query, for as long as its feed is wanted. A sweep gives the feed
	// a minute to become wanted. It reports false if the query is new and past the network's limit.
	AddQuery(ctx context.Context, q cloud.NewQuery) (bool, error)
	Tracker(ctx context.Context) (cloud.Tracker, error)
	// TakeTracker begins a new run, and so ends any other.
	TakeTracker(ctx context.Context) (cloud.Tracker, error)
	// Queries returns the queries after a serial number, in order.
	Queries(ctx context.Context, after int64, limit int) ([]cloud.StoredQuery, error)
	// RecordMatches saves matches as changes, and returns the fan-outs that it started and claimed. It ignores matches that
	// it has saved before. If the run has ended it saves nothing, and returns cloud.ErrOvertaken.
	RecordMatches(ctx context.Context, m cloud.Matches) ([]cloud.FanOut, error)
	// MatchedIDs returns the ids of the entries that a version of a query's feed brought, or nil if that is not stored.
	MatchedIDs(ctx context.Context, feedID, version int64) ([]int64, error)
	// MatchedEntry returns an entry as it was given, or nil if its source's Listing can no longer be public.
	MatchedEntry(ctx context.Context, id int64, listAll bool) ([]byte, error)
}

// A Firehose has the entries of listed feeds stored, so that they can be matched.
type Firehose interface {
	KeepEntries(ctx context.Context) error
}

// QueriesConfig is what Queries need.
type QueriesConfig struct {
	Runner    *work.Runner
	Store     Store
	Own       admit.OwnFeeds
	Firehose  Firehose
	PublicURL string
	CloudTags []string // the elements that name this cloud in a feed
	ListAll   bool
}

// Queries adds queries, and reads their stored matches.
type Queries struct {
	runner    *work.Runner
	store     Store
	own       admit.OwnFeeds
	firehose  Firehose
	publicURL string
	cloudTags []string
	listAll   bool
	added     func() // wakes the Matcher
}

// NewQueries returns the Queries in a store. They must be given to New before they are used.
func NewQueries(cfg QueriesConfig) *Queries {
	return &Queries{
		runner: cfg.Runner, store: cfg.Store, own: cfg.Own, firehose: cfg.Firehose,
		publicURL: cfg.PublicURL, cloudTags: cfg.CloudTags, listAll: cfg.ListAll,
	}
}

// Want starts the matching of a query whose feed a network is about to make wanted. It does nothing for any other feed.
// maxFeeds is the network's limit, as in a cloud.Grant.
func (qs *Queries) Want(ctx context.Context, url, network string, maxFeeds int) error {
	q, _ := qs.own.QueryAt(url) // the URL has been admitted
	if q == nil {
		return nil
	}
	if err := qs.firehose.KeepEntries(ctx); err != nil {
		return err
	}
	query := cloud.NewQuery{
		URL: strings.Clone(url), Title: cloud.Clip(titleOf(q), cloud.MaxName),
		Network: network, Max: min(maxFeeds, cloud.MaxQueriesPerCaller), Now: qs.runner.Now(),
	}
	added, err := qs.store.AddQuery(ctx, query)
	if err != nil {
		return qs.runner.StoreError(err)
	}
	if !added {
		return cloud.Errorf(cloud.Limited, "this address already tracks %d queries that nobody else did, which is the limit unless the cloud's "+
			"--unlimited includes it; one query can have many alternatives", query.Max)
	}
	qs.added()
	return nil
}

func titleOf(q *track.Query) string { return "Track: " + q.String() }

// EmptyFeed returns a query's feed, as Atom without entries.
func (qs *Queries) EmptyFeed(q *track.Query, updated time.Time) []byte {
	return qs.atom(q, entry.Feed{Updated: updated}, "", nil)
}

// atom returns a query's feed with these entries. It completes the head, and links to the next page unless that is "".
func (qs *Queries) atom(q *track.Query, head entry.Feed, next string, entries []entrypack.Entry) []byte {
	const endTag = "</feed>"
	head.URL = qs.own.TrackURL(q)
	head.Title = titleOf(q)
	head.Authors = []entry.Person{{Name: cloud.HostOf(head.URL)}}
	doc := entry.AppendAtom([]byte(`<?xml version="1.0" encoding="UTF-8"?>`+"\n"), head)
	doc = bytes.TrimSuffix(doc, []byte(endTag))
	doc = append(doc, strings.Join(qs.cloudTags, "")...)
	doc = fmt.Appendf(doc, `<link rel="hub" href="%s/websub"/>`, html.EscapeString(qs.publicURL))
	if next != "" { // RFC 5005 section 3
		doc = fmt.Appendf(doc, `<link rel="next" href="%s"/>`, html.EscapeString(next))
	}
	for _, e := range entries {
		doc = append(doc, '\n')
		doc = append(doc, e.Raw...)
	}
	return append(doc, endTag+"\n"...)
}

// Entries returns the packed entries that a version of a query's feed brought, or nil if they are not stored. They are put
// together each time, so that none is shown from a feed that has been unlisted since. Its error is the store's.
func (qs *Queries) Entries(ctx context.Context, q *track.Query, feedID, version int64) ([]byte, error) {
	ids, err := qs.store.MatchedIDs(ctx, feedID, version)
	if ids == nil {
		return nil, err
	}
	shell := entry.AppendAtom(nil, entry.Feed{URL: qs.own.TrackURL(q), Title: titleOf(q)})
	packed := entrypack.PackHead(entry.Head{Kind: feed.Atom, Shell: shell})
	for _, id := range slices.Backward(ids) {
		match, err := qs.store.MatchedEntry(ctx, id, qs.listAll)
		if err != nil {
			return nil, err
		}
		packed = append(packed, match...)
	}
	return packed, nil
}

// packMatch packs an entry as Atom. Its source is the feed in which the cloud found it, whatever it claims itself. That
// feed's URL is part of its key, so no feed can replace another's entry by using the same id.
func packMatch(source *entry.Feed, e entry.Entry) []byte {
	e.Source = source.AsSource()
	text := len(e.Summary) + len(e.Content)
	raw := entry.AppendAtomEntry(make([]byte, 0, text+text/4+1024), source, e) // Escapes and the other fields need some room.
	return entrypack.AppendEntry(nil, entrypack.Entry{
		Key: entrypack.KeyOf(source.URL + " " + e.AtomID()), Label: entry.Label{ID: e.ID, Change: e.Change, Copied: true},
		Size: len(raw) + entrypack.Overhead, Raw: raw,
	})
}

// seenEntries tells an entry's latest edit, which is read first, from its earlier ones.
type seenEntries map[uint64]bool

// add unpacks a match, which may be nil, and reports whether it is the first with its key.
func (s seenEntries) add(packed []byte) (e entrypack.Entry, isNew bool) {
	if packed == nil {
		return e, false
	}
	e, _ = entrypack.NextEntry(packed)
	isNew = !s[e.Key]
	s[e.Key] = true
	return e, isNew
}
