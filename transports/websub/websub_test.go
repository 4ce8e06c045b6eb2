package websub

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"rsscloud/cloud"
	"rsscloud/transports/internal/callbacktest"
	"rsscloud/transports/internal/inbound"
)

const topicAndCallback = "hub.topic=http://a/%257Eann&hub.callback=http://r/%257Ebob%3Fk=a%252Bb&"

func formOf(t *testing.T, body string) inbound.Form {
	t.Helper()
	form, err := inbound.Call{Request: httptest.NewRequest(http.MethodPost, "/hub", nil), Body: []byte(body)}.Form()
	if err != nil {
		t.Fatal(err)
	}
	return form
}

func TestIntents(t *testing.T) {
	for _, c := range []struct {
		more     string
		protocol cloud.Protocol
		sync     bool
		lease    time.Duration
	}{
		{"foo=1&hub.foo=2", cloud.WebSub, false, 0},
		{"hub.verify=&hub.lease_seconds=", cloud.WebSub, false, 0},
		{"hub.verify=SYNC&hub.lease_seconds=-40", cloud.PuSH, true, 0},
		{"hub.verify=async&hub.verify=sync&hub.lease_seconds=60.0", cloud.PuSH, false, time.Minute},
		{"hub.verify=magic,+sync,async&hub.lease_seconds=99999999999999999999999", cloud.PuSH, true, maxLease},
	} {
		in, sync, err := readIntent(formOf(t, topicAndCallback+c.more), cloud.Subscribe)
		if err != nil || in.Protocol != c.protocol || sync != c.sync || in.Lease != c.lease {
			t.Errorf("%s: got %+v, %t, %v", c.more, in, sync, err)
		}
		if in.Topic != "http://a/%7Eann" || in.Callback != "http://r/~bob?k=a%2Bb" {
			t.Errorf("got topic %q and callback %q", in.Topic, in.Callback)
		}
	}
	if in, _, _ := readIntent(formOf(t, topicAndCallback+"hub.secret=+tulip+"), cloud.Subscribe); in.Secret != " tulip " {
		t.Errorf("the secret became %q", in.Secret)
	}
	if _, _, err := readIntent(formOf(t, topicAndCallback+"hub.lease_seconds=soon"), cloud.Unsubscribe); err != nil {
		t.Errorf("an unsubscribe must ignore the lease: %v", err)
	}
}

func TestRefusalsNameTheParameter(t *testing.T) {
	for body, want := range map[string]string{
		"hub.callback=x":                                                   "hub.topic ",
		"hub.topic=x":                                                      "hub.callback ",
		topicAndCallback + "hub.verify=magic":                              "hub.verify ",
		topicAndCallback + "hub.lease_seconds=soon":                        "hub.lease_seconds ",
		topicAndCallback + "hub.lease_seconds=NaN":                         "hub.lease_seconds ",
		topicAndCallback + "hub.secret=" + strings.Repeat("x", 200):        "hub.secret ",
		topicAndCallback + "hub.verify_token=" + strings.Repeat("x", 2000): "hub.verify_token ",
	} {
		if _, _, err := readIntent(formOf(t, body), cloud.Subscribe); !strings.HasPrefix(callbacktest.Detail(err), want) {
			t.Errorf("%.100s: got %v", body, err)
		}
	}
}

func TestEveryFormOfPublish(t *testing.T) {
	both := []string{"http://a/", "https://b/"}
	for body, want := range map[string][]string{
		"hub.url=http://a/&hub.url=https://b/&hub.url=":            both,
		"hub.topic=http://a/&hub.url=http://a/&hub.url=https://b/": both,
		"hub.url[]=http://a/&hub.url%5B1%5D=https://b/":            both,
		"hub.url=http%3A%2F%2Fa%2F,https%3A%2F%2Fb%2F":             both,
		"hub.url=http://a/tag/x,y/feed":                            {"http://a/tag/x,y/feed"},
		"hub.url=http://mix/?u=http://a/,http://b/":                {"http://mix/?u=http://a/", "http://b/", "http://mix/?u=http://a/,http://b/"},
		"url=http://a/": nil,
	} {
		if got, err := readPublished(formOf(t, body)); !slices.Equal(got, want) || (err != nil) != (want == nil) {
			t.Errorf("%s: got %q, %v", body, got, err)
		}
	}
}

func TestVerification(t *testing.T) {
	const start = "/cb?hub.mode=own&hub.mode="
	for mode, want := range map[cloud.Mode]string{
		cloud.Subscribe:   start + "subscribe&hub.topic=http%3A%2F%2Fa%2F%257E&hub.challenge=q81x&hub.lease_seconds=3600&hub.verify_token=t%26",
		cloud.Unsubscribe: start + "unsubscribe&hub.topic=http%3A%2F%2Fa%2F%257E&hub.challenge=q81x&hub.verify_token=t%26",
		cloud.Denied:      start + "denied&hub.topic=http%3A%2F%2Fa%2F%257E&hub.reason=not+here",
	} {
		reader := callbacktest.Start(t, callbacktest.Answer(http.StatusOK, "q81x"))
		err := NewSender(reader.Client, "").Verify(t.Context(), cloud.Intent{
			Subscription: cloud.Subscription{Topic: "http://a/%7E", Callback: reader.URL + "/cb?hub.mode=own"},
			Mode:         mode,
			Challenge:    "q81x",
			Lease:        time.Hour,
			Token:        "t&",
			Reason:       "not here",
		})
		if got := reader.Requests()[0].Target; err != nil || got != want {
			t.Errorf("got %s, %v, want %s", got, err, want)
		}
	}
}

func TestDelivery(t *testing.T) {
	// The signatures are test case 2 of RFC 2202 and of RFC 4231.
	const body, contentType = "what do ya want for nothing?", "text/plain; charset=ISO-8859-1"
	for _, c := range []struct {
		protocol          cloud.Protocol
		secret, signature string
	}{
		{cloud.WebSub, "", ""},
		{cloud.WebSub, "Jefe", "sha256=5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843"},
		{cloud.PuSH, "Jefe", "sha1=effcdf6ae5eb2fa2d27416d5f184df9c259a7c79"},
	} {
		reader := callbacktest.Start(t, callbacktest.Answer(http.StatusAccepted, "<fault/>"))
		err := NewSender(reader.Client, "https://hub.example/x").Send(t.Context(), cloud.Notification{
			Subscription: cloud.Subscription{Topic: "http://a/é>", Callback: reader.URL, Protocol: c.protocol, Secret: c.secret, Hub: "/hub"},
			Body:         []byte(body), ContentType: contentType,
		})
		if err != nil {
			t.Fatalf("%+v: %v", c, err)
		}
		got := reader.Requests()[0]
		if got.Body != body {
			t.Errorf("%+v: the body is %q", c, got.Body)
		}
		for name, want := range map[string]string{
			"Content-Type":    contentType,
			"X-Hub-Signature": c.signature,
			"Link":            `<https://hub.example/x/hub>; rel="hub", <http://a/%C3%A9%3E>; rel="self"`,
		} {
			if value := got.Header.Get(name); value != want {
				t.Errorf("%+v: %s is %q, want %q", c, name, value, want)
			}
		}
	}
}

func TestRedirectsAreFailures(t *testing.T) {
	reader := callbacktest.Start(t, http.RedirectHandler("/moved", http.StatusTemporaryRedirect).ServeHTTP)
	sender := NewSender(reader.Client, "")
	sub := cloud.Subscription{Callback: reader.URL}
	verifyErr := sender.Verify(t.Context(), cloud.Intent{Subscription: sub, Mode: cloud.Subscribe, Challenge: "q"})
	sendErr := sender.Send(t.Context(), cloud.Notification{Subscription: sub})
	if verifyErr == nil || sendErr == nil || len(reader.Requests()) != 2 {
		t.Errorf("got %v and %v after %d requests", verifyErr, sendErr, len(reader.Requests()))
	}
}

func TestSuccessWhoseBodyBreaksOffCountsAsDelivered(t *testing.T) {
	reader := callbacktest.Start(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "100")
		w.WriteHeader(http.StatusAccepted)
	})
	notification := cloud.Notification{Subscription: cloud.Subscription{Callback: reader.URL}}
	if err := NewSender(reader.Client, "").Send(t.Context(), notification); err != nil {
		t.Error(err)
	}
}
