// Package client is the publisher's and the reader's side of rssCloud (REST, XML-RPC and SOAP), WebSub,
// PubSubHubbub 0.3 and weblog pings. It works with any cloud or hub.
//
// A [Client] takes single steps and keeps no state: discover, ping, subscribe, unsubscribe. A [Receiver] is the
// callback, for programs that store their own subscriptions. A [Subscriber] joins the two, and keeps subscriptions in
// memory and renews them.
//
// Messages and errors may quote other servers. Escape them as you would any untrusted text.
package client

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"time"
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

// A Refusal means that a service understood a call and refused it: with success="false", a fault, flerror, or a
// hub's 4xx or denial. Other errors mean that the service was not reached, or does not speak the protocol.
type Refusal struct {
	Message string
	isFault bool // whether the refusal was an XML-RPC or SOAP fault
}

func (r *Refusal) Error() string { return "refused: " + cmp.Or(r.Message, "it gave no reason") }

// A StatusError is an HTTP status that means failure.
type StatusError struct{ Status int }

func (e *StatusError) Error() string { return "it answered " + statusText(e.Status) }

func unknownProtocol(p Protocol) error {
	return fmt.Errorf("protocol %d can't be used for that", uint8(p))
}

func statusText(status int) string {
	return strings.TrimSpace(fmt.Sprint(status, " ", http.StatusText(status)))
}
