package cloud

import "net/netip"

// A Caller is where a call came from.
type Caller struct {
	Addr      netip.Addr // unmapped; behind trusted proxies, the address that they report
	Unlimited bool       // it is exempt from the limits for each address
	Proxied   bool       // it sent forwarding headers, but is not a trusted proxy
}

// Network returns the unit that limits count by: an IPv4 address, or the /64 that one IPv6 customer gets.
func (c Caller) Network() netip.Prefix {
	network, _ := c.Addr.Prefix(min(c.Addr.BitLen(), 64))
	return network
}
