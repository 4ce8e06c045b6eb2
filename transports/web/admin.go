package web

import (
	"context"
	"net/url"
	"strings"

	"rsscloud/cloud"
)

func (h *Handler) adminPages() []page {
	from := optionalParam("from", "Where to go on: the last answer's next.")
	id := requiredParam("id", "The subscription's id.")
	target := requiredParam("target", "A host name, which covers the names under it; an address; or a network in CIDR notation.")
	return []page{
		h.signInPage(),
		h.signOutPage(),

		adminView("", "admin_overview.html", operatorAction(h, cloud.ScopeRead, h.overview, "Totals, and who is heaviest")),
		adminView("/feeds", "admin_feeds.html", operatorAction(h, cloud.ScopeRead, h.searchFeeds, "Search all feeds",
			optionalParam("q", "Text in the URL or the title."),
			optionalParam("network", "The address that was the first to want them."),
			optionalParam("only", "unlisted: only those that an operator has unlisted."),
			from)),
		adminView("/subscriptions", "admin_subscriptions.html", operatorAction(h, cloud.ScopeRead, h.searchSubscriptions, "Search all subscriptions",
			optionalParam("q", "Text in the callback."),
			optionalParam("url", "The feed's whole URL."),
			optionalParam("only", "owed: only those that are owed a notification."),
			from)),
		adminView("/blocks", "admin_blocks.html", operatorAction(h, cloud.ScopeRead, h.listBlocks, "List the blocks")),
		adminView("/hosting", "admin_hosting.html", operatorAction(h, cloud.ScopeRead, h.listHosting, "List the hosted feeds and the branded hubs", from)),

		adminForm("/block", "admin_block.html", operatorAction(h, cloud.ScopeAdmin, h.block, "Block a host or an address",
			target,
			optionalParam("note", "Why, for the list of blocks."))),

		adminButton("/unhost", operatorAction(h, cloud.ScopeAdmin, h.unhost, "Delete a hosted feed", requiredParam("name", "Its name."))),
		adminButton("/unblock", operatorAction(h, cloud.ScopeAdmin, h.unblock, "Remove a block", target)),
		adminButton("/retry", operatorAction(h, cloud.ScopeAdmin, h.onSubscription(h.core.Admin.RetryNow), "Try an owed notification now", id)),
		adminButton("/remove", operatorAction(h, cloud.ScopeAdmin, h.onSubscription(h.core.Admin.Remove), "End a subscription", id)),
		adminButton("/unlist", operatorAction(h, cloud.ScopeAdmin, h.onFeed(h.core.Admin.Unlist), "Keep a feed out of every public list", feedParam)),
		adminButton("/relist", operatorAction(h, cloud.ScopeAdmin, h.onFeed(h.core.Admin.Relist), "Undo unlist", feedParam)),
	}
}

// adminPage returns a page without actions, whose HTML is at /admin/NAME and whose JSON is at /api/admin/NAME.
func adminPage(name, template string) page {
	return page{
		path:      "/admin" + name,
		apiPath:   "/api/admin" + name,
		templates: []string{"admin.html", template},
		private:   true,
	}
}

// adminView returns an admin page that only shows data.
func adminView(name, template string, get *action) page {
	p := adminPage(name, template)
	p.get = get
	return p
}

// adminForm returns an admin page with a form that makes a change.
func adminForm(name, template string, post *action) page {
	p := adminPage(name, template)
	p.post = post
	p.isForm = true
	return p
}

// adminButton returns the target of a button on another admin page. It has nothing to show except an error.
func adminButton(name string, post *action) page {
	p := adminPage(name, errorTemplate)
	p.post = post
	return p
}

// operatorAction is like newAction, but the action runs only for an operator whose token has the scope.
func operatorAction[T any](h *Handler, scope cloud.Scope, run func(request, cloud.Operator) (T, error), summary string, params ...param) *action {
	authorizeAndRun := func(r request) (T, error) {
		op, err := h.authorize(r, scope)
		if err != nil {
			var none T
			return none, err
		}
		return run(r, op)
	}
	return newAction(authorizeAndRun, summary+" (scope "+string(scope)+")", params...)
}

// done is the result of a change that an operator made.
type done struct {
	Target   string `json:"target" doc:"What was acted on."`
	nextPath string // where a browser is sent afterwards
}

func (d done) redirect() string { return d.nextPath }

// returnPath returns the path of an admin page. If the request came from that page, the result keeps the page's query,
// so that the operator returns to the same search.
func (h *Handler) returnPath(r request, path string) string {
	referer, err := url.Parse(r.Request.Referer())
	if err != nil || !strings.EqualFold(referer.Path, h.prefix+path) {
		return path
	}
	return withRawQuery(path, referer.RawQuery)
}

// An adminChange makes a change on behalf of an operator.
type adminChange = func(request, cloud.Operator) (done, error)

// onSubscription returns a change that calls apply with the subscription in the id parameter.
func (h *Handler) onSubscription(apply func(context.Context, cloud.Operator, cloud.SubscriptionID) error) adminChange {
	return func(r request, op cloud.Operator) (done, error) {
		id, err := cloud.ParseSubscriptionID(r.form.Get("id"))
		if err != nil {
			return done{}, cloud.Errorf(cloud.Invalid, "id %v", err)
		}
		if err := apply(r.context(), op, id); err != nil {
			return done{}, err
		}
		return done{Target: id.String(), nextPath: h.returnPath(r, "/admin/subscriptions")}, nil
	}
}

// onFeed returns a change that calls apply with the feed in the url parameter.
func (h *Handler) onFeed(apply func(context.Context, cloud.Operator, string) error) adminChange {
	return func(r request, op cloud.Operator) (done, error) {
		feed := r.form.Get("url")
		if err := apply(r.context(), op, feed); err != nil {
			return done{}, err
		}
		return done{Target: feed, nextPath: h.returnPath(r, "/admin/feeds")}, nil
	}
}
