package client_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"

	"rsscloud/internal/stage"
	"rsscloud/transports/client"
	"rsscloud/transports/internal/soapwire"
	"rsscloud/transports/internal/xmlrpcwire"
)

const feedURL = "https://blog.example/rss.xml"

// A handlerTransport gives every request to a handler, and opens no socket.
type handlerTransport http.HandlerFunc

func (h handlerTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	h(w, r)
	return w.Result(), nil
}

// clientAnswered returns a client whose every request gets this answer.
func clientAnswered(status int, body string) *client.Client {
	return &client.Client{Transport: handlerTransport(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		io.WriteString(w, body)
	})}
}

// everySubscription returns one subscription for each way to register and to be notified.
func everySubscription(w world) []client.Subscription {
	subs := []client.Subscription{
		{Service: w.cloud.Service(client.WebSub), Feed: w.feedURL},
		{Service: w.cloud.Service(client.PuSH), Feed: w.feedURL},
	}
	rssCloudProtocols := []client.Protocol{client.REST, client.XMLRPC, client.SOAP}
	for _, register := range rssCloudProtocols {
		for _, notify := range rssCloudProtocols {
			for _, inferHost := range []bool{false, true} {
				subs = append(subs, client.Subscription{
					Service: w.cloud.Service(register), Feed: w.feedURL, Notify: notify, InferHost: inferHost,
				})
			}
		}
	}
	return subs
}

// wantPost checks that a notification, or the copy that it links to, brings the blog's newest post.
func wantPost(t *testing.T, n client.Notification, post int) {
	t.Helper()
	body := n.Body
	wantCount := post
	if n.Subscription.Service.Protocol == client.PuSH {
		wantCount = 1
	} else if body == nil {
		copied, err := new(client.Client).Fetch(t.Context(), n.Copy, nil)
		must(err)
		body = copied.Body
	}
	if got := stage.Posts(body); len(got) != wantCount || got[0] != post {
		t.Errorf("%+v got posts %v after post %d", n.Subscription, got, post)
	}
}

func TestEveryProtocolReachesARealCloud(t *testing.T) {
	w := newWorld()
	defer w.close()
	subs := everySubscription(w)
	notifications := make(chan client.Notification, len(subs))
	s := &client.Subscriber{Notify: func(_ context.Context, n client.Notification) error {
		notifications <- n
		return nil
	}}
	defer s.Close()
	callbacks := httptest.NewServer(s)
	defer callbacks.Close()
	s.URL = callbacks.URL + "/callbacks/"
	for i, sub := range subs {
		verified, err := s.Subscribe(t.Context(), sub)
		if err != nil {
			t.Fatalf("%+v: %v", sub, err)
		}
		subs[i] = verified
		if err := s.Client.Probe(t.Context(), sub.Service); err != nil {
			t.Errorf("probe of %v: %v", sub.Service, err)
		}
	}
	for len(notifications) > 0 {
		<-notifications // These were the cloud's tests of the callbacks.
	}

	for _, p := range []client.Protocol{client.REST, client.XMLRPC, client.SOAP, client.WebSub} {
		must(w.cloud.Drain(t.Context()))
		post := w.blog.Post("Pinged over "+p.String(), "")
		if _, err := s.Client.Ping(t.Context(), w.cloud.Service(p), w.feedURL); err != nil {
			t.Fatalf("ping over %v: %v", p, err)
		}
		notified := map[client.Subscription]bool{}
		for range subs {
			n := <-notifications
			notified[n.Subscription] = true
			wantPost(t, n, post)
		}
		if len(notified) != len(subs) {
			t.Errorf("%d of %d subscribers were notified", len(notified), len(subs))
		}
	}

	for _, sub := range subs {
		must(s.Unsubscribe(t.Context(), sub))
	}
	w.publish("After unsubscribing")
	must(w.cloud.Drain(t.Context()))
	if len(notifications) > 0 {
		t.Errorf("notified after unsubscribing: %+v", <-notifications)
	}
}

func TestWeblogPingsReachARealCloud(t *testing.T) {
	w := newWorld()
	defer w.close()
	for p, path := range map[client.Protocol]string{client.REST: "/pingSiteForm", client.XMLRPC: "/RPC2", client.SOAP: "/weblogUpdates"} {
		var c client.Client
		s := client.Service{URL: w.cloud.URL + path, Protocol: p}
		got, err := c.PingWeblog(t.Context(), s, client.Weblog{Name: "A & <B>", Site: w.feedURL, Feed: w.feedURL})
		if got != "Thanks for the ping." {
			t.Errorf("%v: got %q, %v", p, got, err)
		}
		_, err = c.PingWeblog(t.Context(), s, client.Weblog{Name: "A", Site: "no URL"})
		if _, ok := errors.AsType[*client.Refusal](err); !ok {
			t.Errorf("%v: a bad site gave %v, want a refusal", p, err)
		}
	}
}

func TestExtendedPingFallsBackAfterAFault(t *testing.T) {
	var methods []string
	c := client.Client{Transport: handlerTransport(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		call, _ := xmlrpcwire.DecodeCall(body, "")
		methods = append(methods, call.Method)
		if len(call.Params) > 2 {
			io.WriteString(w, xmlrpcwire.EncodeFault("no such method"))
		} else {
			io.WriteString(w, xmlrpcwire.True)
		}
	})}
	_, err := c.PingWeblog(t.Context(), client.Service{URL: "http://ping.example/RPC2", Protocol: client.XMLRPC}, client.Weblog{Feed: feedURL})
	want := []string{"weblogUpdates.extendedPing", "weblogUpdates.ping"}
	if err != nil || !slices.Equal(methods, want) {
		t.Errorf("called %v, with %v", methods, err)
	}
}

func TestOtherServersAnswersAreUnderstood(t *testing.T) {
	for _, tc := range []struct {
		protocol   client.Protocol
		status     int
		body, want string
	}{
		{client.REST, 200, `<notifyResult success='true' msg='Registration successful.' />`, "Registration successful."},
		{client.REST, 200, `<?xml version="1.0" encoding="ISO-8859-1"?><result success="false" msg="Caf` + "\xe9" + `"/>`, "refused: Café"},
		{client.REST, 200, `{"success":false,"msg":"No resources specified."}`, "refused: No resources specified."},
		{client.REST, 200, `{"success":true,"msg":"Thanks."}`, "Thanks."},
		{client.REST, 429, `<result success="false" msg="Slow down."/>`, "refused: Slow down."},
		{client.REST, 200, `<html><body>Welcome</body></html>`, "its answer is not a reply in rssCloud"},
		{client.REST, 200, `{}`, "its answer is not a reply in rssCloud"},
		{client.REST, 406, `Not Acceptable`, "it answered 406 Not Acceptable"},
		{client.XMLRPC, 200, xmlrpcwire.EncodeFault("No."), "refused: No."},
		{client.XMLRPC, 200, strings.Replace(xmlrpcwire.True, ">1<", ">0<", 1), "refused: the call did not return true"},
		{client.XMLRPC, 200, "OK", "its answer is not a reply in XML-RPC"},
		{client.SOAP, 500, soapwire.EncodeFault("Client", "No."), "refused: No."},
		{client.SOAP, 502, "Bad Gateway", "it answered 502 Bad Gateway"},
		{client.WebSub, 202, "", "202 Accepted"},
		{client.WebSub, 422, "no such topic\n", "refused: 422 Unprocessable Entity: no such topic"},
		{client.WebSub, 404, "<html>", "it answered 404 Not Found"},
	} {
		service := client.Service{URL: "http://cloud.example/", Protocol: tc.protocol}
		sub := client.Subscription{Service: service, Feed: feedURL, Callback: "http://reader.example/"}
		got, err := clientAnswered(tc.status, tc.body).Subscribe(t.Context(), sub)
		if err != nil {
			got = err.Error()
		}
		if got != tc.want {
			t.Errorf("%v, %d %s: got %q, want %q", tc.protocol, tc.status, tc.body, got, tc.want)
		}
	}
}

func TestCallbackBecomesRegistrationFields(t *testing.T) {
	for callback, want := range map[string]string{
		"http://reader.example/a?k=7":   "reader.example 80 /a?k=7 http-post",
		"https://reader.example":        "reader.example 443 / http-post",
		"https://[2001:db8::1]:8443/cb": "2001:db8::1 8443 /cb https-post",
	} {
		var got string
		c := client.Client{Transport: handlerTransport(func(_ http.ResponseWriter, r *http.Request) {
			got = fmt.Sprint(r.FormValue("domain"), " ", r.FormValue("port"), " ", r.FormValue("path"), " ", r.FormValue("protocol"))
		})}
		service := client.Service{URL: "http://cloud.example/", Protocol: client.REST}
		_, _ = c.Subscribe(t.Context(), client.Subscription{Service: service, Callback: callback})
		if got != want {
			t.Errorf("%s: got %q, want %q", callback, got, want)
		}
	}
}

func TestPingURL(t *testing.T) {
	for register, want := range map[string]string{
		"http://c.example:5337/pleaseNotify":     "http://c.example:5337/ping",
		"http://c.example/rsscloud/pleasenotify": "http://c.example/rsscloud/ping",
		"https://c.example/pleaseNotify/":        "https://c.example/ping/",
		"https://c.example/ping?key=1":           "https://c.example/ping?key=1",
		"https://blog.example/?rsscloud=notify":  "",
	} {
		got, err := client.Service{URL: register, Protocol: client.REST}.PingURL()
		if got != want || errors.Is(err, client.ErrNoPing) != (want == "") {
			t.Errorf("%s: got %q, %v; want %q", register, got, err, want)
		}
	}
}

// Tests 200 to 202 of websub.rocks.
func TestTopicIsTheFinalPagesSelfLink(t *testing.T) {
	redirects := map[string]int{"/201": http.StatusFound, "/202": http.StatusMovedPermanently}
	c := client.Client{Transport: handlerTransport(func(w http.ResponseWriter, r *http.Request) {
		if status, ok := redirects[r.URL.Path]; ok {
			w.Header().Set("Link", `</stale>; rel="self"`)
			http.Redirect(w, r, "/200", status)
			return
		}
		w.Header().Set("Link", `</hub>; rel="hub", </self>; rel="self"`)
	})}
	for _, test := range []string{"200", "201", "202"} {
		f, err := c.Discover(t.Context(), "http://blog.example/"+test)
		must(err)
		if hub := f.Services()[0]; hub.URL != "http://blog.example/hub" || f.NameAt(hub) != "http://blog.example/self" {
			t.Errorf("%s: got %s at %s", test, f.NameAt(hub), hub.URL)
		}
	}
}

// 307 and 308 are tests 203 and 204 of websub.rocks.
func TestRedirectsKeepThePost(t *testing.T) {
	for _, tc := range []struct {
		status  int
		to      string
		follows bool
	}{
		{301, "https://new.example/", true}, {302, "https://new.example/", true},
		{307, "https://new.example/", true}, {308, "https://new.example/", true},
		{307, "http://new.example/", false}, {307, "https://old.example/", false},
	} {
		var got url.Values
		c := client.Client{Transport: handlerTransport(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Host == "old.example" {
				http.Redirect(w, r, tc.to, tc.status)
				return
			}
			must(r.ParseForm())
			got = r.PostForm
			w.WriteHeader(http.StatusAccepted)
		})}
		hub := client.Service{URL: "https://old.example/", Protocol: client.WebSub}
		_, err := c.Subscribe(t.Context(), client.Subscription{Service: hub, Feed: feedURL})
		if (err == nil) != tc.follows || (got.Get("hub.topic") == feedURL) != tc.follows {
			t.Errorf("%d to %s: posted %v, with %v", tc.status, tc.to, got, err)
		}
	}
}

func TestFetchRefusesALargeFeed(t *testing.T) {
	c := clientAnswered(200, "12345")
	c.MaxFeed = 4
	if _, err := c.Fetch(t.Context(), feedURL, nil); err == nil || !strings.Contains(err.Error(), "larger than 4 bytes") {
		t.Errorf("got %v", err)
	}
}

func TestProbeIsNotFooledByAPage(t *testing.T) {
	for _, p := range []client.Protocol{client.REST, client.XMLRPC, client.SOAP, client.WebSub} {
		if clientAnswered(200, "<html></html>").Probe(t.Context(), client.Service{URL: "http://blog.example/", Protocol: p}) == nil {
			t.Errorf("a page passed for %v", p)
		}
	}
}

func TestProcedureFromAFeedCannotAddMarkup(t *testing.T) {
	c := client.Client{Transport: handlerTransport(func(http.ResponseWriter, *http.Request) { t.Error("the call was sent") })}
	if c.Probe(t.Context(), client.Service{URL: "http://cloud.example/", Protocol: client.SOAP, Procedure: "a><b"}) == nil {
		t.Error("no error")
	}
}
