package soapwire

import (
	"encoding/xml"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"rsscloud/cloud"
	"rsscloud/transports/internal/inbound"
	"rsscloud/transports/internal/rpc"
	"rsscloud/transports/internal/xmltree"
)

const (
	soap12Namespace = "http://www.w3.org/2003/05/soap-envelope"
	nextActor       = "http://schemas.xmlsoap.org/soap/actor/next"
)

// A Call is a decoded call.
type Call struct {
	Method xml.Name
	args   []*xmltree.Element
}

// DecodeCall reads a call. Its errors are refusals that can be sent to the caller.
func DecodeCall(body []byte, contentType string) (Call, error) {
	envelope, err := xmltree.Parse(body, contentType)
	if err != nil {
		return Call{}, cloud.Errorf(cloud.Invalid, "Bad SOAP call. Cause: %s.", inbound.Clip(err.Error()))
	}
	if !envelope.Is("Envelope") {
		return Call{}, cloud.Errorf(cloud.Invalid, `Bad SOAP call, missing "Envelope" element.`)
	}
	if envelope.Name.Space == soap12Namespace {
		return Call{}, refusalWithCode("VersionMismatch", "Bad SOAP call: it is in SOAP 1.2, and this cloud speaks SOAP 1.1.")
	}
	for _, header := range envelope.Child("Header").All() {
		if mustUnderstand(header) {
			message := fmt.Sprintf("Can't make the call because the header %q is not understood.", inbound.Clip(header.Name.Local))
			return Call{}, refusalWithCode("MustUnderstand", message)
		}
	}
	method := envelope.Child("Body").First()
	if method == nil {
		return Call{}, cloud.Errorf(cloud.Invalid, `Bad SOAP call, missing "Body" element or the method inside it.`)
	}
	return Call{Method: method.Name, args: method.Children}, nil
}

// refusalWithCode returns a refusal that must be sent with a particular fault code.
func refusalWithCode(code, message string) error {
	return &cloud.Error{Code: cloud.Invalid, Message: message, Err: &rpc.Fault{Code: code, Message: message}}
}

// mustUnderstand reports whether a header is meant for this receiver and may not be ignored (SOAP 1.1, sections 4.2.2
// and 4.2.3).
func mustUnderstand(header *xmltree.Element) bool {
	must := false
	for _, attr := range header.Attrs {
		switch attr.Name.Local {
		case "actor":
			if attr.Value != nextActor {
				return false
			}
		case "mustUnderstand":
			if attr.Value == "1" || attr.Value == "true" {
				must = true
			}
		}
	}
	return must
}

// Strings returns the values of an argument. It finds the argument by its local name or by its position, since Radio
// names its arguments param1, param2 and so on. A list may be one element with items inside, or a repeated element.
func (c Call) Strings(name string, position int) []string {
	var values []string
	positional := "param" + strconv.Itoa(position)
	for _, arg := range c.args {
		if !arg.Is(name) && !arg.Is(positional) {
			continue
		}
		if len(arg.Children) == 0 {
			values = append(values, arg.Text())
		}
		for _, item := range arg.Children {
			values = append(values, item.Text())
		}
	}
	return values
}

// String returns the first of Strings, or "".
func (c Call) String(name string, position int) string {
	if values := c.Strings(name, position); len(values) > 0 {
		return values[0]
	}
	return ""
}

// A Response is a decoded reply that is not a fault.
type Response struct{ element *xmltree.Element }

// DecodeResponse reads the reply to a call. A fault is returned as an *rpc.Fault.
func DecodeResponse(body []byte, contentType string) (Response, error) {
	envelope, err := xmltree.Parse(body, contentType)
	if err != nil {
		return Response{}, fmt.Errorf("read SOAP reply: %w", err)
	}
	soapBody := envelope.Child("Body")
	if !envelope.Is("Envelope") || soapBody == nil {
		return Response{}, errors.New("read SOAP reply: there is no Envelope with a Body")
	}
	if fault := soapBody.Child("Fault"); fault != nil {
		code := fault.Child("faultcode").Text()
		withoutPrefix := code[strings.IndexByte(code, ':')+1:]
		return Response{}, &rpc.Fault{Code: withoutPrefix, Message: fault.Child("faultstring").Text()}
	}
	return Response{soapBody.First()}, nil
}

// Value returns the text of the reply's first value. A literal reply does not give types, so 1 and 0 are taken for
// booleans, and returned as "true" and "false".
func (r Response) Value() string {
	value := r.element
	for value.First() != nil {
		value = value.First()
	}
	text := value.Text()
	switch text {
	case "1":
		return "true"
	case "0":
		return "false"
	}
	return text
}

// Message returns the text that rssCloud's replies carry beside their value, or "".
func (r Response) Message() string { return r.element.Child("msg").Text() }

// WeblogResult reads the reply to a weblogUpdates ping. ok is false if the reply has another form.
func (r Response) WeblogResult() (failed bool, message string, ok bool) {
	result := r.element.First()
	flerror := result.Child("flerror")
	if flerror == nil {
		return false, "", false
	}
	return xmltree.IsTrue(flerror.Text()), result.Child("message").Text(), true
}
