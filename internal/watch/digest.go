package watch

import (
	"context"
	"encoding/hex"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"rsscloud/discovery"
	scan "rsscloud/discovery/feed"
	"rsscloud/transports/client"
)

const (
	// safetyInterval is how often a feed with a callback is fetched anyway, since most clouds try a notification once.
	safetyInterval = time.Hour
	// recheckDelay is the wait before another fetch when a notification led to no change. A cache may still have been
	// serving the old feed.
	recheckDelay = 15 * time.Second
	// firstFetchRetry is the wait after a failed fetch. It doubles with each failure, up to Config.Interval.
	firstFetchRetry = time.Second
)

// watchByDigest watches feeds that are in no cloud's log. If callbacks is nil, it only fetches them at intervals.
func (w *watcher) watchByDigest(ctx context.Context, callbacks *callbackServer, feeds []*feed) error {
	g, ctx := errgroup.WithContext(ctx)
	fetchSlots := make(chan struct{}, maxConcurrent)
	for _, f := range feeds {
		d := &digestWatch{watcher: w, feed: f, fetchSlots: fetchSlots, notified: newSignal()}
		g.Go(func() error { return d.run(ctx, callbacks) })
	}
	return g.Wait()
}

// A digestWatch watches one feed by fetching it and comparing its digest.
type digestWatch struct {
	*watcher
	feed       *feed
	fetchSlots chan struct{} // a semaphore that the feeds share
	notified   signal
}

func (d *digestWatch) run(ctx context.Context, callbacks *callbackServer) error {
	// The first check comes before the subscription, because the service's test of the callback can be slow.
	if _, err := d.check(ctx); endsSession(err) {
		return err
	}
	interval := d.Interval
	if serviceURL, ok := d.subscribe(ctx, callbacks); ok {
		d.Say("watching %s at %s by direct callback%s", d.feed.URL, serviceURL, callbacks.describeMapping())
		interval = max(interval, safetyInterval)
		d.notified.send() // The feed may have changed while the subscription was being made.
	} else if ctx.Err() == nil {
		d.Say("watching %s by fetching it every %s, as no cloud can tell this machine of it; --cloud names one that streams", d.feed.URL, interval)
	}
	return d.keepChecking(ctx, interval)
}

// keepChecking checks the feed after each notification, and whenever the interval passes without one.
func (d *digestWatch) keepChecking(ctx context.Context, interval time.Duration) error {
	retryDelay := firstFetchRetry
	delay := interval
	if d.feed.unreadable {
		delay = retryDelay
	}
	for {
		wasNotified := false
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-d.notified:
			wasNotified = true
		case <-time.After(delay):
		}
		changed, err := d.check(ctx)
		if endsSession(err) {
			return err
		}
		if err != nil {
			delay = min(retryDelay, d.Interval)
			retryDelay = min(2*retryDelay, d.Interval)
			continue
		}
		retryDelay = firstFetchRetry
		delay = interval
		if wasNotified && !changed {
			delay = recheckDelay
		}
	}
}

// subscribe tries the feed's services in order, and returns the URL of the first that can reach the callback.
func (d *digestWatch) subscribe(ctx context.Context, callbacks *callbackServer) (serviceURL string, ok bool) {
	if callbacks == nil {
		return "", false
	}
	discovered := client.Feed{Asked: d.feed.URL, Advert: discovery.Advert{Topic: d.feed.Topic}}
	for _, s := range d.feed.Services {
		sub := client.Subscription{Service: s, Feed: discovered.NameAt(s), Notify: client.REST}
		err := callbacks.subscribe(ctx, sub, d.notified)
		if err == nil {
			return s.URL, true
		}
		if ctx.Err() == nil {
			d.Say("no callback from %s for %s: %v", s.URL, d.feed.URL, err)
		}
	}
	return "", false
}

// check fetches the feed and reports any change. It returns a restartReason if the feed may name another cloud now.
func (d *digestWatch) check(ctx context.Context) (changed bool, err error) {
	d.fetchSlots <- struct{}{}
	defer func() { <-d.fetchSlots }()
	oldDigest := d.feed.Digest
	services, err := d.fetchAndCompare(ctx, d.feed)
	if err != nil {
		if !d.feed.unreadable && !endsSession(err) && ctx.Err() == nil {
			d.Say("%s can't be read just now: %v", d.feed.URL, err)
		}
		d.feed.unreadable = true
		return false, err
	}
	changed = d.feed.Digest != oldDigest
	firstReadWasLate := oldDigest == "" && d.feed.unreadable
	servicesChanged := oldDigest != "" && changed && !slices.Equal(services, d.feed.Services)
	usesOwnCloud := d.Cloud.URL == ""
	if usesOwnCloud && (firstReadWasLate || servicesChanged) {
		return false, &restartReason{message: d.feed.URL + " may name another cloud now", replan: true}
	}
	d.feed.unreadable = false
	return changed, nil
}

// fetchAndCompare fetches a feed, and reports a change if its digest differs from the saved one. It returns the
// services that the feed names now.
func (w *watcher) fetchAndCompare(ctx context.Context, f *feed) ([]client.Service, error) {
	resource, err := w.client.Fetch(ctx, f.URL, http.Header{"Cache-Control": {"no-cache"}})
	if err != nil {
		return nil, err
	}
	doc := scan.Scan(resource.Body, resource.ContentType)
	services := client.Feed{Advert: discovery.AdvertOf(resource.Source, doc)}.Services()
	digest := hex.EncodeToString(doc.Digest[:])
	if digest == f.Digest {
		return services, nil
	}
	// A feed that was followed in a log has no digest to compare with, so it may or may not have changed.
	wasInLog := f.Log != ""
	if f.Digest != "" || wasInLog {
		if err := w.report(ctx, Change{URL: f.URL, Missed: wasInLog}); err != nil {
			return nil, err
		}
	}
	f.Log = ""
	f.Digest = digest
	if err := w.state.saveFeed(f); err != nil {
		return nil, err
	}
	return services, nil
}
