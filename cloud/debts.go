package cloud

import (
	"maps"
	"net/netip"
	"sync"
	"time"
)

// A network's searches and streams may spend one part in so many of the time on trying queries, after a burst.
const (
	siftShare = 10
	siftBurst = 2 * time.Second
)

// debts holds each network to its share of the time.
type debts struct {
	mu   sync.Mutex
	paid map[netip.Prefix]time.Time // when it will have waited for all that it has used
}

// add counts the work since a time.
func (d *debts) add(from Caller, since time.Time) {
	if from.Unlimited {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.paid == nil {
		d.paid = map[netip.Prefix]time.Time{}
	}
	owed := max(0, d.paid[from.Network()].Sub(since))
	d.paid[from.Network()] = since.Add(owed + siftShare*time.Since(since))
}

// wait is how long a caller must wait before more work.
func (d *debts) wait(from Caller) time.Duration {
	d.mu.Lock()
	defer d.mu.Unlock()
	paid, owes := d.paid[from.Network()]
	if !owes {
		return 0
	}
	return max(0, time.Until(paid)-siftShare*siftBurst)
}

func (d *debts) prune() {
	d.mu.Lock()
	defer d.mu.Unlock()
	maps.DeleteFunc(d.paid, func(_ netip.Prefix, paid time.Time) bool { return time.Until(paid) < 0 })
}
