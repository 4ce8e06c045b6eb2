// Package fetchlimit decides when a fetch may start. It keeps the cloud polite to each origin, and shares the cloud's
// own fetch slots so that no caller can keep the feeds of others waiting.
package fetchlimit

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"
)

const (
	// OriginFetches is the most fetches from one origin at once, and OriginRate the most in a second.
	OriginFetches = 8
	OriginRate    = 50
	// originWaiting fetches may wait in memory for one origin, and as many again if their feeds are followed.
	originWaiting = 256
	// maxWaiting fetches may wait in memory for all origins together. Half of this room is kept for followed feeds.
	maxWaiting = 8192
)

// A Purpose says on whose behalf a fetch is made.
type Purpose struct {
	Followed bool   // somebody follows the feed, and waits for this fetch
	Poll     bool   // polls have slots of their own
	Network  string // the network that made the feed wanted, if one did
}

// An OriginBusyError says that a fetch should be stored and tried again later, and not wait in memory.
type OriginBusyError struct{ RetryAfter time.Duration }

func (e OriginBusyError) Error() string { return fmt.Sprint("its origin is busy for ", e.RetryAfter) }

// A Limiter paces fetches, for each origin and in all.
//
// Anyone can have any URL fetched, and can follow feeds that stall. So a quarter of the slots is reserved for followed
// feeds, with a share for each network that made some of them wanted. The other slots are common, and feeds that nobody
// follows may have only half of all slots.
type Limiter struct {
	fetches, polls     *semaphore.Weighted
	common, unfollowed *semaphore.Weighted
	networkShare       int // of the reserved slots

	mu        sync.Mutex
	byHost    map[string]*origin
	byNetwork map[string]*networkUsage
	waiting   int // fetches that are running or waiting
}

// A networkUsage is what one network's followed feeds have taken.
type networkUsage struct{ waiting, reserved int }

type origin struct {
	fetches *semaphore.Weighted
	rate    *rate.Limiter
	waiting int // fetches that are running or waiting
	// The time at which the last fetch that was turned away was told to come back. Followed feeds have a time of their
	// own, so that they do not queue behind the others.
	followedRetryAt, retryAt time.Time
}

// New returns a Limiter with so many slots for fetches, and so many more for polls.
func New(fetches, polls int) *Limiter {
	slots := func(n int) *semaphore.Weighted { return semaphore.NewWeighted(int64(n)) }
	return &Limiter{
		fetches:      slots(fetches),
		polls:        slots(polls),
		common:       slots(fetches - fetches/4),
		unfollowed:   slots((fetches + 1) / 2),
		networkShare: max(1, fetches/64),
		byHost:       map[string]*origin{},
		byNetwork:    map[string]*networkUsage{},
	}
}

// Do runs fetch when the limits allow it, or returns an OriginBusyError. fetch is told whether it has a reserved slot.
func (l *Limiter) Do(ctx context.Context, host string, purpose Purpose, fetch func(reserved bool) error) error {
	o, usage, err := l.join(host, purpose)
	if err != nil {
		return err
	}
	reserved := false
	defer func() { l.leave(o, usage, reserved) }()
	if err := o.fetches.Acquire(ctx, 1); err != nil {
		return err
	}
	defer o.fetches.Release(1)
	if err := o.rate.Wait(ctx); err != nil {
		return err
	}

	reserved = purpose.Followed && !purpose.Poll && l.reserve(usage)
	var needed []*semaphore.Weighted
	switch {
	case purpose.Poll:
		needed = []*semaphore.Weighted{l.polls}
	case reserved:
		needed = []*semaphore.Weighted{l.fetches}
	case purpose.Followed:
		needed = []*semaphore.Weighted{l.common, l.fetches}
	default:
		needed = []*semaphore.Weighted{l.unfollowed, l.common, l.fetches}
	}
	for _, slots := range needed {
		if err := slots.Acquire(ctx, 1); err != nil {
			return err
		}
		defer slots.Release(1)
	}
	return fetch(reserved)
}

// reserve gives a network one more of the reserved slots, if that is within its share. Its usage may be nil.
func (l *Limiter) reserve(usage *networkUsage) bool {
	if usage == nil {
		return true
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if usage.reserved == l.networkShare {
		return false
	}
	usage.reserved++
	return true
}

// join takes a place among the waiting fetches.
func (l *Limiter) join(host string, purpose Purpose) (*origin, *networkUsage, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	o := l.byHost[host]
	if o == nil {
		o = &origin{fetches: semaphore.NewWeighted(OriginFetches), rate: rate.NewLimiter(OriginRate, OriginRate)}
		l.byHost[host] = o
	}
	usage := l.byNetwork[purpose.Network]
	if usage == nil && purpose.Network != "" {
		usage = new(networkUsage)
		l.byNetwork[purpose.Network] = usage
	}
	if !l.hasRoom(o, usage, purpose) {
		return nil, nil, o.turnAway(purpose)
	}
	o.waiting++
	l.waiting++
	if usage != nil {
		usage.waiting++
	}
	return o, usage, nil
}

func (l *Limiter) hasRoom(o *origin, usage *networkUsage, purpose Purpose) bool {
	originRoom := originWaiting
	if purpose.Followed {
		originRoom *= 2
	}
	// The second half of the room is only for followed feeds whose origin and network are not part of the crowd.
	totalRoom := maxWaiting
	if !purpose.Followed || o.waiting >= OriginFetches || usage != nil && usage.waiting >= originWaiting {
		totalRoom /= 2
	}
	return o.waiting < originRoom && l.waiting < totalRoom
}

// turnAway tells a fetch when to come back: after those that were turned away before it, at the origin's rate.
func (o *origin) turnAway(purpose Purpose) error {
	retryAt := &o.retryAt
	if purpose.Followed {
		retryAt = &o.followedRetryAt
	}
	now := time.Now()
	if soonest := now.Add(time.Second); retryAt.Before(soonest) {
		*retryAt = soonest
	}
	*retryAt = retryAt.Add(time.Second / OriginRate)
	return OriginBusyError{retryAt.Sub(now)}
}

func (l *Limiter) leave(o *origin, usage *networkUsage, reserved bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	o.waiting--
	l.waiting--
	if usage == nil {
		return
	}
	usage.waiting--
	if reserved {
		usage.reserved--
	}
}

// Prune forgets the origins and networks that are idle.
func (l *Limiter) Prune() {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	maps.DeleteFunc(l.byNetwork, func(_ string, usage *networkUsage) bool { return usage.waiting == 0 })
	maps.DeleteFunc(l.byHost, func(_ string, o *origin) bool {
		return o.waiting == 0 && o.retryAt.Before(now) && o.followedRetryAt.Before(now) && o.rate.TokensAt(now) >= OriginRate
	})
}
