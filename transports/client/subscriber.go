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
	verificationWait = 30 * time.Second
	firstRetry       = time.Second
	slowestRetry     = time.Hour
)

// ErrClosed is returned by a Subscriber that was closed.
var ErrClosed = errors.New("the subscriber is closed")

// A Subscriber keeps subscriptions in memory, serves their callbacks, and renews them until it is closed.
// Set its fields before its first use. It is safe for concurrent use.
type Subscriber struct {
	// URL is where services reach this handler. Each callback is an unguessable name under it.
	URL string
	// Notify is as in Receiver.
	Notify func(context.Context, Notification) error
	// Lapsed, which may be nil, hears of each renewal that failed and of a hub's denial. Both are tried again.
	Lapsed func(Subscription, error)
	Client Client

	mu     sync.Mutex
	held   map[string]*held // by the callback's name
	closed bool
}

type held struct {
	sub      Subscription
	verified chan Verification // a hub's latest word, until it is taken

	// Under the Subscriber's lock:
	asked Mode
	stop  func() // ends the renewals and waits for them; nil until they start
}

// Subscribe returns once the service has verified the subscription. It fills in Callback and, for a hub, a Secret if
// there is none, and returns the result. The context bounds this call, not the subscription.
func (s *Subscriber) Subscribe(ctx context.Context, sub Subscription) (Subscription, error) {
	name := rand.Text()
	sub.Callback = strings.TrimSuffix(s.URL, "/") + "/" + name
	if sub.Service.IsHub() {
		sub.Secret = cmp.Or(sub.Secret, rand.Text())
	}
	h := &held{sub: sub, asked: Subscribe, verified: make(chan Verification, 1)}
	s.mu.Lock()
	if s.closed {
		s.mu.Unlock()
		return Subscription{}, ErrClosed
	}
	if s.held == nil {
		s.held = map[string]*held{}
	}
	s.held[name] = h
	s.mu.Unlock()

	lease, err := s.request(ctx, h)
	if err == nil {
		err = s.startRenewing(h, lease)
	}
	if err != nil {
		s.forget(h)
		return Subscription{}, err
	}
	return sub, nil
}

// Unsubscribe ends a subscription that Subscribe returned, and waits for a hub to verify that. Whatever the outcome,
// later notifications are answered 410 Gone, which is all that a cloud can be told. Lapsed must not call it.
func (s *Subscriber) Unsubscribe(ctx context.Context, sub Subscription) error {
	s.mu.Lock()
	h := s.held[path.Base(sub.Callback)]
	if h == nil || h.asked != Subscribe || h.stop == nil {
		s.mu.Unlock()
		return errors.New("there is no such subscription")
	}
	h.asked = Unsubscribe
	s.mu.Unlock()
	h.stop()
	defer s.forget(h)
	if !h.sub.Service.IsHub() {
		return nil
	}
	_, err := h.askHub(ctx, Unsubscribe, s.Client.Unsubscribe)
	return err
}

// Close stops renewing. It tells no service, so the subscriptions last until their leases end.
func (s *Subscriber) Close() {
	s.mu.Lock()
	s.closed = true
	var stops []func()
	for _, h := range s.held {
		if h.stop != nil {
			stops = append(stops, h.stop)
		}
	}
	s.mu.Unlock()
	for _, stop := range stops {
		stop()
	}
}

func (s *Subscriber) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	h := cmp.Or(s.held[path.Base(r.URL.Path)], &held{})
	asked := h.asked
	s.mu.Unlock()
	receiver := Receiver{
		Find:     func(*http.Request) (Subscription, Mode, error) { return h.sub, asked, nil },
		Verified: h.hear,
		Notify:   s.Notify,
		MaxBody:  s.Client.MaxFeed,
	}
	receiver.ServeHTTP(w, r)
}

func (s *Subscriber) forget(h *held) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.held, path.Base(h.sub.Callback))
}

// request subscribes once, and returns how long that lasts.
func (s *Subscriber) request(ctx context.Context, h *held) (time.Duration, error) {
	if !h.sub.Service.IsHub() {
		_, err := s.Client.Subscribe(ctx, h.sub)
		return cmp.Or(h.sub.Lease, cloud.DefaultLease), err
	}
	return h.askHub(ctx, Subscribe, s.Client.Subscribe)
}

func (s *Subscriber) startRenewing(h *held, lease time.Duration) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return ErrClosed
	}
	ctx, cancel := context.WithCancel(context.Background())
	var renewing sync.WaitGroup
	renewing.Go(func() { s.renew(ctx, h, lease) })
	h.stop = func() {
		cancel()
		renewing.Wait()
	}
	return nil
}

// renew subscribes again when a tenth of the lease is left, and after a failure with a growing pause.
func (s *Subscriber) renew(ctx context.Context, h *held, lease time.Duration) {
	retry := firstRetry
	timer := time.NewTimer(lease - lease/10)
	defer timer.Stop()
	for {
		var err error
		select {
		case <-ctx.Done():
			return
		case v := <-h.verified: // a hub may verify again or deny at any time
			lease, err = v.outcome()
		case <-timer.C:
			lease, err = s.request(ctx, h)
		}
		if err == nil {
			retry = firstRetry
			timer.Reset(lease - lease/10)
			continue
		}
		if s.Lapsed != nil && ctx.Err() == nil {
			s.Lapsed(h.sub, err)
		}
		timer.Reset(retry)
		retry = min(2*retry, slowestRetry)
	}
}

// hear keeps v in place of any earlier word.
func (h *held) hear(_ context.Context, v Verification) error {
	for {
		select {
		case h.verified <- v:
			return nil
		default:
			h.dropWord()
		}
	}
}

func (h *held) dropWord() {
	select {
	case <-h.verified:
	default:
	}
}

// askHub makes a request and waits for its verification, which may come before the hub's answer or after it.
func (h *held) askHub(ctx context.Context, mode Mode, ask func(context.Context, Subscription) (string, error)) (time.Duration, error) {
	h.dropWord()
	if _, err := ask(ctx, h.sub); err != nil {
		return 0, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, verificationWait, errors.New("the hub took the request, but did not reach the callback in time"))
	defer cancel()
	for {
		select {
		case <-ctx.Done():
			return 0, context.Cause(ctx)
		case v := <-h.verified:
			if v.Mode == mode || v.Mode == Denied {
				return v.outcome()
			}
		}
	}
}

// outcome returns the lease. Where a PuSH 0.3 hub names none, renewing daily does no harm.
func (v Verification) outcome() (time.Duration, error) {
	if v.Mode == Denied {
		return 0, &Refusal{Message: strings.TrimSuffix("the hub denied the subscription: "+v.Reason, ": ")}
	}
	return cmp.Or(v.Lease, cloud.DefaultLease), nil
}
