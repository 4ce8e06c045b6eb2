package hostqueue

import (
	"cmp"
	"container/list"
	"context"
	"time"

	"rsscloud/cloud"
)

// A worker is a goroutine that makes one call after another.
type worker struct {
	ctx     context.Context
	cancel  context.CancelFunc
	element *list.Element // in Dispatcher.workers
	call    Call
	class   Class
	lane    *lane
	down    *cloud.Failure // if set, the host is down, and the call gets this failure without being made
	started time.Time
}

// startWorkers starts a worker for each call that may start now, and the ticker if others must wait. The caller holds d.mu.
func (d *Dispatcher) startWorkers() {
	for d.workers.Len() < d.maxCalls {
		var next worker
		if !d.assign(&next) {
			break
		}
		w := new(next) // only now does it go on the heap
		w.element = d.workers.PushBack(w)
		w.ctx, w.cancel = context.WithCancel(d.runCtx)
		d.pool.Go(func() { d.work(w) })
	}
	if waiting, _ := d.waiting(); waiting && !d.ticking {
		d.ticking = true
		d.pool.Go(d.tick)
	}
}

// assign gives w the most urgent call that may start, and reports whether there was one.
func (d *Dispatcher) assign(w *worker) bool {
	for class := range classes {
		if class >= Bulk && !d.pacer.allows() {
			break
		}
		if d.hasItsShare(class) {
			continue
		}
		for !d.ready[class].Empty() {
			l := d.ready[class].Pop()
			l.inLine[class] = false
			canStart := l.canStart(class)
			if canStart {
				d.takeCall(w, l, class)
			}
			if d.ready[class].Empty() && d.drained[class] != nil {
				close(d.drained[class])
				d.drained[class] = nil
			}
			if canStart {
				return true
			}
		}
	}
	return false
}

func (d *Dispatcher) takeCall(w *worker, l *lane, class Class) {
	w.class, w.lane = class, l
	w.call, w.down = l.start(class, d.now)
	w.started = time.Now()
	d.queued--
	d.open[class]++
	if class >= Bulk {
		d.pacer.start()
	}
	d.markReady(l)
}

// hasItsShare keeps most sockets for first attempts, and some for the retries that are likely to succeed.
func (d *Dispatcher) hasItsShare(class Class) bool {
	return class >= Retry && d.open[class] >= max(1, d.maxCalls/4)
}

// waiting reports whether any call is ready to start, and whether one of those is within its class's share.
func (d *Dispatcher) waiting() (some, withinShare bool) {
	for class := range classes {
		if !d.ready[class].Empty() {
			some = true
			withinShare = withinShare || !d.hasItsShare(class)
		}
	}
	return some, withinShare
}

func (d *Dispatcher) work(w *worker) {
	defer w.cancel()
	for {
		var err error = w.down
		if w.down == nil {
			err = w.call.Make(w.ctx)
		}
		took := time.Since(w.started)
		w.call.Done(err)
		if !d.finish(w, err, took) {
			return
		}
	}
}

// finish notes the end of a worker's call, and reports whether the worker has been given another.
func (d *Dispatcher) finish(w *worker, err error, took time.Duration) (more bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	w.lane.active--
	if w.down == nil {
		w.lane.noteResult(err, took, d.now)
	}
	d.markReady(w.lane)
	if w.class >= Bulk {
		if err == nil && (w.lane.fastest == 0 || took < w.lane.fastest) {
			w.lane.fastest = took
		}
		d.pacer.finish(took, cmp.Or(w.lane.fastest, took))
	}
	d.open[w.class]--

	more = w.ctx.Err() == nil && d.assign(w)
	if more {
		d.workers.MoveToBack(w.element)
	} else {
		d.workers.Remove(w.element)
	}
	d.startWorkers()
	return more
}

// tick lets the pacer start more calls, for as long as any are waiting.
func (d *Dispatcher) tick() {
	pause := tick
	for ticking := true; ticking; {
		time.Sleep(pause)
		load := probeCPU()
		d.mu.Lock()
		moving := d.pacer.tick(load)
		d.startWorkers()
		waiting, withinShare := d.waiting()
		pause = tick
		if d.workers.Len() >= d.maxCalls || waiting && !withinShare {
			// Only the end of a call can free a socket now, so there is no hurry.
			d.cutOldestCalls()
			pause = 10 * tick
		}
		ticking = (moving || waiting) && !d.closed
		d.ticking = ticking
		d.mu.Unlock()
	}
}

// cutOldestCalls frees sockets when all are taken: it interrupts one old first attempt for each host that is waiting to
// make its own. Retries keep their whole timeout, so a subscriber that is merely slow gets through in the end.
func (d *Dispatcher) cutOldestCalls() {
	if d.workers.Len() < d.maxCalls {
		return
	}
	wanted := d.ready[Consent].Len() + d.ready[Small].Len() + d.ready[Bulk].Len()
	for e := d.workers.Front(); e != nil && wanted > 0; e = e.Next() {
		w := e.Value.(*worker)
		if time.Since(w.started) < patience {
			return
		}
		if w.class < Retry {
			w.cancel()
			wanted--
		}
	}
}
