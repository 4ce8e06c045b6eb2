//go:build trials && linux

package trials

import (
	"errors"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

// A state is how a host treats those who call it.
type state int32

const (
	up        state = iota
	failing         // it answers 500
	hanging         // it takes the request and says nothing, until it is up again
	refusing        // nothing listens
	blackhole       // its packets vanish, as a closed laptop's do
)

// darkStates are the ways in which a host can be gone.
var darkStates = [...]state{blackhole, hanging, refusing}

// A host is a machine with a loopback address of its own. It serves the world's feeds and callbacks.
type host struct {
	world     *world
	addr      netip.AddrPort
	roundTrip time.Duration // added to each request
	httpsName string        // set if it is one of some httpsHosts

	state                           atomic.Int32
	requests, connections, mostOpen atomic.Int64
	hung                            atomic.Int64 // requests, in all

	mu            sync.Mutex
	socket        state         // up, refusing or blackhole
	stopListening func()        // closes what listens
	woken         chan struct{} // closed at the next change of state
}

// holdPort binds a port without listening, so that it stays ours, and refuses connections, while its server is down.
func holdPort(tb testing.TB, ip netip.Addr) netip.AddrPort {
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	must(tb, err)
	tb.Cleanup(func() { _ = syscall.Close(fd) })
	must(tb, syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1))
	must(tb, syscall.Bind(fd, &syscall.SockaddrInet4{Addr: ip.As4()}))
	bound, err := syscall.Getsockname(fd)
	must(tb, err)
	return netip.AddrPortFrom(ip, uint16(bound.(*syscall.SockaddrInet4).Port))
}

func (w *world) newHosts(n int) []*host {
	hosts := make([]*host, n)
	for i := range hosts {
		hosts[i] = w.newHost()
	}
	return hosts
}

func (w *world) newHost() *host {
	w.lastIP = w.lastIP.Next()
	h := &host{world: w, addr: holdPort(w.tb, w.lastIP), socket: refusing, stopListening: func() {}, woken: make(chan struct{})}
	h.become(up)
	w.tb.Cleanup(func() { h.become(refusing) })
	return h
}

func (h *host) url(path string) string {
	if h.httpsName != "" {
		return "https://" + net.JoinHostPort(h.httpsName, strconv.Itoa(int(h.addr.Port()))) + path
	}
	return "http://" + h.addr.String() + path
}

func (h *host) become(s state) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.state.Store(int32(s))
	close(h.woken)
	h.woken = make(chan struct{})
	if s == failing || s == hanging {
		s = up
	}
	if s == h.socket {
		return
	}
	h.stopListening()
	h.socket = s
	h.stopListening = func() {}
	if s == refusing {
		return
	}
	if err := h.listen(s); err != nil {
		h.world.tb.Errorf("host %s: %v", h.addr, err)
	}
}

func (h *host) listen(s state) error {
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(h.addr))
	// A child that is being started holds the last listener until it execs.
	for tries := 0; errors.Is(err, syscall.EADDRINUSE) && tries < 1000; tries++ {
		time.Sleep(time.Millisecond)
		listener, err = net.ListenTCP("tcp", net.TCPAddrFromAddrPort(h.addr))
	}
	if err != nil {
		return err
	}
	if s == up {
		server := &http.Server{Handler: h, ConnState: h.count}
		go func() { _ = server.Serve(listener) }()
		h.stopListening = func() {
			server.Close()
			listener.Close()
		}
		return nil
	}
	// Linux drops the SYNs for a listener whose queue is full, and one connection fills a queue of length 0.
	h.stopListening = func() { listener.Close() }
	raw, err := listener.SyscallConn()
	if err != nil {
		return err
	}
	if failure := raw.Control(func(fd uintptr) { err = syscall.Listen(int(fd), 0) }); failure != nil || err != nil {
		return errors.Join(failure, err)
	}
	if plug, err := net.DialTimeout("tcp", h.addr.String(), time.Second); err == nil { // or else the cloud filled it
		plug.Close()
	}
	return nil
}

func (h *host) count(_ net.Conn, s http.ConnState) {
	switch s {
	case http.StateNew:
		storeMax(&h.mostOpen, h.connections.Add(1))
	case http.StateClosed, http.StateHijacked:
		h.connections.Add(-1)
	}
}

func (h *host) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h.requests.Add(1)
	time.Sleep(h.roundTrip)
	if state(h.state.Load()) == hanging {
		h.hung.Add(1)
	}
	for state(h.state.Load()) == hanging {
		h.mu.Lock()
		woken := h.woken
		still := state(h.state.Load()) == hanging
		h.mu.Unlock()
		if !still {
			break
		}
		// net/http notices that the caller has gone only once the body is read.
		keepBody(r)
		select {
		case <-woken:
		case <-r.Context().Done():
			return
		}
	}
	if state(h.state.Load()) != up {
		http.Error(w, "out of order", http.StatusInternalServerError)
		return
	}
	h.world.mux.ServeHTTP(w, r)
}
