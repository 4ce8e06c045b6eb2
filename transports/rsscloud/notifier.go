package rsscloud

import (
	"context"
	"net/http"
	"net/url"
	"sync/atomic"

	"rsscloud/cloud"
	"rsscloud/internal/uri"
	"rsscloud/transports/outbound"
)

// An Encoding is how one protocol writes a thin notification.
type Encoding struct {
	ContentType string
	Body        func(procedure, feed string) ([]byte, error)
	SOAPAction  func(callback string) string // nil if the protocol has no such header
}

// A Notifier posts thin notifications.
type Notifier struct {
	client   *outbound.Client
	encoding Encoding
	copyLink string
	last     atomic.Pointer[message] // a fan-out sends the same one many times in a row
}

type message struct {
	procedure, feed string
	body            []byte
	link            string
}

// NewNotifier returns a Notifier for the cloud at publicURL, which has no final slash.
func NewNotifier(client *outbound.Client, publicURL string, encoding Encoding) *Notifier {
	return &Notifier{client: client, encoding: encoding, copyLink: "<" + uri.Escape(publicURL) + "/copy?url="}
}

// Notify posts a notification, with a link to the cloud's copy of the feed so that a crowd of readers can spare its
// origin. A test of consent links to no copy, since there is none until somebody has consented.
func (n *Notifier) Notify(ctx context.Context, sub *cloud.Notification, test bool) (outbound.Reply, error) {
	m := n.last.Load()
	if m == nil || m.feed != sub.Topic || m.procedure != sub.Procedure {
		body, err := n.encoding.Body(sub.Procedure, sub.Topic)
		if err != nil {
			return outbound.Reply{}, cloud.AsFailure(err)
		}
		m = &message{procedure: sub.Procedure, feed: sub.Topic, body: body, link: n.copyLink + url.QueryEscape(sub.Topic) + `>; rel="alternate"`}
		n.last.Store(m)
	}
	header := append(make([]outbound.Header, 0, 3), outbound.Header{Name: "Content-Type", Value: n.encoding.ContentType})
	if n.encoding.SOAPAction != nil {
		header = append(header, outbound.Header{Name: "SOAPAction", Value: n.encoding.SOAPAction(sub.Callback)})
	}
	if !test {
		header = append(header, outbound.Header{Name: "Link", Value: m.link})
	}
	return n.client.Call(ctx, outbound.Request{
		Method: http.MethodPost, URL: sub.Callback, Header: header, Body: m.body, SameHostRedirects: true, Background: sub.Background,
	})
}
