// Package check takes a ping to a committed change. It fetches the feed, compares it with the last version, and saves
// what it found in one commit.
//
// A ping enters in ping.go, waits for its feed's turn in coalesce.go, and is checked and committed in run.go. Other
// packages take part through two interfaces: an Annotator adds to a check before its commit, and an Observer acts on it
// afterwards.
package check

import (
	"context"
	"net/netip"
	"sync"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/internal/admit"
	"rsscloud/cloud/internal/download"
	"rsscloud/cloud/internal/work"
	"rsscloud/cloud/stats"
	"rsscloud/discovery/entry"
	"rsscloud/discovery/feed"
)

// Store is what this package needs of the store.
type Store interface {
	// Feed returns the feed at a canonical URL. One that is unknown has only its URL set.
	Feed(ctx context.Context, url string) (cloud.Feed, error)
	// Aliases returns the wanted feeds that an alias reaches, apart from one, with the most subscribed first.
	Aliases(ctx context.Context, a cloud.Alias, except string, limit int) ([]string, error)
	// RecordCheck saves a check with all that it causes. It returns the fan-out that it started and claimed, if any. A
	// change that finds a fan-out running starts none, and is covered by the one that follows it.
	RecordCheck(ctx context.Context, c *cloud.Check) (*cloud.FanOut, error)
	// Memory returns the pages of a feed's memory of entries, as Check.Memory left them.
	Memory(ctx context.Context, feedID int64) ([][]byte, error)
	// Body returns the body of the feed's present version, in memory from alloc. It has no Bytes if none is stored.
	Body(ctx context.Context, feedID int64, alloc func(size int) ([]byte, error)) (cloud.Body, error)

	PutTask(ctx context.Context, t cloud.Task) error
	DropTask(ctx context.Context, kind cloud.TaskKind, key string) error
	// LastTask returns the task with the last key in a range, or nil.
	LastTask(ctx context.Context, kind cloud.TaskKind, first, last string) (*cloud.Task, error)
}

// HostedFeeds reads the feeds that the cloud hosts.
type HostedFeeds interface {
	// Body returns the Bytes and ContentType of a hosted feed. Its error holds a *cloud.Failure, or is Busy.
	Body(ctx context.Context, name string) (cloud.Body, error)
}

// A Firehose knows whether anybody follows all listed feeds.
type Firehose interface {
	// WantsEntries reports whether the firehose may need the new entries of a feed's change.
	WantsEntries(f *cloud.Feed, weblogPing bool, now time.Time) bool
}

// A Draft is a check on its way to its commit, with what the check has learnt.
type Draft struct {
	cloud.Check
	Ping     Ping // zero if no ping caused the check
	Provided bool // the content was given to the cloud, and not fetched
	// Normalised is the last of the check's Entries, if that was at hand.
	Normalised *entry.Feed
	// The Download and the Document are valid only during the calls of Annotate and Committed.
	Download download.Download
	Document feed.Document
}

// A Ping is what a check knows about the pings that caused it.
type Ping struct {
	At       time.Time
	From     netip.Addr
	Upstream bool          // one of them came through the feed's uplink
	Forced   bool          // it counts as a change whatever the fetch shows
	Weblog   *cloud.Weblog // if it was a weblog ping
}

// An Annotator adds to a check before the commit, so that its additions are saved together with the change or not at
// all. It is called for every check that has a Snapshot, whether or not Record.Outcome is cloud.Changed. So it must be
// quick, and must not write to the store.
type Annotator interface {
	Annotate(*Draft)
}

// An Observer is told of each check that was committed, whatever its outcome, with the fan-out that the commit started,
// if any. It must not block. It may take over the Download's Buffer, by setting that to nil.
type Observer interface {
	Committed(*Draft, *cloud.FanOut)
}

// Config is what a Checker needs.
type Config struct {
	Runner     *work.Runner
	Tasks      work.Tasks
	Store      Store
	Rules      *admit.Rules
	Downloader *download.Downloader
	Counters   *stats.Counters
	Hosted     HostedFeeds
	Firehose   Firehose
	ListAll    bool
	Node       string // this node's name in a cluster, or empty
}

// A Checker checks feeds. It is safe for concurrent use.
type Checker struct {
	runner     *work.Runner
	store      Store
	rules      *admit.Rules
	downloader *download.Downloader
	counters   *stats.Counters
	hosted     HostedFeeds
	firehose   Firehose
	listAll    bool
	node       string

	annotators []Annotator
	observers  []Observer

	rechecks, baselines *work.Queue

	mu      sync.Mutex
	byURL   map[string]*feedChecks
	started int64 // how often a feed with no check running has started one
}

// New returns a Checker.
func New(cfg Config) *Checker {
	c := &Checker{
		runner: cfg.Runner, store: cfg.Store, rules: cfg.Rules, downloader: cfg.Downloader, counters: cfg.Counters,
		hosted: cfg.Hosted, firehose: cfg.Firehose, listAll: cfg.ListAll, node: cfg.Node,
		byURL: map[string]*feedChecks{},
	}
	c.rechecks = cfg.Tasks.NewQueue(cloud.TaskRecheck, 1024, c.runRecheck)
	c.baselines = cfg.Tasks.NewQueue(cloud.TaskBaseline, 256, c.runBaseline)
	return c
}

// AddAnnotators adds annotators, which are called in this order. It must be called before the runner starts.
func (c *Checker) AddAnnotators(annotators ...Annotator) {
	c.annotators = append(c.annotators, annotators...)
}

// AddObservers adds observers, which are called in this order. It must be called before the runner starts.
func (c *Checker) AddObservers(observers ...Observer) {
	c.observers = append(c.observers, observers...)
}

// A Result is what came of a check.
type Result struct {
	Outcome    cloud.Outcome // empty if the cloud itself could not go on
	RetryAfter time.Duration // with cloud.Deferred: when the feed's origin will have time
	Err        error         // Unreadable if the feed could not be read, and Busy for a fault of the cloud
}

// Check checks a feed that may have changed without a ping.
func (c *Checker) Check(url string) Result { return c.start(url, request{unpinged: true}).wait() }

// FetchBody checks a feed and stores its body, whether or not it has changed.
func (c *Checker) FetchBody(url string) Result { return c.start(url, request{needsBody: true}).wait() }

// Activity reports whether any check is running, and returns a number that rises whenever one starts.
func (c *Checker) Activity() (running bool, started int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.byURL) > 0, c.started
}
