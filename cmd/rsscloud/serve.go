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

// stopGrace is how long requests and notifications under way may run on after a stop signal. A notification that is
// cut short is sent at the next start.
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
func (cmd *serveCmd) Validate() error {
	if err := cmd.normalisePublicURL(); err != nil {
		return err
	}
	for i, prefix := range cmd.Topics {
		canonical, err := cloud.ParseURL(prefix)
		if err != nil {
			return fmt.Errorf("--topics %q %w", prefix, err)
		}
		cmd.Topics[i] = canonical
	}
	if cmd.Lease < time.Second || cmd.Retention < time.Second {
		return errors.New("--lease and --retention take a duration of a second or more, such as 24h")
	}
	if cmd.Poll != 0 && (cmd.Poll < time.Second || cmd.Poll > cloud.MaxPoll) {
		return errors.New("--poll takes a duration from 1s to 168h, such as 5m; or 0, to turn polling off")
	}
	if cmd.ACME && postgres.IsURL(cmd.Data) {
		return errors.New("--acme is for one machine, since a challenge could reach another node; end TLS at the load balancer, or use --tls-cert")
	}
	return cmd.check(cmd.Local, cmd.PublicURL)
}

// normalisePublicURL checks --public-url, if it was given, and puts it in its canonical form.
func (cmd *serveCmd) normalisePublicURL() error {
	if cmd.PublicURL == "" {
		return nil
	}
	canonical, err := cloud.ParseURL(cmd.PublicURL)
	if err != nil {
		return fmt.Errorf("--public-url %w", err)
	}
	if strings.ContainsAny(cmd.PublicURL, "?#@") {
		return errors.New("--public-url takes a scheme, a host and perhaps a path, such as https://cloud.example.org")
	}
	parsed, _ := url.Parse(canonical) // ParseURL has checked it
	if cmd.Local && !isLoopback(parsed.Hostname()) {
		return errors.New("--local would let anyone who can reach --public-url call this machine's own services; use --allow-net")
	}
	cmd.PublicURL = canonical
	return nil
}

func isLoopback(host string) bool {
	if strings.EqualFold(host, "localhost") {
		return true
	}
	addr, err := netip.ParseAddr(host)
	return err == nil && addr.IsLoopback()
}

func (cmd *serveCmd) Run(ctx context.Context, c console) error {
	tuneRuntime()
	log := cmd.newLogger(c)
	srv, err := server.Start(ctx, cmd.config(log))
	if err != nil {
		return err
	}
	fmt.Fprint(c.Out, cmd.greeting(srv))
	select {
	case <-ctx.Done():
		log.Info("stopping")
	case err = <-srv.Failed():
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopGrace)
	defer cancel()
	return errors.Join(err, srv.Close(ctx))
}

func (cmd *serveCmd) newLogger(c console) *slog.Logger {
	if cmd.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(c.Err, nil))
	}
	return slog.New(slog.NewTextHandler(c.Err, nil))
}

// config translates the flags into the server's settings.
func (cmd *serveCmd) config(log *slog.Logger) server.Config {
	allow := prefixes(cmd.AllowNet)
	unlimited := prefixes(cmd.Unlimited)
	if cmd.Local {
		allow = append(allow, server.Loopback()...)
		unlimited = append(unlimited, server.Loopback()...)
	}
	return server.Config{
		Listen:         cmd.Listen[0],
		AlsoListen:     cmd.Listen[1:],
		TLS:            cmd.tls(cmd.Data),
		MetricsListen:  cmd.MetricsListen,
		Data:           cmd.Data,
		PublicURL:      cmd.PublicURL,
		CloudPort:      cmd.CloudPort,
		NoGateway:      cmd.NoGateway,
		Log:            log,
		TrustedProxies: prefixes(cmd.TrustedProxy),
		Unlimited:      unlimited,
		Relays:         cmd.Relay,
		XMPP:           cmd.xmpp(),
		Outbound:       outbound.Config{Allow: allow, Proxy: cmd.OutboundProxy},
		Cloud: engine.Config{
			Lease:     cmd.Lease,
			Poll:      cmd.Poll,
			Retention: cmd.Retention,
			Topics:    cmd.Topics,
			ListAll:   cmd.ListAll,
			MaxFeed:   int64(cmd.MaxFeed),
			MaxData:   int64(cmd.MaxData),
		},
	}
}

// greeting returns what serve prints once it is listening: the tags to paste, and how to ping.
func (cmd *serveCmd) greeting(srv *server.Server) string {
	hint := "Feeds and readers must be at public addresses. To try it on this machine alone, add --local."
	if cmd.Local {
		hint = "--local is on: feeds and readers on this machine are allowed."
	}
	tags := append(client.Tags(srv.URL, cmd.CloudPort), client.LinkTag("self", "YOUR_FEED"))
	return fmt.Sprintf(`rsscloud is listening on %[1]s, with its data in %[2]s.

Paste these into your feed's <channel>, with its URL for YOUR_FEED:

  %[4]s

After each change:  curl --data-urlencode url=YOUR_FEED %[3]s/ping
WordPress's ping list takes %[3]s/RPC2 (on port 80, 443 or 8080 only; the plugin reaches any)
The console, with the plugin to download, is at %[3]s/

%[5]s

`, addressesOf(srv), database.Describe(cmd.Data), srv.URL, strings.Join(tags, "\n  "), hint)
}
