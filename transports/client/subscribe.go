package client

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"strconv"
	"time"

	"rsscloud/cloud"
)

// ErrNoUnsubscribe is returned for rssCloud, which has no such call. Stop renewing, and answer 410 as a Receiver does.
var ErrNoUnsubscribe = errors.New("rssCloud has no call to unsubscribe")

// A Subscription asks a service to tell a callback when a feed changes.
type Subscription struct {
	Service  Service
	Feed     string // see Feed.NameAt
	Callback string // an http or https URL of this subscription alone; make it unguessable

	// Notify is how a cloud is to notify: REST, XMLRPC or SOAP, by default the service's own. Hubs ignore it.
	Notify Protocol
	// InferHost has a cloud call the address that the request came from, in place of the callback's host.
	InferHost bool

	// Secret has a hub sign its notifications. Clouds ignore it.
	Secret string
	// Lease is the lease to ask a hub for, unless it is zero. A cloud can't be asked for one, so for a cloud it is how
	// long a Subscriber assumes that the registration lasts: by default 24 hours.
	Lease time.Duration
}

// notifyProtocol returns the protocol that notifications come in.
func (s Subscription) notifyProtocol() Protocol {
	if s.Service.IsHub() {
		return s.Service.Protocol
	}
	return cmp.Or(s.Notify, s.Service.Protocol)
}

// Subscribe asks for a subscription, or renews it, and returns the service's answer. The callback must be served
// already. A cloud tests it before it answers; a hub may do so later, and the Receiver's Verified
// then gets the outcome.
func (c *Client) Subscribe(ctx context.Context, sub Subscription) (string, error) {
	if sub.Service.IsHub() {
		form := hubForm(cloud.Subscribe, sub)
		if sub.Secret != "" {
			form.Set("hub.secret", sub.Secret)
		}
		if sub.Lease > 0 {
			seconds := max(int64(sub.Lease/time.Second), 1)
			form.Set("hub.lease_seconds", strconv.FormatInt(seconds, 10))
		}
		return c.callHub(ctx, sub.Service.URL, form)
	}
	r, err := registrationOf(sub)
	if err != nil {
		return "", err
	}
	return c.register(ctx, sub.Service, r)
}

// Unsubscribe asks a hub to end a subscription, which the callback must then confirm.
func (c *Client) Unsubscribe(ctx context.Context, sub Subscription) (string, error) {
	if !sub.Service.IsHub() {
		return "", ErrNoUnsubscribe
	}
	return c.callHub(ctx, sub.Service.URL, hubForm(cloud.Unsubscribe, sub))
}

// Probe returns nil if the service is there and speaks its protocol. It asks to subscribe to nothing, and expects to
// be refused, so it needs no callback and changes nothing.
func (c *Client) Probe(ctx context.Context, s Service) error {
	var err error
	if s.IsHub() {
		_, err = c.callHub(ctx, s.URL, url.Values{"hub.mode": {string(cloud.Subscribe)}})
	} else {
		_, err = c.register(ctx, s, registration{port: 80, path: "/", protocol: REST.String()})
	}
	if err == nil {
		return errors.New("it accepted a subscription to nothing, as an ordinary page would")
	}
	if _, refused := errors.AsType[*Refusal](err); refused {
		return nil
	}
	return err
}

func hubForm(mode cloud.Mode, sub Subscription) url.Values {
	form := url.Values{"hub.mode": {string(mode)}, "hub.topic": {sub.Feed}, "hub.callback": {sub.Callback}}
	if sub.Service.Protocol == PuSH {
		form["hub.verify"] = []string{"sync", "async"}
	}
	return form
}
