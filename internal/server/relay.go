package server

import (
	"fmt"
	"slices"

	"rsscloud/cloud"
	"rsscloud/transports/outbound"
	"rsscloud/transports/xmlrpc"
)

// newRelays returns a Relay for each distinct URL.
func newRelays(client *outbound.Client, urls []string) (relays []cloud.Relay, err error) {
	for _, raw := range urls {
		url, err := cloud.ParseURL(raw)
		if err != nil {
			return nil, fmt.Errorf("--relay %w; it takes a ping server's XML-RPC URL, such as https://ping.example.org/RPC2", err)
		}
		if !slices.ContainsFunc(relays, func(r cloud.Relay) bool { return r.URL() == url }) {
			relays = append(relays, xmlrpc.NewRelay(client, url))
		}
	}
	return relays, nil
}
