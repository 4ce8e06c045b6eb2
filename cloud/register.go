package cloud

import (
	"cmp"
	"context"
	"crypto/rand"
	"log/slog"
	"slices"
	"strings"
	"time"
	"unicode"
)

// A registration is answered within ten seconds: these count from its start.
const (
	testAfter    = 3 * time.Second // the consent test starts even if feeds are still being read
	consentLimit = 9500 * time.Millisecond
	maxProcedure = 256
)

// A Registration is an rssCloud request to be notified.
type Registration struct {
	Caller    Caller
	Callback  string
	Protocol  Protocol
	Procedure string
	Challenge bool     // test consent by a challenge, in place of a notification
	Feeds     []string // as spelled
}

// Register tests the callback's consent once, and subscribes it to each of the feeds that can be read. refusals has
// an element for each feed, nil if it was registered; err refuses them all.
func (c *Cloud) Register(ctx context.Context, r Registration) (refusals []error, err error) {
	refusals, err = c.register(ctx, r)
	sub := Subscription{Topic: cmp.Or(r.Feeds...), Callback: r.Callback, Protocol: r.Protocol}
	for i, topic := range r.Feeds[:min(len(r.Feeds), MaxURLs)] {
		refusal := err
		if err == nil {
			refusal = refusals[i]
		}
		c.noteRequest(topic, r.Callback, refusal)
	}
	refused := 0
	for _, refusal := range refusals {
		if refusal != nil {
			refused++
		}
	}
	var counts []slog.Attr
	if len(r.Feeds) > 1 {
		counts = []slog.Attr{slog.Int("feeds", len(r.Feeds)), slog.Int("refused", refused)}
	}
	c.logSubscription(ctx, "registration", r.Caller, sub, cmp.Or(err, cmp.Or(refusals...)), counts...)
	return refusals, err
}

func (c *Cloud) register(ctx context.Context, r Registration) ([]error, error) {
	if len(r.Feeds) == 0 || len(r.Feeds) > MaxURLs {
		return nil, Errorf(Invalid, "a registration must name from 1 to %d feeds, and this names %d", MaxURLs, len(r.Feeds))
	}
	if len(r.Procedure) > maxProcedure || strings.ContainsFunc(r.Procedure+r.Callback, unicode.IsControl) {
		return nil, Errorf(Invalid, "notifyProcedure is longer than %d bytes, or it or the path holds a control character", maxProcedure)
	}
	if _, err := ParseURL(r.Callback); err != nil {
		return nil, Errorf(Invalid, "callback %v", err)
	}
	start := time.Now()
	wishes := make([]wish, len(r.Feeds))
	for i, topic := range r.Feeds {
		wishes[i] = c.noteWish(ctx, "url", Subscription{Topic: topic, Callback: r.Callback, Protocol: r.Protocol, Procedure: r.Procedure})
		if err := wishes[i].err; err != nil && AsError(err).Code == Busy {
			return nil, err
		}
	}
	confirmed := c.startBaselinesOnCredit(r.Caller, wishes)
	c.awaitBaselines(ctx, wishes, start.Add(testAfter))
	if i := slices.IndexFunc(wishes, func(w wish) bool { return w.err == nil }); i >= 0 {
		intent := Intent{Subscription: wishes[i].Subscription, Mode: Subscribe, Lease: c.cfg.Lease}
		if r.Challenge {
			intent.Challenge = rand.Text()
		}
		if err := c.consent(ctx, r.Caller, intent, start.Add(consentLimit)); err != nil {
			return nil, err
		}
		confirmed()
		c.awaitBaselines(ctx, wishes, start.Add(consentLimit))
		if err := c.grant(ctx, r.Caller, wishes, c.Now().Add(c.cfg.Lease), Answer{}); err != nil {
			return nil, err
		}
	}
	refusals := make([]error, len(wishes))
	for i, w := range wishes {
		if refusals[i] = w.err; w.err != nil && AsError(w.err).Code == Busy {
			return nil, w.err
		}
	}
	return refusals, nil
}

// A wish is a subscription on its way to being granted.
type wish struct {
	Lease
	unread   bool   // it needs a baseline, which has not started
	baseline *round // until it has ended
	err      error
}

// wishFor is noteWish, and starts any baseline.
func (c *Cloud) wishFor(ctx context.Context, name string, s Subscription) wish {
	wishes := []wish{c.noteWish(ctx, name, s)}
	c.startBaselines(wishes)
	return wishes[0]
}

// noteWish notes the version of a subscription's feed, and whether it needs a baseline. A feed
// that others want already, as after an import, is left alone: a baseline could hide from them a change whose ping is
// on its way.
func (c *Cloud) noteWish(ctx context.Context, name string, s Subscription) (w wish) {
	if w = c.admitWish(name, s); w.err != nil {
		return w
	}
	f, err := c.feed(ctx, w.FeedURL)
	if err == nil {
		err = c.refuseLoop(ctx, f, s.Callback)
	}
	w.Noted, w.err, w.unread = f.Version, err, err == nil && f.needsBaseline()
	return w
}

func (f *Feed) needsBaseline() bool { return len(f.Digest) == 0 && !f.Wanted }

// admitWish is the part of noteWish that needs no store.
func (c *Cloud) admitWish(name string, s Subscription) (w wish) {
	s.Topic = strings.TrimSpace(s.Topic)
	w.Subscription = s
	if w.FeedURL, w.err = c.admit(name, s.Topic); w.err == nil {
		w.Alias = feedAlias(w.FeedURL)
	}
	return w
}

// grant stores the wishes that stand, and marks those that a limit refuses.
func (c *Cloud) grant(ctx context.Context, from Caller, wishes []wish, expires time.Time, a Answer) error {
	return c.grantAs(ctx, Grant{Expires: expires, Caller: from.Network().String(), MaxFeeds: c.maxFeeds(from), Answer: a}, wishes)
}

// grantAs is grant, on the terms that g states.
func (c *Cloud) grantAs(ctx context.Context, g Grant, wishes []wish) error {
	g.Now, g.Poll = c.Now(), c.cfg.Poll
	var standing []*wish
	for i := range wishes {
		w := &wishes[i]
		if w.err == nil {
			w.err = c.wantQuery(ctx, w.FeedURL, g.Caller, g.MaxFeeds)
		}
		if w.err == nil {
			standing, g.Leases = append(standing, w), append(g.Leases, w.Lease)
		}
	}
	if len(standing) == 0 {
		return nil
	}
	g.BodyUntil, g.EntriesUntil = contentNeeded(standing[0].Protocol, g.Expires)
	refused, err := c.store.Subscribe(context.WithoutCancel(ctx), g)
	if err != nil {
		return c.storeFailed(err)
	}
	for i, w := range standing {
		if refused[i] {
			w.err = errTooManyFeeds(g.MaxFeeds)
		} else {
			c.counters.registrations.Add(1)
		}
	}
	return nil
}

// contentNeeded says until when a subscription needs its feed's bodies and entries stored.
func contentNeeded(p Protocol, expires time.Time) (body, entries time.Time) {
	// Rounded up, so that most subscriptions find the feed's own times late enough already.
	until := expires.Add(2 * grace).Truncate(grace)
	if p.Fat() {
		body = until
	}
	if p == PuSH || p.Normalised() {
		entries = until
	}
	return body, entries
}

// maxFeeds is how many feeds a caller's network may make wanted; zero is no limit.
func (c *Cloud) maxFeeds(from Caller) int {
	if from.Unlimited {
		return 0
	}
	return c.cfg.MaxFeedsPerCaller
}

func errTooManyFeeds(limit int) error {
	return Errorf(Limited, "this address already follows %d feeds that nobody else did, which is the limit unless the cloud's --unlimited includes it", limit)
}

// logSubscription names only the callback's origin: its path and query can be secrets.
func (c *Cloud) logSubscription(ctx context.Context, what string, from Caller, s Subscription, refusal error, more ...slog.Attr) {
	callback := Origin(s.Callback)
	if refusal != nil {
		if _, err := ParseURL(s.Callback); err != nil {
			callback = "(invalid)" // there is no telling where its origin ends
		}
	}
	attrs := append(make([]slog.Attr, 0, 8),
		slog.String("from", from.Addr.String()), slog.String("feed", loggable(s.Topic)),
		slog.String("callback", callback), slog.String("protocol", s.Protocol.String()))
	attrs = append(attrs, more...)
	if refusal != nil {
		c.log.LogAttrs(ctx, slog.LevelWarn, what+" refused", append(attrs, slog.String("why", refusal.Error()))...)
		return
	}
	c.log.LogAttrs(ctx, slog.LevelInfo, what, attrs...)
}
