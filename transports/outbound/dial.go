package outbound

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/maypok86/otter/v2"
	"golang.org/x/sync/semaphore"

	"rsscloud/cloud"
)

const (
	// nextAddressAfter is RFC 8305's delay before a host's next address is tried beside the last.
	nextAddressAfter = 250 * time.Millisecond
	// maxAddresses of one family are tried by one dial. The next dial goes on where that one stopped.
	maxAddresses = 16
	// maxAddressesAtOnce of one family are being tried at any time, so that a few hosts cannot take every spare socket.
	maxAddressesAtOnce = 4
	// otherFamilyWait is how long the lookup of one family is still awaited once the addresses of the other have failed.
	// It leaves time to ask every nameserver, and to fall back on a known name's old addresses.
	otherFamilyWait = refreshTimeout + time.Second
)

// SpareSockets is how many sockets a Client may open beyond Config.Sockets, to try several addresses or nameservers at
// once. Each of the two has half, so dead addresses cannot keep a second nameserver from being asked, or the reverse.
func SpareSockets(sockets int) int { return max(sockets/16, 16) }

// A link is a byte stream to a server, perhaps through a proxy.
type link struct {
	net.Conn              // with any TLS
	socket   *net.TCPConn // beneath it; closing it never blocks, as closing a TLS connection can
	addr     netip.Addr   // of the server
}

func (l link) close() { l.socket.Close() }

// A dialer resolves names itself and connects by address, so the guard judges exactly what is dialled.
type dialer struct {
	guard    guard
	proxy    *tunneller    // nil without one
	timeout  time.Duration // for connecting, and again for a handshake
	resolver *resolver
	families [2]Family           // in the order in which they are tried
	spare    *semaphore.Weighted // for further addresses and the second family
	tls      *handshaker
	queue    *handshakeQueue
	// firstAddress holds the address to try first, for the endpoints whose usual first address has failed.
	firstAddress *otter.Cache[endpoint, netip.Addr]
}

func newDialer(cfg Config) *dialer {
	share := int64(SpareSockets(cfg.Sockets) / 2)
	lookup := cfg.Lookup
	if lookup == nil {
		lookup = systemDNS{spare: semaphore.NewWeighted(share)}.lookup
	}
	d := &dialer{
		guard:        guard{allow: cfg.Allow, blocks: cfg.Blocks},
		timeout:      cfg.Timeout / 2,
		resolver:     newResolver(lookup, cfg.Now),
		families:     familyOrder(),
		spare:        semaphore.NewWeighted(share),
		tls:          newHandshaker(cfg.TLS, cfg.Now),
		queue:        newHandshakeQueue(),
		firstAddress: newCache[endpoint, netip.Addr](maxHosts),
	}
	if cfg.Proxy != nil {
		d.proxy = newTunneller(*cfg.Proxy, *d)
	}
	return d
}

// familyOrder puts IPv6 first if this machine has a public IPv6 address, as libc does. The second family is looked up
// only if the first fails or is slow, which saves most hosts a query, and no host waits for a query that is dropped.
func familyOrder() [2]Family {
	local, _ := net.InterfaceAddrs() // without them, either order still reaches every host
	for _, addr := range local {
		if prefix, err := netip.ParsePrefix(addr.String()); err == nil && prefix.Addr().Is6() && IsPublic(prefix.Addr()) {
			return [2]Family{IPv6, IPv4}
		}
	}
	return [2]Family{IPv4, IPv6}
}

// handshakeOptions say how to secure a connection.
type handshakeOptions struct {
	protocols  []string // to offer the server
	background bool     // it waits in the dialer's handshakeQueue
}

// dial connects to an endpoint.
func (d *dialer) dial(ctx context.Context, to endpoint, options handshakeOptions) (link, error) {
	l, err := d.connectHost(ctx, to)
	if err != nil || !to.secure {
		return l, err
	}
	if options.background && d.queue.wait(ctx, d.timeout) != nil {
		l.close()
		return link{}, cloud.Failf(cloud.CauseInternal, "the cloud gave up while other TLS handshakes were ahead")
	}
	handshakeCtx, cancel := context.WithTimeout(ctx, d.timeout)
	defer cancel()
	name, _ := to.split()
	l.Conn, err = d.tls.handshake(handshakeCtx, l.Conn, name, options.protocols)
	if err != nil {
		l.close()
		d.firstAddress.Invalidate(to)
		if ctx.Err() == nil {
			// The host may have moved, and left its old addresses to a server that does not have its certificate.
			d.resolver.markFailing(question{name, IPv4})
			d.resolver.markFailing(question{name, IPv6})
		}
		return link{}, tlsFailure(err)
	}
	return l, nil
}

// connectHost connects to any of an endpoint's addresses.
func (d *dialer) connectHost(ctx context.Context, to endpoint) (link, error) {
	name, port := to.split()
	if addr, err := netip.ParseAddr(name); err == nil {
		if err := d.guard.check(addr); err != nil {
			return link{}, err
		}
		ctx, cancel := context.WithTimeout(ctx, d.connectTimeout())
		defer cancel()
		l, err := d.connectAddress(ctx, netip.AddrPortFrom(addr.Unmap(), port))
		if err != nil {
			return link{}, connectFailure(err)
		}
		return l, nil
	}

	first, _ := d.firstAddress.GetIfPresent(to)
	families := d.families
	if first.IsValid() && familyOf(first) != families[0] {
		slices.Reverse(families[:])
	}
	attempts := race[link]{alternatives: len(families), delay: nextAddressAfter, spare: d.spare, discard: link.close}
	lookupCtx, stopLookups := context.WithCancel(ctx)
	defer stopLookups()
	attempts.try = func(ctx context.Context, i int) (link, error) {
		q := question{name, families[i]}
		l, err := d.connectFamily(ctx, to, q, d.resolver.resolve(lookupCtx, q), first)
		switch {
		case err == nil:
			stopLookups()
		case !errors.Is(err, errNoAddress):
			// The nameservers do answer for this name, so the other family's query may have been dropped.
			time.AfterFunc(otherFamilyWait, stopLookups)
		}
		return l, err
	}
	l, err := attempts.run(ctx)
	if err != nil {
		return link{}, connectFailure(err)
	}
	if l.addr != first && (first.IsValid() || attempts.started > 1) {
		d.firstAddress.Set(to, l.addr)
	}
	return l, nil
}

func familyOf(addr netip.Addr) Family {
	if addr.Is4() {
		return IPv4
	}
	return IPv6
}

var errNoAddress = errors.New("the name has no address")

// connectFamily connects to one of the addresses that answer a question about an endpoint, starting at first if that
// is among them.
func (d *dialer) connectFamily(ctx context.Context, to endpoint, q question, answer []netip.Addr, first netip.Addr) (link, error) {
	_, port := to.split()
	addrs, err := d.allowedAddresses(answer)
	if err != nil {
		return link{}, err
	}
	if i := slices.Index(addrs, first); i > 0 {
		addrs = slices.Concat(addrs[i:], addrs[:i])
	}
	attempts := race[link]{
		alternatives: min(len(addrs), maxAddresses),
		maxRunning:   maxAddressesAtOnce,
		delay:        nextAddressAfter,
		spare:        d.spare,
		discard:      link.close,
	}
	attempts.try = func(ctx context.Context, i int) (link, error) {
		return d.connectAddress(ctx, netip.AddrPortFrom(addrs[i], port))
	}
	connectCtx, cancel := context.WithTimeout(ctx, d.connectTimeout()+time.Duration(attempts.alternatives-1)*nextAddressAfter)
	defer cancel()
	l, err := attempts.run(connectCtx)
	switch {
	case err == nil && l.addr != addrs[0]:
		d.firstAddress.Set(to, l.addr)
	case err == nil, ctx.Err() != nil:
	case attempts.started < len(addrs):
		d.firstAddress.Set(to, addrs[attempts.started])
	default:
		d.resolver.markFailing(q)
	}
	if err != nil {
		return link{}, connectError{err}
	}
	return l, nil
}

// connectTimeout bounds connectAddress. A proxy must first be looked up, connected to and perhaps secured, and each of
// those steps has its own time.
func (d *dialer) connectTimeout() time.Duration {
	if d.proxy != nil {
		return lookupTimeout + 3*d.timeout
	}
	return d.timeout
}

// allowedAddresses returns those of the addresses that the guard allows, or an error if that leaves none.
func (d *dialer) allowedAddresses(addrs []netip.Addr) ([]netip.Addr, error) {
	var allowed []netip.Addr
	refusal := errNoAddress
	for _, addr := range addrs {
		if err := d.guard.check(addr); err != nil {
			refusal = err
		} else {
			allowed = append(allowed, addr.Unmap())
		}
	}
	if len(allowed) == 0 {
		return nil, refusal
	}
	return allowed, nil
}

// connectAddress connects to an address that the guard has allowed.
func (d *dialer) connectAddress(ctx context.Context, to netip.AddrPort) (link, error) {
	if d.proxy != nil {
		return d.proxy.tunnel(ctx, to)
	}
	// Idle connections are closed before a keep-alive would be sent.
	// Not DialTCP, which binds first: a bound port serves no other host, even in TIME_WAIT, and they soon run out.
	socket, err := (&net.Dialer{KeepAlive: -1}).DialContext(ctx, "tcp", to.String())
	if err != nil {
		return link{}, err
	}
	return link{Conn: socket, socket: socket.(*net.TCPConn), addr: to.Addr()}, nil
}

// A connectError wraps the errors of attempts to connect, to tell them from those of the other family's lookup.
type connectError struct{ error }

func (e connectError) Unwrap() error { return e.error }

// connectFailure picks the most telling of a dial's errors: a failed connection, then the guard's refusal, and last a
// failed lookup.
func connectFailure(err error) *cloud.Failure {
	connecting, tried := errors.AsType[connectError](err)
	if tried {
		err = connecting.error
	}
	if failure, ok := errors.AsType[*cloud.Failure](err); ok {
		return failure
	}
	if errors.Is(err, errNoAddress) {
		return cloud.Failf(cloud.CauseUnreachable, "its host name could not be looked up")
	}
	return socketFailure(err)
}
