package outbound

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
)

// isolatedVariable is set in the copy of the test process that has its own resolv.conf and hosts file.
const isolatedVariable = "OUTBOUND_TEST_ISOLATED"

func TestSystemResolver(t *testing.T) {
	if os.Getenv(isolatedVariable) == "" {
		rerunWithOwnNameservers(t)
		return
	}
	c := New(Config{})
	defer c.Close()
	// The second nameserver must be asked even while dead addresses hold all the sockets that they can.
	for c.dialer.spare.TryAcquire(1) {
		continue
	}
	for q, want := range map[question]string{
		{"listed.test", IPv4}: "[127.0.0.7]",
		{"listed", IPv4}:      "[127.0.0.7]",
		{"blog.test", IPv4}:   "[127.0.0.8]",
		{"short", IPv4}:       "[127.0.0.9]",
	} {
		t.Run(q.name, func(t *testing.T) {
			addrs, err := c.dialer.resolver.lookup(t.Context(), q.family, q.name)
			for i := range addrs {
				addrs[i] = addrs[i].Unmap()
			}
			if err != nil || fmt.Sprint(addrs) != want {
				t.Errorf("got %v, %v; want %s", addrs, err, want)
			}
		})
	}
}

// rerunWithOwnNameservers runs the test again in a mount namespace. There the first nameserver is silent, a search
// domain has a wildcard and is tried first, and Go is told to prefer libc's resolver.
func rerunWithOwnNameservers(t *testing.T) {
	if os.Geteuid() != 0 || exec.Command("unshare", "--mount", "true").Run() != nil {
		t.Skip("giving the test its own /etc/resolv.conf needs root and unshare")
	}
	// resolv.conf cannot name a port, so tests that run at the same time each need different addresses.
	pid := os.Getpid()
	silent := netip.AddrFrom4([4]byte{127, 64, byte(pid >> 8), byte(pid)})
	working := netip.AddrFrom4([4]byte{127, 65, byte(pid >> 8), byte(pid)})
	listenForQueries(t, silent)
	go answerQueries(listenForQueries(t, working))

	dir := t.TempDir()
	for name, text := range map[string]string{
		"resolv.conf": fmt.Sprintf("nameserver %s\nnameserver %s\nsearch wild.test\noptions ndots:5 timeout:30\n", silent, working),
		"hosts":       "127.0.0.7 listed.test listed\n",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	const script = `mount --bind "$0/resolv.conf" /etc/resolv.conf && mount --bind "$0/hosts" /etc/hosts && exec "$@"`
	cmd := exec.Command("unshare", "--mount", "sh", "-c", script, dir, os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=20s")
	cmd.Env = append(os.Environ(), isolatedVariable+"=1", "GODEBUG=netdns=cgo")
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}

func listenForQueries(t *testing.T, addr netip.Addr) net.PacketConn {
	socket, err := net.ListenPacket("udp", netip.AddrPortFrom(addr, 53).String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { socket.Close() })
	return socket
}

// answerQueries gives every name in the search domain 127.0.0.9, and any other name 127.0.0.8.
func answerQueries(socket net.PacketConn) {
	packet := make([]byte, 1500)
	for {
		n, client, err := socket.ReadFrom(packet)
		if err != nil {
			return
		}
		var message dnsmessage.Message
		if message.Unpack(packet[:n]) != nil || len(message.Questions) != 1 {
			continue
		}
		name := message.Questions[0].Name
		record := &dnsmessage.AResource{A: [4]byte{127, 0, 0, 8}}
		if strings.HasSuffix(name.String(), ".wild.test.") {
			record.A[3] = 9
		}
		message.Response = true
		message.RecursionAvailable = true
		message.Answers = []dnsmessage.Resource{{Header: dnsmessage.ResourceHeader{Name: name, Class: dnsmessage.ClassINET}, Body: record}}
		if answer, err := message.Pack(); err == nil {
			_, _ = socket.WriteTo(answer, client)
		}
	}
}
