package sqlstore_test

import (
	"context"
	"sync/atomic"
	"testing"

	"rsscloud/cloud"
	"rsscloud/cloud/engine"
)

type countingStore struct {
	engine.Store
	feeds atomic.Int32
}

func (s *countingStore) Feed(ctx context.Context, url string) (cloud.Feed, error) {
	s.feeds.Add(1)
	return s.Store.Feed(ctx, url)
}

// willing is a Fetcher that permits every URL, and a Sender whose subscribers consent to everything.
type willing struct {
	cloud.Fetcher
	cloud.Sender
}

func (willing) Permits(string) error                       { return nil }
func (willing) Verify(context.Context, cloud.Intent) error { return nil }

func TestAHubSubscriptionToAKnownFeedReadsItOnce(t *testing.T) {
	s := newStore(t)
	s.subscribe(1)
	counting := &countingStore{Store: s.Store}
	c := engine.Start(engine.Config{Store: counting, Fetcher: willing{}, Senders: map[cloud.Protocol]cloud.Sender{cloud.WebSub: willing{}}})
	sub := cloud.Subscription{Topic: feedURL, Callback: "https://reader.example.com/new", Protocol: cloud.WebSub}
	s.must(c.Hub.Request(t.Context(), cloud.Caller{}, cloud.Intent{Subscription: sub, Mode: cloud.Subscribe}))
	s.must(c.Drain(t.Context()))
	c.Close(t.Context()) // Drain waits only for the commit, and a subscription is counted after that.
	granted := c.Counters.Counts().Registrations
	reads := counting.feeds.Load()
	if granted != 1 || reads != 1 {
		t.Errorf("%d subscriptions were granted after %d reads", granted, reads)
	}
}
