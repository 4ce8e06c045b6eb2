// Package soapwire reads and writes SOAP 1.1 envelopes. The server and the Go client share it.
package soapwire

import (
	"encoding/xml"
	"regexp"
	"strconv"

	"rsscloud/transports/internal/xmltree"
)

// NotifyMethod is the method that a notification calls if the subscriber named no other.
const NotifyMethod = "notify"

const (
	envelopeNamespace = "http://schemas.xmlsoap.org/soap/envelope/"

	envelopeStart = `<?xml version="1.0" encoding="UTF-8"?>` + "\n" +
		`<SOAP-ENV:Envelope xmlns:SOAP-ENV="` + envelopeNamespace + `"` +
		` xmlns:xsd="http://www.w3.org/2001/XMLSchema"` +
		` xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"><SOAP-ENV:Body>`
	envelopeEnd = "</SOAP-ENV:Body></SOAP-ENV:Envelope>\n"
)

var methodName = regexp.MustCompile(`^[A-Za-z_][\w.-]*$`)

// IsMethodName reports whether name can be a method's element. A name from a feed or a subscriber must pass this
// check before it is encoded, or it could add markup to the envelope.
func IsMethodName(name string) bool { return methodName.MatchString(name) }

// An Arg is one element of a call or a reply. Its Name must be an XML name.
type Arg struct {
	Name  string
	Type  string // an XML Schema type such as "string", which Frontier needs in order to read the value
	Value string
	Parts []Arg // the members of a compound value, which has no Type or Value
}

// String returns an argument of the type xsd:string.
func String(name, value string) Arg { return Arg{Name: name, Type: "string", Value: value} }

// Int returns an argument of the type xsd:int.
func Int(name string, value int) Arg { return Arg{Name: name, Type: "int", Value: strconv.Itoa(value)} }

// Bool returns an argument of the type xsd:boolean.
func Bool(name string, value bool) Arg {
	return Arg{Name: name, Type: "boolean", Value: strconv.FormatBool(value)}
}

// EncodeCall builds a call. The method has no namespace, because that is the form that Radio sends and reads.
func EncodeCall(method string, args ...Arg) []byte {
	return encode(xml.Name{Local: method}, args)
}

// EncodeResponse builds the reply to a call. It is in the caller's own namespace, under the name that both Frontier
// and the WSDL expect.
func EncodeResponse(call Call, args ...Arg) string {
	name := xml.Name{Space: call.Method.Space, Local: call.Method.Local + "Response"}
	return string(encode(name, args))
}

// EncodeFault builds the reply to a call that failed. The code is one of SOAP's own, such as "Client".
func EncodeFault(code, message string) string {
	return envelopeStart + "<SOAP-ENV:Fault>" +
		"<faultcode>SOAP-ENV:" + code + "</faultcode>" +
		"<faultstring>" + xmltree.Escape(message) + "</faultstring>" +
		"</SOAP-ENV:Fault>" + envelopeEnd
}

// encode builds an envelope whose body is one element that holds args.
func encode(name xml.Name, args []Arg) []byte {
	out := make([]byte, 0, 2*len(envelopeStart))
	out = appendStrings(out, envelopeStart, "<", name.Local)
	if name.Space != "" {
		out = appendStrings(out, ` xmlns="`, xmltree.Escape(name.Space), `"`)
	}
	out = appendStrings(out, ">")
	out = appendArgs(out, args)
	return appendStrings(out, "</", name.Local, ">", envelopeEnd)
}

func appendArgs(out []byte, args []Arg) []byte {
	for _, arg := range args {
		out = appendStrings(out, "<", arg.Name)
		if arg.Type != "" {
			out = appendStrings(out, ` xsi:type="xsd:`, arg.Type, `"`)
		}
		out = appendStrings(out, ">", xmltree.Escape(arg.Value))
		out = appendArgs(out, arg.Parts)
		out = appendStrings(out, "</", arg.Name, ">")
	}
	return out
}

func appendStrings(out []byte, pieces ...string) []byte {
	for _, piece := range pieces {
		out = append(out, piece...)
	}
	return out
}
