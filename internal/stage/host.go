package stage

import (
	"context"
	"net"
	"net/http"
	"time"
)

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
	return &Host{
		URL:      "http://" + listener.Addr().String(),
		listener: listener,
		server:   http.Server{ReadHeaderTimeout: 10 * time.Second},
	}, nil
}

// Serve starts answering with handler.
func (h *Host) Serve(handler http.Handler) {
	h.server.Handler = handler
	go func() { _ = h.server.Serve(h.listener) }() // If the host fails, its callers get errors.
}

// Close waits briefly for the answers that are under way, and frees the port.
func (h *Host) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), 100*time.Millisecond)
	defer cancel()
	if err := h.server.Shutdown(ctx); err != nil {
		h.server.Close()
	}
	h.listener.Close()
}
