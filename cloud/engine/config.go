package engine

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/admin"
	"rsscloud/cloud/check"
	"rsscloud/cloud/console"
	"rsscloud/cloud/content"
	"rsscloud/cloud/delivery"
	"rsscloud/cloud/eventlog"
	"rsscloud/cloud/hosting"
	"rsscloud/cloud/inbox"
	"rsscloud/cloud/internal/work"
	"rsscloud/cloud/listing"
	"rsscloud/cloud/matcher"
	"rsscloud/cloud/poll"
	"rsscloud/cloud/relay"
	"rsscloud/cloud/stats"
	"rsscloud/cloud/subscribe"
	"rsscloud/cloud/superfeedr"
	"rsscloud/cloud/uplink"
)

// Config sets up an Engine. The fields after Senders have defaults.
type Config struct {
	Store   Store
	Fetcher cloud.Fetcher
	Senders map[cloud.Protocol]cloud.Sender

	Blocks    *cloud.Blocklist // from admin.ReadBlocklist; the Fetcher and the Senders should have the same one
	PublicURL string           // without one, the cloud has no hosted feeds and no track queries
	CloudTags []string         // the elements that name this cloud in a feed
	Gateway   cloud.Gateway    // without one, the cloud subscribes nowhere
	Relays    []cloud.Relay    // to which confirmed weblog pings are passed on
	Log       *slog.Logger
	// Now is the clock of leases, retries and retention. Waits of a few seconds always run in real time.
	Now               func() time.Time
	Lease             time.Duration // of an rssCloud registration
	Retention         time.Duration // of history and events
	Poll              time.Duration // the shortest time between polls of a feed, up to cloud.MaxPoll; zero turns polling off
	Topics            []string      // canonical URL prefixes; if there are any, no other feeds are served
	ListAll           bool
	MaxFeed           int64  // bytes in a fetched feed, unpacked
	MaxData           int64  // bytes in the store
	MaxFeedsPerCaller int    // feeds that one network makes wanted
	Sockets           int    // outgoing requests at once
	ScratchDir        string // where large feeds wait while they are downloaded or sent
}

func (cfg *Config) fillDefaults() {
	cfg.Blocks = cmp.Or(cfg.Blocks, new(cloud.Blocklist))
	cfg.Log = cmp.Or(cfg.Log, slog.New(slog.DiscardHandler))
	cfg.Lease = cmp.Or(cfg.Lease, cloud.DefaultLease)
	cfg.Retention = cmp.Or(cfg.Retention, cloud.DefaultRetention)
	cfg.MaxFeed = cmp.Or(cfg.MaxFeed, cloud.DefaultMaxFeed)
	cfg.MaxData = cmp.Or(cfg.MaxData, cloud.DefaultMaxData)
	cfg.MaxFeedsPerCaller = cmp.Or(cfg.MaxFeedsPerCaller, cloud.DefaultMaxFeedsPerCaller)
	cfg.Sockets = cmp.Or(cfg.Sockets, cloud.DefaultSockets)
}

// shareSockets divides the outgoing sockets. Polls have their own, so that they take none from pings.
func (cfg *Config) shareSockets() (fetches, polls, calls int) {
	fetches = max(1, cfg.Sockets/11)
	if cfg.Poll > 0 {
		polls = max(8, 2*fetches)
	}
	return fetches, polls, max(2, cfg.Sockets-fetches-polls)
}

// A Store keeps everything that must survive a crash. It is all that the core's packages declare that they need.
//
// A method that writes returns once its change is on disk, whole or not at all. Work is claimed from the store, and stays
// claimed until it is finished or its cloud.Claim lapses.
type Store interface {
	work.TaskStore
	stats.SeriesStore
	stats.TotalsStore
	check.Store
	content.Store
	delivery.Store
	subscribe.Store
	subscribe.AccountStore
	eventlog.Store
	eventlog.FirehoseStore
	poll.Store
	listing.Store
	relay.Store
	uplink.Store
	matcher.Store
	hosting.FeedStore
	hosting.HubStore
	admin.Store
	admin.TokenStore
	admin.BlockStore
	console.Store
	console.CountStore
	inbox.Store
	superfeedr.Store

	// Node names this process among the nodes of a cluster. It is empty if the store can have no others.
	Node() string
	// Listen calls hear whenever another node has made work for this one, until ctx ends. Hints may be lost.
	Listen(ctx context.Context, hear func(cloud.Hint))
	// Idle reports whether no work is claimed or due, apart from the notifications in some protocols. Polls count only while
	// they are claimed, because polling may be off.
	Idle(ctx context.Context, now time.Time, except ...cloud.Protocol) (bool, error)
	// Sweep deletes what is past its retention, in steps that are too short to hold up other writes. It reports whether the
	// data is still over its size limit.
	Sweep(ctx context.Context, r cloud.Retention) (full bool, err error)
}
