package transports

import (
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"rsscloud/cloud"
)

// identify says where a request came from. Each proxy appends its own peer to X-Forwarded-For, so the header is
// believed from the right for as long as its entries were written by trusted proxies.
func identify(r *http.Request, trusted, unlimited []netip.Prefix) cloud.Caller {
	caller := cloud.Caller{Addr: parseAddr(r.RemoteAddr)}
	forwarded := r.Header["X-Forwarded-For"]
	if within(trusted, caller.Addr) {
		for hops := strings.Join(forwarded, ","); hops != "" && within(trusted, caller.Addr); {
			comma := strings.LastIndexByte(hops, ',')
			if hop := strings.TrimSpace(hops[comma+1:]); hop != "" {
				// An entry such as "unknown" leaves the caller without an address. It must not pass for the proxy.
				caller.Addr = parseAddr(hop)
			}
			hops = hops[:max(comma, 0)]
		}
	} else {
		caller.Proxied = forwarded != nil || r.Header["Forwarded"] != nil || r.Header["X-Real-Ip"] != nil
	}
	caller.Unlimited = within(unlimited, caller.Addr)
	return caller
}

// parseAddr reads an address with or without a port, which some proxies add. It returns the zero Addr for the rest.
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
