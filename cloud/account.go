package cloud

import "time"

// An Account is an XMPP subscriber. Its server vouches for it, so it needs no test of consent.
//
// Its names have the shape of URLs, so that the core finds a host in them and keeps the rest secret, as for any callback.
type Account struct {
	Name     string // such as xmpp://ann@chat.example
	Callback string // the Name, and perhaps a path for one of its devices
}

// Subscription returns the account's subscription to a feed.
func (a Account) Subscription(topic string) Subscription {
	return Subscription{Topic: topic, Callback: a.Callback, Protocol: XMPP, Procedure: a.Name}
}

// An AccountSubscription is one of an account's subscriptions.
type AccountSubscription struct {
	ID              SubscriptionID
	Topic, Callback string
}

// An AccountRenewal extends the subscriptions of all accounts that expire before a time. Its other times mean the same
// as in a Grant.
type AccountRenewal struct{ Before, Expires, BodyUntil, EntriesUntil time.Time }
