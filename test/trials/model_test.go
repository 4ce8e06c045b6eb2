//go:build trials && linux

package trials

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"rsscloud/cloud"
)

// A notification may leave just before a lease ends. One that carries a version shows its age; a thin one may merely
// have been slow, so it is given longer.
const (
	fatSlack  = 500 * time.Millisecond
	thinSlack = 3 * time.Second
)

// A breach is a kind of broken promise.
type breach string

const (
	lost       breach = "lost"
	stranded   breach = "told only after a renewal"
	outOfOrder breach = "older after newer"
	afterLease breach = "told after the lease"
	unasked    breach = "told without consent"
	gap        breach = "gap or disorder in a stream"
	notRefused breach = "not refused while the database was away"
)

var breaches = [...]breach{lost, stranded, outOfOrder, afterLease, unasked, gap, notRefused}

// A tally is what a run of faults came to.
type tally struct {
	faulty atomic.Bool // subscribers and origins misbehave

	pings, subscriptions, unsubscriptions, declined, lapses atomic.Int64
	promises, thin, fat, thinRepeats, fatRepeats, failures  atomic.Int64
	events, overtaken, slowestRefusal                       atomic.Int64

	mu       sync.Mutex
	breaches map[breach][]string
	stalls   []stall
}

// A stall is a time for which a node may have been held up in the middle of anything. Its end is zero while it lasts.
type stall struct{ start, end time.Time }

func (t *tally) stalled(during func()) {
	t.mu.Lock()
	t.stalls = append(t.stalls, stall{start: time.Now()})
	t.mu.Unlock()
	during()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stalls[len(t.stalls)-1].end = time.Now()
}

// heldUp is for how long a stall may have held up a notification that arrives now.
func (t *tally) heldUp() time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, s := range t.stalls {
		if s.end.IsZero() || time.Since(s.end) < thinSlack {
			return time.Since(s.start)
		}
	}
	return 0
}

func (t *tally) breach(kind breach, s *subscriber, format string, args ...any) {
	t.note(kind, fmt.Sprintf("%s reader %s of feed %s: ", s.protocol, s.id, s.feed.id)+fmt.Sprintf(format, args...))
}

func (t *tally) note(kind breach, what string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.breaches[kind] = append(t.breaches[kind], what)
}

func (t *tally) mustBeClean(tb testing.TB) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for kind, cases := range t.breaches {
		tb.Errorf("%s:\n%s", kind, strings.Join(cases[:min(len(cases), 10)], "\n"))
	}
}

func (t *tally) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	var out strings.Builder
	fmt.Fprintf(&out, "%d acknowledged pings, %d subscriptions and renewals, %d unsubscriptions, %d refusals of consent, %d lapsed leases\n",
		t.pings.Load(), t.subscriptions.Load(), t.unsubscriptions.Load(), t.declined.Load(), t.lapses.Load())
	fmt.Fprintf(&out, "%d promises to tell a subscriber of a change; %d attempts failed on purpose\n", t.promises.Load(), t.failures.Load())
	fmt.Fprintf(&out, "repeats: %d of %d fat notifications, and at most %d of %d thin ones\n",
		t.fatRepeats.Load(), t.fat.Load(), t.thinRepeats.Load(), t.thin.Load())
	if len(t.stalls) > 0 {
		fmt.Fprintf(&out, "%d events in streams; %d notifications overtaken in a stall; the slowest refusal took %.1f s\n",
			t.events.Load(), t.overtaken.Load(), time.Duration(t.slowestRefusal.Load()).Seconds())
	}
	for _, kind := range breaches {
		fmt.Fprintf(&out, "%s: %d\n", kind, len(t.breaches[kind]))
	}
	return out.String()
}

// A subscriber is a reader, with what the model knows that it must and may be told.
type subscriber struct {
	*reader
	tally *tally
	blog  *blog

	// Its blog's goroutine alone uses these.
	joined  int64     // the feed's version once it had surely subscribed
	needs   int64     // the latest version since then whose ping was acknowledged
	renewed time.Time // when it last asked for a lease

	mu         sync.Mutex
	random     *rand.Rand
	consentsTo cloud.Mode // what it consents to, if anything
	tests      int        // of consent, that it has passed
	calling    bool       // the cloud may be granting a lease just now
	ends       time.Time  // no lease of its lasts longer
	newest     int64
	last       int64 // the version that it took last
	entries    map[int64]bool
	failed     int // attempts in a row
}

func (s *subscriber) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (s *subscriber) passed() (tests int) {
	s.locked(func() { tests = s.tests })
	return tests
}

func (s *subscriber) consents(mode cloud.Mode) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if mode != s.consentsTo {
		s.tally.declined.Add(1)
		return false
	}
	s.tests++
	if mode == cloud.Subscribe {
		s.ends = time.Now().Add(s.lease)
	}
	return true
}

func (s *subscriber) accepts(n notice) bool {
	accepted, delay := s.judge(n)
	time.Sleep(delay)
	return accepted
}

func (s *subscriber) judge(n notice) (accepted bool, delay time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	late := time.Since(s.ends)
	slack := thinSlack
	if s.protocol.Fat() {
		late = s.blog.changedAt(n.version).Sub(s.ends)
		slack = fatSlack
	}
	heldUp := s.tally.heldUp()
	switch {
	case s.tests == 0:
		s.tally.breach(unasked, s, "version %d", n.version)
	case late > slack+heldUp && !s.calling:
		s.tally.breach(afterLease, s, "version %d, by %s", n.version, late)
	case n.version < s.newest && s.protocol.Fat() && heldUp > 0:
		s.tally.overtaken.Add(1) // no node can stop what it was just sending, but the newest must follow
	case n.version < s.newest && s.protocol.Fat():
		s.tally.breach(outOfOrder, s, "version %d after %d", n.version, s.newest)
	}
	if s.tally.faulty.Load() {
		switch roll := s.random.IntN(100); {
		case roll < 3 && s.failed < 2:
			s.failed++
			s.tally.failures.Add(1)
			return false, 0
		case roll < 4:
			delay = 1200 * time.Millisecond // past the time for which a fan-out waits
		case roll < 20:
			delay = time.Duration(s.random.IntN(50)) * time.Millisecond
		}
	}
	all, repeats := &s.tally.thin, &s.tally.thinRepeats
	if s.protocol.Fat() {
		all, repeats = &s.tally.fat, &s.tally.fatRepeats
	}
	all.Add(1)
	if n.version == s.newest {
		repeats.Add(1)
	}
	s.newest = max(s.newest, n.version)
	s.last = n.version
	s.failed = 0
	for _, entry := range n.entries {
		s.entries[entry] = true
	}
	return true, delay
}

// lacks says what the subscriber is still owed, if anything.
func (s *subscriber) lacks() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.newest < s.needs {
		return fmt.Sprintf("it has version %d, and needs %d", s.newest, s.needs)
	}
	if s.protocol.Fat() && s.last < s.newest {
		return fmt.Sprintf("its last version is %d, after %d", s.last, s.newest)
	}
	for entry := s.joined + 1; s.protocol == cloud.PuSH && entry <= s.needs; entry++ {
		if !s.entries[entry] {
			return fmt.Sprintf("it has version %d, but not entry %d", s.newest, entry)
		}
	}
	return ""
}
