package hostqueue

import (
	"container/list"
	"context"
	"sync"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/internal/fifo"
	"rsscloud/cloud/internal/work"
)

const (
	// When every socket is taken, a first attempt that is older than patience is cut short for another, and retried later.
	patience = time.Second
	// Past this many calls waiting in memory, further calls to hosts that have a backlog are refused, and so wait in the
	// store. Past twice this many, all further calls are.
	manyCalls = 64 << 10
	// Past this many hosts, those that are down or silent are soon forgotten too.
	maxLanes = 20_000
)

// A Dispatcher makes calls. Within each class the hosts take turns.
type Dispatcher struct {
	runCtx   context.Context
	now      func() time.Time
	maxCalls int
	pool     work.Pool

	mu      sync.Mutex
	lanes   map[string]*lane
	ready   [classes]fifo.Queue[*lane] // the lanes that may have a call to start
	drained [classes]chan struct{}     // if set, it is closed when the class has no ready lane
	queued  int
	workers list.List    // of *worker, in the order in which their calls started
	open    [classes]int // calls that are running
	ticking bool
	closed  bool
	pacer   pacer
}

// New returns a Dispatcher that makes up to maxCalls calls at once. The calls fail once runCtx has ended.
func New(runCtx context.Context, maxCalls int, now func() time.Time) *Dispatcher {
	return &Dispatcher{runCtx: runCtx, now: now, maxCalls: maxCalls, lanes: map[string]*lane{}}
}

// Submit queues calls. Those for which there is no room are Done at once, with CauseBacklog.
func (d *Dispatcher) Submit(class Class, calls ...Call) {
	type refusal struct {
		call    Call
		failure *cloud.Failure
	}
	var refusals []refusal
	d.mu.Lock()
	for _, call := range calls {
		l := d.laneOf(call.Host())
		if d.refuses(class, l) {
			refusals = append(refusals, refusal{call, l.backlogFailure()})
			continue
		}
		l.push(class, call)
		d.queued++
		d.markReady(l)
	}
	if !d.ticking {
		d.pacer.reset()
	}
	d.startWorkers()
	d.mu.Unlock()
	for _, r := range refusals {
		r.call.Done(r.failure)
	}
}

func (d *Dispatcher) laneOf(host string) *lane {
	l := d.lanes[host]
	if l == nil {
		l = new(lane)
		d.lanes[host] = l
	}
	return l
}

func (d *Dispatcher) refuses(class Class, l *lane) bool {
	full := d.queued >= manyCalls && l.queued >= hostCalls || d.queued >= 2*manyCalls
	return d.closed || class != Consent && (full || l.backlogged())
}

// markReady puts a lane in line for each class in which it could start a call.
func (d *Dispatcher) markReady(l *lane) {
	for class := range classes {
		if !l.inLine[class] && l.canStart(class) {
			l.inLine[class] = true
			d.ready[class].Push(l)
		}
	}
}

// EachWaiting visits the calls to a host that have not started. None can start meanwhile.
func (d *Dispatcher) EachWaiting(host string, visit func(Call)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	l := d.lanes[host]
	if l == nil {
		return
	}
	for class := range classes {
		for _, call := range l.calls[class].Items() {
			visit(call)
		}
	}
}

// AwaitDrained returns once no call of the class waits for anything but its own host.
func (d *Dispatcher) AwaitDrained(ctx context.Context, class Class) {
	d.mu.Lock()
	if d.ready[class].Empty() {
		d.mu.Unlock()
		return
	}
	if d.drained[class] == nil {
		d.drained[class] = make(chan struct{})
	}
	drained := d.drained[class]
	d.mu.Unlock()
	select {
	case <-drained:
	case <-ctx.Done():
	}
}

// ProbeNow has the next call to a host be made, even if the host is thought to be down.
func (d *Dispatcher) ProbeNow(host string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if l := d.lanes[host]; l != nil {
		l.probeAt = time.Time{}
	}
}

// Idle reports whether no call is waiting or running.
func (d *Dispatcher) Idle() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.queued == 0 && d.workers.Len() == 0
}

// Prune forgets the hosts about which there is nothing to remember. It must be called about once a second.
func (d *Dispatcher) Prune() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for host, l := range d.lanes {
		l.age()
		if l.mayForget(len(d.lanes) > maxLanes) {
			delete(d.lanes, host)
		}
	}
}

// Close waits for the calls that remain, which fail at once because the Dispatcher's context has ended.
func (d *Dispatcher) Close() {
	d.mu.Lock()
	d.closed = true
	d.mu.Unlock()
	d.pool.Wait()
}
