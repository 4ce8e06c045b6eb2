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
	encoding := rsscloud.Encoding{ContentType: inbound.FormType, Body: notification}
	return &Sender{client: client, notifier: rsscloud.NewNotifier(client, publicURL, encoding)}
}

// Verify wants the challenge echoed if there is one, and otherwise a 2xx for an ordinary notification.
func (s *Sender) Verify(ctx context.Context, in cloud.Intent) error {
	if in.Challenge != "" {
		query := "url=" + url.QueryEscape(in.Topic) + "&challenge=" + url.QueryEscape(in.Challenge)
		return s.client.Challenge(ctx, in.Callback, query, in.Challenge, true)
	}
	_, err := s.notifier.Notify(ctx, &cloud.Notification{Subscription: in.Subscription}, true)
	return err
}

// Send posts the feed's URL.
func (s *Sender) Send(ctx context.Context, n cloud.Notification) error {
	reply, err := s.notifier.Notify(ctx, &n, false)
	if err == nil && bytes.HasPrefix(bytes.TrimSpace(reply.Body), []byte(cooldownAnswer)) {
		return &cloud.Failure{
			Cause: cloud.CauseRejected, Status: reply.Status, RetryAfter: cooldown,
			Detail: "it ignored the notification during its cooldown",
		}
	}
	return err
}

func notification(_, feed string) ([]byte, error) { return []byte("url=" + url.QueryEscape(feed)), nil }
