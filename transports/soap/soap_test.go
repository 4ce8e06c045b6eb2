package soap

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"rsscloud/cloud"
	"rsscloud/transports/internal/callbacktest"
	"rsscloud/transports/internal/inbound"
	"rsscloud/transports/internal/rpc"
	"rsscloud/transports/internal/soapwire"
	"rsscloud/transports/internal/xmltree"
	"rsscloud/transports/rsscloud"
)

const (
	soap11Namespace = "http://schemas.xmlsoap.org/soap/envelope/"
	soap12Namespace = "http://www.w3.org/2003/05/soap-envelope"

	feed  = "http://ann.example/?feed=rss&x=1"
	named = `<pleaseNotify><notifyProcedure>channelChanged</notifyProcedure><port>8081</port><path>/aggregator</path>` +
		`<protocol>soap</protocol><urlList><item>http://a/</item><item>http://b/</item></urlList></pleaseNotify>`
)

func envelope(body string) string {
	return `<s:Envelope xmlns:s="` + soap11Namespace + `"><s:Body>` + body + "</s:Body></s:Envelope>"
}

func TestEveryShapeOfRegistration(t *testing.T) {
	want := rsscloud.Request{Procedure: "channelChanged", Port: "8081", Path: "/aggregator", Protocol: "soap", URLs: []string{"http://a/", "http://b/"}}
	for name, body := range map[string]string{
		"named": named,
		"from the WSDL, in another order": `<n:pleaseNotify xmlns:n="urn:rsscloud"><n:urlList>http://a/</n:urlList><n:urlList>http://b/</n:urlList>
			<n:protocol>soap</n:protocol><n:path>/aggregator</n:path><n:port>8081</n:port><n:domain xsi:nil="true"/>
			<n:notifyProcedure>channelChanged</n:notifyProcedure></n:pleaseNotify>`,
		"Radio": `<xmlStorageSystem.rssPleaseNotify><param1 xsi:type="xsd:string">channelChanged</param1> <param2 xsi:type="xsd:int">8081</param2>
			<param3>/aggregator</param3> <param4>soap</param4> <param5 xsi:type="SOAP-ENC:Array" SOAP-ENC:arrayType="xsd:string[2]">
			<item>http://a/</item> <item>http://b/</item></param5></xmlStorageSystem.rssPleaseNotify>`,
	} {
		call, err := soapwire.DecodeCall([]byte(envelope(body)), "")
		diff := cmp.Diff(want, readRequest(call))
		if err != nil || diff != "" || !strings.HasSuffix(methodName(call), "pleasenotify") {
			t.Errorf("%s: %v %s", name, err, diff)
		}
	}
}

func TestFaultCodes(t *testing.T) {
	withHeader := func(attrs string) string {
		return strings.Replace(envelope(named), "<s:Body>", "<s:Header><h "+attrs+"/></s:Header><s:Body>", 1)
	}
	for body, want := range map[string]string{
		"<a":         "Client",
		"<a/>":       "Client",
		envelope(""): "Client",
		strings.Replace(envelope(named), soap11Namespace, soap12Namespace, 1): "VersionMismatch",
		withHeader(`s:mustUnderstand="1"`):                                    "MustUnderstand",
	} {
		_, err := soapwire.DecodeCall([]byte(body), "")
		w := httptest.NewRecorder()
		Refuse(w, nil, err)
		_, err = decodeReply(w.Body.Bytes())
		if fault, ok := errors.AsType[*rpc.Fault](err); !ok || fault.Code != want || w.Code != http.StatusInternalServerError {
			t.Errorf("%s: got %d, %v, want %s", body, w.Code, err, want)
		}
	}
	if _, err := soapwire.DecodeCall([]byte(withHeader(`s:mustUnderstand="1" s:actor="urn:proxy"`)), ""); err != nil {
		t.Errorf("a header for another actor: %v", err)
	}
}

func TestWSDLsGiveTheirAddresses(t *testing.T) {
	for query, want := range map[string]string{"WSDL": "https://hub.example/a&b/soap", "wsdl=subscriber": "http://reader.invalid/notify"} {
		w := httptest.NewRecorder()
		r := httptest.NewRequest(http.MethodGet, "/soap?"+query, nil)
		if err := NewHandler(nil, "https://hub.example/a&b").WSDL(w, inbound.Call{Request: r}); err != nil {
			t.Fatal(err)
		}
		root, err := xmltree.Parse(w.Body.Bytes(), "")
		if address := root.Child("service").Child("port").Child("address"); address == nil || address.Attrs[0].Value != want {
			t.Errorf("?%s: got %+v, %v", query, address, err)
		}
	}
}

func TestAnswers(t *testing.T) {
	const notTrue = "its procedure did not return true"
	const notReply = "its answer was not a reply in SOAP"
	const fault = `it answered 500 Internal Server Error, with the fault "Client: nothing at *"`
	for name, c := range map[string]struct {
		status             int
		body, verify, send string
	}{
		"true":     {200, envelope("<changedResponse><return>true</return></changedResponse>"), "", ""},
		"Frontier": {200, envelope(`<changedResponse><Result xsi:type="xsd:boolean">1</Result></changedResponse>`), "", ""},
		"false":    {200, envelope("<changedResponse><Result>0</Result></changedResponse>"), notTrue, "its procedure returned false"},
		"void":     {200, envelope("<changedResponse/>"), notTrue, ""},
		"one way":  {202, "", notReply, ""},
		"fault":    {500, soapwire.EncodeFault("Client", "nothing at /aggregator"), fault, fault},
		"page":     {200, "<html><body><p>true</p></body></html>", notReply, notReply},
	} {
		t.Run(name, func(t *testing.T) {
			radio := callbacktest.Start(t, callbacktest.Answer(c.status, c.body))
			sub := cloud.Subscription{Topic: feed, Callback: radio.URL + "/aggregator?k=1", Procedure: "changed"}
			sender := NewSender(radio.Client, "http://hub.example")
			got := []string{
				callbacktest.Detail(sender.Verify(t.Context(), cloud.Intent{Subscription: sub})),
				callbacktest.Detail(sender.Send(t.Context(), cloud.Notification{Subscription: sub})),
			}
			if diff := cmp.Diff([]string{c.verify, c.send}, got); diff != "" {
				t.Error(diff)
			}
			const call = `<changed><url xsi:type="xsd:string">http://ann.example/?feed=rss&amp;x=1</url></changed>`
			if sent := radio.Requests()[1]; !strings.Contains(sent.Body, call) || sent.Header.Get("SOAPAction") != `"/aggregator"` {
				t.Errorf("got %+v", sent)
			}
		})
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(envelope(named)))
	f.Add([]byte(soapwire.EncodeFault("Client", "x")))
	f.Add([]byte(envelope(`<ping xmlns="urn:a&amp;b"><url xsi:type="xsd:string">` + xmltree.Escape(feed) + `</url></ping>`)))
	f.Fuzz(func(t *testing.T, body []byte) {
		_, _ = decodeReply(body)
		call, err := soapwire.DecodeCall(body, "")
		w := httptest.NewRecorder()
		switch {
		case err != nil:
			Refuse(w, nil, err)
		case methodName(call) == "ping", methodName(call) == "pleasenotify":
			respond(w, call, soapwire.Bool("Result", true), soapwire.String("msg", readRequest(call).Path))
		default:
			return
		}
		// A reply repeats parts of its call, and must still be the reply that was meant.
		value, replyErr := decodeReply(w.Body.Bytes())
		_, isFault := errors.AsType[*rpc.Fault](replyErr)
		wantFault := err != nil
		if isFault != wantFault || !isFault && value != "true" {
			t.Errorf("after %v, the reply %s reads as %q, %v", err, w.Body, value, replyErr)
		}
	})
}

func BenchmarkBuildNotification(b *testing.B) {
	sub := cloud.Subscription{Topic: "http://ann.example/rss.xml", Callback: "http://r.example:80/notify", Procedure: "notify"}
	for b.Loop() {
		_, _ = encodeNotification(sub.Procedure, sub.Topic)
	}
}

func BenchmarkReadRegistration(b *testing.B) {
	body := []byte(envelope(named))
	for b.Loop() {
		if call, err := soapwire.DecodeCall(body, ""); err != nil || readRequest(call).NoPath {
			b.Fatal(call, err)
		}
	}
}
