package cloud

import (
	"context"
	"fmt"
	"maps"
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
	fetches, polls *semaphore.Weighted
	// Anyone can have any URL fetched, and can follow feeds that stall. So a quarter of the fetches is kept for followed
	// feeds, with a share for each network that made some wanted. The rest are common, and feeds that nobody follows yet
	// get half of all. Half of the room to wait in is kept likewise.
	common, unfollowed *semaphore.Weighted
	share              int

	mu      sync.Mutex
	byHost  map[string]*origin
	byPayer map[string]*payer
	waiting int
}

// An errand says on whose behalf a fetch is made.
type errand struct {
	followed, poll bool
	payer          string // the network that made the feed wanted, if one did
}

// A payer is what one network's followed feeds have taken.
type payer struct{ waiting, kept int }

type origin struct {
	fetches *semaphore.Weighted
	rate    *rate.Limiter
	waiting int // fetches running or waiting
	// When the last fetch that was turned away was told to come back. Followed feeds do not queue behind the others.
	followedHorizon, horizon time.Time
}

func newOrigins(fetches, polls int) *origins {
	slots := func(n int) *semaphore.Weighted { return semaphore.NewWeighted(int64(n)) }
	return &origins{
		fetches: slots(fetches), polls: slots(polls), common: slots(fetches - fetches/4), unfollowed: slots((fetches + 1) / 2),
		share: max(1, fetches/64), byHost: map[string]*origin{}, byPayer: map[string]*payer{},
	}
}

// crowded says that a fetch should be stored, and tried again after this long, rather than wait in memory.
type crowded time.Duration

func (c crowded) Error() string { return fmt.Sprint("its origin is busy for ", time.Duration(c)) }

// turn runs fetch in the host's turn, or returns crowded. fetch is told whether it is one of those that are kept.
func (s *origins) turn(ctx context.Context, host string, e errand, fetch func(kept bool) error) error {
	o, p, err := s.join(host, e)
	if err != nil {
		return err
	}
	kept := false
	defer func() { s.leave(o, p, kept) }()
	if err := o.fetches.Acquire(ctx, 1); err != nil {
		return err
	}
	defer o.fetches.Release(1)
	if err := o.rate.Wait(ctx); err != nil {
		return err
	}
	needs := []*semaphore.Weighted{s.unfollowed, s.common, s.fetches}
	if e.poll {
		needs = []*semaphore.Weighted{s.polls}
	} else if kept = e.followed && s.keep(p); kept {
		needs = needs[2:]
	} else if e.followed {
		needs = needs[1:]
	}
	held := 0
	defer func() {
		for _, slots := range needs[:held] {
			slots.Release(1)
		}
	}()
	for ; held < len(needs); held++ {
		if err := needs[held].Acquire(ctx, 1); err != nil {
			return err
		}
	}
	return fetch(kept)
}

// keep gives a payer, which may be nil, one more of the kept fetches if that is within its share.
func (s *origins) keep(p *payer) bool {
	if p == nil {
		return true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if p.kept == s.share {
		return false
	}
	p.kept++
	return true
}

func (s *origins) join(host string, e errand) (*origin, *payer, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	o := s.byHost[host]
	if o == nil {
		o = &origin{fetches: semaphore.NewWeighted(originFetches), rate: rate.NewLimiter(originRate, originRate)}
		s.byHost[host] = o
	}
	p := s.byPayer[e.payer]
	if p == nil && e.payer != "" {
		p = new(payer)
		s.byPayer[e.payer] = p
	}
	room, horizon := originWaiting, &o.horizon
	if e.followed {
		room, horizon = 2*originWaiting, &o.followedHorizon
	}
	// Once half the room is taken, the rest is for followed feeds at origins with no queue: the crowd is at the others.
	inCrowd := o.waiting >= originFetches || !e.followed || p != nil && p.waiting >= originWaiting
	if o.waiting >= room || s.waiting >= maxWaiting || s.waiting >= maxWaiting/2 && inCrowd {
		now := time.Now()
		if soonest := now.Add(time.Second); horizon.Before(soonest) {
			*horizon = soonest
		}
		*horizon = horizon.Add(time.Second / originRate)
		return nil, nil, crowded(horizon.Sub(now))
	}
	o.waiting++
	if s.waiting++; p != nil {
		p.waiting++
	}
	return o, p, nil
}

func (s *origins) leave(o *origin, p *payer, kept bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	o.waiting--
	if s.waiting--; p == nil {
		return
	}
	if p.waiting--; kept {
		p.kept--
	}
}

// prune forgets the origins that are at rest.
func (s *origins) prune() {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.byPayer, func(_ string, p *payer) bool { return p.waiting == 0 })
	now := time.Now()
	for host, o := range s.byHost {
		if o.waiting == 0 && o.horizon.Before(now) && o.followedHorizon.Before(now) && o.rate.TokensAt(now) >= originRate {
			delete(s.byHost, host)
		}
	}
}
