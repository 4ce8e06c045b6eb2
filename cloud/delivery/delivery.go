// Package delivery tells subscribers of changes. It walks each fan-out in chunks (fanout.go), makes one attempt for each
// subscriber (attempt.go), saves the results (saver.go), and retries what is owed.
package delivery

import (
	"context"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/check"
	"rsscloud/cloud/content"
	"rsscloud/cloud/internal/hostqueue"
	"rsscloud/cloud/internal/work"
	"rsscloud/cloud/stats"
)

// Store is what this package needs of the store.
type Store interface {
	// ClaimFanOuts claims the fan-outs that nobody is walking. Of one that is in slices, it leaves other nodes their share.
	ClaimFanOuts(ctx context.Context, now time.Time, limit int) ([]cloud.FanOut, error)
	// Chunk returns up to limit subscriptions of a feed whose keys come after the given one, in order.
	Chunk(ctx context.Context, feedID, after int64, limit int) ([]cloud.Subscriber, error)
	// News returns the greatest news of the versions after one and up to another, or NewsUnknown if that of any is unknown.
	News(ctx context.Context, feedID, after, through int64) (cloud.News, error)
	// ClaimOwed claims the notifications that are due, except those in some protocols. It also says when the next is due,
	// or zero.
	ClaimOwed(ctx context.Context, now time.Time, limit int, except ...cloud.Protocol) (owed []cloud.Owed, next time.Time, err error)
	// SaveResults saves the results in order, and then the progress. It returns the fan-outs, claimed, of the changes that
	// were waiting for one that has finished. It ignores what was done under a Claim that has lapsed.
	SaveResults(ctx context.Context, batch cloud.ResultBatch) ([]cloud.FanOut, error)
	// MakeDue brings forward the next attempt at a notification that is owed.
	MakeDue(ctx context.Context, id cloud.SubscriptionID, now time.Time) error
	// Holds reports whether a claim is still good. Once it is not, it never is again.
	Holds(cloud.Claim) bool
}

// Config is what a Service needs.
type Config struct {
	Runner     *work.Runner
	Store      Store
	Dispatcher *hostqueue.Dispatcher
	Contents   *content.Cache
	Counters   *stats.Counters
	Senders    Senders
	Clustered  bool
}

// A Service delivers notifications. It is safe for concurrent use.
type Service struct {
	runner     *work.Runner
	store      Store
	dispatcher *hostqueue.Dispatcher
	contents   *content.Cache
	counters   *stats.Counters
	senders    Senders
	clustered  bool

	fanOuts, retries *work.Loop
	saver            *saver
}

// New returns a Service. It must be closed, after the runner and the dispatcher.
func New(cfg Config) *Service {
	s := &Service{
		runner: cfg.Runner, store: cfg.Store, dispatcher: cfg.Dispatcher, contents: cfg.Contents, counters: cfg.Counters,
		senders: cfg.Senders, clustered: cfg.Clustered,
	}
	s.retries = cfg.Runner.NewLoop(s.claimOwed)
	s.fanOuts = cfg.Runner.NewLoop(s.claimFanOuts)
	s.saver = startSaver(s.save)
	return s
}

// Close saves the results that are still in memory.
func (s *Service) Close() { s.saver.close() }

// Committed starts the fan-out of a check. If that has a body, the fan-out takes over the buffer that holds it.
func (s *Service) Committed(draft *check.Draft, fanOut *cloud.FanOut) {
	switch {
	case fanOut != nil && draft.Body != nil:
		s.startFanOut(*fanOut, s.contents.Share(fanOut.FeedID, draft))
	case fanOut != nil:
		s.StartFanOut(*fanOut)
	case draft.Record.Outcome == cloud.Changed && draft.Feed.Wanted:
		s.SaveSoon() // this change's fan-out starts when the end of the last one is saved
	}
}

// SaveSoon has the results that are in memory saved without the usual delay.
func (s *Service) SaveSoon() { s.saver.urgent.Wake() }

// FanOutsStored says that another node has left a fan-out, or a slice of one, for this node to claim.
func (s *Service) FanOutsStored() { s.fanOuts.Wake() }

// RetriesDue says that someone has made owed notifications due.
func (s *Service) RetriesDue() { s.retries.Wake() }

// RetryNow makes the next attempt at an owed notification at once, even if the callback's host is thought to be down.
func (s *Service) RetryNow(ctx context.Context, id cloud.SubscriptionID, callback string) error {
	s.dispatcher.ProbeNow(cloud.Origin(callback))
	if err := s.store.MakeDue(ctx, id, s.runner.Now()); err != nil {
		return s.runner.StoreError(err)
	}
	s.retries.Wake()
	return nil
}

// Revise applies what a subscriber has just confirmed to its notifications that are still waiting for their host. One that
// was signed with a secret that has been replaced would be answered with a 2xx, and thrown away.
func (s *Service) Revise(confirmed *cloud.Intent) {
	var key int64 // it is costly, and seldom needed
	s.dispatcher.EachWaiting(cloud.Origin(confirmed.Callback), func(call hostqueue.Call) {
		a, ok := call.(*attempt)
		if !ok {
			return
		}
		if key == 0 {
			key = confirmed.Key()
		}
		switch {
		case a.Key != key:
		case confirmed.Mode == cloud.Unsubscribe:
			a.Expires = time.Time{}
		default:
			a.Subscription = confirmed.Subscription
		}
	})
}

// claimOwed starts the retries that are due, as fast as the dispatcher takes them.
func (s *Service) claimOwed(ctx context.Context) (time.Time, error) {
	s.dispatcher.AwaitDrained(ctx, hostqueue.Retry)
	if ctx.Err() != nil {
		return time.Time{}, nil
	}
	owed, next, err := s.store.ClaimOwed(ctx, s.runner.Now(), chunkSize, s.senders.Offline()...)
	calls := make([]hostqueue.Call, len(owed))
	for i, o := range owed {
		calls[i] = &attempt{service: s, Owed: o}
	}
	s.dispatcher.Submit(hostqueue.Retry, calls...)
	return next, err
}
