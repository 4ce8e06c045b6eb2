package cloud

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"net/netip"
	"time"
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
)

func (p Protocol) String() string {
	return [...]string{"", "http-post", "xml-rpc", "soap", "websub", "push-0.3"}[p]
}

// Fat reports whether the protocol's notifications carry content.
func (p Protocol) Fat() bool { return p >= WebSub }

// A Subscription is a feed, a callback and a protocol.
type Subscription struct {
	Topic     string // the feed's URL, exactly as the subscriber spelled it
	Callback  string // an absolute http or https URL, called exactly as it stands
	Protocol  Protocol
	Procedure string // the method that XML-RPC and SOAP notifications call
	Secret    string // the key that signs fat notifications
	Hub       string // the hub's path as the subscriber used it, such as "/websub"
}

// Key identifies the subscription among those of its feed. It is a hash, so that a fan-out in key order is spread
// evenly over hosts, and a strong one, so that nobody can make a callback that displaces another.
func (s Subscription) Key() int64 {
	sum := s.identity()
	return int64(binary.BigEndian.Uint64(sum[:])>>2) + 1
}

// identity tells spellings apart for rssCloud, whose readers look a feed up by the URL that they are sent. The hub
// must not (WebSub section 5.1.1).
func (s Subscription) identity() [sha256.Size]byte {
	if s.Protocol.Fat() {
		s.Callback, _ = ParseURL(s.Callback)
		s.Topic, _ = ParseURL(s.Topic)
	}
	return sha256.Sum256([]byte(s.Callback + "\n" + s.Topic))
}

// A Notification is one message to one subscriber.
type Notification struct {
	Subscription
	// Body and ContentType are set for fat protocols. Body is shared, and valid only until Send returns.
	Body        []byte
	ContentType string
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
