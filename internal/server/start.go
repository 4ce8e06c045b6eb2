package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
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

// Start opens the data, resumes the work that is stored in it, and serves until Close.
func Start(ctx context.Context, cfg Config) (*Server, error) {
	s := &Server{
		log:     cmp.Or(cfg.Log, slog.New(slog.DiscardHandler)),
		sockets: newSocketBudget(fileLimit()),
	}
	if err := s.open(ctx, cfg); err != nil {
		return nil, errors.Join(err, s.release())
	}
	s.startEngine(cfg)
	s.startXMPP()
	s.startStreams(cfg)
	s.serveHTTP(cfg)
	if err := s.serveMetrics(ctx, cfg.MetricsListen); err != nil {
		return nil, errors.Join(err, s.Close(ctx))
	}
	return s, nil
}

// open acquires what the engine and the HTTP server need, and starts no work. After an error, the caller must call
// release.
func (s *Server) open(ctx context.Context, cfg Config) (err error) {
	s.xmpp, err = newXMPPComponent(cfg.XMPP, s.log)
	if err != nil {
		return err
	}
	s.tls, err = newTLSSetup(cfg.TLS, cfg.PublicURL, s.isBrandedHub, s.log)
	if err != nil {
		return err
	}
	if err := s.openData(ctx, cfg.Data); err != nil {
		return fmt.Errorf("--data: %w", err)
	}
	if err := s.openListeners(ctx, cfg); err != nil {
		return err
	}
	s.URL = strings.TrimSuffix(cmp.Or(cfg.PublicURL, localURL(s.Addr)), "/")
	s.client = s.newOutboundClient(cfg.Outbound)
	s.relays, err = newRelays(s.client, cfg.Relays)
	return err
}

// release closes whatever open had acquired before it failed.
func (s *Server) release() error {
	if s.client != nil {
		s.client.Close()
	}
	s.listeners.close()
	if s.db == nil {
		return nil
	}
	return s.db.Close()
}

// isBrandedHub reports whether a branded hub is served at the host. Only TLS handshakes and ACME challenges call it,
// and none is accepted before the engine has started.
func (s *Server) isBrandedHub(host string) bool { return s.Cloud.BrandedHubs.At(host) != nil }

// openData opens the database and reads the blocklist from it.
func (s *Server) openData(ctx context.Context, data string) error {
	db, err := database.Open(ctx, data)
	if err != nil {
		return err
	}
	s.db = db
	s.blocks, err = admin.ReadBlocklist(ctx, db)
	return err
}

// openListeners binds the addresses for HTTP and HTTPS. Connections wait there until serveHTTP accepts them.
func (s *Server) openListeners(ctx context.Context, cfg Config) error {
	plain, secure, err := listen(ctx, cfg, s.sockets.incoming)
	if err != nil {
		return err
	}
	s.listeners = append(secure.withTLS(s.tls.config), plain...)
	s.Addr = plain[0].Addr()
	s.Addrs = plain.addrs()
	s.TLSAddrs = secure.addrs()
	return nil
}

// localURL returns the public URL of a server that was not given one.
func localURL(addr net.Addr) string {
	if tcp, ok := addr.(*net.TCPAddr); ok && tcp.IP.IsUnspecified() {
		return fmt.Sprint("http://localhost:", tcp.Port)
	}
	return "http://" + addr.String()
}

// newOutboundClient returns the client that makes every fetch and every call to a subscriber.
func (s *Server) newOutboundClient(cfg outbound.Config) *outbound.Client {
	cfg.Sockets = s.sockets.outgoing
	cfg.Blocks = s.blocks
	cfg.UserAgent = "rsscloud (+" + s.URL + "/)"
	return outbound.New(cfg)
}

// startEngine gives the core its store, fetcher and senders, and starts it.
func (s *Server) startEngine(cfg Config) {
	core := cfg.Cloud
	core.PublicURL = s.URL
	core.CloudTags = client.CloudTags(s.URL+"/pleaseNotify", cfg.CloudPort)
	core.Log = s.log
	core.Store = s.db
	core.ScratchDir = database.Scratch(cfg.Data)
	core.Blocks = s.blocks
	core.Sockets = cmp.Or(core.Sockets, s.sockets.outgoing)
	core.Fetcher = s.client
	core.Senders = s.newSenders()
	core.Relays = s.relays
	if !cfg.NoGateway {
		core.Gateway = gateway.New(s.client, s.URL, cfg.CloudPort)
	}
	s.Cloud = engine.Start(core)
}

// newSenders returns the sender of each protocol in which subscribers are notified. A new protocol is added here.
func (s *Server) newSenders() map[cloud.Protocol]cloud.Sender {
	hub := websub.NewSender(s.client, s.URL)
	senders := map[cloud.Protocol]cloud.Sender{
		cloud.REST:           rest.NewSender(s.client, s.URL),
		cloud.XMLRPC:         xmlrpc.NewSender(s.client, s.URL),
		cloud.SOAP:           soap.NewSender(s.client, s.URL),
		cloud.WebSub:         hub,
		cloud.PuSH:           hub,
		cloud.SuperfeedrAtom: hub,
		cloud.SuperfeedrJSON: hub,
	}
	if s.xmpp != nil {
		senders[cloud.XMPP] = xmpp.NewSender(s.xmpp, s.blocks)
	}
	return senders
}

// startXMPP connects to the XMPP server, if one is configured.
func (s *Server) startXMPP() {
	if s.xmpp != nil {
		s.xmpp.Start(xmppCore(s.Cloud))
	}
}

// startStreams sets up the handler of event streams. By default, streams leave a quarter of the incoming sockets for
// pings and other requests.
func (s *Server) startStreams(cfg Config) {
	maxStreams := cmp.Or(cfg.MaxStreams, s.sockets.incoming*3/4)
	s.Streams = stream.NewHandler(streamCore(s.Cloud), s.URL, maxStreams)
}

// serveHTTP starts to accept connections on every listener.
func (s *Server) serveHTTP(cfg Config) {
	s.http = &http.Server{
		Handler:           s.newRouter(cfg),
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       75 * time.Second,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
	}
	// Streams end only after the listeners have closed, because a browser that reconnects will retry a refused
	// connection, but gives up for good at a 503.
	s.http.RegisterOnShutdown(s.Streams.Close)
	limitKeepAlive(s.http, func() int { return (s.sockets.incoming - s.Streams.Open()) / 2 })
	s.http.Handler = s.tls.withChallenges(s.http.Handler)

	s.failed = make(chan error, len(s.listeners))
	for _, listener := range s.listeners {
		go func() { s.failed <- s.http.Serve(listener) }()
	}
}

// newRouter returns the handler of all the cloud's routes.
func (s *Server) newRouter(cfg Config) http.Handler {
	return transports.NewRouter(transports.Config{
		Engine:         s.Cloud,
		Streams:        s.Streams,
		PublicURL:      s.URL,
		CloudPort:      cfg.CloudPort,
		TrustedProxies: cfg.TrustedProxies,
		Unlimited:      cfg.Unlimited,
		Blocks:         s.blocks,
		Transport:      s.client.Transport(web.MaxCheckedFeed + 1),
		Log:            s.log,
	})
}
