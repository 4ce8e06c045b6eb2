package client_test

import (
	"context"
	"crypto/hmac"
	"crypto/sha512"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"rsscloud/transports/client"
	"rsscloud/transports/websub"
)

// receive gives a request to the callback of one subscription, and returns the answer and whether it was passed on.
func receive(p client.Protocol, asked client.Mode, r *http.Request, notifyErr error) (w *httptest.ResponseRecorder, passed bool) {
	w = httptest.NewRecorder()
	receiver := client.Receiver{
		Find: func(*http.Request) (client.Subscription, client.Mode, error) {
			return client.Subscription{Service: client.Service{Protocol: p}, Feed: feedURL, Secret: "tulip"}, asked, nil
		},
		Notify: func(context.Context, client.Notification) error {
			passed = true
			return notifyErr
		},
		MaxBody: 100,
	}
	receiver.ServeHTTP(w, r)
	return w, passed
}

func TestOnlyWhatWasAskedIsConfirmed(t *testing.T) {
	const hub = "hub.challenge=%3Cq%3E&hub.mode="
	for name, tc := range map[string]struct {
		protocol client.Protocol
		asked    client.Mode
		query    string
		want     int
	}{
		"subscribe":                        {client.WebSub, client.Subscribe, hub + "subscribe&hub.topic=" + feedURL, 200},
		"unsubscribe":                      {client.PuSH, client.Unsubscribe, hub + "unsubscribe&hub.topic=" + feedURL, 200},
		"another topic (websub.rocks 205)": {client.WebSub, client.Subscribe, hub + "subscribe&hub.topic=" + feedURL + "2", 404},
		"a stranger's unsubscribe":         {client.WebSub, client.Subscribe, hub + "unsubscribe&hub.topic=" + feedURL, 404},
		"unknown callback":                 {client.WebSub, "", hub + "&hub.topic=" + feedURL, 404},
		"challenge":                        {client.REST, client.Subscribe, "challenge=%3Cq%3E&url=" + feedURL, 200},
		"challenge for another feed":       {client.REST, client.Subscribe, "challenge=q&url=https://other.example/", 404},
		"challenge to a hub's callback":    {client.WebSub, client.Subscribe, "challenge=q&url=" + feedURL, 404},
	} {
		w, _ := receive(tc.protocol, tc.asked, httptest.NewRequest(http.MethodGet, "/?"+tc.query, nil), nil)
		echoed := w.Body.String() == "<q>"
		wantEcho := tc.want == http.StatusOK
		isPlainText := strings.HasPrefix(w.Header().Get("Content-Type"), "text/plain")
		if w.Code != tc.want || echoed != wantEcho || !isPlainText {
			t.Errorf("%s: got %d %q, want %d", name, w.Code, w.Body, tc.want)
		}
	}
}

func TestOnlyTrueNotificationsArePassedOn(t *testing.T) {
	const content = "<feed/>"
	signed := websub.Signature(client.WebSub, "tulip", []byte(content))
	mac := hmac.New(sha512.New384, []byte("tulip"))
	mac.Write([]byte(content))
	for name, tc := range map[string]struct {
		protocol        client.Protocol
		body, signature string
		want            int
		passed          bool
	}{
		"signed (websub.rocks 300)":   {client.WebSub, content, signed, 204, true},
		"forged (websub.rocks 301)":   {client.WebSub, content + " ", signed, 204, false},
		"unsigned (websub.rocks 302)": {client.WebSub, content, "", 403, false},
		"sha1":                        {client.PuSH, content, websub.Signature(client.PuSH, "tulip", []byte(content)), 204, true},
		"sha384 in capitals":          {client.WebSub, content, fmt.Sprintf("SHA384=%X", mac.Sum(nil)), 204, true},
		"unknown hash":                {client.WebSub, content, "none=", 204, false},
		"too large":                   {client.WebSub, strings.Repeat("x", 101), signed, 413, false},
		"form":                        {client.REST, "url=" + feedURL, "", 200, true},
		"form for another feed":       {client.REST, "url=https://other.example/", "", 404, false},
		"untyped XML-RPC value": {
			client.XMLRPC, "<methodCall><methodName>n</methodName><params><param><value>" + feedURL + "</value></param></params></methodCall>", "", 200, true,
		},
		"no XML-RPC": {client.XMLRPC, "url=" + feedURL, "", 400, false},
		"no SOAP":    {client.SOAP, "<a/>", "", 400, false},
	} {
		r := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(tc.body))
		r.Header.Set("X-Hub-Signature", tc.signature)
		if w, passed := receive(tc.protocol, client.Subscribe, r, nil); w.Code != tc.want || passed != tc.passed {
			t.Errorf("%s: got %d, passed on: %v", name, w.Code, passed)
		}
	}
}

func TestServiceIsToldToRetryOrToStop(t *testing.T) {
	for asked, want := range map[client.Mode]int{client.Subscribe: 503, client.Unsubscribe: 410, "": 410} {
		r := httptest.NewRequest(http.MethodPost, "/", strings.NewReader("url="+feedURL))
		if w, _ := receive(client.REST, asked, r, errors.New("disk full")); w.Code != want {
			t.Errorf("%q: got %d, want %d", asked, w.Code, want)
		}
	}
}
