package cloud

import (
	"context"
	"time"
)

const (
	// grace is how long what is owed to an expired subscription waits for a late renewal.
	grace = 24 * time.Hour
	// Entries are kept for the longest lease, so that no live subscriber can be too far behind.
	entriesRetention = maxHubLease
	sweepInterval    = 5 * time.Minute
)

// Sweep deletes what is past its retention. A running cloud does this by itself.
func (c *Cloud) Sweep(ctx context.Context) error { return c.sweep(ctx, true, time.Time{}) }

func (c *Cloud) sweep(ctx context.Context, byAge bool, unless time.Time) error {
	latest, now := time.Unix(c.latest.Load(), 0), c.Now()
	r := Retention{Now: now, Unless: unless, Accounts: c.accountRenewal(now), LongestWait: maxCacheWait + time.Hour, MaxBytes: c.cfg.MaxData}
	if latest.Sub(now) > clockSlack {
		r.LongestWait = 0 // the clock has gone back, so any retry or look may be dated too late
	}
	if byAge {
		r.Subscriptions, r.History = now.Add(-min(grace, c.cfg.Retention)), now.Add(-c.cfg.Retention)
		r.Contents, r.Entries = now, now.Add(-entriesRetention)
		r.Firehose, r.Lists = now.Add(-min(FirehoseEntriesLife, c.cfg.Retention)), now.Add(-ListLife)
	}
	if err := c.renewFollowed(ctx); err != nil {
		r.Contents, r.Lists = time.Time{}, time.Time{} // the rest may make the room that renewing lacked
		c.log.Error("store failed", "err", err)
	}
	full, err := c.store.Sweep(ctx, r)
	c.tail.forget()
	if err != nil {
		return err
	}
	c.latest.CompareAndSwap(latest.Unix(), now.Unix())
	if c.full.Swap(full) != full && full {
		c.log.Warn("the database is at its limit (--max-data): new feeds are refused", "bytes", c.cfg.MaxData)
	}
	return nil
}

// newSweeper sweeps at a steady pace in real time, first soon after the start.
func (c *Cloud) newSweeper() func(context.Context) (time.Time, error) {
	start, interval := time.Now(), min(sweepInterval, c.cfg.Retention/4)
	next := start.Add(min(interval, time.Minute))
	return func(ctx context.Context) (time.Time, error) {
		if time.Now().Before(next) {
			return time.Time{}, nil
		}
		defer func() { next = time.Now().Add(interval) }()
		return time.Time{}, c.sweep(ctx, time.Since(start) >= min(clockSettling, c.cfg.Retention), c.Now().Add(-interval))
	}
}
