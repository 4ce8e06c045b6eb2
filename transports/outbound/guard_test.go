package outbound

import (
	"net/netip"
	"strings"
	"testing"
)

func TestOnlyTheOpenInternetIsPublic(t *testing.T) {
	for want, addrs := range map[bool]string{
		true: `1.1.1.1 93.184.216.34 100.63.255.255 100.128.0.0 172.32.0.1 223.255.255.254 ::ffff:1.1.1.1 2606:4700::1 64:ff9b::101:101`,
		false: `0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.1 127.0.0.1 127.9.9.9 168.63.129.16 169.254.169.254 172.16.0.1 192.0.0.8 192.0.2.1
			192.168.1.1 198.18.0.1 198.51.100.1 203.0.113.1 224.0.0.1 240.0.0.1 255.255.255.255
			:: ::1 ::ffff:127.0.0.1 ::ffff:10.0.0.1 ::127.0.0.1 64:ff9b::7f00:1 64:ff9b:1::1 100::1 2001::1 2001:db8::1
			2002:7f00:1:: fc00::1 fd00:ec2::254 fe80::1 fe80::1%eth0 2606:4700::1%eth0 fec0::1 ff02::1`,
	} {
		for addr := range strings.FieldsSeq(addrs) {
			if got := IsPublic(netip.MustParseAddr(addr)); got != want {
				t.Errorf("IsPublic(%s) = %v", addr, got)
			}
		}
	}
}
