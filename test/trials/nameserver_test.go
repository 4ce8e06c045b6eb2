//go:build trials && linux

package trials

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
)

// namedAddresses is the number of loopback addresses that the named hosts share. It is large enough that connections
// in TIME_WAIT do not use up the ports for any one address.
const namedAddresses = 32

func hostName(number int) string { return fmt.Sprintf("host%d.test", number) }

func hostAddress(number int) netip.Addr {
	return netip.AddrFrom4([4]byte{127, 2, 0, byte(1 + number%namedAddresses)})
}

// hostNumber is the inverse of hostName.
func hostNumber(name string) (number int, ok bool) {
	digits, hasPrefix := strings.CutPrefix(name, "host")
	digits, hasSuffix := strings.CutSuffix(digits, ".test")
	number, err := strconv.Atoi(digits)
	return number, hasPrefix && hasSuffix && err == nil && number >= 0
}

// A nameserver is a DNS server that gives each hostName its hostAddress. The hosts have no IPv6 addresses.
type nameserver struct {
	resolvConf string // the path of a resolv.conf that names only this server
	queries    atomic.Int64
}

// needMountNamespace skips a trial that could not give the cloud its own /etc/resolv.conf.
func needMountNamespace(tb testing.TB) {
	if os.Geteuid() != 0 || exec.Command("unshare", "--mount", "true").Run() != nil {
		tb.Skip("giving the cloud its own /etc/resolv.conf needs root and unshare")
	}
}

func newNameserver(tb testing.TB) *nameserver {
	// resolv.conf cannot name a port, so trials that run at the same time each need a different address.
	pid := os.Getpid()
	addr := netip.AddrFrom4([4]byte{127, 128 + byte(pid>>16), byte(pid >> 8), byte(pid)})
	socket, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.AddrPortFrom(addr, 53)))
	must(tb, err)
	var serving sync.WaitGroup
	tb.Cleanup(func() {
		socket.Close()
		serving.Wait()
	})
	must(tb, socket.SetReadBuffer(4<<20)) // a dropped query costs the cloud a timeout of several seconds

	ns := &nameserver{resolvConf: filepath.Join(tb.TempDir(), "resolv.conf")}
	must(tb, os.WriteFile(ns.resolvConf, fmt.Appendf(nil, "nameserver %s\n", addr), 0o600))
	serving.Go(func() { ns.serve(socket) })
	return ns
}

// under returns a command for setup.under that makes this server the cloud's only nameserver.
func (ns *nameserver) under() []string {
	return []string{"unshare", "--mount", "sh", "-c", `mount --bind "$0" /etc/resolv.conf && exec "$@"`, ns.resolvConf}
}

func (ns *nameserver) serve(socket *net.UDPConn) {
	packet := make([]byte, 1500)
	for {
		n, from, err := socket.ReadFromUDPAddrPort(packet)
		if err != nil {
			return
		}
		ns.queries.Add(1)
		if answer, err := answerQuery(packet[:n]); err == nil {
			_, _ = socket.WriteToUDPAddrPort(answer, from) // the resolver asks again if it is lost
		}
	}
}

func answerQuery(query []byte) ([]byte, error) {
	var parser dnsmessage.Parser
	header, err := parser.Start(query)
	if err != nil {
		return nil, err
	}
	question, err := parser.Question()
	if err != nil {
		return nil, err
	}
	answer := dnsmessage.Message{
		Header:    dnsmessage.Header{ID: header.ID, Response: true, RecursionDesired: header.RecursionDesired, RecursionAvailable: true},
		Questions: []dnsmessage.Question{question},
	}
	number, known := hostNumber(strings.TrimSuffix(question.Name.String(), "."))
	switch {
	case !known:
		answer.RCode = dnsmessage.RCodeNameError
	case question.Type == dnsmessage.TypeA:
		answer.Answers = []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET, TTL: 300},
			Body:   &dnsmessage.AResource{A: hostAddress(number).As4()},
		}}
	}
	return answer.Pack()
}
