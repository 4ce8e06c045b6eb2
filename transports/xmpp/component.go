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

	"rsscloud/internal/wait"
)

const (
	// DefaultMaxStanza is an eighth of Prosody's limit, since a stanza grows if a server escapes more of its
	// characters when passing it on.
	DefaultMaxStanza = 64 << 10
	minMaxStanza     = 10_000 // Every server accepts a stanza of this size (RFC 6120 section 13.12)
	defaultPort      = "5347"
	defaultTimeout   = 30 * time.Second

	minReconnectDelay = 100 * time.Millisecond
	maxReconnectDelay = 5 * time.Second
)

// Config sets up a Component.
type Config struct {
	Server    string // the host and port at which the XMPP server accepts components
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
	cfg.MaxStanza = cmp.Or(cfg.MaxStanza, DefaultMaxStanza)
	if cfg.MaxStanza < minMaxStanza {
		return nil, fmt.Errorf("--xmpp-max-stanza takes a size of %d bytes or more", minMaxStanza)
	}
	cfg.Domain = domain.String()
	cfg.Timeout = cmp.Or(cfg.Timeout, defaultTimeout)
	return &Component{cfg: cfg, log: log.With("server", cfg.Server, "domain", cfg.Domain)}, nil
}

// Start connects, and serves the cloud until Close.
func (c *Component) Start(core Core) {
	ctx, stop := context.WithCancel(context.Background())
	c.stop = stop
	c.running.Go(func() { c.run(ctx, core) })
}

// Close ends the connection of a Component that was started, and waits for the requests under way.
func (c *Component) Close() {
	c.stop()
	c.running.Wait()
}

// run connects to the server, and connects again whenever the connection ends, until ctx ends.
func (c *Component) run(ctx context.Context, core Core) {
	handler := newHandler(core, c.cfg)
	defer handler.queue.wait()
	var lastEnd error // why the last connection ended
	var logged string // the last reason that was logged
	delay := minReconnectDelay
	for {
		link, err := dial(ctx, c.cfg)
		if err == nil {
			connectedAt := time.Now()
			err = c.serve(ctx, link, handler, lastEnd)
			lastEnd = err
			logged = ""
			if time.Since(connectedAt) > maxReconnectDelay {
				delay = minReconnectDelay
			}
		}
		c.standsBy.Store(errors.Is(err, stream.Conflict))
		level, why := explain(err)
		if why != logged && ctx.Err() == nil {
			logged = why
			c.log.Log(ctx, level, "xmpp not connected", "why", why)
		}
		if !wait.Sleep(ctx, delay) {
			return
		}
		delay = min(2*delay, maxReconnectDelay)
	}
}

// serve uses a connection until it ends, and returns why it did. lastEnd is why the previous connection ended.
func (c *Component) serve(ctx context.Context, link *conn, handler *Handler, lastEnd error) error {
	c.log.Info("xmpp connected")
	c.conn.Store(link)
	defer c.conn.Store(nil)
	// Owed notifications are normally retried at once. But if one of them made the server hang up, it would do so
	// again, so then they wait for their usual retries.
	if !isRejectedStanza(lastEnd) {
		c.running.Go(func() { handler.core.Accounts.Reachable(ctx) })
	}
	return link.serve(ctx, func(s *incoming) { handler.serve(ctx, link, s) })
}

// isRejectedStanza reports whether the server ended the stream because of a stanza that the component sent.
func isRejectedStanza(err error) bool {
	return errors.Is(err, stream.PolicyViolation) || errors.Is(err, stream.NotWellFormed)
}

// explain says why a connection ended or failed. One fault always gives the same text, so that it is logged only once.
func explain(err error) (slog.Level, string) {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return slog.LevelWarn, op.Op + ": " + op.Err.Error() // This leaves out the local port, which differs each time.
	}
	switch {
	case errors.Is(err, stream.Conflict):
		return slog.LevelInfo, "the server has another connection for this domain, such as another node's; this one stands by"
	case errors.Is(err, stream.NotAuthorized):
		return slog.LevelError, "the server refused the secret (--xmpp-secret)"
	case errors.Is(err, stream.HostUnknown):
		return slog.LevelError, "the server has no component of this domain (--xmpp-domain)"
	case isRejectedStanza(err):
		return slog.LevelError, "the server hung up with " + err.Error() + "; its limit on stanzas may be below --xmpp-max-stanza"
	}
	return slog.LevelWarn, err.Error()
}
