package watch

import (
	"context"
	"encoding/hex"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"rsscloud/discovery"
	scan "rsscloud/discovery/feed"
	"rsscloud/transports/client"
)

const (
	// safetyCheck is how often a feed with a callback is fetched unasked: most clouds try a notification only once.
	safetyCheck = time.Hour
	// secondLook follows a notification that found nothing new, since it may have outrun a cache.
	secondLook = 15 * time.Second
)

// compareAll watches the feeds that are in no log. Without a door, they are only fetched.
func (w *watcher) compareAll(ctx context.Context, d *door, feeds []*feed) error {
	g, ctx := errgroup.WithContext(ctx)
	turns := make(chan struct{}, atOnce)
	for _, f := range feeds {
		g.Go(func() error { return (&comparison{watcher: w, feed: f, turns: turns, rung: make(bell, 1)}).run(ctx, d) })
	}
	return g.Wait()
}

// A comparison watches one feed by its digest.
type comparison struct {
	*watcher
	*feed
	turns chan struct{}
	rung  bell
}

func (c *comparison) run(ctx context.Context, d *door) error {
	// The first look comes before the callback, whose test can be slow. The second covers that time.
	if _, err := c.look(ctx); endsSession(err) {
		return err
	}
	interval := c.Interval
	if at := c.subscribe(ctx, d); at != "" {
		c.Say("watching %s at %s by direct callback%s", c.URL, at, d.how())
		interval = max(interval, safetyCheck)
		c.rung.ring()
	} else if ctx.Err() == nil {
		c.Say("watching %s by fetching it every %s, as no cloud can tell this machine of it; --cloud names one that streams", c.URL, interval)
	}
	wait, retry := interval, time.Second
	if c.unread {
		wait = retry
	}
	for {
		told := false
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-c.rung:
			told = true
		case <-time.After(wait):
		}
		changed, err := c.look(ctx)
		switch {
		case endsSession(err):
			return err
		case err != nil:
			wait, retry = min(retry, c.Interval), min(2*retry, c.Interval)
		case told && !changed:
			wait, retry = secondLook, time.Second
		default:
			wait, retry = interval, time.Second
		}
	}
}

// subscribe returns the service that will call back, or "".
func (c *comparison) subscribe(ctx context.Context, d *door) string {
	if d == nil {
		return ""
	}
	for _, s := range c.Services {
		name := client.Feed{Asked: c.URL, Advert: discovery.Advert{Topic: c.Topic}}.NameAt(s)
		err := d.subscribe(ctx, client.Subscription{Service: s, Feed: name, Notify: client.REST}, c.rung.ring)
		if err == nil {
			return s.URL
		} else if ctx.Err() == nil {
			c.Say("no callback from %s for %s: %v", s.URL, c.URL, err)
		}
	}
	return ""
}

// look compares the feed once it is its turn, and notices when it has moved to another cloud.
func (c *comparison) look(ctx context.Context) (changed bool, err error) {
	c.turns <- struct{}{}
	defer func() { <-c.turns }()
	before := c.Digest
	now, err := c.compare(ctx, c.feed)
	switch {
	case err != nil:
		if !c.unread && !endsSession(err) && ctx.Err() == nil {
			c.Say("%s can't be read just now: %v", c.URL, err)
		}
		c.unread = true
		return false, err
	case c.Cloud.URL == "" && (c.unread && before == "" || before != "" && before != c.Digest && !slices.Equal(now.Services(), c.Services)):
		return false, &upset{why: c.URL + " may name another cloud now", replan: true}
	}
	c.unread = false
	return before != c.Digest, nil
}

// compare fetches a feed, and reports it if it differs from the last time.
func (w *watcher) compare(ctx context.Context, f *feed) (client.Feed, error) {
	r, err := w.client.Fetch(ctx, f.URL, map[string][]string{"Cache-Control": {"no-cache"}})
	if err != nil {
		return client.Feed{}, err
	}
	doc := scan.Scan(r.Body, r.ContentType)
	now, digest := client.Feed{Advert: discovery.AdvertOf(r.Source, doc)}, hex.EncodeToString(doc.Digest[:])
	if digest == f.Digest {
		return now, nil
	}
	// One that was in a log has no digest to go by.
	if f.Digest != "" || f.Log != "" {
		if err := w.report(ctx, Change{URL: f.URL, Missed: f.Log != ""}); err != nil {
			return now, err
		}
	}
	f.Log, f.Digest = "", digest
	return now, w.remember(f)
}
