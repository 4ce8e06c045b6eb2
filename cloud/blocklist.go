package cloud

import (
	"cmp"
	"errors"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

// A Block keeps a host or a network from calling the cloud, and from being fetched or called.
type Block struct {
	Target string // as ParseTarget spells it
	Note   string
	By     string // the name of the token
	At     time.Time
}

// A Blocklist holds the operator's blocks in memory. Checking it takes no lock and allocates nothing. A nil or zero
// Blocklist blocks nothing.
type Blocklist struct {
	sets atomic.Pointer[blockSets]
}

type blockSets struct {
	hosts    map[string]bool
	networks map[netip.Prefix]bool
	lengths  []int // the prefix lengths that occur among the networks
}

var noBlocks blockSets

func (l *Blocklist) current() *blockSets {
	if l == nil {
		return &noBlocks
	}
	return cmp.Or(l.sets.Load(), &noBlocks)
}

// Set replaces all the blocks.
func (l *Blocklist) Set(blocks []Block) {
	sets := &blockSets{hosts: map[string]bool{}, networks: map[netip.Prefix]bool{}}
	for _, b := range blocks {
		network, err := ParseNetwork(b.Target)
		if err != nil {
			sets.hosts[b.Target] = true
			continue
		}
		sets.networks[network] = true
		if !slices.Contains(sets.lengths, network.Bits()) {
			sets.lengths = append(sets.lengths, network.Bits())
		}
	}
	l.sets.Store(sets)
}

// HasAddr reports whether an address is blocked.
func (l *Blocklist) HasAddr(addr netip.Addr) bool {
	addr = addr.Unmap()
	return l.hasNetwork(addr, addr.BitLen())
}

// Admits refuses a caller whose address is blocked.
func (l *Blocklist) Admits(from Caller) error {
	if l.HasAddr(from.Addr) {
		return Errorf(Forbidden, "the cloud's operator has blocked this address, %s", from.Addr)
	}
	return nil
}

// HasName reports whether a host name in lower-case ASCII, or a domain above it, is blocked.
func (l *Blocklist) HasName(name string) bool {
	hosts := l.current().hosts
	for more := len(hosts) > 0; more; _, name, more = strings.Cut(name, ".") {
		if hosts[strings.TrimRight(name, ".")] {
			return true
		}
	}
	return false
}

// Covers reports whether all of a Block's target is blocked, by that block or a wider one.
func (l *Blocklist) Covers(target string) bool {
	network, err := ParseNetwork(target)
	if err != nil {
		return l.HasName(target)
	}
	return l.hasNetwork(network.Addr(), network.Bits())
}

func (l *Blocklist) hasNetwork(addr netip.Addr, length int) bool {
	sets := l.current()
	for _, bits := range sets.lengths {
		if bits <= length && sets.networks[netip.PrefixFrom(addr, bits).Masked()] {
			return true
		}
	}
	return false
}

// ParseTarget returns the canonical spelling of what may be blocked: an address, a network, or a host name, which may
// be given as a URL or with a port. The error is a clause that follows a name.
func ParseTarget(raw string) (string, error) {
	raw = strings.TrimSpace(raw)
	if network, err := ParseNetwork(raw); err == nil {
		return NetworkName(network), nil
	}
	errNoTarget := errors.New("must be a host name, an address, or a network such as 203.0.113.0/24")
	if !strings.Contains(raw, "://") {
		if strings.Contains(raw, "/") {
			return "", errNoTarget // a mistyped network must not pass for an address with a path
		}
		raw = "http://" + strings.TrimPrefix(strings.TrimPrefix(raw, "*"), ".")
	}
	u, err := url.Parse(raw)
	if err == nil {
		u.Host, err = CanonicalHost(u)
	}
	if err != nil {
		return "", errNoTarget
	}
	name := strings.TrimRight(u.Hostname(), ".")
	if _, err := netip.ParseAddr(name); err != nil && (len(name) > maxHostName || strings.Trim(name, "0123456789.") == "") {
		return "", errNoTarget
	}
	return name, nil
}

const maxHostName = 253 // RFC 1035 section 2.3.4

// ParseNetwork reads a CIDR or one address.
func ParseNetwork(s string) (netip.Prefix, error) {
	if addr, err := netip.ParseAddr(s); err == nil {
		return addr.Unmap().Prefix(addr.Unmap().BitLen())
	}
	network, err := netip.ParsePrefix(s)
	if addr := network.Addr(); addr.Is4In6() && network.Bits() >= 96 {
		return addr.Unmap().Prefix(network.Bits() - 96)
	}
	return network.Masked(), err
}

// NetworkName spells a network as a Block's target.
func NetworkName(network netip.Prefix) string {
	if network.IsSingleIP() {
		return network.Addr().String()
	}
	return network.String()
}
