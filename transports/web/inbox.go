package web

import (
	"cmp"
	"net/url"
	"time"

	"rsscloud/cloud"
	inboxes "rsscloud/cloud/inbox"
	"rsscloud/transports/internal/inbound"
)

var inboxParam = requiredParam("id", "The inbox's id.")

// An inbox is a test subscription whose notifications the cloud keeps and shows, instead of sending them.
type inbox struct {
	ID       string    `json:"id" doc:"Whoever has it can read the inbox."`
	URL      string    `json:"url"`
	Protocol string    `json:"protocol"`
	Expires  time.Time `json:"expires"`
	LastPing *record   `json:"lastPing,omitzero" doc:"The feed's, if one has come since the inbox opened."`
	Messages []message `json:"messages" doc:"The last ten notifications, newest first."`
}

type message struct {
	Time        time.Time `json:"time"`
	Version     int64     `json:"version"`
	Millis      float64   `json:"ms" doc:"Since the cloud found the change."`
	ContentType string    `json:"contentType"`
	Size        int       `json:"size" doc:"Of the whole body, in bytes."`
	Body        string    `json:"body" doc:"Its first 1,500 bytes."`
}

// A postedInbox is an inbox returned by a POST. A browser is redirected to the inbox's own page.
type postedInbox struct{ inbox }

func (b postedInbox) redirect() string { return withQuery("/inbox", "id", b.ID) }

func (h *Handler) inboxPage() page {
	return page{
		path:      "/inbox",
		apiPath:   "/api/inbox",
		templates: []string{"inbox.html"},
		isForm:    true,
		get:       newAction(h.inbox, "What a test inbox has been sent", inboxParam),
		post: newAction(h.openInbox, "Open a test inbox, subscribed to a feed for an hour",
			feedParam,
			optionalParam("protocol", "http-post (the default) or websub.")),
	}
}

func (h *Handler) inboxPingPage() page {
	return page{
		path:      "/inbox/ping",
		templates: []string{"inbox.html"},
		isForm:    true,
		post:      newAction(h.pingInbox, "Ping an inbox's feed", inboxParam),
	}
}

func (h *Handler) openInbox(r request) (postedInbox, error) {
	var protocol cloud.Protocol
	switch r.form.Get("protocol") {
	case "", "http-post":
		protocol = cloud.REST
	case "websub":
		protocol = cloud.WebSub
	default:
		return postedInbox{}, cloud.Errorf(cloud.Invalid, "protocol must be http-post or websub")
	}
	box, err := h.core.Inboxes.Open(r.context(), r.Caller, r.form.Get("url"), protocol)
	if isUnreadable(err) {
		return postedInbox{}, cloud.Errorf(cloud.Unreadable, "the feed could not be read: %v", err)
	}
	if err != nil {
		return postedInbox{}, err
	}
	return postedInbox{inbox: newInbox(box)}, nil
}

func (h *Handler) pingInbox(r request) (postedInbox, error) {
	box, err := h.core.Inboxes.Get(r.context(), r.form.Get("id"))
	if err != nil {
		return postedInbox{}, err
	}
	err = h.core.Checker.Ping(r.context(), r.Caller, box.Topic)
	// An unreadable feed is not an error here, because the inbox's page shows it as the result of the last ping.
	if err != nil && !isUnreadable(err) {
		return postedInbox{}, err
	}
	return postedInbox{inbox: newInbox(box)}, nil
}

func isUnreadable(err error) bool {
	return err != nil && cloud.AsError(err).Code == cloud.Unreadable
}

func (h *Handler) inbox(r request) (inbox, error) {
	box, err := h.core.Inboxes.Get(r.context(), r.form.Get("id"))
	if err != nil {
		return inbox{}, err
	}
	shown := newInbox(box)
	opened := box.Expires.Add(-inboxes.Life)
	shown.LastPing = h.lastPing(r, box.Topic, opened)
	return shown, nil
}

func newInbox(box cloud.Inbox) inbox {
	shown := inbox{ID: box.ID, URL: box.Topic, Protocol: box.Protocol.String(), Expires: box.Expires.UTC(), Messages: []message{}}
	for _, m := range box.Messages {
		if !box.Protocol.Fat() {
			// An rssCloud notification carries no content, so the page shows the form that a callback would receive.
			m.ContentType = inbound.FormType
			m.Excerpt = url.Values{"url": {box.Topic}}.Encode()
		}
		shown.Messages = append(shown.Messages, message{
			Time:        m.At.UTC(),
			Version:     m.Version,
			Millis:      toMillis(m.Delay),
			ContentType: m.ContentType,
			Size:        cmp.Or(m.Size, len(m.Excerpt)),
			Body:        m.Excerpt,
		})
	}
	return shown
}
