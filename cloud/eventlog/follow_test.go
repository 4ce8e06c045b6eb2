package eventlog_test

import (
	"context"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"rsscloud/cloud"
	"rsscloud/cloud/engine"
	"rsscloud/cloud/eventlog"
	ct "rsscloud/internal/cloudtest"
	"rsscloud/internal/pgtest"
)

// A logWriter appends to the event log behind a running cloud's back, far faster than pings could.
type logWriter struct {
	*ct.Cloud
	t  *testing.T
	db *sql.DB
}

func seededURL(id int) string { return fmt.Sprint("http://127.0.0.1:9/", id) }

// newLogWriter starts a cloud that knows feeds 1 to n, each with a baseline.
func newLogWriter(t *testing.T, n int) logWriter {
	w := logWriter{Cloud: ct.Start(t), t: t}
	w.db = w.SQL()
	_, err := w.db.Exec(`DELETE FROM events`) // remove the ID jump, so that IDs count from 1
	w.check(err)
	w.repeat(n, `INSERT INTO feeds (id, url, touched_at, digest) SELECT i, 'http://127.0.0.1:9/' || i, $now, $digest FROM counter`)
	return w
}

func (w logWriter) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w logWriter) repeat(n int, insert string) {
	digest := `x'01'`
	if pgtest.Given() {
		digest = `'\x01'`
	}
	insert = strings.NewReplacer("$now", fmt.Sprint(w.Now().UnixMilli()), "$digest", digest).Replace(insert)
	_, err := w.db.Exec(fmt.Sprintf(`WITH RECURSIVE counter (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM counter WHERE i < %d) %s`, n, insert))
	w.check(err)
}

// append adds n events. feed is an SQL expression of the event's id.
func (w logWriter) append(n int, feed string) {
	w.repeat(n, `INSERT INTO events (id, feed_id, version, at, listed) SELECT id, `+feed+`, id, $now, 0
		FROM (SELECT i + (SELECT coalesce(max(id), 0) FROM events) AS id FROM counter) ids`)
}

func TestCatchingUpOverAMillionEventsWithALongList(t *testing.T) {
	t.Parallel()
	const listed, events, stranger = 50_000, 1_000_000, 50_001
	w := newLogWriter(t, stranger)
	// The stranger's twin has an id that the sieve can't tell from that of a listed feed.
	w.repeat(1, `INSERT INTO feeds (id, url, touched_at) VALUES (262145, 'http://127.0.0.1:9/twin', $now)`)
	w.append(events, `CASE id % 100 WHEN 0 THEN 1 + id / 100 * 7 % 50000 WHEN 1 THEN 262145 ELSE 50001 END`)
	var urls []string
	for id := range listed {
		urls = append(urls, seededURL(id+1))
	}
	list, err := w.Server.Cloud.Events.Lists().Create(t.Context(), cloud.Caller{}, urls)
	w.check(err)
	f, err := w.Server.Cloud.Events.Follow(t.Context(), eventlog.Query{List: list.ID, Since: new(int64(0))})
	w.check(err)
	defer f.Close()
	seen := 0
	for b := (eventlog.Batch{More: true}); b.More; {
		b, err = f.Read(t.Context())
		w.check(err)
		for _, e := range b.Events {
			seen++
			if e.ID != int64(100*seen) || e.URL != seededURL(1+seen*7%listed) || b.Missed {
				t.Fatalf("event %d is %+v", seen, e)
			}
		}
	}
	latest, err := f.Latest(t.Context(), 500)
	w.check(err)
	if seen != events/100 || len(latest.Events) != 500 || latest.Events[0].ID != events-499*100 || latest.Events[499].ID != events {
		t.Errorf("got %d events, and the latest %d", seen, len(latest.Events))
	}
}

// Followers come and go, and fall in and out of the events that are in memory, while the log grows in bursts.
func TestNoFollowerSkipsOrRepeatsAnEvent(t *testing.T) {
	t.Parallel()
	const feeds, events = 2000, 40_000
	w := newLogWriter(t, feeds)
	ctx, cancel := context.WithTimeout(t.Context(), ct.Patience)
	defer cancel()
	var followers sync.WaitGroup
	for seed, count := range []int{1, 1, 2, 10, 100, 1000} {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		chosen := random.Perm(feeds)[:count]
		q := eventlog.Query{Since: new(int64(0))}
		for _, i := range chosen {
			q.URLs = append(q.URLs, seededURL(i+1))
		}
		var want []int64
		for id := 1; id <= events; id++ {
			if slices.Contains(chosen, id*7%feeds) {
				want = append(want, int64(id))
			}
		}
		followers.Go(func() {
			got, err := readWithReconnects(ctx, w.Server.Cloud, q, len(want), random)
			if err != nil || !slices.Equal(got, want) {
				t.Errorf("following %d feeds gave %d events, want exactly %d: %v", count, len(got), len(want), err)
			}
		})
	}
	random := rand.New(rand.NewPCG(1, 1))
	for left := events; left > 0; {
		burst := min(left, 1<<random.IntN(15))
		w.append(burst, `1 + id * 7 % 2000`)
		left -= burst
		if random.IntN(8) == 0 {
			w.Sweep()
		}
		w.Drain() // this makes the cloud read the log
	}
	followers.Wait()
}

func readWithReconnects(ctx context.Context, c *engine.Engine, q eventlog.Query, n int, random *rand.Rand) (ids []int64, err error) {
	for len(ids) < n && err == nil {
		var f *eventlog.Follower
		f, err = c.Events.Follow(ctx, q)
		if err != nil {
			break
		}
		for stay := true; stay && len(ids) < n && err == nil; stay = random.IntN(4) > 0 {
			var b eventlog.Batch
			b, err = f.Next(ctx)
			if b.Missed {
				err = fmt.Errorf("told of a loss at %d", b.Cursor)
			}
			for _, e := range b.Events {
				ids = append(ids, e.ID)
			}
			q.Since = &b.Cursor
		}
		f.Close()
	}
	return ids, err
}
