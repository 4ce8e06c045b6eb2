//go:build trials && linux

package trials

import (
	"crypto/rand"
	"encoding/binary"
	"slices"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/engine"
	scan "rsscloud/discovery/feed"
)

// A seedFeed is a feed and its subscriptions, to be put straight into the store.
type seedFeed struct {
	url           string
	live, expired []cloud.Subscription
}

func (r *reader) subscription() cloud.Subscription {
	s := cloud.Subscription{Topic: r.feed.url, Callback: r.host.url(r.path()), Protocol: r.protocol, Secret: r.secret()}
	if r.protocol.Fat() {
		s.Hub = "/websub"
	} else if r.protocol != cloud.REST {
		s.Procedure = "notify"
	}
	return s
}

// seed subscribes readers before the cloud starts.
func (w *world) seed(readers []*reader) {
	w.tb.Helper()
	seedFeeds := seedFeedsOf(readers)
	w.seedEach(len(seedFeeds), func(i int) seedFeed { return seedFeeds[i] })
}

func seedFeedsOf(readers []*reader) (seedFeeds []seedFeed) {
	places := map[*feed]int{}
	for _, r := range readers {
		i, known := places[r.feed]
		if !known {
			i = len(seedFeeds)
			places[r.feed] = i
			seedFeeds = append(seedFeeds, seedFeed{url: r.feed.url})
		}
		seedFeeds[i].live = append(seedFeeds[i].live, r.subscription())
	}
	return seedFeeds
}

func (w *world) seedEach(n int, nth func(int) seedFeed) {
	w.tb.Helper()
	db := w.open()
	defer func() { must(w.tb, db.Close()) }()
	must(w.tb, each(n, 256, func(i int) error { return w.store(db, nth(i)) }))
}

// store saves what a baseline of twenty entries and the registrations would have. The digests match no real version.
func (w *world) store(db engine.Store, f seedFeed) error {
	ctx := w.tb.Context()
	now := time.Now()
	noise := make([]byte, 16+20*8)
	_, _ = rand.Read(noise) // it never fails
	alias := cloud.Alias(binary.BigEndian.Uint64(noise))
	_, err := db.RecordCheck(ctx, &cloud.Check{
		Feed: cloud.Feed{URL: f.url}, Record: cloud.Record{At: now, Kind: cloud.RecordFetch, Outcome: cloud.Baseline},
		Snapshot: &cloud.Snapshot{Kind: scan.RSS, Digest: noise[:16], EntryDigests: noise[16:], AsOf: now},
		Title:    "A weblog about this and that", Aliases: []cloud.Alias{alias, alias + 1}, ListingTime: now,
	})
	if err != nil {
		return err
	}
	grant := func(subs []cloud.Subscription, expires time.Time) error {
		g := cloud.Grant{Now: now, Expires: expires, Caller: "127.0.0.1/32"}
		for _, s := range subs {
			g.Leases = append(g.Leases, cloud.Lease{Subscription: s, FeedURL: f.url, Alias: alias})
		}
		if slices.ContainsFunc(subs, func(s cloud.Subscription) bool { return s.Protocol.Fat() }) {
			g.BodyUntil = expires
		}
		if slices.ContainsFunc(subs, func(s cloud.Subscription) bool { return s.Protocol == cloud.PuSH }) {
			g.EntriesUntil = expires
		}
		_, err := db.Subscribe(ctx, g)
		return err
	}
	if err := grant(f.live, now.Add(cloud.DefaultLease)); err != nil {
		return err
	}
	return grant(f.expired, now.Add(-2*cloud.DefaultLease))
}
