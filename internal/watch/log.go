package watch

import (
	"context"
	"errors"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"rsscloud/transports/client"
)

const (
	// longPoll is under the 30 silent seconds after which proxies and NATs begin to drop connections.
	longPoll = 25 * time.Second
	// callbackCheck is how often the log is read unasked, in case callbacks have stopped coming.
	callbackCheck = time.Minute
	slowestRetry  = 30 * time.Second
)

// An eventLog follows feeds in one cloud's log.
type eventLog struct {
	*watcher
	base  string
	feeds []*feed
	place

	listed   map[string]*feed // those that the cloud took, by keyOf
	saved    time.Time        // when place last was
	reported int              // changes, in this session
}

func (l *eventLog) follow(ctx context.Context, d *door) (err error) {
	if l.place, err = load[place](l.state, "cloud "+l.base); err != nil {
		return err
	}
	var refused []*feed
	if err := l.insist(ctx, func() (err error) { refused, err = l.join(ctx); return err }); err != nil {
		return err
	}
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error { return l.compareAll(ctx, nil, refused) })
	if len(l.feeds) > 0 {
		g.Go(func() error { return l.listen(ctx, d) })
	}
	return g.Wait()
}

// join names the feeds at the cloud, and takes a cursor if there is none. It returns those that the cloud refuses.
func (l *eventLog) join(ctx context.Context) (refused []*feed, err error) {
	why, err := l.createList(ctx)
	if r, ok := errors.AsType[*refusal](err); ok && r.Status == http.StatusForbidden { // a list with no feed that it serves
		l.Say("%s refuses %s: %s", l.base, describe(l.feeds), r.cause)
		refused, l.feeds = l.feeds, nil
		return refused, nil
	} else if err != nil {
		return nil, err
	}
	if l.Cursor == "" {
		now, err := l.ask(ctx, 0)
		if err != nil {
			return nil, err
		}
		l.Cursor = now.Next
	}
	var taken []*feed
	l.listed = map[string]*feed{}
	for _, f := range l.feeds {
		if cause, is := why[keyOf(f.URL)]; is {
			l.Say("%s refuses %s: %s", l.base, f.URL, cause)
			refused = append(refused, f)
		} else {
			taken, l.listed[keyOf(f.URL)] = append(taken, f), f
		}
	}
	l.feeds = taken
	if err := l.savePlace(); err != nil {
		return nil, err
	}
	return refused, each(ctx, l.feeds, l.adopt)
}

// adopt accounts for the time before a feed came to this log.
func (l *eventLog) adopt(ctx context.Context, f *feed) error {
	if f.Log == l.base {
		return nil
	}
	unsure := f.Log != ""
	if f.Digest != "" {
		_, err := l.compare(ctx, f)
		if endsSession(err) {
			return err
		}
		unsure = err != nil
	}
	if unsure {
		if err := l.report(ctx, Change{URL: f.URL, Missed: true}); err != nil {
			return err
		}
	}
	f.Log, f.Digest = l.base, ""
	return l.remember(f)
}

// listen tries each mode in turn.
func (l *eventLog) listen(ctx context.Context, d *door) error {
	if err := l.catchUp(ctx); err != nil {
		return err
	}
	if d != nil {
		if err := l.byCallback(ctx, d); err != nil {
			return err
		}
	}
	if l.First != Poll {
		if err := l.byStream(ctx); err != nil {
			return err
		}
	}
	l.chose("long polling")
	for ctx.Err() == nil {
		start := time.Now()
		if err := l.insist(ctx, func() error { _, err := l.read(ctx, longPoll); return err }); err != nil {
			return err
		}
		pause(ctx, 100*time.Millisecond-time.Since(start)) // in case something answers every poll at once
	}
	return ctx.Err()
}

func (l *eventLog) chose(mode string) {
	l.Say("watching %s at %s by %s", describe(l.feeds), l.base, mode)
}

// byCallback returns nil if the cloud can't call this machine.
func (l *eventLog) byCallback(ctx context.Context, d *door) error {
	rung := make(bell, 1)
	register := func(ctx context.Context, f *feed) error {
		service := client.Service{URL: l.base + "/pleaseNotify", Protocol: client.REST}
		return d.subscribe(ctx, client.Subscription{Service: service, Feed: f.URL}, rung.ring)
	}
	// One goes first, so that a NAT costs one failed test.
	err := register(ctx, l.feeds[0])
	if err == nil {
		err = each(ctx, l.feeds[1:], register)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	} else if err != nil {
		l.Say("no callback from %s: %v", l.base, err)
		return nil
	}
	l.chose("direct callback" + d.how())
	for unasked := false; ; {
		before := l.reported
		if err := l.catchUp(ctx); err != nil {
			return err
		}
		wait := callbackCheck
		silent := unasked && l.reported > before
		if silent {
			wait = 10 * time.Second // its callback may be on its way
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-rung:
			unasked = false
		case <-time.After(wait):
			if unasked = true; silent {
				return &upset{why: "callbacks from " + l.base + " have stopped"}
			}
		}
	}
}

// byStream returns nil if streams don't get through, though polls do.
func (l *eventLog) byStream(ctx context.Context) error {
	for said, failures := false, 0; ; {
		flowed := false
		err := l.stream(ctx, func() {
			if flowed = true; !said {
				said = true
				l.chose("stream")
			}
		})
		if endsSession(err) {
			return err
		}
		if pause(ctx, time.Second); flowed {
			failures = 0
		} else {
			failures++
		}
		// This waits out a lost network or a cloud's restart, so a second failure is the stream's own.
		if err := l.catchUp(ctx); err != nil {
			return err
		}
		if failures == 2 {
			l.Say("no stream from %s: %v", l.base, err)
			return nil
		}
	}
}

// catchUp reads the log to its end.
func (l *eventLog) catchUp(ctx context.Context) error {
	return l.insist(ctx, func() (err error) {
		for more := true; more && err == nil; {
			more, err = l.read(ctx, 0)
		}
		return err
	})
}

// read polls once, and reports whether the cloud has more.
func (l *eventLog) read(ctx context.Context, wait time.Duration) (more bool, err error) {
	b, err := l.ask(ctx, wait)
	if r, ok := errors.AsType[*refusal](err); ok && r.Status == http.StatusBadRequest { // as for a list that the cloud has lost
		if _, listErr := l.createList(ctx); listErr == nil {
			err = errors.Join(err, l.savePlace())
		}
	}
	if err != nil {
		return false, err
	}
	return b.More, l.take(ctx, b)
}

// take reports a batch, and moves the cursor past each change once it is reported.
func (l *eventLog) take(ctx context.Context, b batch) error {
	if b.Missed {
		l.Say("%s no longer has all that happened since the last time, so every feed there is reported", l.base)
		for _, f := range l.feeds {
			if err := l.report(ctx, Change{URL: f.URL, Missed: true}); err != nil {
				return err
			}
		}
	}
	for _, c := range b.Events {
		// Only our own URLs are passed on: a cloud must not choose a command's argument.
		f := l.listed[keyOf(c.URL)]
		if f == nil {
			continue
		}
		if err := l.report(ctx, Change{ID: c.ID, URL: f.URL, Time: c.Time}); err != nil {
			return err
		}
		l.Cursor = c.ID
		l.reported++
		if err := l.savePlace(); err != nil {
			return err
		}
	}
	if b.Next == "" || b.Next == l.Cursor {
		return nil
	}
	// Other feeds' changes move it too. That is worth saving only to keep it within the cloud's retention.
	if l.Cursor = b.Next; b.Missed || time.Since(l.saved) > time.Minute {
		return l.savePlace()
	}
	return nil
}

func (l *eventLog) savePlace() error {
	l.saved = time.Now()
	return save(l.state, "cloud "+l.base, l.place)
}

// insist tries until the cloud answers, and says when it is lost and found.
func (l *eventLog) insist(ctx context.Context, try func() error) error {
	for wait := time.Duration(0); ; pause(ctx, wait) {
		err := try()
		switch {
		case endsSession(err):
			return err
		case ctx.Err() != nil:
			return ctx.Err()
		case err == nil && wait > 0:
			l.Say("%s answers again", l.base)
			return nil
		case err == nil:
			return nil
		case wait == 0:
			l.Say("waiting for %s: %v", l.base, err)
		}
		wait = min(max(2*wait, 250*time.Millisecond), slowestRetry)
	}
}
