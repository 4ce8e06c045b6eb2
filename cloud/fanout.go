package cloud

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

const (
	chunkSize = 256
	// window bounds the chunks of one fan-out that are in flight. It is reached only when hosts are slow.
	window = 128
	// straggle is how long a chunk waits for its notifications. Those still open then get rows of their own.
	straggle = time.Second
)

// startFanOut walks a claimed fan-out, and takes over the pin on its content, which may be nil.
func (c *Cloud) startFanOut(f FanOut, pinned *content) {
	if !c.spawn(func() { c.walk(f, pinned) }) {
		c.unpin(pinned)
	}
}

func (c *Cloud) resumeFanOuts(ctx context.Context) (time.Time, error) {
	fanOuts, err := c.store.ClaimFanOuts(ctx, c.Now(), chunkSize)
	for _, f := range fanOuts {
		c.startFanOut(f, nil)
	}
	if len(fanOuts) < chunkSize {
		return time.Time{}, err
	}
	return c.Now().Add(gather), err
}

// walk notifies a feed's subscribers chunk by chunk, as fast as the dispatcher takes them, and saves its progress in
// order. A crash repeats only the chunks past the saved progress.
func (c *Cloud) walk(f FanOut, pinned *content) {
	defer func() { c.unpin(pinned) }()
	var inFlight chan *chunk
	var saving sync.WaitGroup
	progress := f
	for after, last := f.After, false; !last; {
		subs := f.All
		if subs == nil {
			c.persist(func(ctx context.Context) (err error) {
				subs, err = c.store.Chunk(ctx, f.FeedID, after, chunkSize)
				return err
			})
		}
		if c.life.Err() != nil || !c.store.Holds(f.Claim) {
			break
		}
		if f.Through != 0 {
			subs = slices.DeleteFunc(subs, func(s Subscriber) bool { return s.Key > f.Through })
		}
		last = len(subs) < chunkSize
		ch := c.newChunk(&f, subs, after, last)
		if ch.fat && pinned == nil {
			pinned = c.pin(f.FeedID, f.FeedURL, f.To)
		}
		if last && inFlight == nil {
			cl := classBulk
			if len(ch.calls) <= eager {
				cl = classSmall
			}
			ch.send(cl)
			c.saveProgress(&progress, ch)
			return
		}
		if inFlight == nil {
			inFlight = make(chan *chunk, window)
			saving.Go(func() {
				for ch := range inFlight {
					c.saveProgress(&progress, ch)
				}
			})
		} else {
			c.dispatcher.awaitDrained(c.life, classBulk)
		}
		ch.send(classBulk)
		inFlight <- ch
		after = ch.through
	}
	if inFlight != nil {
		close(inFlight)
		saving.Wait()
	}
}

// A chunk is the notifications to a range of a feed's subscribers.
type chunk struct {
	cloud          *Cloud
	since, through int64
	last, fat      bool
	class          class
	anyOwed        bool
	deliveries     []delivery
	calls          []call
	sent           time.Time
	finished       chan struct{}

	mu                             sync.Mutex
	told, failed, handedOver, open int
}

func (c *Cloud) newChunk(f *FanOut, subs []Subscriber, since int64, last bool) *chunk {
	ch := &chunk{
		cloud: c, since: since, through: since, last: last, finished: make(chan struct{}),
		deliveries: make([]delivery, 0, len(subs)), calls: make([]call, 0, len(subs)),
	}
	for _, s := range subs {
		ch.through = s.Key
		// One that is owed a notification gets the newest version by its retry.
		if ch.anyOwed = ch.anyOwed || s.Owed; s.Owed || s.Has >= f.To {
			continue
		}
		s.Has = max(s.Has, f.From)
		ch.fat = ch.fat || s.Protocol.Fat()
		ch.deliveries = append(ch.deliveries, delivery{cloud: c, chunk: ch, Owed: Owed{
			Subscriber: s, FeedID: f.FeedID, FeedURL: f.FeedURL, Needs: f.To, Changed: f.Started, Claim: f.Claim,
		}})
		ch.calls = append(ch.calls, &ch.deliveries[len(ch.deliveries)-1])
	}
	return ch
}

func (ch *chunk) send(cl class) {
	ch.class = cl
	ch.sent, ch.open = time.Now(), len(ch.calls)
	if ch.open == 0 {
		close(ch.finished)
	}
	ch.cloud.dispatcher.submit(cl, ch.calls...)
}

// report counts a delivery's end, and says whether the chunk was still waiting for it. What must be saved of it
// reaches the settler before the chunk's progress does.
func (ch *chunk) report(d *delivery, err error) (counted bool) {
	ch.mu.Lock()
	defer ch.mu.Unlock()
	if d.Owed.Owed {
		return false
	}
	d.ended = true
	if err != nil || d.sent != d.Needs {
		d.settle(err, true)
	}
	switch {
	case err == nil:
		ch.told++
	case errors.Is(err, errHandedOver):
		ch.handedOver++
	default:
		ch.failed++
	}
	if ch.open--; ch.open == 0 {
		close(ch.finished)
	}
	return true
}

// saveProgress waits for a chunk, turns its stragglers into owed notifications, and moves the fan-out past it.
func (c *Cloud) saveProgress(f *FanOut, ch *chunk) {
	timer := time.NewTimer(time.Until(ch.sent.Add(straggle)))
	defer timer.Stop()
	select {
	case <-ch.finished:
	case <-timer.C:
	}
	ch.mu.Lock()
	defer ch.mu.Unlock()
	now := c.Now()
	for i := 0; ch.open > 0 && i < len(ch.deliveries); i++ {
		if d := &ch.deliveries[i]; !d.ended {
			d.Owed.Owed = true
			result := d.result(d.Has, now)
			result.Open = true
			c.settler.add(settling{result: result})
		}
	}
	f.After, f.Told, f.Failed, f.Open = ch.through, f.Told+ch.told, f.Failed+ch.failed, f.Open+ch.open+ch.handedOver
	c.settler.add(settling{progress: &Progress{FanOut: *f, At: now, Since: ch.since, Hasten: ch.anyOwed, Finished: ch.last}})
}
