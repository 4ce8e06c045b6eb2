// Package watch follows feeds from any machine, however it is connected, and loses no change while it is away.
//
// If a feed's cloud keeps an event log, the watch always reads that log from a cursor on disk, and a callback only
// says when to read (log.go). Any other feed is fetched and compared with its digest on disk (digest.go).
package watch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"rsscloud/internal/wait"
	"rsscloud/transports/client"
)

// A Mode is a way to learn of changes. Each falls back to the next.
type Mode string

// The modes.
const (
	Callback Mode = "callback"
	Stream   Mode = "stream"
	Poll     Mode = "poll"
)

// A Change says that a feed has changed or, if Missed, that it may have.
type Change struct {
	ID     string    `json:"id,omitempty"` // in its cloud's log
	URL    string    `json:"url"`
	Time   time.Time `json:"time"`
	Missed bool      `json:"missed,omitempty"`
}

// Config says what to watch. Feeds, State, Report and Say are required.
type Config struct {
	Feeds []string       // valid http or https URLs
	Cloud client.Service // if set, it is used for all feeds, in place of their own
	State string         // a folder for this watch alone
	// Report takes one change at a time. After an error the watch ends, and its next run reports that change again.
	Report func(context.Context, Change) error
	// Say shows the user a status message. Its text may quote other servers. It is called from several goroutines.
	Say func(format string, args ...any)

	First       Mode   // the first mode to try; by default Callback
	Listen      string // for callbacks; by default any address, on the same port as the last time
	CallbackURL string // where clouds reach Listen; by default, at the address that they see
	UPnP        bool   // map a port on the router
	// Interval is how often a feed is fetched if nothing tells of its changes; by default five minutes.
	Interval time.Duration
}

const (
	defaultInterval = 5 * time.Minute
	// maxConcurrent is how many requests for different feeds run at once.
	maxConcurrent = 8
)

type watcher struct {
	Config
	client    client.Client
	transport *http.Transport
	state     *stateDir
	reportMu  sync.Mutex // held while Report runs
}

// A fatalError is a failure on this machine, such as a state file that can't be written. It ends the watch.
type fatalError struct{ error }

// endsSession reports whether err is a fatalError or a restartReason. Any other error is retried within the session.
func endsSession(err error) bool {
	_, isFatal := errors.AsType[fatalError](err)
	_, isRestart := errors.AsType[*restartReason](err)
	return isFatal || isRestart
}

// Run watches until ctx ends, and then returns nil.
func Run(ctx context.Context, cfg Config) error {
	cfg.First = cmp.Or(cfg.First, Callback)
	cfg.Interval = cmp.Or(cfg.Interval, defaultInterval)
	state, err := openStateDir(cfg.State)
	if err != nil {
		return err
	}
	defer state.close()

	transport := http.DefaultTransport.(*http.Transport).Clone()
	// Without HTTP/2 pings, a dead connection would stay in use after a request on it had timed out.
	transport.HTTP2 = &http.HTTP2Config{SendPingTimeout: streamIdleTimeout / 2}
	w := &watcher{Config: cfg, client: client.Client{Transport: transport}, transport: transport, state: state}
	err = w.runSessions(ctx)
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// runSessions runs one session after another, until ctx ends or a session fails with anything but a restartReason.
func (w *watcher) runSessions(ctx context.Context) error {
	var p *plan
	for {
		if p == nil {
			fresh, err := w.makePlan(ctx)
			if err != nil {
				return err
			}
			p = fresh
		}
		err := w.runSession(ctx, p)
		reason, isRestart := errors.AsType[*restartReason](err)
		if !isRestart || ctx.Err() != nil {
			return err
		}
		w.Say("%s: starting afresh", reason.message)
		if reason.replan {
			p = nil
		}
		if !wait.Sleep(ctx, time.Second) {
			return ctx.Err()
		}
	}
}

// runSession chooses a mode for each cloud and feed, and watches until those choices may no longer be right.
func (w *watcher) runSession(ctx context.Context, p *plan) error {
	callbacks, err := w.startCallbackServer(ctx)
	if err != nil {
		return err
	}
	defer callbacks.close()
	// After the machine has slept or changed networks, idle connections may be dead, and would only time out.
	defer w.transport.CloseIdleConnections()

	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error { return callbacks.keepPortMapped(ctx) })
	g.Go(func() error { return awaitRestartReason(ctx, p) })
	for base, feeds := range p.byLog {
		follower := &logFollower{watcher: w, base: base, feeds: feeds}
		g.Go(func() error { return follower.run(ctx, callbacks) })
	}
	g.Go(func() error { return w.watchByDigest(ctx, callbacks, p.byDigest) })
	return g.Wait()
}

// report passes a change to Config.Report, one change at a time.
func (w *watcher) report(ctx context.Context, c Change) error {
	w.reportMu.Lock()
	defer w.reportMu.Unlock()
	if err := ctx.Err(); err != nil {
		return err
	}
	if c.Time.IsZero() {
		c.Time = time.Now().UTC().Truncate(time.Second)
	}
	if err := w.Report(ctx, c); err != nil {
		return fatalError{err}
	}
	return nil
}

// forEach calls do for every item, a few at once, and stops at the first error.
func forEach[T any](ctx context.Context, items []T, do func(context.Context, T) error) error {
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(maxConcurrent)
	for _, item := range items {
		g.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return do(ctx, item)
		})
	}
	return g.Wait()
}

// A signal wakes one goroutine. Sending it twice before it is received is the same as sending it once.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// describeFeeds names one feed by its URL, and several by their number.
func describeFeeds(feeds []*feed) string {
	if len(feeds) == 1 {
		return feeds[0].URL
	}
	return fmt.Sprint(len(feeds), " feeds")
}
