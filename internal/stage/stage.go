// Package stage sets up a small world on this machine for the demo, the comparison and the examples: a cloud with
// temporary data, a blog, and hosts for readers.
package stage

import (
	"context"
	"errors"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"rsscloud/internal/server"
	"rsscloud/transports/client"
	"rsscloud/transports/outbound"
)

// A Cloud is a real cloud on a loopback port, which allows feeds and readers on loopback.
type Cloud struct {
	*server.Server
	dir string
}

// StartCloud returns a Cloud with no data, which must be closed.
func StartCloud(ctx context.Context) (*Cloud, error) {
	dir, err := os.MkdirTemp("", "rsscloud-")
	if err != nil {
		return nil, err
	}
	srv, err := server.Start(ctx, server.Config{
		Listen: "127.0.0.1:0", Data: filepath.Join(dir, "rsscloud.db"),
		Unlimited: server.Loopback(), Outbound: outbound.Config{Allow: server.Loopback()},
	})
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return &Cloud{srv, dir}, nil
}

// Close stops the cloud and removes its data.
func (c *Cloud) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	return errors.Join(c.Server.Close(ctx), os.RemoveAll(c.dir))
}

// Service returns the cloud's endpoint for a protocol.
func (c *Cloud) Service(p client.Protocol) client.Service {
	switch p {
	case client.REST:
		return client.Service{URL: c.URL + "/pleaseNotify", Protocol: p}
	case client.XMLRPC:
		return client.Service{URL: c.URL + "/RPC2", Protocol: p}
	case client.SOAP:
		return client.Service{URL: c.URL + "/soap", Protocol: p}
	default:
		return client.Service{URL: c.URL + "/websub", Protocol: p}
	}
}

// A Host is a web server on a port of its own.
type Host struct {
	URL      string
	listener net.Listener
	server   http.Server
}

// Listen returns a Host that holds its port, so that a handler can be made that knows the URL. It must be closed.
// Its traffic is added to meter, unless that is nil.
func Listen(address string, meter *Meter) (*Host, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	if meter != nil {
		listener = meteredListener{listener, meter}
	}
	return &Host{URL: "http://" + listener.Addr().String(), listener: listener, server: http.Server{ReadHeaderTimeout: 10 * time.Second}}, nil
}

// Serve starts answering with handler.
func (h *Host) Serve(handler http.Handler) {
	h.server.Handler = handler
	go func() { _ = h.server.Serve(h.listener) }() // a host that fails is seen by those who call it
}

// Close lets the answers under way go out, and frees the port.
func (h *Host) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), 100*time.Millisecond)
	defer cancel()
	if h.server.Shutdown(ctx) != nil {
		h.server.Close()
	}
	h.listener.Close()
}
