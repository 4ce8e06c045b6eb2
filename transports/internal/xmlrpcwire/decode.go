package xmlrpcwire

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"rsscloud/cloud"
	"rsscloud/transports/internal/inbound"
	"rsscloud/transports/internal/rpc"
	"rsscloud/transports/internal/xmltree"
)

// A Call is a decoded method call.
type Call struct {
	Method string
	Params []Value
}

// A Value is an XML-RPC value. Its type is not checked, since clients send ports as both numbers and strings.
type Value struct{ element *xmltree.Element }

// String returns the text of a scalar, which for a boolean is "true" or "false". It returns "" for an array or a struct.
func (v Value) String() string {
	typed := v.element.First()
	if typed == nil {
		return v.element.Text() // A value with no type is a string.
	}
	if typed.Is("boolean") {
		if b, err := strconv.ParseBool(typed.Text()); err == nil {
			return strconv.FormatBool(b)
		}
	}
	return typed.Text()
}

// IsBase64 reports whether the value has the type base64. String returns such a value still encoded.
func (v Value) IsBase64() bool { return v.element.First().Is("base64") }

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

// Member returns a member of a struct, or an empty Value. Letter case is ignored, since Virtuoso writes "flError".
func (v Value) Member(name string) Value {
	for _, member := range v.element.Child("struct").All() {
		if strings.EqualFold(member.Child("name").Text(), name) {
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

// DecodeCall reads a method call. Its errors are refusals that can be sent to the caller.
func DecodeCall(body []byte, contentType string) (Call, error) {
	root, err := xmltree.Parse(body, contentType)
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

// DecodeResponse reads the reply to a call. A fault is returned as an *rpc.Fault.
//
// kolo/xmlrpc's decoder is not used: it takes the first <value> of any page for a reply, and reads declared
// encodings only through a package-wide variable.
func DecodeResponse(body []byte, contentType string) (Value, error) {
	root, err := xmltree.Parse(body, contentType)
	if err != nil {
		return Value{}, fmt.Errorf("read XML-RPC reply: %w", err)
	}
	if !root.Is("methodResponse") {
		return Value{}, errors.New("read XML-RPC reply: there is no methodResponse")
	}
	if fault := root.Child("fault"); fault != nil {
		v := Value{fault.Child("value")}
		return Value{}, &rpc.Fault{Code: v.Member("faultCode").String(), Message: v.Member("faultString").String()}
	}
	return Value{root.Child("params").Child("param").Child("value")}, nil
}
