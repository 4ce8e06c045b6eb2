package engine

import (
	"context"
	"maps"

	"rsscloud/cloud"
	"rsscloud/cloud/admin"
	"rsscloud/cloud/check"
	"rsscloud/cloud/console"
	"rsscloud/cloud/content"
	"rsscloud/cloud/delivery"
	"rsscloud/cloud/eventlog"
	"rsscloud/cloud/hosting"
	"rsscloud/cloud/inbox"
	"rsscloud/cloud/internal/admit"
	"rsscloud/cloud/internal/bodybuf"
	"rsscloud/cloud/internal/download"
	"rsscloud/cloud/internal/fetchlimit"
	"rsscloud/cloud/internal/hostqueue"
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

// A builder makes an Engine's services, each after those that it calls.
type builder struct {
	*Engine
	cfg       *Config
	clustered bool

	// The parts that only other services call.
	budget     *bodybuf.Budget
	downloader *download.Downloader
	firehose   *eventlog.Firehose
	queries    *matcher.Queries
	watches    *poll.Reporter
}

func build(cfg *Config) *Engine {
	b := builder{Engine: &Engine{store: cfg.Store}, cfg: cfg, clustered: cfg.Store.Node() != ""}
	b.buildFoundations()
	b.buildReaders()
	b.buildPingPath()
	b.buildBackgroundWork()
	b.buildSubscriptions()
	b.buildColdPaths()
	b.sweeper = newSweeper(b.Engine, cfg)
	if b.clustered {
		b.joinCluster()
	}
	return b.Engine
}

// buildFoundations makes what nearly every service uses: goroutines, rules, limits and counters.
func (b *builder) buildFoundations() {
	cfg := b.cfg
	b.runner = work.NewRunner(cfg.Now, cfg.Log)
	b.tasks = work.NewTasks(b.runner, b.store)
	b.rules = admit.New(b.runner, b.store, cfg.Fetcher, admit.Settings{
		PublicURL: cfg.PublicURL, Topics: cfg.Topics, MaxFeedsPerCaller: cfg.MaxFeedsPerCaller, MaxData: cfg.MaxData, Clustered: b.clustered,
	})

	fetches, polls, calls := cfg.shareSockets()
	limiter := fetchlimit.New(fetches, polls)
	b.runner.EverySecond(limiter.Prune)
	b.budget = bodybuf.New(cfg.MaxFeed, cfg.ScratchDir)
	b.downloader = download.New(b.runner, cfg.Fetcher, limiter, b.budget)
	b.dispatcher = hostqueue.New(b.runner.Context(), calls, b.runner.Now)
	b.runner.EverySecond(b.dispatcher.Prune)

	b.Counters = new(stats.Counters)
	b.Series = stats.NewSeries(b.runner, b.store, b.Counters)
	b.Totals = stats.NewTotals(b.runner, b.store)

	b.Senders = maps.Clone(cfg.Senders)
	for _, p := range inbox.Protocols {
		if b.Senders.Has(p) {
			b.Senders[p] = inbox.WrapSender(b.runner, b.store, b.Senders[p])
		}
	}
}

// buildReaders makes the parts of later packages that need only the store, and that a ping's way calls through interfaces.
func (b *builder) buildReaders() {
	cfg := b.cfg
	b.firehose = eventlog.NewFirehose(b.runner, b.store, b.rules, cfg.ListAll)
	b.queries = matcher.NewQueries(matcher.QueriesConfig{
		Runner: b.runner, Store: b.store, Own: b.rules.OwnFeeds, Firehose: b.firehose,
		PublicURL: cfg.PublicURL, CloudTags: cfg.CloudTags, ListAll: cfg.ListAll,
	})
	b.watches = poll.NewReporter(b.runner, b.store, b.rules, cfg.Poll)
	b.HostedFeeds = hosting.NewFeeds(b.runner, b.store, b.rules.OwnFeeds, cfg.CloudTags)
	b.BrandedHubs = hosting.NewHubs(b.runner, b.store, b.rules.BaseURL())
}

// buildPingPath makes what takes a ping to the subscribers and the streams.
func (b *builder) buildPingPath() {
	cfg := b.cfg
	b.Checker = check.New(check.Config{
		Runner: b.runner, Tasks: b.tasks, Store: b.store, Rules: b.rules, Downloader: b.downloader, Counters: b.Counters,
		Hosted: b.HostedFeeds, Firehose: b.firehose, ListAll: cfg.ListAll, Node: b.store.Node(),
	})
	b.Contents = content.New(content.Config{
		Runner: b.runner, Store: b.store, Rules: b.rules, Budget: b.budget, Checker: b.Checker,
		Hosted: b.HostedFeeds, Queries: b.queries, Statuses: b.watches, Retention: cfg.Retention,
	})
	b.deliveries = delivery.New(delivery.Config{
		Runner: b.runner, Store: b.store, Dispatcher: b.dispatcher, Contents: b.Contents, Counters: b.Counters,
		Senders: b.Senders, Clustered: b.clustered,
	})
	b.Events = eventlog.New(eventlog.Config{
		Runner: b.runner, Store: b.store, Rules: b.rules, Contents: b.Contents, Firehose: b.firehose, Checker: b.Checker, Queries: b.queries,
		Retention: cfg.Retention, Poll: cfg.Poll, ListAll: cfg.ListAll, Clustered: b.clustered,
	})
}

// buildBackgroundWork makes the services that run stored tasks, and lets them take part in checks.
func (b *builder) buildBackgroundWork() {
	cfg := b.cfg
	_, polls, _ := cfg.shareSockets()
	b.Poller = poll.New(poll.Config{
		Runner: b.runner, Tasks: b.tasks, Store: b.store, Rules: b.rules, Checker: b.Checker, Counters: b.Counters,
		Shortest: cfg.Poll, AtOnce: polls,
	})
	b.Uplinks = uplink.New(uplink.Config{
		Runner: b.runner, Tasks: b.tasks, Store: b.store, Rules: b.rules, Dispatcher: b.dispatcher, Checker: b.Checker,
		Hubs: b.BrandedHubs, Gateway: cfg.Gateway,
	})
	pages := listing.NewPages(b.runner, b.downloader)
	b.Listings = listing.New(listing.Config{
		Runner: b.runner, Tasks: b.tasks, Store: b.store, Rules: b.rules, Pages: pages, Log: b.Events, ListAll: cfg.ListAll,
	})
	relays := relay.New(relay.Config{
		Runner: b.runner, Tasks: b.tasks, Store: b.store, Dispatcher: b.dispatcher, Counters: b.Counters,
		Pages: pages, Checker: b.Checker, Relays: cfg.Relays,
	})
	b.Matcher = matcher.New(b.queries, b.tasks, b.Events, b.Contents, b.deliveries)

	b.Checker.AddAnnotators(b.Uplinks, poll.Announcements{PublicURL: cfg.PublicURL, Hubs: b.BrandedHubs}, b.Listings, relays)
	// The deliveries come last, because they take the download's buffer away.
	b.Checker.AddObservers(b.Events, b.Listings, relays, b.deliveries)
}

func (b *builder) buildSubscriptions() {
	cfg := b.cfg
	b.Subscriptions = subscribe.New(subscribe.Config{
		Runner: b.runner, Store: b.store, Rules: b.rules, Dispatcher: b.dispatcher, Counters: b.Counters, Senders: b.Senders,
		Checker: b.Checker, Deliveries: b.deliveries, Queries: b.queries, Uplinks: b.Uplinks, Lease: cfg.Lease, Poll: cfg.Poll,
	})
	b.Hub = subscribe.NewHub(b.Subscriptions, b.tasks, cfg.Fetcher, b.clustered)
	b.Accounts = subscribe.NewAccounts(b.Subscriptions, b.store)
	b.Inboxes = inbox.New(b.runner, b.store, b.Subscriptions)
}

// buildColdPaths makes the services that no other service calls.
func (b *builder) buildColdPaths() {
	cfg := b.cfg
	b.Tokens = admin.NewTokens(b.runner, b.store)
	b.Blocks = admin.NewBlocks(b.runner, b.store, cfg.Blocks, b.Events)
	b.Admin = admin.New(admin.Config{Runner: b.runner, Store: b.store, Rules: b.rules, Deliveries: b.deliveries, Log: b.Events, ListAll: cfg.ListAll})
	b.Uploads = hosting.NewUploads(b.HostedFeeds, b.Tokens, b.Checker, b.Events)
	b.FatPings = hosting.NewFatPings(b.runner, b.store, b.rules, b.Checker)
	b.Reports = console.NewReports(console.Config{
		Runner: b.runner, Store: b.store, Rules: b.rules, Watches: b.watches, Refusals: b.Subscriptions, Pending: b.Hub,
		Retention: cfg.Retention, ListAll: cfg.ListAll,
	})
	b.PublicStats = console.NewCounter(b.runner, b.store, cfg.ListAll)
	b.Superfeedr = superfeedr.New(superfeedr.Config{
		Runner: b.runner, Tasks: b.tasks, Store: b.store, Rules: b.rules, Dispatcher: b.dispatcher, Senders: b.Senders,
		Contents: b.Contents, Statuses: b.watches, Subscriptions: b.Subscriptions,
	})
}

// joinCluster has this node follow what the other nodes do.
func (e *Engine) joinCluster() {
	e.Events.OnNotice(cloud.NoticeBlocks, func(ctx context.Context, _ string) error { return e.Blocks.Reread(ctx) })
	e.runner.OnStart(func(ctx context.Context) {
		e.store.Listen(ctx, func(hint cloud.Hint) {
			switch hint {
			case cloud.HintEvent:
				e.Events.Appended()
			case cloud.HintFanOut:
				e.deliveries.FanOutsStored()
			case cloud.HintNotice:
				e.Events.NoticesPosted()
			}
		})
	})
}
