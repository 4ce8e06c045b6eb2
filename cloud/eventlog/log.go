// Package eventlog lets followers read the log of changes, each through a filter and at its own pace. It also keeps the
// lists of feeds that followers can name.
//
// A Follower is a filter and a cursor, and has no queue. While there is any follower, the tail reads new events once,
// keeps the last few thousand, and wakes the followers whom they concern. A follower that is further behind reads the
// store.
package eventlog

import (
	"context"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/check"
	"rsscloud/cloud/content"
	"rsscloud/cloud/internal/admit"
	"rsscloud/cloud/internal/work"
	"rsscloud/internal/wait"
)

const (
	// MaxBatch is the most events that one read returns.
	MaxBatch = 1000
	// scanSpan is how many events one scan of the store looks at, which takes a few milliseconds.
	scanSpan = 20_000
	// tailPause lets a rush of changes share one read of the log, and one write to each client.
	tailPause = 5 * time.Millisecond
)

// EventStore keeps the event log.
type EventStore interface {
	// LogBounds returns the cursors between which the log is complete. It is trimmed only from its start.
	LogBounds(ctx context.Context) (horizon, head int64, err error)
	// AdvanceEventID makes the log's ids go on from this one, unless they are already past it.
	AdvanceEventID(ctx context.Context, id int64, now time.Time) error
	// Step returns the id that is at most so many events after a cursor, or before it if the number is negative. Past the
	// log's ends, that is math.MaxInt64 or zero. known says whether the cursor is itself an id in the log.
	Step(ctx context.Context, cursor int64, events int) (id int64, known bool, err error)
	// Events returns the events that pass a scan, up to its limit.
	Events(ctx context.Context, s cloud.Scan) ([]cloud.Event, error)
	// CursorAt returns the cursor before the first event that is kept and is no older than t.
	CursorAt(ctx context.Context, t time.Time) (int64, error)
	// Notices returns what the other nodes of a cluster have posted since the last call.
	Notices(ctx context.Context) ([]cloud.Notice, error)
}

// Store is what this package needs of the store.
type Store interface {
	EventStore
	FollowStore
	ListStore
}

// Config is what a Log needs.
type Config struct {
	Runner    *work.Runner
	Store     Store
	Rules     *admit.Rules
	Contents  *content.Cache
	Firehose  *Firehose
	Checker   Checker
	Queries   Queries
	Retention time.Duration
	Poll      time.Duration // the shortest time between polls
	ListAll   bool
	Clustered bool
}

// A Log is the event log. It is safe for concurrent use.
type Log struct {
	runner    *work.Runner
	store     EventStore
	contents  *content.Cache
	firehose  *Firehose
	retention time.Duration
	listAll   bool

	tail     *tail
	wants    *wants
	lists    *Lists
	matching *matching
	notices  *notices // nil unless the cloud is a cluster

	tailLoop  *work.Loop
	followers atomic.Int64 // including those that are still joining
	// reading is held to move the tail's head, and to apply notices. So no event is judged by a list that another node had
	// edited before that event.
	reading sync.Mutex
	// scanning is held to scan the store, so that followers that catch up leave its other connections to pings.
	scanning chan struct{}
}

// New returns the Log of a store.
func New(cfg Config) *Log {
	l := &Log{
		runner: cfg.Runner, store: cfg.Store, contents: cfg.Contents, firehose: cfg.Firehose, retention: cfg.Retention, listAll: cfg.ListAll,
		tail: newTail(), matching: newMatching(cfg.Contents, cfg.Rules.OwnFeeds), scanning: make(chan struct{}, 1),
	}
	l.wants = &wants{
		runner: cfg.Runner, store: cfg.Store, rules: cfg.Rules, checker: cfg.Checker, queries: cfg.Queries, tail: l.tail,
		retention: cfg.Retention, poll: cfg.Poll,
	}
	l.lists = &Lists{runner: cfg.Runner, store: cfg.Store, rules: cfg.Rules, wants: l.wants, tail: l.tail}
	if cfg.Clustered {
		l.notices = newNotices(l)
	}
	l.jumpIDs()
	l.tailLoop = cfg.Runner.NewLoop(l.readTail)
	cfg.Runner.EverySecond(l.tail.unloadIdleLists)
	return l
}

// Lists returns the lists of feeds that followers can name.
func (l *Log) Lists() *Lists { return l.lists }

// Event ids stay ahead of a clock that ticks faster than any log grows on average.
const (
	idEpoch         = 1767225600_000 // the start of 2026, in Unix milliseconds
	idsAMillisecond = 32
	maxJumpID       = 1 << 46 // is reached in about seventy years, and leaves room for cloud.EntriesPerEvent
)

// jumpIDs makes this run's ids start past any that another log can have given out by now. So however the data was restored
// or replaced, a cursor from what was lost is not the id of any event, and its follower is told that it missed some.
func (l *Log) jumpIDs() {
	now := l.runner.Now()
	if id := (now.UnixMilli() - idEpoch) * idsAMillisecond; id < maxJumpID {
		l.runner.LogStoreError(l.store.AdvanceEventID(l.runner.Context(), id, now))
	}
}

// Committed notes the event of a check that found a change.
func (l *Log) Committed(draft *check.Draft, _ *cloud.FanOut) {
	if draft.Record.Outcome != cloud.Changed {
		return
	}
	if l.followers.Load() > 0 {
		l.contents.KeepEntries(draft)
	}
	l.Appended()
}

// Appended says that the log has grown.
func (l *Log) Appended() {
	if l.followers.Load() > 0 {
		l.tailLoop.Wake()
	}
}

// Invalidate says that a feed has been unlisted or deleted, or that the log has been trimmed. Followers that are behind then
// read the store, which knows about that, and not the events that are in memory.
func (l *Log) Invalidate() {
	l.reading.Lock()
	defer l.reading.Unlock()
	l.invalidate()
}

// invalidate is Invalidate for a caller that holds l.reading.
func (l *Log) invalidate() {
	l.contents.NewEdition()
	l.tail.dropRecent()
}

// EndFollowers ends the streams of the callers for whom refuse returns an error.
func (l *Log) EndFollowers(refuse func(cloud.Caller) error) {
	t := l.tail
	t.mu.Lock()
	defer t.mu.Unlock()
	for f := range t.followers {
		if err := refuse(f.caller); err != nil {
			f.end(err, t.head)
		}
	}
}

func (l *Log) readTail(ctx context.Context) (time.Time, error) {
	if l.followers.Load() == 0 {
		return time.Time{}, nil
	}
	l.reading.Lock()
	before := l.tail.head
	err := l.advanceTail(ctx)
	moved := l.tail.head != before
	l.reading.Unlock()
	if moved {
		wait.Sleep(ctx, tailPause)
	}
	return time.Time{}, err
}

// advanceTail brings the tail's head to the end of the log. The caller holds l.reading.
func (l *Log) advanceTail(ctx context.Context) error {
	t := l.tail
	if !t.hasFollowers() {
		_, head, err := l.store.LogBounds(ctx)
		if err != nil {
			return err
		}
		if err := l.notices.apply(ctx); err != nil {
			return err
		}
		t.skipTo(head)
		return nil
	}
	for {
		events, err := l.store.Events(ctx, cloud.Scan{After: t.head, Through: math.MaxInt64, Limit: MaxBatch, IDJumps: true})
		if err != nil {
			return err
		}
		if err := l.notices.apply(ctx); err != nil {
			return err
		}
		matched, err := l.matching.followersOf(events, l.listAll)
		if err != nil {
			return err
		}
		t.add(events, matched, l.listAll)
		if len(events) < MaxBatch {
			return nil
		}
	}
}

// scan reads the store for a follower that is behind, and narrows the scan to the part that it covered. The ends of that
// part are ids of the log, despite its jumps. lost says that the scan began at a cursor that the log has trimmed, or never had.
func (l *Log) scan(ctx context.Context, s *cloud.Scan) (events []cloud.Event, lost bool, err error) {
	select {
	case l.scanning <- struct{}{}:
		defer func() { <-l.scanning }()
	case <-ctx.Done():
		return nil, false, cloud.ErrStopping
	}
	from, span := s.After, scanSpan
	if s.Backward {
		from, span = s.Through, -scanSpan
	}
	end, known, err := l.store.Step(ctx, from, span)
	if err != nil {
		return nil, false, l.runner.StoreError(err)
	}
	if s.Backward {
		s.After = end
	} else {
		s.Through = min(s.Through, end)
	}
	events, err = l.store.Events(ctx, *s)
	if err != nil {
		return nil, false, l.runner.StoreError(err)
	}
	horizon, _, err := l.store.LogBounds(ctx) // only now, because a sweep may have moved it meanwhile
	return events, s.After < horizon || s.After > horizon && !known, l.runner.StoreError(err)
}

// Recent returns up to limit of the firehose's last events, newest first, and the cursor that follows them. If hub is not
// nil, it returns only those of its topics. It looks back over one scan's span, so it is quick even if nothing is listed.
func (l *Log) Recent(ctx context.Context, hub *cloud.Hub, limit int) (recent []cloud.Event, cursor int64, err error) {
	_, cursor, err = l.store.LogBounds(ctx)
	if err != nil {
		return nil, 0, l.runner.StoreError(err)
	}
	start, _, err := l.store.Step(ctx, cursor, -scanSpan)
	if err != nil {
		return nil, 0, l.runner.StoreError(err)
	}
	s := cloud.Scan{After: start, Through: cursor, Limit: limit, Backward: true, ListedOnly: !l.listAll}
	if hub != nil {
		s.Limit = MaxBatch
	}
	events, err := l.store.Events(ctx, s)
	if err != nil {
		return nil, 0, l.runner.StoreError(err)
	}
	for _, e := range events {
		if e.InFirehose(l.listAll) && !e.Continues && hub.Covers(e.URL) && len(recent) < limit {
			recent = append(recent, e)
		}
	}
	return recent, cursor, nil
}
