package cloud

import (
	"context"
	"strings"
	"time"
)

// secondLooks are the pauses after checks that may have been too early: at about 5 s, 30 s, 2 min and 10 min.
var secondLooks = [...]time.Duration{5 * time.Second, 25 * time.Second, 90 * time.Second, 8 * time.Minute}

// maxCacheWait bounds the wait for a cached copy to expire, and any other that a stranger's header asks for.
const maxCacheWait = 24 * time.Hour

// nextLook advances a ping's request past a check, and says when to look again: zero if the matter is settled.
func (r *request) nextLook(record Record, d download, failure error) time.Time {
	now := record.At
	if failure == nil {
		r.Force = false
		if fresh := d.Age == 0 || !d.asOf.Before(r.Pinged); record.Outcome == Forwarded || record.Outcome == Changed && fresh {
			return time.Time{}
		}
		if left := d.MaxAge - d.Age; r.Expires.IsZero() && left > 0 {
			r.Expires = now.Add(min(left, maxCacheWait) + time.Second)
		}
	}
	var next time.Time
	switch record.Cause {
	case CauseInternal:
		return now.Add(secondLooks[1]) // our own fault uses up no look
	case CauseTooLarge:
		r.Look = max(r.Look, len(secondLooks)-1) // too costly to repeat soon
	}
	if r.Look < len(secondLooks) {
		pause := secondLooks[r.Look]
		if failure != nil {
			pause = max(pause, min(AsFailure(failure).RetryAfter, maxCacheWait))
		}
		next = now.Add(pause)
	}
	if r.Look > 0 && r.Expires.After(now) && (next.IsZero() || r.Expires.Before(next)) {
		return r.Expires // a look beside the usual ones
	}
	r.Look++
	return next
}

// noteLook has a check store the feed's next look, or drop the one that it has settled.
func (c *Cloud) noteLook(check *Check, req request) {
	if url, next := check.Feed.URL, check.Record.Next; next.IsZero() {
		check.DropRecheck = c.lookKey(url)
	} else {
		check.Put = append(check.Put, c.lookTask(url, req, next))
	}
}

// postpone ends a round by storing its ping for later.
func (c *Cloud) postpone(r *round, by time.Duration) {
	r.outcome, r.later = Deferred, by
	err := c.end(r, func(ownsLook bool) error { return c.storeLook(ownsLook, r.flight.url, r.request, by) })
	if err != nil {
		r.outcome, r.err = "", c.storeFailed(err)
	}
}

func (c *Cloud) storeLook(ownsLook bool, url string, req request, after time.Duration) error {
	if !ownsLook {
		return nil
	}
	return c.store.PutTask(c.life, c.lookTask(url, req, c.Now().Add(after)))
}

// lookKey is the key of a feed's TaskRecheck. Each node of a cluster writes its own, as only that node knows which of its
// pings a check has covered. Any node may claim it.
func (c *Cloud) lookKey(url string) string {
	if c.node == "" {
		return url
	}
	return url + " " + c.node
}

func (c *Cloud) lookTask(url string, req request, due time.Time) Task {
	return Task{Kind: TaskRecheck, Key: c.lookKey(url), Data: encode(req), Due: due}
}

// lookAgain runs a stored ping or a second look.
func (c *Cloud) lookAgain(t Task) {
	req, ok := decode[request](c, t)
	if !ok {
		return
	}
	url, _, _ := strings.Cut(t.Key, " ")
	r := c.check(url, req)
	if t.Key != c.lookKey(url) {
		// It is another node's, and this one's check stores whatever is to follow.
		var due time.Time
		if <-r.done; r.err != nil && AsError(r.err).Code == Busy {
			due = c.Now().Add(secondLooks[0])
		}
		c.persist(func(ctx context.Context) error { return c.store.ReleaseTask(ctx, t, due) })
		return
	}
	r.flight.writing.Lock()
	ended := r.ended
	r.stored = true
	r.flight.writing.Unlock()
	<-r.done
	if ended && r.err != nil && AsError(r.err).Code == Busy {
		c.putBack(t, c.Now().Add(secondLooks[0]))
	}
}
