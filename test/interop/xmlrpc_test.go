//go:build interop

package interop

import (
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"net/rpc"
	"strings"
	"testing"

	"github.com/kolo/xmlrpc"
)

// Debian's Python, not whichever is first on the path: only that one sees Debian's zeep.
const python = "/usr/bin/python3"

// A formSubscriber takes REST notifications at /notify.
type formSubscriber struct {
	port int
	told chan string
}

func startFormSubscriber(t *testing.T) formSubscriber {
	told := make(chan string, 16)
	mux := http.NewServeMux()
	mux.HandleFunc("POST /notify", func(w http.ResponseWriter, r *http.Request) { told <- r.PostFormValue("url") })
	s := httptest.NewServer(mux)
	t.Cleanup(s.Close)
	return formSubscriber{s.Listener.Addr().(*net.TCPAddr).Port, told}
}

func (s formSubscriber) wantTold(t *testing.T, what, url string) {
	t.Helper()
	if got := receive(t, s.told, what); got != url {
		t.Errorf("%s named %q, want %q", what, got, url)
	}
}

func TestKoloClient(t *testing.T) {
	t.Parallel()
	cloud := startCloud(t)
	feed := startFeed(t)
	subscriber := startFormSubscriber(t)
	client, err := xmlrpc.NewClient(cloud.url+"/RPC2", nil)
	check(t, err)
	defer client.Close()
	wantTrue := func(method string, args ...any) {
		t.Helper()
		var ok bool
		if err := client.Call(method, args, &ok); err != nil || !ok {
			t.Fatalf("%s = %t, %v", method, ok, err)
		}
	}

	wantTrue("rssCloud.hello")
	wantTrue("rssCloud.pleaseNotify", "", subscriber.port, "/notify", "http-post", []string{feed.url})
	subscriber.wantTold(t, "the test notification", feed.url)
	feed.publish()
	wantTrue("rssCloud.ping", feed.url)
	subscriber.wantTold(t, "the notification", feed.url)

	feed.publish()
	reply := struct {
		Failed  bool   `xmlrpc:"flerror"`
		Message string `xmlrpc:"message"`
	}{Failed: true}
	check(t, client.Call("weblogUpdates.extendedPing", []any{"Notes", feed.site, "", feed.url}, &reply))
	if reply.Failed || !strings.HasPrefix(reply.Message, "Thanks for the ping.") {
		t.Errorf("extendedPing = %+v", reply)
	}
	subscriber.wantTold(t, "the notification after a weblog ping", feed.url)

	err = client.Call("rssCloud.pleaseNotify", []any{"", subscriber.port, "/notify", "http-post", []string{feed.missing}}, nil)
	var fault rpc.ServerError
	if !errors.As(err, &fault) || !strings.HasPrefix(string(fault), "Fault(4): ") || !strings.Contains(string(fault), "404 Not Found") {
		t.Errorf("registering a missing feed: %v, want fault 4 with the cause", err)
	}
}

func TestPythonClientAndSubscriber(t *testing.T) {
	t.Parallel()
	cloud := startCloud(t)
	subscriber := start(t, t.TempDir(), python, "-u", script(t, "xmlrpc_subscriber.py"))
	converse(t, subscriber, "xml-rpc", "fault 4: ", python, script(t, "xmlrpc_client.py"), cloud.url+"/RPC2")
}
