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
	originRate    = 50 // a second
	originWaiting = 256
)

// origins paces fetches: for each origin, and in all.
type origins struct {
	fetches    *semaphore.Weighted
	maxWaiting int

	mu      sync.Mutex
	byHost  map[string]*origin
	waiting int
}

type origin struct {
	fetches *semaphore.Weighted
	rate    *rate.Limiter
	waiting int       // fetches running or waiting
	horizon time.Time // when the last fetch that was turned away was told to come back
}

func newOrigins(fetches int) *origins {
	return &origins{fetches: semaphore.NewWeighted(int64(fetches)), maxWaiting: 4096, byHost: map[string]*origin{}}
}

// crowded says that a fetch should be stored, and tried again after this long, rather than wait in memory.
type crowded time.Duration

func (c crowded) Error() string { return fmt.Sprint("its origin is busy for ", time.Duration(c)) }

// enter waits for the host's turn, or returns crowded. After success the caller must call leave.
func (s *origins) enter(ctx context.Context, host string) (*origin, error) {
	s.mu.Lock()
	o := s.byHost[host]
	if o == nil {
		o = &origin{fetches: semaphore.NewWeighted(originFetches), rate: rate.NewLimiter(originRate, originRate)}
		s.byHost[host] = o
	}
	// When all are crowded, an origin with nothing waiting still gets in: the crowd is at the others.
	if o.waiting >= originWaiting || s.waiting >= s.maxWaiting && o.waiting > 0 || s.waiting >= 2*s.maxWaiting {
		now := time.Now()
		if soonest := now.Add(time.Second); o.horizon.Before(soonest) {
			o.horizon = soonest
		}
		o.horizon = o.horizon.Add(time.Second / originRate)
		defer s.mu.Unlock()
		return nil, crowded(o.horizon.Sub(now))
	}
	o.waiting++
	s.waiting++
	s.mu.Unlock()

	err := o.fetches.Acquire(ctx, 1)
	if err == nil {
		if err = o.rate.Wait(ctx); err == nil {
			err = s.fetches.Acquire(ctx, 1)
		}
		if err == nil {
			return o, nil
		}
		o.fetches.Release(1)
	}
	s.forget(o)
	return nil, err
}

func (s *origins) leave(o *origin) {
	s.fetches.Release(1)
	o.fetches.Release(1)
	s.forget(o)
}

func (s *origins) forget(o *origin) {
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
		if o.waiting == 0 && o.horizon.Before(now) && o.rate.TokensAt(now) >= originRate {
			delete(s.byHost, host)
		}
	}
}

// A download is a whole response in memory. Its buffer must be released.
type download struct {
	*Response
	buffer *buffer
	cut    bool // the body is only its start
	asOf   time.Time
}

// fetch downloads a URL in its origin's turn. With a limit below that of feeds, a longer body is cut, not refused.
func (c *Cloud) fetch(url string, limit int64) (download, error) {
	o, err := c.origins.enter(c.life, hostOf(url))
	if err != nil {
		return download{}, err
	}
	defer c.origins.leave(o)
	asked := c.Now()
	res, err := c.cfg.Fetcher.Fetch(c.life, url)
	if err != nil {
		return download{}, err
	}
	defer res.Body.Close()
	limit = min(limit, c.cfg.MaxFeed)
	if res.Length > limit && limit == c.cfg.MaxFeed {
		return download{}, c.memory.tooLarge()
	}
	d := download{Response: res, asOf: asked.Add(-res.Age)}
	if d.buffer, d.cut, err = c.memory.read(c.life, res.Body, res.Length, limit); err != nil {
		return download{}, err
	}
	if d.cut && limit == c.cfg.MaxFeed {
		c.memory.release(d.buffer)
		return download{}, c.memory.tooLarge()
	}
	return d, nil
}
