package server

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"sync"
)

// listeners are a group of open listeners.
type listeners []net.Listener

// listen opens all of the Config's addresses, or none. Together they accept at most maxConnections at once.
func listen(ctx context.Context, cfg Config, maxConnections int) (plain, secure listeners, err error) {
	slots := make(chan struct{}, maxConnections)
	plain, err = listenOn(ctx, append([]string{cfg.Listen}, cfg.AlsoListen...), slots)
	if err != nil {
		return nil, nil, fmt.Errorf("--listen: %w", err)
	}
	secure, err = listenOn(ctx, cfg.TLS.Listen, slots)
	if err != nil {
		plain.close()
		return nil, nil, fmt.Errorf("--listen-tls: %w", err)
	}
	return plain, secure, nil
}

func listenOn(ctx context.Context, addresses []string, slots chan struct{}) (all listeners, err error) {
	for _, address := range addresses {
		// net/http's own timeouts find dead peers, so keep-alive probes would only cost system calls.
		l, err := (&net.ListenConfig{KeepAlive: -1}).Listen(ctx, "tcp", address)
		if err != nil {
			all.close()
			return nil, err
		}
		all = append(all, newLimitedListener(l, slots))
	}
	return all, nil
}

func (all listeners) addrs() (addrs []net.Addr) {
	for _, l := range all {
		addrs = append(addrs, l.Addr())
	}
	return addrs
}

func (all listeners) withTLS(config *tls.Config) (secure listeners) {
	for _, l := range all {
		secure = append(secure, tls.NewListener(l, config))
	}
	return secure
}

func (all listeners) close() {
	for _, l := range all {
		l.Close()
	}
}

// A limitedListener accepts a connection only when a slot is free. Unlike netutil.LimitListener, it can share its
// slots with other listeners.
type limitedListener struct {
	net.Listener
	slots  chan struct{} // holds one value for each slot that is taken
	closed <-chan struct{}
	stop   func() // ends Accept's wait for a slot
}

func newLimitedListener(l net.Listener, slots chan struct{}) *limitedListener {
	closed := make(chan struct{})
	stop := sync.OnceFunc(func() { close(closed) })
	return &limitedListener{Listener: l, slots: slots, closed: closed, stop: stop}
}

func (l *limitedListener) Accept() (net.Conn, error) {
	select {
	case l.slots <- struct{}{}:
	case <-l.closed:
		return nil, net.ErrClosed
	}
	conn, err := l.Listener.Accept()
	if err != nil {
		<-l.slots
		return nil, err
	}
	return &limitedConn{Conn: conn, slots: l.slots}, nil
}

func (l *limitedListener) Close() error {
	l.stop()
	return l.Listener.Close()
}

// A limitedConn frees its slot the first time that it is closed.
type limitedConn struct {
	net.Conn
	slots    chan struct{}
	freeSlot sync.Once
}

func (c *limitedConn) Close() error {
	defer c.freeSlot.Do(func() { <-c.slots })
	return c.Conn.Close()
}
