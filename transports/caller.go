package transports

import (
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"rsscloud/cloud"
)

// identify says where a request came from.
func identify(r *http.Request, trusted, unlimited []netip.Prefix) cloud.Caller {
	caller := cloud.Caller{Addr: parseAddr(r.RemoteAddr)}
	forwarded := r.Header["X-Forwarded-For"]
	if within(trusted, caller.Addr) {
		caller.Addr = forwardedAddr(caller.Addr, strings.Join(forwarded, ","), trusted)
	} else {
		caller.Proxied = forwarded != nil || r.Header["Forwarded"] != nil || r.Header["X-Real-Ip"] != nil
	}
	caller.Unlimited = within(unlimited, caller.Addr)
	return caller
}

// forwardedAddr finds the caller's address in hops, the X-Forwarded-For that a trusted peer sent. Each proxy appends
// its own peer to that header, so it is believed from the right for as long as trusted proxies wrote its entries.
func forwardedAddr(peer netip.Addr, hops string, trusted []netip.Prefix) netip.Addr {
	addr := peer
	for hops != "" && within(trusted, addr) {
		comma := strings.LastIndexByte(hops, ',')
		if hop := strings.TrimSpace(hops[comma+1:]); hop != "" {
			// An entry such as "unknown" leaves the caller without an address, so that it can't pass for the proxy.
			addr = parseAddr(hop)
		}
		hops = hops[:max(comma, 0)]
	}
	return addr
}

// parseAddr reads an address with or without a port, which some proxies add. It returns the zero Addr for any other text.
func parseAddr(s string) netip.Addr {
	withPort, err := netip.ParseAddrPort(s)
	addr := withPort.Addr()
	if err != nil {
		addr, _ = netip.ParseAddr(strings.Trim(s, "[]"))
	}
	return addr.Unmap().WithZone("")
}

func within(networks []netip.Prefix, addr netip.Addr) bool {
	return slices.ContainsFunc(networks, func(network netip.Prefix) bool { return network.Contains(addr) })
}
