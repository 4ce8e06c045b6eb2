package cloud

import (
	"runtime"
	"time"
)

const (
	// eager calls of a large fan-out start at once.
	eager = 32
	tick  = time.Millisecond
	// A call is delayed if it takes this much longer than half again its host's best.
	delaySlack = 2 * time.Millisecond
	// Congestion is forgotten after this many ticks in which no call has finished.
	congestionMemory = 50
	// After distantTicks in which no call has finished, the hosts are taken to be far away.
	distantTicks = 4
	// chunkTicks is how long the pacer keeps its state while a fan-out reads its next chunk of subscribers.
	chunkTicks = 3
)

// A pacer finds how many calls of large fan-outs and retries should be open at once. While subscribers' round trips
// are the limit, only more can help. While the processor is, or a link that all calls share, more would only queue:
// they would cost memory and connections, and delay every other feed. So the number grows while there is processor
// time to spare and calls are as quick as their hosts can be.
type pacer struct {
	open, limit       int
	step              int
	started, finished int  // in this tick
	prompt            bool // one of those took about a tick at most
	delayed           int  // calls in a row
	quiet             int  // ticks in a row in which none started
	still             int  // ticks in a row in which none finished
}

func (p *pacer) allows() bool { return p.open < p.limit }

func (p *pacer) reset() { *p = pacer{open: p.open, limit: p.open + eager, step: eager} }

func (p *pacer) start() {
	p.open++
	p.started++
}

func (p *pacer) finish(took, hostsBest time.Duration) {
	p.open--
	p.finished++
	p.prompt = p.prompt || took < 2*tick
	if p.delayed++; took < hostsBest*3/2+delaySlack {
		p.delayed = 0
	}
}

// tick adjusts the limit, and reports whether any call has started lately.
func (p *pacer) tick(load cpuLoad) (moving bool) {
	p.still++
	if p.finished > 0 {
		p.still = 0
	}
	// While hosts are slow to answer, the only work is to send the calls that were just started.
	idle := load == cpuIdle || load == cpuCaughtUp && p.still >= distantTicks
	congested := p.delayed >= eager/2 && p.still < congestionMemory
	switch {
	case p.finished == 0 && (congested || !idle):
		p.limit = max(p.limit, p.open+1) // those that hang must not shut the rest out
	case congested:
		p.limit, p.step = max(p.limit-p.limit/8, eager), eager
	case !idle:
		p.limit = max(p.limit-max(p.limit/64, eager/4), eager)
	case p.finished == 0, p.finished < p.step && p.prompt:
		p.limit, p.step = p.open+p.step, min(2*p.step, 1024) // many are slow, and not for a queue
	default:
		p.limit, p.step = p.open+eager, eager
	}
	p.quiet++
	if p.started > 0 {
		p.quiet = 0
	}
	moving = p.quiet < chunkTicks
	p.started, p.finished, p.prompt = 0, 0, false
	return moving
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
