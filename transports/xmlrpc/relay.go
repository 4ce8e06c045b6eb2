package xmlrpc

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"rsscloud/cloud"
	"rsscloud/transports/outbound"
	"rsscloud/transports/rsscloud"
)

// A Relay passes weblog pings on to one ping server.
type Relay struct {
	client *outbound.Client
	url    string
}

var _ cloud.Relay = (*Relay)(nil)

// NewRelay returns the Relay for the ping server at url.
func NewRelay(client *outbound.Client, url string) *Relay { return &Relay{client: client, url: url} }

// URL is the ping server's.
func (r *Relay) URL() string { return r.url }

// Ping calls extendedPing. A server that answers with a fault may not have that method, and gets ping, as it would
// from WordPress.
func (r *Relay) Ping(ctx context.Context, w cloud.WeblogChange) error {
	result, err := r.call(ctx, "weblogUpdates.extendedPing", w.Name, w.Site, w.Site, w.Feed)
	if _, ok := errors.AsType[*rsscloud.Fault](err); ok {
		result, err = r.call(ctx, "weblogUpdates.ping", w.Name, w.Site)
	}
	if fault, ok := errors.AsType[*rsscloud.Fault](err); ok {
		return cloud.Failf(cloud.CauseRejected, "it answered with %s", fault.Describe(r.url))
	}
	// Some servers send flerror as a number or a string, and some a bare boolean in place of the struct.
	if flerror := result.Member("flerror").String(); flerror == "1" || strings.EqualFold(flerror, "true") || result.String() == "false" {
		return cloud.Failf(cloud.CauseRejected, "it answered no: %q", rsscloud.Redact(result.Member("message").String(), r.url))
	}
	return err
}

// call returns a *rsscloud.Fault or a *cloud.Failure.
func (r *Relay) call(ctx context.Context, method string, params ...any) (Value, error) {
	body, err := EncodeCall(method, params...)
	if err != nil {
		return Value{}, cloud.AsFailure(err)
	}
	reply, err := r.client.Call(ctx, outbound.Request{
		Method: http.MethodPost, URL: r.url, Header: []outbound.Header{{Name: "Content-Type", Value: "text/xml"}}, Body: body, SameHostRedirects: true,
	})
	if err != nil {
		return Value{}, err
	}
	result, err := DecodeResponse(reply.Body)
	if _, isFault := errors.AsType[*rsscloud.Fault](err); err != nil && !isFault {
		// As from a proxy in front of a server that is down, which is worth the longer wait.
		return Value{}, cloud.Failf(cloud.CauseBroken, "its answer was not a reply in XML-RPC")
	}
	return result, err
}
