package xmpp

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"mellium.im/xmpp/jid"
	"mellium.im/xmpp/stanza"

	"rsscloud/cloud"
	"rsscloud/discovery/entry"
	"rsscloud/transports/internal/xmltree"
)

// maxPage is the most items or subscriptions in one answer.
const maxPage = 500

var (
	errNoNode      = badRequest("node must be a feed's URL", "nodeid-required")
	errNoRoom      = &refusal{kind: stanza.Modify, condition: stanza.NotAcceptable, text: "the node, the id and the address leave no room in a stanza (--xmpp-max-stanza)"}
	errForwardOnly = &refusal{kind: stanza.Cancel, condition: stanza.FeatureNotImplemented, text: "pages go forward only, by after"}
	errNoPage      = &refusal{kind: stanza.Cancel, condition: stanza.ItemNotFound, text: "after must be the last of an earlier page"}
)

// unsupported names the feature (XEP-0060 section 10) that each of the other actions needs.
var unsupported = map[string]string{
	"publish": "publish", "retract": "delete-items", "create": "create-nodes", "configure": "config-node", "delete": "delete-nodes",
	"purge": "purge-nodes", "options": "subscription-options", "default": "retrieve-default", "affiliations": "retrieve-affiliations",
	"subscriptions": "manage-subscriptions",
}

// pubsub returns the children of the answer's <pubsub>, if it needs one.
func (h *Handler) pubsub(ctx context.Context, r request) (string, error) {
	// Options that come with an action are wishes, and there are none to grant.
	if len(r.Actions) == 2 && slices.Contains([]string{"options", "configure", "publish-options"}, r.Actions[1].XMLName.Local) {
		r.Actions = r.Actions[:1]
	}
	if len(r.Actions) != 1 {
		return "", badRequest("pubsub must hold exactly one action", "")
	}
	if r.Page.Before != "" || strings.Trim(r.Page.Index, " 0") != "" { // the first page again would keep a client going round
		return "", errForwardOnly
	}
	a := r.Actions[0]
	a.Node = strings.TrimSpace(a.Node)
	r.room -= len(open("items", "node", a.Node))
	switch name := a.XMLName.Local; {
	case name == "subscriptions" && !r.set && r.XMLName.Space == nsPubSub:
		return h.subscriptions(ctx, r, a)
	case unsupported[name] != "":
		return "", &refusal{
			kind: stanza.Cancel, condition: stanza.FeatureNotImplemented, detail: "unsupported", feature: unsupported[name],
			text: "nodes are feeds, which can only be subscribed to and read",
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

// subscriber returns the address that an action names, if that is the sender's own.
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
	return result, h.core.Accounts.Subscribe(ctx, account, a.Node)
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
	var after cloud.SubscriptionID
	most, err := limit("max", r.Page.Max)
	if err != nil {
		return "", err
	}
	if r.Page.After != "" {
		if after, err = cloud.ParseSubscriptionID(r.Page.After); err != nil {
			return "", errNoPage
		}
	}
	subs, err := h.core.Accounts.Subscriptions(ctx, r.account, a.Node, after, most+1)
	if err != nil && cloud.AsError(err).Code != cloud.NotFound {
		return "", err
	}
	list, set := r.fill(len(subs), most, func(i int) (id, markup string) {
		address, _ := addressOf(subs[i].Callback) // it was valid when it subscribed
		return subs[i].ID.String(), subscription(subs[i].Topic, address)
	})
	return element("subscriptions", list, "node", a.Node) + set, nil
}

// items follows XEP-0060 section 6.5. They come newest first.
func (h *Handler) items(ctx context.Context, r request, a action) (string, error) {
	if a.Node == "" {
		return "", errNoNode
	}
	newest, err := limit("max_items", a.MaxItems)
	if err != nil {
		return "", err
	}
	most, err := limit("max", r.Page.Max)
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
	list, set := r.fill(len(entries), most, func(i int) (id, markup string) {
		id = itemID(&entries[i])
		return id, item(&f, entries[i], r.room-2*len(xmltree.Escape(id)))
	})
	return element("items", list, "node", a.Node) + set, nil
}

// A page is the part of a list that is asked for (XEP-0059). Pages go forward only.
type page struct {
	Max   string `xml:"max"`
	After string `xml:"after"`
	// An empty before asks for the last page, by which clients mean the newest items. Here those are the first.
	Before string `xml:"before"`
	Index  string `xml:"index"`
}

// limit reads a count, which may be missing.
func limit(name, text string) (int, error) {
	if text = strings.TrimSpace(text); text == "" {
		return maxPage, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 {
		return 0, badRequest(name+" must be a number", "")
	}
	return min(n, maxPage), nil
}

// fill returns up to most of a list's elements, as many as fit in the answer. Unless that is all and no page was asked
// for, it also returns the <set> that says where the next page starts.
func (r request) fill(length, most int, at func(i int) (id, markup string)) (list, set string) {
	var filled strings.Builder
	var first, last string
	n := 0
	for ; n < min(length, most); n++ {
		id, markup := at(n)
		if id = xmltree.Escape(id); n == 0 {
			first = id
		} else if filled.Len()+len(markup)+len(first)+len(id) > r.room {
			break
		}
		last = id
		filled.WriteString(markup)
	}
	if n > 0 {
		set = element("first", first) + element("last", last)
	}
	if n == length && r.Page == (page{}) {
		return filled.String(), ""
	}
	return filled.String(), element("set", set, "xmlns", nsPages)
}
