package rest

import (
	"bytes"
	"context"
	"net/url"
	"time"

	"rsscloud/cloud"
	"rsscloud/transports/internal/inbound"
	"rsscloud/transports/outbound"
	"rsscloud/transports/rsscloud"
)

// FreshRSS answers 200 with this text when it drops a notification that came within a minute of the last.
const (
	cooldownAnswer = "Ignored (cooldown)"
	cooldown       = time.Minute
)

// A Sender notifies subscribers by posting a form.
type Sender struct {
	client   *outbound.Client
	notifier *rsscloud.Notifier
}

var _ cloud.Sender = (*Sender)(nil)

// NewSender returns a Sender for the cloud at publicURL, which has no final slash.
func NewSender(client *outbound.Client, publicURL string) *Sender {
	encoding := rsscloud.Encoding{ContentType: inbound.FormType, Body: encodeNotification}
	return &Sender{client: client, notifier: rsscloud.NewNotifier(client, publicURL, encoding)}
}

// Verify asks the callback to echo the challenge, if there is one. Otherwise it sends an ordinary notification, which
// must be answered with a 2xx.
func (s *Sender) Verify(ctx context.Context, in cloud.Intent) error {
	if in.Challenge != "" {
		query := "url=" + url.QueryEscape(in.Topic) + "&challenge=" + url.QueryEscape(in.Challenge)
		return s.client.Challenge(ctx, in.Callback, query, in.Challenge, true)
	}
	_, err := s.notifier.Test(ctx, in.Subscription)
	return err
}

// Send posts the feed's URL.
func (s *Sender) Send(ctx context.Context, n cloud.Notification) error {
	reply, err := s.notifier.Notify(ctx, &n)
	if err != nil {
		return err
	}
	if bytes.HasPrefix(bytes.TrimSpace(reply.Body), []byte(cooldownAnswer)) {
		return &cloud.Failure{
			Cause:      cloud.CauseRejected,
			Status:     reply.Status,
			RetryAfter: cooldown,
			Detail:     "it ignored the notification during its cooldown",
		}
	}
	return nil
}

func encodeNotification(_, feed string) ([]byte, error) {
	return []byte("url=" + url.QueryEscape(feed)), nil
}
