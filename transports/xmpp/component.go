// Package xmpp serves feeds as the nodes of a publish-subscribe service (XEP-0060), as a component of an XMPP server
// (XEP-0114).
package xmpp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"mellium.im/xmpp/jid"
	"mellium.im/xmpp/stream"
)

const (
	// DefaultMaxStanza is an eighth of Prosody's limit, since a server that passes a stanza on may escape more of it.
	DefaultMaxStanza = 64 << 10
	leastMaxStanza   = 10_000 // which every server takes (RFC 6120 section 13.12)
	defaultPort      = "5347"

	minPause = 100 * time.Millisecond
	maxPause = 5 * time.Second
)

// Config sets up a Component.
type Config struct {
	Server    string // the host and port at which the XMPP server takes components
	Domain    string
	Secret    string
	MaxStanza int           // bytes
	Timeout   time.Duration // for any answer; by default half a minute
}

// A Component keeps one connection to an XMPP server.
type Component struct {
	cfg  Config
	log  *slog.Logger
	conn atomic.Pointer[conn] // nil while there is none
	// standsBy is set while the server refuses a connection because it has another.
	standsBy atomic.Bool

	stop    context.CancelFunc
	running sync.WaitGroup
}

// New returns a Component that has not started.
func New(cfg Config, log *slog.Logger) (*Component, error) {
	domain, err := jid.Parse(strings.TrimSpace(cfg.Domain))
	if err != nil || !domain.Equal(domain.Domain()) {
		return nil, errors.New("--xmpp needs --xmpp-domain, the component's domain as the XMPP server knows it, such as feeds.example.org")
	}
	if cfg.Secret == "" {
		return nil, errors.New("--xmpp needs the component's secret, in RSSCLOUD_XMPP_SECRET or --xmpp-secret")
	}
	if _, _, err := net.SplitHostPort(cfg.Server); err != nil {
		cfg.Server = net.JoinHostPort(strings.Trim(cfg.Server, "[]"), defaultPort)
	}
	if strings.ContainsAny(cfg.Server, "/@ ") {
		return nil, errors.New("--xmpp takes a host and a port, such as 127.0.0.1:5347")
	}
	if cfg.MaxStanza = cmp.Or(cfg.MaxStanza, DefaultMaxStanza); cfg.MaxStanza < leastMaxStanza {
		return nil, fmt.Errorf("--xmpp-max-stanza takes a size of %d bytes or more", leastMaxStanza)
	}
	cfg.Domain, cfg.Timeout = domain.String(), cmp.Or(cfg.Timeout, 30*time.Second)
	return &Component{cfg: cfg, log: log.With("server", cfg.Server, "domain", cfg.Domain)}, nil
}

// Start connects, and serves the cloud until Close.
func (c *Component) Start(core Core) {
	var ctx context.Context
	ctx, c.stop = context.WithCancel(context.Background())
	c.running.Go(func() { c.run(ctx, core) })
}

// Close ends the connection of a Component that was started, and waits for the requests under way.
func (c *Component) Close() {
	c.stop()
	c.running.Wait()
}

func (c *Component) run(ctx context.Context, core Core) {
	handler := newHandler(core, c.cfg)
	defer handler.turns.wait()
	var last error // why the last connection ended
	said := ""
	for pause := minPause; ; pause = min(2*pause, maxPause) {
		link, err := dial(ctx, c.cfg)
		if err == nil {
			c.log.Info("xmpp connected")
			began := time.Now()
			c.conn.Store(link)
			// A stanza that made the server hang up would do so again, and must wait out its backoff.
			if !errors.Is(last, stream.PolicyViolation) && !errors.Is(last, stream.NotWellFormed) {
				c.running.Go(func() { core.Accounts.Reachable(ctx) })
			}
			err = link.serve(ctx, func(s *incoming) { handler.serve(ctx, link, s) })
			c.conn.Store(nil)
			if last, said = err, ""; time.Since(began) > maxPause {
				pause = minPause
			}
		}
		c.standsBy.Store(errors.Is(err, stream.Conflict))
		if level, why := explain(err); why != said && ctx.Err() == nil {
			said = why
			c.log.Log(ctx, level, "xmpp not connected", "why", why)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// explain words the end of a connection the same way each time, so that a lasting fault is logged once.
func explain(err error) (slog.Level, string) {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return slog.LevelWarn, op.Op + ": " + op.Err.Error() // without the local port
	}
	switch {
	case errors.Is(err, stream.Conflict):
		return slog.LevelInfo, "the server has another connection for this domain, such as another node's; this one stands by"
	case errors.Is(err, stream.NotAuthorized):
		return slog.LevelError, "the server refused the secret (--xmpp-secret)"
	case errors.Is(err, stream.HostUnknown):
		return slog.LevelError, "the server has no component of this domain (--xmpp-domain)"
	case errors.Is(err, stream.PolicyViolation), errors.Is(err, stream.NotWellFormed):
		return slog.LevelError, "the server hung up with " + err.Error() + "; its limit on stanzas may be below --xmpp-max-stanza"
	}
	return slog.LevelWarn, err.Error()
}
