// Package cloud is the core: it subscribes, takes pings, checks feeds, delivers notifications and expires what is old.
// It declares the Store, Fetcher and Senders that it needs, and knows no wire protocol and no database.
package cloud

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/maypok86/otter/v2"

	"rsscloud/internal/memo"
)

// Defaults of a Config.
const (
	DefaultLease             = 24 * time.Hour
	DefaultRetention         = 7 * 24 * time.Hour
	DefaultMaxFeed           = 64 << 20
	DefaultMaxData           = 20e9
	DefaultMaxFeedsPerCaller = 200_000
	DefaultSockets           = 5632
)

// Config sets up a Cloud. The fields after Senders have defaults.
type Config struct {
	Store   Store
	Blocks  *Blocklist // from ReadBlocklist
	Fetcher Fetcher
	Senders map[Protocol]Sender

	PublicURL string   // without one, the cloud owns no feeds
	CloudTags []string // the elements that name this cloud in a feed
	Gateway   Gateway  // without one, the cloud subscribes nowhere
	Relays    []Relay  // to which confirmed weblog pings are passed on
	Log       *slog.Logger
	// Now is the clock of leases, retries and retention. Waits of a few seconds always run in real time.
	Now               func() time.Time
	Lease             time.Duration // of an rssCloud registration
	Retention         time.Duration // of history and events
	Poll              time.Duration // the shortest time between polls of a feed, up to MaxPoll; zero turns polling off
	Topics            []string      // canonical URL prefixes; if any, no other feeds are served
	ListAll           bool
	MaxFeed           int64  // bytes in a fetched feed, unpacked
	MaxData           int64  // bytes in the store
	MaxFeedsPerCaller int    // feeds that one network makes wanted
	Sockets           int    // outgoing requests at once
	SpoolDir          string // where large feeds wait while they download
}

// A Cloud tells subscribers when feeds change. It is safe for concurrent use.
type Cloud struct {
	cfg   Config
	store Store
	log   *slog.Logger
	own   ownFeeds

	memory     *memory
	origins    *origins
	checks     checks
	contents   contents
	dispatcher *dispatcher
	settler    *settler
	poller     poller
	pages      *pages
	tail       *tail
	normalised *normalised
	tracking   tracking
	counters   counters
	credits    credits
	census     reading[Census]
	health     reading[struct{}]

	refusals *otter.Cache[int64, RefusedTest]
	replays  replays
	served   *memo.Memo[string, served]      // by upload
	hubs     atomic.Pointer[map[string]*Hub] // by host; nil if there are none
	sampler  sampler
	survey   reading[Survey]

	node     string          // its name in a cluster
	unheeded map[Notice]bool // under tail.reading

	retries, fanOuts                                   *loop
	looks, baselines, verifications, listings, uplinks *queue
	loops                                              []*loop
	relays                                             *queue

	latest    atomic.Int64 // the latest Unix time that the clock has shown since the last sweep
	full      atomic.Bool  // the store is over its size limit
	requestID atomic.Int64 // of the last hub request
	// firehoseUntil is the time, in Unix milliseconds, until which listed feeds' entries are stored.
	firehoseUntil atomic.Int64

	life     context.Context // ends when running work must give up
	giveUp   context.CancelFunc
	claiming context.Context // ends when no more work may be claimed
	stop     context.CancelFunc

	mu      sync.Mutex
	closed  bool
	running crew
	working atomic.Int64 // goroutines started by spawn
}

// Start returns a running Cloud, which resumes whatever the store holds. It must be closed before the store is.
func Start(cfg Config) *Cloud {
	cfg.Log = cmp.Or(cfg.Log, slog.New(slog.DiscardHandler))
	clock := newSteadyClock(time.Now, cfg.Log)
	if cfg.Now == nil {
		cfg.Now = clock.now
	}
	cfg.Lease = cmp.Or(cfg.Lease, DefaultLease)
	cfg.Retention = cmp.Or(cfg.Retention, DefaultRetention)
	cfg.MaxFeed = cmp.Or(cfg.MaxFeed, DefaultMaxFeed)
	cfg.MaxData = cmp.Or(cfg.MaxData, DefaultMaxData)
	cfg.MaxFeedsPerCaller = cmp.Or(cfg.MaxFeedsPerCaller, DefaultMaxFeedsPerCaller)
	cfg.Sockets = cmp.Or(cfg.Sockets, DefaultSockets)

	c := &Cloud{cfg: cfg, store: cfg.Store, log: cfg.Log, own: newOwnFeeds(cfg.PublicURL)}
	c.life, c.giveUp = context.WithCancel(context.Background())
	c.claiming, c.stop = context.WithCancel(c.life)
	fetches, polls := max(1, cfg.Sockets/11), 0
	if cfg.Poll > 0 {
		polls = max(8, 2*fetches)
	}
	c.memory = newMemory(cfg.MaxFeed, cfg.SpoolDir)
	c.origins = newOrigins(fetches, polls)
	c.checks.flights = map[string]*flight{}
	c.contents.byFeed = map[int64]*content{}
	c.dispatcher = newDispatcher(c.life, max(2, cfg.Sockets-fetches-polls), cfg.Now)
	c.settler = newSettler()
	c.pages = newPages()
	c.refusals, c.sampler.minute = newRefusals(), c.Now().Truncate(time.Minute)
	c.leap(c.Now())
	c.tail, c.normalised = c.newTail(), newNormalised()
	_ = c.raiseFirehoseEntries(c.life, time.Time{}) // it logs a fault, and the next follower raises it again
	c.served = memo.New[string, served](servedBytes)
	_, _ = c.readHubs(c.life) // before the first call comes; its loop logs a fault

	c.retries = c.newLoop(c.claimOwed)
	c.looks = c.newQueue(TaskRecheck, 1024, c.lookAgain)
	c.baselines = c.newQueue(TaskBaseline, 256, c.takeStoredBaseline)
	c.verifications = c.newQueue(TaskVerify, 2048, c.verifyStored)
	c.listings = c.newQueue(TaskListing, 64, c.lookUpListing)
	c.uplinks = c.newQueue(TaskUplink, 256, c.tendUplink)
	c.relays = c.newQueue(TaskRelay, 1024, c.runRelay)
	c.startPolling(polls)
	c.replays = c.newReplays()
	c.fanOuts = c.newLoop(c.resumeFanOuts)
	c.joinCluster()
	c.startTracking()
	c.newLoop(c.newSweeper())
	c.newLoop(c.closeInboxes)
	c.newLoop(c.readHubs)
	c.newLoop(func(ctx context.Context) (time.Time, error) { return time.Time{}, c.sample(ctx, false) })
	c.newLoop(func(context.Context) (time.Time, error) {
		clock.compare()
		c.origins.prune()
		c.credits.prune(c.Now())
		c.tail.prune()
		c.dispatcher.prune()
		return time.Time{}, nil
	})
	for _, l := range c.loops {
		c.running.Go(func() { c.runLoop(l) })
	}
	c.running.Go(c.surveyEarly)
	go c.settle()
	return c
}

// Close stops claiming work, and gives what is under way until ctx ends to finish. Nothing is lost either way: what
// does not finish is in the store.
func (c *Cloud) Close(ctx context.Context) {
	c.stop()
	_ = poll(ctx, func() (bool, error) { return c.working.Load() == 0 && c.dispatcher.empty(), nil })
	c.mu.Lock()
	c.closed = true
	c.mu.Unlock()
	c.giveUp()
	c.running.Wait()
	c.dispatcher.close()
	c.settler.close()
	if err := cmp.Or(c.savePolls(), c.sample(context.WithoutCancel(ctx), true)); err != nil {
		c.log.Error("store failed", "err", err)
	}
}

// Drain returns when no work is running or due.
func (c *Cloud) Drain(ctx context.Context) error {
	return poll(ctx, func() (bool, error) {
		// A check is the only work that the store may not hold yet; it can start from stored work, and can cause more.
		before := c.checks.started()
		c.settler.hurry()
		for _, l := range c.loops {
			l.wake()
		}
		if _, overdue, err := c.PollDelay(ctx); overdue || err != nil || !c.checks.idle() {
			return false, err
		}
		idle, err := c.store.Idle(ctx, c.Now(), c.offline()...)
		return idle && c.checks.started() == before, err
	})
}

// Now is the cloud's time.
func (c *Cloud) Now() time.Time {
	now := c.cfg.Now()
	if now.Unix() > c.latest.Load() {
		c.latest.Store(now.Unix())
	}
	return now
}

// Lease is the life of an rssCloud registration.
func (c *Cloud) Lease() time.Duration { return c.cfg.Lease }

var errStopping = &Error{Code: Busy, Message: "the cloud is stopping", RetryAfter: 5 * time.Second}

// spawn runs work in a goroutine that Close waits for, unless it is too late for that.
func (c *Cloud) spawn(work func()) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return false
	}
	c.working.Add(1)
	c.running.Go(func() {
		defer c.working.Add(-1)
		work()
	})
	return true
}

// storeFailed logs a fault of the store, and returns what a caller is told of it.
func (c *Cloud) storeFailed(err error) *Error {
	if c.life.Err() != nil {
		return errStopping
	}
	c.log.Error("store failed", "err", err)
	return &Error{Code: Busy, Message: "the cloud could not store the call; its log says why", RetryAfter: 30 * time.Second, Err: err}
}

func (c *Cloud) orStoreFailed(err error) error {
	if err != nil {
		return c.storeFailed(err)
	}
	return nil
}

// persist repeats a write until it succeeds, for work whose claim would otherwise be held until the next start.
func (c *Cloud) persist(write func(context.Context) error) {
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		// The last try outlives the cloud, so that a clean stop saves what it can.
		err := write(context.WithoutCancel(c.life))
		if err == nil {
			return
		}
		c.log.Error("store failed", "err", err)
		if !sleep(c.life, pause) {
			return
		}
	}
}
