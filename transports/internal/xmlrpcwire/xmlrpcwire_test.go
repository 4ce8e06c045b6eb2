package xmlrpcwire

import (
	"errors"
	"slices"
	"testing"

	kolo "github.com/kolo/xmlrpc"

	"rsscloud/cloud"
	"rsscloud/transports/internal/rpc"
)

const registration = `<?xml version="1.0"?><methodCall><methodName>rssCloud.pleaseNotify</methodName><params>
<param><value/></param><param><value> <i4>8081</i4> </value></param><param><value>/notify</value></param>
<param><value><string>http-post</string></value></param>
<param><value><array><data><value>http://a/?b&amp;c</value><value><string>http://d/</string></value></data></array></value></param>
</params></methodCall>`

func TestUntypedAndEmptyValuesKeepTheirPlaces(t *testing.T) {
	call, err := DecodeCall([]byte(registration), "")
	if err != nil {
		t.Fatal(err)
	}
	got := []string{call.Method}
	for i := range 6 {
		got = append(got, call.Param(i).Strings()...)
	}
	want := []string{"rssCloud.pleaseNotify", "", "8081", "/notify", "http-post", "http://a/?b&c", "http://d/", ""}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestBadCalls(t *testing.T) {
	for body, want := range map[string]string{
		"url=x":                     `Bad XML-RPC call, missing "methodCall" element. Cause: there is no XML element.`,
		"<html/>":                   `Bad XML-RPC call, missing "methodCall" element.`,
		"<methodCall></methodCall>": `Bad XML-RPC call, missing "methodName" element.`,
	} {
		if _, err := DecodeCall([]byte(body), ""); err == nil || err.Error() != want {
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
	err := kolo.Response(EncodeWeblogResult(true, "no")).Unmarshal(&result)
	if err != nil || !result.Failed || result.Message != "no" {
		t.Errorf("weblog result: got %+v, %v", result, err)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(registration))
	f.Add([]byte(True))
	f.Add([]byte(EncodeFault("x")))
	f.Fuzz(func(t *testing.T, body []byte) {
		_, responseErr := DecodeResponse(body, "")
		call, err := DecodeCall(body, "")
		if err != nil {
			// Whatever the refusal quotes, the fault that carries it must stay a fault.
			_, echoed := DecodeResponse([]byte(EncodeFault(err.Error())), "")
			if _, ok := errors.AsType[*rpc.Fault](echoed); !ok || cloud.AsError(err).Code != cloud.Invalid {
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
			back, err := DecodeCall(again, "")
			if err != nil || back.Method != call.Method || !slices.Equal(back.Param(0).Strings(), param.Strings()) {
				t.Errorf("%q came back as %q, %v", param.Strings(), back.Param(0).Strings(), err)
			}
		}
	})
}

func BenchmarkCodec(b *testing.B) {
	for name, step := range map[string]func() error{
		"build notification": func() error {
			_, err := EncodeCall("reader.changed", "http://ann.example/rss.xml")
			return err
		},
		"read registration": func() error {
			_, err := DecodeCall([]byte(registration), "")
			return err
		},
		"read reply": func() error {
			_, err := DecodeResponse([]byte(True), "")
			return err
		},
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
