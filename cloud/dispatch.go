package cloud

import (
	"cmp"
	"container/list"
	"context"
	"sync"
	"time"
)

// A class is how urgent a call is. Lower ones go first.
type class uint8

const (
	classConsent class = iota // someone is waiting for the answer
	classSmall                // a fan-out to a few
	classBulk
	classRetry
	classSilent // any notification to a host that has stopped answering
	classes
)

const (
	// When every socket is taken, a call older than this gives way to a first attempt, and is retried later.
	patience = time.Second
	// Past this many calls waiting in memory, those for hosts with a backlog wait in the store.
	crowdedCalls = 64 << 10
	// Past this many hosts, those in trouble are soon forgotten too.
	maxLanes = 20_000
)

// A call is one attempt to reach a subscriber.
type call interface {
	// host is an Origin: a name's port 80 may be closed while its port 443 is well.
	host() string
	make(context.Context) error
	// done gets the result of make, or the *Failure for which make was never called. It must not block.
	done(error)
}

// A dispatcher makes calls: hosts take turns within each class, so a slow one holds up no other.
type dispatcher struct {
	life     context.Context
	now      func() time.Time
	maxCalls int
	running  crew

	mu      sync.Mutex
	lanes   map[string]*lane
	ready   [classes]fifo[*lane]   // lanes that may have a call to start
	drained [classes]chan struct{} // to close when the class has none
	queued  int
	workers list.List // of *worker, by the start of their calls
	open    [classes]int
	ticking bool
	closed  bool
	pacer   pacer
}

// A worker is a goroutine that makes one call after another.
type worker struct {
	ctx     context.Context
	cancel  context.CancelFunc
	place   *list.Element
	call    call
	class   class
	lane    *lane
	verdict *Failure // in place of the call, as its host is down
	started time.Time
}

func newDispatcher(life context.Context, maxCalls int, now func() time.Time) *dispatcher {
	return &dispatcher{life: life, now: now, maxCalls: maxCalls, lanes: map[string]*lane{}}
}

func (d *dispatcher) submit(cl class, calls ...call) {
	type refusal struct {
		call    call
		failure *Failure
	}
	var refusals []refusal
	d.mu.Lock()
	for _, c := range calls {
		host := c.host()
		l := d.lanes[host]
		if l == nil {
			l = new(lane)
			d.lanes[host] = l
		}
		crowded := d.queued >= crowdedCalls && l.queued >= hostCalls || d.queued >= 2*crowdedCalls
		if d.closed || cl != classConsent && (crowded || l.backlogged()) {
			refusals = append(refusals, refusal{c, l.backlogFailure()})
			continue
		}
		if l.silent && cl != classConsent {
			l.calls[classSilent].push(c)
		} else {
			l.calls[cl].push(c)
		}
		l.queued++
		d.queued++
		d.offer(l)
	}
	if !d.ticking {
		d.pacer.reset()
	}
	d.hire()
	d.mu.Unlock()
	for _, r := range refusals {
		r.call.done(r.failure)
	}
}

// offer puts a lane in line for each class that it could start a call of.
func (d *dispatcher) offer(l *lane) {
	for cl := range classes {
		if !l.inLine[cl] && l.canStart(cl) {
			l.inLine[cl] = true
			d.ready[cl].push(l)
		}
	}
}

// eachWaiting visits the calls that have not started for a host, while none can.
func (d *dispatcher) eachWaiting(host string, visit func(call)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if l := d.lanes[host]; l != nil {
		for _, q := range l.calls {
			for _, c := range q.items[q.head:] {
				visit(c)
			}
		}
	}
}

// awaitDrained returns once no call of the class is waiting for anything but its own host.
func (d *dispatcher) awaitDrained(ctx context.Context, cl class) {
	d.mu.Lock()
	if d.ready[cl].empty() {
		d.mu.Unlock()
		return
	}
	if d.drained[cl] == nil {
		d.drained[cl] = make(chan struct{})
	}
	drained := d.drained[cl]
	d.mu.Unlock()
	select {
	case <-drained:
	case <-ctx.Done():
	}
}

// assign gives w the next call, if one may start.
func (d *dispatcher) assign(w *worker) bool {
	for cl := range classes {
		if cl >= classBulk && !d.pacer.allows() {
			break
		}
		if d.hasItsShare(cl) {
			continue
		}
		for !d.ready[cl].empty() {
			l := d.ready[cl].pop()
			l.inLine[cl] = false
			can := l.canStart(cl)
			if can {
				w.call, w.class, w.lane, w.started = l.calls[cl].pop(), cl, l, time.Now()
				w.verdict = l.start(cl, d.now)
				d.queued--
				if cl >= classBulk {
					d.pacer.start()
				}
				d.open[cl]++
				d.offer(l)
			}
			if d.ready[cl].empty() && d.drained[cl] != nil {
				close(d.drained[cl])
				d.drained[cl] = nil
			}
			if can {
				return true
			}
		}
	}
	return false
}

// hasItsShare keeps most sockets for first attempts, and some for the retries that are likely to succeed.
func (d *dispatcher) hasItsShare(cl class) bool {
	return cl >= classRetry && d.open[cl] >= max(1, d.maxCalls/4)
}

// waiting reports whether any call could start but for the sockets, and whether one is within its class's share.
func (d *dispatcher) waiting() (some, withinShare bool) {
	for cl := range classes {
		if !d.ready[cl].empty() {
			some, withinShare = true, withinShare || !d.hasItsShare(cl)
		}
	}
	return some, withinShare
}

// hire starts workers for the calls that may start, and the ticker for those that may not yet.
func (d *dispatcher) hire() {
	for d.workers.Len() < d.maxCalls {
		var next worker
		if !d.assign(&next) {
			break
		}
		w := new(next)
		w.place = d.workers.PushBack(w)
		w.ctx, w.cancel = context.WithCancel(d.life)
		d.running.Go(func() { d.work(w) })
	}
	if waiting, _ := d.waiting(); waiting && !d.ticking {
		d.ticking = true
		d.running.Go(d.tick)
	}
}

func (d *dispatcher) work(w *worker) {
	for more := true; more; {
		var err error = w.verdict
		if w.verdict == nil {
			err = w.call.make(w.ctx)
		}
		took := time.Since(w.started)
		w.call.done(err)

		d.mu.Lock()
		w.lane.finish(w.verdict == nil, err, took, d.now)
		d.offer(w.lane)
		if w.class >= classBulk {
			if err == nil && (w.lane.best == 0 || took < w.lane.best) {
				w.lane.best = took
			}
			d.pacer.finish(took, cmp.Or(w.lane.best, took))
		}
		d.open[w.class]--
		if more = w.ctx.Err() == nil && d.assign(w); more {
			d.workers.MoveToBack(w.place)
		} else {
			d.workers.Remove(w.place)
		}
		d.hire()
		d.mu.Unlock()
	}
	w.cancel()
}

// tick lets more calls start, for as long as any are waiting.
func (d *dispatcher) tick() {
	for pause := tick; ; {
		time.Sleep(pause)
		load := probeCPU()
		d.mu.Lock()
		moving := d.pacer.tick(load)
		d.hire()
		waiting, withinShare := d.waiting()
		if pause = tick; d.workers.Len() >= d.maxCalls || waiting && !withinShare {
			d.makeWay()
			pause = 10 * tick
		}
		if d.ticking = moving || waiting; !d.ticking {
			d.mu.Unlock()
			return
		}
		d.mu.Unlock()
	}
}

// makeWay interrupts the oldest first attempts, as many as hosts wait with others. Retries keep their whole timeout,
// so a subscriber that is merely slow gets through.
func (d *dispatcher) makeWay() {
	if d.workers.Len() < d.maxCalls {
		return
	}
	wanted := d.ready[classConsent].len() + d.ready[classSmall].len() + d.ready[classBulk].len()
	for e := d.workers.Front(); e != nil && wanted > 0; e = e.Next() {
		w := e.Value.(*worker)
		if time.Since(w.started) < patience {
			return
		}
		if w.class < classRetry {
			w.cancel()
			wanted--
		}
	}
}

func (d *dispatcher) empty() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.queued == 0 && d.workers.Len() == 0
}

// prune forgets the hosts that there is nothing to remember of.
func (d *dispatcher) prune() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for host, l := range d.lanes {
		if l.atRest(len(d.lanes) > maxLanes) {
			delete(d.lanes, host)
		}
	}
}

// close waits for the calls that remain, which fail at once as life has ended.
func (d *dispatcher) close() {
	d.mu.Lock()
	d.closed = true
	d.mu.Unlock()
	d.running.Wait()
}
