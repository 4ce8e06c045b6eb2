package compare

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"rsscloud/internal/stage"
	"rsscloud/internal/wait"
	"rsscloud/transports/client"
)

// A reader stands for one machine: it has its own port and its own connections. It moves as few bytes as its method
// allows, with compressed and conditional requests.
type reader struct {
	trial      *trial
	host       *stage.Host
	transport  *http.Transport
	subscriber client.Subscriber
	sub        client.Subscription
	subscribed bool

	unsubscribed atomic.Bool
	answeredGone atomic.Bool // whether the service has called since the reader unsubscribed

	toFetch      chan string // the URL to fetch next; notifications that come during a fetch merge into one
	stopFetching context.CancelFunc
	fetching     sync.WaitGroup
	etag         string

	mu       sync.Mutex
	received map[int]time.Time // when the reader first had each post
}

func newReader(t *trial) *reader {
	r := &reader{
		trial:        t,
		transport:    &http.Transport{},
		toFetch:      make(chan string, 1),
		stopFetching: func() {},
		received:     map[int]time.Time{},
	}
	// Only readers of the copy fetch from the service. The others fetch from the origin, which counts its own traffic.
	if t.method.useCopy {
		r.transport.DialContext = t.serviceMeter.DialContext
	}
	r.subscriber.Client.Transport = r.transport
	r.subscriber.Notify = r.notify
	return r
}

func (r *reader) start(ctx context.Context, firstPoll time.Time) error {
	t := r.trial
	fetchCtx, cancel := context.WithCancel(ctx)
	r.stopFetching = cancel
	if t.method.polls() {
		r.fetching.Go(func() { r.poll(fetchCtx, firstPoll) })
		return nil
	}
	host, err := stage.Listen(net.JoinHostPort(t.Host, "0"), &t.serviceMeter)
	if err != nil {
		return err
	}
	r.host = host
	r.subscriber.URL = host.URL
	host.Serve(r)
	r.sub, err = r.subscriber.Subscribe(ctx, client.Subscription{Service: t.method.service, Feed: t.feedURL})
	if err != nil {
		return fmt.Errorf("subscribe: %w", err)
	}
	r.subscribed = true
	r.fetching.Go(func() { r.fetchWhenNotified(fetchCtx) })
	return nil
}

func (r *reader) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	if r.trial.readersDown.Load() {
		http.Error(w, "down", http.StatusServiceUnavailable)
		return
	}
	r.answeredGone.Store(r.unsubscribed.Load())
	r.subscriber.ServeHTTP(w, req)
}

func (r *reader) notify(_ context.Context, n client.Notification) error {
	t := r.trial
	from := n.Subscription.Feed
	switch {
	case t.method.service.IsHub():
		r.recordPosts(n.Body)
		return nil
	case !t.published.Load(): // This is the cloud's test of the callback.
		return nil
	case t.method.useCopy && n.Copy == "":
		t.noCopy.Store(true)
		return nil
	case t.method.useCopy:
		from = n.Copy
	}
	select {
	case r.toFetch <- from:
	default:
	}
	return nil
}

func (r *reader) fetchWhenNotified(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case from := <-r.toFetch:
			r.fetch(ctx, from)
		}
	}
}

func (r *reader) poll(ctx context.Context, next time.Time) {
	for wait.Sleep(ctx, time.Until(next)) {
		if !r.trial.readersDown.Load() {
			r.fetch(ctx, r.trial.feedURL)
		}
		next = next.Add(time.Duration(r.trial.PollEvery))
	}
}

// fetch does not try again: a failure shows as a post that came late, or never.
func (r *reader) fetch(ctx context.Context, from string) {
	header := http.Header{}
	if r.etag != "" {
		header.Set("If-None-Match", r.etag)
	}
	feed, err := r.subscriber.Client.Fetch(ctx, from, header)
	if err != nil || feed.NotModified {
		return
	}
	if r.trial.readersDown.Load() {
		return // The outage began during the fetch, so the answer reaches nobody.
	}
	r.etag = feed.Header.Get("ETag")
	r.recordPosts(feed.Body)
}

func (r *reader) recordPosts(document []byte) {
	now := time.Now()
	posts := stage.Posts(document)
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, post := range posts {
		if _, known := r.received[post]; !known {
			r.received[post] = now
		}
	}
}

func (r *reader) receivedAt(post int) (time.Time, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	at, ok := r.received[post]
	return at, ok
}

func (r *reader) has(post int) bool {
	_, ok := r.receivedAt(post)
	return ok
}

// unsubscribe stops fetching and ends the subscription, so that the service does no work for this trial during the
// next one.
func (r *reader) unsubscribe(ctx context.Context) {
	r.stopFetching()
	r.fetching.Wait()
	if r.subscribed {
		_ = r.subscriber.Unsubscribe(ctx, r.sub) // If this fails, the subscription ends with its lease.
		r.unsubscribed.Store(true)
	}
}

func (r *reader) close() {
	r.subscriber.Close()
	r.transport.CloseIdleConnections()
	if r.host != nil {
		r.host.Close()
	}
}
