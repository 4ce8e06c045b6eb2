package cloudtest

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"html"
	"strings"
)

const formType = "application/x-www-form-urlencoded"

// MethodCall is an XML-RPC call. Its arguments are strings, ints and lists of strings.
func MethodCall(method string, args ...any) string {
	var params strings.Builder
	for _, arg := range args {
		params.WriteString("<param>" + encodeValue(arg) + "</param>")
	}
	return `<?xml version="1.0"?><methodCall><methodName>` + method + "</methodName><params>" + params.String() + "</params></methodCall>"
}

func encodeValue(arg any) string {
	switch arg := arg.(type) {
	case int:
		return fmt.Sprintf("<value><i4>%d</i4></value>", arg)
	case []string:
		var items strings.Builder
		for _, item := range arg {
			items.WriteString(encodeValue(item))
		}
		return "<value><array><data>" + items.String() + "</data></array></value>"
	}
	return "<value>" + Element("string", arg.(string)) + "</value>"
}

// Envelope is a SOAP 1.1 message with this XML as its body.
func Envelope(body string) string {
	return `<?xml version="1.0"?><s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Body>` + body + "</s:Body></s:Envelope>"
}

// Element is an XML element that holds text.
func Element(name, text string) string {
	return "<" + name + ">" + html.EscapeString(text) + "</" + name + ">"
}

type rpcValue struct {
	Bare    string `xml:",chardata"`
	String  string `xml:"string"`
	Boolean string `xml:"boolean"`
	Members []struct {
		Name  string   `xml:"name"`
		Value rpcValue `xml:"value"`
	} `xml:"struct>member"`
}

func (v rpcValue) text() string { return cmp.Or(v.String, v.Boolean, v.Bare) }

func (v rpcValue) member(name string) string {
	for _, m := range v.Members {
		if m.Name == name {
			return m.Value.text()
		}
	}
	return ""
}

type soapEnvelope struct {
	XMLName xml.Name `xml:"http://schemas.xmlsoap.org/soap/envelope/ Envelope"`
	Body    struct {
		Content struct {
			XMLName xml.Name
			URL     string `xml:"url"`
			Msg     string `xml:"msg"`
			Fault   string `xml:"faultstring"`
			Result  struct {
				Text    string `xml:",chardata"`
				Error   string `xml:"flerror"`
				Message string `xml:"message"`
			}
		} `xml:",any"`
	} `xml:"http://schemas.xmlsoap.org/soap/envelope/ Body"`
}

// parseReply reads a reply in a protocol: whether it is a success, and its message.
func parseReply(p Protocol, body string) (ok bool, message string, err error) {
	switch p {
	case XMLRPC:
		var reply struct {
			XMLName xml.Name `xml:"methodResponse"`
			Value   rpcValue `xml:"params>param>value"`
			Fault   rpcValue `xml:"fault>value"`
		}
		err = xml.Unmarshal([]byte(body), &reply)
		ok = reply.Value.Boolean == "1" || reply.Value.member("flerror") == "0"
		return ok, cmp.Or(reply.Fault.member("faultString"), reply.Value.member("message")), err
	case SOAP:
		var reply soapEnvelope
		err = xml.Unmarshal([]byte(body), &reply)
		c := reply.Body.Content
		ok = c.Result.Text == "true" || c.Result.Error == "false"
		return ok, cmp.Or(c.Fault, c.Msg, c.Result.Message), err
	}
	var reply struct {
		Success bool   `xml:"success,attr"`
		Message string `xml:"msg,attr"`
	}
	err = xml.Unmarshal([]byte(body), &reply)
	return reply.Success, reply.Message, err
}
