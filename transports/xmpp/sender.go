package xmpp

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"mellium.im/xmpp/jid"
	"mellium.im/xmpp/stanza"

	"rsscloud/cloud"
)

// window is the bytes that are sent to one subscriber before its server must confirm them.
const window = 128 << 10

var errBroken = cloud.Failf(cloud.CauseBroken, "the connection to the cloud's XMPP server broke before the notification was confirmed")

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

// Verify refuses: an account consents only by subscribing itself.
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
	if n.Feed == nil { // what is no feed has changed
		return c.deliver(ctx, r, c.message(r, n.Topic, element("item", "")))
	}
	var messages []string
	size := 0
	for i, e := range slices.Backward(n.Feed.Entries) {
		room := c.cfg.MaxStanza - envelope - len(open("items", "node", n.Topic, "to", to.String()))
		m := c.message(r, n.Topic, item(n.Feed, e, room))
		if messages, size = append(messages, m), size+len(m); size >= window || i == 0 {
			if err := c.deliver(ctx, r, messages...); err != nil {
				return err
			}
			messages, size = messages[:0], 0
		}
	}
	return nil
}

func blocked(blocks *cloud.Blocklist, callback string) bool {
	return blocks.Covers(strings.Trim(strings.TrimPrefix(cloud.Origin(callback), "xmpp://"), "[]"))
}

// message has no type. Servers drop a headline for an account that is offline, and keep a normal message.
func (c *conn) message(r *receipt, node, item string) string {
	r.messages++
	event := element("event", element("items", item, "node", node), "xmlns", nsPubSub+"#event")
	// The hint (XEP-0334) is for servers that keep no message without a body.
	return element("message", event+element("store", "", "xmlns", "urn:xmpp:hints"),
		"id", r.id+"-"+strconv.Itoa(r.messages), "from", c.cfg.Domain, "to", r.to.String())
}

// A receipt waits for what becomes of one notification. Its stanzas' ids start with its own, which nobody else can guess.
type receipt struct {
	id       string
	to       jid.JID
	messages int
	verdict  chan error
}

func (c *conn) newReceipt(to jid.JID) *receipt {
	r := &receipt{id: rand.Text(), to: to, verdict: make(chan error, 1)}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.receipts[r.id] = r
	return r
}

func (c *conn) dropReceipt(r *receipt) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.receipts, r.id)
}

// deliver sends messages, and behind them a ping to the subscriber's server. Stanzas keep their order (RFC 6120
// section 10.1), so its answer proves that they arrived there, and follows any bounce.
func (c *conn) deliver(ctx context.Context, r *receipt, messages ...string) error {
	if err := c.write(append(messages, c.ping(r.id, r.to.Domainpart()))...); errors.Is(err, errTooLarge) {
		return cloud.Failf(cloud.CauseTooLarge, "the feed's URL and the subscriber's address leave no room in a stanza (--xmpp-max-stanza)")
	} else if err != nil {
		return errBroken
	}
	timer := time.NewTimer(c.cfg.Timeout)
	defer timer.Stop()
	select {
	case err := <-r.verdict:
		return err
	case <-c.closed:
		if len(r.verdict) > 0 {
			return <-r.verdict
		}
		return errBroken
	case <-timer.C:
	case <-ctx.Done():
	}
	return cloud.Failf(cloud.CauseTimeout, "its XMPP server did not confirm the notification in time")
}

// noteAnswer gives a receipt its verdict: the first bounce, or else the answer to its ping.
func (c *conn) noteAnswer(s *incoming) {
	if s.kind != "error" && (s.kind != "result" || s.name != "iq") {
		return
	}
	id, _, _ := strings.Cut(s.id, "-")
	c.mu.Lock()
	r := c.receipts[id]
	c.mu.Unlock()
	if r == nil {
		return
	}
	var verdict error
	switch condition := stanza.Condition(s.Error.condition(stanza.NSError)); {
	case s.kind == "result":
	case s.name == "iq" && (condition == stanza.ServiceUnavailable || condition == stanza.FeatureNotImplemented):
		// A server that knows no ping has answered all the same (XEP-0199 section 4.3).
	case s.name == "message" && isGone(condition):
		verdict = &cloud.Failure{Cause: cloud.CauseRejected, Status: http.StatusGone, Detail: "its XMPP server said that the account is gone"}
	case slices.Contains(usualBounces, condition):
		verdict = cloud.Failf(cloud.CauseRejected, "it bounced with the XMPP error %s", condition)
	default:
		verdict = cloud.Failf(cloud.CauseRejected, "it bounced with an XMPP error")
	}
	select {
	case r.verdict <- verdict:
	default:
	}
}

// usualBounces are the conditions that a feed's public history may quote. Any other name is a stranger's text.
var usualBounces = []stanza.Condition{
	stanza.ServiceUnavailable, stanza.RecipientUnavailable, stanza.RemoteServerNotFound, stanza.RemoteServerTimeout, stanza.ResourceConstraint,
	stanza.Forbidden, stanza.NotAllowed, stanza.NotAcceptable, stanza.PolicyViolation, stanza.InternalServerError,
}

// isGone reports whether a bounce leaves no doubt that its address does not exist (RFC 6120 section 8.3.3).
func isGone(c stanza.Condition) bool {
	return c == stanza.Gone || c == stanza.ItemNotFound || c == stanza.JIDMalformed
}
