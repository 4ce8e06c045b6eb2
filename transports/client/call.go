package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"rsscloud/internal/uri"
	"rsscloud/transports/internal/inbound"
	"rsscloud/transports/internal/xmltree"
	"rsscloud/transports/rest"
	"rsscloud/transports/rsscloud"
	"rsscloud/transports/soap"
	"rsscloud/transports/xmlrpc"
)

// Each call here returns the service's own message, if it gave one.

// soapName keeps a feed's registerProcedure from adding markup to an envelope.
var soapName = regexp.MustCompile(`^[A-Za-z_][\w.-]*$`)

func (c *Client) callREST(ctx context.Context, to string, form url.Values) (string, error) {
	got, err := c.postForm(ctx, to, form)
	if err != nil {
		return "", err
	}
	answer, ok := decodeREST(got.body)
	switch {
	case !ok || answer.Success && !got.ok():
		return "", got.notIn("rssCloud")
	case !answer.Success:
		return "", &Refusal{Message: answer.Message}
	}
	return answer.Message, nil
}

// decodeREST reads XML or JSON whatever the Content-Type says, and whatever the root element is called.
func decodeREST(body []byte) (rest.Reply, bool) {
	var answer rest.Reply
	if json.Unmarshal(body, &answer) == nil {
		return answer, bytes.Contains(body, []byte(`"success"`))
	}
	root, err := xmltree.Parse(body)
	if err != nil {
		return answer, false
	}
	judged := false
	for _, attr := range root.Attrs {
		switch attr.Name.Local {
		case "success":
			answer.Success, judged = isTrue(attr.Value), true
		case "msg":
			answer.Message = attr.Value
		}
	}
	return answer, judged
}

func (c *Client) callXMLRPC(ctx context.Context, to, method string, params ...any) (string, error) {
	body, err := xmlrpc.EncodeCall(method, params...)
	if err != nil {
		return "", err
	}
	got, err := c.post(ctx, to, http.Header{"Content-Type": {"text/xml"}}, body)
	if err != nil {
		return "", err
	}
	value, err := xmlrpc.DecodeResponse(got.body)
	if err != nil || !got.ok() {
		return "", got.rpcError("XML-RPC", err)
	}
	// Virtuoso spells it flError.
	if failed := cmp.Or(value.Member("flerror").String(), value.Member("flError").String()); failed != "" {
		return verdict(!isTrue(failed), value.Member("message").String())
	}
	return verdict(isTrue(value.String()), "")
}

// callSOAP calls as Radio does, with no namespace and the path as SOAPAction, by which Frontier finds its handler.
// The first value of the reply says whether the call worked or, if it is flerror, whether it failed.
func (c *Client) callSOAP(ctx context.Context, to, method string, args ...soap.Arg) (string, error) {
	if !soapName.MatchString(method) {
		return "", fmt.Errorf("%q is not a method name in SOAP", inbound.Clip(method))
	}
	header := http.Header{"Content-Type": {inbound.XML}}
	if u, err := url.Parse(to); err == nil {
		header["SOAPAction"] = []string{`"` + uri.Escape(u.EscapedPath()) + `"`}
	}
	got, err := c.post(ctx, to, header, soap.Encode(xml.Name{Local: method}, args...))
	if err != nil {
		return "", err
	}
	value, err := soap.DecodeResponse(got.body)
	if err != nil || !got.ok() {
		return "", got.rpcError("SOAP", err)
	}
	envelope, _ := xmltree.Parse(got.body) // it was just decoded
	response := envelope.Child("Body").First()
	if result := response.First(); result.Child("flerror") != nil {
		return verdict(!isTrue(result.Child("flerror").Text()), result.Child("message").Text())
	}
	return verdict(isTrue(value), response.Child("msg").Text())
}

func soapText(name, value string) soap.Arg { return soap.Arg{Name: name, Type: "string", Value: value} }

func (c *Client) callHub(ctx context.Context, to string, form url.Values) (string, error) {
	got, err := c.postForm(ctx, to, form)
	switch {
	case err != nil:
		return "", err
	case got.ok():
		return statusText(got.status), nil
	case got.status/100 != 4, got.status == http.StatusNotFound, got.status == http.StatusMethodNotAllowed:
		return "", &StatusError{got.status}
	}
	message := statusText(got.status)
	// A hub should give its reason in plain text (WebSub, section 5.1.2). Markup is some error page.
	if reason := strings.TrimSpace(string(got.body)); reason != "" && reason[0] != '<' {
		message += ": " + inbound.Clip(reason)
	}
	return "", &Refusal{Message: message}
}

func verdict(worked bool, message string) (string, error) {
	if !worked {
		return "", &Refusal{Message: cmp.Or(message, "the call did not return true")}
	}
	return message, nil
}

func isTrue(text string) bool {
	b, _ := strconv.ParseBool(strings.TrimSpace(text))
	return b
}

func (r reply) rpcError(protocol string, err error) error {
	if fault, ok := errors.AsType[*rsscloud.Fault](err); ok {
		return &Refusal{Message: cmp.Or(fault.Message, fault.Error()), fault: true}
	}
	return r.notIn(protocol)
}

func (r reply) notIn(protocol string) error {
	if !r.ok() {
		return &StatusError{r.status}
	}
	return fmt.Errorf("its answer is not a reply in %s", protocol)
}

func unknownProtocol(p Protocol) error {
	return fmt.Errorf("protocol %d can't be used for that", uint8(p))
}
