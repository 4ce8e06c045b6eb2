package delivery

import (
	"context"
	"sync"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/internal/fifo"
	"rsscloud/cloud/internal/work"
)

const (
	// saveDelay lets results gather into one commit. Nobody waits for them, and a crash merely repeats their work.
	saveDelay = 50 * time.Millisecond
	saveBatch = 256
)

// unsaved is something to save about an attempt or a chunk. Any of its parts may be missing.
type unsaved struct {
	result   *cloud.Result
	progress *cloud.Progress
	record   cloud.FeedRecord
}

// A saver saves what became of notifications, in the order in which it was told.
type saver struct {
	save func(cloud.ResultBatch) (saved bool)

	added, urgent work.Signal
	closing, done chan struct{}

	mu      sync.Mutex
	pending fifo.Queue[unsaved]
}

func startSaver(save func(cloud.ResultBatch) bool) *saver {
	s := &saver{save: save, added: work.NewSignal(), urgent: work.NewSignal(), closing: make(chan struct{}), done: make(chan struct{})}
	go s.run()
	return s
}

func (s *saver) add(item unsaved) {
	s.mu.Lock()
	s.pending.Push(item)
	s.mu.Unlock()
	s.added.Wake()
}

func (s *saver) close() {
	close(s.closing)
	<-s.done
}

func (s *saver) run() {
	defer close(s.done)
	for closing := false; !closing; {
		closing = s.await()
		for {
			batch, ok := s.take()
			if !ok {
				break
			}
			if !s.save(batch) {
				return // later progress must not be saved without this batch
			}
			if !closing && len(batch.Results)+len(batch.Progress) < saveBatch {
				break
			}
		}
	}
}

// await returns when it is time to save, and reports whether that is because the saver is closing.
func (s *saver) await() (closing bool) {
	select {
	case <-s.closing:
		return true
	case <-s.added:
	}
	select {
	case <-s.urgent:
	case <-s.closing:
	case <-time.After(saveDelay):
	}
	return false
}

// take returns the next batch. Records of notifications that differ only in their counts and times become one.
func (s *saver) take() (batch cloud.ResultBatch, ok bool) {
	type recordKey struct {
		feedID, version int64
		detail          string
	}
	recordIndex := map[recordKey]int{}
	s.mu.Lock()
	defer s.mu.Unlock()
	ok = !s.pending.Empty()
	for range min(s.pending.Len(), saveBatch) {
		item := s.pending.Pop()
		if item.result != nil {
			batch.Results = append(batch.Results, *item.result)
		}
		if item.progress != nil {
			batch.Progress = append(batch.Progress, *item.progress)
		}
		r := item.record
		if r.Kind == "" {
			continue
		}
		key := recordKey{r.FeedID, r.Version, r.Detail}
		if i, seen := recordIndex[key]; seen {
			batch.Records[i].Told += r.Told
			batch.Records[i].Failed += r.Failed
		} else {
			recordIndex[key] = len(batch.Records)
			batch.Records = append(batch.Records, r)
		}
	}
	return batch, ok
}

// save commits a batch, and starts what was waiting for it.
func (s *Service) save(batch cloud.ResultBatch) (saved bool) {
	s.runner.Retry(func(ctx context.Context) error {
		batch.Now = s.runner.Now()
		next, err := s.store.SaveResults(ctx, batch)
		for _, f := range next {
			s.StartFanOut(f)
		}
		saved = err == nil
		return err
	})
	retriesChanged := len(batch.Results) > 0
	for _, p := range batch.Progress {
		retriesChanged = retriesChanged || p.Hasten
		if p.Finished && p.Sliced() {
			s.fanOuts.Wake() // there may be a slice that no other node has taken
		}
	}
	if retriesChanged {
		s.retries.Wake()
	}
	return saved
}
