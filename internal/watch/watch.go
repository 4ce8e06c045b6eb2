// Package watch follows feeds from any machine, however it is connected, and loses no change while it is away.
//
// A cloud that keeps an event log is always read from a cursor on disk: a callback only says when to read. Any other
// feed is compared with its digest on disk.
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

	"rsscloud/transports/client"
)

// A Mode is a way to hear of changes. Each falls back to the next.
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
	// Report takes one change at a time. After an error the watch ends, and the next one reports that change again.
	Report func(context.Context, Change) error
	// Say tells the user how things stand. Its text may quote other servers. It is called from several goroutines.
	Say func(format string, args ...any)

	First       Mode   // the first mode to try; by default Callback
	Listen      string // for callbacks; by default any address, on the same port as the last time
	CallbackURL string // where clouds reach Listen; by default, at the address that they see
	UPnP        bool   // map a port on the router
	// Interval is how often a feed is fetched if nothing tells of its changes; by default five minutes.
	Interval time.Duration
}

const (
	atOnce = 8 // requests for different feeds
	// planLife is how long feeds are taken to stay with their clouds.
	planLife = 24 * time.Hour
)

type watcher struct {
	Config
	client    client.Client
	transport *http.Transport
	state     *state
	reporting sync.Mutex
}

// An upset ends a session, so that a new one chooses its modes afresh.
type upset struct {
	why    string
	replan bool // and finds the feeds' clouds again
}

func (u *upset) Error() string { return u.why }

// A fatal error is this machine's own, and ends the watch.
type fatal struct{ error }

// endsSession reports whether err is fatal or an upset. After any other error, things are tried again.
func endsSession(err error) bool {
	_, isUpset := errors.AsType[*upset](err)
	_, is := errors.AsType[fatal](err)
	return is || isUpset
}

// Run watches until ctx ends, and then returns nil.
func Run(ctx context.Context, cfg Config) error {
	cfg.First, cfg.Interval = cmp.Or(cfg.First, Callback), cmp.Or(cfg.Interval, 5*time.Minute)
	w := &watcher{Config: cfg, transport: http.DefaultTransport.(*http.Transport).Clone()}
	w.client.Transport = w.transport
	w.transport.HTTP2 = &http.HTTP2Config{SendPingTimeout: streamSilence / 2} // a timeout alone leaves a dead connection in use
	var err error
	if w.state, err = openState(cfg.State); err != nil {
		return err
	}
	defer w.state.close()

	var p *plan
	for {
		if p == nil {
			p, err = w.plan(ctx)
		}
		if err == nil {
			err = w.session(ctx, p)
		}
		u, isUpset := errors.AsType[*upset](err)
		if ctx.Err() != nil {
			return nil
		} else if !isUpset {
			return err
		}
		if w.Say("%s: starting afresh", u.why); u.replan {
			p = nil
		}
		err = nil
		pause(ctx, time.Second)
	}
}

// session watches until something upsets the modes that it chose.
func (w *watcher) session(ctx context.Context, p *plan) error {
	d, err := w.openDoor(ctx)
	if err != nil {
		return err
	}
	defer d.close()
	defer w.transport.CloseIdleConnections() // after a sleep or a move they may be dead, and would only time out
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error { return d.keepOpen(ctx) })
	g.Go(func() error { return awaitUpset(ctx, p) })
	for base, feeds := range p.logged {
		g.Go(func() error { return (&eventLog{watcher: w, base: base, feeds: feeds}).follow(ctx, d) })
	}
	g.Go(func() error { return w.compareAll(ctx, d, p.compared) })
	return g.Wait()
}

func (w *watcher) report(ctx context.Context, c Change) error {
	w.reporting.Lock()
	defer w.reporting.Unlock()
	if err := ctx.Err(); err != nil {
		return err
	}
	if c.Time.IsZero() {
		c.Time = time.Now().UTC().Truncate(time.Second)
	}
	if err := w.Report(ctx, c); err != nil {
		return fatal{err}
	}
	return nil
}

// each does something to every item, a few at once, and stops at the first error.
func each[T any](ctx context.Context, items []T, do func(context.Context, T) error) error {
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(atOnce)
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

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// A bell wakes one goroutine. Ringing it twice is the same as once.
type bell chan struct{}

func (b bell) ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}

func describe(feeds []*feed) string {
	if len(feeds) == 1 {
		return feeds[0].URL
	}
	return fmt.Sprint(len(feeds), " feeds")
}
