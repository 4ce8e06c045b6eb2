package check

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"rsscloud/cloud"
	"rsscloud/internal/distinct"
)

// pingPatience is how long a ping waits for its check. WordPress gives up after three seconds.
const pingPatience = time.Second

// A target is one feed that a ping reaches.
type target struct {
	url     string
	alias   bool // the ping did not name it
	request request
	run     *checkRun
	outcome cloud.Outcome
	err     error
}

// Ping checks feeds, and so has their subscribers told if they changed. It returns once each check has committed or,
// after a second, once the ping is stored. A ping of a feed that is Unreadable is stored too, and gets its rechecks.
//
// If one URL is Invalid, nothing happens. Otherwise Busy is returned if any ping may be lost, and any other error only
// if no URL was accepted.
func (c *Checker) Ping(ctx context.Context, from cloud.Caller, urls ...string) error {
	return c.ping(ctx, from, urls, request{Pinged: c.runner.Now(), From: from.Addr})
}

// PingFromUpstream is Ping for a notification that came through the feed's uplink.
func (c *Checker) PingFromUpstream(ctx context.Context, from cloud.Caller, url string) error {
	return c.ping(ctx, from, []string{url}, request{Pinged: c.runner.Now(), Upstream: true})
}

func (c *Checker) ping(ctx context.Context, from cloud.Caller, urls []string, req request) error {
	targets, err := c.findTargets(ctx, urls, req)
	if err != nil {
		return c.RefusePing(ctx, from, cmp.Or(urls...), err)
	}
	return c.checkAndReport(ctx, from, targets)
}

// RefusePing counts and logs a ping that gets no check, and returns its refusal.
func (c *Checker) RefusePing(ctx context.Context, from cloud.Caller, url string, refusal error) error {
	c.report(ctx, from, target{url: url, err: refusal})
	return refusal
}

// findTargets returns the feeds at urls, and after them their aliases.
func (c *Checker) findTargets(ctx context.Context, urls []string, req request) ([]target, error) {
	if len(urls) == 0 || len(urls) > cloud.MaxURLs {
		return nil, cloud.Errorf(cloud.Invalid, "a ping must name from 1 to %d URLs, and this names %d", cloud.MaxURLs, len(urls))
	}
	targets := make([]target, 0, len(urls))
	for _, raw := range urls {
		url, err := c.rules.Admit("url", raw)
		if cloud.HasCode(err, cloud.Invalid) {
			return nil, err
		}
		if err != nil {
			// The feed is refused, but its twin may be one that is served.
			url, _ = cloud.ParseURL(raw)
		}
		targets = append(targets, target{url: url, request: req, err: err})
	}
	for _, t := range targets {
		var err error
		targets, err = c.appendAliases(ctx, targets, cloud.FeedAlias(t.url), t.url, req)
		if err != nil {
			return nil, err
		}
	}
	return targets, nil
}

// appendAliases adds the feeds that an alias reaches. They get the ping, but not what it says about a weblog.
func (c *Checker) appendAliases(ctx context.Context, targets []target, alias cloud.Alias, except string, ping request) ([]target, error) {
	urls, err := c.store.Aliases(ctx, alias, except, cloud.MaxAliases)
	if err != nil {
		return nil, c.runner.StoreError(err)
	}
	req := request{Pinged: ping.Pinged, From: ping.From, Upstream: ping.Upstream}
	for _, url := range urls {
		if c.rules.Serves(url) {
			targets = append(targets, target{url: url, alias: true, request: req})
		}
	}
	return targets, nil
}

func (c *Checker) checkAndReport(ctx context.Context, from cloud.Caller, targets []target) error {
	targets = c.checkAll(ctx, targets)
	for _, t := range targets {
		c.report(ctx, from, t)
	}
	return errorOf(targets)
}

// checkAll returns the distinct targets with their results, once each check has committed or its ping is stored.
func (c *Checker) checkAll(ctx context.Context, targets []target) []target {
	if len(targets) > 1 {
		targets = distinct.By(targets, func(t target) string { return t.url })
	}
	for i := range targets {
		if t := &targets[i]; t.err == nil {
			t.run = c.start(t.url, t.request)
		}
	}
	// A caller that hangs up still wants its ping to count.
	ctx = context.WithoutCancel(ctx)
	patience, cancel := context.WithTimeout(ctx, pingPatience)
	defer cancel()
	var storing sync.WaitGroup
	for i := range targets {
		t := &targets[i]
		if t.run == nil {
			continue
		}
		select {
		case <-t.run.done:
			t.outcome, t.err = t.run.Outcome, t.run.Err
		case <-patience.Done():
			storing.Go(func() { t.outcome, t.err = c.storeOrAwait(ctx, t.run) })
		}
	}
	storing.Wait()
	return targets
}

// storeOrAwait stores the ping of a slow check, or returns the check's result if that has just come.
func (c *Checker) storeOrAwait(ctx context.Context, run *checkRun) (cloud.Outcome, error) {
	stored, err := c.storePing(ctx, run)
	if stored || err != nil {
		return cloud.Deferred, err
	}
	result := run.wait()
	return result.Outcome, result.Err
}

// errorOf returns the one error of a ping that had these targets, as Ping describes it.
func errorOf(targets []target) error {
	var first error
	accepted := false
	for _, t := range targets {
		switch {
		case t.err == nil:
			accepted = true
		case cloud.HasCode(t.err, cloud.Busy):
			return t.err
		case first == nil:
			first = t.err
		}
	}
	if accepted {
		return nil
	}
	return first
}

// report counts and logs what came of a ping.
func (c *Checker) report(ctx context.Context, from cloud.Caller, t target) {
	outcome := cmp.Or(t.outcome, cloud.Refused)
	message := "ping of an alias"
	if !t.alias {
		message = "ping"
		c.counters.AddPing(outcome)
	}
	level := slog.LevelInfo
	attrs := append(make([]slog.Attr, 0, 4),
		slog.String("from", from.Addr.String()), slog.String("feed", cloud.Redact(t.url)), slog.String("outcome", string(outcome)))
	if t.err != nil {
		level = slog.LevelWarn
		attrs = append(attrs, slog.String("why", t.err.Error()))
	}
	c.runner.Log.LogAttrs(ctx, level, message, attrs...)
}
