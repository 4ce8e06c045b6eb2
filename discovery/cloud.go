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
	Err       error       // why Tag is unusable; if Err is set, Tag is the only other field that is
}

// cloudsOf returns the clouds that a feed's tags name, in order of preference.
func cloudsOf(tags feed.Tags, base baseURL) []Cloud {
	var clouds []Cloud
	for _, address := range base.resolveRefs(tags.SourceClouds) {
		clouds = append(clouds, Cloud{URL: address, Protocol: REST})
	}
	for _, tag := range tags.Clouds {
		clouds = append(clouds, cloudOf(tag))
	}
	return clouds
}

// cloudOf reads a <cloud> element. It builds the registration URL as FreshRSS does: it uses TLS on port 443 and for
// https-post, and adds the path's first slash if that is missing. River5 and FeedLand differ: they never use TLS.
func cloudOf(tag feed.Cloud) Cloud {
	unusable := func(attribute, value, want string) Cloud {
		return Cloud{Tag: &tag, Err: fmt.Errorf("the <cloud> tag's %s is %q, and must be %s", attribute, value, want)}
	}

	protocol := Protocol(strings.ToLower(tag.Protocol))
	scheme := "http"
	switch protocol {
	case REST, XMLRPC, SOAP:
	case "https-post":
		protocol = REST
		scheme = "https"
	case "":
		protocol = REST
	default:
		return unusable("protocol", tag.Protocol, "http-post, https-post, xml-rpc or soap")
	}

	portNumber, err := strconv.ParseUint(cmp.Or(tag.Port, defaultPort(scheme)), 10, 16)
	if err != nil || portNumber == 0 {
		return unusable("port", tag.Port, "a number from 1 to 65535")
	}
	port := strconv.FormatUint(portNumber, 10)
	if port == "443" {
		scheme = "https"
	}

	hostname := strings.Trim(tag.Domain, "[]")
	origin := scheme + "://" + net.JoinHostPort(hostname, port)
	parsed, err := url.Parse(origin)
	if err != nil || hostname == "" || parsed.Hostname() != hostname {
		return unusable("domain", tag.Domain, "a host name or an IP address alone")
	}

	origin = strings.TrimSuffix(origin, ":"+defaultPort(scheme))
	address := origin + "/" + strings.TrimPrefix(tag.Path, "/")
	if _, err := url.Parse(address); err != nil {
		return unusable("path", tag.Path, "a URL's path, with its query if it has one")
	}
	return Cloud{URL: address, Protocol: protocol, Procedure: tag.RegisterProcedure, Tag: &tag}
}

func defaultPort(scheme string) string {
	if scheme == "https" {
		return "443"
	}
	return "80"
}
