package cloud

import "time"

// InboxCallback is the start of every test inbox's callback. It is never called over the network, so no address guard,
// firewall or NAT stands between the cloud and its own inbox. The name can't resolve (RFC 6761), so nobody else can
// get consent for it.
const InboxCallback = "http://inbox.invalid/"

// An Inbox is a real subscription whose notifications the cloud keeps for its owner to look at.
type Inbox struct {
	ID string // unguessable
	Subscription
	Expires  time.Time
	Messages []Message // newest first
}

// A Message is a notification that an Inbox was sent.
type Message struct {
	At      time.Time
	Version int64
	Delay   time.Duration // since the change was found
	// For a fat protocol, the content's type, its size and its start.
	ContentType string
	Size        int
	Excerpt     string
}
