package web

import (
	"cmp"
	"net/url"
	"time"

	"rsscloud/cloud"
	inboxes "rsscloud/cloud/inbox"
	"rsscloud/transports/internal/inbound"
)

var inboxParam = param{"id", "The inbox's id.", required}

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

// A postedInbox is an inbox that a POST has led to.
type postedInbox struct{ inbox }

func (b postedInbox) redirect() string { return withQuery("/inbox", "id", b.ID) }

func (h *Handler) inboxPage() page {
	return page{
		path: "/inbox", api: "/api/inbox", template: "inbox.html", form: true,
		get: does(h.inbox, "What a test inbox has been sent", inboxParam),
		post: does(h.openInbox, "Open a test inbox, subscribed to a feed for an hour", feedParam,
			param{"protocol", "http-post (the default) or websub.", optional}),
	}
}

func (h *Handler) inboxPingPage() page {
	return page{path: "/inbox/ping", template: "inbox.html", form: true, post: does(h.pingInbox, "Ping an inbox's feed", inboxParam)}
}

func (h *Handler) openInbox(r request) (postedInbox, error) {
	protocol, ok := map[string]cloud.Protocol{"": cloud.REST, "http-post": cloud.REST, "websub": cloud.WebSub}[r.form.Get("protocol")]
	if !ok {
		return postedInbox{}, cloud.Errorf(cloud.Invalid, "protocol must be http-post or websub")
	}
	box, err := h.core.Inboxes.Open(r.context(), r.Caller, r.form.Get("url"), protocol)
	if err != nil && cloud.AsError(err).Code == cloud.Unreadable {
		err = cloud.Errorf(cloud.Unreadable, "the feed could not be read: %v", err)
	}
	return postedInbox{newInbox(box)}, err
}

func (h *Handler) pingInbox(r request) (postedInbox, error) {
	box, err := h.core.Inboxes.Get(r.context(), r.form.Get("id"))
	if err == nil {
		err = h.core.Checker.Ping(r.context(), r.Caller, box.Topic)
	}
	if err != nil && cloud.AsError(err).Code == cloud.Unreadable {
		err = nil // the inbox shows it, as its feed's last ping
	}
	return postedInbox{newInbox(box)}, err
}

func (h *Handler) inbox(r request) (inbox, error) {
	box, err := h.core.Inboxes.Get(r.context(), r.form.Get("id"))
	if err != nil {
		return inbox{}, err
	}
	shown := newInbox(box)
	shown.LastPing = h.lastPing(r, box.Topic, box.Expires.Add(-inboxes.Life).Truncate(time.Millisecond))
	return shown, nil
}

func newInbox(box cloud.Inbox) inbox {
	shown := inbox{ID: box.ID, URL: box.Topic, Protocol: box.Protocol.String(), Expires: box.Expires.UTC(), Messages: []message{}}
	for _, m := range box.Messages {
		if !box.Protocol.Fat() {
			m.ContentType, m.Excerpt = inbound.FormType, url.Values{"url": {box.Topic}}.Encode()
		}
		shown.Messages = append(shown.Messages, message{m.At.UTC(), m.Version, inMillis(m.Delay), m.ContentType, cmp.Or(m.Size, len(m.Excerpt)), m.Excerpt})
	}
	return shown
}
