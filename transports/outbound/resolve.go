package outbound

import (
	"context"
	"net/netip"
	"sync"
	"time"

	"github.com/maypok86/otter/v2"
)

const (
	// lookupTimeout allows for a silent nameserver and then a slow one.
	lookupTimeout = 2 * answerTimeout
	// refreshTimeout is how long the lookup of a known name may take before its old addresses are used.
	refreshTimeout = 2 * time.Second
	// addressLife is how long addresses are used without asking again. Go's resolver hides the records' lifetimes, and
	// few are shorter than this.
	addressLife = 30 * time.Second
	// staleLife is how long a name's last addresses are used while the nameservers fail (RFC 8767 section 5).
	staleLife = 3 * 24 * time.Hour
	// maxHosts is how many hosts each of the package's caches remembers.
	maxHosts = 200_000
)

// A question asks for a name's addresses of one family.
type question struct {
	name   string
	family Family
}

// A nameRecord is what is known about a question. Its times are Unix times in milliseconds, to keep it small.
type nameRecord struct {
	addrs      []netip.Addr
	answered   int64 // when a nameserver last gave these addresses
	freshUntil int64
	// failing says that none of the addresses worked, so the next lookup gets its whole time to find better ones.
	failing bool
}

// A resolver caches lookups, and makes only one at a time for each question.
type resolver struct {
	lookup  LookupFunc
	now     func() time.Time
	records *otter.Cache[question, nameRecord]

	mu      sync.Mutex
	pending map[question]*pendingLookup
}

// A pendingLookup is shared by the requests that need it.
type pendingLookup struct {
	done      chan struct{} // closed once the other fields are set
	addrs     []netip.Addr
	abandoned bool // the request that made it gave up, so another must try
}

func newResolver(lookup LookupFunc, now func() time.Time) *resolver {
	return &resolver{
		lookup:  lookup,
		now:     now,
		records: newCache[question, nameRecord](maxHosts),
		pending: map[question]*pendingLookup{},
	}
}

// newCache returns a cache of a bounded number of entries. It starts no goroutine, so it needs no closing.
func newCache[K comparable, V any](size int) *otter.Cache[K, V] {
	return otter.Must(&otter.Options[K, V]{MaximumSize: size, Executor: func(maintain func()) { maintain() }})
}

// resolve returns the addresses that answer a question, or none. The caller must not change them.
func (r *resolver) resolve(ctx context.Context, q question) []netip.Addr {
	for ctx.Err() == nil {
		record, _ := r.records.GetIfPresent(q)
		if left := record.freshUntil - r.now().UnixMilli(); left > 0 && left <= addressLife.Milliseconds() {
			return record.addrs
		}
		lookup, first := r.join(q)
		if first {
			lookup.addrs = r.refresh(ctx, q, record)
			lookup.abandoned = ctx.Err() != nil
			r.finish(q)
		}
		select {
		case <-lookup.done:
			if !lookup.abandoned {
				return lookup.addrs
			}
		case <-ctx.Done():
		}
	}
	return nil
}

// join returns the question's pending lookup, and whether the caller is the one to make it.
func (r *resolver) join(q question) (lookup *pendingLookup, first bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if lookup := r.pending[q]; lookup != nil {
		return lookup, false
	}
	r.pending[q] = &pendingLookup{done: make(chan struct{})}
	return r.pending[q], true
}

func (r *resolver) finish(q question) {
	r.mu.Lock()
	defer r.mu.Unlock()
	close(r.pending[q].done)
	delete(r.pending, q)
}

// refresh looks a name up. If the nameservers fail, it returns the addresses of the old record.
func (r *resolver) refresh(ctx context.Context, q question, old nameRecord) []netip.Addr {
	known := len(old.addrs) > 0 && r.now().Sub(time.UnixMilli(old.answered)) < staleLife
	timeout := lookupTimeout
	if known && !old.failing {
		timeout = refreshTimeout
	}
	lookupCtx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	addrs, err := r.lookup(lookupCtx, q.family, q.name)

	now := r.now()
	var record nameRecord
	switch {
	case len(addrs) > 0:
		record = nameRecord{addrs: addrs, answered: now.UnixMilli(), freshUntil: now.Add(addressLife).UnixMilli()}
	case ctx.Err() != nil:
		return nil // the caller gave up, which says nothing about the name
	case err != nil && known:
		record = nameRecord{addrs: old.addrs, answered: old.answered, freshUntil: now.Add(addressLife).UnixMilli()}
	default:
		r.records.Invalidate(q)
		return nil
	}
	r.records.Set(q, record)
	return record.addrs
}

// markFailing notes that none of the addresses that answer a question worked.
func (r *resolver) markFailing(q question) {
	r.records.ComputeIfPresent(q, func(record nameRecord) (nameRecord, otter.ComputeOp) {
		record.failing = true
		return record, otter.WriteOp
	})
}
