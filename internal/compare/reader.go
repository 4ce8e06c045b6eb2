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
	"rsscloud/transports/client"
)

// A reader stands for one machine: it has its own port and its own connections. It is as frugal as its method allows,
// with compressed and conditional requests.
type reader struct {
	trial      *trial
	host       *stage.Host
	transport  *http.Transport
	subscriber client.Subscriber
	sub        client.Subscription
	joined     bool

	left, leftSeen atomic.Bool

	wanted  chan string // the URL to fetch; notifications that come during a fetch merge into one
	stop    context.CancelFunc
	working sync.WaitGroup
	etag    string

	mu  sync.Mutex
	got map[int]time.Time // when it first held each post
}

func newReader(t *trial) *reader {
	r := &reader{trial: t, transport: &http.Transport{}, wanted: make(chan string, 1), got: map[int]time.Time{}, stop: func() {}}
	// The origin counts its own traffic, and these readers fetch from the service alone.
	if t.method.useCopy {
		r.transport.DialContext = t.meter.DialContext
	}
	r.subscriber.Client.Transport, r.subscriber.Notify = r.transport, r.notify
	return r
}

func (r *reader) start(ctx context.Context, firstPoll time.Time) (err error) {
	t := r.trial
	life, stop := context.WithCancel(ctx)
	r.stop = stop
	if t.method.polls() {
		r.working.Go(func() { r.poll(life, firstPoll) })
		return nil
	}
	if r.host, err = stage.Listen(net.JoinHostPort(t.Host, "0"), &t.meter); err != nil {
		return err
	}
	r.subscriber.URL = r.host.URL
	r.host.Serve(r)
	if r.sub, err = r.subscriber.Subscribe(ctx, client.Subscription{Service: t.method.service, Feed: t.feedURL}); err != nil {
		return fmt.Errorf("subscribe: %w", err)
	}
	r.joined = true
	r.working.Go(func() { r.fetchWhenTold(life) })
	return nil
}

func (r *reader) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	if r.trial.down.Load() {
		http.Error(w, "down", http.StatusServiceUnavailable)
		return
	}
	r.leftSeen.Store(r.left.Load())
	r.subscriber.ServeHTTP(w, req)
}

func (r *reader) notify(_ context.Context, n client.Notification) error {
	t, from := r.trial, n.Subscription.Feed
	switch {
	case t.method.service.IsHub():
		r.note(n.Body)
		return nil
	case !t.published.Load(): // a test of the callback
		return nil
	case t.method.useCopy && n.Copy == "":
		t.noCopy.Store(true)
		return nil
	case t.method.useCopy:
		from = n.Copy
	}
	select {
	case r.wanted <- from:
	default:
	}
	return nil
}

func (r *reader) fetchWhenTold(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case from := <-r.wanted:
			r.fetch(ctx, from)
		}
	}
}

func (r *reader) poll(ctx context.Context, next time.Time) {
	for ; sleep(ctx, time.Until(next)) == nil; next = next.Add(time.Duration(r.trial.PollEvery)) {
		if !r.trial.down.Load() {
			r.fetch(ctx, r.trial.feedURL)
		}
	}
}

// fetch does not try again: a failure shows as a post that came late, or never.
func (r *reader) fetch(ctx context.Context, from string) {
	header := http.Header{}
	if r.etag != "" {
		header.Set("If-None-Match", r.etag)
	}
	if feed, err := r.subscriber.Client.Fetch(ctx, from, header); err == nil && !feed.NotModified {
		r.etag = feed.Header.Get("ETag")
		r.note(feed.Body)
	}
}

func (r *reader) note(document []byte) {
	now, posts := time.Now(), stage.Posts(document)
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, post := range posts {
		if _, known := r.got[post]; !known {
			r.got[post] = now
		}
	}
}

func (r *reader) gotAt(post int) (time.Time, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	at, ok := r.got[post]
	return at, ok
}

func (r *reader) has(post int) bool {
	_, ok := r.gotAt(post)
	return ok
}

// leave unsubscribes, so that the service does no work for this trial during the next.
func (r *reader) leave(ctx context.Context) {
	r.stop()
	r.working.Wait()
	if r.joined {
		_ = r.subscriber.Unsubscribe(ctx, r.sub) // at worst, its lease ends it
		r.left.Store(true)
	}
}

func (r *reader) close() {
	r.subscriber.Close()
	r.transport.CloseIdleConnections()
	if r.host != nil {
		r.host.Close()
	}
}
