package websub

import (
	"context"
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

// A listElement is one element of the list, in Superfeedr's JSON. Unlike Superfeedr's, it leaves out the secret.
type listElement struct {
	Subscription listedSubscription `json:"subscription"`
}

type listedSubscription struct {
	Format   string     `json:"format"`
	Endpoint string     `json:"endpoint"`
	Expires  int64      `json:"expires"`
	Feed     listedFeed `json:"feed"`
}

type listedFeed struct {
	Title  string          `json:"title"`
	URL    string          `json:"url"`
	Status json.RawMessage `json:"status,omitempty"`
}

// formatName returns "atom" or "json" for Superfeedr's formats, and the protocol's name for any other subscription.
func formatName(p cloud.Protocol) string { return strings.TrimPrefix(p.String(), "superfeedr-") }

// A listRequest asks for a page of subscriptions.
type listRequest struct {
	filter     superfeedr.Filter
	from       cloud.SubscriptionID
	page, size int
	detailed   bool
}

func readListRequest(form inbound.Form) (req listRequest, err error) {
	if from := form.Get("from"); from != "" {
		req.from, err = cloud.ParseSubscriptionID(from)
		if err != nil {
			return req, invalid("from %v", err)
		}
	}
	req.filter, err = readSearch(form, "search")
	if err != nil {
		return req, err
	}
	req.page, err = readNumber(form, "page", 1, maxPage)
	if err != nil {
		return req, err
	}
	req.size, err = readNumber(form, "by_page", defaultListed, maxListed)
	if err != nil {
		return req, err
	}
	req.detailed, err = readFlag(form, "detailed")
	return req, err
}

func (h *Handler) list(w http.ResponseWriter, call inbound.Call, form inbound.Form) error {
	if err := h.authorise(w, call, form); err != nil {
		return err
	}
	req, err := readListRequest(form)
	if err != nil {
		return err
	}
	page, next, err := h.listPage(call.Request.Context(), req)
	if err != nil {
		return err
	}
	body, err := json.Marshal(page)
	if err != nil {
		return err
	}
	if next != (cloud.SubscriptionID{}) {
		w.Header().Set("Link", "<"+h.calledURL(call)+"?"+nextQuery(form, req.size, next)+`>; rel="next"`)
	}
	w.Header().Set("Cache-Control", "no-store")
	inbound.Reply(w, http.StatusOK, inbound.JSON, string(body))
	return nil
}

// listPage returns the page that req asks for, and where the next page starts, which is zero after the last page.
func (h *Handler) listPage(ctx context.Context, req listRequest) ([]listElement, cloud.SubscriptionID, error) {
	skip := (req.page - 1) * req.size
	subs, next, err := h.core.Superfeedr.List(ctx, req.filter, req.from, skip, req.size)
	if err != nil {
		return nil, next, err
	}
	page := make([]listElement, len(subs))
	for i, sub := range subs {
		feed := listedFeed{Title: sub.FeedTitle, URL: sub.FeedURL}
		if req.detailed {
			status, err := h.core.Superfeedr.Status(ctx, sub.FeedURL)
			if err != nil {
				return nil, next, err
			}
			feed.Status = entry.AppendStatusJSON(nil, status, sub.FeedTitle)
		}
		page[i].Subscription = listedSubscription{
			Format:   formatName(sub.Protocol),
			Endpoint: sub.Callback,
			Expires:  sub.Expires.Unix(),
			Feed:     feed,
		}
	}
	return page, next, nil
}

// nextQuery returns the query for the next page. It names a subscription to go on from and not a page number, so that
// the last page costs no more than the first. It leaves out the caller's token.
func nextQuery(form inbound.Form, size int, next cloud.SubscriptionID) string {
	query := url.Values{"hub.mode": {modeList}, "by_page": {strconv.Itoa(size)}, "from": {next.String()}}
	for _, field := range form {
		if hasName(field, "search") || hasName(field, "detailed") {
			query.Add(field.Name, field.Value)
		}
	}
	return query.Encode()
}

// readSearch reads a filter from the keys of the parameter called name. It refuses an unknown key, because ignoring one
// would show subscriptions that were not asked for.
func readSearch(form inbound.Form, name string) (f superfeedr.Filter, err error) {
	for _, field := range form {
		value := strings.TrimSpace(field.Value)
		if !hasName(field, name) || value == "" {
			continue
		}
		switch searchKey(field.Name) {
		case "format":
			f.Protocol = parseFormatName(value)
			if f.Protocol == 0 {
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

// searchKey returns "feed.url" for both name[feed][url] and name[feed.url]. A name with no key searches by callback.
func searchKey(fieldName string) string {
	_, key, _ := strings.Cut(strings.ToLower(fieldName), "[")
	key = strings.TrimSuffix(key, "]")
	if key == "" {
		return "endpoint.url"
	}
	return strings.ReplaceAll(key, "][", ".")
}

// parseFormatName undoes formatName. It returns 0 for an unknown name.
func parseFormatName(name string) cloud.Protocol {
	for p := cloud.WebSub; p.AtHub(); p++ {
		if strings.EqualFold(name, formatName(p)) {
			return p
		}
	}
	return 0
}
