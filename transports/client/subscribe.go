package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"time"

	"rsscloud/cloud"
	"rsscloud/transports/soap"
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
	// Lease is what a hub is asked for, if not zero. A cloud can't be asked, so there it is how long a Subscriber takes
	// the registration to last: by default 24 hours.
	Lease time.Duration
}

// protocol is the one that notifications come in.
func (s Subscription) protocol() Protocol {
	if s.Service.IsHub() {
		return s.Service.Protocol
	}
	return cmp.Or(s.Notify, s.Service.Protocol)
}

// Subscribe asks for a subscription, or renews it, and returns the service's answer. The callback must be served
// already. A cloud tests it before it answers; a hub may do so later, and the Receiver then hears the outcome.
func (c *Client) Subscribe(ctx context.Context, sub Subscription) (string, error) {
	if sub.Service.IsHub() {
		form := hubForm(cloud.Subscribe, sub)
		if sub.Secret != "" {
			form.Set("hub.secret", sub.Secret)
		}
		if sub.Lease > 0 {
			form.Set("hub.lease_seconds", strconv.FormatInt(int64(max(sub.Lease/time.Second, 1)), 10))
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
func (c *Client) Probe(ctx context.Context, s Service) (err error) {
	if s.IsHub() {
		_, err = c.callHub(ctx, s.URL, url.Values{"hub.mode": {string(cloud.Subscribe)}})
	} else {
		_, err = c.register(ctx, s, registration{port: 80, path: "/", protocol: REST.String()})
	}
	if _, refused := errors.AsType[*Refusal](err); refused {
		return nil
	}
	return cmp.Or(err, errors.New("it accepted a subscription to nothing, as an ordinary page would"))
}

func hubForm(mode cloud.Mode, sub Subscription) url.Values {
	form := url.Values{"hub.mode": {string(mode)}, "hub.topic": {sub.Feed}, "hub.callback": {sub.Callback}}
	if sub.Service.Protocol == PuSH {
		form["hub.verify"] = []string{"sync", "async"}
	}
	return form
}

// A registration is the arguments of pleaseNotify.
type registration struct {
	procedure, path, protocol, domain string
	port                              int
	feeds                             []string
}

func registrationOf(sub Subscription) (registration, error) {
	if _, err := cloud.ParseURL(sub.Callback); err != nil {
		return registration{}, fmt.Errorf("the callback %w", err)
	}
	u, err := url.Parse(sub.Callback)
	if err != nil {
		return registration{}, errors.New("the callback is not a valid URL")
	}
	r := registration{path: u.RequestURI(), port: 80, feeds: []string{sub.Feed}}
	if u.Scheme == "https" {
		r.port = 443
	}
	if u.Port() != "" {
		r.port, _ = strconv.Atoi(u.Port()) // ParseURL has checked it
	}
	if !sub.InferHost {
		r.domain = u.Hostname()
	}
	switch sub.protocol() {
	case REST:
	case XMLRPC:
		r.procedure = "rssCloud.notify"
	case SOAP:
		r.procedure = "notify"
	default:
		return r, unknownProtocol(sub.protocol())
	}
	r.protocol = sub.protocol().String()
	// Port 443 means TLS everywhere, and WordPress's cloud refuses https-post.
	if u.Scheme == "https" && r.port != 443 {
		if sub.protocol() != REST {
			return r, fmt.Errorf("rssCloud can name an https callback for %s on port 443 only", r.protocol)
		}
		r.protocol = "https-post"
	}
	return r, nil
}

func (c *Client) register(ctx context.Context, s Service, r registration) (string, error) {
	port := strconv.Itoa(r.port)
	// The domain is left out when empty: older clouds take five arguments, or would call a host with no name.
	switch s.Protocol {
	case REST:
		form := url.Values{"notifyProcedure": {r.procedure}, "port": {port}, "path": {r.path}, "protocol": {r.protocol}, "url1": r.feeds}
		if r.domain != "" {
			form.Set("domain", r.domain)
		}
		return c.callREST(ctx, s.URL, form)
	case XMLRPC:
		params := []any{r.procedure, r.port, r.path, r.protocol, r.feeds}
		if r.domain != "" {
			params = append(params, r.domain)
		}
		return c.callXMLRPC(ctx, s.URL, cmp.Or(s.Procedure, "rssCloud.pleaseNotify"), params...)
	case SOAP:
		list := soap.Arg{Name: "urlList"}
		for _, feed := range r.feeds {
			list.Parts = append(list.Parts, soapText("url", feed))
		}
		args := []soap.Arg{
			soapText("notifyProcedure", r.procedure), {Name: "port", Type: "int", Value: port},
			soapText("path", r.path), soapText("protocol", r.protocol), list,
		}
		if r.domain != "" {
			args = append(args, soapText("domain", r.domain))
		}
		return c.callSOAP(ctx, s.URL, cmp.Or(s.Procedure, "pleaseNotify"), args...)
	}
	return "", unknownProtocol(s.Protocol)
}
