//go:build trials && linux

package trials

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"rsscloud/cloud"
)

// A caller calls the cloud from one address. A nil error is an acknowledgement.
type caller struct {
	base   string
	client *http.Client
}

func (w *world) newCaller(from netip.Addr) *caller {
	dialer := &net.Dialer{}
	if from != w.addr.Addr() {
		dialer.LocalAddr = &net.TCPAddr{IP: from.AsSlice()}
	}
	transport := &http.Transport{DialContext: dialer.DialContext, MaxIdleConnsPerHost: 64}
	w.tb.Cleanup(transport.CloseIdleConnections)
	return &caller{base: "http://" + w.addr.String(), client: &http.Client{Transport: transport, Timeout: patience}}
}

// A refusal is an answer that acknowledges nothing.
type refusal struct {
	status           int
	retryAfter, body string
}

func (r *refusal) Error() string { return fmt.Sprintf("the cloud answered %d: %s", r.status, r.body) }

// sheds reports whether it asks the caller to come back.
func (r *refusal) sheds() bool {
	seconds, _ := strconv.Atoi(r.retryAfter)
	return r.status == http.StatusServiceUnavailable && seconds > 0
}

func answerOf(res *http.Response, err error) (string, error) {
	if err != nil {
		return "", err
	}
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	if err == nil && (res.StatusCode/100 != 2 || strings.Contains(string(body), `success="false"`)) {
		err = &refusal{res.StatusCode, res.Header.Get("Retry-After"), string(body)}
	}
	return string(body), err
}

func (c *caller) post(path string, form url.Values) error {
	_, err := answerOf(c.client.PostForm(c.base+path, form))
	return err
}

func (c *caller) history(feedURL string) (string, error) {
	return answerOf(c.client.Get(c.base + "/api/feed?url=" + url.QueryEscape(feedURL)))
}

func (c *caller) ping(f *feed) error { return c.post("/ping", url.Values{"url": {f.url}}) }

func (c *caller) publish(f *feed) error {
	return c.post("/websub", url.Values{"hub.mode": {"publish"}, "hub.url": {f.url}})
}

// subscribe registers or renews. Only with WebSub does the answer come before the test of consent.
func (c *caller) subscribe(r *reader) error {
	if r.protocol.Fat() {
		return c.askHub(r, cloud.Subscribe, "sync")
	}
	return c.post("/pleaseNotify", url.Values{
		"domain": {r.host.addr.Addr().String()}, "port": {strconv.Itoa(int(r.host.addr.Port()))}, "path": {r.path()},
		"protocol": {r.protocol.String()}, "notifyProcedure": {"notify"}, "url1": {r.feed.url},
	})
}

// askHub makes a request of the hub. verify is the hub.verify of PuSH 0.3, and of every unsubscription that has one.
func (c *caller) askHub(r *reader, mode cloud.Mode, verify string) error {
	form := url.Values{
		"hub.mode": {string(mode)}, "hub.topic": {r.feed.url}, "hub.callback": {r.host.url(r.path())},
		"hub.secret": {r.secret()}, "hub.lease_seconds": {strconv.Itoa(int(r.lease.Seconds()))},
	}
	if r.protocol == cloud.PuSH || mode == cloud.Unsubscribe && verify != "" {
		form.Set("hub.verify", verify)
	}
	return c.post("/websub", form)
}
