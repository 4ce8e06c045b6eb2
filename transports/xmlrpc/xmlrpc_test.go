package xmlrpc

import (
	"errors"
	"slices"
	"strings"
	"testing"

	kolo "github.com/kolo/xmlrpc"

	"rsscloud/cloud"
	"rsscloud/transports/internal/callbacktest"
	"rsscloud/transports/rsscloud"
)

const (
	feed         = "http://ann.example/?feed=rss&x=1"
	registration = `<?xml version="1.0"?><methodCall><methodName>rssCloud.pleaseNotify</methodName><params>
<param><value/></param><param><value> <i4>8081</i4> </value></param><param><value>/notify</value></param>
<param><value><string>http-post</string></value></param>
<param><value><array><data><value>http://a/?b&amp;c</value><value><string>http://d/</string></value></data></array></value></param>
</params></methodCall>`
)

func TestUntypedAndEmptyValuesKeepTheirPlaces(t *testing.T) {
	call, err := DecodeCall([]byte(registration))
	if err != nil {
		t.Fatal(err)
	}
	got := []string{call.Method}
	for i := range 6 {
		got = append(got, call.Param(i).Strings()...)
	}
	if want := []string{"rssCloud.pleaseNotify", "", "8081", "/notify", "http-post", "http://a/?b&c", "http://d/", ""}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestBadCalls(t *testing.T) {
	for body, want := range map[string]string{
		"url=x":                     `Bad XML-RPC call, missing "methodCall" element. Cause: there is no XML element.`,
		"<html/>":                   `Bad XML-RPC call, missing "methodCall" element.`,
		"<methodCall></methodCall>": `Bad XML-RPC call, missing "methodName" element.`,
	} {
		if _, err := DecodeCall([]byte(body)); callbacktest.Detail(err) != want {
			t.Errorf("%q: got %v", body, err)
		}
	}
}

func TestKoloReadsOurReplies(t *testing.T) {
	var ok bool
	if err := kolo.Response(True).Unmarshal(&ok); err != nil || !ok {
		t.Errorf("True: got %t, %v", ok, err)
	}
	if err := kolo.Response(EncodeFault("a <b>")).Err(); !errors.Is(err, kolo.FaultError{Code: 4, String: "a <b>"}) {
		t.Errorf("fault: got %v", err)
	}
	var result struct {
		Failed  bool   `xmlrpc:"flerror"`
		Message string `xmlrpc:"message"`
	}
	err := kolo.Response(encodeWeblogResult(rsscloud.Failed(cloud.Errorf(cloud.Invalid, "no")))).Unmarshal(&result)
	if err != nil || !result.Failed || result.Message != "no" {
		t.Errorf("weblog result: got %+v, %v", result, err)
	}
}

func TestAnswers(t *testing.T) {
	const notTrue, notReply = "its procedure did not return true", "its answer was not a reply in XML-RPC"
	const fault = `it answered with the fault "4: no such feed"`
	for name, c := range map[string]struct {
		status             int
		body, verify, send string
	}{
		"true":    {200, True, "", ""},
		"Latin-1": {200, strings.Replace(True, `UTF-8"?>`, "ISO-8859-1\"?><!-- \xe9 -->", 1), "", ""},
		"one":     {200, resultStart + "<int>1</int>" + resultEnd, "", ""},
		"false":   {200, resultStart + "<boolean>0</boolean>" + resultEnd, notTrue, "its procedure returned false"},
		"nil":     {200, resultStart + "<nil/>" + resultEnd, notTrue, ""},
		"empty":   {204, "", notReply, ""},
		"fault":   {200, EncodeFault("no such feed"), fault, fault},
		"page":    {200, "<html><value><boolean>1</boolean></value></html>", notReply, notReply},
		"gone":    {410, True, "it answered 410 Gone", "it answered 410 Gone"},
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
			call, err := DecodeCall([]byte(reader.Requests()[1].Body))
			if err != nil || call.Method != "reader.changed" || len(call.Params) != 1 || call.Param(0).String() != feed {
				t.Errorf("got %+v, %v", reader.Requests()[1], err)
			}
		})
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(registration))
	f.Add([]byte(True))
	f.Add([]byte(EncodeFault("x")))
	f.Fuzz(func(t *testing.T, body []byte) {
		_, responseErr := DecodeResponse(body)
		call, err := DecodeCall(body)
		if err != nil {
			// Whatever the refusal quotes, the fault that carries it must stay a fault.
			_, echoed := DecodeResponse([]byte(EncodeFault(err.Error())))
			if _, ok := errors.AsType[*rsscloud.Fault](echoed); !ok || cloud.AsError(err).Code != cloud.Invalid {
				t.Fatalf("the refusal %q came back as %v", err, echoed)
			}
			return
		}
		if responseErr == nil {
			t.Error("it is both a call and a reply")
		}
		for _, param := range call.Params {
			again, err := EncodeCall(call.Method, param.Strings())
			if err != nil {
				t.Fatal(err)
			}
			if back, err := DecodeCall(again); err != nil || back.Method != call.Method || !slices.Equal(back.Param(0).Strings(), param.Strings()) {
				t.Errorf("%q came back as %q, %v", param.Strings(), back.Param(0).Strings(), err)
			}
		}
	})
}

func BenchmarkCodec(b *testing.B) {
	sub := cloud.Subscription{Topic: "http://ann.example/rss.xml", Procedure: "reader.changed"}
	for name, step := range map[string]func() error{
		"build notification": func() error { _, err := notification(sub.Procedure, sub.Topic); return err },
		"read registration":  func() error { _, err := DecodeCall([]byte(registration)); return err },
		"read reply":         func() error { _, err := answer([]byte(True)); return err },
		"read reply with kolo": func() error {
			var ok bool
			return errors.Join(kolo.Response(True).Err(), kolo.Response(True).Unmarshal(&ok))
		},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if err := step(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
