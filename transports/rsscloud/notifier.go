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

// An Encoding is how one protocol writes a thin notification, which holds only the feed's URL.
type Encoding struct {
	ContentType string
	Body        func(procedure, feed string) ([]byte, error)
	SOAPAction  func(callback string) string // nil if the protocol has no such header
}

// A Notifier posts thin notifications.
type Notifier struct {
	client   *outbound.Client
	encoding Encoding
	// copyLinkStart is the part of the Link header that comes before the feed's URL.
	copyLinkStart string
	// last is kept because a fan-out sends the same message many times in a row.
	last atomic.Pointer[message]
}

// A message is an encoded notification.
type message struct {
	procedure string
	feed      string
	body      []byte
	copyLink  string
}

// NewNotifier returns a Notifier for the cloud at publicURL, which has no final slash.
func NewNotifier(client *outbound.Client, publicURL string, encoding Encoding) *Notifier {
	return &Notifier{client: client, encoding: encoding, copyLinkStart: "<" + uri.Escape(publicURL) + "/copy?url="}
}

// Notify posts a notification. It links to the cloud's copy of the feed, so that readers need not all fetch the origin.
func (n *Notifier) Notify(ctx context.Context, notification *cloud.Notification) (outbound.Reply, error) {
	return n.post(ctx, notification, true)
}

// Test posts the notification that tests whether a callback consents. It links to no copy of the feed, since there is
// none until somebody has consented.
func (n *Notifier) Test(ctx context.Context, sub cloud.Subscription) (outbound.Reply, error) {
	return n.post(ctx, &cloud.Notification{Subscription: sub}, false)
}

func (n *Notifier) post(ctx context.Context, notification *cloud.Notification, linkToCopy bool) (outbound.Reply, error) {
	m, err := n.encode(notification.Procedure, notification.Topic)
	if err != nil {
		return outbound.Reply{}, cloud.AsFailure(err)
	}
	header := make([]outbound.Header, 0, 3)
	header = append(header, outbound.Header{Name: "Content-Type", Value: n.encoding.ContentType})
	if n.encoding.SOAPAction != nil {
		header = append(header, outbound.Header{Name: "SOAPAction", Value: n.encoding.SOAPAction(notification.Callback)})
	}
	if linkToCopy {
		header = append(header, outbound.Header{Name: "Link", Value: m.copyLink})
	}
	return n.client.Call(ctx, outbound.Request{
		Method:            http.MethodPost,
		URL:               notification.Callback,
		Header:            header,
		Body:              m.body,
		SameHostRedirects: true,
		Background:        notification.Background,
	})
}

func (n *Notifier) encode(procedure, feed string) (*message, error) {
	if last := n.last.Load(); last != nil && last.feed == feed && last.procedure == procedure {
		return last, nil
	}
	body, err := n.encoding.Body(procedure, feed)
	if err != nil {
		return nil, err
	}
	m := &message{
		procedure: procedure,
		feed:      feed,
		body:      body,
		copyLink:  n.copyLinkStart + url.QueryEscape(feed) + `>; rel="alternate"`,
	}
	n.last.Store(m)
	return m, nil
}
