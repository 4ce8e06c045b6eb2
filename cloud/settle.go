package cloud

import (
	"context"
	"sync"
	"time"
)

const (
	// settleDelay lets results gather into one commit. Nobody waits for them: a crash merely repeats their work.
	settleDelay = 50 * time.Millisecond
	settleBatch = 256
)

// A settling is something to save of a delivery or a chunk. Any of its parts may be missing.
type settling struct {
	result   *Result
	progress *Progress
	record   FeedRecord
}

// A settler saves what became of notifications, in the order in which it was told.
type settler struct {
	mu      sync.Mutex
	pending fifo[settling]

	added, urgent signal
	closing, done chan struct{}
}

func newSettler() *settler {
	return &settler{added: newSignal(), urgent: newSignal(), closing: make(chan struct{}), done: make(chan struct{})}
}

func (s *settler) add(item settling) {
	s.mu.Lock()
	s.pending.push(item)
	s.mu.Unlock()
	s.added.wake()
}

// hurry cuts the next delay short.
func (s *settler) hurry() { s.urgent.wake() }

func (s *settler) close() {
	close(s.closing)
	<-s.done
}

// take returns the next batch. Records that differ only in their counts and times become one.
func (s *settler) take() (batch ResultBatch, ok bool) {
	type likeness struct {
		feedID, version int64
		detail          string
	}
	alike := map[likeness]int{}
	s.mu.Lock()
	defer s.mu.Unlock()
	ok = !s.pending.empty()
	for range min(s.pending.len(), settleBatch) {
		item := s.pending.pop()
		if item.result != nil {
			batch.Results = append(batch.Results, *item.result)
		}
		if item.progress != nil {
			batch.Progress = append(batch.Progress, *item.progress)
		}
		r := item.record
		if r.Kind == RecordNotification {
			key := likeness{r.FeedID, r.Version, r.Detail}
			if i, seen := alike[key]; seen {
				batch.Records[i].Told += r.Told
				batch.Records[i].Failed += r.Failed
				continue
			}
			alike[key] = len(batch.Records)
		}
		if r.Kind != "" {
			batch.Records = append(batch.Records, r)
		}
	}
	return batch, ok
}

func (c *Cloud) settle() {
	s := c.settler
	defer close(s.done)
	for closing := false; !closing; {
		select {
		case <-s.added:
			select {
			case <-s.urgent:
			case <-s.closing:
			case <-time.After(settleDelay):
			}
		case <-s.closing:
			closing = true
		}
		for more := true; more; {
			batch, ok := s.take()
			if ok && !c.save(batch) {
				return // later progress must not be saved without it
			}
			more = ok && (closing || len(batch.Results)+len(batch.Progress) >= settleBatch)
		}
	}
}

func (c *Cloud) save(batch ResultBatch) (saved bool) {
	c.persist(func(ctx context.Context) error {
		batch.Now = c.Now()
		next, err := c.store.SaveResults(ctx, batch)
		for _, f := range next {
			c.startFanOut(f, nil)
		}
		saved = err == nil
		return err
	})
	hastened := false
	for _, p := range batch.Progress {
		if hastened = hastened || p.Hasten; p.Finished && p.Sliced() {
			c.fanOuts.wake() // for a slice that no other node has taken
		}
	}
	if len(batch.Results) > 0 || hastened {
		c.retries.wake()
	}
	return saved
}
