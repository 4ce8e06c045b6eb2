package hostqueue

import (
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/internal/fifo"
)

const (
	// hostCalls is the most calls to one host at once.
	hostCalls = 64
	// Past this many waiting calls to a host, or this long a wait, further calls wait in the store and not in memory.
	maxBacklog     = 16 << 10
	maxBacklogTime = 30 * time.Second
	// The pause between probes of a host that is down grows with the outage, within these bounds.
	minProbePause = 500 * time.Millisecond
	maxProbePause = time.Minute
	// An idle host is remembered as down or silent for this many seconds, which is longer than the longest backoff.
	troubleSeconds = 4000
)

// A lane is the calls to one host.
type lane struct {
	calls       [classes]fifo.Queue[Call]
	inLine      [classes]bool // it is in Dispatcher.ready
	queued      int
	active      int
	idleSeconds int
	average     time.Duration // a moving average of the times that its calls took
	fastest     time.Duration // the shortest time that one of its paced calls took
	silent      bool          // its last call held a socket for long, and got no answer

	// While a host can't be connected to, one call at a time probes it. The others fail with the last probe's failure.
	down               *cloud.Failure
	downSince, probeAt time.Time
}

func (l *lane) push(class Class, call Call) {
	if l.silent && class != Consent {
		class = silent
	}
	l.calls[class].Push(call)
	l.queued++
}

func (l *lane) canStart(class Class) bool {
	if l.down != nil && class != Consent {
		return l.active == 0 && !l.calls[class].Empty()
	}
	return l.active < hostCalls && !l.calls[class].Empty()
}

// start takes the next call of a class. It also returns a failure if the host is down and the call is not to be made.
func (l *lane) start(class Class, now func() time.Time) (Call, *cloud.Failure) {
	call := l.calls[class].Pop()
	l.queued--
	l.active++
	if l.down != nil && class != Consent && !l.mayProbe(now()) {
		return call, l.down
	}
	return call, nil
}

func (l *lane) mayProbe(now time.Time) bool {
	wait := l.probeAt.Sub(now)
	clockWentBack := wait > maxProbePause
	return wait <= 0 || clockWentBack
}

// noteResult learns about the host from a call that was made.
func (l *lane) noteResult(err error, took time.Duration, now func() time.Time) {
	l.idleSeconds = 0
	l.silent = false
	if err != nil {
		f := cloud.AsFailure(err)
		l.silent = took >= patience && (f.Cause == cloud.CauseUnreachable || f.Cause == cloud.CauseTimeout)
		switch f.Cause { //nolint:exhaustive // any other cause shows that the host is there
		case cloud.CauseUnreachable:
			l.markDown(f, now())
			return
		case cloud.CauseInternal, cloud.CauseExpired, cloud.CauseOffline:
			return // these say nothing about the host
		}
	}
	l.down = nil
	l.average += (took - l.average) / 16
}

func (l *lane) markDown(f *cloud.Failure, now time.Time) {
	if l.down == nil {
		l.downSince = now
	}
	l.down = f
	l.probeAt = now.Add(min(max(now.Sub(l.downSince)/4, minProbePause), maxProbePause))
}

func (l *lane) backlogTime() time.Duration { return l.average * time.Duration(l.queued) / hostCalls }

func (l *lane) backlogged() bool { return l.queued >= maxBacklog || l.backlogTime() > maxBacklogTime }

func (l *lane) backlogFailure() *cloud.Failure {
	return &cloud.Failure{Cause: cloud.CauseBacklog, RetryAfter: l.backlogTime() / 2, Detail: "its host has too many notifications waiting"}
}

// age counts one second.
func (l *lane) age() {
	l.idleSeconds++
	if l.queued > 0 || l.active > 0 {
		l.idleSeconds = 0
	}
}

func (l *lane) mayForget(tooManyLanes bool) bool {
	switch {
	case l.down == nil && !l.silent:
		return l.idleSeconds > 0
	case tooManyLanes:
		return l.idleSeconds > 10
	}
	return l.idleSeconds > troubleSeconds
}
