package rsscloud

import (
	"context"
	"net/http"
	"net/url"

	"rsscloud/cloud"
	"rsscloud/transports/internal/uri"
	"rsscloud/transports/outbound"
)

// A Message is a thin notification, encoded in one protocol.
type Message struct {
	Body        []byte
	ContentType string
	SOAPAction  string // the header's value, if the protocol has one
}

// A Notifier posts thin notifications.
type Notifier struct {
	client   *outbound.Client
	copyLink string
}

// NewNotifier returns a Notifier for the cloud at publicURL, which has no final slash.
func NewNotifier(client *outbound.Client, publicURL string) Notifier {
	return Notifier{client: client, copyLink: "<" + uri.Escape(publicURL) + "/copy?url="}
}

// Notify posts m, with a link to the cloud's copy of the feed so that a crowd of readers can spare its origin.
func (n Notifier) Notify(ctx context.Context, sub cloud.Subscription, m Message) (outbound.Reply, error) {
	return n.post(ctx, sub.Callback, m, n.copyLink+url.QueryEscape(sub.Topic)+`>; rel="alternate"`)
}

// Test posts m as a test of consent. It links to no copy, since there is none until somebody has consented.
func (n Notifier) Test(ctx context.Context, sub cloud.Subscription, m Message) (outbound.Reply, error) {
	return n.post(ctx, sub.Callback, m, "")
}

func (n Notifier) post(ctx context.Context, callback string, m Message, link string) (outbound.Reply, error) {
	header := append(make([]outbound.Header, 0, 3), outbound.Header{Name: "Content-Type", Value: m.ContentType})
	if m.SOAPAction != "" {
		header = append(header, outbound.Header{Name: "SOAPAction", Value: m.SOAPAction})
	}
	if link != "" {
		header = append(header, outbound.Header{Name: "Link", Value: link})
	}
	return n.client.Call(ctx, outbound.Request{
		Method: http.MethodPost, URL: callback, Header: header, Body: m.Body, SameHostRedirects: true,
	})
}
