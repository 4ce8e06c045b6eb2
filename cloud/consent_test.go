package cloud

import (
	"context"
	"testing"
	"time"
)

type consenting struct{ Sender }

func (consenting) Verify(context.Context, Intent) error { return nil }

func TestWaitingNotificationFollowsWhatIsConfirmedMeanwhile(t *testing.T) {
	old := Subscription{Topic: "http://blog.test/", Callback: "http://reader.test/a", Protocol: WebSub, Secret: "first"}
	renewed, neighbour := old, old
	renewed.Secret, neighbour.Callback = "second", "http://reader.test/b"
	expires := time.Now().Add(time.Hour)
	for _, mode := range []Mode{Subscribe, Unsubscribe} {
		c := &Cloud{cfg: Config{Senders: map[Protocol]Sender{WebSub: consenting{}}}, dispatcher: newDispatcher(t.Context(), 1, time.Now)}
		own := &delivery{Owed: Owed{Subscriber: Subscriber{Subscription: old, Key: old.Key(), Expires: expires}}}
		other := &delivery{Owed: Owed{Subscriber: Subscriber{Subscription: neighbour, Key: neighbour.Key(), Expires: expires}}}
		waiting := new(lane)
		waiting.calls[classBulk].push(own)
		waiting.calls[classBulk].push(other)
		c.dispatcher.lanes[own.host()] = waiting

		test := &consentTest{cloud: c, intent: Intent{Subscription: renewed, Mode: mode}, deadline: expires}
		if err := test.make(t.Context()); err != nil {
			t.Fatal(err)
		}
		if mode == Subscribe && own.Secret != "second" || mode == Unsubscribe && own.Expires.After(time.Now()) {
			t.Errorf("%s: it would still go out as %+v", mode, own.Subscriber)
		}
		if other.Secret != "first" || other.Expires != expires {
			t.Errorf("%s: another subscription became %+v", mode, other.Subscriber)
		}
	}
}
