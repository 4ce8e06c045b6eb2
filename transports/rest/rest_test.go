package rest

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"rsscloud/cloud"
	"rsscloud/transports/internal/callbacktest"
	"rsscloud/transports/internal/inbound"
	"rsscloud/transports/internal/restwire"
	"rsscloud/transports/rsscloud"
)

const (
	feed        = "http://ann.example/?feed=rss&x=1"
	encodedFeed = "http%3A%2F%2Fann.example%2F%3Ffeed%3Drss%26x%3D1"
)

func TestURLsComeInNumericOrder(t *testing.T) {
	form := inbound.Form{
		{Name: "url10", Value: "e"},
		{Name: "URL7", Value: " d "},
		{Name: "port", Value: "80"},
		{Name: "url2", Value: "b"},
		{Name: "url2", Value: "c"},
		{Name: "url", Value: "a"},
	}
	want := []string{"a", "b", "c", "d", "e"}
	if got := feedURLs(form); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestReplyShapes(t *testing.T) {
	const declaration = `<?xml version="1.0" encoding="UTF-8" standalone="yes"?>` + "\n"
	refused := rsscloud.Failed(cloud.Errorf(cloud.Invalid, `Can't "x" <i>`))
	several := rsscloud.Result{Message: "Thanks", Feeds: []rsscloud.FeedResult{{URL: "a&b", Message: "No"}}}
	for _, c := range []struct {
		accept string
		result rsscloud.Result
		want   string
	}{
		{"image/png", refused, declaration + `<notifyResult success="false" msg="Can't &#34;x&#34; &lt;i&gt;"/>` + "\n"},
		{"text/xml", several, declaration + "<notifyResult success=\"true\" msg=\"Thanks\">\n  <feed url=\"a&amp;b\" success=\"false\" msg=\"No\"/>\n</notifyResult>\n"},
		{"application/json, */*", several, `{"success":true,"msg":"Thanks","feeds":[{"url":"a\u0026b","success":false,"msg":"No"}]}` + "\n"},
	} {
		w := httptest.NewRecorder()
		reply(w, &http.Request{Header: http.Header{"Accept": {c.accept}}}, restwire.RegistrationRoot, c.result)
		if w.Code != http.StatusOK || w.Body.String() != c.want {
			t.Errorf("Accept %s: got %d %s", c.accept, w.Code, w.Body)
		}
	}
}

func TestNotificationFollowsARedirectOnItsHost(t *testing.T) {
	reader := callbacktest.Start(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/notify" {
			http.Redirect(w, r, "/notify/", http.StatusMovedPermanently)
		}
	})
	n := cloud.Notification{Subscription: cloud.Subscription{Topic: feed, Callback: reader.URL + "/notify"}}
	if err := NewSender(reader.Client, "https://hub.example/x").Send(t.Context(), n); err != nil {
		t.Fatal(err)
	}
	got := reader.Requests()[1]
	if got.Method != http.MethodPost || got.Body != "url="+encodedFeed || got.Header.Get("Content-Type") != inbound.FormType ||
		got.Header.Get("Link") != "<https://hub.example/x/copy?url="+encodedFeed+`>; rel="alternate"` {
		t.Errorf("got %+v", got)
	}
}

func TestCooldownFailsANotificationButNotATest(t *testing.T) {
	reader := callbacktest.Start(t, callbacktest.Answer(http.StatusOK, "Ignored (cooldown)\n"))
	sender := NewSender(reader.Client, "")
	sub := cloud.Subscription{Topic: feed, Callback: reader.URL}
	err := sender.Send(t.Context(), cloud.Notification{Subscription: sub})
	if err == nil || cloud.AsFailure(err).RetryAfter != time.Minute {
		t.Errorf("Send: got %#v, want a retry in a minute", err)
	}
	err = sender.Verify(t.Context(), cloud.Intent{Subscription: sub})
	if err != nil || reader.Requests()[1].Body != "url="+encodedFeed {
		t.Errorf("Verify: got %v after %+v", err, reader.Requests())
	}
}

func TestChallenge(t *testing.T) {
	reader := callbacktest.Start(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "q81x\r\n") })
	sender := NewSender(reader.Client, "")
	in := cloud.Intent{Subscription: cloud.Subscription{Topic: feed, Callback: reader.URL + "/?k=a%2Bb"}, Challenge: "q81x"}
	if err := sender.Verify(t.Context(), in); err != nil {
		t.Error(err)
	}
	if got := reader.Requests()[0]; got.Method != http.MethodGet || got.Target != "/?k=a%2Bb&url="+encodedFeed+"&challenge=q81x" {
		t.Errorf("got %+v", got)
	}
	in.Challenge = "other"
	if sender.Verify(t.Context(), in) == nil {
		t.Error("a wrong echo passed")
	}
}
