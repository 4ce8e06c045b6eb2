package cloud

import (
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// What polls may take of what one origin is asked to bear. The rest is left to pings.
const (
	hostPolls    = originFetches / 2
	hostPollRate = originRate / 5 // a second
	// maxHostPause bounds how long one feed's 429 stops the polls of its neighbours, who may be strangers to it.
	maxHostPause = 10 * time.Minute
)

// pollHosts paces the polls of each host. A poll that can't start waits in the store, and not in memory, so that a
// large or slow host keeps no other waiting.
type pollHosts struct {
	mu     sync.Mutex
	byHost map[string]*pollHost
}

type pollHost struct {
	running int
	rate    *rate.Limiter
	paused  time.Time // until
	horizon time.Time // the last turn that was booked
}

// enter starts a poll, or books it a turn. While turns are booked, polls that have none go behind them.
func (s *pollHosts) enter(host string, booked bool, now time.Time) (turn time.Time, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	h := s.byHost[host]
	if h == nil {
		// Turns come due a grain at a time, so the burst is a second's worth.
		h = &pollHost{rate: rate.NewLimiter(hostPollRate, hostPollRate)}
		s.byHost[host] = h
	}
	if h.running < hostPolls && !h.paused.After(now) && (booked || !h.horizon.After(now)) && h.rate.AllowN(now, 1) {
		h.running++
		return time.Time{}, true
	}
	h.horizon = later(later(h.horizon, h.paused), now).Add(time.Second / hostPollRate)
	return h.horizon, false
}

// leave ends a poll that left its feed in a given state.
func (s *pollHosts) leave(host string, state pollState, now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	h := s.byHost[host]
	if h.running--; state.Status == statusTooManyRequests {
		h.paused = later(h.paused, now.Add(min(state.RetryAfter, maxHostPause)))
	}
}

// prune forgets the hosts that are at rest.
func (s *pollHosts) prune(now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for host, h := range s.byHost {
		if h.running == 0 && later(h.horizon, h.paused).Before(now) && h.rate.TokensAt(now) >= hostPollRate {
			delete(s.byHost, host)
		}
	}
}
