package xmpp

import (
	"sync"
	"time"

	"rsscloud/cloud"
	"rsscloud/internal/rates"
)

// These limits are in requests a second. A domain may send as many as one network address may over HTTP, and each of
// its accounts a part of that.
const (
	accountRate  = 20
	accountBurst = 1000
	domainRate   = 100
	domainBurst  = 2000

	// knownCallers is the number of accounts, and of domains, whose rates are remembered.
	knownCallers = 20_000
)

// These limits are on the memory that waiting requests may take.
const (
	accountBytes = 1 << 20
	domainBytes  = 4 << 20
	allBytes     = 8 << 20

	// requestOverhead estimates the memory that a request takes besides its own bytes.
	requestOverhead = 512
	// accountOverhead estimates the memory that an account's goroutine takes.
	accountOverhead = 8 << 10
)

// A requestQueue runs each account's requests in order, within the limits. Each account with waiting requests has its
// own goroutine, so a slow request holds up no other account.
type requestQueue struct {
	accounts, domains *rates.Limiter[string]
	running           sync.WaitGroup

	mu      sync.Mutex
	waiting map[string][]queuedRequest // by account; the key is present while the account has a goroutine
	bytes   map[string]int             // the memory in use, by the key of each quota
}

type queuedRequest struct {
	run   func()
	bytes int
}

// A quota is a limit on memory that a request counts against.
type quota struct {
	key      string
	owner    string // as a refusal names it
	maxBytes int
}

func newRequestQueue() *requestQueue {
	return &requestQueue{
		accounts: rates.New[string](time.Second/accountRate, accountBurst, knownCallers),
		domains:  rates.New[string](time.Second/domainRate, domainBurst, knownCallers),
		waiting:  map[string][]queuedRequest{},
		bytes:    map[string]int{},
	}
}

// add queues run behind the account's earlier requests, or refuses it at once. size is the request's size in bytes.
func (q *requestQueue) add(account string, size int, now time.Time, run func()) error {
	// The prefix keeps a domain's key apart from that of an account whose address is the bare domain.
	domain := "all of " + cloud.Origin(account)
	if !q.accounts.Allow(account, now) {
		return rateExceeded("this account", accountRate, accountBurst)
	}
	if !q.domains.Allow(domain, now) {
		return rateExceeded("this domain", domainRate, domainBurst)
	}
	quotas := []quota{
		{key: account, owner: "this account", maxBytes: accountBytes},
		{key: domain, owner: "this domain", maxBytes: domainBytes},
		{key: "", owner: "the cloud", maxBytes: allBytes},
	}

	q.mu.Lock()
	defer q.mu.Unlock()
	next := queuedRequest{run: run, bytes: size + requestOverhead}
	earlier, hasGoroutine := q.waiting[account]
	if !hasGoroutine {
		next.bytes += accountOverhead
	}
	for _, limit := range quotas {
		if q.bytes[limit.key]+next.bytes > limit.maxBytes {
			return cloud.Errorf(cloud.Busy, "%s is at its limit of %d MiB of waiting requests", limit.owner, limit.maxBytes>>20)
		}
	}
	q.charge(quotas, next.bytes)
	q.waiting[account] = append(earlier, next)
	if !hasGoroutine {
		q.running.Go(func() { q.drain(account, quotas) })
	}
	return nil
}

func rateExceeded(who string, rate, burst int) error {
	return cloud.Errorf(cloud.Limited, "%s is past the limit of %d requests a second, in bursts of %d", who, rate, burst)
}

// drain runs an account's requests until none is waiting.
func (q *requestQueue) drain(account string, quotas []quota) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.waiting[account]) > 0 {
		next := q.waiting[account][0]
		q.waiting[account] = q.waiting[account][1:]
		q.mu.Unlock()
		next.run()
		q.mu.Lock()
		q.charge(quotas, -next.bytes)
	}
	delete(q.waiting, account)
}

// charge adds bytes, which may be negative, to the use of each quota. The caller must hold q.mu.
func (q *requestQueue) charge(quotas []quota, bytes int) {
	for _, limit := range quotas {
		q.bytes[limit.key] += bytes
		if q.bytes[limit.key] == 0 {
			delete(q.bytes, limit.key)
		}
	}
}

// wait returns once every queued request has run.
func (q *requestQueue) wait() { q.running.Wait() }
