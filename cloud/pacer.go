package cloud

import (
	"runtime"
	"time"
)

const (
	// eager calls of a large fan-out start at once.
	eager = 32
	tick  = time.Millisecond
)

// A pacer finds how many calls of large fan-outs and retries should be open at once. While the processor is the
// limit, more would only cost memory and connections, and make every other goroutine wait. While subscribers' round
// trips are, only more can help. So the number grows while there is processor time to spare.
type pacer struct {
	open, limit       int
	step              int
	started, finished int // in this tick
}

func (p *pacer) allows() bool { return p.open < p.limit }

func (p *pacer) reset() { p.limit, p.step = p.open+eager, eager }

func (p *pacer) start(cl class) {
	if cl >= classBulk {
		p.open++
		p.started++
	}
}

func (p *pacer) finish(cl class) {
	if cl >= classBulk {
		p.open--
		p.finished++
	}
}

// tick adjusts the limit, and reports whether any call has started since the last tick.
func (p *pacer) tick(idle bool) (moving bool) {
	switch {
	case idle && p.finished < 2*p.step:
		p.limit, p.step = p.open+p.step, min(2*p.step, 1024) // many are slow
	case idle:
		p.limit, p.step = p.open+eager, eager
	case p.finished == 0:
		p.limit = max(p.limit, p.open+1) // those that hang must not shut the rest out
	default:
		p.limit = max(p.limit-eager/4, eager)
	}
	moving = p.started > 0
	p.started, p.finished = 0, 0
	return moving
}

// spareCPU reports whether no other goroutine is waiting to run.
func spareCPU() bool {
	start := time.Now()
	runtime.Gosched()
	return time.Since(start) < 5*time.Microsecond
}
