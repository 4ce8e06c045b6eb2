package outbound

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// maxNameservers is how many of those in resolv.conf are used, by Go as by libc.
	maxNameservers = 3
	// nextNameserverAfter is how long a nameserver may be silent before the next is asked beside it.
	nextNameserverAfter = time.Second
	// answerTimeout is the least time for which a query's answer is awaited. libc repeats a query after five seconds,
	// and still takes a late answer to the first. Go's resolver would close the first query's socket.
	answerTimeout = 10 * time.Second
)

// A Family is the kind of address that a lookup asks for.
type Family string

// The families, by their names in package net.
const (
	IPv4 Family = "ip4"
	IPv6 Family = "ip6"
)

// A LookupFunc returns a name's addresses of one family. If the name has none, or does not exist, it returns no
// addresses and no error.
type LookupFunc func(ctx context.Context, family Family, name string) ([]netip.Addr, error)

// systemDNS looks names up with Go's resolver, which reads the system's settings and its hosts file.
type systemDNS struct {
	spare *semaphore.Weighted
}

// lookup asks the nameservers in their order, and goes through them twice in case a packet was lost.
func (s systemDNS) lookup(ctx context.Context, family Family, name string) ([]netip.Addr, error) {
	type answer struct {
		addrs []netip.Addr
		err   error
	}
	attempts := race[answer]{alternatives: 2 * maxNameservers, delay: nextNameserverAfter, spare: s.spare}
	attempts.try = func(ctx context.Context, attempt int) (answer, error) {
		servers := nameserverDialer{lookupCtx: ctx, skip: attempt % maxNameservers}
		// Without PreferGo, some systems use libc's resolver, which ignores Dial.
		goResolver := net.Resolver{PreferGo: true, Dial: servers.dial}
		addrs, err := goResolver.LookupNetIP(ctx, string(family), rooted(name))
		if err != nil && servers.skip > 0 {
			// A later nameserver's "no" is not final, because the first may know names that it does not.
			return answer{}, err
		}
		return answer{addrs, err}, nil
	}
	got, err := attempts.run(ctx)
	switch {
	case err != nil:
		return nil, err
	case isNoAddress(got.err):
		return nil, nil
	}
	return got.addrs, got.err
}

// rooted ends a name that has a dot with another, which keeps the resolver from trying its search domains. Each family
// is looked up alone, so a host without addresses of one family would otherwise get those of a search domain's
// wildcard. Go finds such a name in the hosts file with or without the last dot.
func rooted(name string) string {
	if strings.Contains(name, ".") && !strings.HasSuffix(name, ".") {
		return name + "."
	}
	return name
}

func isNoAddress(err error) bool {
	if dnsErr, ok := errors.AsType[*net.DNSError](err); ok {
		return dnsErr.IsNotFound
	}
	_, onlyOtherFamily := errors.AsType[*net.AddrError](err)
	return onlyOtherFamily
}

// A nameserverDialer opens the sockets of one lookup. It refuses the first few nameservers that the resolver asks
// for, which makes the resolver go on to the next at once.
type nameserverDialer struct {
	lookupCtx context.Context
	skip      int

	mu      sync.Mutex
	skipped []string
}

var errSkipped = errors.New("this nameserver has already been asked")

func (d *nameserverDialer) dial(ctx context.Context, network, server string) (net.Conn, error) {
	if d.skips(server) {
		return nil, errSkipped
	}
	if err := d.lookupCtx.Err(); err != nil {
		return nil, err
	}
	socket, err := new(net.Dialer).DialContext(ctx, network, server)
	if err != nil {
		return nil, err
	}
	// The resolver would leave the socket open until its deadline, even when nobody waits for the answer any more.
	context.AfterFunc(d.lookupCtx, func() { socket.Close() })
	if udp, ok := socket.(*net.UDPConn); ok {
		return querySocket{udp}, nil
	}
	return socket, nil
}

func (d *nameserverDialer) skips(server string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.skipped) < d.skip && !slices.Contains(d.skipped, server) {
		d.skipped = append(d.skipped, server)
	}
	return slices.Contains(d.skipped, server)
}

// A querySocket waits for at least answerTimeout, whatever deadline the resolver sets.
type querySocket struct{ *net.UDPConn }

func (s querySocket) SetDeadline(deadline time.Time) error {
	wait := max(time.Until(deadline), answerTimeout)
	return s.UDPConn.SetDeadline(time.Now().Add(wait))
}
