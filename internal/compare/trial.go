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
	"rsscloud/internal/wait"
	"rsscloud/transports/client"
)

const (
	// maxConcurrent is how many readers subscribe or unsubscribe at once.
	maxConcurrent = 8
	// peakWindow is short because the burst of fetches after a notification is over in well under a second.
	peakWindow = 100 * time.Millisecond
	// outagePause separates the posts of an outage, so that a hub that reads feeds in the background sees them.
	outagePause = 20 * time.Millisecond
)

var errNoCopy = errors.New("the cloud's notifications name no copy")

// A trial measures one method.
type trial struct {
	Config
	method  method
	blog    *stage.Blog
	posts   *postGenerator
	feedURL string

	// Each connection is counted once. originMeter counts those that the blog accepts. serviceMeter counts those that
	// readers accept, and those that the publisher and the readers open to the service.
	originMeter  stage.Meter
	serviceMeter stage.Meter
	publisher    client.Client

	readers     []*reader
	readersDown atomic.Bool // whether an outage is under way
	noCopy      atomic.Bool // whether a notification has lacked a link to the cloud's copy
	published   atomic.Bool // whether anything has been published since the readers started

	mu             sync.Mutex
	originRequests []time.Time
}

func newTrial(cfg Config, m method) *trial {
	t := &trial{Config: cfg, method: m, blog: stage.NewBlog(nil, cfg.Entries), posts: newPostGenerator(cfg.EntrySize)}
	for range cfg.Entries {
		t.blog.Post(t.posts.next())
	}
	return t
}

func (t *trial) run(ctx context.Context, progress func(string)) (Figures, error) {
	origin, err := stage.Listen(net.JoinHostPort(t.Host, "0"), &t.originMeter)
	if err != nil {
		return Figures{}, err
	}
	defer origin.Close()
	origin.Serve(http.HandlerFunc(t.serveBlog))
	// The random name makes the feed new to the service, even if an earlier trial had the same port.
	t.feedURL = origin.URL + "/" + rand.Text() + ".xml"
	transport := &http.Transport{DialContext: t.serviceMeter.DialContext}
	defer transport.CloseIdleConnections()
	t.publisher.Transport = transport

	progress(fmt.Sprintf("starting %d readers", t.Readers))
	defer t.stopReaders(ctx)
	if err := t.startReaders(ctx); err != nil {
		return Figures{}, err
	}
	if err := t.warmUp(ctx); err != nil {
		return Figures{}, err
	}
	progress(fmt.Sprintf("timing %d posts", t.Posts))
	figures, err := t.timePosts(ctx)
	if err != nil {
		return Figures{}, err
	}
	if t.Outage == 0 {
		return figures, nil
	}
	progress(fmt.Sprintf("an outage of %d posts", t.Outage))
	figures.Outage, err = t.runOutage(ctx)
	return figures, err
}

func (t *trial) serveBlog(w http.ResponseWriter, r *http.Request) {
	t.mu.Lock()
	t.originRequests = append(t.originRequests, time.Now())
	t.mu.Unlock()
	t.blog.ServeHTTP(w, r)
}

func (t *trial) startReaders(ctx context.Context) error {
	epoch := time.Now()
	var group errgroup.Group
	group.SetLimit(maxConcurrent)
	var failed atomic.Bool
	for i := range t.Readers {
		if failed.Load() {
			break
		}
		r := newReader(t)
		t.readers = append(t.readers, r)
		// Polls are spread evenly over the interval, which is the best case for the origin.
		firstPoll := epoch.Add(time.Duration(t.PollEvery) * time.Duration(i) / time.Duration(t.Readers))
		group.Go(func() error {
			err := r.start(ctx, firstPoll)
			if err != nil {
				failed.Store(true)
			}
			return err
		})
	}
	return group.Wait()
}

func (t *trial) stopReaders(ctx context.Context) {
	t.readersDown.Store(false)
	ctx, cancel := context.WithTimeout(ctx, t.Patience)
	defer cancel()
	var group errgroup.Group
	group.SetLimit(maxConcurrent)
	for _, r := range t.readers {
		group.Go(func() error {
			r.unsubscribe(ctx)
			return nil
		})
	}
	_ = group.Wait() // None of them returns an error.
	if !t.method.polls() && !t.method.service.IsHub() {
		// A cloud learns that its readers have left only from the answer to a notification.
		if _, _, err := t.publish(ctx); err == nil {
			t.await(ctx, func(r *reader) bool { return !r.subscribed || r.answeredGone.Load() })
		}
	}
	var closing sync.WaitGroup
	for _, r := range t.readers {
		closing.Go(r.close)
	}
	closing.Wait()
}

// publish adds a post and pings. It returns the time from which the blog serves the post.
func (t *trial) publish(ctx context.Context) (post int, at time.Time, err error) {
	t.published.Store(true)
	post = t.blog.Post(t.posts.next())
	at = time.Now()
	if !t.method.polls() {
		if _, err := t.publisher.Ping(ctx, t.method.service, t.feedURL); err != nil {
			return post, at, fmt.Errorf("ping: %w", err)
		}
	}
	return post, at, nil
}

// warmUp publishes posts that are not measured, so that connections are open and the service knows the feed. A hub
// may take the first post for its baseline and not deliver it, so a second post may be needed.
func (t *trial) warmUp(ctx context.Context) error {
	for _, patience := range []time.Duration{min(t.patience(), time.Second), t.patience()} {
		post, _, err := t.publish(ctx)
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(ctx, patience)
		allHaveIt := t.await(ctx, func(r *reader) bool { return t.noCopy.Load() || r.has(post) })
		cancel()
		switch {
		case t.noCopy.Load():
			return errNoCopy
		case allHaveIt:
			return nil
		}
	}
	return fmt.Errorf("not every reader got a first post within %v", t.Patience)
}

// timePosts publishes the timed posts, and measures what they cost.
func (t *trial) timePosts(ctx context.Context) (Figures, error) {
	start := time.Now()
	serviceBytesBefore := t.serviceMeter.Bytes()
	originBytesBefore := t.originMeter.Bytes()
	publishedAt := map[int]time.Time{}
	newest := 0
	for i := range t.Posts {
		post, at, err := t.publish(ctx)
		if err != nil {
			return Figures{}, err
		}
		publishedAt[post] = at
		newest = post
		// Waiting after the last post too gives every method the same span of time.
		next := start.Add(time.Duration(t.Every) * time.Duration(i+1))
		if !wait.Sleep(ctx, time.Until(next)) {
			return Figures{}, ctx.Err()
		}
	}
	t.awaitPost(ctx, newest)

	originBytes := t.originMeter.Bytes() - originBytesBefore
	serviceBytes := t.serviceMeter.Bytes() - serviceBytesBefore
	requests := t.originRequestsSince(start)
	delays := t.sortedDelays(publishedAt)
	if len(delays) == 0 {
		return Figures{}, errors.New("no reader got any of the timed posts")
	}
	return Figures{
		P50:            percentile(delays, 50),
		P99:            percentile(delays, 99),
		Missed:         t.Readers*t.Posts - len(delays),
		Bytes:          originBytes + serviceBytes,
		OriginBytes:    originBytes,
		OriginRequests: len(requests),
		OriginPeak:     peak(requests, peakWindow),
	}, nil
}

func (t *trial) originRequestsSince(start time.Time) []time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	first, _ := slices.BinarySearchFunc(t.originRequests, start, time.Time.Compare)
	return slices.Clone(t.originRequests[first:])
}

// sortedDelays returns how long each reader took to get each of these posts, leaving out those that it never got.
func (t *trial) sortedDelays(publishedAt map[int]time.Time) []time.Duration {
	var delays []time.Duration
	for _, r := range t.readers {
		for post, published := range publishedAt {
			if received, ok := r.receivedAt(post); ok {
				delays = append(delays, max(0, received.Sub(published)))
			}
		}
	}
	slices.Sort(delays)
	return delays
}

// runOutage takes the readers down, publishes, and brings them back. Nothing is published afterwards, so a reader
// catches up only if the service tries again, or by its next poll.
func (t *trial) runOutage(ctx context.Context) (*Outage, error) {
	t.readersDown.Store(true)
	var posts []int
	for range t.Outage {
		post, _, err := t.publish(ctx)
		if err != nil {
			return nil, err
		}
		posts = append(posts, post)
		if !wait.Sleep(ctx, outagePause) {
			return nil, ctx.Err()
		}
	}
	newest := posts[len(posts)-1]
	outageEnd := time.Now()
	t.readersDown.Store(false)
	caughtUp := t.awaitPost(ctx, newest)

	lost := 0
	var slowest Duration
	for _, r := range t.readers {
		at, _ := r.receivedAt(newest)
		slowest = max(slowest, Duration(at.Sub(outageEnd)))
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

// patience is how long to wait for readers to get a post.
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

// await reports whether done became true of every reader before ctx ended. Its polling adds nothing to the figures,
// since readers record their own times.
func (t *trial) await(ctx context.Context, done func(*reader) bool) bool {
	for _, r := range t.readers {
		for !done(r) {
			if !wait.Sleep(ctx, 5*time.Millisecond) {
				return false
			}
		}
	}
	return true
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
