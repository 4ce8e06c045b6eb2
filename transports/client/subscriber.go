package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"path"
	"strings"
	"sync"
	"time"

	"rsscloud/cloud"
)

const (
	verificationTimeout = 30 * time.Second
	firstRetryDelay     = time.Second
	maxRetryDelay       = time.Hour
)

// ErrClosed is returned by a Subscriber that was closed.
var ErrClosed = errors.New("the subscriber is closed")

var errNotVerified = errors.New("the hub took the request, but did not reach the callback in time")

// A Subscriber keeps subscriptions in memory, serves their callbacks, and renews them until it is closed.
// Set its fields before its first use. It is safe for concurrent use.
type Subscriber struct {
	// URL is where services reach this handler. Each callback is an unguessable name under it.
	URL string
	// Notify is as in Receiver.
	Notify func(context.Context, Notification) error
	// Lapsed, which may be nil, is called when a renewal fails or a hub denies a subscription. Both are retried.
	Lapsed func(Subscription, error)
	Client Client

	mu     sync.Mutex
	active map[string]*activeSubscription // by the last segment of the callback's path
	closed bool
}

// An activeSubscription is a subscription whose callback a Subscriber serves.
type activeSubscription struct {
	sub Subscription
	// verifications holds the hub's latest verification or denial, until it is read.
	verifications chan Verification

	// The Subscriber's lock guards these fields.
	asked        Mode
	stopRenewing func() // ends the renewals and waits for them; nil until they start
}

// Subscribe returns once the service has verified the subscription. It fills in Callback and, for a hub, a Secret if
// there is none, and returns the result. The context bounds this call, not the subscription.
func (s *Subscriber) Subscribe(ctx context.Context, sub Subscription) (Subscription, error) {
	name := rand.Text()
	sub.Callback = strings.TrimSuffix(s.URL, "/") + "/" + name
	if sub.Service.IsHub() && sub.Secret == "" {
		sub.Secret = rand.Text()
	}
	a := &activeSubscription{sub: sub, asked: Subscribe, verifications: make(chan Verification, 1)}
	if err := s.add(name, a); err != nil {
		return Subscription{}, err
	}
	lease, err := s.subscribeOnce(ctx, a)
	if err != nil {
		s.remove(a)
		return Subscription{}, err
	}
	if err := s.startRenewing(a, lease); err != nil {
		s.remove(a)
		return Subscription{}, err
	}
	return sub, nil
}

// Unsubscribe ends a subscription that Subscribe returned, and waits for a hub to verify that. Whatever the outcome,
// later notifications are answered 410 Gone, which is all that a cloud can be told. Lapsed must not call it.
func (s *Subscriber) Unsubscribe(ctx context.Context, sub Subscription) error {
	a, err := s.markUnsubscribing(sub)
	if err != nil {
		return err
	}
	a.stopRenewing()
	defer s.remove(a)
	if !a.sub.Service.IsHub() {
		return nil
	}
	a.dropVerification()
	if _, err := s.Client.Unsubscribe(ctx, a.sub); err != nil {
		return err
	}
	_, err = a.awaitVerification(ctx, Unsubscribe)
	return err
}

// Close stops renewing. It tells no service, so the subscriptions last until their leases end.
func (s *Subscriber) Close() {
	s.mu.Lock()
	s.closed = true
	var stops []func()
	for _, a := range s.active {
		if a.stopRenewing != nil {
			stops = append(stops, a.stopRenewing)
		}
	}
	s.mu.Unlock()
	for _, stop := range stops {
		stop()
	}
}

func (s *Subscriber) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	a, found := s.active[path.Base(r.URL.Path)]
	if !found {
		a = &activeSubscription{} // Its empty mode tells the Receiver that there is no such subscription.
	}
	asked := a.asked
	s.mu.Unlock()
	receiver := Receiver{
		Find:     func(*http.Request) (Subscription, Mode, error) { return a.sub, asked, nil },
		Verified: a.storeVerification,
		Notify:   s.Notify,
		MaxBody:  s.Client.MaxFeed,
	}
	receiver.ServeHTTP(w, r)
}

func (s *Subscriber) add(name string, a *activeSubscription) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return ErrClosed
	}
	if s.active == nil {
		s.active = map[string]*activeSubscription{}
	}
	s.active[name] = a
	return nil
}

func (s *Subscriber) remove(a *activeSubscription) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.active, path.Base(a.sub.Callback))
}

// markUnsubscribing makes the callback confirm an unsubscription from now on, and refuse notifications.
func (s *Subscriber) markUnsubscribing(sub Subscription) (*activeSubscription, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	a := s.active[path.Base(sub.Callback)]
	if a == nil || a.asked != Subscribe || a.stopRenewing == nil {
		return nil, errors.New("there is no such subscription")
	}
	a.asked = Unsubscribe
	return a, nil
}

// subscribeOnce makes one request, waits for a hub to verify it, and returns the lease.
func (s *Subscriber) subscribeOnce(ctx context.Context, a *activeSubscription) (time.Duration, error) {
	a.dropVerification()
	if _, err := s.Client.Subscribe(ctx, a.sub); err != nil {
		return 0, err
	}
	if !a.sub.Service.IsHub() {
		return cmp.Or(a.sub.Lease, cloud.DefaultLease), nil
	}
	return a.awaitVerification(ctx, Subscribe)
}

func (s *Subscriber) startRenewing(a *activeSubscription, lease time.Duration) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return ErrClosed
	}
	ctx, cancel := context.WithCancel(context.Background())
	var renewing sync.WaitGroup
	renewing.Go(func() { s.renew(ctx, a, lease) })
	a.stopRenewing = func() {
		cancel()
		renewing.Wait()
	}
	return nil
}

// renew subscribes again before each lease ends, until ctx ends. After a failure it retries with a growing delay.
func (s *Subscriber) renew(ctx context.Context, a *activeSubscription, lease time.Duration) {
	retryDelay := firstRetryDelay
	timer := time.NewTimer(renewalDelay(lease))
	defer timer.Stop()
	for {
		var err error
		select {
		case <-ctx.Done():
			return
		case v := <-a.verifications: // A hub may verify again, or deny, at any time.
			lease, err = v.grantedLease()
		case <-timer.C:
			lease, err = s.subscribeOnce(ctx, a)
		}
		if err == nil {
			retryDelay = firstRetryDelay
			timer.Reset(renewalDelay(lease))
			continue
		}
		if s.Lapsed != nil && ctx.Err() == nil {
			s.Lapsed(a.sub, err)
		}
		timer.Reset(retryDelay)
		retryDelay = min(2*retryDelay, maxRetryDelay)
	}
}

// renewalDelay is the time until a tenth of the lease is left.
func renewalDelay(lease time.Duration) time.Duration { return lease - lease/10 }

// storeVerification keeps v in place of any earlier verification that has not been read.
func (a *activeSubscription) storeVerification(_ context.Context, v Verification) error {
	for {
		select {
		case a.verifications <- v:
			return nil
		default:
			a.dropVerification()
		}
	}
}

// dropVerification discards an unread verification, so that it is not taken for the answer to the next request.
func (a *activeSubscription) dropVerification() {
	select {
	case <-a.verifications:
	default:
	}
}

// awaitVerification waits until the hub verifies or denies a request, and returns the lease. The hub may have done so
// before it answered the request.
func (a *activeSubscription) awaitVerification(ctx context.Context, mode Mode) (time.Duration, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, verificationTimeout, errNotVerified)
	defer cancel()
	for {
		select {
		case <-ctx.Done():
			return 0, context.Cause(ctx)
		case v := <-a.verifications:
			if v.Mode == mode || v.Mode == Denied {
				return v.grantedLease()
			}
		}
	}
}

// grantedLease returns the lease, or a *Refusal for a denial. A PuSH 0.3 hub may name no lease, and then it does no
// harm to renew daily.
func (v Verification) grantedLease() (time.Duration, error) {
	if v.Mode == Denied {
		return 0, &Refusal{Message: strings.TrimSuffix("the hub denied the subscription: "+v.Reason, ": ")}
	}
	return cmp.Or(v.Lease, cloud.DefaultLease), nil
}
