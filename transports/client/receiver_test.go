package client_test

import (
	"context"
	"crypto/hmac"
	"crypto/sha512"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"rsscloud/transports/client"
	"rsscloud/transports/websub"
)

// receive gives a request to the callback of one subscription, and returns the answer and whether it was passed on.
func receive(p client.Protocol, asked client.Mode, r *http.Request, result error) (w *httptest.ResponseRecorder, passed bool) {
	w = httptest.NewRecorder()
	(&client.Receiver{
		Find: func(*http.Request) (client.Subscription, client.Mode, error) {
			return client.Subscription{Service: client.Service{Protocol: p}, Feed: feedURL, Secret: "tulip"}, asked, nil
		},
		Notify:  func(context.Context, client.Notification) error { passed = true; return result },
		MaxBody: 100,
	}).ServeHTTP(w, r)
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
		if w.Code != tc.want || (w.Body.String() == "<q>") != (tc.want == 200) || !strings.HasPrefix(w.Header().Get("Content-Type"), "text/plain") {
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

// hubThat returns a Subscriber whose hub answers each request with the verification that word gives, if any.
func hubThat(word func() string) *client.Subscriber {
	s := &client.Subscriber{URL: "http://reader.example"}
	s.Client.Transport = web(func(w http.ResponseWriter, r *http.Request) {
		if query := word(); query != "" {
			target := r.FormValue("hub.callback") + "?hub.challenge=q&hub.topic=" + url.QueryEscape(feedURL) + "&" + query
			go s.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, target, nil))
		}
		w.WriteHeader(http.StatusAccepted)
	})
	return s
}

var atHub = client.Subscription{Service: client.Service{URL: "http://hub.example/", Protocol: client.WebSub}, Feed: feedURL}

func TestRenewalFollowsTheGrantedLeaseAndOutlastsFailures(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		var seconds []int
		lapses, start := 0, time.Now()
		s := hubThat(func() string {
			mu.Lock()
			defer mu.Unlock()
			if seconds = append(seconds, int(time.Since(start).Seconds())); len(seconds) == 2 || len(seconds) == 3 {
				return "hub.mode=denied"
			}
			return "hub.mode=subscribe&hub.lease_seconds=1000"
		})
		s.Lapsed = func(client.Subscription, error) { lapses++ }
		_, err := s.Subscribe(t.Context(), atHub)
		must(err)
		time.Sleep(2000 * time.Second)
		s.Close()
		time.Sleep(2000 * time.Second)
		if want := []int{0, 900, 901, 903, 1803}; !slices.Equal(seconds, want) || lapses != 2 {
			t.Errorf("asked at %v with %d lapses, want %v with 2", seconds, lapses, want)
		}
	})
}

func TestCloudRegistrationIsRenewedWithinADay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls := make(chan time.Time, 2)
		s := &client.Subscriber{URL: "http://reader.example", Client: client.Client{Transport: web(func(w http.ResponseWriter, _ *http.Request) {
			calls <- time.Now()
			w.Write([]byte(`<notifyResult success="true"/>`))
		})}}
		defer s.Close()
		_, err := s.Subscribe(t.Context(), client.Subscription{Service: client.Service{URL: "http://cloud.example/", Protocol: client.REST}, Feed: feedURL})
		must(err)
		first := <-calls
		if gap := (<-calls).Sub(first); gap < 20*time.Hour || gap > 23*time.Hour {
			t.Errorf("renewed after %v", gap)
		}
	})
}

func TestSubscribeFailsUnlessTheHubVerifies(t *testing.T) {
	for word, want := range map[string]string{"": "did not reach the callback", "hub.mode=denied&hub.reason=private": "denied the subscription: private"} {
		synctest.Test(t, func(t *testing.T) {
			if _, err := hubThat(func() string { return word }).Subscribe(t.Context(), atHub); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		})
	}
}
