package watch

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"rsscloud/internal/wait"
	"rsscloud/transports/client"
)

const (
	// longPollTimeout is under the 30 silent seconds after which proxies and NATs begin to drop connections.
	longPollTimeout = 25 * time.Second
	// minPollInterval slows the polls if something answers each of them at once.
	minPollInterval = 100 * time.Millisecond
	// callbackCheckInterval is how often the log is read without a callback, in case callbacks have stopped coming.
	callbackCheckInterval = time.Minute
	// callbackGrace is how long to wait for the callback about a change that such a read found.
	callbackGrace = 10 * time.Second
	// maxStreamFailures is how many streams in a row may bring nothing before the follower falls back to polling.
	maxStreamFailures = 2
	// cursorSaveInterval is how often a cursor is saved when only other feeds' changes have moved it.
	cursorSaveInterval = time.Minute

	firstCloudRetry = 250 * time.Millisecond
	maxCloudRetry   = 30 * time.Second
)

// A logFollower follows feeds in one cloud's event log.
type logFollower struct {
	*watcher
	base     string // the cloud's base URL
	feeds    []*feed
	position logPosition

	accepted map[string]*feed // the feeds that the cloud put on the list, by canonical URL
	savedAt  time.Time        // when position was last saved
	reported int              // how many changes this session has reported
}

// run follows the feeds that the cloud accepts, and watches the others by their digests.
func (l *logFollower) run(ctx context.Context, callbacks *callbackServer) error {
	position, err := l.state.loadPosition(l.base)
	if err != nil {
		return err
	}
	l.position = position
	var refused []*feed
	err = l.retry(ctx, func() (err error) {
		refused, err = l.join(ctx)
		return err
	})
	if err != nil {
		return err
	}
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error { return l.watchByDigest(ctx, nil, refused) })
	if len(l.feeds) > 0 {
		g.Go(func() error { return l.follow(ctx, callbacks) })
	}
	return g.Wait()
}

// join makes a list of the feeds at the cloud, and gets a cursor if there is none. It takes the feeds that the cloud
// refuses out of l.feeds, and returns them.
func (l *logFollower) join(ctx context.Context) (refused []*feed, err error) {
	causes, err := l.createList(ctx)
	if r, ok := asRefusal(err, http.StatusForbidden); ok { // The cloud serves none of the feeds.
		l.Say("%s refuses %s: %s", l.base, describeFeeds(l.feeds), r.cause)
		refused = l.feeds
		l.feeds = nil
		return refused, nil
	}
	if err != nil {
		return nil, err
	}
	if l.position.Cursor == "" {
		latest, err := l.poll(ctx, 0)
		if err != nil {
			return nil, err
		}
		l.position.Cursor = latest.Next
	}
	var kept []*feed
	l.accepted = map[string]*feed{}
	for _, f := range l.feeds {
		key := canonicalURL(f.URL)
		if cause, isRefused := causes[key]; isRefused {
			l.Say("%s refuses %s: %s", l.base, f.URL, cause)
			refused = append(refused, f)
			continue
		}
		kept = append(kept, f)
		l.accepted[key] = f
	}
	l.feeds = kept
	if err := l.savePosition(); err != nil {
		return nil, err
	}
	return refused, forEach(ctx, l.feeds, l.moveToLog)
}

// moveToLog records that a feed is followed in this log from now on. If the feed was watched in another way before,
// moveToLog first reports what changed, or may have changed, in the meantime.
func (l *logFollower) moveToLog(ctx context.Context, f *feed) error {
	if f.Log == l.base {
		return nil
	}
	mayHaveMissed := f.Log != ""
	if f.Digest != "" {
		_, err := l.fetchAndCompare(ctx, f)
		if endsSession(err) {
			return err
		}
		mayHaveMissed = err != nil
	}
	if mayHaveMissed {
		if err := l.report(ctx, Change{URL: f.URL, Missed: true}); err != nil {
			return err
		}
	}
	f.Log = l.base
	f.Digest = ""
	return l.state.saveFeed(f)
}

// follow reads the log in the best mode that works: by callbacks, by a stream, or by long polling.
func (l *logFollower) follow(ctx context.Context, callbacks *callbackServer) error {
	if err := l.catchUp(ctx); err != nil {
		return err
	}
	if callbacks != nil {
		if err := l.followByCallback(ctx, callbacks); err != nil {
			return err
		}
	}
	if l.First != Poll {
		if err := l.followByStream(ctx); err != nil {
			return err
		}
	}
	return l.followByPolling(ctx)
}

func (l *logFollower) sayMode(mode string) {
	l.Say("watching %s at %s by %s", describeFeeds(l.feeds), l.base, mode)
}

// followByCallback reads the log after each callback. It returns nil if the cloud can't call this machine.
func (l *logFollower) followByCallback(ctx context.Context, callbacks *callbackServer) error {
	notified := newSignal()
	err := l.registerFeeds(ctx, callbacks, notified)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil {
		l.Say("no callback from %s: %v", l.base, err)
		return nil
	}
	l.sayMode("direct callback" + callbacks.describeMapping())
	wokenByTimer := false
	for {
		reportedBefore := l.reported
		if err := l.catchUp(ctx); err != nil {
			return err
		}
		// If the timer's read found a change, its callback is either still on its way or lost.
		callbackIsDue := wokenByTimer && l.reported > reportedBefore
		timeout := callbackCheckInterval
		if callbackIsDue {
			timeout = callbackGrace
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-notified:
			wokenByTimer = false
		case <-time.After(timeout):
			if callbackIsDue {
				return &restartReason{message: "callbacks from " + l.base + " have stopped"}
			}
			wokenByTimer = true
		}
	}
}

// registerFeeds registers a callback for each feed. One feed goes first, so that a machine behind a NAT costs the
// cloud only one failed test.
func (l *logFollower) registerFeeds(ctx context.Context, callbacks *callbackServer, notified signal) error {
	service := client.Service{URL: l.base + "/pleaseNotify", Protocol: client.REST}
	register := func(ctx context.Context, f *feed) error {
		return callbacks.subscribe(ctx, client.Subscription{Service: service, Feed: f.URL}, notified)
	}
	if err := register(ctx, l.feeds[0]); err != nil {
		return err
	}
	return forEach(ctx, l.feeds[1:], register)
}

// followByStream reads one stream after another. It returns nil if streams don't get through, though polls do.
func (l *logFollower) followByStream(ctx context.Context) error {
	sayMode := sync.OnceFunc(func() { l.sayMode("stream") })
	failures := 0
	for {
		gotEvent := false
		streamErr := l.readStream(ctx, func() {
			gotEvent = true
			sayMode()
		})
		if endsSession(streamErr) {
			return streamErr
		}
		if gotEvent {
			failures = 0
		} else {
			failures++
		}
		if !wait.Sleep(ctx, time.Second) {
			return ctx.Err()
		}
		// catchUp waits out a lost network or a cloud's restart. So if the next stream fails too, streams are at fault.
		if err := l.catchUp(ctx); err != nil {
			return err
		}
		if failures == maxStreamFailures {
			l.Say("no stream from %s: %v", l.base, streamErr)
			return nil
		}
	}
}

func (l *logFollower) followByPolling(ctx context.Context) error {
	l.sayMode("long polling")
	for ctx.Err() == nil {
		start := time.Now()
		err := l.retry(ctx, func() error {
			_, err := l.readBatch(ctx, longPollTimeout)
			return err
		})
		if err != nil {
			return err
		}
		wait.Sleep(ctx, minPollInterval-time.Since(start))
	}
	return ctx.Err()
}

// catchUp reads the log to its end.
func (l *logFollower) catchUp(ctx context.Context) error {
	return l.retry(ctx, func() error {
		for {
			more, err := l.readBatch(ctx, 0)
			if err != nil || !more {
				return err
			}
		}
	})
}

// readBatch polls once and reports the changes. more is true if the cloud has further events ready.
func (l *logFollower) readBatch(ctx context.Context, timeout time.Duration) (more bool, err error) {
	b, err := l.poll(ctx, timeout)
	if _, ok := asRefusal(err, http.StatusBadRequest); ok {
		// The cloud may have lost the list, so the next try gets a new one.
		if _, listErr := l.createList(ctx); listErr != nil {
			return false, err
		}
		saveErr := l.savePosition()
		return false, errors.Join(err, saveErr)
	}
	if err != nil {
		return false, err
	}
	return b.More, l.reportBatch(ctx, b)
}

// reportBatch reports a batch's changes, and moves the cursor past each one once it is reported.
func (l *logFollower) reportBatch(ctx context.Context, b batch) error {
	if b.Missed {
		l.Say("%s no longer has all that happened since the last time, so every feed there is reported", l.base)
		for _, f := range l.feeds {
			if err := l.report(ctx, Change{URL: f.URL, Missed: true}); err != nil {
				return err
			}
		}
	}
	for _, event := range b.Events {
		// Only the user's own URLs are reported. A URL may become a command's argument, which a cloud must not choose.
		f := l.accepted[canonicalURL(event.URL)]
		if f == nil {
			continue
		}
		if err := l.report(ctx, Change{ID: event.ID, URL: f.URL, Time: event.Time}); err != nil {
			return err
		}
		l.position.Cursor = event.ID
		l.reported++
		if err := l.savePosition(); err != nil {
			return err
		}
	}
	if b.Next == "" || b.Next == l.position.Cursor {
		return nil
	}
	// Other feeds' changes move the cursor too. Saving that matters only to keep it within the cloud's retention.
	l.position.Cursor = b.Next
	if b.Missed || time.Since(l.savedAt) > cursorSaveInterval {
		return l.savePosition()
	}
	return nil
}

func (l *logFollower) savePosition() error {
	l.savedAt = time.Now()
	return l.state.savePosition(l.base, l.position)
}

// retry calls try until it works, with growing delays. It tells the user when the cloud stops answering, and when it
// answers again.
func (l *logFollower) retry(ctx context.Context, try func() error) error {
	delay := firstCloudRetry
	hasFailed := false
	for {
		err := try()
		if endsSession(err) {
			return err
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err == nil {
			if hasFailed {
				l.Say("%s answers again", l.base)
			}
			return nil
		}
		if !hasFailed {
			l.Say("waiting for %s: %v", l.base, err)
			hasFailed = true
		}
		if !wait.Sleep(ctx, delay) {
			return ctx.Err()
		}
		delay = min(2*delay, maxCloudRetry)
	}
}
