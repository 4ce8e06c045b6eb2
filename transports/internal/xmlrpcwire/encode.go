// Package xmlrpcwire reads and writes XML-RPC calls and replies. The server and the Go client share it.
package xmlrpcwire

import (
	"regexp"

	kolo "github.com/kolo/xmlrpc"

	"rsscloud/transports/internal/xmltree"
)

const (
	// ContentType is the type of a call. The specification asks for exactly this text, and some servers compare it whole.
	ContentType = "text/xml"
	// NotifyMethod is the method that a notification calls if the subscriber named no other.
	NotifyMethod = "rssCloud.notify"
	// True is the reply to a call that worked.
	True = resultStart + "<boolean>1</boolean>" + resultEnd
)

const (
	responseStart = `<?xml version="1.0" encoding="UTF-8"?>` + "\n<methodResponse>"
	responseEnd   = "</methodResponse>\n"
	resultStart   = responseStart + "<params><param><value>"
	resultEnd     = "</value></param></params>" + responseEnd

	// faultCode is the one code that the reference server uses. XML-RPC itself defines none.
	faultCode = "4"
)

var methodName = regexp.MustCompile(`^[\w.:/-]+$`)

// IsMethodName reports whether name has only the characters that are usual in a method's name.
func IsMethodName(name string) bool { return methodName.MatchString(name) }

// EncodeCall builds a method call from strings, numbers, booleans and slices of them.
func EncodeCall(method string, params ...any) ([]byte, error) {
	return kolo.EncodeMethodCall(xmltree.Escape(method), params...)
}

// EncodeString builds a reply whose value is a string.
func EncodeString(value string) string {
	return resultStart + "<string>" + xmltree.Escape(value) + "</string>" + resultEnd
}

// EncodeWeblogResult builds the reply to a weblogUpdates ping.
func EncodeWeblogResult(failed bool, message string) string {
	flerror := "0"
	if failed {
		flerror = "1"
	}
	members := encodeMember("flerror", "boolean", flerror) + encodeMember("message", "string", message)
	return resultStart + "<struct>" + members + "</struct>" + resultEnd
}

// EncodeFault builds the reply to a call that failed.
func EncodeFault(message string) string {
	members := encodeMember("faultCode", "int", faultCode) + encodeMember("faultString", "string", message)
	return responseStart + "<fault><value><struct>" + members + "</struct></value></fault>" + responseEnd
}

func encodeMember(name, typeName, text string) string {
	return "<member><name>" + name + "</name>" +
		"<value><" + typeName + ">" + xmltree.Escape(text) + "</" + typeName + "></value></member>"
}
