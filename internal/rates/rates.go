// Package rates limits how often each of any number of keys may do something, in bounded memory.
package rates

import (
	"time"

	"github.com/maypok86/otter/v2"
	"golang.org/x/time/rate"
)

// A Limiter has a bucket of tokens for each key. It is safe for concurrent use.
type Limiter[K comparable] struct {
	rate    rate.Limit
	burst   int
	buckets *otter.Cache[K, *rate.Limiter]
}

// New returns a Limiter that remembers up to so many keys, the busiest first.
func New[K comparable](every time.Duration, burst, keys int) *Limiter[K] {
	return &Limiter[K]{rate.Every(every), burst, otter.Must(&otter.Options[K, *rate.Limiter]{MaximumSize: keys})}
}

// Allow takes one of a key's tokens, if it has any.
func (l *Limiter[K]) Allow(key K, now time.Time) bool {
	bucket, known := l.buckets.GetIfPresent(key)
	if !known {
		bucket, _ = l.buckets.SetIfAbsent(key, rate.NewLimiter(l.rate, l.burst))
	}
	return bucket.AllowN(now, 1)
}
