package xmpp

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"mellium.im/xmpp/jid"
	"mellium.im/xmpp/stanza"

	"rsscloud/cloud"
)

var errBroken = cloud.Failf(cloud.CauseBroken, "the connection to the cloud's XMPP server broke before the notification was confirmed")

// A receipt collects the outcome of one notification. The ids of the notification's stanzas start with the receipt's
// id, which nobody else can guess.
type receipt struct {
	id       string
	to       jid.JID
	messages int // how many have been made, to number their ids
	outcome  chan error
}

func (c *conn) newReceipt(to jid.JID) *receipt {
	r := &receipt{id: rand.Text(), to: to, outcome: make(chan error, 1)}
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

// deliver sends messages, followed by a ping to the subscriber's server, and waits for the outcome. Stanzas keep their
// order (RFC 6120 section 10.1), so the answer to the ping comes after any bounce, and proves that the messages arrived.
func (c *conn) deliver(ctx context.Context, r *receipt, messages ...string) error {
	messages = append(messages, c.ping(r.id, r.to.Domainpart()))
	err := c.write(messages...)
	if errors.Is(err, errTooLarge) {
		return cloud.Failf(cloud.CauseTooLarge, "the feed's URL and the subscriber's address leave no room in a stanza (--xmpp-max-stanza)")
	}
	if err != nil {
		return errBroken
	}
	timer := time.NewTimer(c.cfg.Timeout)
	defer timer.Stop()
	select {
	case err := <-r.outcome:
		return err
	case <-c.closed:
		if len(r.outcome) > 0 {
			return <-r.outcome
		}
		return errBroken
	case <-timer.C:
	case <-ctx.Done():
	}
	return cloud.Failf(cloud.CauseTimeout, "its XMPP server did not confirm the notification in time")
}

// noteAnswer gives a receipt its outcome, which is the first bounce or else the answer to its ping. It ignores stanzas
// that belong to no receipt.
func (c *conn) noteAnswer(s *incoming) {
	isAnswer := s.kind == "error" || (s.kind == "result" && s.name == "iq")
	if !isAnswer {
		return
	}
	id, _, _ := strings.Cut(s.id, "-")
	c.mu.Lock()
	r := c.receipts[id]
	c.mu.Unlock()
	if r == nil {
		return
	}
	select {
	case r.outcome <- outcomeOf(s):
	default: // An earlier answer has decided the outcome.
	}
}

// outcomeOf returns the failure that an answer stands for, or nil if it confirms the notification.
func outcomeOf(s *incoming) error {
	if s.kind == "result" {
		return nil
	}
	condition := s.errorCondition()
	switch {
	case s.name == "iq" && (condition == stanza.ServiceUnavailable || condition == stanza.FeatureNotImplemented):
		// A server that does not support pings has answered all the same (XEP-0199 section 4.3).
		return nil
	case s.name == "message" && isGone(condition):
		return &cloud.Failure{Cause: cloud.CauseRejected, Status: http.StatusGone, Detail: "its XMPP server said that the account is gone"}
	case slices.Contains(usualBounces, condition):
		return cloud.Failf(cloud.CauseRejected, "it bounced with the XMPP error %s", condition)
	}
	return cloud.Failf(cloud.CauseRejected, "it bounced with an XMPP error")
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
