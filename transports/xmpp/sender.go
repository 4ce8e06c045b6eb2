package xmpp

import (
	"context"
	"net/http"
	"slices"
	"strconv"

	"rsscloud/cloud"
)

// window is the number of bytes that are sent to one subscriber before its server must confirm them.
const window = 128 << 10

// A Sender notifies accounts through a Component. Its failures are public, so they name no address.
type Sender struct {
	component *Component
	blocks    *cloud.Blocklist
}

var _ cloud.ConnectedSender = (*Sender)(nil)

// NewSender returns the Sender of a Component.
func NewSender(c *Component, blocks *cloud.Blocklist) *Sender {
	return &Sender{component: c, blocks: blocks}
}

// Online reports whether the server has accepted the Component.
func (s *Sender) Online() bool { return s.component.conn.Load() != nil }

// StandsBy reports whether the server last refused the Component for having another connection of its domain.
func (s *Sender) StandsBy() bool { return s.component.standsBy.Load() }

// Verify always fails, because an account consents only by subscribing itself.
func (s *Sender) Verify(context.Context, cloud.Intent) error {
	return cloud.Failf(cloud.CauseRejected, "an XMPP address can only subscribe itself")
}

// Send sends a message for each entry, oldest first, and returns once the subscriber's server has taken them all.
func (s *Sender) Send(ctx context.Context, n cloud.Notification) error {
	to, err := addressOf(n.Callback)
	if err != nil {
		return &cloud.Failure{Cause: cloud.CauseRejected, Status: http.StatusGone, Detail: "its address is not valid"}
	}
	if blocked(s.blocks, n.Callback) {
		return cloud.Failf(cloud.CauseBlocked, "the cloud's operator has blocked its domain")
	}
	c := s.component.conn.Load()
	if c == nil {
		return cloud.ErrOffline
	}
	r := c.newReceipt(to)
	defer c.dropReceipt(r)
	if n.Feed == nil {
		// The topic is not a feed and has no entries, so an empty item says that it has changed.
		return c.deliver(ctx, r, c.message(r, n.Topic, element("item", "")))
	}
	room := c.cfg.MaxStanza - envelope - len(startTag("items", "node", n.Topic, "to", to.String()))
	var batch []string
	batchBytes := 0
	for i, e := range slices.Backward(n.Feed.Entries) {
		message := c.message(r, n.Topic, item(n.Feed, e, room))
		batch = append(batch, message)
		batchBytes += len(message)
		isLast := i == 0
		if batchBytes < window && !isLast {
			continue
		}
		if err := c.deliver(ctx, r, batch...); err != nil {
			return err
		}
		batch = batch[:0]
		batchBytes = 0
	}
	return nil
}

// message returns the <message> that announces an item. It has no type, which makes it a normal message: servers keep
// those for an account that is offline, but drop a headline.
func (c *conn) message(r *receipt, node, item string) string {
	r.messages++
	event := element("event", element("items", item, "node", node), "xmlns", nsPubSub+"#event")
	// The hint (XEP-0334) is for servers that would otherwise not keep a message without a body.
	hint := element("store", "", "xmlns", "urn:xmpp:hints")
	id := r.id + "-" + strconv.Itoa(r.messages)
	return element("message", event+hint, "id", id, "from", c.cfg.Domain, "to", r.to.String())
}
