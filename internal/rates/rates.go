// Package rates limits how much each of any number of keys may do, in bounded memory.
package rates

import (
	"time"

	"github.com/maypok86/otter/v2"
	"golang.org/x/time/rate"
)

// A Limiter has a bucket of tokens for each key. It is safe for concurrent use.
type Limiter[K comparable] struct {
	every   time.Duration
	burst   int
	buckets *otter.Cache[K, *rate.Limiter]
}

// New returns a Limiter whose buckets hold burst tokens, and gain one at every interval. It remembers up to so many
// keys, and prefers the busiest.
func New[K comparable](every time.Duration, burst, keys int) *Limiter[K] {
	return &Limiter[K]{every, burst, otter.Must(&otter.Options[K, *rate.Limiter]{MaximumSize: keys})}
}

func (l *Limiter[K]) bucket(key K) *rate.Limiter {
	bucket, known := l.buckets.GetIfPresent(key)
	if !known {
		bucket, _ = l.buckets.SetIfAbsent(key, rate.NewLimiter(rate.Every(l.every), l.burst))
	}
	return bucket
}

// Allow takes one of a key's tokens, if it has any.
func (l *Limiter[K]) Allow(key K, now time.Time) bool { return l.AllowN(key, now, 1) }

// AllowN takes n of a key's tokens, if it has that many.
func (l *Limiter[K]) AllowN(key K, now time.Time, n int) bool { return l.bucket(key).AllowN(now, n) }

// Refund gives a key n tokens back, as far as its bucket has room.
func (l *Limiter[K]) Refund(key K, now time.Time, n int) { l.bucket(key).ReserveN(now, -n) }

// Charge takes n of a key's tokens for work that is already done, even if that leaves the key in debt.
func (l *Limiter[K]) Charge(key K, now time.Time, n int) {
	bucket := l.bucket(key)
	for ; n > 0; n -= l.burst { // a bucket refuses more than its burst at once
		bucket.ReserveN(now, min(n, l.burst))
	}
}

// Delay returns how long it takes until a key is out of debt.
func (l *Limiter[K]) Delay(key K, now time.Time) time.Duration {
	bucket, known := l.buckets.GetIfPresent(key)
	if !known {
		return 0
	}
	return time.Duration(max(0, -bucket.TokensAt(now)) * float64(l.every))
}
