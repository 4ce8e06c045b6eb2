package web

import (
	"context"
	"net/url"
	"strings"

	"rsscloud/cloud"
)

func (h *Handler) adminPages() []page {
	// A page has its HTML at /admin/NAME, and its JSON at /api/admin/NAME.
	admin := func(name, template string, p page) page {
		p.path, p.api, p.template, p.private = "/admin"+name, "/api/admin"+name, "admin.html "+template, true
		return p
	}
	button := func(name string, post *action) page { return admin(name, "error.html", page{post: post}) }
	var (
		from   = param{"from", "Where to go on: the last answer's next.", optional}
		id     = param{"id", "The subscription's id.", required}
		feed   = param{"url", "The feed's URL.", required}
		target = param{"target", "A host name, which covers the names under it; an address; or a network in CIDR notation.", required}
	)
	return []page{
		{path: signInPath, template: "admin_signin.html", private: true, form: true, post: does(h.signIn, "", param{name: "token"})},
		{path: "/admin/signout", template: "error.html", private: true, post: does(h.signOut, "")},
		admin("", "admin_overview.html", page{get: needs(h, cloud.ScopeRead, h.overview, "Totals, and who is heaviest")}),
		admin("/feeds", "admin_feeds.html", page{get: needs(h, cloud.ScopeRead, h.searchFeeds, "Search all feeds",
			param{"q", "Text in the URL or the title.", optional},
			param{"network", "The address that was the first to want them.", optional},
			param{"only", "unlisted: only those that an operator has unlisted.", optional}, from)}),
		admin("/subscriptions", "admin_subscriptions.html", page{get: needs(h, cloud.ScopeRead, h.searchSubscriptions, "Search all subscriptions",
			param{"q", "Text in the callback.", optional},
			param{"url", "The feed's whole URL.", optional},
			param{"only", "owed: only those that are owed a notification.", optional}, from)}),
		admin("/blocks", "admin_blocks.html", page{get: needs(h, cloud.ScopeRead, h.listBlocks, "List the blocks")}),
		admin("/block", "admin_block.html", page{form: true, post: needs(h, cloud.ScopeAdmin, h.block, "Block a host or an address",
			target, param{"note", "Why, for the list of blocks.", optional})}),
		admin("/hosting", "admin_hosting.html", page{get: needs(h, cloud.ScopeRead, h.listHosting, "List the hosted feeds and the branded hubs", from)}),
		button("/unhost", needs(h, cloud.ScopeAdmin, h.unhost, "Delete a hosted feed", param{"name", "Its name.", required})),
		button("/unblock", needs(h, cloud.ScopeAdmin, h.unblock, "Remove a block", target)),
		button("/retry", needs(h, cloud.ScopeAdmin, h.onSubscription(h.core.Admin.RetryNow), "Try an owed notification now", id)),
		button("/remove", needs(h, cloud.ScopeAdmin, h.onSubscription(h.core.Admin.Remove), "End a subscription", id)),
		button("/unlist", needs(h, cloud.ScopeAdmin, h.onFeed(h.core.Admin.Unlist), "Keep a feed out of every public list", feed)),
		button("/relist", needs(h, cloud.ScopeAdmin, h.onFeed(h.core.Admin.Relist), "Undo unlist", feed)),
	}
}

// needs is does for an action that takes a token of some scope.
func needs[T any](h *Handler, scope cloud.Scope, run func(request, cloud.Operator) (T, error), summary string, params ...param) *action {
	return does(func(r request) (data T, err error) {
		op, err := h.operator(r, scope)
		if err != nil {
			return data, err
		}
		return run(r, op)
	}, summary+" (scope "+string(scope)+")", params...)
}

// done is the result of a change.
type done struct {
	Target string `json:"target" doc:"What was acted on."`
	next   string
}

func (d done) redirect() string { return d.next }

// back returns the admin page that a form was on, with its search, or else the usual one.
func (h *Handler) back(r request, usual string) string {
	if from, err := url.Parse(r.Request.Referer()); err == nil && strings.EqualFold(from.Path, h.prefix+usual) {
		return strings.TrimSuffix(usual+"?"+from.RawQuery, "?")
	}
	return usual
}

type change = func(request, cloud.Operator) (done, error)

func (h *Handler) onSubscription(do func(context.Context, cloud.Operator, cloud.SubscriptionID) error) change {
	return func(r request, op cloud.Operator) (done, error) {
		id, err := cloud.ParseSubscriptionID(r.form.Get("id"))
		if err != nil {
			return done{}, cloud.Errorf(cloud.Invalid, "id %v", err)
		}
		return done{id.String(), h.back(r, "/admin/subscriptions")}, do(r.context(), op, id)
	}
}

func (h *Handler) onFeed(do func(context.Context, cloud.Operator, string) error) change {
	return func(r request, op cloud.Operator) (done, error) {
		feed := r.form.Get("url")
		return done{feed, h.back(r, "/admin/feeds")}, do(r.context(), op, feed)
	}
}

func (h *Handler) block(r request, op cloud.Operator) (done, error) {
	target, err := h.core.Blocks.Block(r.context(), op, r.form.Get("target"), r.form.Get("note"))
	return done{target, "/admin/blocks"}, err
}

func (h *Handler) unblock(r request, op cloud.Operator) (done, error) {
	target, err := h.core.Blocks.Unblock(r.context(), op, r.form.Get("target"))
	return done{target, "/admin/blocks"}, err
}
