package cloud

// CauseOffline is the failure of a node that can't send in a protocol just now. It is no attempt: the notification stays
// due, for this node once it can, or for another.
const CauseOffline Cause = "offline"

// ErrOffline is what a ConnectedSender returns while it is not online.
var ErrOffline = Failf(CauseOffline, "the cloud, or this node of it, had no connection to its XMPP server")

// errHandedOver ends a notification that is for the node with the connection to send. It is counted and recorded there.
var errHandedOver = Failf(CauseOffline, "another node has the connection")

// A ConnectedSender sends over one standing connection.
type ConnectedSender interface {
	Sender
	Online() bool
	// StandsBy reports whether it is offline only because another has the one connection that there can be.
	StandsBy() bool
}

// SetUp reports whether the cloud has a Sender for a protocol.
func (c *Cloud) SetUp(p Protocol) bool { return c.cfg.Senders[p] != nil }

// CanSend reports whether this node can send in a protocol just now. Subscriptions may be stored in one that is no
// longer set up.
func (c *Cloud) CanSend(p Protocol) bool {
	if s, ok := c.cfg.Senders[p].(ConnectedSender); ok {
		return s.Online()
	}
	return c.SetUp(p)
}

// whyOffline is the error of a notification in a protocol that this node can't send.
func (c *Cloud) whyOffline(p Protocol) error {
	if s, ok := c.cfg.Senders[p].(ConnectedSender); ok && s.StandsBy() && c.node != "" {
		return errHandedOver
	}
	return ErrOffline
}

// offline returns the protocols whose notifications this node must leave owed.
func (c *Cloud) offline() (some []Protocol) {
	for _, p := range protocols {
		if !c.CanSend(p) {
			some = append(some, p)
		}
	}
	return some
}
