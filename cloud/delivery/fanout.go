package delivery

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/content"
	"rsscloud/cloud/internal/hostqueue"
	"rsscloud/cloud/internal/work"
)

const (
	chunkSize = 256
	// maxChunksInFlight bounds the chunks of one fan-out whose progress is not saved. It is reached only if hosts are slow.
	maxChunksInFlight = 128
	// chunkPatience is how long a chunk waits for its notifications. Those that are still open are then recorded as owed,
	// and go on by themselves.
	chunkPatience = time.Second
)

// StartFanOut walks a fan-out that the caller has claimed.
func (s *Service) StartFanOut(f cloud.FanOut) { s.startFanOut(f, nil) }

// startFanOut takes over the pin on the fan-out's content, which may be nil.
func (s *Service) startFanOut(f cloud.FanOut, pinned *content.Content) {
	if !s.runner.Go(func() { s.walk(f, pinned) }) {
		pinned.Unpin()
	}
}

// claimFanOuts resumes the fan-outs that a stop, a crash or another node has left.
func (s *Service) claimFanOuts(ctx context.Context) (time.Time, error) {
	fanOuts, err := s.store.ClaimFanOuts(ctx, s.runner.Now(), chunkSize)
	for _, f := range fanOuts {
		s.StartFanOut(f)
	}
	if len(fanOuts) < chunkSize {
		return time.Time{}, err
	}
	return s.runner.Now().Add(work.MinPause), err
}

// walk notifies a feed's subscribers chunk by chunk, as fast as the dispatcher takes them, and saves its progress in order.
// After a crash, only the chunks past the saved progress are repeated.
func (s *Service) walk(f cloud.FanOut, pinned *content.Content) {
	defer func() { pinned.Unpin() }()
	news := sync.OnceValue(func() cloud.News { return s.newsOf(&f) })
	nextChunk := func(after int64) *chunk {
		ch := s.readChunk(&f, news, after)
		if ch != nil && ch.anyFat && pinned == nil {
			// The pin keeps the content loaded from one notification to the next.
			pinned = s.contents.Pin(f.FeedID, f.FeedURL, f.To)
		}
		return ch
	}
	progress := f
	ch := nextChunk(f.After)
	if ch == nil {
		return
	}
	if ch.last { // most fan-outs have one chunk, and need no second goroutine
		class := hostqueue.Bulk
		if len(ch.calls) <= hostqueue.Eager {
			class = hostqueue.Small
		}
		s.send(ch, class)
		s.saveProgress(&progress, ch)
		return
	}

	inFlight := make(chan *chunk, maxChunksInFlight)
	var saving sync.WaitGroup
	saving.Go(func() {
		for ch := range inFlight {
			s.saveProgress(&progress, ch)
		}
	})
	defer saving.Wait()
	defer close(inFlight)
	for {
		s.send(ch, hostqueue.Bulk)
		inFlight <- ch
		if ch.last {
			return
		}
		ch = nextChunk(ch.through)
		if ch == nil {
			return
		}
		s.dispatcher.AwaitDrained(s.runner.Context(), hostqueue.Bulk)
	}
}

// newsOf returns what a fan-out has for entry readers. If the store can't say, each attempt finds out for itself.
func (s *Service) newsOf(f *cloud.FanOut) cloud.News {
	if f.News != cloud.NewsUnknown {
		return f.News
	}
	news, err := s.store.News(s.runner.Context(), f.FeedID, f.From, f.To)
	s.runner.LogStoreError(err)
	return news
}

// A chunk is the notifications to a range of a feed's subscribers.
type chunk struct {
	after, through int64 // the range of keys
	last           bool
	anyFat         bool
	anyOwed        bool // a subscriber in the range was already owed a notification
	attempts       []attempt
	calls          []hostqueue.Call // the attempts
	class          hostqueue.Class
	sent           time.Time
	finished       chan struct{} // is closed when no attempt is open

	mu                             sync.Mutex
	told, failed, handedOver, open int
}

// readChunk returns the notifications to the subscribers after a key, or nil if the fan-out must not go on.
func (s *Service) readChunk(f *cloud.FanOut, news func() cloud.News, after int64) *chunk {
	subscribers := f.All
	if subscribers == nil {
		s.runner.Retry(func(ctx context.Context) (err error) {
			subscribers, err = s.store.Chunk(ctx, f.FeedID, after, chunkSize)
			return err
		})
	}
	if s.runner.Cancelled() || !s.store.Holds(f.Claim) {
		return nil
	}
	if f.Through != 0 {
		subscribers = slices.DeleteFunc(subscribers, func(sub cloud.Subscriber) bool { return sub.Key > f.Through })
	}
	ch := &chunk{
		after: after, through: after, last: len(subscribers) < chunkSize, finished: make(chan struct{}),
		attempts: make([]attempt, 0, len(subscribers)), calls: make([]hostqueue.Call, 0, len(subscribers)),
	}
	for _, sub := range subscribers {
		ch.through = sub.Key
		ch.anyOwed = ch.anyOwed || sub.Owed
		if sub.Owed || sub.Has >= f.To { // one that is owed a notification gets the newest version by its retry
			continue
		}
		if sub.Protocol.TakesEntries() && !news().Concerns(&sub.Subscription) {
			continue
		}
		sub.Has = max(sub.Has, f.From)
		ch.anyFat = ch.anyFat || sub.Protocol.Fat()
		owed := cloud.Owed{Subscriber: sub, FeedID: f.FeedID, FeedURL: f.FeedURL, Needs: f.To, Changed: f.Started, Claim: f.Claim}
		ch.attempts = append(ch.attempts, attempt{service: s, chunk: ch, Owed: owed})
		ch.calls = append(ch.calls, &ch.attempts[len(ch.attempts)-1])
	}
	return ch
}

func (s *Service) send(ch *chunk, class hostqueue.Class) {
	ch.class = class
	ch.sent = time.Now()
	ch.open = len(ch.calls)
	if ch.open == 0 {
		close(ch.finished)
	}
	s.dispatcher.Submit(class, ch.calls...)
}

// report counts the end of an attempt, and says whether the chunk was still waiting for it. If the attempt has a result to
// save, that reaches the saver before the chunk's progress does.
func (ch *chunk) report(a *attempt, err error) (counted bool) {
	ch.mu.Lock()
	defer ch.mu.Unlock()
	if a.overdue {
		return false
	}
	a.ended = true
	if err != nil || a.sent != a.Needs { // a plain success writes nothing
		a.saveResult(err, true)
	}
	switch {
	case a.empty:
	case err == nil:
		ch.told++
	case errors.Is(err, errHandedOver):
		ch.handedOver++
	default:
		ch.failed++
	}
	ch.open--
	if ch.open == 0 {
		close(ch.finished)
	}
	return true
}

// saveProgress waits for a chunk, records the attempts that are still open as owed, and moves the fan-out past it.
func (s *Service) saveProgress(f *cloud.FanOut, ch *chunk) {
	timer := time.NewTimer(time.Until(ch.sent.Add(chunkPatience)))
	defer timer.Stop()
	select {
	case <-ch.finished:
	case <-timer.C:
	}
	ch.mu.Lock()
	defer ch.mu.Unlock()
	now := s.runner.Now()
	if ch.open > 0 {
		for i := range ch.attempts {
			if a := &ch.attempts[i]; !a.ended {
				a.overdue = true
				result := a.result(a.Has, now)
				result.Open = true
				s.saver.add(unsaved{result: result})
			}
		}
	}
	f.After = ch.through
	f.Told += ch.told
	f.Failed += ch.failed
	f.Open += ch.open + ch.handedOver
	s.saver.add(unsaved{progress: &cloud.Progress{FanOut: *f, At: now, Since: ch.after, Hasten: ch.anyOwed, Finished: ch.last}})
}
