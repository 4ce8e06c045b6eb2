// Package server wires the core to its store and its transports, and serves it. The commands and the tests start
// their clouds here.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync/atomic"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/admin"
	"rsscloud/cloud/engine"
	"rsscloud/internal/database"
	"rsscloud/transports"
	"rsscloud/transports/client"
	"rsscloud/transports/gateway"
	"rsscloud/transports/outbound"
	"rsscloud/transports/rest"
	"rsscloud/transports/soap"
	"rsscloud/transports/stream"
	"rsscloud/transports/web"
	"rsscloud/transports/websub"
	"rsscloud/transports/xmlrpc"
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

	TrustedProxies, Unlimited []netip.Prefix
	MaxStreams                int // by default, what the limit of open files allows

	// The Server fills in Cloud's ports, log and spool folder, and both budgets of sockets.
	Cloud    engine.Config
	Outbound outbound.Config
}

// Loopback returns the networks of this machine alone.
func Loopback() []netip.Prefix {
	return []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("::1/128")}
}

// A Server is a running cloud.
type Server struct {
	Cloud   *engine.Engine
	Streams *stream.Handler
	Addr    net.Addr // the first that it listens on
	URL     string   // its public URL, without a final slash

	Addrs, TLSAddrs []net.Addr // all that it listens on
	MetricsAddr     net.Addr   // nil without MetricsListen

	db      database.Store
	metrics *http.Server
	client  *outbound.Client
	xmpp    *xmpp.Component // nil if it is off
	http    *http.Server
	failed  chan error
}

// Start opens the data, resumes the work in it, and serves until Close.
func Start(ctx context.Context, cfg Config) (*Server, error) {
	log := cmp.Or(cfg.Log, slog.New(slog.DiscardHandler))
	component, err := newComponent(cfg.XMPP, log)
	if err != nil {
		return nil, err
	}
	var s *Server // it is set before the first handshake
	certs, err := newCertificates(cfg.TLS, cfg.PublicURL, func(host string) bool { return s.Cloud.BrandedHubs.At(host) != nil }, log)
	if err != nil {
		return nil, err
	}
	db, err := database.Open(ctx, cfg.Data)
	if err != nil {
		return nil, fmt.Errorf("--data: %w", err)
	}
	blocks, err := admin.ReadBlocklist(ctx, db)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("--data: %w", err), db.Close())
	}
	incoming, outgoing := socketBudgets(fileLimit())
	plain, secure, err := listen(ctx, cfg, incoming)
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	all := append(secure.withTLS(certs.config), plain...)
	s = &Server{Addr: plain[0].Addr(), Addrs: plain.addrs(), TLSAddrs: secure.addrs(), db: db, failed: make(chan error, len(all))}
	s.URL = strings.TrimSuffix(cmp.Or(cfg.PublicURL, localURL(s.Addr)), "/")

	cfg.Outbound.Sockets, cfg.Outbound.Blocks = outgoing, blocks
	cfg.Outbound.UserAgent = "rsscloud (+" + s.URL + "/)"
	s.client = outbound.New(cfg.Outbound)

	hub := websub.NewSender(s.client, s.URL)
	core := cfg.Cloud
	core.PublicURL, core.CloudTags = s.URL, client.CloudTags(s.URL+"/pleaseNotify", cfg.CloudPort)
	core.Store, core.Blocks, core.Fetcher, core.Log = db, blocks, s.client, log
	core.Sockets, core.ScratchDir = cmp.Or(core.Sockets, outgoing), database.Scratch(cfg.Data)
	core.Senders = map[cloud.Protocol]cloud.Sender{
		cloud.REST:   rest.NewSender(s.client, s.URL),
		cloud.XMLRPC: xmlrpc.NewSender(s.client, s.URL),
		cloud.SOAP:   soap.NewSender(s.client, s.URL),
		cloud.WebSub: hub,
		cloud.PuSH:   hub,

		cloud.SuperfeedrAtom: hub,
		cloud.SuperfeedrJSON: hub,
	}
	if !cfg.NoGateway {
		core.Gateway = gateway.New(s.client, s.URL, cfg.CloudPort)
	}
	if core.Relays, err = newRelays(s.client, cfg.Relays); err != nil {
		s.client.Close()
		all.close()
		return nil, errors.Join(err, db.Close())
	}
	if s.xmpp = component; component != nil {
		core.Senders[cloud.XMPP] = xmpp.NewSender(component, blocks)
	}
	if s.Cloud = engine.Start(core); component != nil {
		component.Start(xmppCore(s.Cloud))
	}
	// Streams leave a quarter of the incoming sockets to pings and other calls.
	s.Streams = stream.NewHandler(streamCore(s.Cloud), s.URL, cmp.Or(cfg.MaxStreams, incoming*3/4))

	s.http = &http.Server{
		Handler: transports.NewRouter(transports.Config{
			Engine: s.Cloud, Streams: s.Streams, PublicURL: s.URL, TrustedProxies: cfg.TrustedProxies, Unlimited: cfg.Unlimited, Log: log,
			CloudPort: cfg.CloudPort, Blocks: blocks, Transport: s.client.Transport(web.MaxCheckedFeed + 1),
		}),
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       75 * time.Second,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	// Only once the listener is closed: a browser retries a refused connection, but gives up for good at a 503.
	s.http.RegisterOnShutdown(s.Streams.Close)
	keepAliveUpTo(s.http, func() int { return (incoming - s.Streams.Open()) / 2 })
	s.http.Handler = certs.answering(s.http.Handler)
	for _, listener := range all {
		go func() { s.failed <- s.http.Serve(listener) }()
	}
	if err := s.serveMetrics(ctx, cfg.MetricsListen); err != nil {
		return nil, errors.Join(err, s.Close(ctx))
	}
	return s, nil
}

// keepAliveUpTo has the server close connections after their replies while more than so many are open. Callers that
// never come back could otherwise fill the listener's limit with idle ones, and keep everyone else waiting.
func keepAliveUpTo(server *http.Server, connections func() int) {
	var open atomic.Int64
	server.ConnState = func(_ net.Conn, state http.ConnState) {
		switch state {
		case http.StateNew:
			open.Add(1)
		case http.StateClosed, http.StateHijacked:
			open.Add(-1)
		}
	}
	next := server.Handler
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if open.Load() > int64(connections()) {
			w.Header().Set("Connection", "close")
		}
		next.ServeHTTP(w, r)
	})
}

// Failed delivers the error that stopped the Server from accepting connections.
func (s *Server) Failed() <-chan error { return s.failed }

// Close stops taking calls, and gives the calls and notifications under way until ctx ends.
func (s *Server) Close(ctx context.Context) error {
	if s.metrics != nil {
		s.metrics.Close()
	}
	if s.http.Shutdown(ctx) != nil {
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

func localURL(addr net.Addr) string {
	if tcp, ok := addr.(*net.TCPAddr); ok && tcp.IP.IsUnspecified() {
		return fmt.Sprint("http://localhost:", tcp.Port)
	}
	return "http://" + addr.String()
}

// socketBudgets shares out the process's files, so that neither callers nor subscribers can leave the database none.
func socketBudgets(files int) (incoming, outgoing int) {
	const reserved = 128 // for the database and for scratch files
	sockets := max(files-reserved, 96)
	outgoing = min(sockets*2/3, cloud.DefaultSockets)
	return sockets - outgoing - outbound.SpareSockets(outgoing), outgoing
}
