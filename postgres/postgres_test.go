package postgres_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"rsscloud/cloud"
	"rsscloud/internal/pgtest"
	"rsscloud/postgres"
)

const feedURL = "https://blog.example.com/rss.xml"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, data string) *postgres.DB {
	t.Helper()
	db, err := postgres.Open(t.Context(), data)
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	return db
}

// await polls until a condition holds. A claim lapses by the database's clock, which a test cannot move.
func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	deadline := time.Now().Add(30 * time.Second)
	for !holds() {
		if time.Now().After(deadline) {
			t.Fatal("waited in vain for " + what)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// change commits a change of a feed. It does not end the test on an error, so any goroutine may call it.
func change(t *testing.T, db *postgres.DB, url string) *cloud.FanOut {
	f, err := db.Feed(t.Context(), url)
	if err != nil {
		t.Error(err)
	}
	fanOut, err := db.RecordCheck(t.Context(), &cloud.Check{
		Feed: f, Snapshot: &cloud.Snapshot{Digest: []byte{1}},
		Record: cloud.Record{At: time.Now(), Kind: cloud.RecordPing, Outcome: cloud.Changed, Version: f.Version + 1},
	})
	if err != nil {
		t.Error(err)
	}
	return fanOut
}

func TestNodesThatStartTogetherSetTheDatabaseUpOnce(t *testing.T) {
	t.Parallel()
	data := pgtest.NewData(t)
	if _, err := postgres.OpenShared(t.Context(), data); err == nil || !strings.Contains(err.Error(), "holds no data") {
		t.Errorf("a command on an empty database: %v", err)
	}
	var all sync.WaitGroup
	for range 4 {
		all.Go(func() {
			db, err := postgres.Open(t.Context(), data)
			if err != nil {
				t.Error(err)
				return
			}
			if err := db.Close(); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	pgtest.Exec(t, data, `INSERT INTO rsscloud_formats (version_id, is_applied) VALUES (99, true)`)
	if _, err := postgres.Open(t.Context(), data); err == nil || !strings.Contains(err.Error(), "a newer rsscloud wrote it") {
		t.Errorf("a newer format: %v", err)
	}
}

func TestNoErrorShowsThePassword(t *testing.T) {
	t.Parallel()
	for _, data := range []string{
		"postgres://ops:hunter2@127.0.0.1:9/cloud", "POSTGRESQL://127.0.0.1:9/cloud?password=hunter2", "postgres://ops:hunter2@127.0.0.1:port/cloud",
		// These are generated passwords that were pasted in without escaping.
		"postgres://127.0.0.1:9/hunter2@127.0.0.1:9/cloud", "postgres://ops:a@hunter2@127.0.0.1:9/cloud", "postgres://ops:hunter2/a@127.0.0.1:9/cloud",
		"postgres://ops:hunter2#a@127.0.0.1:9/cloud", "postgres://ops:hunter2?a@127.0.0.1:9/cloud", "postgres://ops:hunter2%@127.0.0.1:9/cloud",
	} {
		_, err := postgres.Open(t.Context(), data)
		text := fmt.Sprint(err, postgres.Describe(data))
		if !postgres.IsURL(data) || err == nil || strings.Contains(text, "hunter2") {
			t.Errorf("%s gives %s", data, text)
		}
	}
}

func TestNodeWhoseClaimHasLapsedOverwritesNothing(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	data := pgtest.NewData(t)
	now := time.Now()
	stalled, other := open(t, data), open(t, data)
	sub := cloud.Subscription{Topic: feedURL, Callback: "https://reader.example.com/", Protocol: cloud.REST}
	_, err := stalled.Subscribe(ctx, cloud.Grant{Now: now, Expires: now.Add(time.Hour), Leases: []cloud.Lease{{Subscription: sub, FeedURL: feedURL}}})
	must(t, err)
	lost := change(t, stalled, feedURL)
	task := cloud.Task{Kind: cloud.TaskListing, Key: "page", Due: now, Claimed: true}
	must(t, stalled.PutTask(ctx, task))
	if taken, err := other.ClaimFanOuts(ctx, now, 10); len(taken) > 0 || err != nil {
		t.Fatalf("took %+v (%v) from a node that holds it", taken, err)
	}

	pgtest.Exec(t, data, fmt.Sprint(`UPDATE claims SET expires = now() WHERE token = `, lost.Claim))
	await(t, "the other node to get the fan-out", func() bool {
		taken, _ := other.ClaimFanOuts(ctx, now, 10)
		return len(taken) == 1
	})
	if tasks, _, err := other.ClaimTasks(ctx, task.Kind, now, 10); len(tasks) != 1 {
		t.Fatalf("got the tasks %+v (%v)", tasks, err)
	}
	await(t, "the stalled node to write again", func() bool {
		_, err := stalled.SaveResults(ctx, cloud.ResultBatch{
			Now: now, Progress: []cloud.Progress{{FanOut: *lost, Finished: true}},
			Results: []cloud.Result{{FeedID: lost.FeedID, FeedURL: feedURL, Key: sub.Key(), Claim: lost.Claim, Due: now}},
		})
		return err == nil
	})
	must(t, stalled.DropTask(ctx, task.Kind, task.Key))
	totals, err := other.Totals(ctx)
	must(t, err)
	kept, err := other.HasTask(ctx, task.Kind, task.Key)
	if stalled.Holds(lost.Claim) || totals.FanOuts != 1 || totals.Owed != 0 || !kept {
		t.Errorf("it holds: %t; fan-outs: %d; owed: %d; the task is there: %t (%v)", stalled.Holds(lost.Claim), totals.FanOuts, totals.Owed, kept, err)
	}
}

func TestSecretReplacedDuringAnotherNodesFanOutIsOwedItsNotification(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	data := pgtest.NewData(t)
	now := time.Now()
	sender, other := open(t, data), open(t, data)
	owedAfter := func(secret string) []cloud.Owed {
		sub := cloud.Subscription{Topic: feedURL, Callback: "https://reader.example.com/", Protocol: cloud.WebSub, Secret: secret}
		_, err := other.Subscribe(ctx, cloud.Grant{Now: now, Expires: now.Add(time.Hour), Leases: []cloud.Lease{{Subscription: sub, FeedURL: feedURL}}})
		must(t, err)
		owed, _, err := other.ClaimOwed(ctx, now, 10)
		must(t, err)
		return owed
	}
	owedAfter("first")
	change(t, sender, feedURL)
	if owed := owedAfter("first"); len(owed) != 0 {
		t.Errorf("a plain renewal is owed %+v", owed)
	}
	if owed := owedAfter("second"); len(owed) != 1 || owed[0].Secret != "second" || owed[0].Has != 0 {
		t.Errorf("a new secret is owed %+v", owed)
	}
}

func TestEventsAppearInTheOrderOfTheirIDs(t *testing.T) {
	t.Parallel()
	const publishers, changes = 12, 25
	data := pgtest.NewData(t)
	nodes := []*postgres.DB{open(t, data), open(t, data), open(t, data)}
	var all sync.WaitGroup
	defer all.Wait()
	for i := range publishers {
		all.Go(func() {
			for range changes {
				change(t, nodes[i%3], fmt.Sprint(feedURL, "?", i))
			}
		})
	}
	for cursor := int64(0); cursor < publishers*changes && !t.Failed(); {
		events, err := nodes[0].Events(t.Context(), cloud.Scan{After: cursor, Through: 1 << 40, Limit: 100})
		must(t, err)
		for _, e := range events {
			cursor++
			if e.ID != cursor {
				t.Fatalf("event %d came where %d should", e.ID, cursor)
			}
		}
	}
}

func TestOneNodeSweepsAtATime(t *testing.T) {
	t.Parallel()
	data := pgtest.NewData(t)
	now := time.Now()
	first, second := open(t, data), open(t, data)
	feedsAfterSweep := func(db *postgres.DB, at time.Time) int64 {
		_, err := db.Sweep(t.Context(), cloud.Retention{Now: at, Unless: at.Add(-5 * time.Minute), History: at, MaxBytes: 1 << 40})
		must(t, err)
		totals, err := db.Totals(t.Context())
		must(t, err)
		return totals.Feeds
	}
	feedsAfterSweep(first, now)
	change(t, first, feedURL)
	soon := feedsAfterSweep(second, now.Add(time.Minute))
	later := feedsAfterSweep(second, now.Add(6*time.Minute))
	if soon != 1 || later != 0 {
		t.Errorf("unwanted feeds: %d soon after another node's sweep, and %d later; want 1 and 0", soon, later)
	}
}

// The server is as small as a hosted one can be, and the role only owns its database, as in docs/cluster.md.
func TestOrdinaryOwnerOnASmallServer(t *testing.T) {
	t.Parallel()
	server := pgtest.Own(t, "fsync=off", "max_connections=20")
	pgtest.Exec(t, server.URL, `CREATE ROLE ann LOGIN`)
	createOwned := func(name string) string {
		pgtest.Exec(t, server.URL, `CREATE DATABASE `+name+` OWNER ann`)
		return strings.NewReplacer("rsscloud@", "ann@", "/postgres?", "/"+name+"?").Replace(server.URL)
	}
	from := open(t, createOwned("old"))
	to := createOwned("new")
	change(t, from, feedURL)
	must(t, postgres.Restore(t.Context(), to, from.Dump))
	moved, err := postgres.OpenShared(t.Context(), to)
	must(t, err)
	if f, err := moved.Feed(t.Context(), feedURL); err != nil || f.Version != 1 {
		t.Errorf("the restored feed has version %d, want 1: %v", f.Version, err)
	}
	must(t, moved.Close())

	keys := make([]string, 50_000)
	for i := range keys {
		keys[i] = fmt.Sprint(feedURL, i)
	}
	if _, params := from.Lock(0, true, keys); params[1] != false || params[2] != "" {
		t.Errorf("a transaction with %d keys does not lock the whole database instead", len(keys))
	}
}
