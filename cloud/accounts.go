package cloud

import (
	"context"
	"log/slog"
	"time"
)

const (
	// MaxAccountSubscriptions is how many subscriptions one account may have, at all its addresses together.
	MaxAccountSubscriptions = 10_000
	// XMPP has no renewals, so sweeps renew an accountLease that is half over, for as long as XMPP is set up. That gives
	// these subscriptions, and the content that is stored for them, a retention like any other's.
	accountLease = 2 * maxHubLease
	// accountTries makes about a month of failures in a row, after which an account is taken to be gone. Servers answer
	// for one that was deleted as for one that is offline and has no mailbox (RFC 6121 section 8.5).
	accountTries = 830
)

// An Account is an XMPP subscriber. Its server vouches for it, so it needs no test of consent.
//
// Its names have the shape of URLs, so that the core finds a host in them and keeps the rest secret, as for any callback.
type Account struct {
	Name     string // such as xmpp://ann@chat.example
	Callback string // the Name, and perhaps a path for one of its devices
}

func (a Account) subscription(topic string) Subscription {
	return Subscription{Topic: topic, Callback: a.Callback, Protocol: XMPP, Procedure: a.Name}
}

// An AccountSubscription is one of an account's subscriptions.
type AccountSubscription struct {
	ID              SubscriptionID
	Topic, Callback string
}

// An AccountStore finds subscriptions by their Account's name.
type AccountStore interface {
	CountOfAccount(ctx context.Context, name string) (int, error)
	// SubscriptionsOfAccount returns those after an id, in order; of one feed only, unless feedID is zero.
	SubscriptionsOfAccount(ctx context.Context, name string, feedID int64, after SubscriptionID, limit int) ([]AccountSubscription, error)
	// DropAccount removes the subscriptions of the account's callback; or, if that is its name, all of them.
	DropAccount(ctx context.Context, a Account) (int, error)
	// MakeAccountsDue brings forward the next attempts at all that is owed to accounts.
	MakeAccountsDue(ctx context.Context, now time.Time) error
}

// An AccountRenewal extends the subscriptions of all accounts that expire before a time. Its other times are a Grant's.
type AccountRenewal struct{ Before, Expires, BodyUntil, EntriesUntil time.Time }

// accountRenewal is zero unless XMPP is set up.
func (c *Cloud) accountRenewal(now time.Time) (r AccountRenewal) {
	if c.SetUp(XMPP) {
		r.Before, r.Expires = now.Add(accountLease/2), now.Add(accountLease)
		r.BodyUntil, r.EntriesUntil = contentNeeded(XMPP, r.Expires)
	}
	return r
}

// ErrAccountFull is the refusal of a subscription past MaxAccountSubscriptions.
var ErrAccountFull = Errorf(Limited, "this account has %d subscriptions, which is the limit", MaxAccountSubscriptions)

// SubscribeAccount subscribes an account to a feed that can be read, until it unsubscribes or is gone. The calls for
// one account must come one at a time.
func (c *Cloud) SubscribeAccount(ctx context.Context, a Account, topic string) error {
	err := c.subscribeAccount(ctx, a, topic)
	c.logAccount(ctx, Subscribe, a, topic, err)
	return err
}

func (c *Cloud) subscribeAccount(ctx context.Context, a Account, topic string) error {
	s := a.subscription(topic)
	count, err := c.store.CountOfAccount(ctx, a.Name)
	if err != nil {
		return c.storeFailed(err)
	}
	if count >= MaxAccountSubscriptions && c.hasEnded(s) {
		return ErrAccountFull
	}
	wishes := []wish{c.wishFor(ctx, "node", s)}
	c.awaitBaselines(ctx, wishes, time.Now().Add(testAfter))
	// A domain can make up any number of accounts, so it is what counts as a caller.
	g := Grant{Expires: c.Now().Add(accountLease), Caller: Origin(a.Name), MaxFeeds: c.cfg.MaxFeedsPerCaller}
	if err := c.grantAs(ctx, g, wishes); err != nil || wishes[0].err == nil {
		return err
	}
	switch {
	case AsError(wishes[0].err).Code != Limited || c.full.Load():
		return wishes[0].err
	case c.isTrack(wishes[0].FeedURL):
		return Errorf(Limited, "this domain already tracks %d queries that nobody else did, which is the limit", min(g.MaxFeeds, MaxQueriesPerCaller))
	}
	return Errorf(Limited, "this domain already follows %d feeds that nobody else did, which is the limit", g.MaxFeeds)
}

// UnsubscribeAccount ends a subscription. It is NotFound if there is none.
func (c *Cloud) UnsubscribeAccount(ctx context.Context, a Account, topic string) (err error) {
	s := a.subscription(topic)
	if _, invalid := ParseURL(topic); invalid != nil {
		err = Errorf(Invalid, "node %v", invalid)
	} else if c.hasEnded(s) {
		err = Errorf(NotFound, "there is no such subscription")
	} else {
		err = c.unsubscribe(ctx, s, Answer{})
	}
	c.logAccount(ctx, Unsubscribe, a, topic, err)
	return err
}

// AccountSubscriptions returns up to limit of an account's subscriptions after an id; to one feed, unless topic is empty.
func (c *Cloud) AccountSubscriptions(ctx context.Context, a Account, topic string, after SubscriptionID, limit int) ([]AccountSubscription, error) {
	var f Feed
	if topic != "" {
		var err error
		if f, err = c.knownFeed(ctx, topic); err != nil {
			return nil, err
		}
	}
	subs, err := c.store.SubscriptionsOfAccount(ctx, a.Name, f.ID, after, limit)
	return subs, c.orStoreFailed(err)
}

// EndAccount ends the subscriptions of an address that its server says is gone.
func (c *Cloud) EndAccount(ctx context.Context, a Account) {
	if ended, err := c.store.DropAccount(ctx, a); err != nil {
		c.log.Error("store failed", "err", err) // its next notification bounces too
	} else if ended > 0 {
		c.log.Info("account is gone", "callback", Origin(a.Name), "subscriptions", ended)
	}
}

// AccountsReachable makes what accounts are owed due, now that their Sender is online again.
func (c *Cloud) AccountsReachable(ctx context.Context) {
	if err := c.store.MakeAccountsDue(ctx, c.Now()); err != nil {
		c.log.Error("store failed", "err", err) // they are still retried in their turn
	}
	c.retries.wake()
}

// limitAccountTries ends a subscription that has long failed, which its lease never would.
func (d *delivery) limitAccountTries(result *Result, f *Failure) {
	if d.Protocol != XMPP || f.Cause != CauseRejected && f.Cause != CauseTimeout {
		return
	}
	result.Earliest = result.Due // or a busy feed would use up the tries in a night
	if result.Attempts >= accountTries {
		result.Gone = d.Expires
	}
}

func (c *Cloud) logAccount(ctx context.Context, mode Mode, a Account, topic string, refusal error) {
	log := c.log.With("feed", loggable(topic), "callback", Origin(a.Name), "protocol", XMPP.String())
	if refusal != nil {
		log.Log(ctx, slog.LevelWarn, string(mode)+" refused", "why", refusal.Error())
		return
	}
	log.Log(ctx, slog.LevelInfo, string(mode))
}
