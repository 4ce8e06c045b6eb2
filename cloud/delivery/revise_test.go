package delivery

import (
	"testing"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/internal/hostqueue"
)

func TestWaitingNotificationFollowsWhatIsConfirmedMeanwhile(t *testing.T) {
	old := cloud.Subscription{Topic: "http://blog.test/", Callback: "http://reader.test/a", Protocol: cloud.WebSub, Secret: "first"}
	renewed, neighbour := old, old
	renewed.Secret = "second"
	neighbour.Callback = "http://reader.test/b"
	expires := time.Now().Add(time.Hour)
	attemptFor := func(s cloud.Subscription) *attempt {
		return &attempt{Owed: cloud.Owed{Subscriber: cloud.Subscriber{Subscription: s, Key: s.Key(), Expires: expires}}}
	}
	for _, mode := range []cloud.Mode{cloud.Subscribe, cloud.Unsubscribe} {
		// The dispatcher has no sockets, so the calls stay waiting.
		s := &Service{dispatcher: hostqueue.New(t.Context(), 0, time.Now)}
		own, other := attemptFor(old), attemptFor(neighbour)
		t.Cleanup(s.dispatcher.Close)
		s.dispatcher.Submit(hostqueue.Bulk, own, other)

		s.Revise(&cloud.Intent{Subscription: renewed, Mode: mode})
		if mode == cloud.Subscribe && own.Secret != "second" || mode == cloud.Unsubscribe && own.Expires.After(time.Now()) {
			t.Errorf("%s: it would still go out as %+v", mode, own.Subscriber)
		}
		if other.Secret != "first" || other.Expires != expires {
			t.Errorf("%s: another subscription became %+v", mode, other.Subscriber)
		}
	}
}
