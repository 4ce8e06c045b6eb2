//go:build trials && linux

package trials

import (
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync/atomic"
	"testing"
)

// httpsHosts are named hosts that share a few TLS listeners, which choose the certificate by SNI.
type httpsHosts struct {
	certificates
	listeners           [namedAddresses]net.Listener
	handshakes, resumed atomic.Int64
}

// listenHTTPS opens the hosts' listeners. The caller accepts their connections.
func listenHTTPS(tb testing.TB, certs certificates, tickets bool) *httpsHosts {
	h := &httpsHosts{certificates: certs}
	config := &tls.Config{
		GetCertificate:         h.certificateFor,
		VerifyConnection:       h.countHandshake,
		NextProtos:             []string{"http/1.1"},
		SessionTicketsDisabled: !tickets, // otherwise they are valid for a week
	}
	for i := range h.listeners {
		listen := net.ListenConfig{KeepAlive: -1}
		listener, err := listen.Listen(tb.Context(), "tcp", netip.AddrPortFrom(hostAddress(i), 0).String())
		must(tb, err)
		tb.Cleanup(func() { listener.Close() })
		h.listeners[i] = tls.NewListener(listener, config)
	}
	return h
}

func (h *httpsHosts) certificateFor(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	number, ok := hostNumber(hello.ServerName)
	if !ok || number < h.first || number >= h.first+len(h.chains) {
		return nil, fmt.Errorf("no certificate for %q", hello.ServerName)
	}
	return &h.chains[number-h.first], nil
}

func (h *httpsHosts) countHandshake(state tls.ConnectionState) error {
	h.handshakes.Add(1)
	if state.DidResume {
		h.resumed.Add(1)
	}
	return nil
}

// all returns the hosts. They are always up: they cannot change state, and do not count their requests.
func (h *httpsHosts) all() []*host {
	hosts := make([]*host, len(h.chains))
	for i := range hosts {
		number := h.first + i
		addr := h.listeners[number%namedAddresses].Addr().(*net.TCPAddr)
		hosts[i] = &host{addr: addr.AddrPort(), httpsName: hostName(number)}
	}
	return hosts
}

// newColdHosts serves the world's feeds and callbacks over HTTPS. Every request needs a full handshake, because the
// hosts close each connection after one request and give no session tickets.
func (w *world) newColdHosts(certs certificates) *httpsHosts {
	h := listenHTTPS(w.tb, certs, false)
	server := &http.Server{Handler: w.mux, ErrorLog: log.New(io.Discard, "", 0)}
	server.SetKeepAlivesEnabled(false)
	w.tb.Cleanup(func() { server.Close() })
	for _, listener := range h.listeners {
		go func() { _ = server.Serve(listener) }()
	}
	return h
}

// onOwnCoreWithHTTPS is onOwnCore, for a cloud that trusts the authority and looks up names at the nameserver.
func onOwnCoreWithHTTPS(b *testing.B, ca authority, ns *nameserver, flags ...string) setup {
	s := onOwnCore(b, flags...)
	s.under = slices.Concat(ns.under(), []string{"env", "SSL_CERT_FILE=" + ca.rootFile()}, s.under)
	return s
}
