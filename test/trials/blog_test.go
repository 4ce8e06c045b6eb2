//go:build trials && linux

package trials

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"rsscloud/cloud"
)

// shortLease is rssCloud's lease in a run of faults, and that of a third of the hub's subscribers.
const shortLease = 2 * time.Second

// A blog plays one feed and its subscribers at random. After each burst of changes it waits until all its subscribers
// have been told, because the next change would hide a loss.
type blog struct {
	world   *world
	tally   *tally
	feed    *feed
	hosts   []*host
	random  *rand.Rand
	members []*subscriber // subscribed, though perhaps lapsed: a renewal gets what was missed

	mu      sync.Mutex
	origin  *rand.Rand
	changes []time.Time // by version
}

func (w *world) newBlog(t *tally, origin *host, hosts []*host, random *rand.Rand) *blog {
	b := &blog{world: w, tally: t, feed: w.newFeed(origin), hosts: hosts, random: split(random), origin: split(random), changes: make([]time.Time, 1)}
	b.feed.slides, b.feed.delay = false, b.originDelay
	return b
}

// split gives another goroutine its own random numbers, so that its choices depend on the seed, not on the scheduler.
func split(random *rand.Rand) *rand.Rand {
	return rand.New(rand.NewPCG(random.Uint64(), random.Uint64()))
}

func upTo(random *rand.Rand, d time.Duration) time.Duration {
	return time.Duration(random.Int64N(int64(d)))
}

func (b *blog) originDelay() time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch roll := b.origin.IntN(100); {
	case !b.tally.faulty.Load() || roll >= 30:
		return 0
	case roll < 6:
		return 1500 * time.Millisecond // so that the ping is answered before its check
	}
	return upTo(b.origin, 50*time.Millisecond)
}

func (b *blog) changedAt(version int64) time.Time {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.changes[version]
}

// play goes on until ctx ends.
func (b *blog) play(ctx context.Context) {
	for ctx.Err() == nil {
		for range 1 + b.random.IntN(4) {
			b.act(ctx)
			pause(ctx, upTo(b.random, 40*time.Millisecond))
		}
		b.publish()
		b.awaitDelivery(ctx)
		pause(ctx, upTo(b.random, 200*time.Millisecond))
	}
}

func (b *blog) act(ctx context.Context) {
	roll := b.random.IntN(100)
	if len(b.members) < 4 || roll < 15 && len(b.members) < 10 {
		b.join(ctx)
		return
	}
	i := b.random.IntN(len(b.members))
	switch s := b.members[i]; {
	case roll < 25:
		b.members = slices.Delete(b.members, i, i+1)
		b.leave(ctx, s)
	case roll < 30:
		_ = b.request(b.newSubscriber(""), "async")
	case roll < 35 && !s.protocol.Fat():
		// A renewal that fails must leave the subscription as it was.
		s.locked(func() { s.consentsTo = "" })
		_ = b.request(s, "")
		s.locked(func() { s.consentsTo = cloud.Subscribe })
	case roll < 60:
		b.subscribe(ctx, s)
	default:
		b.publish()
	}
}

func (b *blog) newSubscriber(consentsTo cloud.Mode) *subscriber {
	r := b.world.newReader(b.feed, b.hosts[b.random.IntN(len(b.hosts))], protocols[b.random.IntN(len(protocols))])
	r.lease = shortLease
	if r.protocol.Fat() && b.random.IntN(3) > 0 {
		r.lease = time.Hour
	}
	s := &subscriber{reader: r, tally: b.tally, blog: b, random: split(b.random), consentsTo: consentsTo, entries: map[int64]bool{}}
	r.behaviour = s
	return s
}

func (b *blog) join(ctx context.Context) {
	if s := b.newSubscriber(cloud.Subscribe); b.subscribe(ctx, s) {
		s.joined = b.feed.version.Load()
		b.members = append(b.members, s)
	}
}

// addCrowd gives the blog subscribers whose leases outlast the run.
func (b *blog) addCrowd(n int) {
	for i := range n {
		s := b.newSubscriber(cloud.Subscribe)
		s.protocol = [...]cloud.Protocol{cloud.WebSub, cloud.PuSH}[i%2]
		s.lease = time.Hour
		s.renewed = time.Now()
		b.members = append(b.members, s)
	}
	must(b.world.tb, each(n, 32, func(i int) error { return b.request(b.members[i], "sync") }))
	eventually(b.world.tb, "the crowd has consented", func() bool {
		return !slices.ContainsFunc(b.members, func(s *subscriber) bool { return s.passed() == 0 })
	})
}

// request asks once for a subscription.
func (b *blog) request(s *subscriber, verify string) error {
	if s.protocol.Fat() {
		return b.world.askHub(s.reader, cloud.Subscribe, verify)
	}
	// An rssCloud lease starts at some time between the test and the answer.
	before := s.passed()
	s.locked(func() { s.calling = true })
	defer s.locked(func() {
		s.calling = false
		if s.tests > before {
			s.ends = time.Now().Add(s.lease)
		}
	})
	return b.world.subscribe(s.reader)
}

// subscribe asks until the cloud has acknowledged the request and the subscriber has confirmed it.
func (b *blog) subscribe(ctx context.Context, s *subscriber) bool {
	before := s.passed()
	verify := [...]string{"sync", "async"}[b.random.IntN(2)]
	if !until(ctx, func() bool { return b.request(s, verify) == nil }) || !until(ctx, func() bool { return s.passed() > before }) {
		return false
	}
	s.renewed = time.Now()
	b.tally.subscriptions.Add(1)
	return true
}

// leave unsubscribes. In rssCloud, one just stops renewing.
func (b *blog) leave(ctx context.Context, s *subscriber) {
	s.locked(func() { s.consentsTo = cloud.Unsubscribe })
	if !s.protocol.Fat() {
		return
	}
	if s.protocol == cloud.WebSub && b.random.IntN(2) == 0 {
		_ = b.world.askHub(s.reader, cloud.Unsubscribe, "") // nothing says when this takes effect
	} else if until(ctx, func() bool { return b.world.askHub(s.reader, cloud.Unsubscribe, "sync") == nil }) {
		s.locked(func() { s.ends = time.Now() })
		b.tally.unsubscriptions.Add(1)
	}
}

// publish changes the feed and pings once. Only an acknowledgement is a promise.
func (b *blog) publish() {
	b.mu.Lock()
	b.changes = append(b.changes, time.Now())
	b.mu.Unlock()
	b.feed.change()
	ping := b.world.ping
	if b.random.IntN(2) == 0 {
		ping = b.world.publish
	}
	if ping(b.feed) != nil {
		return
	}
	b.tally.pings.Add(1)
	b.tally.promises.Add(int64(len(b.members)))
	for _, s := range b.members {
		s.needs = b.feed.version.Load()
	}
}

func (b *blog) owed() []*subscriber {
	return slices.DeleteFunc(slices.Clone(b.members), func(s *subscriber) bool { return s.lacks() == "" })
}

// awaitDelivery waits until every member has what it needs. It renews those whose leases have run out meanwhile.
func (b *blog) awaitDelivery(ctx context.Context) {
	until(ctx, func() bool {
		owed := b.owed()
		for _, s := range owed {
			if time.Since(s.renewed) > s.lease && b.subscribe(ctx, s) {
				b.tally.lapses.Add(1)
			}
		}
		return len(owed) == 0
	})
}

// checkDelivery is called once all faults are over. It gives the cloud time to deliver what is owed. Then it renews
// those who still wait, which makes due whatever the cloud holds for them: what does not come even then is lost.
func (b *blog) checkDelivery(ctx context.Context, wait time.Duration) {
	awaitInTime := func() {
		ctx, cancel := context.WithTimeout(ctx, wait)
		defer cancel()
		b.awaitDelivery(ctx)
	}
	awaitInTime()
	overdue := b.owed()
	for _, s := range overdue {
		b.subscribe(ctx, s)
	}
	awaitInTime()
	for _, s := range overdue {
		if lack := s.lacks(); lack != "" {
			b.tally.breach(lost, s, "%s", lack)
		} else {
			b.tally.breach(stranded, s, "version %d", s.needs)
		}
	}
}
