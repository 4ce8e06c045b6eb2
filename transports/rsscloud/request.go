// Package rsscloud is what rssCloud's three transports (REST, XML-RPC and SOAP) share: the request to be notified,
// its validation, the messages that answer it, and the way a thin notification is sent and its answer is read.
package rsscloud

import (
	"cmp"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"unicode"

	"rsscloud/cloud"
	"rsscloud/cloud/subscribe"
	"rsscloud/internal/uri"
	"rsscloud/transports/internal/inbound"
	"rsscloud/transports/internal/soapwire"
	"rsscloud/transports/internal/xmlrpcwire"
)

const (
	maxPath      = 2000
	maxHost      = 253
	maxProcedure = 200
)

// A Request is the arguments of pleaseNotify, as the caller wrote them, without the white space around them.
type Request struct {
	Procedure string // notifyProcedure
	Port      string // if empty, the scheme's own
	Path      string // may hold a query
	Protocol  string // how to notify; if empty, http-post
	Domain    string // if empty, the caller's address
	URLs      []string
	NoPath    bool // whether path was left out, which is not the same as an empty path
}

// Registration validates the request and builds its callback.
func (r Request) Registration(from cloud.Caller) (subscribe.Registration, error) {
	if r.NoPath {
		return subscribe.Registration{}, r.missingParameters()
	}
	protocol, procedure, err := r.notifyMethod()
	if err != nil {
		return subscribe.Registration{}, err
	}
	if len(r.URLs) == 0 {
		return subscribe.Registration{}, cloud.Errorf(cloud.Invalid, "No resources specified.")
	}
	if len(r.URLs) > cloud.MaxURLs {
		return subscribe.Registration{}, invalidSubscription("it names %d URLs, and the limit for one call is %d", len(r.URLs), cloud.MaxURLs)
	}
	callback, err := r.callback(from.Addr)
	if err != nil {
		return subscribe.Registration{}, err
	}
	return subscribe.Registration{
		Caller:    from,
		Callback:  callback,
		Protocol:  protocol,
		Procedure: procedure,
		Challenge: protocol == cloud.REST && r.Domain != "",
		Feeds:     r.URLs,
	}, nil
}

// missingParameters refuses a request that has no path. Like WordPress's cloud, this one requires only the path, but
// the message lists every missing parameter that the reference server requires.
func (r Request) missingParameters() error {
	var names []string
	if r.Port == "" {
		names = append(names, "port")
	}
	names = append(names, "path")
	if r.Protocol == "" {
		names = append(names, "protocol")
	}
	return Missing(names...)
}

// notifyMethod returns the protocol that notifications are to use, and the procedure that they are to call.
func (r Request) notifyMethod() (protocol cloud.Protocol, procedure string, err error) {
	var isMethodName func(string) bool
	switch strings.ToLower(r.Protocol) {
	case "", "http-post", "https-post":
		return cloud.REST, "", nil
	case "xml-rpc":
		protocol = cloud.XMLRPC
		procedure = cmp.Or(r.Procedure, xmlrpcwire.NotifyMethod)
		isMethodName = xmlrpcwire.IsMethodName
	case "soap":
		protocol = cloud.SOAP
		procedure = cmp.Or(r.Procedure, soapwire.NotifyMethod)
		isMethodName = soapwire.IsMethodName
	default:
		return 0, "", unsupportedProtocol(r.Protocol)
	}
	if len(procedure) > maxProcedure || !isMethodName(procedure) {
		return 0, "", invalidSubscription("notifyProcedure, %q, is not a method name in %s", inbound.Clip(procedure), protocol)
	}
	return protocol, procedure, nil
}

// callback builds the callback's URL. Each part is checked by itself, so that none can change the meaning of another.
func (r Request) callback(caller netip.Addr) (string, error) {
	domain, err := parseDomain(r.Domain, caller)
	if err != nil {
		return "", err
	}
	secure := domain.secure || strings.EqualFold(r.Protocol, "https-post")
	// A port in the domain was written on purpose, while the port parameter may be only a client's default.
	port, err := parsePort(cmp.Or(domain.port, r.Port), secure)
	if err != nil {
		return "", err
	}
	if err := checkPath(r.Path); err != nil {
		return "", err
	}
	scheme := "http://"
	if secure || port == 443 {
		scheme = "https://"
	}
	host := net.JoinHostPort(domain.host, strconv.FormatUint(port, 10))
	return scheme + host + "/" + uri.Escape(strings.TrimPrefix(r.Path, "/")), nil
}

// parsePort returns the scheme's default port if text is empty.
func parsePort(text string, secure bool) (uint64, error) {
	if text == "" && secure {
		return 443, nil
	}
	if text == "" {
		return 80, nil
	}
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || port == 0 {
		return 0, invalidSubscription("the port, %q, is not a number from 1 to 65535", inbound.Clip(text))
	}
	return port, nil
}

// checkPath does not quote the path in its errors, because a path can hold a token and the errors are logged.
func checkPath(path string) error {
	if len(path) > maxPath {
		return invalidSubscription("the path is longer than %d bytes", maxPath)
	}
	if strings.ContainsFunc(path, unicode.IsControl) || strings.Contains(path, "#") {
		return invalidSubscription("the path holds a control character or a #")
	}
	return nil
}

// A callbackDomain is the parsed domain parameter.
type callbackDomain struct {
	host   string
	port   string // "" if the domain has none
	secure bool   // whether the domain starts with https://
}

// parseDomain reads a host name or address, with the scheme, port and final slash that some clients add.
func parseDomain(domain string, caller netip.Addr) (callbackDomain, error) {
	if domain == "" {
		if !caller.IsValid() {
			return callbackDomain{}, invalidSubscription("the caller's address is unknown, so it needs a domain")
		}
		return callbackDomain{host: caller.String()}, nil
	}
	address, secure := strings.CutPrefix(strings.ToLower(domain), "https://")
	if !secure {
		address = strings.TrimPrefix(address, "http://")
	}
	host, port := splitOptionalPort(strings.TrimSuffix(address, "/"))
	host, err := cloud.CanonicalHost(&url.URL{Host: net.JoinHostPort(host, "")})
	if err != nil || len(host) > maxHost {
		// The error does not quote the domain, because what is wrong with it is often a password or a path.
		return callbackDomain{}, invalidSubscription("the domain is not a host name or an IP address; it can't hold a user name or a path")
	}
	return callbackDomain{host: strings.Trim(host, "[]"), port: port, secure: secure}, nil
}

// splitOptionalPort is net.SplitHostPort for an address that may have no port.
func splitOptionalPort(address string) (host, port string) {
	host, port, err := net.SplitHostPort(address)
	if err == nil && strings.Trim(port, "0123456789") == "" {
		return host, port
	}
	if strings.HasPrefix(address, "[") && strings.HasSuffix(address, "]") {
		return address[1 : len(address)-1], ""
	}
	return address, ""
}
