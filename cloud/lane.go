package cloud

import "time"

const (
	hostCalls = 64 // at once, to one host
	// A host's calls wait in the store, and not in memory, past this many or this long a wait.
	maxBacklog     = 16 << 10
	maxBacklogTime = 30 * time.Second
	// The pause between probes of a host that is down grows with the outage, within these bounds.
	minProbePause = 500 * time.Millisecond
	maxProbePause = time.Minute
	// troubleMemory is the seconds for which a host is remembered as down or silent: past the longest backoff.
	troubleMemory = 4000
)

// A lane is the calls to one host.
type lane struct {
	calls  [classes]fifo[call]
	inLine [classes]bool
	queued int
	active int
	rest   int           // seconds since its last call
	pace   time.Duration // a moving average of its calls' times
	best   time.Duration // of its paced calls
	silent bool          // its last call held a socket for long, and got no answer

	// While a host can't be connected to, one call at a time probes it, and the others share the last verdict.
	down               *Failure
	downSince, probeAt time.Time
}

func (l *lane) canStart(cl class) bool {
	if l.down != nil && cl != classConsent {
		return l.active == 0 && !l.calls[cl].empty()
	}
	return l.active < hostCalls && !l.calls[cl].empty()
}

// start takes a turn, and returns the verdict if the call is not to be made.
func (l *lane) start(cl class, now func() time.Time) *Failure {
	l.queued--
	l.active++
	if l.down != nil && cl != classConsent && !l.mayProbe(now()) {
		return l.down
	}
	return nil
}

// mayProbe also holds if the clock has gone back, which alone puts a probe further off than the longest pause.
func (l *lane) mayProbe(now time.Time) bool {
	wait := l.probeAt.Sub(now)
	return wait <= 0 || wait > maxProbePause
}

func (l *lane) finish(made bool, err error, took time.Duration, now func() time.Time) {
	l.active--
	if !made {
		return
	}
	l.rest = 0
	l.silent = false
	if err != nil {
		f := AsFailure(err)
		l.silent = took >= patience && (f.Cause == CauseUnreachable || f.Cause == CauseTimeout)
		switch f.Cause { //nolint:exhaustive // any other shows that the host is there
		case CauseUnreachable:
			t := now()
			if l.down == nil {
				l.downSince = t
			}
			l.down, l.probeAt = f, t.Add(min(max(t.Sub(l.downSince)/4, minProbePause), maxProbePause))
			return
		case CauseInternal, CauseExpired, CauseOffline:
			return
		}
	}
	l.down = nil
	l.pace += (took - l.pace) / 16
}

func (l *lane) backlogTime() time.Duration { return l.pace * time.Duration(l.queued) / hostCalls }

func (l *lane) backlogged() bool { return l.queued >= maxBacklog || l.backlogTime() > maxBacklogTime }

func (l *lane) backlogFailure() *Failure {
	return &Failure{Cause: CauseBacklog, RetryAfter: l.backlogTime() / 2, Detail: "its host has too many notifications waiting"}
}

// atRest is called once a second, and reports whether there is nothing left to remember of the host.
func (l *lane) atRest(crowded bool) bool {
	if l.rest++; l.queued > 0 || l.active > 0 {
		l.rest = 0
	}
	return l.rest > 0 && l.down == nil && !l.silent || l.rest > troubleMemory || crowded && l.rest > 10
}

// A fifo is a queue that reuses its memory.
type fifo[T any] struct {
	items []T
	head  int
}

func (q *fifo[T]) len() int    { return len(q.items) - q.head }
func (q *fifo[T]) empty() bool { return q.len() == 0 }

func (q *fifo[T]) push(item T) {
	if len(q.items) == cap(q.items) && q.head > len(q.items)/2 {
		n := copy(q.items, q.items[q.head:])
		clear(q.items[n:])
		q.items, q.head = q.items[:n], 0
	}
	q.items = append(q.items, item)
}

func (q *fifo[T]) pop() T {
	var zero T
	item := q.items[q.head]
	q.items[q.head] = zero
	if q.head++; q.empty() {
		q.items, q.head = q.items[:0], 0
	}
	return item
}
