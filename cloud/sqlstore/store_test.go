package sqlstore_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/sqlstore"
	ct "rsscloud/internal/cloudtest"
	"rsscloud/internal/database"
	"rsscloud/internal/pgtest"
)

// The end-to-end tests in package server cover the usual paths. The tests here cover the races that those cannot arrange.

const feedURL = "https://blog.example.com/rss.xml"

// A store is a database under test, with helpers that work on the feed at feedURL.
type store struct {
	database.Store
	t    *testing.T
	data string // as for --data
	now  time.Time
}

// newStore makes the test parallel, and opens an empty store in the kind of database that the tests run on.
func newStore(t *testing.T) *store {
	t.Parallel()
	return openStore(t, ct.NewData(t))
}

// newCluster opens two nodes on an empty PostgreSQL database. The second knows from its start that there are two.
func newCluster(t *testing.T) (first, second *store) {
	data := pgtest.NewData(t)
	first = openStore(t, data)
	second = openStore(t, data)
	return first, second
}

func openStore(t *testing.T, data string) *store {
	s := &store{t: t, data: data, now: time.Now()}
	s.open()
	t.Cleanup(func() { s.must(s.Close()) })
	return s
}

func (s *store) open() {
	var err error
	s.Store, err = database.Open(s.t.Context(), s.data)
	s.must(err)
}

// sql returns the sqlstore.Store inside the database, for the methods that database.Store does not have.
func (s *store) sql() *sqlstore.Store {
	return s.Store.(interface{ Unwrap() *sqlstore.Store }).Unwrap()
}

func (s *store) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *store) feed() cloud.Feed {
	f, err := s.Feed(s.t.Context(), feedURL)
	s.must(err)
	return f
}

// subscribe adds or renews n subscriptions, and returns them in the order of a fan-out.
func (s *store) subscribe(n int) []cloud.Subscriber {
	g := cloud.Grant{Now: s.now, Expires: s.now.Add(time.Hour), BodyUntil: s.now.Add(time.Hour)}
	for i := range n {
		sub := cloud.Subscription{Topic: feedURL, Callback: fmt.Sprint("https://reader.example.com/", i), Protocol: cloud.WebSub}
		g.Leases = append(g.Leases, cloud.Lease{Subscription: sub, FeedURL: feedURL, Noted: s.feed().Version})
	}
	_, err := s.Subscribe(s.t.Context(), g)
	s.must(err)
	subs, err := s.Chunk(s.t.Context(), s.feed().ID, 0, n)
	s.must(err)
	return subs
}

// changeOf returns a check that found f changed.
func (s *store) changeOf(f cloud.Feed, body []byte) *cloud.Check {
	return &cloud.Check{
		Feed: f, Snapshot: &cloud.Snapshot{Digest: fmt.Append(nil, f.Version)},
		Record: cloud.Record{At: s.now, Kind: cloud.RecordPing, Outcome: cloud.Changed, Version: f.Version + 1},
		Body:   &cloud.Body{Bytes: body, Version: f.Version + 1, At: s.now},
	}
}

// change commits a change of the feed, and returns the fan-out that it started, if any.
func (s *store) change(body []byte) *cloud.FanOut {
	fanOut, err := s.RecordCheck(s.t.Context(), s.changeOf(s.feed(), body))
	s.must(err)
	return fanOut
}

func (s *store) saveResults(batch cloud.ResultBatch) []cloud.FanOut {
	batch.Now = s.now
	next, err := s.SaveResults(s.t.Context(), batch)
	s.must(err)
	return next
}

func (s *store) claimOwed() []cloud.Owed {
	owed, _, err := s.ClaimOwed(s.t.Context(), s.now, 100)
	s.must(err)
	return owed
}

func (s *store) body() []byte {
	body, err := s.Body(s.t.Context(), s.feed().ID, func(size int) ([]byte, error) { return make([]byte, size), nil })
	s.must(err)
	return body.Bytes
}

func TestOnlyOneOfRacingChecksCommitsAndItFailsNoOtherWrite(t *testing.T) {
	s := newStore(t)
	s.subscribe(1)
	f := s.feed()
	var won atomic.Int32
	var all sync.WaitGroup
	for i := range 20 {
		all.Go(func() {
			if _, err := s.RecordCheck(t.Context(), s.changeOf(f, []byte("body"))); err == nil {
				won.Add(1)
			}
		})
		all.Go(func() {
			if err := s.PutTask(t.Context(), cloud.Task{Kind: cloud.TaskRecheck, Key: strconv.Itoa(i), Due: s.now}); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	history, err := s.History(t.Context(), f.ID, 100)
	s.must(err)
	tasks, _, err := s.ClaimTasks(t.Context(), cloud.TaskRecheck, s.now, 100)
	s.must(err)
	if won.Load() != 1 || s.feed().Version != 1 || len(history) != 1 || len(tasks) != 20 {
		t.Errorf("%d checks won, leaving version %d, %d records and %d tasks", won.Load(), s.feed().Version, len(history), len(tasks))
	}
}

func TestABaselineReplacesNoOther(t *testing.T) {
	s := newStore(t)
	s.subscribe(1)
	unread := s.feed()
	baseline := func(digest string) error {
		_, err := s.RecordCheck(t.Context(), &cloud.Check{
			Feed: unread, Snapshot: &cloud.Snapshot{Digest: []byte(digest)}, Record: cloud.Record{At: s.now, Kind: cloud.RecordFetch, Outcome: cloud.Baseline},
		})
		return err
	}
	s.must(baseline("before a post"))
	err := baseline("after it")
	if !errors.Is(err, cloud.ErrOvertaken) || string(s.feed().Digest) != "before a post" {
		t.Errorf("the second baseline got %v, and left the digest %q", err, s.feed().Digest)
	}
}

func TestChangesDuringAFanOutMergeIntoOneThatFollowsIt(t *testing.T) {
	s := newStore(t)
	s.subscribe(1)
	first := s.change([]byte("1"))
	second := s.change([]byte("2"))
	third := s.change([]byte("3"))
	if first == nil || second != nil || third != nil {
		t.Fatal("want only the first change to start a fan-out")
	}
	next := s.saveResults(cloud.ResultBatch{Progress: []cloud.Progress{{FanOut: *first, Finished: true}}})
	if len(next) != 1 || next[0].From != 1 || next[0].To != 3 || next[0].After != 0 {
		t.Fatalf("next = %+v, want one from version 1 to 3", next)
	}
	s.saveResults(cloud.ResultBatch{Progress: []cloud.Progress{{FanOut: next[0], Finished: true}}})
	if idle, err := s.Idle(t.Context(), s.now); !idle {
		t.Errorf("work is left (%v)", err)
	}
}

func TestClaimsHoldUntilTheNextStartAndProgressOutlastsIt(t *testing.T) {
	s := newStore(t)
	subs := s.subscribe(10)
	f := *s.change([]byte("1"))
	f.After = subs[4].Key
	s.saveResults(cloud.ResultBatch{
		Results:  []cloud.Result{{FeedID: f.FeedID, FeedURL: feedURL, Claim: f.Claim, Key: subs[2].Key, Due: s.now, Open: true}},
		Progress: []cloud.Progress{{FanOut: f}},
	})
	for run, want := range []int{0, 1} {
		fanOuts, err := s.ClaimFanOuts(t.Context(), s.now, 10)
		s.must(err)
		owed := s.claimOwed()
		if len(fanOuts) != want || len(owed) != want {
			t.Fatalf("run %d claimed %+v and %+v, want %d of each", run, fanOuts, owed, want)
		}
		if want > 0 && fanOuts[0].After != f.After {
			t.Errorf("the fan-out resumes after %d, want %d", fanOuts[0].After, f.After)
		}
		s.must(s.Close())
		s.open()
	}
}

func TestNotificationStaysOwedUntilWhatWasSentIsWhatIsNeeded(t *testing.T) {
	s := newStore(t)
	key := s.subscribe(1)[0].Key
	f := s.change([]byte("1"))
	saveResult := func(has int64) {
		s.saveResults(cloud.ResultBatch{Results: []cloud.Result{{FeedID: f.FeedID, FeedURL: feedURL, Claim: f.Claim, Key: key, Has: has, Due: s.now}}})
	}
	saveResult(0)
	s.claimOwed()
	s.change([]byte("2"))
	s.subscribe(1)
	if owed := s.claimOwed(); len(owed) != 0 {
		t.Fatalf("claimed %+v while an attempt is running", owed)
	}
	saveResult(1)
	if owed := s.claimOwed(); len(owed) != 1 || owed[0].Has != 1 || owed[0].Needs != 2 {
		t.Fatalf("owed = %+v, want one from version 1 to 2", owed)
	}
	saveResult(2)
	if owed := s.claimOwed(); len(owed) != 0 {
		t.Errorf("owed = %+v, want none", owed)
	}
}

func TestBodyOfAnySizeComesBackWhole(t *testing.T) {
	s := newStore(t)
	s.subscribe(1)
	const piece = 256 << 10
	for _, size := range []int{3*piece + 1, 0, 1, piece - 1, piece, piece + 1, 2 * piece, 10} {
		body := make([]byte, size)
		for i := range body {
			body[i] = byte((i + size) % 251)
		}
		s.change(body)
		if got := s.body(); got == nil || !bytes.Equal(got, body) {
			t.Errorf("a body of %d bytes came back as %d others", size, len(got))
		}
	}
}

func TestSweepWalksTablesLongerThanOneStep(t *testing.T) {
	s := newStore(t)
	s.subscribe(900)
	s.now = s.now.Add(2 * time.Hour)
	s.subscribe(300)
	_, err := s.Sweep(t.Context(), cloud.Retention{Now: s.now, Subscriptions: s.now, LongestWait: time.Hour, MaxBytes: 1 << 40})
	s.must(err)
	left, err := s.Chunk(t.Context(), s.feed().ID, 0, 1000)
	if len(left) != 300 || slices.ContainsFunc(left, func(sub cloud.Subscriber) bool { return sub.Expires.Before(s.now) }) {
		t.Errorf("%d subscriptions are left (%v), want the 300 that were renewed", len(left), err)
	}
}
