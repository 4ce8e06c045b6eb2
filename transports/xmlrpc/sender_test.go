package xmlrpc

import (
	"strings"
	"testing"

	"rsscloud/cloud"
	"rsscloud/transports/internal/callbacktest"
	"rsscloud/transports/internal/xmlrpcwire"
)

const feed = "http://ann.example/?feed=rss&x=1"

// returning returns a reply that holds this value.
func returning(value string) string {
	return strings.Replace(xmlrpcwire.True, "<boolean>1</boolean>", value, 1)
}

func TestAnswers(t *testing.T) {
	const notTrue = "its procedure did not return true"
	const notReply = "its answer was not a reply in XML-RPC"
	const fault = `it answered with the fault "4: no such feed"`
	for name, c := range map[string]struct {
		status             int
		body, verify, send string
	}{
		"true":    {200, xmlrpcwire.True, "", ""},
		"Latin-1": {200, strings.Replace(xmlrpcwire.True, `UTF-8"?>`, "ISO-8859-1\"?><!-- \xe9 -->", 1), "", ""},
		"one":     {200, returning("<int>1</int>"), "", ""},
		"false":   {200, returning("<boolean>0</boolean>"), notTrue, "its procedure returned false"},
		"nil":     {200, returning("<nil/>"), notTrue, ""},
		"empty":   {204, "", notReply, ""},
		"fault":   {200, xmlrpcwire.EncodeFault("no such feed"), fault, fault},
		"page":    {200, "<html><value><boolean>1</boolean></value></html>", notReply, notReply},
		"gone":    {410, xmlrpcwire.True, "it answered 410 Gone", "it answered 410 Gone"},
	} {
		t.Run(name, func(t *testing.T) {
			reader := callbacktest.Start(t, callbacktest.Answer(c.status, c.body))
			sender := NewSender(reader.Client, "http://hub.example")
			sub := cloud.Subscription{Topic: feed, Callback: reader.URL + "/RPC2", Procedure: "reader.changed"}
			if got := callbacktest.Detail(sender.Verify(t.Context(), cloud.Intent{Subscription: sub})); got != c.verify {
				t.Errorf("Verify: got %q, want %q", got, c.verify)
			}
			if got := callbacktest.Detail(sender.Send(t.Context(), cloud.Notification{Subscription: sub})); got != c.send {
				t.Errorf("Send: got %q, want %q", got, c.send)
			}
			call, err := xmlrpcwire.DecodeCall([]byte(reader.Requests()[1].Body), "")
			if err != nil || call.Method != "reader.changed" || len(call.Params) != 1 || call.Param(0).String() != feed {
				t.Errorf("got %+v, %v", reader.Requests()[1], err)
			}
		})
	}
}
