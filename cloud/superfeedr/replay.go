package superfeedr

import (
	"cmp"
	"context"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/content"
	"rsscloud/cloud/internal/hostqueue"
	"rsscloud/cloud/internal/work"
)

// Anyone who knows a subscription may ask for a replay, so these limits protect its callback.
const (
	replayPause    = time.Minute // for one subscription
	replaysASecond = 1           // for one host, which may have any number of subscriptions
	replayBurst    = 20
	replayTimeout  = 30 * time.Second
)

var errReplayTooSoon = &cloud.Error{Code: cloud.Limited, Message: "a subscription gets one replay a minute at most", RetryAfter: replayPause}

// A Replay asks for a feed's latest entries to be sent again to one of the hub's subscribers. It is the data of a TaskReplay,
// which has none once the replay has been sent.
type Replay struct {
	Topic    string `json:"topic"`
	Callback string `json:"callback"`
	Count    int    `json:"count"`
}

// Replay makes one attempt, which changes nothing about what the subscription is owed. If later is set, it returns as soon
// as the request is stored.
func (s *Service) Replay(ctx context.Context, from cloud.Caller, r Replay, later bool) error {
	f, sub, err := s.replayTarget(ctx, r)
	if err != nil {
		return err
	}
	now := s.runner.Now()
	t := cloud.Task{Kind: cloud.TaskReplay, Key: cloud.SubscriptionID{FeedID: f.ID, Key: sub.Key}.String(), Due: now.Add(replayPause)}
	if later {
		t.Data = work.Encode(r)
		t.Due = now
	}
	if err := s.admitReplay(ctx, from, sub.Callback, t); err != nil {
		return err
	}
	s.subscriptions.LogRequest(ctx, "replay", from, sub.Subscription, nil)
	if later {
		s.replays.Wake()
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, replayTimeout)
	defer cancel()
	if err := s.sendReplay(ctx, r); err != nil {
		failure := cloud.AsFailure(err)
		return &cloud.Error{Code: cloud.Unreadable, Message: "the replay was not delivered: " + failure.Detail, Err: failure}
	}
	return nil
}

// replayTarget returns a live subscription at the hub, with its topic as it was spelled. Its refusal does not tell an unknown
// feed from an unknown callback.
func (s *Service) replayTarget(ctx context.Context, r Replay) (f cloud.Feed, sub cloud.Subscriber, err error) {
	url, err := s.rules.FeedURL(r.Topic)
	if err != nil {
		return f, sub, cloud.Errorf(cloud.Invalid, "topic %v", err)
	}
	if _, err := cloud.ParseURL(r.Callback); err != nil {
		return f, sub, cloud.Errorf(cloud.Invalid, "callback %v", err)
	}
	f, sub, found, err := s.subscriptions.Find(ctx, url, cloud.Subscription{Topic: r.Topic, Callback: r.Callback, Protocol: cloud.WebSub})
	if err != nil {
		return f, sub, s.runner.StoreError(err)
	}
	if !found || !isLiveAtHub(sub.Protocol, sub.Callback, sub.Expires, s.runner.Now()) {
		return f, sub, cloud.Errorf(cloud.NotFound, "that callback has no verified, live subscription to that topic at the hub")
	}
	sub.Topic = cmp.Or(sub.Topic, f.URL)
	return f, sub, s.rules.Permits(f.URL)
}

// admitReplay stores a replay's task. While that exists, every node refuses another replay for the subscription.
func (s *Service) admitReplay(ctx context.Context, from cloud.Caller, callback string, t cloud.Task) error {
	// This read comes first, so that a request that is too soon costs neither a commit nor the host's allowance.
	exists, err := s.store.HasTask(ctx, t.Kind, t.Key)
	if err != nil {
		return s.runner.StoreError(err)
	}
	if exists {
		return errReplayTooSoon
	}
	canonical, _ := cloud.ParseURL(callback) // it was valid when it was subscribed
	if !from.Unlimited && !s.replayHosts.Allow(cloud.HostName(canonical), s.runner.Now()) {
		err := cloud.Errorf(cloud.Limited,
			"a callback's host gets %d replay a second, in bursts of %d, unless the cloud's --unlimited includes the caller", replaysASecond, replayBurst)
		err.RetryAfter = time.Second
		return err
	}
	added, err := s.store.AddTask(context.WithoutCancel(ctx), t)
	if err != nil {
		return s.runner.StoreError(err)
	}
	if !added {
		return errReplayTooSoon
	}
	return nil
}

// runReplay sends a replay and starts the pause after it, or ends that pause.
func (s *Service) runReplay(t cloud.Task) {
	if len(t.Data) == 0 {
		s.replays.Drop(t)
		return
	}
	r, ok := work.Decode[Replay](s.replays, t)
	if !ok {
		return
	}
	if err := s.sendReplay(s.runner.Context(), r); err != nil {
		if s.runner.Cancelled() {
			return // the next start claims the task again
		}
		s.runner.Log.Warn("replay failed", "feed", cloud.Redact(r.Topic), "callback", cloud.Origin(r.Callback), "why", cloud.AsFailure(err).Detail)
	}
	t.Data = nil
	s.replays.PutBack(t, s.runner.Now().Add(replayPause))
}

// sendReplay waits behind the notifications that are new.
func (s *Service) sendReplay(ctx context.Context, r Replay) error {
	return s.dispatcher.Do(ctx, hostqueue.Retry, r.Callback, func(ctx context.Context) error {
		// The subscription is read again, because it may have ended or got a new secret during the wait.
		f, sub, err := s.replayTarget(ctx, r)
		if err != nil {
			return cloud.Failf(cloud.CauseInternal, "%s", cloud.AsError(err).Message)
		}
		pinned := s.contents.Pin(f.ID, f.URL, f.Version)
		defer pinned.Unpin()
		payload, err := pinned.LatestPayload(ctx, sub.Subscription, r.Count)
		if err != nil {
			return content.Unavailable(err)
		}
		if payload.Empty {
			return cloud.Failf(cloud.CauseRejected, "the topic is not a feed, so it has no entries to send")
		}
		n := cloud.Notification{Subscription: sub.Subscription, Background: true}
		payload.AddTo(&n)
		return s.senders[sub.Protocol].Send(ctx, n)
	})
}
