package cloudtest

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"rsscloud/cloud"
)

// A Client calls a cloud, in this process or another. A call that gets no answer fails the test but does not end it,
// so calls may be made from any goroutine.
type Client struct {
	URL string

	t      testing.TB
	http   *http.Client
	from   netip.Addr
	header []string
}

// NewClient returns a Client of the cloud at base.
func NewClient(t testing.TB, base string) *Client {
	transport := &http.Transport{DisableCompression: true, MaxIdleConnsPerHost: 16, ExpectContinueTimeout: Patience}
	t.Cleanup(transport.CloseIdleConnections)
	return &Client{URL: base, t: t, http: &http.Client{Transport: transport, Timeout: Patience}}
}

// From returns a client that calls from a loopback address.
func (c *Client) From(addr netip.Addr) *Client {
	other := *c
	dialer := &net.Dialer{LocalAddr: net.TCPAddrFromAddrPort(netip.AddrPortFrom(addr, 0))}
	other.from = addr
	other.http = &http.Client{Transport: &http.Transport{DialContext: dialer.DialContext, DisableKeepAlives: true}, Timeout: Patience}
	return &other
}

// With returns a client that also sends these headers, given as names and values.
func (c *Client) With(header ...string) *Client {
	other := *c
	other.header = slices.Concat(c.header, header)
	return &other
}

// A Reply is the cloud's answer.
type Reply struct {
	Status int
	Header http.Header
	Body   string
	// OK and Message are the outcome in the call's protocol. In plain HTTP, OK means a 2xx status and Message is the body.
	OK      bool
	Message string

	t testing.TB
}

// WantOK ends the test unless the call succeeded.
func (r Reply) WantOK() Reply {
	r.t.Helper()
	if !r.OK {
		r.t.Fatalf("the call failed with status %d: %.2000s", r.Status, r.Body)
	}
	return r
}

// WantRefusal ends the test if the call succeeded, and fails it unless the message holds all the parts.
func (r Reply) WantRefusal(parts ...string) Reply {
	r.t.Helper()
	if r.OK {
		r.t.Fatalf("the call succeeded with status %d, want a refusal with %q: %.2000s", r.Status, parts, r.Body)
	}
	Contains(r.t, r.Message, parts...)
	return r
}

// WantStatus ends the test unless the reply has this HTTP status.
func (r Reply) WantStatus(status int) Reply {
	r.t.Helper()
	if r.Status != status {
		r.t.Fatalf("status %d, want %d: %.2000s", r.Status, status, r.Body)
	}
	return r
}

// As reads the outcome from the body, in one of rssCloud's protocols.
func (r Reply) As(p Protocol) Reply {
	r.t.Helper()
	var err error
	r.OK, r.Message, err = parseReply(p, r.Body)
	if err != nil {
		r.t.Errorf("the reply is not %s: %v\n%.2000s", p, err, r.Body)
	}
	return r
}

// Do makes a request. An empty contentType sends none.
func (c *Client) Do(method, path, contentType, body string) Reply {
	c.t.Helper()
	reply, err := c.do(c.t.Context(), method, path, contentType, body)
	if err != nil {
		c.t.Errorf("%s %s: %v", method, path, err)
	}
	reply.t = c.t
	return reply
}

func (c *Client) do(ctx context.Context, method, path, contentType, body string) (Reply, error) {
	req, err := http.NewRequestWithContext(ctx, method, c.URL+path, strings.NewReader(body))
	if err != nil {
		return Reply{}, err
	}
	if contentType != "" {
		req.Header.Set("Content-Type", contentType)
	}
	setHeader(req.Header, c.header)
	req.Host = req.Header.Get("Host") // if none is given, that of the URL
	res, err := c.http.Do(req)
	if err != nil {
		return Reply{}, err
	}
	defer res.Body.Close()
	text, err := io.ReadAll(res.Body)
	return Reply{Status: res.StatusCode, Header: res.Header, Body: string(text), OK: res.StatusCode/100 == 2, Message: string(text)}, err
}

// Get asks for a path, with any query as names and values.
func (c *Client) Get(path string, query ...string) Reply {
	c.t.Helper()
	if len(query) > 0 {
		path += "?" + Form(query...)
	}
	return c.Do(http.MethodGet, path, "", "")
}

// Post posts a form, given as names and values.
func (c *Client) Post(path string, fields ...string) Reply {
	c.t.Helper()
	return c.Do(http.MethodPost, path, formType, Form(fields...))
}

// Form encodes names and values, in their order.
func Form(fields ...string) string {
	var pairs []string
	for pair := range slices.Chunk(fields, 2) {
		pairs = append(pairs, url.QueryEscape(pair[0])+"="+url.QueryEscape(pair[1]))
	}
	return strings.Join(pairs, "&")
}

// XMLRPC calls a method.
func (c *Client) XMLRPC(method string, args ...any) Reply {
	c.t.Helper()
	return c.Do(http.MethodPost, "/RPC2", "text/xml", MethodCall(method, args...)).As(XMLRPC)
}

// SOAP calls a method whose arguments are pieces of XML.
func (c *Client) SOAP(path, method string, args ...string) Reply {
	c.t.Helper()
	call := "<" + method + ">" + strings.Join(args, "") + "</" + method + ">"
	return c.Do(http.MethodPost, path, "text/xml", Envelope(call)).As(SOAP)
}

// Ping pings a feed.
func (c *Client) Ping(via Protocol, feed string) Reply {
	c.t.Helper()
	switch via {
	case REST:
		return c.Post("/ping", "url", feed).As(REST)
	case XMLRPC:
		return c.XMLRPC("rssCloud.ping", feed)
	case SOAP:
		return c.SOAP("/soap", "ping", Element("url", feed))
	}
	return c.Post("/websub", "hub.mode", "publish", "hub.url", feed)
}

// A Registration is the arguments of pleaseNotify.
type Registration struct {
	Procedure, Path, Domain string
	Port                    int
	Protocol                Protocol
	Feeds                   []string
}

// Registration is how an rssCloud reader asks for feeds.
func (r *Reader) Registration(feeds ...string) Registration {
	return Registration{Procedure: Procedure, Path: r.Path, Domain: r.Domain, Port: int(r.Addr.Port()), Protocol: r.Protocol, Feeds: feeds}
}

// PleaseNotify sends a registration.
func (c *Client) PleaseNotify(via Protocol, r Registration) Reply {
	c.t.Helper()
	if via == XMLRPC {
		return c.XMLRPC("rssCloud.pleaseNotify", r.Procedure, r.Port, r.Path, string(r.Protocol), r.Feeds, r.Domain)
	}
	fields := []string{"notifyProcedure", r.Procedure, "port", strconv.Itoa(r.Port), "path", r.Path, "protocol", string(r.Protocol)}
	if r.Domain != "" {
		fields = append(fields, "domain", r.Domain)
	}
	if via == REST {
		for i, feed := range r.Feeds {
			fields = append(fields, fmt.Sprint("url", i+1), feed)
		}
		return c.Post("/pleaseNotify", fields...).As(REST)
	}
	var args []string
	for pair := range slices.Chunk(fields, 2) {
		args = append(args, Element(pair[0], pair[1]))
	}
	args = append(args, "<urlList>")
	for _, feed := range r.Feeds {
		args = append(args, Element("url", feed))
	}
	return c.SOAP("/soap", "pleaseNotify", append(args, "</urlList>")...)
}

// Register has an rssCloud reader register, calling from its own address unless the client was given another.
func (c *Client) Register(via Protocol, r *Reader, feeds ...string) Reply {
	c.t.Helper()
	if !c.from.IsValid() {
		c = c.From(r.Addr.Addr())
	}
	return c.PleaseNotify(via, r.Registration(feeds...))
}

// Hub has a reader make a request of the hub, with any more fields as names and values. A PuSH reader asks for
// synchronous verification, unless those fields prefer another.
func (c *Client) Hub(mode string, r *Reader, topic string, more ...string) Reply {
	c.t.Helper()
	fields := append([]string{"hub.mode", mode, "hub.topic", topic, "hub.callback", r.Callback}, more...)
	if r.Secret != "" {
		fields = append(fields, "hub.secret", r.Secret)
	}
	if r.Protocol == PuSH {
		fields = append(fields, "hub.verify", "sync")
	}
	return c.Post("/websub", fields...)
}

// Subscribe has any reader subscribe in its own protocol, and ends the test if it is refused.
func (c *Client) Subscribe(r *Reader, feeds ...string) {
	c.t.Helper()
	if !r.Protocol.Fat() {
		c.Register(r.Protocol, r, feeds...).WantOK()
		return
	}
	for _, feed := range feeds {
		c.Hub("subscribe", r, feed).WantOK()
	}
}

// A Record is a line of a feed's history.
type Record struct {
	Time, Next                    time.Time
	Kind                          cloud.RecordKind
	Outcome                       cloud.Outcome
	Cause                         cloud.Cause
	Detail                        string
	Version, Told, Failed, Status int
}

// History returns a feed's records of a kind, or of every kind if that is empty, newest first.
func (c *Client) History(feed string, kind cloud.RecordKind) []Record {
	c.t.Helper()
	var page struct{ History []Record }
	body := c.Get("/api/feed", "url", feed, "limit", "1000").WantOK().Body
	if err := json.Unmarshal([]byte(body), &page); err != nil {
		c.t.Fatalf("read the history of %s: %v", feed, err)
	}
	return slices.DeleteFunc(page.History, func(r Record) bool { return kind != "" && r.Kind != kind })
}

// Last returns a feed's newest record of a kind, and fails the test if it has none.
func (c *Client) Last(feed string, kind cloud.RecordKind) Record {
	c.t.Helper()
	records := c.History(feed, kind)
	if len(records) == 0 {
		c.t.Fatalf("%s has no %s in its history: %+v", feed, kind, c.History(feed, ""))
	}
	return records[0]
}
