//go:build trials && linux

package trials

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"
)

type event struct {
	ID  int64 `json:"id,string"`
	URL string
}

// A follower reads the firehose in short connections, and takes its cursor from each to the next.
type follower struct {
	world *world
	route string // "poll" or "events"

	mu     sync.Mutex
	cursor int64
	events []event
	missed bool
}

// follow goes on until ctx ends. A connection lasts for up to stay.
func (f *follower) follow(ctx context.Context, stay time.Duration) {
	for pause(ctx, 5*time.Millisecond) {
		visit, cancel := context.WithTimeout(ctx, stay)
		f.read(visit)
		cancel()
	}
}

// read takes what one connection brings, however that ends.
func (f *follower) read(ctx context.Context) {
	req, _ := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprintf("%s/%s?since=%d", f.world.base, f.route, f.cursor), nil) // the URL is valid
	res, err := f.world.client.Do(req)
	if err != nil {
		return
	}
	defer res.Body.Close()
	if f.route == "poll" {
		var reply struct {
			Events []event
			Next   int64 `json:"next,string"`
			Missed bool
		}
		if res.StatusCode == http.StatusOK && json.NewDecoder(res.Body).Decode(&reply) == nil {
			f.take(reply.Next, reply.Missed, reply.Events...)
		}
		return
	}
	for lines := bufio.NewScanner(res.Body); lines.Scan(); {
		var e event
		if data, ok := bytes.CutPrefix(lines.Bytes(), []byte("data:")); ok && json.Unmarshal(data, &e) == nil && e.ID != 0 {
			f.take(e.ID, false, e)
		} else if bytes.HasPrefix(lines.Bytes(), []byte("event:")) { // only "missed" has a name
			f.take(f.cursor, true)
		}
	}
}

func (f *follower) take(cursor int64, missed bool, events ...event) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.cursor = cursor
	f.missed = f.missed || missed
	f.events = append(f.events, events...)
}

// checkDelivery waits for the end of the log, and compares what the follower got with what the log holds.
func (f *follower) checkDelivery(ctx context.Context, t *tally, log []event) {
	until(ctx, func() bool {
		f.mu.Lock()
		defer f.mu.Unlock()
		return f.cursor >= log[len(log)-1].ID
	})
	f.mu.Lock()
	defer f.mu.Unlock()
	t.events.Add(int64(len(f.events)))
	got := f.events[:min(len(f.events), len(log))]
	same := 0
	for same < len(got) && got[same] == log[same] {
		same++
	}
	if !slices.Equal(got, log) || f.missed {
		t.note(gap, fmt.Sprintf("a client of /%s has only the first %d of %d events, and then %v; told of a lost cursor: %t",
			f.route, same, len(log), got[same:min(same+3, len(got))], f.missed))
	}
}
