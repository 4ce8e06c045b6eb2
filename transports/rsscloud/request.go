// Package rsscloud is what rssCloud's three transports (REST, XML-RPC and SOAP) share: the request to be notified,
// its validation, the messages that answer it, and the way a thin notification is sent and judged.
package rsscloud

import (
	"cmp"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"rsscloud/cloud"
	"rsscloud/internal/uri"
	"rsscloud/transports/internal/inbound"
)

const (
	maxPath      = 2000
	maxHost      = 253
	maxProcedure = 200
)

var (
	xmlrpcName = regexp.MustCompile(`^[\w.:/-]+$`)
	soapName   = regexp.MustCompile(`^[A-Za-z_][\w.-]*$`)
)

// A Request is the arguments of pleaseNotify, as the caller wrote them but for the white space around them.
type Request struct {
	Procedure string // notifyProcedure
	Port      string // if empty, the scheme's own
	Path      string // may hold a query
	Protocol  string // how to notify; if empty, http-post
	Domain    string // if empty, the caller's address
	URLs      []string
	NoPath    bool // path was left out, which differs from being empty
}

// Registration validates the request and builds its callback.
func (r Request) Registration(from cloud.Caller) (cloud.Registration, error) {
	if r.NoPath {
		return cloud.Registration{}, r.missing()
	}
	protocol, procedure, err := r.notification()
	if err != nil {
		return cloud.Registration{}, err
	}
	if len(r.URLs) == 0 {
		return cloud.Registration{}, cloud.Errorf(cloud.Invalid, "No resources specified.")
	}
	if len(r.URLs) > cloud.MaxURLs {
		return cloud.Registration{}, unacceptable("it names %d URLs, and the limit for one call is %d", len(r.URLs), cloud.MaxURLs)
	}
	callback, err := r.callback(from.Addr)
	return cloud.Registration{
		Caller:    from,
		Callback:  callback,
		Protocol:  protocol,
		Procedure: procedure,
		Challenge: protocol == cloud.REST && r.Domain != "",
		Feeds:     r.URLs,
	}, err
}

// missing lists all that the reference server requires. Like WordPress's cloud, we insist on path alone.
func (r Request) missing() error {
	names := []string{"path"}
	if r.Port == "" {
		names = []string{"port", "path"}
	}
	if r.Protocol == "" {
		names = append(names, "protocol")
	}
	return Missing(names...)
}

func (r Request) notification() (protocol cloud.Protocol, procedure string, err error) {
	var valid *regexp.Regexp
	switch strings.ToLower(r.Protocol) {
	case "", "http-post", "https-post":
		return cloud.REST, "", nil
	case "xml-rpc":
		protocol, procedure, valid = cloud.XMLRPC, cmp.Or(r.Procedure, "rssCloud.notify"), xmlrpcName
	case "soap":
		protocol, procedure, valid = cloud.SOAP, cmp.Or(r.Procedure, "notify"), soapName
	default:
		return 0, "", unsupported(r.Protocol)
	}
	if len(procedure) > maxProcedure || !valid.MatchString(procedure) {
		return 0, "", unacceptable("notifyProcedure, %q, is not a method name in %s", inbound.Clip(procedure), protocol)
	}
	return protocol, procedure, nil
}

// callback joins parts that are each checked alone, so that none can reach into another.
func (r Request) callback(caller netip.Addr) (string, error) {
	at, err := parseDomain(r.Domain, caller)
	if err != nil {
		return "", err
	}
	secure := at.secure || strings.EqualFold(r.Protocol, "https-post")
	// A port in the domain was written on purpose, while port may be a client's default.
	written := cmp.Or(at.port, r.Port)
	if written == "" && secure {
		written = "443"
	}
	port, err := strconv.ParseUint(cmp.Or(written, "80"), 10, 16)
	if err != nil || port == 0 {
		return "", unacceptable("the port, %q, is not a number from 1 to 65535", inbound.Clip(written))
	}
	// A path can hold a token, so these refusals, which are logged, don't quote it.
	if len(r.Path) > maxPath {
		return "", unacceptable("the path is longer than %d bytes", maxPath)
	}
	if strings.ContainsFunc(r.Path, unicode.IsControl) || strings.Contains(r.Path, "#") {
		return "", unacceptable("the path holds a control character or a #")
	}
	scheme := "http://"
	if secure || port == 443 {
		scheme = "https://"
	}
	host := net.JoinHostPort(at.host, strconv.FormatUint(port, 10))
	return scheme + host + "/" + uri.Escape(strings.TrimPrefix(r.Path, "/")), nil
}

// A place is what a domain parameter says of a callback.
type place struct {
	host, port string
	secure     bool
}

// parseDomain reads a host name or address, with the scheme, port and final slash that some clients add.
func parseDomain(domain string, caller netip.Addr) (place, error) {
	if domain == "" {
		if !caller.IsValid() {
			return place{}, unacceptable("the caller's address is unknown, so it needs a domain")
		}
		return place{host: caller.String()}, nil
	}
	var at place
	at.host, at.secure = strings.CutPrefix(strings.ToLower(domain), "https://")
	if !at.secure {
		at.host = strings.TrimPrefix(at.host, "http://")
	}
	at.host = strings.TrimSuffix(at.host, "/")
	if host, port, err := net.SplitHostPort(at.host); err == nil && strings.Trim(port, "0123456789") == "" {
		at.host, at.port = host, port
	} else if strings.HasPrefix(at.host, "[") && strings.HasSuffix(at.host, "]") {
		at.host = at.host[1 : len(at.host)-1]
	}
	host, err := cloud.CanonicalHost(&url.URL{Host: net.JoinHostPort(at.host, "")})
	if err != nil || len(host) > maxHost {
		// It is not quoted, because what is wrong with it is often a password or a path.
		return place{}, unacceptable("the domain is not a host name or an IP address; it can't hold a user name or a path")
	}
	at.host = strings.Trim(host, "[]")
	return at, nil
}
