package cloud

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"time"
)

// TaskRelay is a weblog's changes, to pass on to one relay. The key is the relay's id and the weblog's site.
const TaskRelay TaskKind = 8

// RecordRelay tells of a weblog ping that was passed on to another ping server, or was not.
const RecordRelay RecordKind = "relay"

// The outcomes that only relaying has. The others are Delivered and NotDelivered.
const (
	Withheld  Outcome = "withheld"  // not passed on, by the cloud's own choice
	Abandoned Outcome = "abandoned" // failed for the last time
)

var relayOutcomes = [...]Outcome{Delivered, NotDelivered, Abandoned, Withheld}

const (
	// How long after a change it is still tried at a relay that fails, and at one that answers no. The second outlasts
	// the few minutes for which ping servers refuse a weblog that pings too often.
	relayLife        = 6 * time.Hour
	refusedRelayLife = 20 * time.Minute
	// A weblog rests between its relays, twice as long each time, until it has been quiet for relayMemory.
	minRelayRest = 2 * time.Second
	maxRelayRest = 5 * time.Minute
	relayMemory  = 10 * time.Minute
	// trustedRelays is how many relays of one weblog may come in a run before its changes are suspected to be echoes.
	trustedRelays = 2
	maxRelayFeeds = 32
)

// A Relay is another ping server, to which confirmed weblog pings are passed on.
type Relay interface {
	URL() string
	// Ping makes one attempt, and returns nil or a *Failure.
	Ping(ctx context.Context, w WeblogChange) error
}

// A RelayStore keeps what relaying needs beside its tasks.
type RelayStore interface {
	// ChangesOfWeblog returns the weblog's feeds that changed after a time, but for those that the operator withholds:
	// first those that its site is known to list, and the oldest feed first, which is seldom that of the comments.
	ChangesOfWeblog(ctx context.Context, site string, after time.Time, limit int) ([]WeblogChange, error)
	// SaveRelay replaces a task's data, and adds a record to a feed's history, if the task is still claimed.
	SaveRelay(ctx context.Context, t Task, feedURL string, r Record) error
}

// relaying is the state of one weblog at one relay. It is the data of a TaskRelay, which a check makes due and never
// replaces: what there is to tell is read from the store at each try, and so any number of pings are one.
type relaying struct {
	Done      time.Time `json:"done,omitzero"` // the changes up to this one need nothing more
	NotBefore time.Time `json:"notBefore,omitzero"`
	Failures  int       `json:"failures,omitempty"`
	Run       int       `json:"run,omitempty"` // relays since the weblog was last quiet
}

// relayID stands for a relay in its tasks, since its URL may hold a key.
func relayID(r Relay) string {
	sum := sha256.Sum256([]byte(r.URL()))
	return hex.EncodeToString(sum[:8])
}

// noteRelays adds to a weblog ping's check the tasks that pass it on.
func (c *Cloud) noteRelays(check *Check) {
	if check.Weblog == nil {
		return
	}
	for _, r := range c.cfg.Relays {
		check.Relays = append(check.Relays, Task{Kind: TaskRelay, Key: relayID(r) + " " + check.Weblog.Site, Data: encode(relaying{})})
	}
}

func (c *Cloud) runRelay(t Task) {
	id, site, _ := strings.Cut(t.Key, " ")
	i := slices.IndexFunc(c.cfg.Relays, func(r Relay) bool { return relayID(r) == id })
	if i < 0 {
		c.dropTask(t) // the operator has removed the relay
		return
	}
	state, ok := decode[relaying](c, t)
	if !ok {
		return
	}
	next, err := c.advanceRelay(t, c.cfg.Relays[i], site, state)
	if err != nil {
		c.log.Error("store failed", "err", err)
		sleep(c.life, time.Second)
		next = t.Due // which a new task still needs
	}
	c.persist(func(ctx context.Context) error { return c.store.ReleaseTask(ctx, t, next) })
}

// advanceRelay tells a relay of a weblog's changes, if it is time, and returns when to run again: zero is never.
func (c *Cloud) advanceRelay(t Task, relay Relay, site string, state relaying) (time.Time, error) {
	if state.Done.IsZero() {
		state.Done = t.Due.Add(-time.Millisecond) // a new task is due from its first change
	}
	now := c.Now()
	if wait := state.NotBefore.Sub(now); wait > 0 && wait <= time.Hour { // only a wrong clock makes it longer
		return state.NotBefore, nil
	}
	changes, err := c.store.ChangesOfWeblog(c.life, site, state.Done, maxRelayFeeds)
	if err != nil || len(changes) == 0 {
		if quiet := state.NotBefore.Add(relayMemory); quiet.After(now) && !state.NotBefore.After(now) {
			return quiet, err
		}
		return time.Time{}, err
	}
	latest := slices.MaxFunc(changes, func(a, b WeblogChange) int { return a.At.Compare(b.At) }).At
	change, withheld, err := c.chooseForRelay(changes, state.Run)
	if err == nil && withheld == "" {
		err = c.inTurn(c.life, classSmall, relay.URL(), func(ctx context.Context) error { return relay.Ping(ctx, change) })
	}

	record := Record{At: c.Now(), Kind: RecordRelay, Outcome: Delivered, Detail: withheld}
	record.Took = record.At.Sub(now)
	switch {
	case err != nil:
		state.fail(&record, AsFailure(err), latest)
	case withheld != "":
		record.Outcome, state.NotBefore = Withheld, record.At
	default:
		state.NotBefore = record.At.Add(min(minRelayRest<<min(state.Run, 10), maxRelayRest))
		state.Run++
	}
	if record.Outcome != NotDelivered {
		state.Done, state.Failures = latest, 0
	}
	record.Detail = strings.TrimSuffix(Origin(relay.URL())+": "+record.Detail, ": ")
	count(relayOutcomes[:], c.counters.relays[:], record.Outcome)
	c.log.Info("relay", "feed", loggable(change.Feed), "outcome", record.Outcome, "at", record.Detail)
	t.Data = encode(state)
	return state.NotBefore, c.store.SaveRelay(context.WithoutCancel(c.life), t, change.Feed, record)
}

// fail plans the next try at passing on a change, if there is to be one.
func (s *relaying) fail(record *Record, f *Failure, changed time.Time) {
	life := relayLife
	if f.Cause == CauseRejected {
		life = refusedRelayLife
	}
	s.Failures++
	s.NotBefore = record.At.Add(max(backoff(s.Failures), min(f.RetryAfter, time.Hour)))
	if record.fail(Abandoned, f); f.Status != statusGone && record.At.Sub(changed) < life {
		record.Outcome, record.Next = NotDelivered, s.NotBefore
	}
}

// chooseForRelay picks the change to tell of, or says why there is none. It reads the site's page even with ListAll,
// which is for private installations, whereas a relay publishes.
func (c *Cloud) chooseForRelay(changes []WeblogChange, run int) (change WeblogChange, withheld string, err error) {
	p, err := c.page(changes[0].Site)
	if err != nil {
		f := Failf(CauseInternal, "the weblog's page could not be read, to see whether it links to the feed")
		if later, ok := errors.AsType[crowded](err); ok {
			f.RetryAfter = time.Duration(later)
		} else {
			f.Cause = AsFailure(err).Cause
		}
		return changes[0], "", f
	}
	i := slices.IndexFunc(changes, func(w WeblogChange) bool { return p.lists[w.Feed] })
	if i < 0 {
		return changes[0], "the weblog's page does not link to the feed in public, so its URL may be a secret", nil
	}
	// A ping that comes back around a loop finds nothing new, and ends there; unless the feed differs at every fetch.
	if run >= trustedRelays {
		r := c.check(changes[i].Feed, request{recheck: true})
		if <-r.done; r.outcome == Changed || r.outcome == Baseline {
			return changes[i], "the feed differs at every fetch, so its pings may be this cloud's own, coming back", nil
		}
	}
	return changes[i], "", nil
}
