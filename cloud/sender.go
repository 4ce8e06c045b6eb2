package cloud

import (
	"context"
	"io"
	"time"

	"rsscloud/discovery/entry"
)

// A Sender speaks to subscribers in one protocol. Each method makes one attempt and returns nil or a *Failure. The
// core decides what happens next.
type Sender interface {
	// Verify tests the callback's consent. With the mode Denied it only informs the callback.
	Verify(ctx context.Context, in Intent) error
	// Send delivers a notification. A Failure with Status 410 ends the subscription.
	Send(ctx context.Context, n Notification) error
}

// A ConnectedSender sends over one long-lived connection.
type ConnectedSender interface {
	Sender
	Online() bool
	// StandsBy reports whether it is offline only because another node has the one connection that there can be.
	StandsBy() bool
}

// ErrOffline is what a ConnectedSender returns while it is not online. The notification stays due, for this node once
// it is online, or for another.
var ErrOffline = Failf(CauseOffline, "the cloud, or this node of it, had no connection to its XMPP server")

// A Notification is one message to one subscriber.
type Notification struct {
	Subscription
	Version int64     // of the feed, which the subscriber has once this is delivered
	Changed time.Time // when the feed changed
	// Body and ContentType are set for fat protocols. Body is shared, and valid only until Send returns.
	Body        []byte
	Spilled     SpilledBody // if set, it replaces Body, and Feed is nil unless the protocol is XMPP
	ContentType string
	// Feed holds the new and changed entries, newest first, for the protocols that are Normalised. It is shared too.
	// If the topic is not a feed, Feed is nil. XMPP has no Body.
	Feed *entry.Feed
	// Background marks a retry, or one of a large fan-out. A small feed's notification should not wait behind it.
	Background bool
}

// A SpilledBody is a body that was moved to disk to save memory. Several goroutines may read it at once, for as long as
// they could have used its bytes in memory.
type SpilledBody interface {
	Len() int
	// Reader reads the body from its start.
	Reader() io.Reader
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
	Challenge string        // the callback must echo it; if it is empty, the test is an ordinary notification
	Lease     time.Duration // what was asked for; by the time it reaches a Sender, what is granted
	Token     string        // PuSH 0.3's hub.verify_token
	Reason    string        // why the request was Denied
}

// Render writes a feed in one of Superfeedr's formats.
func Render(format Protocol, f *entry.Feed, status entry.Status) (body []byte, contentType string) {
	if format == SuperfeedrJSON {
		return entry.AppendSuperfeedrJSON(nil, f, status), "application/json; charset=utf-8"
	}
	return entry.AppendSuperfeedrAtom(nil, f, status), AtomType
}

// AtomType is the Content-Type of the Atom that the cloud writes.
const AtomType = "application/atom+xml; charset=utf-8"
