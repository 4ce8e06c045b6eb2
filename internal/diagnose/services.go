package diagnose

import (
	"context"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"rsscloud/transports/client"
)

// trialLease ends a trial at a hub that never verifies its unsubscription.
const trialLease = 5 * time.Minute

func (d *diagnosis) checkService(ctx context.Context, s client.Service) {
	subject, other := TheCloud, fix("in place of the tags that name it, to use another cloud", d.suggestedTags()...)
	if s.IsHub() {
		subject, other = TheHub, d.linkFix("hub", d.Suggest+"/websub")
		other.Where += ", to use another hub"
	}
	if isLoopback(s.URL) && !isLoopback(d.feed.URL) {
		d.add(Fault, subject, other, "%s is on loopback, where no reader elsewhere can reach it.", s.URL)
		return
	}
	if err := d.Client.Probe(ctx, s); err != nil {
		d.add(Fault, subject, other, "%s does not work: %v.", s.URL, err)
		return
	}
	d.add(OK, subject, nil, "%s answers in %s.", s.URL, s.Protocol)
	d.try(ctx, s)
}

func (d *diagnosis) try(ctx context.Context, s client.Service) {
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
