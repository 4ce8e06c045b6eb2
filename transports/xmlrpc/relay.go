package xmlrpc

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"rsscloud/cloud"
	"rsscloud/transports/internal/rpc"
	"rsscloud/transports/internal/xmlrpcwire"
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

// URL returns the ping server's URL.
func (r *Relay) URL() string { return r.url }

// Ping calls extendedPing. A server that answers with a fault may not have that method, so Ping then calls the older
// ping, as WordPress does.
func (r *Relay) Ping(ctx context.Context, w cloud.WeblogChange) error {
	result, err := r.call(ctx, "weblogUpdates.extendedPing", w.Name, w.Site, w.Site, w.Feed)
	if isFault(err) {
		result, err = r.call(ctx, "weblogUpdates.ping", w.Name, w.Site)
	}
	if fault, ok := errors.AsType[*rpc.Fault](err); ok {
		return cloud.Failf(cloud.CauseRejected, "it answered with %s", rsscloud.DescribeFault(fault, r.url))
	}
	if err != nil {
		return err
	}
	if isRefusal(result) {
		message := rsscloud.Redact(result.Member("message").String(), r.url)
		return cloud.Failf(cloud.CauseRejected, "it answered no: %q", message)
	}
	return nil
}

// isRefusal reports whether a ping's result says that it failed. Some servers send flerror as a number or a string,
// and some send a bare boolean in place of the struct.
func isRefusal(result xmlrpcwire.Value) bool {
	flerror := result.Member("flerror").String()
	return flerror == "1" || strings.EqualFold(flerror, "true") || result.String() == "false"
}

func isFault(err error) bool {
	_, ok := errors.AsType[*rpc.Fault](err)
	return ok
}

// call makes one call. Its error is an *rpc.Fault or a *cloud.Failure.
func (r *Relay) call(ctx context.Context, method string, params ...any) (xmlrpcwire.Value, error) {
	body, err := xmlrpcwire.EncodeCall(method, params...)
	if err != nil {
		return xmlrpcwire.Value{}, cloud.AsFailure(err)
	}
	reply, err := r.client.Call(ctx, outbound.Request{
		Method:            http.MethodPost,
		URL:               r.url,
		Header:            []outbound.Header{{Name: "Content-Type", Value: xmlrpcwire.ContentType}},
		Body:              body,
		SameHostRedirects: true,
	})
	if err != nil {
		return xmlrpcwire.Value{}, err
	}
	result, err := xmlrpcwire.DecodeResponse(reply.Body, "")
	if err != nil && !isFault(err) {
		// The answer may be from a proxy in front of a server that is down. CauseBroken makes the next try wait longer.
		return xmlrpcwire.Value{}, cloud.Failf(cloud.CauseBroken, "its answer was not a reply in XML-RPC")
	}
	return result, err
}
