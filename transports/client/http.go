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
	"time"

	"rsscloud/cloud"
	"rsscloud/transports/internal/httpreply"
	"rsscloud/transports/internal/inbound"
	"rsscloud/transports/internal/redirect"
)

const (
	// defaultTimeout allows for a cloud that reads the feed and tests the callback before it answers.
	defaultTimeout = 30 * time.Second
	// maxMessageBytes limits the bodies that hold no feed: the reply to a call, and a cloud's notification.
	maxMessageBytes = 64 << 10
)

type request struct {
	method   string
	url      string
	header   http.Header
	body     []byte
	maxReply int64 // the most bytes to read of the reply's body
}

type reply struct {
	url      string // after redirects
	status   int
	header   http.Header
	body     []byte
	tooLarge bool // whether the body was longer than the request allowed
}

func (r reply) ok() bool { return r.status/100 == 2 && !httpreply.IsBotChallenge(r.status, r.header) }

func (c *Client) post(ctx context.Context, to string, header http.Header, body []byte) (reply, error) {
	return c.do(ctx, request{method: http.MethodPost, url: to, header: header, body: body, maxReply: maxMessageBytes})
}

// postForm sends no Accept header, because the reference server answers 406 to most values, after it has acted.
func (c *Client) postForm(ctx context.Context, to string, form url.Values) (reply, error) {
	return c.post(ctx, to, http.Header{"Content-Type": {inbound.FormType}}, []byte(form.Encode()))
}

// do makes a request and follows its redirects. It does not leave them to net/http, which turns a POST into a GET at
// the 301 or 302 with which servers send http to https.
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
		got, err := c.roundTrip(ctx, r, &chain)
		if err != nil {
			return reply{}, err
		}
		if !redirect.Is(got.status, got.header) {
			return got, nil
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

// roundTrip makes one request, with the login and the cookies that the chain has for it.
func (c *Client) roundTrip(ctx context.Context, r request, chain *redirect.Chain) (reply, error) {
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
	got.body, err = httpreply.ReadAll(res.Header, res.Body, r.maxReply+1)
	if err != nil {
		return reply{}, err
	}
	got.tooLarge = int64(len(got.body)) > r.maxReply
	return got, nil
}
