package outbound

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/maypok86/otter/v2"

	"rsscloud/cloud"
)

const (
	// Go's resolver has no cache and hides the records' lifetimes; few are shorter than this.
	lookupLife = 30 * time.Second
	// nextAddressAfter is RFC 8305's delay before a host's next address is tried beside the last.
	nextAddressAfter = 250 * time.Millisecond
	maxAddresses     = 4
)

// An endpoint is what a connection is good for.
type endpoint struct {
	host   string // as in the Host header
	secure bool
}

func endpointOf(u *url.URL) (endpoint, error) {
	if u.Scheme != "http" && u.Scheme != "https" {
		return endpoint{}, cloud.Failf(cloud.CauseBlocked, "it leads to a URL that is not http or https")
	}
	host, err := cloud.CanonicalHost(u)
	if err != nil {
		return endpoint{}, cloud.Failf(cloud.CauseBlocked, "it leads to a URL that %v", err)
	}
	return endpoint{host: host, secure: u.Scheme == "https"}, nil
}

func (e endpoint) split() (name string, port uint16) {
	u := url.URL{Host: e.host}
	n, _ := strconv.ParseUint(u.Port(), 10, 16)
	switch {
	case n != 0:
		return u.Hostname(), uint16(n)
	case e.secure:
		return u.Hostname(), 443
	}
	return u.Hostname(), 80
}

// A dialer resolves names itself and connects by address, so the guard judges exactly what is dialled.
type dialer struct {
	guard   guard
	blocks  *cloud.Blocklist
	timeout time.Duration
	tls     *tls.Config
	lookup  otter.LoaderFunc[string, []netip.Addr]
	names   *otter.Cache[string, []netip.Addr]
}

func newDialer(cfg Config, timeout time.Duration) *dialer {
	d := &dialer{guard: cfg.Allow, blocks: cfg.Blocks, timeout: timeout, tls: cfg.TLS.Clone(), lookup: cfg.Lookup}
	if d.tls == nil {
		d.tls = new(tls.Config)
	}
	d.tls.ClientSessionCache = tls.NewLRUClientSessionCache(1024)
	if d.lookup == nil {
		d.lookup = func(ctx context.Context, name string) ([]netip.Addr, error) {
			return net.DefaultResolver.LookupNetIP(ctx, "ip", name)
		}
	}
	d.names = otter.Must(&otter.Options[string, []netip.Addr]{
		MaximumSize:      10_000,
		ExpiryCalculator: otter.ExpiryWriting[string, []netip.Addr](lookupLife),
	})
	return d
}

// Permits refuses a URL whose host is a blocked name, or a literal address that may not be dialled.
func (c *Client) Permits(rawURL string) error {
	u, err := url.Parse(rawURL)
	if err != nil {
		return nil
	}
	if addr, err := netip.ParseAddr(u.Hostname()); err == nil {
		return c.dialer.objection(addr)
	}
	if c.dialer.blocks.HasName(u.Hostname()) {
		return blockedByOperator()
	}
	return nil
}

// objection says why an address may not be dialled, if there is a reason.
func (d *dialer) objection(addr netip.Addr) error {
	switch {
	case !d.guard.allows(addr):
		return blocked()
	case d.blocks.HasAddr(addr):
		return blockedByOperator()
	}
	return nil
}

func (d *dialer) dial(ctx context.Context, to endpoint) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, d.timeout)
	defer cancel()
	name, port := to.split()
	addrs, err := d.resolve(ctx, name)
	if err != nil {
		return nil, err
	}
	socket, err := connect(ctx, addrs, port)
	if err != nil {
		return nil, connectFailure(err)
	}
	if !to.secure {
		return socket, nil
	}
	cfg := d.tls.Clone()
	cfg.ServerName = strings.TrimSuffix(name, ".")
	secured := tls.Client(socket, cfg)
	if err := secured.HandshakeContext(ctx); err != nil {
		socket.Close()
		return nil, tlsFailure(err)
	}
	return secured, nil
}

// resolve returns the addresses of name that the guard allows, one of each family first.
func (d *dialer) resolve(ctx context.Context, name string) ([]netip.Addr, error) {
	addr, err := netip.ParseAddr(name)
	found := []netip.Addr{addr}
	if err != nil {
		if found, err = d.names.Get(ctx, name, d.lookup); err != nil {
			return nil, cloud.Failf(cloud.CauseUnreachable, "its host name could not be looked up")
		}
	}
	var allowed []netip.Addr
	var objection error
	for _, addr := range found {
		if objection = d.objection(addr); objection == nil {
			allowed = append(allowed, addr.Unmap())
		}
	}
	if len(allowed) == 0 {
		return nil, cmp.Or[error](objection, blocked())
	}
	if i := slices.IndexFunc(allowed, func(a netip.Addr) bool { return a.Is4() != allowed[0].Is4() }); i > 1 {
		allowed[1], allowed[i] = allowed[i], allowed[1]
	}
	return allowed[:min(len(allowed), maxAddresses)], nil
}

// connect tries the first address, and the rest once it has failed or is slow.
func connect(ctx context.Context, addrs []netip.Addr, port uint16) (net.Conn, error) {
	if len(addrs) == 1 {
		// Idle connections are closed before a keep-alive would be sent.
		// Not DialTCP, which binds first: a bound port serves no other host, even in TIME_WAIT, and they soon run out.
		return (&net.Dialer{KeepAlive: -1}).DialContext(ctx, "tcp", netip.AddrPortFrom(addrs[0], port).String())
	}
	type attempt struct {
		socket net.Conn
		err    error
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	attempts, firstFailed := make(chan attempt), make(chan struct{})
	go func() {
		socket, err := connect(ctx, addrs[:1], port)
		if err != nil {
			close(firstFailed)
		}
		attempts <- attempt{socket, err}
	}()
	go func() {
		select {
		case <-firstFailed:
		case <-ctx.Done():
		case <-time.After(nextAddressAfter):
		}
		socket, err := connect(ctx, addrs[1:], port)
		attempts <- attempt{socket, err}
	}()
	a := <-attempts
	if a.err == nil {
		cancel()
	}
	switch b := <-attempts; {
	case b.err == nil && a.err == nil:
		b.socket.Close()
	case b.err == nil:
		return b.socket, nil
	}
	return a.socket, a.err
}

func connectFailure(err error) *cloud.Failure {
	switch {
	case errors.Is(err, syscall.ECONNREFUSED):
		return cloud.Failf(cloud.CauseUnreachable, "it refused the connection")
	case errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.ENFILE):
		return cloud.Failf(cloud.CauseInternal, "the cloud had no socket to spare")
	case errors.Is(err, syscall.ENETUNREACH), errors.Is(err, syscall.EHOSTUNREACH):
		return cloud.Failf(cloud.CauseUnreachable, "there is no route to it")
	}
	return cloud.Failf(cloud.CauseUnreachable, "it did not accept a connection in time")
}

func tlsFailure(err error) *cloud.Failure {
	why := "its TLS handshake failed"
	if _, ok := errors.AsType[x509.HostnameError](err); ok {
		why = "its TLS certificate is for another name"
	} else if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		why = "its TLS certificate is not signed by a known authority"
	} else if _, ok := errors.AsType[x509.CertificateInvalidError](err); ok {
		why = "its TLS certificate has expired or is not valid"
	} else if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		why = "it does not speak TLS on that port"
	}
	return &cloud.Failure{Cause: cloud.CauseTLS, Detail: why}
}
