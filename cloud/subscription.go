package cloud

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"net/netip"
	"time"

	"rsscloud/discovery/entry"
)

// Protocol is how a subscriber is notified. The numbers are stored.
type Protocol uint8

// The protocols. REST, XMLRPC and SOAP are thin; the others are fat.
const (
	REST   Protocol = 1
	XMLRPC Protocol = 2
	SOAP   Protocol = 3
	WebSub Protocol = 4 // and PuSH 0.4: the publisher's bytes
	PuSH   Protocol = 5 // 0.3: only the new and changed entries
	// The new and changed entries, normalised, in Superfeedr's schema.
	SuperfeedrAtom Protocol = 6
	SuperfeedrJSON Protocol = 7
	XMPP           Protocol = 8 // the same entries, one by one
)

func (p Protocol) String() string {
	return [...]string{"", "http-post", "xml-rpc", "soap", "websub", "push-0.3", "superfeedr-atom", "superfeedr-json", "xmpp"}[p]
}

// Fat reports whether the protocol's notifications carry content.
func (p Protocol) Fat() bool { return p >= WebSub && p <= XMPP }

// AtHub reports whether the protocol's subscriptions are made at the hub.
func (p Protocol) AtHub() bool { return p >= WebSub && p <= SuperfeedrJSON }

// Normalised reports whether the protocol's notifications carry entries in one shape, whatever the feed's format.
func (p Protocol) Normalised() bool { return p >= SuperfeedrAtom && p <= XMPP }

// A Subscription is a feed, a callback and a protocol.
type Subscription struct {
	Topic     string // the feed's URL, exactly as the subscriber spelled it
	Callback  string // an absolute http or https URL, called exactly as it stands; or an Account's
	Protocol  Protocol
	Procedure string // the method that XML-RPC and SOAP notifications call; in Superfeedr's formats, the Dialect's name; in XMPP, the Account's
	Secret    string // the key that signs fat notifications
	Hub       string // the hub's path as the subscriber used it, such as "/websub"; of a branded hub, the whole URL
}

// WithFormat returns a WebSub or PuSH subscription that is sent one of Superfeedr's formats, and keeps its Dialect.
func (s Subscription) WithFormat(format Protocol) Subscription {
	s.Protocol, s.Procedure = format, s.Protocol.String()
	return s
}

// Dialect is WebSub or PuSH: the rules by which a subscription at the hub is verified, renewed and signed.
func (s Subscription) Dialect() Protocol {
	if s.Protocol == PuSH || s.Protocol.Normalised() && s.Procedure == PuSH.String() {
		return PuSH
	}
	return WebSub
}

// MaxKey is the greatest Key; the least is 1.
const MaxKey = 1 << 62

// Key identifies the subscription among those of its feed. It is a hash, so that a fan-out in key order is spread
// evenly over hosts, and a strong one, so that nobody can make a callback that displaces another.
func (s Subscription) Key() int64 {
	sum := s.identity()
	return int64(binary.BigEndian.Uint64(sum[:])>>2) + 1
}

// identity tells spellings apart for rssCloud, whose readers look a feed up by the URL that they are sent. The hub
// must not (WebSub section 5.1.1).
func (s Subscription) identity() [sha256.Size]byte {
	if s.Protocol.AtHub() {
		s.Callback, _ = ParseURL(s.Callback)
	}
	if s.Protocol.Fat() {
		s.Topic, _ = ParseURL(s.Topic)
	}
	return sha256.Sum256([]byte(s.Callback + "\n" + s.Topic))
}

// A Notification is one message to one subscriber.
type Notification struct {
	Subscription
	// Body and ContentType are set for fat protocols. Body is shared, and valid only until Send returns.
	Body        []byte
	Spilled     *Spilled // if set, in place of Body; Feed is then nil unless it is for XMPP
	ContentType string
	// Feed holds the new and changed entries, newest first, for the protocols that are Normalised. It is shared too.
	// For what is no feed it is nil, and Body is the whole; otherwise XMPP has no Body.
	Feed *entry.Feed
	// Background marks a retry, or one of a large fan-out. A small feed's notification should not wait behind it.
	Background bool
}

// Mode is what a subscriber is asked to confirm, or is told.
type Mode string

// The modes, spelled as in hub.mode.
const (
	Subscribe   Mode = "subscribe"
	Unsubscribe Mode = "unsubscribe"
	Denied      Mode = "denied"
)

// An Intent is a request about a subscription, which its callback must confirm.
type Intent struct {
	Subscription
	Mode      Mode
	Challenge string        // to be echoed; if empty, the test is an ordinary notification
	Lease     time.Duration // asked for; by the time it reaches a Sender, granted
	Token     string        // PuSH 0.3's hub.verify_token
	Reason    string        // why, with Denied
}

// A Sender speaks to subscribers in one protocol. Each method makes one attempt and returns nil or a *Failure;
// the core decides what happens next.
type Sender interface {
	// Verify tests the callback's consent. With Denied it only tells.
	Verify(ctx context.Context, in Intent) error
	// Send delivers a notification. A Failure with Status 410 ends the subscription.
	Send(ctx context.Context, n Notification) error
}

// A Caller is where a call came from.
type Caller struct {
	Addr      netip.Addr // unmapped; behind trusted proxies, the address that they report
	Unlimited bool       // exempt from the limits for each address
	Proxied   bool       // sent forwarding headers, but is not a trusted proxy
}

// Network is the unit that limits count by: an IPv4 address, or the /64 that one IPv6 customer gets.
func (c Caller) Network() netip.Prefix {
	network, _ := c.Addr.Prefix(min(c.Addr.BitLen(), 64))
	return network
}
