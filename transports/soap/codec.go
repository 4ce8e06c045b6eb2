// Package soap speaks rssCloud and weblogUpdates over SOAP 1.1.
package soap

import (
	"encoding/xml"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"rsscloud/cloud"
	"rsscloud/transports/internal/inbound"
	"rsscloud/transports/internal/xmltree"
	"rsscloud/transports/rsscloud"
)

const (
	envelopeSpace = "http://schemas.xmlsoap.org/soap/envelope/"
	soap12Space   = "http://www.w3.org/2003/05/soap-envelope"
	nextActor     = "http://schemas.xmlsoap.org/soap/actor/next"

	envelopeStart = `<?xml version="1.0" encoding="UTF-8"?>` + "\n" + `<SOAP-ENV:Envelope xmlns:SOAP-ENV="` + envelopeSpace +
		`" xmlns:xsd="http://www.w3.org/2001/XMLSchema" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"><SOAP-ENV:Body>`
	envelopeEnd = "</SOAP-ENV:Body></SOAP-ENV:Envelope>\n"
)

// An Arg is one element of a call or a reply.
type Arg struct {
	Name  string
	Type  string // in XML Schema, such as "string"; Frontier reads a value by its type
	Value string
	Parts []Arg // the members of a compound value, which has no Type or Value
}

// Encode builds a call or a reply: an envelope whose body is one element that holds args. Names must be XML names.
func Encode(name xml.Name, args ...Arg) []byte {
	out := add(make([]byte, 0, 2*len(envelopeStart)), envelopeStart, "<", name.Local)
	if name.Space != "" {
		out = add(out, ` xmlns="`, xmltree.Escape(name.Space), `"`)
	}
	return add(addArgs(add(out, ">"), args), "</", name.Local, ">", envelopeEnd)
}

func addArgs(out []byte, args []Arg) []byte {
	for _, arg := range args {
		out = add(out, "<", arg.Name)
		if arg.Type != "" {
			out = add(out, ` xsi:type="xsd:`, arg.Type, `"`)
		}
		out = add(addArgs(add(out, ">", xmltree.Escape(arg.Value)), arg.Parts), "</", arg.Name, ">")
	}
	return out
}

func add(out []byte, pieces ...string) []byte {
	for _, piece := range pieces {
		out = append(out, piece...)
	}
	return out
}

// EncodeFault builds the reply of a call that failed. The code is one of SOAP's own, such as "Client".
func EncodeFault(code, message string) string {
	return envelopeStart + "<SOAP-ENV:Fault><faultcode>SOAP-ENV:" + code + "</faultcode><faultstring>" +
		xmltree.Escape(message) + "</faultstring></SOAP-ENV:Fault>" + envelopeEnd
}

// A Call is a decoded call.
type Call struct {
	Method xml.Name
	args   []*xmltree.Element
}

// DecodeCall reads a call. Its errors are refusals that can be sent to the caller.
func DecodeCall(body []byte) (Call, error) {
	envelope, err := xmltree.Parse(body)
	if err != nil {
		return Call{}, cloud.Errorf(cloud.Invalid, "Bad SOAP call. Cause: %s.", inbound.Clip(err.Error()))
	}
	if !envelope.Is("Envelope") {
		return Call{}, cloud.Errorf(cloud.Invalid, `Bad SOAP call, missing "Envelope" element.`)
	}
	if envelope.Name.Space == soap12Space {
		return Call{}, refusal("VersionMismatch", "Bad SOAP call: it is in SOAP 1.2, and this cloud speaks SOAP 1.1.")
	}
	for _, header := range envelope.Child("Header").All() {
		if mandatory(header) {
			return Call{}, refusal("MustUnderstand", fmt.Sprintf("Can't make the call because the header %q is not understood.", inbound.Clip(header.Name.Local)))
		}
	}
	method := envelope.Child("Body").First()
	if method == nil {
		return Call{}, cloud.Errorf(cloud.Invalid, `Bad SOAP call, missing "Body" element or the method inside it.`)
	}
	return Call{Method: method.Name, args: method.Children}, nil
}

func refusal(code, message string) error {
	return &cloud.Error{Code: cloud.Invalid, Message: message, Err: &rsscloud.Fault{Code: code, Message: message}}
}

// mandatory reports whether a header is meant for us and may not be ignored (SOAP 1.1, sections 4.2.2 and 4.2.3).
func mandatory(header *xmltree.Element) bool {
	must := false
	for _, attr := range header.Attrs {
		if attr.Name.Local == "actor" && attr.Value != nextActor {
			return false
		}
		must = must || attr.Name.Local == "mustUnderstand" && (attr.Value == "1" || attr.Value == "true")
	}
	return must
}

// Strings returns the values of an argument, found by its local name or, as Radio names them, by its position from
// 1. A list may be one element with items inside, or the element repeated.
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

// DecodeResponse returns the text of a reply's first value, a boolean being "true" or "false". A fault is returned
// as an *rsscloud.Fault.
func DecodeResponse(body []byte) (string, error) {
	envelope, err := xmltree.Parse(body)
	if err != nil {
		return "", fmt.Errorf("read SOAP reply: %w", err)
	}
	if !envelope.Is("Envelope") || envelope.Child("Body") == nil {
		return "", errors.New("read SOAP reply: there is no Envelope with a Body")
	}
	if fault := envelope.Child("Body").Child("Fault"); fault != nil {
		code := fault.Child("faultcode").Text()
		return "", &rsscloud.Fault{Code: code[strings.IndexByte(code, ':')+1:], Message: fault.Child("faultstring").Text()}
	}
	value := envelope.Child("Body").First()
	for value.First() != nil {
		value = value.First()
	}
	switch text := value.Text(); text {
	case "1", "0": // a literal reply does not say that these are booleans
		return strconv.FormatBool(text == "1"), nil
	default:
		return text, nil
	}
}
