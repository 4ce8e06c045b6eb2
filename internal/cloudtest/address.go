package cloudtest

import (
	"net/netip"
	"strconv"
	"testing"
)

// OwnAddr is for tests that must tell hosts apart by their addresses.
func OwnAddr(t *testing.T) netip.Addr {
	addr := NewAddr()
	if addr == NewAddr() {
		t.Skip("this machine has only one loopback address")
	}
	return addr
}

func SiteAtPort(t *testing.T, port uint16, options ...func(*Site)) *Site {
	at := netip.AddrPortFrom(OwnAddr(t), port)
	if !CanListen(at) {
		t.Skipf("this process can't listen on port %d", port)
	}
	return NewSite(t, append(options, At(at))...)
}

func OnlyAddr(addr netip.Addr) []netip.Prefix {
	return []netip.Prefix{netip.PrefixFrom(addr, addr.BitLen())}
}

func PortOf(s *Site) string { return strconv.Itoa(int(s.Addr.Port())) }
