package cloud

import (
	"context"
	"log/slog"
	"net/netip"
	"time"
)

// An Operator is who makes a change that needs a token.
type Operator struct {
	Token
	Addr netip.Addr
}

// An AdminStore serves the operator. None of its reads has an index of its own, which every write would pay for.
type AdminStore interface {
	TokenStore

	// Blocks returns all blocks, newest first.
	Blocks(ctx context.Context) ([]Block, error)
	// PutBlock adds a block, or replaces the one with its target.
	PutBlock(ctx context.Context, b Block) error
	DropBlock(ctx context.Context, target string) error

	// ScanFeeds returns up to limit matches among a few milliseconds' worth of the feeds from an id on, and the id
	// that follows those: zero if none does.
	ScanFeeds(ctx context.Context, f FeedFilter, from int64, limit int) (found []FeedEntry, next int64, err error)
	// ScanSubscriptions is ScanFeeds for subscriptions.
	ScanSubscriptions(ctx context.Context, f SubscriptionFilter, from SubscriptionID, limit int) (found []SubscriptionEntry, next SubscriptionID, err error)
	// TopNetworks returns the networks that have made the most feeds wanted.
	TopNetworks(ctx context.Context, limit int) ([]Weight, error)
	Totals(ctx context.Context) (Totals, error)

	// Withhold keeps a feed out of every public list, whatever pages link to it; or ends that.
	Withhold(ctx context.Context, feedID int64, withheld bool) error
	// MakeDue brings forward the next attempt at a notification that is owed.
	MakeDue(ctx context.Context, id SubscriptionID, now time.Time) error
	// Probe commits a write that means nothing.
	Probe(ctx context.Context) error
}

// RetryNow makes the next attempt at a subscription's owed notification at once, though its host is thought to be down.
func (c *Cloud) RetryNow(ctx context.Context, by Operator, id SubscriptionID) error {
	s, err := c.subscriptionEntry(ctx, id)
	switch {
	case err != nil:
		return err
	case !s.Owed:
		return Errorf(Invalid, "that subscription is owed nothing")
	case !s.Expires.After(c.Now()):
		return Errorf(Invalid, "that subscription's lease has run out; it gets what it is owed if it is renewed")
	}
	c.dispatcher.probeNow(Origin(s.Callback))
	if err := c.store.MakeDue(ctx, id, c.Now()); err != nil {
		return c.storeFailed(err)
	}
	c.retries.wake()
	c.audit(ctx, by, "retry", s.loggable())
	return nil
}

// probeNow has the next call to a host be made, and not given the verdict of the last.
func (d *dispatcher) probeNow(origin string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if l := d.lanes[origin]; l != nil {
		l.probeAt = time.Time{}
	}
}

// Remove ends a subscription. Its callback may subscribe again, unless it is blocked.
func (c *Cloud) Remove(ctx context.Context, by Operator, id SubscriptionID) error {
	s, err := c.subscriptionEntry(ctx, id)
	if err != nil {
		return err
	}
	if err := c.store.Unsubscribe(ctx, s.FeedURL, id.Key, Answer{}); err != nil {
		return c.storeFailed(err)
	}
	c.audit(ctx, by, "remove", s.loggable())
	return nil
}

func (c *Cloud) subscriptionEntry(ctx context.Context, id SubscriptionID) (SubscriptionEntry, error) {
	found, _, err := c.store.ScanSubscriptions(ctx, SubscriptionFilter{FeedID: id.FeedID}, id, 1)
	if err != nil {
		return SubscriptionEntry{}, c.storeFailed(err)
	}
	if len(found) == 0 || found[0].ID != id {
		return SubscriptionEntry{}, Errorf(NotFound, "there is no such subscription; it may have ended")
	}
	return found[0], nil
}

func (s SubscriptionEntry) loggable() string {
	return Origin(s.Callback) + " on " + loggable(s.FeedURL)
}

// Unlist takes a feed, with its past changes, out of the firehose and every public list until Relist. That holds
// under Config.ListAll too. Those who name the feed are still told of its changes.
func (c *Cloud) Unlist(ctx context.Context, by Operator, url string) error {
	return c.withhold(ctx, by, "unlist", url, true)
}

// Relist undoes Unlist: the usual rules decide again whether the feed is listed.
func (c *Cloud) Relist(ctx context.Context, by Operator, url string) error {
	return c.withhold(ctx, by, "relist", url, false)
}

func (c *Cloud) withhold(ctx context.Context, by Operator, action, url string, withheld bool) error {
	f, err := c.knownFeed(ctx, url)
	if err != nil {
		return err
	}
	if err := c.store.Withhold(ctx, f.ID, withheld); err != nil {
		return c.storeFailed(err)
	}
	c.tail.forget()
	c.audit(ctx, by, action, loggable(f.URL))
	return nil
}

func (c *Cloud) audit(ctx context.Context, by Operator, action, target string) {
	c.log.LogAttrs(ctx, slog.LevelInfo, "admin",
		slog.String("action", action), slog.String("target", target), slog.String("by", by.Name), slog.String("from", by.Addr.String()))
}
