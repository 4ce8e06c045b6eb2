package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"rsscloud/internal/uri"
	"rsscloud/transports/internal/inbound"
	"rsscloud/transports/internal/restwire"
	"rsscloud/transports/internal/rpc"
	"rsscloud/transports/internal/soapwire"
	"rsscloud/transports/internal/xmlrpcwire"
	"rsscloud/transports/internal/xmltree"
)

// This file makes one call in each protocol. Each call returns the service's own message, if it gave one.

func (c *Client) callREST(ctx context.Context, to string, form url.Values) (string, error) {
	got, err := c.postForm(ctx, to, form)
	if err != nil {
		return "", err
	}
	answer, isReply := restwire.Decode(got.body, got.header.Get("Content-Type"))
	switch {
	case !isReply, answer.Success && !got.ok():
		return "", got.protocolError("rssCloud")
	case !answer.Success:
		return "", &Refusal{Message: answer.Message}
	}
	return answer.Message, nil
}

func (c *Client) callXMLRPC(ctx context.Context, to, method string, params ...any) (string, error) {
	body, err := xmlrpcwire.EncodeCall(method, params...)
	if err != nil {
		return "", err
	}
	got, err := c.post(ctx, to, http.Header{"Content-Type": {xmlrpcwire.ContentType}}, body)
	if err != nil {
		return "", err
	}
	value, err := xmlrpcwire.DecodeResponse(got.body, got.header.Get("Content-Type"))
	if err != nil || !got.ok() {
		return "", got.rpcError("XML-RPC", err)
	}
	if flerror := value.Member("flerror").String(); flerror != "" {
		return messageOrRefusal(!xmltree.IsTrue(flerror), value.Member("message").String())
	}
	return messageOrRefusal(xmltree.IsTrue(value.String()), "")
}

// callSOAP sends the URL's path as SOAPAction, as Radio does, because Frontier finds its handler by that header.
func (c *Client) callSOAP(ctx context.Context, to, method string, args ...soapwire.Arg) (string, error) {
	if !soapwire.IsMethodName(method) { // The method may be a feed's registerProcedure.
		return "", fmt.Errorf("%q is not a method name in SOAP", inbound.Clip(method))
	}
	header := http.Header{"Content-Type": {inbound.XML}}
	if u, err := url.Parse(to); err == nil {
		header["SOAPAction"] = []string{`"` + uri.Escape(u.EscapedPath()) + `"`}
	}
	got, err := c.post(ctx, to, header, soapwire.EncodeCall(method, args...))
	if err != nil {
		return "", err
	}
	response, err := soapwire.DecodeResponse(got.body, got.header.Get("Content-Type"))
	if err != nil || !got.ok() {
		return "", got.rpcError("SOAP", err)
	}
	if failed, message, ok := response.WeblogResult(); ok {
		return messageOrRefusal(!failed, message)
	}
	return messageOrRefusal(xmltree.IsTrue(response.Value()), response.Message())
}

func (c *Client) callHub(ctx context.Context, to string, form url.Values) (string, error) {
	got, err := c.postForm(ctx, to, form)
	if err != nil {
		return "", err
	}
	message := statusText(got.status)
	if got.ok() {
		return message, nil
	}
	if !isHubRefusal(got.status) {
		return "", &StatusError{Status: got.status}
	}
	// A hub should give its reason in plain text (WebSub, section 5.1.2). A body with markup is only an error page.
	if reason := strings.TrimSpace(string(got.body)); reason != "" && reason[0] != '<' {
		message += ": " + inbound.Clip(reason)
	}
	return "", &Refusal{Message: message}
}

// isHubRefusal is true of every 4xx but 404 and 405, which suggest that there is no hub at the URL.
func isHubRefusal(status int) bool {
	return status/100 == 4 && status != http.StatusNotFound && status != http.StatusMethodNotAllowed
}

func messageOrRefusal(worked bool, message string) (string, error) {
	if !worked {
		return "", &Refusal{Message: cmp.Or(message, "the call did not return true")}
	}
	return message, nil
}

// rpcError returns the error for an XML-RPC or SOAP call that gave no value.
func (r reply) rpcError(protocol string, decodeErr error) error {
	if fault, ok := errors.AsType[*rpc.Fault](decodeErr); ok {
		return &Refusal{Message: cmp.Or(fault.Message, fault.Error()), isFault: true}
	}
	return r.protocolError(protocol)
}

// protocolError returns the error for an answer that is not a valid reply in the protocol.
func (r reply) protocolError(protocol string) error {
	if !r.ok() {
		return &StatusError{Status: r.status}
	}
	return fmt.Errorf("its answer is not a reply in %s", protocol)
}
