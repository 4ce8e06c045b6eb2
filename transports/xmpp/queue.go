package xmpp

import (
	"sync"
	"time"

	"rsscloud/cloud"
	"rsscloud/internal/rates"
)

// A domain has the allowance of one network address, and one of its accounts a part of that.
const (
	accountRate, accountBurst = 20, 1000
	domainRate, domainBurst   = 100, 2000
	knownCallers              = 20_000

	// The memory that waiting requests may take, by their size and these estimates.
	accountBytes, domainBytes, allBytes = 1 << 20, 4 << 20, 8 << 20
	requestCost, accountCost            = 512, 8 << 10
)

// turns runs each account's requests in order, within the limits, so that one that is slow holds up no other account.
type turns struct {
	accounts, domains *rates.Limiter[string]
	running           sync.WaitGroup

	mu      sync.Mutex
	waiting map[string][]turn // by account, while it has a goroutine
	bytes   map[string]int    // by share
}

type turn struct {
	run  func()
	cost int
}

// A share is one of the allowances that a request counts against.
type share struct {
	key, who           string
	rate, burst, bytes int
}

func newTurns() *turns {
	return &turns{
		accounts: rates.New[string](time.Second/accountRate, accountBurst, knownCallers),
		domains:  rates.New[string](time.Second/domainRate, domainBurst, knownCallers),
		waiting:  map[string][]turn{}, bytes: map[string]int{},
	}
}

// take has run called in the account's turn, or refuses at once.
func (t *turns) take(account string, size int, now time.Time, run func()) error {
	shares := [...]share{
		{account, "this account", accountRate, accountBurst, accountBytes},
		{"all of " + cloud.Origin(account), "this domain", domainRate, domainBurst, domainBytes},
		{who: "the cloud", bytes: allBytes},
	}
	for i, limiter := range [...]*rates.Limiter[string]{t.accounts, t.domains} {
		if s := shares[i]; !limiter.Allow(s.key, now) {
			return cloud.Errorf(cloud.Limited, "%s is past the limit of %d requests a second, in bursts of %d", s.who, s.rate, s.burst)
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	next := turn{run: run, cost: size + requestCost}
	queue, busy := t.waiting[account]
	if !busy {
		next.cost += accountCost
	}
	for _, s := range shares {
		if t.bytes[s.key]+next.cost > s.bytes {
			return cloud.Errorf(cloud.Busy, "%s is at its limit of %d MiB of waiting requests", s.who, s.bytes>>20)
		}
	}
	t.charge(shares[:], next.cost)
	if t.waiting[account] = append(queue, next); !busy {
		t.running.Go(func() { t.work(account, shares[:]) })
	}
	return nil
}

func (t *turns) work(account string, shares []share) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for len(t.waiting[account]) > 0 {
		next := t.waiting[account][0]
		t.waiting[account] = t.waiting[account][1:]
		t.mu.Unlock()
		next.run()
		t.mu.Lock()
		t.charge(shares, -next.cost)
	}
	delete(t.waiting, account)
}

func (t *turns) charge(shares []share, cost int) {
	for _, s := range shares {
		if t.bytes[s.key] += cost; t.bytes[s.key] == 0 {
			delete(t.bytes, s.key)
		}
	}
}

func (t *turns) wait() { t.running.Wait() }
