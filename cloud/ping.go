package cloud

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"
)

const (
	// MaxURLs is the most feeds that one call may name.
	MaxURLs = 1000
	// pingPatience is how long a ping waits for its check. WordPress gives up after three seconds.
	pingPatience = time.Second
	maxAliases   = 32
)

// A target is one feed that a ping reaches.
type target struct {
	url     string
	alias   bool
	request request
	round   *round
	outcome Outcome
	err     error
}

// Ping checks feeds, and tells their subscribers if they changed. It returns once each check has committed or, after
// a second, is stored. An Unreadable ping is kept too, and gets its second looks.
//
// If one URL is Invalid, nothing happens. Otherwise Busy is returned if any ping may be lost, and any other error only
// if no URL was accepted.
func (c *Cloud) Ping(ctx context.Context, from Caller, urls ...string) error {
	targets, err := c.targets(ctx, urls, request{Pinged: c.Now(), From: from.Addr})
	return c.ping(ctx, from, urls, targets, err)
}

// PingFromUpstream is Ping for a notification that came through an uplink.
func (c *Cloud) PingFromUpstream(ctx context.Context, from Caller, u Uplink) error {
	urls := []string{u.FeedURL}
	targets, err := c.targets(ctx, urls, request{Pinged: c.Now(), Upstream: true})
	return c.ping(ctx, from, urls, targets, err)
}

// targets are the feeds at urls, each followed by its aliases.
func (c *Cloud) targets(ctx context.Context, urls []string, req request) ([]target, error) {
	if len(urls) == 0 || len(urls) > MaxURLs {
		return nil, Errorf(Invalid, "a ping must name from 1 to %d URLs, and this names %d", MaxURLs, len(urls))
	}
	targets := make([]target, 0, len(urls))
	for _, raw := range urls {
		url, err := c.admit("url", raw)
		if err != nil && AsError(err).Code == Invalid {
			return nil, err
		}
		if err != nil {
			// Its twin may be a feed that is served.
			url, _ = ParseURL(raw)
		}
		targets = append(targets, target{url: url, request: req, err: err})
	}
	for _, t := range targets {
		var err error
		if targets, err = c.addAliases(ctx, targets, feedAlias(t.url), t.url, req); err != nil {
			return nil, err
		}
	}
	return targets, nil
}

func (c *Cloud) addAliases(ctx context.Context, targets []target, a Alias, except string, of request) ([]target, error) {
	urls, err := c.store.Aliases(ctx, a, except, maxAliases)
	if err != nil {
		return nil, c.storeFailed(err)
	}
	for _, url := range urls {
		if c.serves(url) {
			targets = append(targets, target{url: url, alias: true, request: request{Pinged: of.Pinged, From: of.From, Upstream: of.Upstream}})
		}
	}
	return targets, nil
}

// ping runs the checks of a ping that named urls, unless it is already refused, and logs it.
func (c *Cloud) ping(ctx context.Context, from Caller, urls []string, targets []target, refusal error) error {
	if refusal != nil {
		c.reportPing(ctx, from, target{url: cmp.Or(urls...), err: refusal})
		return refusal
	}
	targets, err := c.checkAll(ctx, targets)
	for _, t := range targets {
		c.reportPing(ctx, from, t)
	}
	return err
}

// checkAll returns once each distinct target's check has committed or is stored.
func (c *Cloud) checkAll(ctx context.Context, targets []target) ([]target, error) {
	if len(targets) > 1 {
		targets = firstOfEach(targets, func(t target) string { return t.url })
	}
	for i := range targets {
		if t := &targets[i]; t.err == nil {
			t.round = c.check(t.url, t.request)
		}
	}
	// A caller that hangs up still means its ping.
	ctx = context.WithoutCancel(ctx)
	patience, cancel := context.WithTimeout(ctx, pingPatience)
	defer cancel()
	var keeping sync.WaitGroup
	for i := range targets {
		t := &targets[i]
		if t.round == nil {
			continue
		}
		select {
		case <-t.round.done:
			t.outcome, t.err = t.round.outcome, t.round.err
		case <-patience.Done():
			keeping.Go(func() { c.keepTarget(ctx, t) })
		}
	}
	keeping.Wait()

	var first error
	accepted := false
	for _, t := range targets {
		if t.err != nil && AsError(t.err).Code == Busy {
			return targets, t.err
		}
		first, accepted = cmp.Or(first, t.err), accepted || t.err == nil
	}
	if accepted {
		return targets, nil
	}
	return targets, first
}

// firstOfEach keeps, in place and in order, the first item that has each key.
func firstOfEach[T any](items []T, keyOf func(T) string) []T {
	seen := make(map[string]bool, len(items))
	return slices.DeleteFunc(items, func(item T) bool {
		before := len(seen)
		seen[keyOf(item)] = true
		return len(seen) == before
	})
}

func (c *Cloud) keepTarget(ctx context.Context, t *target) {
	kept, err := c.keep(ctx, t.round)
	if kept || err != nil {
		t.outcome, t.err = Deferred, err
		return
	}
	<-t.round.done
	t.outcome, t.err = t.round.outcome, t.round.err
}

// reportPing counts and logs what came of a ping.
func (c *Cloud) reportPing(ctx context.Context, from Caller, t target) {
	message, outcome := "ping of an alias", cmp.Or(t.outcome, Refused)
	if !t.alias {
		message = "ping"
		count(pingOutcomes[:], c.counters.pings[:], outcome)
	}
	attrs := append(make([]slog.Attr, 0, 4), slog.String("from", from.Addr.String()), slog.String("feed", loggable(t.url)))
	if t.err == nil {
		c.log.LogAttrs(ctx, slog.LevelInfo, message, append(attrs, slog.String("outcome", string(t.outcome)))...)
		return
	}
	c.log.LogAttrs(ctx, slog.LevelWarn, message, append(attrs, slog.String("outcome", string(outcome)), slog.String("why", t.err.Error()))...)
}
