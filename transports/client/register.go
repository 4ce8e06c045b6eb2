package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"

	"rsscloud/cloud"
	"rsscloud/transports/internal/soapwire"
	"rsscloud/transports/internal/xmlrpcwire"
)

// A registration is the arguments of rssCloud's pleaseNotify.
type registration struct {
	procedure string
	port      int
	path      string
	protocol  string
	feeds     []string
	// domain is left out of the call when it is empty, since older clouds take only five arguments, or would call a
	// host with no name.
	domain string
}

func registrationOf(sub Subscription) (registration, error) {
	if _, err := cloud.ParseURL(sub.Callback); err != nil {
		return registration{}, fmt.Errorf("the callback %w", err)
	}
	callback, err := url.Parse(sub.Callback)
	if err != nil {
		return registration{}, errors.New("the callback is not a valid URL")
	}
	r := registration{port: portOf(callback), path: callback.RequestURI(), feeds: []string{sub.Feed}}
	if !sub.InferHost {
		r.domain = callback.Hostname()
	}
	protocol := sub.notifyProtocol()
	switch protocol {
	case REST: // A form post calls no procedure.
	case XMLRPC:
		r.procedure = xmlrpcwire.NotifyMethod
	case SOAP:
		r.procedure = soapwire.NotifyMethod
	default:
		return registration{}, unknownProtocol(protocol)
	}
	r.protocol = protocol.String()
	// Every cloud takes port 443 to mean TLS, and WordPress's cloud refuses https-post. So only other ports use it.
	if callback.Scheme == "https" && r.port != 443 {
		if protocol != REST {
			return registration{}, fmt.Errorf("rssCloud can name an https callback for %s on port 443 only", protocol)
		}
		r.protocol = "https-post"
	}
	return r, nil
}

// portOf returns the port of a URL that cloud.ParseURL has accepted.
func portOf(u *url.URL) int {
	if port, err := strconv.Atoi(u.Port()); err == nil {
		return port
	}
	if u.Scheme == "https" {
		return 443
	}
	return 80
}

func (c *Client) register(ctx context.Context, s Service, r registration) (string, error) {
	switch s.Protocol {
	case REST:
		return c.callREST(ctx, s.URL, r.form())
	case XMLRPC:
		return c.callXMLRPC(ctx, s.URL, cmp.Or(s.Procedure, "rssCloud.pleaseNotify"), r.xmlrpcParams()...)
	case SOAP:
		return c.callSOAP(ctx, s.URL, cmp.Or(s.Procedure, "pleaseNotify"), r.soapArgs()...)
	}
	return "", unknownProtocol(s.Protocol)
}

func (r registration) form() url.Values {
	form := url.Values{
		"notifyProcedure": {r.procedure},
		"port":            {strconv.Itoa(r.port)},
		"path":            {r.path},
		"protocol":        {r.protocol},
		"url1":            r.feeds,
	}
	if r.domain != "" {
		form.Set("domain", r.domain)
	}
	return form
}

func (r registration) xmlrpcParams() []any {
	params := []any{r.procedure, r.port, r.path, r.protocol, r.feeds}
	if r.domain != "" {
		params = append(params, r.domain)
	}
	return params
}

func (r registration) soapArgs() []soapwire.Arg {
	urlList := soapwire.Arg{Name: "urlList"}
	for _, feed := range r.feeds {
		urlList.Parts = append(urlList.Parts, soapwire.String("url", feed))
	}
	args := []soapwire.Arg{
		soapwire.String("notifyProcedure", r.procedure),
		soapwire.Int("port", r.port),
		soapwire.String("path", r.path),
		soapwire.String("protocol", r.protocol),
		urlList,
	}
	if r.domain != "" {
		args = append(args, soapwire.String("domain", r.domain))
	}
	return args
}
