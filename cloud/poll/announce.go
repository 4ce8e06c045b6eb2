package poll

import (
	"slices"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/check"
	"rsscloud/discovery"
)

// AnnounceGrace is how long after a change its ping may come, and still count as having announced it.
const AnnounceGrace = 10 * time.Minute

// A Watcher is how the cloud learns of a feed's changes.
type Watcher string

// The watchers.
const (
	ByPings   Watcher = "pings" // also if nobody wants the feed, or polling is off
	ByHub     Watcher = "hub"   // through an uplink, at another cloud or hub
	ByPolling Watcher = "polling"
	ByHosting Watcher = "hosted"
	ByTrack   Watcher = "track"
)

// watcherOf says whether a feed's changes are being announced, and by whom.
func watcherOf(w cloud.Watched, now time.Time) Watcher {
	switch {
	case w.Announced != w.Version && !awaitsPing(w, now):
		return ByPolling
	case w.HubUntil.After(now):
		return ByHub
	case w.Announced > 0 && w.Hub == "": // with a Hub, those pings came through an uplink that has lapsed
		return ByPings
	}
	return ByPolling
}

// awaitsPing reports whether the one change that nobody has announced is so new that its ping may be on its way.
func awaitsPing(w cloud.Watched, now time.Time) bool {
	return w.Version == w.Announced+1 && now.Sub(w.Changed).Abs() < AnnounceGrace
}

// firstSeen returns when the cloud first had the feed's present version.
func firstSeen(w cloud.Watched) time.Time { return later(w.Changed, w.AsOf) }

// Hubs finds the branded hubs, which are this cloud under other names.
type Hubs interface {
	At(host string) *cloud.Hub
}

// Announcements is the check.Annotator that notes which versions a feed's publisher has announced. A feed is not polled
// while all its changes are announced.
type Announcements struct {
	PublicURL string
	Hubs      Hubs
}

// Annotate has the publisher's ping announce the version that its check leaves, unless that is only the feed's first sight.
func (a Announcements) Annotate(draft *check.Draft) {
	ping := &draft.Ping
	switch {
	case !ping.At.IsZero() && draft.Feed.HasBaseline() && !ping.Forced && a.isFromPublisher(draft):
		draft.Announces = ping.At.Add(-AnnounceGrace)
	case draft.Provided && draft.Record.Outcome == cloud.Changed:
		draft.Announces = draft.Record.At.Add(-AnnounceGrace)
	}
}

// isFromPublisher reports whether the feed's publisher is behind a ping. Anyone can ping, and a stranger's ping must not stop
// the polls.
func (a Announcements) isFromPublisher(draft *check.Draft) bool {
	ping, d := &draft.Ping, draft.Download
	if ping.Upstream || ping.From.IsValid() && ping.From == d.Addr.Unmap() {
		return true
	}
	isOwnPing := !ping.From.IsValid()
	if isOwnPing || draft.Document.AdvertSum == 0 && len(d.Links) == 0 {
		return false
	}
	advert := discovery.AdvertOf(d.Source(), draft.Document)
	return slices.ContainsFunc(advert.Hubs, a.isThisCloud) ||
		slices.ContainsFunc(advert.Clouds, func(tag discovery.Cloud) bool { return a.isThisCloud(tag.URL) })
}

func (a Announcements) isThisCloud(url string) bool {
	host := cloud.HostName(url)
	return host == cloud.HostName(a.PublicURL) || a.Hubs.At(host) != nil
}
