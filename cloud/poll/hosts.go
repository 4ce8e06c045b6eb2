package poll

import (
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"rsscloud/cloud"
	"rsscloud/cloud/internal/fetchlimit"
)

const (
	// Polls may use this much of what one origin is allowed. The rest is left to pings.
	hostPolls    = fetchlimit.OriginFetches / 2
	hostPollRate = fetchlimit.OriginRate / 5 // a second
	// maxHostPause bounds how long one feed's 429 stops the polls of other feeds on its host, which may belong to strangers.
	maxHostPause = 10 * time.Minute
)

// A hostLimiter paces the polls of each host. A poll that can't start waits in the store and not in memory, so that a large
// or slow host keeps no other waiting.
type hostLimiter struct {
	mu     sync.Mutex
	byHost map[string]*host
}

type host struct {
	running     int
	rate        *rate.Limiter
	pausedUntil time.Time
	lastTurn    time.Time // that was booked
}

// enter starts a poll, or else books it a turn. While turns are booked, a poll that has none goes behind them.
func (l *hostLimiter) enter(name string, booked bool, now time.Time) (turn time.Time, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	h := l.byHost[name]
	if h == nil {
		// Turns come due in steps of up to a second, so the burst is a second's worth.
		h = &host{rate: rate.NewLimiter(hostPollRate, hostPollRate)}
		l.byHost[name] = h
	}
	isNext := booked || !h.lastTurn.After(now)
	if h.running < hostPolls && !h.pausedUntil.After(now) && isNext && h.rate.AllowN(now, 1) {
		h.running++
		return time.Time{}, true
	}
	h.lastTurn = later(later(h.lastTurn, h.pausedUntil), now).Add(time.Second / hostPollRate)
	return h.lastTurn, false
}

// leave ends a poll that left its feed in a given state.
func (l *hostLimiter) leave(name string, s state, now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	h := l.byHost[name]
	h.running--
	if s.Status == cloud.StatusTooManyRequests {
		h.pausedUntil = later(h.pausedUntil, now.Add(min(s.RetryAfter, maxHostPause)))
	}
}

// prune forgets the hosts that are idle.
func (l *hostLimiter) prune(now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.byHost, func(_ string, h *host) bool {
		return h.running == 0 && later(h.lastTurn, h.pausedUntil).Before(now) && h.rate.TokensAt(now) >= hostPollRate
	})
}
