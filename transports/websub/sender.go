package websub

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"rsscloud/cloud"
	"rsscloud/internal/uri"
	"rsscloud/transports/outbound"
)

// A Sender verifies and notifies WebSub and PuSH subscribers. It follows no redirect (WebSub, sections 5.3.1 and 7).
type Sender struct {
	client    *outbound.Client
	publicURL string
}

var _ cloud.Sender = (*Sender)(nil)

// NewSender returns a Sender for the cloud at publicURL, which has no final slash.
func NewSender(client *outbound.Client, publicURL string) *Sender {
	return &Sender{client: client, publicURL: uri.Escape(publicURL)}
}

// Verify asks the callback to echo the challenge (WebSub, section 5.3), or tells the callback of a denial (section 5.2).
func (s *Sender) Verify(ctx context.Context, in cloud.Intent) error {
	query := "hub.mode=" + string(in.Mode) + "&hub.topic=" + url.QueryEscape(in.Topic)
	if in.Mode == cloud.Denied {
		return s.client.Challenge(ctx, in.Callback, query+"&hub.reason="+url.QueryEscape(in.Reason), "", false)
	}
	query += "&hub.challenge=" + url.QueryEscape(in.Challenge)
	if in.Mode == cloud.Subscribe {
		query += "&hub.lease_seconds=" + strconv.FormatInt(int64(in.Lease/time.Second), 10)
	}
	if in.Token != "" {
		query += "&hub.verify_token=" + url.QueryEscape(in.Token)
	}
	return s.client.Challenge(ctx, in.Callback, query, in.Challenge, false)
}

// Send posts the content (WebSub, section 7). The body of the answer is ignored.
func (s *Sender) Send(ctx context.Context, n cloud.Notification) error {
	links := "<" + hubURL(s.publicURL, uri.Escape(n.Hub)) + `>; rel="hub", <` + uri.Escape(n.Topic) + `>; rel="self"`
	header := make([]outbound.Header, 0, 3)
	header = append(header,
		outbound.Header{Name: "Content-Type", Value: cmp.Or(n.ContentType, "application/octet-stream")},
		outbound.Header{Name: "Link", Value: links})
	if n.Protocol.Normalised() {
		// Superfeedr sends these headers with its normalised formats.
		header = append(header,
			outbound.Header{Name: "X-PubSubHubbub-Topic", Value: uri.Escape(n.Topic)},
			outbound.Header{Name: "X-PubSubHubbub-Callback", Value: uri.Escape(n.Callback)})
	}
	if n.Secret != "" {
		signature, err := sign(n)
		if err != nil {
			return cloud.Failf(cloud.CauseInternal, "the cloud could not read its copy of the feed")
		}
		header = append(header, outbound.Header{Name: "X-Hub-Signature", Value: signature})
	}
	reply, err := s.client.Call(ctx, outbound.Request{
		Method:     http.MethodPost,
		URL:        n.Callback,
		Header:     header,
		Body:       n.Body,
		Spilled:    n.Spilled,
		Background: n.Background,
	})
	// A subscriber that answered 2xx has the notification, even if the body of its answer then broke off. A firewall's
	// challenge for bots is also a 2xx, but there the client reports the status itself as the failure.
	if err != nil && reply.Status/100 == 2 && cloud.AsFailure(err).Cause != cloud.CauseStatus {
		return nil
	}
	return err
}

// Signature returns the X-Hub-Signature of a body. It uses SHA-1 for PuSH 0.3, which knows no other hash, and SHA-256
// for WebSub.
func Signature(protocol cloud.Protocol, secret string, body []byte) string {
	sub := cloud.Subscription{Protocol: protocol, Secret: secret}
	signature, _ := sign(cloud.Notification{Subscription: sub, Body: body}) // Only a spilled body can fail to be read.
	return signature
}

func sign(n cloud.Notification) (string, error) {
	prefix, newHash := "sha256=", sha256.New
	if n.Dialect() == cloud.PuSH {
		prefix, newHash = "sha1=", sha1.New
	}
	mac := hmac.New(newHash, []byte(n.Secret))
	mac.Write(n.Body)
	if n.Spilled != nil {
		if _, err := io.Copy(mac, n.Spilled.Reader()); err != nil {
			return "", err
		}
	}
	return prefix + hex.EncodeToString(mac.Sum(nil)), nil
}
