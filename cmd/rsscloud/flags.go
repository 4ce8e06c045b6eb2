package main

import (
	"fmt"
	"math"
	"net/netip"
	"strings"

	"github.com/dustin/go-humanize"
)

// A network is a flag's value that is given as a CIDR or as a single address.
type network netip.Prefix

func (n *network) UnmarshalText(text []byte) error {
	s := strings.TrimSpace(string(text))
	if addr, err := netip.ParseAddr(s); err == nil {
		s = fmt.Sprint(addr.Unmap(), "/", addr.Unmap().BitLen())
	}
	prefix, err := netip.ParsePrefix(s)
	if err != nil {
		return fmt.Errorf("%q is neither an address nor a network such as 10.0.0.0/8", text)
	}
	*n = network(prefix.Masked())
	return nil
}

func prefixes(networks []network) (all []netip.Prefix) {
	for _, n := range networks {
		all = append(all, netip.Prefix(n))
	}
	return all
}

// A size is a flag's value in bytes, which is given with a unit such as MiB.
type size int64

func (s *size) UnmarshalText(text []byte) error {
	n, err := humanize.ParseBytes(string(text))
	if err != nil || n == 0 || n > math.MaxInt64/2 {
		return fmt.Errorf("%q is not a size such as 64MiB or 20GB", text)
	}
	*s = size(n)
	return nil
}
