package compare

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"rsscloud/internal/stage"
	"rsscloud/transports/client"
)

const (
	// atOnce is how many readers subscribe or leave together.
	atOnce = 8
	// peakWindow is short because the crowd that a notification brings is over in well under a second.
	peakWindow = 100 * time.Millisecond
	// outagePause separates the posts of an outage, so that a hub that reads feeds in the background sees them.
	outagePause = 20 * time.Millisecond
)

var errNoCopy = errors.New("the cloud's notifications name no copy")

// A trial is one method's run.
type trial struct {
	Config
	method  method
	blog    *stage.Blog
	writer  *writer
	feedURL string

	// Each connection is counted once: at the blog or the reader that accepted it or, if it leads to the service,
	// where it was dialled.
	originMeter, meter stage.Meter
	publisher          client.Client

	readers   []*reader
	down      atomic.Bool // the readers are
	noCopy    atomic.Bool // a notification named none
	published atomic.Bool // anything, since the readers started

	mu       sync.Mutex
	requests []time.Time // at the origin
}

func newTrial(cfg Config, m method) *trial {
	t := &trial{Config: cfg, method: m, blog: stage.NewBlog(nil, cfg.Entries), writer: newWriter(cfg.EntrySize)}
	for range cfg.Entries {
		t.blog.Post(t.writer.post())
	}
	return t
}

func (t *trial) run(ctx context.Context, progress func(string)) (f Figures, err error) {
	origin, err := stage.Listen(net.JoinHostPort(t.Host, "0"), &t.originMeter)
	if err != nil {
		return f, err
	}
	defer origin.Close()
	origin.Serve(http.HandlerFunc(t.serveBlog))
	t.feedURL = origin.URL + "/" + rand.Text() + ".xml" // new to the service, even if the port is not
	transport := &http.Transport{DialContext: t.meter.DialContext}
	defer transport.CloseIdleConnections()
	t.publisher.Transport = transport

	progress(fmt.Sprintf("starting %d readers", t.Readers))
	defer t.stopReaders(ctx)
	if err := t.startReaders(ctx); err != nil {
		return f, err
	}
	if err := t.warmUp(ctx); err != nil {
		return f, err
	}
	progress(fmt.Sprintf("timing %d posts", t.Posts))
	if f, err = t.timePosts(ctx); err != nil || t.Outage == 0 {
		return f, err
	}
	progress(fmt.Sprintf("an outage of %d posts", t.Outage))
	f.Outage, err = t.outage(ctx)
	return f, err
}

func (t *trial) serveBlog(w http.ResponseWriter, r *http.Request) {
	t.mu.Lock()
	t.requests = append(t.requests, time.Now())
	t.mu.Unlock()
	t.blog.ServeHTTP(w, r)
}

func (t *trial) startReaders(ctx context.Context) error {
	epoch := time.Now()
	var group errgroup.Group
	group.SetLimit(atOnce)
	var failed atomic.Bool
	for i := 0; i < t.Readers && !failed.Load(); i++ {
		r := newReader(t)
		t.readers = append(t.readers, r)
		// Polls are spread evenly over the interval, which is the best case for the origin.
		firstPoll := epoch.Add(time.Duration(t.PollEvery) * time.Duration(i) / time.Duration(t.Readers))
		group.Go(func() error {
			err := r.start(ctx, firstPoll)
			failed.CompareAndSwap(false, err != nil)
			return err
		})
	}
	return group.Wait()
}

func (t *trial) stopReaders(ctx context.Context) {
	t.down.Store(false)
	ctx, cancel := context.WithTimeout(ctx, t.Patience)
	defer cancel()
	var group errgroup.Group
	group.SetLimit(atOnce)
	for _, r := range t.readers {
		group.Go(func() error { r.leave(ctx); return nil })
	}
	_ = group.Wait() // none fails
	if !t.method.polls() && !t.method.service.IsHub() {
		// A cloud learns that its readers have left only from the answer to a notification.
		if _, _, err := t.publish(ctx); err == nil {
			t.await(ctx, func(r *reader) bool { return !r.joined || r.leftSeen.Load() })
		}
	}
	var closing sync.WaitGroup
	for _, r := range t.readers {
		closing.Go(r.close)
	}
	closing.Wait()
}

// publish adds a post and pings. The clock starts when the blog serves it.
func (t *trial) publish(ctx context.Context) (post int, at time.Time, err error) {
	t.published.Store(true)
	post, at = t.blog.Post(t.writer.post()), time.Now()
	if !t.method.polls() {
		if _, err := t.publisher.Ping(ctx, t.method.service, t.feedURL); err != nil {
			return post, at, fmt.Errorf("ping: %w", err)
		}
	}
	return post, at, nil
}

// warmUp publishes posts that are not measured, so that connections are open and the service knows the feed. A hub
// may take the first for its baseline, so there may be two.
func (t *trial) warmUp(ctx context.Context) error {
	for _, patience := range []time.Duration{min(t.patience(), time.Second), t.patience()} {
		post, _, err := t.publish(ctx)
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(ctx, patience)
		all := t.await(ctx, func(r *reader) bool { return t.noCopy.Load() || r.has(post) })
		cancel()
		switch {
		case t.noCopy.Load():
			return errNoCopy
		case all:
			return nil
		}
	}
	return fmt.Errorf("not every reader got a first post within %v", t.Patience)
}

func (t *trial) timePosts(ctx context.Context) (f Figures, err error) {
	start, others, origin := time.Now(), t.meter.Bytes(), t.originMeter.Bytes()
	published, last := map[int]time.Time{}, 0
	for i := range t.Posts {
		var at time.Time
		if last, at, err = t.publish(ctx); err != nil {
			return f, err
		}
		published[last] = at
		// Waiting after the last post too gives every method the same span of time.
		if err := sleep(ctx, time.Until(start.Add(time.Duration(t.Every)*time.Duration(i+1)))); err != nil {
			return f, err
		}
	}
	t.awaitPost(ctx, last)

	f.OriginBytes = t.originMeter.Bytes() - origin
	f.Bytes = t.meter.Bytes() - others + f.OriginBytes
	t.mu.Lock()
	first, _ := slices.BinarySearchFunc(t.requests, start, time.Time.Compare)
	f.OriginRequests, f.OriginPeak = len(t.requests[first:]), peak(t.requests[first:], peakWindow)
	t.mu.Unlock()

	var delays []time.Duration
	for _, r := range t.readers {
		for post, at := range published {
			if got, ok := r.gotAt(post); ok {
				delays = append(delays, max(0, got.Sub(at)))
			}
		}
	}
	if len(delays) == 0 {
		return f, errors.New("no reader got any of the timed posts")
	}
	slices.Sort(delays)
	f.P50, f.P99, f.Missed = percentile(delays, 50), percentile(delays, 99), t.Readers*t.Posts-len(delays)
	return f, nil
}

// outage takes the readers down, publishes, and brings them back. Nothing is published afterwards, so a reader catches
// up only if the service tries again, or by its next poll.
func (t *trial) outage(ctx context.Context) (*Outage, error) {
	t.down.Store(true)
	var posts []int
	for range t.Outage {
		post, _, err := t.publish(ctx)
		if err == nil {
			err = sleep(ctx, outagePause)
		}
		if err != nil {
			return nil, err
		}
		posts = append(posts, post)
	}
	back, newest := time.Now(), posts[len(posts)-1]
	t.down.Store(false)
	caughtUp := t.awaitPost(ctx, newest)

	lost, slowest := 0, Duration(0)
	for _, r := range t.readers {
		at, _ := r.gotAt(newest)
		slowest = max(slowest, Duration(at.Sub(back)))
		for _, post := range posts {
			if !r.has(post) {
				lost++
			}
		}
	}
	o := &Outage{Lost: float64(lost) / float64(t.Readers)}
	if caughtUp {
		o.CatchUp = &slowest
	}
	return o, nil
}

func (t *trial) patience() time.Duration {
	if t.method.polls() {
		return t.Patience + time.Duration(t.PollEvery)
	}
	return t.Patience
}

func (t *trial) awaitPost(ctx context.Context, post int) bool {
	ctx, cancel := context.WithTimeout(ctx, t.patience())
	defer cancel()
	return t.await(ctx, func(r *reader) bool { return r.has(post) })
}

// await reports whether done became true of every reader before ctx ended. Its pace is in no figure's time, since
// readers note their own.
func (t *trial) await(ctx context.Context, done func(*reader) bool) bool {
	for _, r := range t.readers {
		for !done(r) {
			if sleep(ctx, 5*time.Millisecond) != nil {
				return false
			}
		}
	}
	return true
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// percentile takes the nearest rank in sorted, which is not empty.
func percentile(sorted []time.Duration, p int) Duration {
	return Duration(sorted[(len(sorted)*p+99)/100-1])
}

// peak returns the greatest number of the sorted times that fall in any one window.
func peak(times []time.Time, window time.Duration) (most int) {
	first := 0
	for i, at := range times {
		for at.Sub(times[first]) >= window {
			first++
		}
		most = max(most, i-first+1)
	}
	return most
}
