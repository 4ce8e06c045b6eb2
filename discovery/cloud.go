package discovery

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"

	"rsscloud/discovery/feed"
)

// Protocol is how a cloud takes registrations.
type Protocol string

// The protocols, spelled as in <cloud>.
const (
	REST   Protocol = "http-post"
	XMLRPC Protocol = "xml-rpc"
	SOAP   Protocol = "soap"
)

// A Cloud is an rssCloud server that a feed names.
type Cloud struct {
	URL       string // where to register
	Protocol  Protocol
	Procedure string      // the method to call, with XMLRPC and SOAP
	Tag       *feed.Cloud // the <cloud> element as written; nil for source:cloud
	Err       error       // why Tag is unusable; only Tag is set then
}

// cloudOf builds the registration URL as FreshRSS does: with TLS on port 443 or for https-post, and with the slash
// that a path may lack. River5 and FeedLand differ: they never use TLS.
func cloudOf(tag feed.Cloud) Cloud {
	unusable := func(attribute, value, want string) Cloud {
		return Cloud{Tag: &tag, Err: fmt.Errorf("the <cloud> tag's %s is %q, and must be %s", attribute, value, want)}
	}
	c := Cloud{Protocol: Protocol(strings.ToLower(tag.Protocol)), Procedure: tag.RegisterProcedure, Tag: &tag}
	scheme, usualPort := "http", "80"
	switch c.Protocol {
	case REST, XMLRPC, SOAP:
	case "https-post":
		c.Protocol, scheme, usualPort = REST, "https", "443"
	case "":
		c.Protocol = REST
	default:
		return unusable("protocol", tag.Protocol, "http-post, https-post, xml-rpc or soap")
	}

	number, err := strconv.ParseUint(cmp.Or(tag.Port, usualPort), 10, 16)
	if err != nil || number == 0 {
		return unusable("port", tag.Port, "a number from 1 to 65535")
	}
	port := strconv.FormatUint(number, 10)
	if port == "443" {
		scheme, usualPort = "https", port
	}

	name := strings.Trim(tag.Domain, "[]")
	host := net.JoinHostPort(name, port)
	origin, err := url.Parse(scheme + "://" + host)
	if err != nil || name == "" || origin.Hostname() != name {
		return unusable("domain", tag.Domain, "a host name or an IP address alone")
	}

	c.URL = scheme + "://" + strings.TrimSuffix(host, ":"+usualPort) + "/" + strings.TrimPrefix(tag.Path, "/")
	if _, err := url.Parse(c.URL); err != nil {
		return unusable("path", tag.Path, "a URL's path, with its query if it has one")
	}
	return c
}
