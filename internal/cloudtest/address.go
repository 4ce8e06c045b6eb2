package cloudtest

import (
	"net/netip"
	"strconv"
	"testing"
)

// OwnAddr returns a new loopback address, for a test that must tell hosts apart by their addresses. It skips the test
// on a system that has only one.
func OwnAddr(t *testing.T) netip.Addr {
	addr := NewAddr()
	if addr == NewAddr() {
		t.Skip("this machine has only one loopback address")
	}
	return addr
}

// SiteAtPort starts a site at a given port of a new address. It skips the test if the process may not listen there.
func SiteAtPort(t *testing.T, port uint16, options ...func(*Site)) *Site {
	at := netip.AddrPortFrom(OwnAddr(t), port)
	if !CanListen(at) {
		t.Skipf("this process can't listen on port %d", port)
	}
	return NewSite(t, append(options, At(at))...)
}

// OnlyAddr returns a list of networks that contains this address and no other.
func OnlyAddr(addr netip.Addr) []netip.Prefix {
	return []netip.Prefix{netip.PrefixFrom(addr, addr.BitLen())}
}

// PortOf returns the site's port in decimal.
func PortOf(s *Site) string { return strconv.Itoa(int(s.Addr.Port())) }
