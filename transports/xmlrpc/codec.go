// Package xmlrpc speaks rssCloud and weblogUpdates over XML-RPC.
package xmlrpc

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	kolo "github.com/kolo/xmlrpc"

	"rsscloud/cloud"
	"rsscloud/transports/internal/inbound"
	"rsscloud/transports/internal/xmltree"
	"rsscloud/transports/rsscloud"
)

const (
	responseStart = `<?xml version="1.0" encoding="UTF-8"?>` + "\n<methodResponse>"
	responseEnd   = "</methodResponse>\n"
	resultStart   = responseStart + "<params><param><value>"
	resultEnd     = "</value></param></params>" + responseEnd

	// True is the reply of a call that worked.
	True = resultStart + "<boolean>1</boolean>" + resultEnd

	// faultCode is the one code that the reference server uses. XML-RPC itself defines none.
	faultCode = 4
)

// A Call is a decoded method call.
type Call struct {
	Method string
	Params []Value
}

// A Value is an XML-RPC value. Its type is not checked, since clients send ports as both numbers and strings.
type Value struct{ element *xmltree.Element }

// String returns the text of a scalar, a boolean being "true" or "false". It is "" for an array or a struct.
func (v Value) String() string {
	typed := v.element.First()
	if typed == nil {
		return v.element.Text() // a value with no type is a string
	}
	if typed.Is("boolean") {
		if b, err := strconv.ParseBool(typed.Text()); err == nil {
			return strconv.FormatBool(b)
		}
	}
	return typed.Text()
}

// Strings returns the items of an array. Any other value is a list of one.
func (v Value) Strings() []string {
	array := v.element.Child("array")
	if array == nil {
		return []string{v.String()}
	}
	var items []string
	for _, item := range array.Child("data").All() {
		items = append(items, Value{item}.String())
	}
	return items
}

// Member returns a member of a struct, or an empty Value.
func (v Value) Member(name string) Value {
	for _, member := range v.element.Child("struct").All() {
		if strings.EqualFold(member.Child("name").Text(), name) { // Virtuoso spells one flError
			return Value{member.Child("value")}
		}
	}
	return Value{}
}

// Param returns a parameter by its position from 0, or an empty Value.
func (c Call) Param(i int) Value {
	if i >= len(c.Params) {
		return Value{}
	}
	return c.Params[i]
}

// EncodeCall builds a method call from strings, numbers, booleans and slices of them.
func EncodeCall(method string, params ...any) ([]byte, error) {
	return kolo.EncodeMethodCall(xmltree.Escape(method), params...)
}

// DecodeCall reads a method call. Its errors are refusals that can be sent to the caller.
func DecodeCall(body []byte) (Call, error) {
	root, err := xmltree.Parse(body)
	if err != nil {
		return Call{}, cloud.Errorf(cloud.Invalid, `Bad XML-RPC call, missing "methodCall" element. Cause: %s.`, inbound.Clip(err.Error()))
	}
	if !root.Is("methodCall") {
		return Call{}, cloud.Errorf(cloud.Invalid, `Bad XML-RPC call, missing "methodCall" element.`)
	}
	call := Call{Method: root.Child("methodName").Text()}
	if call.Method == "" {
		return Call{}, cloud.Errorf(cloud.Invalid, `Bad XML-RPC call, missing "methodName" element.`)
	}
	for _, param := range root.Child("params").All() {
		call.Params = append(call.Params, Value{param.Child("value")})
	}
	return call, nil
}

// DecodeResponse reads the reply to a call. A fault is returned as an *rsscloud.Fault.
//
// kolo/xmlrpc's decoder is not used: it takes the first <value> of any page for a reply, and reads declared
// encodings only through a package-wide variable.
func DecodeResponse(body []byte) (Value, error) {
	root, err := xmltree.Parse(body)
	if err != nil {
		return Value{}, fmt.Errorf("read XML-RPC reply: %w", err)
	}
	if !root.Is("methodResponse") {
		return Value{}, errors.New("read XML-RPC reply: there is no methodResponse")
	}
	if fault := root.Child("fault"); fault != nil {
		v := Value{fault.Child("value")}
		return Value{}, &rsscloud.Fault{Code: v.Member("faultCode").String(), Message: v.Member("faultString").String()}
	}
	return Value{root.Child("params").Child("param").Child("value")}, nil
}

// EncodeFault builds the reply of a call that failed.
func EncodeFault(message string) string {
	return responseStart + "<fault><value><struct>" + member("faultCode", "int", strconv.Itoa(faultCode)) +
		member("faultString", "string", message) + "</struct></value></fault>" + responseEnd
}

func encodeWeblogResult(result rsscloud.Result) string {
	flerror := "0"
	if result.Err != nil {
		flerror = "1"
	}
	return resultStart + "<struct>" + member("flerror", "boolean", flerror) + member("message", "string", result.Message) +
		"</struct>" + resultEnd
}

func member(name, kind, text string) string {
	return "<member><name>" + name + "</name><value><" + kind + ">" + xmltree.Escape(text) + "</" + kind + "></value></member>"
}
