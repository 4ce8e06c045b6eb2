package cloud

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"
)

// What one origin is asked to bear.
const (
	originFetches = 8
	originRate    = 50  // a second
	originWaiting = 256 // and as many again of followed feeds
)

// maxWaiting fetches, to all origins, wait in memory.
const maxWaiting = 8192

// origins paces fetches: for each origin, and in all.
type origins struct {
	fetches *semaphore.Weighted
	// Anyone can have any URL fetched. Those that nobody follows yet get half of the fetches, and half of the room to
	// wait in, so that no flood of them keeps a followed feed waiting.
	unfollowed *semaphore.Weighted

	mu      sync.Mutex
	byHost  map[string]*origin
	waiting int
}

type origin struct {
	fetches *semaphore.Weighted
	rate    *rate.Limiter
	waiting int // fetches running or waiting
	// When the last fetch that was turned away was told to come back. Followed feeds do not queue behind the others.
	followedHorizon, horizon time.Time
}

func newOrigins(fetches int) *origins {
	return &origins{fetches: semaphore.NewWeighted(int64(fetches)), unfollowed: semaphore.NewWeighted(int64(fetches+1) / 2), byHost: map[string]*origin{}}
}

// crowded says that a fetch should be stored, and tried again after this long, rather than wait in memory.
type crowded time.Duration

func (c crowded) Error() string { return fmt.Sprint("its origin is busy for ", time.Duration(c)) }

// turn runs fetch in the host's turn, or returns crowded.
func (s *origins) turn(ctx context.Context, host string, followed bool, fetch func() error) error {
	o, err := s.join(host, followed)
	if err != nil {
		return err
	}
	defer s.leave(o)
	if err := o.fetches.Acquire(ctx, 1); err != nil {
		return err
	}
	defer o.fetches.Release(1)
	if err := o.rate.Wait(ctx); err != nil {
		return err
	}
	if !followed {
		if err := s.unfollowed.Acquire(ctx, 1); err != nil {
			return err
		}
		defer s.unfollowed.Release(1)
	}
	if err := s.fetches.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.fetches.Release(1)
	return fetch()
}

func (s *origins) join(host string, followed bool) (*origin, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	o := s.byHost[host]
	if o == nil {
		o = &origin{fetches: semaphore.NewWeighted(originFetches), rate: rate.NewLimiter(originRate, originRate)}
		s.byHost[host] = o
	}
	room, horizon := originWaiting, &o.horizon
	if followed {
		room, horizon = 2*originWaiting, &o.followedHorizon
	}
	// Once half the room is taken, the rest is for followed feeds at origins with no queue: the crowd is at the others.
	if o.waiting >= room || s.waiting >= maxWaiting || s.waiting >= maxWaiting/2 && (o.waiting >= originFetches || !followed) {
		now := time.Now()
		if soonest := now.Add(time.Second); horizon.Before(soonest) {
			*horizon = soonest
		}
		*horizon = horizon.Add(time.Second / originRate)
		return nil, crowded(horizon.Sub(now))
	}
	o.waiting++
	s.waiting++
	return o, nil
}

func (s *origins) leave(o *origin) {
	s.mu.Lock()
	defer s.mu.Unlock()
	o.waiting--
	s.waiting--
}

// prune forgets the origins that are at rest.
func (s *origins) prune() {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	for host, o := range s.byHost {
		if o.waiting == 0 && o.horizon.Before(now) && o.followedHorizon.Before(now) && o.rate.TokensAt(now) >= originRate {
			delete(s.byHost, host)
		}
	}
}
