// Package client is the publisher's and the reader's side of rssCloud (REST, XML-RPC and SOAP), WebSub,
// PubSubHubbub 0.3 and weblog pings. It works with any cloud or hub.
//
// A [Client] takes single steps and keeps no state: discover, ping, subscribe, unsubscribe. A [Receiver] is the
// callback, for programs that store their own subscriptions. A [Subscriber] joins the two, and keeps subscriptions in
// memory and renews them.
//
// Messages and errors may quote other servers. Escape them as any stranger's text.
package client

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"rsscloud/cloud"
	"rsscloud/transports/internal/httpreply"
	"rsscloud/transports/internal/inbound"
	"rsscloud/transports/internal/redirect"
)

const (
	// defaultTimeout allows for a cloud that reads the feed and tests the callback before it answers.
	defaultTimeout = 30 * time.Second
	maxReply       = 64 << 10
)

// A Client makes requests to feeds, clouds and hubs. Its zero value is ready, and it is safe for concurrent use.
type Client struct {
	// Transport makes every request, each hop of a redirect included. The default, http.DefaultTransport, reaches any
	// address; a program that takes URLs from strangers must give one that guards them.
	Transport http.RoundTripper
	UserAgent string        // by default, "rsscloud"
	Timeout   time.Duration // for one call, with its redirects; by default 30 seconds
	MaxFeed   int64         // bytes in a fetched feed, unpacked; by default 64 MiB
}

// A Refusal is a service's own no: success="false", a fault, flerror, or a hub's 4xx or denial. Other errors mean
// that the service was not reached, or does not speak the protocol.
type Refusal struct {
	Message string
	fault   bool
}

func (r *Refusal) Error() string { return "refused: " + cmp.Or(r.Message, "it gave no reason") }

// A StatusError is an HTTP status that means failure.
type StatusError struct{ Status int }

func (e *StatusError) Error() string { return "it answered " + statusText(e.Status) }

func statusText(status int) string {
	return strings.TrimSpace(fmt.Sprint(status, " ", http.StatusText(status)))
}

type request struct {
	method, url string
	header      http.Header
	body        []byte
	limit       int64 // of the reply's body
}

type reply struct {
	url    string // after redirects
	status int
	header http.Header
	body   []byte
	cut    bool // the body was longer than the limit
}

func (r reply) ok() bool { return r.status/100 == 2 && !httpreply.IsBotChallenge(r.status, r.header) }

func (c *Client) post(ctx context.Context, to string, header http.Header, body []byte) (reply, error) {
	return c.do(ctx, request{method: http.MethodPost, url: to, header: header, body: body, limit: maxReply})
}

func (c *Client) postForm(ctx context.Context, to string, form url.Values) (reply, error) {
	// No Accept: the reference server answers 406 to most values, after it has acted.
	return c.post(ctx, to, http.Header{"Content-Type": {inbound.FormType}}, []byte(form.Encode()))
}

// do follows redirects itself, since net/http turns a POST into a GET at a 301 or 302, which is how servers send
// http to https.
func (c *Client) do(ctx context.Context, r request) (reply, error) {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(c.Timeout, defaultTimeout))
	defer cancel()
	if _, err := cloud.ParseURL(r.url); err != nil {
		return reply{}, fmt.Errorf("the URL %w", err)
	}
	first, err := url.Parse(r.url)
	if err != nil {
		return reply{}, err
	}
	chain := redirect.Start(first)
	for range redirect.Max + 1 {
		got, err := c.exchange(ctx, r, &chain)
		if err != nil || !redirect.Is(got.status, got.header) {
			return got, err
		}
		from := chain.URL
		if err := chain.Follow(got.header); err != nil {
			return reply{}, err
		}
		if r.method == http.MethodPost && from.Scheme == "https" && chain.URL.Scheme != "https" {
			return reply{}, errors.New("it redirected from https to http, which would expose the call")
		}
		r.url = chain.URL.String()
	}
	return reply{}, fmt.Errorf("it redirected more than %d times", redirect.Max)
}

func (c *Client) exchange(ctx context.Context, r request, chain *redirect.Chain) (reply, error) {
	req, err := http.NewRequestWithContext(ctx, r.method, r.url, bytes.NewReader(r.body))
	if err != nil {
		return reply{}, err
	}
	maps.Copy(req.Header, r.header)
	req.Header.Set("User-Agent", cmp.Or(c.UserAgent, "rsscloud"))
	if login := chain.Login(); login != nil {
		password, _ := login.Password()
		req.SetBasicAuth(login.Username(), password)
	}
	if cookie := chain.Cookie(); cookie != "" {
		req.Header.Set("Cookie", cookie)
	}
	transport := c.Transport
	if transport == nil {
		transport = http.DefaultTransport
	}
	res, err := transport.RoundTrip(req)
	if err != nil {
		return reply{}, err
	}
	defer res.Body.Close()
	got := reply{url: r.url, status: res.StatusCode, header: res.Header}
	if redirect.Is(res.StatusCode, res.Header) {
		return got, nil
	}
	got.body, err = httpreply.ReadAll(res.Header, res.Body, r.limit+1)
	got.cut = int64(len(got.body)) > r.limit
	return got, err
}
