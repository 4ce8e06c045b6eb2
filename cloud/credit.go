package cloud

import (
	"maps"
	"net/netip"
	"sync"
	"time"
)

// A network may have asked for so much that no callback has confirmed: stored requests to the hub, and baselines. One
// of them is forgiven each creditPace.
const (
	maxCredit  = 10_000
	creditPace = time.Second
)

// credits bounds the work that a network causes before consent. What is confirmed costs it nothing.
type credits struct {
	mu       sync.Mutex
	forgiven map[netip.Prefix]time.Time // when all that it has taken will be
}

// take reports whether the caller has credit for n more, and if so uses it. A negative n gives credit back.
func (s *credits) take(from Caller, n int, now time.Time) bool {
	if from.Unlimited || n == 0 {
		return true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	owed := min(max(0, s.forgiven[from.Network()].Sub(now)), maxCredit*creditPace) + time.Duration(n)*creditPace
	if owed > maxCredit*creditPace {
		return false
	}
	if s.forgiven == nil {
		s.forgiven = map[netip.Prefix]time.Time{}
	}
	s.forgiven[from.Network()] = now.Add(owed)
	return true
}

func (s *credits) prune(now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.forgiven, func(_ netip.Prefix, at time.Time) bool { return at.Before(now) })
}

func errNoCredit() error {
	err := Errorf(Limited, "this address is at the limit of %d requests that no callback has confirmed, unless the cloud's --unlimited includes it", maxCredit)
	err.RetryAfter = creditPace
	return err
}
