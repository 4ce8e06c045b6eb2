package cloud

import (
	"cmp"
	"context"
	"strings"
	"time"

	"rsscloud/internal/rates"
)

// TaskReplay is a replay that is yet to be sent, or the pause after one. The key is the subscription's id.
const TaskReplay TaskKind = 9

// Anyone who knows a subscription may ask for a replay, so these bound what its callback can be made to bear.
const (
	replayPause     = time.Minute // for one subscription
	replaysASecond  = 1           // for one host, which may have any number of subscriptions
	replayBurst     = 20
	replayHosts     = 10_000
	replayAnswering = 30 * time.Second
)

// A Replay asks that a feed's latest entries be sent again to one of the hub's subscribers.
type Replay struct {
	Topic    string `json:"topic"`
	Callback string `json:"callback"`
	Count    int    `json:"count"`
}

type replays struct {
	*queue
	hosts *rates.Limiter[string]
}

func (c *Cloud) newReplays() replays {
	return replays{c.newQueue(TaskReplay, 64, c.replayStored), rates.New[string](time.Second/replaysASecond, replayBurst, replayHosts)}
}

// Replay makes one attempt, which changes nothing about what the subscription is owed. If later is set, it returns
// once the request is stored.
func (c *Cloud) Replay(ctx context.Context, from Caller, r Replay, later bool) error {
	f, s, err := c.replayTarget(ctx, r)
	if err != nil {
		return err
	}
	t := Task{Kind: TaskReplay, Key: SubscriptionID{f.ID, s.Key}.String(), Due: c.Now().Add(replayPause)}
	if later {
		t.Data, t.Due = encode(r), c.Now()
	}
	if err := c.admitReplay(ctx, from, s.Callback, t); err != nil {
		return err
	}
	c.logSubscription(ctx, "replay", from, s.Subscription, nil)
	if later {
		c.replays.wake()
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, replayAnswering)
	defer cancel()
	if err := c.sendReplay(ctx, r); err != nil {
		failure := AsFailure(err)
		return &Error{Code: Unreadable, Message: "the replay was not delivered: " + failure.Detail, Err: failure}
	}
	return nil
}

// replayTarget returns a live subscription at the hub, with its topic as it was spelled. Its refusal does not tell
// an unknown feed from an unknown callback.
func (c *Cloud) replayTarget(ctx context.Context, r Replay) (f Feed, s Subscriber, err error) {
	url, err := c.feedURL(r.Topic)
	if err != nil {
		return f, s, Errorf(Invalid, "topic %v", err)
	}
	if _, err := ParseURL(r.Callback); err != nil {
		return f, s, Errorf(Invalid, "callback %v", err)
	}
	key := Subscription{Topic: r.Topic, Callback: r.Callback, Protocol: WebSub}.Key()
	var next []Subscriber
	if f, err = c.store.Feed(ctx, url); err == nil {
		next, err = c.store.Chunk(ctx, f.ID, key-1, 1)
	}
	if err != nil {
		return f, s, c.storeFailed(err)
	}
	if len(next) == 0 || next[0].Key != key || !atHub(next[0].Protocol, next[0].Callback) || !next[0].Expires.After(c.Now()) {
		return f, s, Errorf(NotFound, "that callback has no verified, live subscription to that topic at the hub")
	}
	s = next[0]
	s.Topic = cmp.Or(s.Topic, f.URL)
	return f, s, c.permits(f.URL)
}

// atHub leaves out the test inboxes, whose callbacks are their owners' secrets and are never called.
func atHub(p Protocol, callback string) bool {
	return p.AtHub() && !strings.HasPrefix(callback, inboxCallback)
}

// admitReplay stores a replay's task, whose existence is the pause on every node.
func (c *Cloud) admitReplay(ctx context.Context, from Caller, callback string, t Task) error {
	tooSoon := &Error{Code: Limited, Message: "a subscription gets one replay a minute at most", RetryAfter: replayPause}
	// Repeats that are refused cost neither a commit nor the host's allowance.
	if paused, err := c.store.HasTask(ctx, t.Kind, t.Key); err != nil {
		return c.storeFailed(err)
	} else if paused {
		return tooSoon
	}
	canonical, _ := ParseURL(callback) // valid since it was subscribed
	if !from.Unlimited && !c.replays.hosts.Allow(hostName(canonical), c.Now()) {
		err := Errorf(Limited, "a callback's host gets %d replay a second, in bursts of %d, unless the cloud's --unlimited includes the caller", replaysASecond, replayBurst)
		err.RetryAfter = time.Second
		return err
	}
	if added, err := c.store.AddTask(context.WithoutCancel(ctx), t); err != nil {
		return c.storeFailed(err)
	} else if !added {
		return tooSoon
	}
	return nil
}

// replayStored sends a replay and starts its pause, or ends a pause.
func (c *Cloud) replayStored(t Task) {
	if len(t.Data) == 0 {
		c.dropTask(t)
		return
	}
	r, ok := decode[Replay](c, t)
	if !ok {
		return
	}
	if err := c.sendReplay(c.life, r); err != nil && c.life.Err() != nil {
		return // the next start claims it again
	} else if err != nil {
		c.log.Warn("replay failed", "feed", loggable(r.Topic), "callback", Origin(r.Callback), "why", AsFailure(err).Detail)
	}
	t.Data = nil
	c.putBack(t, c.Now().Add(replayPause))
}

// sendReplay waits behind the notifications that are new.
func (c *Cloud) sendReplay(ctx context.Context, r Replay) error {
	return c.inTurn(ctx, classRetry, r.Callback, func(ctx context.Context) error { return c.replayNow(ctx, r) })
}

// replayNow reads the subscription anew, as that may have ended or got a new secret during the wait.
func (c *Cloud) replayNow(ctx context.Context, r Replay) error {
	f, s, err := c.replayTarget(ctx, r)
	if err != nil {
		return Failf(CauseInternal, "%s", AsError(err).Message)
	}
	ct := c.pin(f.ID, f.URL, f.Version)
	defer c.unpin(ct)
	p, err := c.latestFor(ctx, ct, f.URL, s.Subscription, r.Count)
	if err != nil {
		return noContent(err)
	}
	return c.cfg.Senders[s.Protocol].Send(ctx, Notification{Subscription: s.Subscription, Body: p.Bytes, Spilled: p.shelved, ContentType: p.ContentType, Feed: p.feed})
}

// latestFor is bodyFor with the latest entries in place of those missed.
func (c *Cloud) latestFor(ctx context.Context, ct *content, url string, s Subscription, count int) (payload, error) {
	if err := ct.wait(ctx); err != nil {
		return payload{}, err
	}
	if s.Protocol = ct.formatFor(s.Protocol); !s.Protocol.takesEntriesOf(ct.body.Kind) {
		return ct.whole(), nil
	}
	ct.diffs.mu.Lock()
	defer ct.unlock()
	batches, err := c.latestBatches(ct, url, count)
	if err != nil {
		return payload{}, err
	}
	return c.pack(ct, url, s, batches)
}
