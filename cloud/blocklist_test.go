package cloud

import (
	"net/netip"
	"testing"
)

func TestTargetHasOneSpelling(t *testing.T) {
	for raw, want := range map[string]string{
		" Spam.Example. ": "spam.example", "*.spam.example": "spam.example", "spam.example:8080": "spam.example",
		"HTTPS://user:pw@spam.example/rss.xml?a": "spam.example", "bücher.example": "xn--bcher-kva.example",
		"192.0.2.7": "192.0.2.7", "192.0.2.7:80": "192.0.2.7", "192.0.2.7/32": "192.0.2.7", "::ffff:192.0.2.7": "192.0.2.7",
		"192.0.2.7/24": "192.0.2.0/24", "::ffff:192.0.2.7/120": "192.0.2.0/24", "[2001:DB8::1]": "2001:db8::1", "2001:db8::1/64": "2001:db8::/64",
		"": "", ".": "", "*": "", "192.0.2": "", "192.0.2.7/33": "", "192.0.2.256": "", "two words": "", "2001:db8::zz": "", "2001:db8:1": "",
	} {
		if got, err := ParseTarget(raw); got != want || (err == nil) != (want != "") {
			t.Errorf("ParseTarget(%q) = %q, %v; want %q", raw, got, err, want)
		}
	}
}

func TestBlocklistCoversWhatLiesWithinATarget(t *testing.T) {
	var l Blocklist
	l.Set([]Block{{Target: "spam.example"}, {Target: "192.0.2.0/24"}, {Target: "198.51.100.7"}, {Target: "2001:db8::/64"}})
	for target, want := range map[string]bool{
		"spam.example": true, "a.b.spam.example.": true, "nospam.example": false, "example": false, "spam.example.org": false,
		"192.0.2.9": true, "::ffff:192.0.2.9": true, "192.0.2.0/23": false, "198.51.100.7": true, "198.51.100.8": false,
		"2001:db8::5": true, "2001:db8:0:1::5": false,
	} {
		addr, err := netip.ParseAddr(target)
		if l.Covers(target) != want || err == nil && l.HasAddr(addr) != want {
			t.Errorf("%s: want blocked to be %t", target, want)
		}
	}
	addr := netip.MustParseAddr("203.0.113.1")
	if n := testing.AllocsPerRun(10, func() { _, _ = l.Admits(Caller{Addr: addr}), l.HasName("a.b.example") }); n > 0 {
		t.Errorf("a look at the list allocates %v times", n)
	}
}

func TestNilAndZeroBlocklistsBlockNothing(t *testing.T) {
	addr := netip.MustParseAddr("192.0.2.1")
	for _, l := range []*Blocklist{nil, {}} {
		if l.HasAddr(addr) || l.HasName("spam.example") || l.Covers("192.0.2.0/24") || l.Admits(Caller{Addr: addr}) != nil {
			t.Errorf("%v blocks something", l)
		}
	}
}
