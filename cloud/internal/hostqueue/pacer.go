package hostqueue

import (
	"runtime"
	"time"
)

const (
	// Eager is how many calls of a large fan-out start at once. A fan-out with no more than this is Small.
	Eager = 32
	tick  = time.Millisecond
	// A call counts as delayed if it takes longer than one and a half times its host's fastest call, plus this.
	delaySlack = 2 * time.Millisecond
	// Congestion is forgotten after this many ticks in which no call has finished.
	congestionTicks = 50
	// After distantTicks in which no call has finished, the hosts are taken to be far away.
	distantTicks = 4
	// chunkTicks is how long the pacer keeps its state while a fan-out reads its next chunk of subscribers.
	chunkTicks = 3
	maxStep    = 1024
)

// A pacer finds how many calls of large fan-outs and retries should be open at once. While the subscribers' round trips
// are the limit, more calls help. While the processor is the limit, or a link that all calls share, more calls would
// only queue: they would cost memory and connections, and delay every other feed. So the number grows while there is
// processor time to spare and calls are as quick as their hosts can be.
type pacer struct {
	open, limit int
	step        int // by which the limit next grows

	// In this tick:
	started, finished int
	anyQuick          bool // a call finished that took about one tick at most

	delayedInARow      int // calls
	ticksWithoutStart  int
	ticksWithoutFinish int
}

func (p *pacer) allows() bool { return p.open < p.limit }

func (p *pacer) reset() { *p = pacer{open: p.open, limit: p.open + Eager, step: Eager} }

func (p *pacer) start() {
	p.open++
	p.started++
}

func (p *pacer) finish(took, hostsFastest time.Duration) {
	p.open--
	p.finished++
	p.anyQuick = p.anyQuick || took < 2*tick
	p.delayedInARow++
	if took < hostsFastest*3/2+delaySlack {
		p.delayedInARow = 0
	}
}

// tick adjusts the limit, and reports whether any call has started lately.
func (p *pacer) tick(load cpuLoad) (moving bool) {
	p.ticksWithoutFinish++
	if p.finished > 0 {
		p.ticksWithoutFinish = 0
	}
	p.ticksWithoutStart++
	if p.started > 0 {
		p.ticksWithoutStart = 0
	}
	// While hosts are slow to answer, the only work is to send the calls that were just started.
	idle := load == cpuIdle || load == cpuCaughtUp && p.ticksWithoutFinish >= distantTicks
	congested := p.delayedInARow >= Eager/2 && p.ticksWithoutFinish < congestionTicks
	switch {
	case p.finished == 0 && (congested || !idle):
		p.limit = max(p.limit, p.open+1) // calls that hang must not shut the rest out
	case congested:
		p.limit = max(p.limit-p.limit/8, Eager)
		p.step = Eager
	case !idle:
		p.limit = max(p.limit-max(p.limit/64, Eager/4), Eager)
	case p.finished == 0, p.finished < p.step && p.anyQuick:
		// Many calls are slow, and not because they stand in a queue.
		p.limit = p.open + p.step
		p.step = min(2*p.step, maxStep)
	default:
		p.limit = p.open + Eager
		p.step = Eager
	}
	p.started, p.finished, p.anyQuick = 0, 0, false
	return p.ticksWithoutStart < chunkTicks
}

// A cpuLoad says how much work is waiting for the processor.
type cpuLoad uint8

const (
	cpuIdle     cpuLoad = iota // no goroutine was waiting to run
	cpuCaughtUp                // some were, and once they had run no others were
	cpuBusy
)

// probeCPU measures the load by how long it takes to get the processor back after yielding it.
func probeCPU() cpuLoad {
	for load := cpuIdle; load < cpuBusy; load++ {
		start := time.Now()
		runtime.Gosched()
		if time.Since(start) < 5*time.Microsecond {
			return load
		}
	}
	return cpuBusy
}
