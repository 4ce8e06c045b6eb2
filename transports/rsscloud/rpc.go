package rsscloud

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/maypok86/otter/v2"

	"rsscloud/cloud"
	"rsscloud/transports/internal/inbound"
	"rsscloud/transports/outbound"
)

// Subscribers give the same few answers again and again, and decoding one costs a fifth of a whole notification.
// So each distinct answer is decoded once.
const (
	rememberedAnswers = 512
	rememberedSize    = 2048
)

// A Fault is an XML-RPC or SOAP fault.
type Fault struct{ Code, Message string }

func (f *Fault) Error() string { return "fault " + f.Code + ": " + f.Message }

// A Codec is the part of an RPCSender that differs between XML-RPC and SOAP.
type Codec struct {
	Name string
	Encoding
	// Decode returns the text of a reply's value, a *Fault, or another error for what is no reply in the protocol.
	Decode func(reply []byte) (string, error)
}

// An RPCSender notifies subscribers by calling their procedure.
type RPCSender struct {
	notifier *Notifier
	codec    Codec
	answers  *otter.Cache[string, answer]
}

type answer struct {
	value string
	err   error
}

var _ cloud.Sender = (*RPCSender)(nil)

// NewRPCSender returns a sender that speaks codec's protocol.
func NewRPCSender(client *outbound.Client, publicURL string, codec Codec) *RPCSender {
	return &RPCSender{
		notifier: NewNotifier(client, publicURL, codec.Encoding),
		codec:    codec,
		answers:  otter.Must(&otter.Options[string, answer]{MaximumSize: rememberedAnswers}),
	}
}

// Verify makes a test call, which must return true: a page that says 200 to anything has not consented.
func (s *RPCSender) Verify(ctx context.Context, in cloud.Intent) error {
	reply, err := s.notifier.Notify(ctx, &cloud.Notification{Subscription: in.Subscription}, true)
	value, err := s.judge(in.Callback, reply, err)
	if err == nil && value != "1" && !strings.EqualFold(value, "true") {
		return rejected(reply, "its procedure did not return true")
	}
	return err
}

// Send calls the subscriber's procedure. Any value but false counts as delivered, and so does an empty 2xx. A page
// that is no reply at all does not: the callback spoke the protocol when it consented, so something is in the way.
func (s *RPCSender) Send(ctx context.Context, n cloud.Notification) error {
	reply, err := s.notifier.Notify(ctx, &n, false)
	if err == nil && len(bytes.TrimSpace(reply.Body)) == 0 {
		return nil
	}
	value, err := s.judge(n.Callback, reply, err)
	if err == nil && strings.EqualFold(value, "false") {
		return rejected(reply, "its procedure returned false")
	}
	return err
}

// judge returns the value of a call that ended in reply and callErr, or its failure.
func (s *RPCSender) judge(callback string, reply outbound.Reply, callErr error) (string, error) {
	if callErr != nil && len(reply.Body) == 0 {
		return "", callErr
	}
	got := s.decode(reply.Body)
	fault, isFault := errors.AsType[*Fault](got.err)
	switch {
	case isFault && callErr != nil: // SOAP's faults come with 500
		failure := *cloud.AsFailure(callErr)
		failure.Detail += ", with " + fault.Describe(callback)
		return "", &failure
	case isFault:
		return "", rejected(reply, "it answered with "+fault.Describe(callback))
	case callErr != nil:
		return "", callErr
	case got.err != nil:
		return "", rejected(reply, "its answer was not a reply in "+s.codec.Name)
	}
	return got.value, nil
}

func (s *RPCSender) decode(body []byte) (got answer) {
	if len(body) > rememberedSize {
		got.value, got.err = s.codec.Decode(body)
		return got
	}
	key := string(body)
	got, known := s.answers.GetIfPresent(key)
	if !known {
		got.value, got.err = s.codec.Decode(body)
		s.answers.Set(key, got)
	}
	return got
}

func rejected(reply outbound.Reply, detail string) error {
	return &cloud.Failure{Cause: cloud.CauseRejected, Status: reply.Status, Detail: detail}
}

// Describe words a fault that came from callback, for a feed's public history.
func (f *Fault) Describe(callback string) string {
	return fmt.Sprintf("the fault %q", Redact(f.Code+": "+f.Message, callback))
}

// Redact makes a server's words fit for a feed's public history. Servers quote the request, so the callback's path and
// query are taken out, and any part of them that is long enough to be a token.
func Redact(text, callback string) string {
	const tokenLength = 8
	if u, err := url.Parse(callback); err == nil {
		query, _ := url.QueryUnescape(u.RawQuery)
		secrets := []string{u.EscapedPath(), u.Path, u.RawQuery, query}
		for _, part := range strings.FieldsFunc(strings.Join(secrets, "/"), func(r rune) bool { return strings.ContainsRune("/&=;", r) }) {
			if len(part) >= tokenLength {
				secrets = append(secrets, part)
			}
		}
		for _, secret := range secrets {
			if len(secret) > 1 {
				text = strings.ReplaceAll(text, secret, "*")
			}
		}
	}
	return inbound.Clip(text)
}
