package websub

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"rsscloud/cloud"
	"rsscloud/cloud/superfeedr"
	"rsscloud/discovery/entry"
	"rsscloud/internal/uri"
	"rsscloud/transports/internal/inbound"
)

const (
	defaultListed = 20
	maxListed     = 500
	maxPage       = 1 << 20
)

// A listed is an element of Superfeedr's list, without the secret that it has there.
type listed struct {
	Subscription struct {
		Format   string `json:"format"`
		Endpoint string `json:"endpoint"`
		Expires  int64  `json:"expires"`
		Feed     struct {
			Title  string          `json:"title"`
			URL    string          `json:"url"`
			Status json.RawMessage `json:"status,omitempty"`
		} `json:"feed"`
	} `json:"subscription"`
}

// formatName is atom or json; or, for a subscription with no format, its protocol's name.
func formatName(p cloud.Protocol) string { return strings.TrimPrefix(p.String(), "superfeedr-") }

// A listing is a request for a page of subscriptions.
type listing struct {
	filter     superfeedr.Filter
	from       cloud.SubscriptionID
	page, size int
	detailed   bool
}

func readListing(form inbound.Form) (l listing, err error) {
	var errs [4]error
	l.filter, errs[0] = readSearch(form, "search")
	l.page, errs[1] = readNumber(form, "page", 1, maxPage)
	l.size, errs[2] = readNumber(form, "by_page", defaultListed, maxListed)
	l.detailed, errs[3] = readFlag(form, "detailed")
	if from := form.Get("from"); from != "" {
		if l.from, err = cloud.ParseSubscriptionID(from); err != nil {
			return l, invalid("from %v", err)
		}
	}
	return l, cmp.Or(errs[:]...)
}

func (h *Handler) list(w http.ResponseWriter, call inbound.Call, form inbound.Form) error {
	if err := h.authorise(w, call, form); err != nil {
		return err
	}
	l, err := readListing(form)
	if err != nil {
		return err
	}
	ctx := call.Request.Context()
	found, next, err := h.core.Superfeedr.List(ctx, l.filter, l.from, (l.page-1)*l.size, l.size)
	if err != nil {
		return err
	}
	page := make([]listed, len(found))
	for i, s := range found {
		shown := &page[i].Subscription
		shown.Format, shown.Endpoint, shown.Expires = formatName(s.Protocol), s.Callback, s.Expires.Unix()
		if shown.Feed.Title, shown.Feed.URL = s.FeedTitle, s.FeedURL; l.detailed {
			status, err := h.core.Superfeedr.Status(ctx, s.FeedURL)
			if err != nil {
				return err
			}
			shown.Feed.Status = entry.AppendStatusJSON(nil, status, s.FeedTitle)
		}
	}
	body, err := json.Marshal(page)
	if err != nil {
		return err
	}
	if next != (cloud.SubscriptionID{}) {
		w.Header().Set("Link", "<"+h.urlOf(call)+"?"+nextQuery(form, l, next)+`>; rel="next"`)
	}
	w.Header().Set("Cache-Control", "no-store")
	inbound.Reply(w, http.StatusOK, inbound.JSON, string(body))
	return nil
}

// nextQuery goes on from a place, which costs no more on the last page than on the first. It carries no token.
func nextQuery(form inbound.Form, l listing, next cloud.SubscriptionID) string {
	query := url.Values{"hub.mode": {modeList}, "by_page": {strconv.Itoa(l.size)}, "from": {next.String()}}
	for _, field := range form {
		if named(field, "search") || named(field, "detailed") {
			query.Add(field.Name, field.Value)
		}
	}
	return query.Encode()
}

// readSearch reads the keys of a parameter, written as name[feed][url] or name[feed.url]. With no key it is a callback.
// A key that is not known is refused: to ignore it would show subscriptions that were not asked for.
func readSearch(form inbound.Form, name string) (f superfeedr.Filter, err error) {
	for _, field := range form {
		value := strings.TrimSpace(field.Value)
		if !named(field, name) || value == "" {
			continue
		}
		_, key, _ := strings.Cut(strings.ToLower(field.Name), "[")
		switch cmp.Or(strings.ReplaceAll(strings.TrimSuffix(key, "]"), "][", "."), "endpoint.url") {
		case "format":
			if f.Protocol = formatNamed(value); f.Protocol == 0 {
				return f, invalid("%s must be atom, json, websub or push-0.3", field.Name)
			}
		case "feed.url":
			f.Feed.URL, err = cloud.ParseURL(value)
		case "feed.inurl":
			f.Feed.Part = value
		case "feed.hostname":
			f.Feed.Host = value
		case "endpoint.url":
			f.Callback.URL, err = cloud.ParseURL(uri.DecodeUnreserved(value))
		case "endpoint.inurl":
			f.Callback.Part = value
		case "endpoint.hostname":
			f.Callback.Host = value
		default:
			return f, invalid("%q is no search key; there are format, and url, inurl and hostname under feed and endpoint", inbound.Clip(field.Name))
		}
		if err != nil {
			return f, invalid("%s %v", field.Name, err)
		}
	}
	return f, nil
}

func formatNamed(name string) cloud.Protocol {
	for p := cloud.WebSub; p.AtHub(); p++ {
		if strings.EqualFold(name, formatName(p)) {
			return p
		}
	}
	return 0
}

// authorise admits a token that may see the operator's pages, which show the same.
func (h *Handler) authorise(w http.ResponseWriter, call inbound.Call, form inbound.Form) error {
	token, found, err := h.core.Tokens.Find(call.Request.Context(), readToken(call.Request, form))
	switch {
	case err != nil:
		return err
	case !found:
		// Some HTTP clients send a password only once they are challenged for it.
		w.Header()["Www-Authenticate"] = []string{`Bearer realm="rsscloud"`, `Basic realm="rsscloud"`}
		return inbound.Errorf(http.StatusUnauthorized, "the token is missing, wrong or revoked; `rsscloud token add` makes one")
	case !token.Scope.Allows(cloud.ScopeRead):
		return cloud.Errorf(cloud.Forbidden, "the token %s has the scope %s, and this needs %s", token.Name, token.Scope, cloud.ScopeRead)
	}
	return nil
}

// readToken takes a bearer token, or the password of Superfeedr's login:token, whatever the login.
func readToken(r *http.Request, form inbound.Form) string {
	if secret, ok := inbound.Bearer(r); ok {
		return secret
	}
	if _, secret, ok := r.BasicAuth(); ok {
		return secret
	}
	pair, _ := base64.StdEncoding.DecodeString(form.Get("authorization"))
	_, secret, _ := strings.Cut(string(pair), ":")
	return secret
}
