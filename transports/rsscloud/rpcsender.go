package rsscloud

import (
	"bytes"
	"context"
	"errors"
	"strings"

	"github.com/maypok86/otter/v2"

	"rsscloud/cloud"
	"rsscloud/transports/internal/rpc"
	"rsscloud/transports/outbound"
)

// Subscribers give the same few replies again and again, and decoding one costs a fifth of a whole notification.
// An RPCSender therefore caches the replies that it has decoded.
const (
	maxCachedReplies    = 512
	maxCachedReplyBytes = 2048
)

// A Codec is the part of an RPCSender that differs between XML-RPC and SOAP.
type Codec struct {
	Name string
	Encoding
	// Decode returns the text of a reply's value, an *rpc.Fault, or another error if the body is not a reply in
	// the protocol.
	Decode func(reply []byte) (string, error)
}

// An RPCSender notifies subscribers by calling their procedure.
type RPCSender struct {
	notifier *Notifier
	codec    Codec
	replies  *otter.Cache[string, decodedReply]
}

type decodedReply struct {
	value string
	err   error
}

var _ cloud.Sender = (*RPCSender)(nil)

// NewRPCSender returns a sender that speaks codec's protocol.
func NewRPCSender(client *outbound.Client, publicURL string, codec Codec) *RPCSender {
	return &RPCSender{
		notifier: NewNotifier(client, publicURL, codec.Encoding),
		codec:    codec,
		replies:  otter.Must(&otter.Options[string, decodedReply]{MaximumSize: maxCachedReplies}),
	}
}

// Verify makes a test call, which must return true. A status of 200 is not enough, since some pages answer every
// request with it.
func (s *RPCSender) Verify(ctx context.Context, in cloud.Intent) error {
	reply, callErr := s.notifier.Test(ctx, in.Subscription)
	value, err := s.returnValue(in.Callback, reply, callErr)
	if err != nil {
		return err
	}
	if value != "1" && !strings.EqualFold(value, "true") {
		return rejected(reply, "its procedure did not return true")
	}
	return nil
}

// Send calls the subscriber's procedure. Any value but false counts as delivered, and so does an empty 2xx. A body
// that is not a reply in the protocol is a failure: the callback spoke the protocol when it consented, so something
// else must be answering in its place.
func (s *RPCSender) Send(ctx context.Context, n cloud.Notification) error {
	reply, callErr := s.notifier.Notify(ctx, &n)
	if callErr == nil && len(bytes.TrimSpace(reply.Body)) == 0 {
		return nil
	}
	value, err := s.returnValue(n.Callback, reply, callErr)
	if err != nil {
		return err
	}
	if strings.EqualFold(value, "false") {
		return rejected(reply, "its procedure returned false")
	}
	return nil
}

// returnValue takes the outcome of an HTTP request, and returns the value that the procedure returned or why the call
// failed.
func (s *RPCSender) returnValue(callback string, reply outbound.Reply, callErr error) (string, error) {
	if callErr != nil && len(reply.Body) == 0 {
		return "", callErr
	}
	value, decodeErr := s.decode(reply.Body)
	fault, isFault := errors.AsType[*rpc.Fault](decodeErr)
	switch {
	case isFault && callErr != nil: // SOAP sends its faults with the status 500.
		failure := *cloud.AsFailure(callErr)
		failure.Detail += ", with " + DescribeFault(fault, callback)
		return "", &failure
	case isFault:
		return "", rejected(reply, "it answered with "+DescribeFault(fault, callback))
	case callErr != nil:
		return "", callErr
	case decodeErr != nil:
		return "", rejected(reply, "its answer was not a reply in "+s.codec.Name)
	}
	return value, nil
}

// decode is the codec's Decode, with a cache.
func (s *RPCSender) decode(body []byte) (string, error) {
	if len(body) > maxCachedReplyBytes {
		return s.codec.Decode(body)
	}
	key := string(body)
	if cached, ok := s.replies.GetIfPresent(key); ok {
		return cached.value, cached.err
	}
	value, err := s.codec.Decode(body)
	s.replies.Set(key, decodedReply{value: value, err: err})
	return value, err
}

func rejected(reply outbound.Reply, detail string) error {
	return &cloud.Failure{Cause: cloud.CauseRejected, Status: reply.Status, Detail: detail}
}
