package subscribe

import (
	"context"
	"log/slog"
	"time"

	"rsscloud/cloud"
)

const (
	// MaxAccountSubscriptions is how many subscriptions one account may have, at all its addresses together.
	MaxAccountSubscriptions = 10_000
	// XMPP has no renewals, so sweeps renew a lease that is half over, for as long as XMPP is set up. That gives these
	// subscriptions, and the content that is stored for them, a retention like any other's.
	accountLease = 2 * cloud.MaxHubLease
)

// ErrAccountFull is the refusal of a subscription past MaxAccountSubscriptions.
var ErrAccountFull = cloud.Errorf(cloud.Limited, "this account has %d subscriptions, which is the limit", MaxAccountSubscriptions)

// AccountStore is what Accounts need of the store.
type AccountStore interface {
	CountOfAccount(ctx context.Context, name string) (int, error)
	// SubscriptionsOfAccount returns those after an id, in order. Unless feedID is zero, it returns only those to one feed.
	SubscriptionsOfAccount(ctx context.Context, name string, feedID int64, after cloud.SubscriptionID, limit int) ([]cloud.AccountSubscription, error)
	// DropAccount removes the subscriptions of the account's callback; or all of them, if the callback is its name.
	DropAccount(ctx context.Context, a cloud.Account) (int, error)
	// MakeAccountsDue brings forward the next attempts at all notifications that are owed to accounts.
	MakeAccountsDue(ctx context.Context, now time.Time) error
}

// Accounts keeps the subscriptions of XMPP accounts.
type Accounts struct {
	service *Service
	store   AccountStore
}

// NewAccounts returns the Accounts of a Service.
func NewAccounts(service *Service, store AccountStore) *Accounts { return &Accounts{service, store} }

// Renewal returns how a sweep extends the accounts' leases. It is zero unless XMPP is set up.
func (a *Accounts) Renewal(now time.Time) (r cloud.AccountRenewal) {
	if a.service.senders.Has(cloud.XMPP) {
		r.Before = now.Add(accountLease / 2)
		r.Expires = now.Add(accountLease)
		r.BodyUntil, r.EntriesUntil = cloud.XMPP.ContentNeededUntil(r.Expires)
	}
	return r
}

// Subscribe subscribes an account to a feed that can be read, until it unsubscribes or is gone. The calls for one account
// must come one at a time.
func (a *Accounts) Subscribe(ctx context.Context, account cloud.Account, topic string) error {
	err := a.subscribe(ctx, account, topic)
	a.log(ctx, cloud.Subscribe, account, topic, err)
	return err
}

func (a *Accounts) subscribe(ctx context.Context, account cloud.Account, topic string) error {
	s, sub := a.service, account.Subscription(topic)
	count, err := a.store.CountOfAccount(ctx, account.Name)
	if err != nil {
		return s.runner.StoreError(err)
	}
	if count >= MaxAccountSubscriptions && s.hasEnded(sub) {
		return ErrAccountFull
	}
	pending := s.prepareAndRead(ctx, "node", sub, baselinePatience)
	// A domain can make up any number of accounts, so the domain is what counts as the caller.
	terms := cloud.Grant{Expires: s.runner.Now().Add(accountLease), Caller: cloud.Origin(account.Name), MaxFeeds: s.rules.MaxFeeds(cloud.Caller{})}
	if err := s.grant(ctx, terms, pending); err != nil {
		return err
	}
	switch p := pending[0]; {
	case !cloud.HasCode(p.err, cloud.Limited) || s.rules.StoreFull():
		return p.err
	case s.rules.IsTrack(p.FeedURL):
		limit := min(terms.MaxFeeds, cloud.MaxQueriesPerCaller)
		return cloud.Errorf(cloud.Limited, "this domain already tracks %d queries that nobody else did, which is the limit", limit)
	}
	return cloud.Errorf(cloud.Limited, "this domain already follows %d feeds that nobody else did, which is the limit", terms.MaxFeeds)
}

// Unsubscribe ends a subscription. It is NotFound if there is none.
func (a *Accounts) Unsubscribe(ctx context.Context, account cloud.Account, topic string) error {
	err := a.unsubscribe(ctx, account.Subscription(topic))
	a.log(ctx, cloud.Unsubscribe, account, topic, err)
	return err
}

func (a *Accounts) unsubscribe(ctx context.Context, sub cloud.Subscription) error {
	if _, err := cloud.ParseURL(sub.Topic); err != nil {
		return cloud.Errorf(cloud.Invalid, "node %v", err)
	}
	if a.service.hasEnded(sub) {
		return cloud.Errorf(cloud.NotFound, "there is no such subscription")
	}
	return a.service.Cancel(ctx, sub)
}

// Subscriptions returns up to limit of an account's subscriptions after an id. Unless topic is empty, it returns only
// those to that feed.
func (a *Accounts) Subscriptions(ctx context.Context, account cloud.Account, topic string, after cloud.SubscriptionID, limit int) ([]cloud.AccountSubscription, error) {
	var feedID int64
	if topic != "" {
		f, err := a.service.rules.KnownFeed(ctx, topic)
		if err != nil {
			return nil, err
		}
		feedID = f.ID
	}
	subs, err := a.store.SubscriptionsOfAccount(ctx, account.Name, feedID, after, limit)
	return subs, a.service.runner.StoreError(err)
}

// End ends the subscriptions of an address that its server says is gone.
func (a *Accounts) End(ctx context.Context, account cloud.Account) {
	runner := a.service.runner
	ended, err := a.store.DropAccount(ctx, account)
	runner.LogStoreError(err) // the account's next notification will bounce too, which leads here again
	if err == nil && ended > 0 {
		runner.Log.Info("account is gone", "callback", cloud.Origin(account.Name), "subscriptions", ended)
	}
}

// Reachable makes the notifications that accounts are owed due, now that their Sender is online again.
func (a *Accounts) Reachable(ctx context.Context) {
	runner := a.service.runner
	runner.LogStoreError(a.store.MakeAccountsDue(ctx, runner.Now())) // after a fault they are still retried in their turn
	a.service.deliveries.RetriesDue()
}

func (a *Accounts) log(ctx context.Context, mode cloud.Mode, account cloud.Account, topic string, refusal error) {
	a.service.log(ctx, string(mode), refusal, []slog.Attr{
		slog.String("feed", cloud.Redact(topic)), slog.String("callback", cloud.Origin(account.Name)), slog.String("protocol", cloud.XMPP.String()),
	})
}
