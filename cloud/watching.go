package cloud

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"rsscloud/discovery"
	"rsscloud/discovery/feed"
)

// AnnounceGrace is how long after a change its ping may come, and still count as having announced it.
const AnnounceGrace = 10 * time.Minute

// A Watcher is how the cloud learns of a feed's changes.
type Watcher string

// The watchers.
const (
	ByPings   Watcher = "pings" // also where nobody wants the feed, or polling is off
	ByHub     Watcher = "hub"   // through an uplink, at another cloud or hub
	ByPolling Watcher = "polling"
	ByHosting Watcher = "hosted"
	ByTrack   Watcher = "track"
)

// A Watch says how a feed is watched, and what came of its last fetch.
type Watch struct {
	By  Watcher
	Hub string // with ByHub, its origin
	// Period is the time between polls, and Next is when one is due. Both are zero if the feed is not polled. With
	// ByPings and ByHub they are those of the safety check.
	Period time.Duration
	Next   time.Time
	// LastFetch is the last check for any reason, and LastPoll the last poll. Each has no At if there was none; its
	// Status is the HTTP status, if one came, of a success too.
	LastFetch, LastPoll Record
}

// Watched is what the store knows that bears on how a feed is watched.
type Watched struct {
	ID                 int64 // zero if the cloud does not know the feed
	Readers            int   // its subscriptions, and one for any streams and lists; zero if it is not wanted
	Unread             bool  // it has no baseline
	Version, Announced int64 // the latter is the last that a ping announced
	Changed, AsOf      time.Time
	Hub                string    // the upstream of its uplink, if it has one
	HubUntil           time.Time // the end of the lease there
}

// A PollStore keeps what polling needs beside tasks. It gives a feed a TaskPoll whenever the feed becomes wanted.
type PollStore interface {
	// Watched reads the feed at a canonical URL.
	Watched(ctx context.Context, url string) (Watched, error)
	// LastCheck returns the newest record of a feed that has one of the Outcomes of a check. It has no At if none has.
	LastCheck(ctx context.Context, feedID int64) (Record, error)
	// UpdateTasks is UpdateTask for several, in one commit.
	UpdateTasks(ctx context.Context, tasks []Task) error
	// FirstDue returns the earliest time at which an unclaimed task of a kind is due, or zero.
	FirstDue(ctx context.Context, kind TaskKind) (time.Time, error)
}

// noteAnnouncement has a ping vouch for the version that its check leaves, unless that is only the feed's first sight.
func noteAnnouncement(check *Check, req request) {
	if check.vouched && len(check.Feed.Digest) > 0 && !req.Force {
		check.Announces = req.Pinged.Add(-AnnounceGrace)
	} else if req.supply != nil && check.Record.Outcome == Changed {
		check.Announces = check.Record.At.Add(-AnnounceGrace)
	}
}

// watcher says whether the feed's changes are being announced, and by whom.
func (w Watched) watcher(now time.Time) Watcher {
	switch {
	case w.Announced != w.Version && !w.awaitsPing(now):
		return ByPolling
	case w.HubUntil.After(now):
		return ByHub
	case w.Announced > 0 && w.Hub == "": // otherwise those pings came through an uplink that has lapsed
		return ByPings
	}
	return ByPolling
}

// vouches reports whether a feed's publisher is behind a ping for it. Anyone can ping, and a stranger's must not put off
// the polls.
func (c *Cloud) vouches(req request, d download, doc feed.Document) bool {
	if req.Upstream || req.From.IsValid() && req.From == d.Addr.Unmap() {
		return true
	}
	if doc.AdvertSum == 0 && len(d.Links) == 0 {
		return false
	}
	advert := discovery.AdvertOf(discovery.Source{URL: d.URL, ContentType: d.ContentType, Links: d.Links}, doc)
	isUs := func(url string) bool {
		return hostName(url) == hostName(c.cfg.PublicURL) || c.HubAt(hostName(url)) != nil
	}
	return slices.ContainsFunc(advert.Hubs, isUs) || slices.ContainsFunc(advert.Clouds, func(tag discovery.Cloud) bool { return isUs(tag.URL) })
}

// awaitsPing reports whether the one change that nobody announced is so new that its ping may be on its way.
func (w Watched) awaitsPing(now time.Time) bool {
	return w.Version == w.Announced+1 && now.Sub(w.Changed).Abs() < AnnounceGrace
}

// firstSeen is when the cloud first had the feed's present version.
func (w Watched) firstSeen() time.Time { return later(w.Changed, w.AsOf) }

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// Watch returns how the feed at a canonical URL is watched. It costs three reads by key.
func (c *Cloud) Watch(ctx context.Context, url string) (Watch, error) {
	watch := Watch{By: ByPings}
	if _, hosted := c.own.hostedName(url); hosted {
		watch.By = ByHosting
	} else if c.Owns(url) {
		watch.By = ByTrack
	}
	w, err := c.store.Watched(ctx, url)
	if err != nil || w.ID == 0 {
		return watch, c.orStoreFailed(err)
	}
	if watch.LastFetch, err = c.store.LastCheck(ctx, w.ID); err != nil || c.Owns(url) {
		return watch, c.orStoreFailed(err)
	}
	if last := &watch.LastFetch; !last.At.IsZero() && last.Outcome != NotRead {
		last.Status = cmp.Or(last.Status, statusOK)
	}
	now := c.Now()
	if c.cfg.Poll == 0 || w.Readers == 0 || !c.serves(url) {
		if w.HubUntil.After(now) {
			watch.By, watch.Hub = ByHub, Origin(w.Hub)
		}
		return watch, nil
	}
	if watch.By = w.watcher(now); watch.By == ByHub {
		watch.Hub = Origin(w.Hub)
	}
	t, err := c.store.LastTask(ctx, TaskPoll, url, url)
	if t == nil {
		return watch, c.orStoreFailed(err)
	}
	var s pollState
	_ = json.Unmarshal(t.Data, &s) // there is none before the first poll
	if watch.LastPoll = s.record(); !s.At.Before(watch.LastFetch.At) {
		watch.LastFetch = watch.LastPoll
	}
	watch.Period = s.period(w, c.cfg.Poll, now)
	watch.Next = later(later(t.Due, now), s.restsUntil(w, c.cfg.Poll, now))
	if t.Claimed && now.Sub(watch.LastFetch.At) < c.cfg.Poll { // it has just run, and is yet to be put back
		watch.Next = later(watch.Next, watch.LastFetch.At.Add(watch.Period))
	}
	return watch, nil
}
