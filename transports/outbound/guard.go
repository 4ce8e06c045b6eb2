package outbound

import (
	"net/netip"
	"net/url"
	"slices"

	"rsscloud/cloud"
)

// reserved holds the ranges of IANA's special-purpose registries that netip has no method for.
var reserved = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"),
	netip.MustParsePrefix("100.64.0.0/10"),    // carrier NAT, and overlay networks
	netip.MustParsePrefix("168.63.129.16/32"), // Azure's host agent: public by number only
	netip.MustParsePrefix("192.0.0.0/24"),
	netip.MustParsePrefix("192.0.2.0/24"),
	netip.MustParsePrefix("192.88.99.0/24"),
	netip.MustParsePrefix("198.18.0.0/15"),
	netip.MustParsePrefix("198.51.100.0/24"),
	netip.MustParsePrefix("203.0.113.0/24"),
	netip.MustParsePrefix("240.0.0.0/4"),
	netip.MustParsePrefix("2001::/23"), // Teredo, which can wrap a private address
	netip.MustParsePrefix("2001:db8::/32"),
	netip.MustParsePrefix("2002::/16"), // 6to4, likewise
	netip.MustParsePrefix("3fff::/20"),
}

var (
	globalIPv6 = netip.MustParsePrefix("2000::/3")
	nat64      = netip.MustParsePrefix("64:ff9b::/96")
)

// IsPublic reports whether addr belongs to the open internet.
func IsPublic(addr netip.Addr) bool {
	addr = addr.Unmap()
	if nat64.Contains(addr) {
		addr = netip.AddrFrom4([4]byte(addr.AsSlice()[12:]))
	}
	return addr.IsGlobalUnicast() && !addr.IsPrivate() && (addr.Is4() || globalIPv6.Contains(addr)) && !contains(reserved, addr)
}

func contains(networks []netip.Prefix, addr netip.Addr) bool {
	return slices.ContainsFunc(networks, func(p netip.Prefix) bool { return p.Contains(addr) })
}

// A guard decides which hosts may be reached.
type guard struct {
	allow  []netip.Prefix // may be reached though they are not public
	blocks *cloud.Blocklist
}

// check says why an address may not be dialled, if there is a reason.
func (g guard) check(addr netip.Addr) error {
	switch {
	case !contains(g.allow, addr.Unmap()) && !IsPublic(addr):
		return blocked()
	case g.blocks.HasAddr(addr):
		return blockedByOperator()
	}
	return nil
}

// Permits refuses a URL whose host is a blocked name, or a literal address that may not be dialled.
func (c *Client) Permits(rawURL string) error {
	u, err := url.Parse(rawURL)
	if err != nil {
		return nil
	}
	if addr, err := netip.ParseAddr(u.Hostname()); err == nil {
		return c.dialer.guard.check(addr)
	}
	if c.dialer.guard.blocks.HasName(u.Hostname()) {
		return blockedByOperator()
	}
	return nil
}

// blocked does not say what a name resolved to, which would map the operator's network for strangers.
func blocked() *cloud.Failure {
	return cloud.Failf(cloud.CauseBlocked, "its address is not public, and the cloud's --allow-net does not include it")
}

func blockedByOperator() *cloud.Failure {
	return cloud.Failf(cloud.CauseBlocked, "the cloud's operator has blocked its host")
}
