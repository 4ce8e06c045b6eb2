// Package server wires the core to its store and its transports, and serves it. The commands and the tests start
// their clouds here. Read Start first: it lists the steps of the wiring in order.
package server

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"net/netip"

	"rsscloud/cloud"
	"rsscloud/cloud/engine"
	"rsscloud/internal/database"
	"rsscloud/transports/outbound"
	"rsscloud/transports/stream"
	"rsscloud/transports/xmpp"
)

// Config sets up a Server. Listen and Data are required.
type Config struct {
	Listen    string
	Data      string // an SQLite file, or a postgres:// URL
	PublicURL string // by default, that of Listen
	CloudPort uint16 // another port at which the public URL's host is this cloud, if any
	NoGateway bool   // subscribe at no other cloud or hub
	Log       *slog.Logger

	AlsoListen    []string // more addresses for plain HTTP
	TLS           TLS
	MetricsListen string      // where to serve /metrics, if anywhere
	Relays        []string    // the URLs of ping servers that weblog pings are passed on to
	XMPP          xmpp.Config // off without a Server

	TrustedProxies []netip.Prefix // peers whose X-Forwarded-For is believed
	Unlimited      []netip.Prefix // callers that are exempt from the limits for each address
	MaxStreams     int            // by default, what the limit of open files allows

	// Start fills in the parts of these that are wiring: the store, fetcher, senders, log, scratch folder and number
	// of sockets.
	Cloud    engine.Config
	Outbound outbound.Config
}

// Loopback returns the loopback networks of IPv4 and IPv6.
func Loopback() []netip.Prefix {
	return []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("::1/128")}
}

// A Server is a running cloud.
type Server struct {
	Cloud   *engine.Engine
	Streams *stream.Handler
	Addr    net.Addr // the first address that it listens on
	URL     string   // its public URL, without a final slash

	Addrs, TLSAddrs []net.Addr // every address that it listens on, for HTTP and for HTTPS
	MetricsAddr     net.Addr   // nil without MetricsListen

	log       *slog.Logger
	sockets   socketBudget
	db        database.Store
	blocks    *cloud.Blocklist
	client    *outbound.Client
	relays    []cloud.Relay
	xmpp      *xmpp.Component // nil if XMPP is off
	tls       tlsSetup
	listeners listeners
	http      *http.Server
	metrics   *http.Server // nil without MetricsListen
	failed    chan error
}

// Failed delivers the error that stopped the Server from accepting connections.
func (s *Server) Failed() <-chan error { return s.failed }

// Close stops accepting requests, and lets the requests and notifications under way run until ctx ends.
func (s *Server) Close(ctx context.Context) error {
	if s.metrics != nil {
		s.metrics.Close()
	}
	if err := s.http.Shutdown(ctx); err != nil {
		s.http.Close()
	}
	s.Streams.Close()
	s.Cloud.Close(ctx)
	if s.xmpp != nil {
		s.xmpp.Close()
	}
	s.client.Close()
	return s.db.Close()
}
