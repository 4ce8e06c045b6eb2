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

// maxRequest is several times what the longest node and address take.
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
	turns *turns
}

func newHandler(core Core, cfg Config) *Handler {
	return &Handler{core: core, cfg: cfg, turns: newTurns()}
}

// A request is an iq that wants an answer.
type request struct {
	from    jid.JID
	account cloud.Account
	set     bool
	room    int // for the items or subscriptions of its answer
	payload
}

func (h *Handler) serve(ctx context.Context, c *conn, s *incoming) {
	account, ok := accountOf(s.from)
	switch {
	case !ok, s.from.Domainpart() == h.cfg.Domain: // the component's own ping needs no answer
	case s.name == "message" && s.kind == "error":
		if isGone(stanza.Condition(s.Error.condition(stanza.NSError))) {
			// If this is refused, its next notification bounces too.
			_ = h.turns.take(account.Name, 0, h.core.Now(), func() { h.core.Accounts.End(ctx, account) })
		}
	case s.name == "iq" && (s.kind == "get" || s.kind == "set"):
		if err := h.accept(ctx, c, s, account); err != nil {
			h.reply(c, s, "", err)
		}
	}
}

// accept has an iq answered in its account's turn, or says why not.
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
	r.room = h.cfg.MaxStanza - envelope - len(open("iq", "id", s.id, "to", s.from.String()))
	return h.turns.take(account.Name, s.size, h.core.Now(), func() {
		if ctx.Err() == nil {
			result, err := h.answer(ctx, r)
			h.reply(c, s, result, err)
		}
	})
}

func (h *Handler) reply(c *conn, s *incoming, result string, refused error) {
	kind, from := "result", h.cfg.Domain
	if refused != nil {
		kind, result = "error", asRefusal(refused).markup()
	}
	if s.to.Domainpart() == from { // any other would make the server hang up
		from = s.to.String()
	}
	// Once the connection has broken, there is nobody to tell.
	err := c.write(element("iq", result, "type", kind, "id", s.id, "from", from, "to", s.from.String()))
	if errors.Is(err, errTooLarge) && refused == nil {
		h.reply(c, s, "", errNoRoom)
	}
}

func (h *Handler) answer(ctx context.Context, r request) (string, error) {
	switch space, name := r.XMLName.Space, r.XMLName.Local; {
	case name == "pubsub" && (space == nsPubSub || space == nsPubSub+"#owner"):
		result, err := h.pubsub(ctx, r)
		if result != "" {
			result = element("pubsub", result, "xmlns", nsPubSub)
		}
		return result, err
	case r.set:
	case name == "query" && space == nsInfo:
		return h.info(r.Node)
	case name == "query" && space == nsItems:
		return element("query", "", "xmlns", nsItems, "node", r.Node), nil // a feed's URL can be a secret
	case name == "ping" && space == nsPing:
		return "", nil
	}
	return "", errUnknownRequest
}

// info describes the service or a node (XEP-0060 sections 5.1 and 5.3). Every URL that may be subscribed to is a node.
func (h *Handler) info(node string) (string, error) {
	identity, features := element("identity", "", "category", "pubsub", "type", "leaf"), []string{nsInfo, nsPubSub}
	if node == "" {
		identity = element("identity", "", "category", "pubsub", "type", "service", "name", "rsscloud")
		features = append(features, nsItems, nsPages, nsPing, nsPubSub+"#rsm", nsPubSub+"#access-open", nsPubSub+"#persistent-items",
			nsPubSub+"#retrieve-items", nsPubSub+"#retrieve-subscriptions", nsPubSub+"#subscribe")
	} else if _, err := h.core.Reports.Admit(node); err != nil {
		return "", err
	}
	for _, feature := range features {
		identity += element("feature", "", "var", feature)
	}
	return element("query", identity, "xmlns", nsInfo, "node", node), nil
}
