package xmpp

import (
	"context"
	"slices"
	"strings"

	"mellium.im/xmpp/jid"
	"mellium.im/xmpp/stanza"

	"rsscloud/cloud"
	"rsscloud/discovery/entry"
	"rsscloud/transports/internal/xmltree"
)

var (
	errNoNode      = badRequest("node must be a feed's URL", "nodeid-required")
	errNoRoom      = &refusal{kind: stanza.Modify, condition: stanza.NotAcceptable, text: "the node, the id and the address leave no room in a stanza (--xmpp-max-stanza)"}
	errForwardOnly = &refusal{kind: stanza.Cancel, condition: stanza.FeatureNotImplemented, text: "pages go forward only, by after"}
	errNoPage      = &refusal{kind: stanza.Cancel, condition: stanza.ItemNotFound, text: "after must be the last of an earlier page"}
)

// unsupported maps each action that is not served to the feature that it would need (XEP-0060 section 10).
var unsupported = map[string]string{
	"publish":       "publish",
	"retract":       "delete-items",
	"create":        "create-nodes",
	"configure":     "config-node",
	"delete":        "delete-nodes",
	"purge":         "purge-nodes",
	"options":       "subscription-options",
	"default":       "retrieve-default",
	"affiliations":  "retrieve-affiliations",
	"subscriptions": "manage-subscriptions",
}

// pubsub carries out a publish-subscribe request. It returns the children of the answer's <pubsub>, or "" if the
// answer needs none.
func (h *Handler) pubsub(ctx context.Context, r request) (string, error) {
	// Options that come with an action are ignored, since this service has none.
	if len(r.Actions) == 2 && slices.Contains([]string{"options", "configure", "publish-options"}, r.Actions[1].XMLName.Local) {
		r.Actions = r.Actions[:1]
	}
	if len(r.Actions) != 1 {
		return "", badRequest("pubsub must hold exactly one action", "")
	}
	// If before and index were ignored, a client that pages by them would get the first page for ever.
	if r.Page.Before != "" || strings.Trim(r.Page.Index, " 0") != "" {
		return "", errForwardOnly
	}
	a := r.Actions[0]
	a.Node = strings.TrimSpace(a.Node)
	r.room -= len(startTag("items", "node", a.Node))
	name := a.XMLName.Local
	switch {
	case name == "subscriptions" && !r.set && r.XMLName.Space == nsPubSub:
		return h.subscriptions(ctx, r, a)
	case unsupported[name] != "":
		return "", &refusal{
			kind:      stanza.Cancel,
			condition: stanza.FeatureNotImplemented,
			detail:    "unsupported",
			feature:   unsupported[name],
			text:      "nodes are feeds, which can only be subscribed to and read",
		}
	case name == "subscribe" && r.set:
		return h.subscribe(ctx, r, a)
	case name == "unsubscribe" && r.set:
		return "", h.unsubscribe(ctx, r, a)
	case name == "items" && !r.set:
		return h.items(ctx, r, a)
	}
	return "", badRequest("subscribe and unsubscribe go in an iq of the type set, and items and subscriptions in a get", "")
}

// subscriber returns the address that an action names, and whether it belongs to the sender's own account.
func (r request) subscriber(a action) (address jid.JID, account cloud.Account, own bool) {
	address, err := jid.Parse(a.JID)
	if err != nil {
		return address, account, false
	}
	account, ok := accountOf(address)
	return address, account, ok && account.Name == r.account.Name
}

// subscribe follows XEP-0060 section 6.1.
func (h *Handler) subscribe(ctx context.Context, r request, a action) (string, error) {
	address, account, own := r.subscriber(a)
	result := subscription(a.Node, address)
	switch {
	case a.Node == "":
		return "", errNoNode
	case !own:
		return "", badRequest("jid must be the sender's own address", "invalid-jid")
	case len(a.Node) <= cloud.MaxURL && len(result) > h.cfg.MaxStanza/2:
		return "", errNoRoom
	}
	if err := h.core.Accounts.Subscribe(ctx, account, a.Node); err != nil {
		return "", err
	}
	return result, nil
}

func subscription(node string, address jid.JID) string {
	return element("subscription", "", "node", node, "jid", address.String(), "subscription", "subscribed")
}

// unsubscribe follows XEP-0060 section 6.2.
func (h *Handler) unsubscribe(ctx context.Context, r request, a action) error {
	_, account, own := r.subscriber(a)
	switch {
	case a.Node == "":
		return errNoNode
	case a.JID == "":
		return badRequest("jid must be the address that is subscribed", "jid-required")
	case !own:
		return cloud.Errorf(cloud.Forbidden, "jid must be the sender's own address")
	case a.SubID != "":
		return &refusal{kind: stanza.Modify, condition: stanza.NotAcceptable, detail: "invalid-subid", text: "subscriptions here have no subid"}
	}
	err := h.core.Accounts.Unsubscribe(ctx, account, a.Node)
	if err != nil && cloud.AsError(err).Code == cloud.NotFound {
		return &refusal{kind: stanza.Cancel, condition: stanza.UnexpectedRequest, detail: "not-subscribed", text: err.Error()}
	}
	return err
}

// subscriptions follows XEP-0060 section 5.6.
func (h *Handler) subscriptions(ctx context.Context, r request, a action) (string, error) {
	pageSize, err := readCount("max", r.Page.Max)
	if err != nil {
		return "", err
	}
	var after cloud.SubscriptionID
	if r.Page.After != "" {
		after, err = cloud.ParseSubscriptionID(r.Page.After)
		if err != nil {
			return "", errNoPage
		}
	}
	subs, err := h.core.Accounts.Subscriptions(ctx, r.account, a.Node, after, pageSize+1)
	if err != nil && cloud.AsError(err).Code != cloud.NotFound {
		return "", err
	}
	list, set := r.fillPage(len(subs), pageSize, func(i int) (id, markup string) {
		address, _ := addressOf(subs[i].Callback) // The address was valid when it subscribed.
		return subs[i].ID.String(), subscription(subs[i].Topic, address)
	})
	return element("subscriptions", list, "node", a.Node) + set, nil
}

// items follows XEP-0060 section 6.5. The items come newest first.
func (h *Handler) items(ctx context.Context, r request, a action) (string, error) {
	if a.Node == "" {
		return "", errNoNode
	}
	newest, err := readCount("max_items", a.MaxItems)
	if err != nil {
		return "", err
	}
	pageSize, err := readCount("max", r.Page.Max)
	if err != nil {
		return "", err
	}
	f, err := h.core.Contents.Latest(ctx, a.Node, newest)
	if err != nil {
		return "", err
	}
	entries := f.Entries
	if len(a.Items) > 0 {
		asked := map[string]bool{}
		for _, item := range a.Items {
			asked[item.ID] = true
		}
		entries = slices.DeleteFunc(slices.Clone(entries), func(e entry.Entry) bool { return !asked[itemID(&e)] })
	}
	if r.Page.After != "" {
		i := slices.IndexFunc(entries, func(e entry.Entry) bool { return itemID(&e) == r.Page.After })
		if i < 0 {
			return "", errNoPage
		}
		entries = entries[i+1:]
	}
	list, set := r.fillPage(len(entries), pageSize, func(i int) (id, markup string) {
		id = itemID(&entries[i])
		// The id may stand twice more in the answer, as the first and the last of the page.
		return id, item(&f, entries[i], r.room-2*len(xmltree.Escape(id)))
	})
	return element("items", list, "node", a.Node) + set, nil
}
