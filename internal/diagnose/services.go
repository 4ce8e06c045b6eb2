package diagnose

import (
	"context"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"rsscloud/transports/client"
)

const (
	// maxServices bounds the requests that one feed can cause.
	maxServices = 8
	// trialLease is short so that a trial also ends at a hub that never verifies the unsubscription.
	trialLease = 5 * time.Minute
)

func (d *diagnosis) checkServices(ctx context.Context) {
	services := d.feed.Services()
	for _, s := range services[:min(len(services), maxServices)] {
		d.checkService(ctx, s)
	}
	if len(services) > maxServices {
		d.add(Skipped, Tags, nil, "Only the first %d of its %d clouds and hubs were tested.", maxServices, len(services))
	}
}

func (d *diagnosis) checkService(ctx context.Context, s client.Service) {
	subject := TheCloud
	useAnother := newFix("in place of the tags that name it, to use another cloud", d.suggestedTags()...)
	if s.IsHub() {
		subject = TheHub
		useAnother = d.linkFix("hub", d.Suggest+"/websub")
		useAnother.Where += ", to use another hub"
	}
	if isLoopback(s.URL) && !isLoopback(d.feed.URL) {
		d.add(Fault, subject, useAnother, "%s is on loopback, where no reader elsewhere can reach it.", s.URL)
		return
	}
	if err := d.Client.Probe(ctx, s); err != nil {
		d.add(Fault, subject, useAnother, "%s does not work: %v.", s.URL, err)
		return
	}
	d.add(OK, subject, nil, "%s answers in %s.", s.URL, s.Protocol)
	d.trySubscription(ctx, s)
}

func (d *diagnosis) trySubscription(ctx context.Context, s client.Service) {
	if d.Subscriber == nil || isLoopback(d.Subscriber.URL) && !isLoopback(s.URL) {
		d.add(Skipped, Trial, nil, "A trial subscription at %s needs a callback that it can reach.", s.URL)
		return
	}
	sub, err := d.Subscriber.Subscribe(ctx, client.Subscription{Service: s, Feed: d.feed.NameAt(s), Lease: trialLease})
	if err != nil {
		d.add(Fault, Trial, nil, "A trial subscription at %s failed: %s.", s.URL, strings.TrimSuffix(err.Error(), "."))
		return
	}
	d.add(OK, Trial, nil, "A trial subscription at %s was verified.", s.URL)
	if err := d.Subscriber.Unsubscribe(ctx, sub); err != nil {
		d.add(Warning, Trial, nil, "%s did not end the trial subscription: %v.", s.URL, err)
	}
}

func isLoopback(rawURL string) bool {
	u, err := url.Parse(rawURL)
	if err != nil {
		return false
	}
	addr, _ := netip.ParseAddr(u.Hostname())
	return addr.IsLoopback() || strings.EqualFold(u.Hostname(), "localhost")
}
