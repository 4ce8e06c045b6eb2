package client

import (
	"rsscloud/cloud"
	"rsscloud/discovery"
)

// Protocol is how a service is called, or how it notifies.
type Protocol = cloud.Protocol

// The protocols. The first three are rssCloud's, whose notifications hold only the feed's URL.
const (
	REST   = cloud.REST
	XMLRPC = cloud.XMLRPC
	SOAP   = cloud.SOAP
	WebSub = cloud.WebSub // and PubSubHubbub 0.4: the whole feed
	PuSH   = cloud.PuSH   // PubSubHubbub 0.3: only the new and changed entries
)

// A Service is a cloud or a hub.
type Service struct {
	URL       string // where to subscribe
	Protocol  Protocol
	Procedure string // the method that registers, with XMLRPC and SOAP; by default the usual one
}

// IsHub reports whether the service is a hub, and not an rssCloud server.
func (s Service) IsHub() bool { return s.Protocol.Fat() }

// ServiceOf returns the service that an advertised cloud stands for.
func ServiceOf(c discovery.Cloud) Service {
	switch c.Protocol {
	case discovery.XMLRPC:
		return Service{URL: c.URL, Protocol: XMLRPC, Procedure: c.Procedure}
	case discovery.SOAP:
		return Service{URL: c.URL, Protocol: SOAP, Procedure: c.Procedure}
	default:
		return Service{URL: c.URL, Protocol: REST}
	}
}
