// Package relay passes confirmed weblog pings on to other ping servers.
package relay

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/check"
	"rsscloud/cloud/internal/fetchlimit"
	"rsscloud/cloud/internal/hostqueue"
	"rsscloud/cloud/internal/work"
	"rsscloud/cloud/stats"
	"rsscloud/internal/wait"
)

const (
	// A change is still tried for failingLife at a relay that fails, and for refusedLife at one that answers no. The latter
	// outlasts the few minutes for which ping servers refuse a weblog that pings too often.
	failingLife = 6 * time.Hour
	refusedLife = 20 * time.Minute
	// The pause between a weblog's relays doubles each time, until the weblog has been quiet for quietAfter.
	minPause   = 2 * time.Second
	maxPause   = 5 * time.Minute
	quietAfter = 10 * time.Minute
	// After trustedInARow relays of one weblog, its changes are suspected to be this cloud's own pings coming back.
	trustedInARow = 2
	maxFeeds      = 32
)

// Store is what this package needs of the store.
type Store interface {
	// ChangesOfWeblog returns the weblog's feeds that have changed after a time, except those that the operator withholds.
	// Those that its site is known to link to come first, and among them the oldest feed, which is seldom the comments'.
	ChangesOfWeblog(ctx context.Context, site string, after time.Time, limit int) ([]cloud.WeblogChange, error)
	// SaveRelay replaces a task's data and adds a record to a feed's history, if the task is still claimed.
	SaveRelay(ctx context.Context, t cloud.Task, feedURL string, r cloud.Record) error
}

// Pages reads a weblog's page.
type Pages interface {
	PublicLinks(url string) (map[string]bool, error)
}

// A Checker checks a feed without a ping.
type Checker interface {
	Check(url string) check.Result
}

// Config is what a Service needs.
type Config struct {
	Runner     *work.Runner
	Tasks      work.Tasks
	Store      Store
	Dispatcher *hostqueue.Dispatcher
	Counters   *stats.Counters
	Pages      Pages
	Checker    Checker
	Relays     []cloud.Relay
}

// A Service relays pings. It is a check.Annotator, which must come after the one that sets a check's Weblog, and a
// check.Observer.
type Service struct {
	runner     *work.Runner
	store      Store
	dispatcher *hostqueue.Dispatcher
	counters   *stats.Counters
	pages      Pages
	checker    Checker
	relays     []cloud.Relay
	queue      *work.Queue
}

// New returns a Service.
func New(cfg Config) *Service {
	s := &Service{
		runner: cfg.Runner, store: cfg.Store, dispatcher: cfg.Dispatcher, counters: cfg.Counters,
		pages: cfg.Pages, checker: cfg.Checker, relays: cfg.Relays,
	}
	s.queue = cfg.Tasks.NewQueue(cloud.TaskRelay, 1024, s.run)
	return s
}

// A state is how far one weblog has been passed on to one relay. It is the data of a TaskRelay. A check makes that task due,
// and never replaces it. What there is to tell is read from the store at each try, so any number of pings become one.
type state struct {
	Done      time.Time `json:"done,omitzero"` // the changes up to this time need nothing more
	NotBefore time.Time `json:"notBefore,omitzero"`
	Failures  int       `json:"failures,omitempty"`
	InARow    int       `json:"run,omitempty"` // relays since the weblog was last quiet
}

// idOf stands for a relay in its tasks, because its URL may hold a key.
func idOf(r cloud.Relay) string {
	sum := sha256.Sum256([]byte(r.URL()))
	return hex.EncodeToString(sum[:8])
}

// Annotate adds to the check of a weblog ping the tasks that pass it on.
func (s *Service) Annotate(draft *check.Draft) {
	if draft.Weblog == nil {
		return
	}
	for _, r := range s.relays {
		draft.Relays = append(draft.Relays, cloud.Task{Kind: cloud.TaskRelay, Key: idOf(r) + " " + draft.Weblog.Site, Data: work.Encode(state{})})
	}
}

// Committed starts those tasks.
func (s *Service) Committed(draft *check.Draft, _ *cloud.FanOut) {
	if len(draft.Relays) > 0 {
		s.queue.Wake()
	}
}

func (s *Service) run(t cloud.Task) {
	id, site, _ := strings.Cut(t.Key, " ")
	i := slices.IndexFunc(s.relays, func(r cloud.Relay) bool { return idOf(r) == id })
	if i < 0 {
		s.queue.Drop(t) // the operator has removed the relay
		return
	}
	st, ok := work.Decode[state](s.queue, t)
	if !ok {
		return
	}
	next, err := s.advance(t, s.relays[i], site, st)
	if err != nil {
		s.runner.LogStoreError(err)
		wait.Sleep(s.runner.Context(), time.Second)
		next = t.Due // a new task's time says from when its changes count
	}
	s.queue.Release(t, next)
}

// advance tells a relay of a weblog's changes, if it is time to, and returns when to run again. Zero means never.
func (s *Service) advance(t cloud.Task, relay cloud.Relay, site string, st state) (time.Time, error) {
	ctx, now := s.runner.Context(), s.runner.Now()
	if st.Done.IsZero() {
		st.Done = t.Due.Add(-time.Millisecond) // a new task is due from its first change
	}
	if pause := st.NotBefore.Sub(now); pause > 0 && pause <= time.Hour { // only a wrong clock makes it longer
		return st.NotBefore, nil
	}
	changes, err := s.store.ChangesOfWeblog(ctx, site, st.Done, maxFeeds)
	if err != nil {
		return time.Time{}, err
	}
	if len(changes) == 0 {
		// The task stays until the weblog has been quiet, because it remembers the pause.
		if quiet := st.NotBefore.Add(quietAfter); quiet.After(now) && !st.NotBefore.After(now) {
			return quiet, nil
		}
		return time.Time{}, nil
	}

	change, withheld, err := s.choose(changes, st.InARow)
	if err == nil && withheld == "" {
		err = s.dispatcher.Do(ctx, hostqueue.Small, relay.URL(), func(ctx context.Context) error { return relay.Ping(ctx, change) })
	}
	record := cloud.Record{At: s.runner.Now(), Kind: cloud.RecordRelay, Detail: withheld}
	record.Took = record.At.Sub(now)
	latest := slices.MaxFunc(changes, func(a, b cloud.WeblogChange) int { return a.At.Compare(b.At) }).At
	st.noteResult(&record, err, latest)

	record.Detail = strings.TrimSuffix(cloud.Origin(relay.URL())+": "+record.Detail, ": ")
	s.counters.AddRelay(record.Outcome)
	s.runner.Log.Info("relay", "feed", cloud.Redact(change.Feed), "outcome", record.Outcome, "at", record.Detail)
	t.Data = work.Encode(st)
	return st.NotBefore, s.store.SaveRelay(context.WithoutCancel(ctx), t, change.Feed, record)
}

// noteResult sets the outcome of a try at the changes up to latest, and plans the next try. The record has a Detail if the
// change was withheld.
func (st *state) noteResult(record *cloud.Record, err error, latest time.Time) {
	switch {
	case err != nil:
		f := cloud.AsFailure(err)
		st.Failures++
		st.NotBefore = record.At.Add(max(work.Backoff(st.Failures), min(f.RetryAfter, time.Hour)))
		life := failingLife
		if f.Cause == cloud.CauseRejected {
			life = refusedLife
		}
		if f.Status != cloud.StatusGone && record.At.Sub(latest) < life {
			record.Fail(cloud.NotDelivered, f)
			record.Next = st.NotBefore
			return
		}
		record.Fail(cloud.Abandoned, f)
	case record.Detail != "":
		record.Outcome = cloud.Withheld
		st.NotBefore = record.At
	default:
		record.Outcome = cloud.Delivered
		st.NotBefore = record.At.Add(min(minPause<<min(st.InARow, 10), maxPause))
		st.InARow++
	}
	st.Done = latest
	st.Failures = 0
}

// choose picks the change to pass on, or says why it is withheld. It reads the site's page even under --list-all, which is
// meant for private installations, whereas a relay publishes.
func (s *Service) choose(changes []cloud.WeblogChange, inARow int) (change cloud.WeblogChange, withheld string, err error) {
	links, err := s.pages.PublicLinks(changes[0].Site)
	if err != nil {
		f := cloud.Failf(cloud.AsFailure(err).Cause, "the weblog's page could not be read, to see whether it links to the feed")
		if busy, ok := errors.AsType[fetchlimit.OriginBusyError](err); ok {
			f.RetryAfter = busy.RetryAfter
		}
		return changes[0], "", f
	}
	i := slices.IndexFunc(changes, func(w cloud.WeblogChange) bool { return links[w.Feed] && cloud.ListingLinked.IsPublic(w.Feed, false) })
	if i < 0 {
		return changes[0], "the weblog's page does not link to the feed in public, so its URL may be a secret", nil
	}
	// A ping that comes back around a loop finds nothing new and ends there, unless the feed differs at every fetch.
	if inARow >= trustedInARow {
		if outcome := s.checker.Check(changes[i].Feed).Outcome; outcome == cloud.Changed || outcome == cloud.Baseline {
			return changes[i], "the feed differs at every fetch, so its pings may be this cloud's own, coming back", nil
		}
	}
	return changes[i], "", nil
}
