package xmpp

import (
	"context"
	"errors"
	"time"

	"mellium.im/xmpp/jid"
	"mellium.im/xmpp/stanza"

	"rsscloud/cloud"
	"rsscloud/cloud/admin"
	"rsscloud/cloud/console"
	"rsscloud/cloud/content"
	"rsscloud/cloud/subscribe"
)

// maxRequest limits the bytes of a request. It is several times the size of the longest node and address.
const maxRequest = 32 << 10

var errUnknownRequest = &refusal{kind: stanza.Cancel, condition: stanza.ServiceUnavailable, text: "this service takes publish-subscribe requests, at its domain"}

// Core holds the services of the cloud that this package calls.
type Core struct {
	Accounts *subscribe.Accounts
	Contents *content.Cache
	Reports  *console.Reports
	Blocks   *admin.Blocks
	Now      func() time.Time
}

// A Handler answers the stanzas that come to the component.
type Handler struct {
	core  Core
	cfg   Config
	queue *requestQueue
}

func newHandler(core Core, cfg Config) *Handler {
	return &Handler{core: core, cfg: cfg, queue: newRequestQueue()}
}

// A request is an iq that needs an answer.
type request struct {
	from    jid.JID
	account cloud.Account
	set     bool // whether its type is set, and not get
	room    int  // the bytes that the items or subscriptions in its answer may take
	payload
}

func (h *Handler) serve(ctx context.Context, c *conn, s *incoming) {
	account, ok := accountOf(s.from)
	if !ok {
		return
	}
	if s.from.Domainpart() == h.cfg.Domain {
		return // The component's own ping needs no answer.
	}
	switch {
	case s.name == "message" && s.kind == "error":
		if isGone(s.errorCondition()) {
			// If the queue refuses this, the account's next notification will bounce too, and end its subscriptions.
			_ = h.queue.add(account.Name, 0, h.core.Now(), func() { h.core.Accounts.End(ctx, account) })
		}
	case s.name == "iq" && (s.kind == "get" || s.kind == "set"):
		if err := h.accept(ctx, c, s, account); err != nil {
			h.refuse(c, s, err)
		}
	}
}

// accept queues an iq to be answered after the account's earlier requests, or returns why it is refused.
func (h *Handler) accept(ctx context.Context, c *conn, s *incoming, account cloud.Account) error {
	switch {
	case blocked(h.core.Blocks.Current(), account.Name):
		return cloud.Errorf(cloud.Forbidden, "the cloud's operator has blocked this domain")
	case s.size > maxRequest:
		return &refusal{kind: stanza.Modify, condition: stanza.PolicyViolation, text: "the request is past the limit of 32 KiB"}
	case len(s.Payloads) != 1:
		return badRequest("an iq must have exactly one child", "")
	case s.to.String() != h.cfg.Domain:
		return errUnknownRequest
	}
	r := request{from: s.from, account: account, set: s.kind == "set", payload: s.Payloads[0]}
	r.room = h.cfg.MaxStanza - envelope - len(startTag("iq", "id", s.id, "to", s.from.String()))
	return h.queue.add(account.Name, s.size, h.core.Now(), func() {
		if ctx.Err() != nil {
			return
		}
		result, err := h.answer(ctx, r)
		if err != nil {
			h.refuse(c, s, err)
			return
		}
		// Any other error means that the connection has broken, and then nobody can be told.
		if err := h.reply(c, s, "result", result); errors.Is(err, errTooLarge) {
			h.refuse(c, s, errNoRoom)
		}
	})
}

// refuse answers an iq with a stanza error.
func (h *Handler) refuse(c *conn, s *incoming, reason error) {
	_ = h.reply(c, s, "error", asRefusal(reason).markup()) // If this fails, there is no other way to answer.
}

// reply answers an iq with another of the given kind.
func (h *Handler) reply(c *conn, s *incoming, kind, markup string) error {
	// The server hangs up on a component that sends from an address outside its own domain.
	from := h.cfg.Domain
	if s.to.Domainpart() == h.cfg.Domain {
		from = s.to.String()
	}
	return c.write(element("iq", markup, "type", kind, "id", s.id, "from", from, "to", s.from.String()))
}

// answer carries out a request, and returns the markup of its result.
func (h *Handler) answer(ctx context.Context, r request) (string, error) {
	space, name := r.XMLName.Space, r.XMLName.Local
	switch {
	case name == "pubsub" && (space == nsPubSub || space == nsPubSub+"#owner"):
		result, err := h.pubsub(ctx, r)
		if err != nil || result == "" {
			return "", err
		}
		return element("pubsub", result, "xmlns", nsPubSub), nil
	case r.set:
		return "", errUnknownRequest
	case name == "query" && space == nsInfo:
		return h.info(r.Node)
	case name == "query" && space == nsItems:
		// The list of nodes is always empty, because a feed's URL can be a secret.
		return element("query", "", "xmlns", nsItems, "node", r.Node), nil
	case name == "ping" && space == nsPing:
		return "", nil
	}
	return "", errUnknownRequest
}

// info describes the service or a node (XEP-0060 sections 5.1 and 5.3). Every URL that may be subscribed to is a node.
func (h *Handler) info(node string) (string, error) {
	if node == "" {
		identity := element("identity", "", "category", "pubsub", "type", "service", "name", "rsscloud")
		return element("query", identity+features(serviceFeatures...), "xmlns", nsInfo), nil
	}
	if _, err := h.core.Reports.Admit(node); err != nil {
		return "", err
	}
	identity := element("identity", "", "category", "pubsub", "type", "leaf")
	return element("query", identity+features(nsInfo, nsPubSub), "xmlns", nsInfo, "node", node), nil
}

var serviceFeatures = []string{
	nsInfo, nsPubSub, nsItems, nsPages, nsPing,
	nsPubSub + "#rsm",
	nsPubSub + "#access-open",
	nsPubSub + "#persistent-items",
	nsPubSub + "#retrieve-items",
	nsPubSub + "#retrieve-subscriptions",
	nsPubSub + "#subscribe",
}

// features returns a <feature> for each name.
func features(names ...string) string {
	var markup string
	for _, name := range names {
		markup += element("feature", "", "var", name)
	}
	return markup
}
