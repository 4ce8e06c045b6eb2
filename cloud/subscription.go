package cloud

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// A Subscription is a feed, a callback and a protocol.
type Subscription struct {
	Topic    string // the feed's URL, exactly as the subscriber spelled it
	Callback string // an absolute http or https URL, which is called exactly as it stands; or an Account's callback
	Protocol Protocol
	// Procedure is the method that XML-RPC and SOAP notifications call. Two other kinds of subscription have no method,
	// and keep a value of their own in its column: see WithFormat and Account.Subscription.
	Procedure string
	Secret    string // the key that signs fat notifications
	Hub       string // the hub's path as the subscriber used it, such as "/websub"; for a branded hub, the whole URL
	OnlyNew   bool   // an entry reader that is sent no edits
}

// WithFormat turns a WebSub or PuSH subscription into one that is sent one of Superfeedr's formats. It keeps its Dialect.
func (s Subscription) WithFormat(format Protocol) Subscription {
	s.Procedure = s.Protocol.String()
	s.Protocol = format
	return s
}

// Dialect returns WebSub or PuSH: the rules by which a subscription at the hub is verified, renewed and signed.
func (s Subscription) Dialect() Protocol {
	if s.Protocol == PuSH || s.Protocol.Normalised() && s.Procedure == PuSH.String() {
		return PuSH
	}
	return WebSub
}

// MaxKey is the greatest Key. The least is 1.
const MaxKey = 1 << 62

// Key identifies the subscription among those of its feed. It is a hash, so that a fan-out in the order of the keys is
// spread evenly over hosts. The hash is a strong one, so that nobody can make a callback that replaces another.
func (s Subscription) Key() int64 {
	sum := s.identity()
	return int64(binary.BigEndian.Uint64(sum[:])>>2) + 1
}

// RequestPrefix returns the start of the keys of the subscription's TaskVerify tasks.
func (s Subscription) RequestPrefix() string {
	sum := s.identity()
	return hex.EncodeToString(sum[:16])
}

// identity tells different spellings of a URL apart for rssCloud, whose readers look a feed up by the URL that they
// are sent. The hub must treat them as the same (WebSub section 5.1.1).
func (s Subscription) identity() [sha256.Size]byte {
	if s.Protocol.AtHub() {
		s.Callback, _ = ParseURL(s.Callback)
	}
	if s.Protocol.Fat() {
		s.Topic, _ = ParseURL(s.Topic)
	}
	return sha256.Sum256([]byte(s.Callback + "\n" + s.Topic))
}

// A SubscriptionID names a subscription, or a position in the list of all subscriptions.
type SubscriptionID struct{ FeedID, Key int64 }

func (id SubscriptionID) String() string { return fmt.Sprint(id.FeedID, "-", id.Key) }

// WithinFeed moves a position forward to the start of a feed's subscriptions, unless it is there already.
func (id SubscriptionID) WithinFeed(feedID int64) SubscriptionID {
	if id.FeedID < feedID {
		return SubscriptionID{FeedID: feedID}
	}
	return id
}

// ParseSubscriptionID reads what String writes. The error is a clause that follows a name.
func ParseSubscriptionID(s string) (SubscriptionID, error) {
	feedText, keyText, _ := strings.Cut(s, "-")
	feedID, feedErr := strconv.ParseInt(feedText, 10, 64)
	key, keyErr := strconv.ParseInt(keyText, 10, 64)
	if feedErr != nil || keyErr != nil {
		return SubscriptionID{}, errors.New("must be one that a search gave, such as 12-3456")
	}
	return SubscriptionID{feedID, key}, nil
}

// A Grant is the subscriptions that one consent allows.
type Grant struct {
	Leases       []Lease
	Now, Expires time.Time
	// For fat subscriptions, the feed's fields of these names are raised to at least these times.
	BodyUntil, EntriesUntil time.Time
	Caller                  string        // the network that is charged for the feeds which this makes wanted
	MaxFeeds                int           // the limit for that network; zero is no limit
	Poll                    time.Duration // the shortest time between polls, for FirstPoll
	Answer
}

// A Lease is one subscription of a Grant.
type Lease struct {
	Subscription
	FeedURL string
	Alias   Alias // lets pings for the feed's twins reach it, even before it has been read
	Noted   int64 // the feed's version before the consent test
}

// An Answer ties a change of subscription to the hub request that caused it. The requests for one subscription are
// TaskVerify tasks whose keys rise. Answering one drops it and all earlier ones.
type Answer struct {
	FirstKey, Key string
	// Stored says that the request was put in the store. If it is no longer there, a later request has replaced it, and
	// nothing changes.
	Stored bool
	Put    *Task // if set, it takes the request's place
}
