package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/engine"
	"rsscloud/internal/database"
	"rsscloud/internal/server"
	"rsscloud/postgres"
	"rsscloud/transports/client"
	"rsscloud/transports/outbound"
)

// stopGrace is how long calls and notifications under way get at a stop. What is cut short is sent at the next start.
const stopGrace = 5 * time.Second

type serveCmd struct {
	listenFlags
	dataFlag
	xmppFlags
	PublicURL    string        `placeholder:"URL" help:"Base URL in Link headers, the WSDL and the tags (default: from --listen)."`
	CloudPort    uint16        `placeholder:"PORT" help:"Port in the <cloud> tag (default: the public URL's; 80 if that is https)."`
	AllowNet     []network     `placeholder:"CIDR" help:"A network that may be fetched and called back though it is not public."`
	Unlimited    []network     `placeholder:"CIDR" help:"Callers exempt from the limits for each address."`
	Local        bool          `help:"Both of those for loopback, to try it on one machine."`
	Topics       []string      `placeholder:"PREFIX" help:"Serve only the feeds whose URLs start with this."`
	TrustedProxy []network     `placeholder:"CIDR" help:"A peer whose X-Forwarded-For is believed."`
	Lease        time.Duration `default:"24h" help:"Life of an rssCloud registration."`
	Poll         time.Duration `default:"5m" help:"Shortest interval at which a feed that never pings is polled; 0 turns polling off."`
	ListAll      bool          `help:"List every feed, for a private installation."`
	NoGateway    bool          `help:"Do not subscribe at other clouds and hubs on behalf of readers."`
	Relay        []string      `placeholder:"URL" help:"A ping server that confirmed weblogUpdates pings are passed on to."`
	Retention    time.Duration `default:"168h" help:"How long history and events are kept."`
	MaxFeed      size          `default:"64MiB" help:"Largest feed, unpacked."`
	MaxData      size          `default:"20GB" help:"Database size past which bodies and history go, and then new feeds are refused."`

	OutboundProxy *outbound.Proxy `placeholder:"URL" help:"An http://, https:// or socks5:// proxy that all fetches and notifications go through."`

	MetricsListen string `placeholder:"ADDR" help:"Address to serve Prometheus' /metrics on."`
	LogFormat     string `default:"text" enum:"text,json" help:"Format of the log: text or json."`
}

// Validate is called by kong, before Run.
func (s *serveCmd) Validate() error {
	if s.PublicURL != "" {
		canonical, err := cloud.ParseURL(s.PublicURL)
		if err != nil {
			return fmt.Errorf("--public-url %w", err)
		}
		if strings.ContainsAny(s.PublicURL, "?#@") {
			return errors.New("--public-url takes a scheme, a host and perhaps a path, such as https://cloud.example.org")
		}
		if u, _ := url.Parse(canonical); s.Local && !isLoopback(u.Hostname()) {
			return errors.New("--local would let anyone who can reach --public-url call this machine's own services; use --allow-net")
		}
		s.PublicURL = canonical
	}
	for i, prefix := range s.Topics {
		var err error
		if s.Topics[i], err = cloud.ParseURL(prefix); err != nil {
			return fmt.Errorf("--topics %q %w", prefix, err)
		}
	}
	if s.Lease < time.Second || s.Retention < time.Second {
		return errors.New("--lease and --retention take a duration of a second or more, such as 24h")
	}
	if s.Poll != 0 && (s.Poll < time.Second || s.Poll > cloud.MaxPoll) {
		return errors.New("--poll takes a duration from 1s to 168h, such as 5m; or 0, to turn polling off")
	}
	if s.ACME && postgres.IsURL(s.Data) {
		return errors.New("--acme is for one machine, since a challenge could reach another node; end TLS at the load balancer, or use --tls-cert")
	}
	return s.check(s.Local, s.PublicURL)
}

func isLoopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && addr.IsLoopback()
}

func (s *serveCmd) Run(ctx context.Context, c console) error {
	tuneRuntime()
	allow, unlimited := prefixes(s.AllowNet), prefixes(s.Unlimited)
	if s.Local {
		allow, unlimited = append(allow, server.Loopback()...), append(unlimited, server.Loopback()...)
	}
	log := slog.New(slog.NewTextHandler(c.Err, nil))
	if s.LogFormat == "json" {
		log = slog.New(slog.NewJSONHandler(c.Err, nil))
	}
	srv, err := server.Start(ctx, server.Config{
		Listen: s.Listen[0], AlsoListen: s.Listen[1:], TLS: s.tls(s.Data),
		Data: s.Data, PublicURL: s.PublicURL, CloudPort: s.CloudPort, NoGateway: s.NoGateway, Log: log,
		TrustedProxies: prefixes(s.TrustedProxy), Unlimited: unlimited, MetricsListen: s.MetricsListen,
		Outbound: outbound.Config{Allow: allow, Proxy: s.OutboundProxy},
		Relays:   s.Relay, XMPP: s.xmpp(),
		Cloud: engine.Config{
			Lease: s.Lease, Poll: s.Poll, Retention: s.Retention, Topics: s.Topics, ListAll: s.ListAll,
			MaxFeed: int64(s.MaxFeed), MaxData: int64(s.MaxData),
		},
	})
	if err != nil {
		return err
	}
	fmt.Fprint(c.Out, s.greeting(srv))
	select {
	case <-ctx.Done():
		log.Info("stopping")
	case err = <-srv.Failed():
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopGrace)
	defer cancel()
	return errors.Join(err, srv.Close(ctx))
}

func (s *serveCmd) greeting(srv *server.Server) string {
	hint := "Feeds and readers must be at public addresses. To try it on this machine alone, add --local."
	if s.Local {
		hint = "--local is on: feeds and readers on this machine are allowed."
	}
	tags := append(client.Tags(srv.URL, s.CloudPort), client.LinkTag("self", "YOUR_FEED"))
	return fmt.Sprintf(`rsscloud is listening on %[1]s, with its data in %[2]s.

Paste these into your feed's <channel>, with its URL for YOUR_FEED:

  %[4]s

After each change:  curl --data-urlencode url=YOUR_FEED %[3]s/ping
WordPress's ping list takes %[3]s/RPC2 (on port 80, 443 or 8080 only; the plugin reaches any)
The console, with the plugin to download, is at %[3]s/

%[5]s

`, addressesOf(srv), database.Describe(s.Data), srv.URL, strings.Join(tags, "\n  "), hint)
}
