package server

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"sync"
)

type listeners []net.Listener

// listen opens all of the Config's addresses, or none. They share one budget of connections.
func listen(ctx context.Context, cfg Config, connections int) (plain, secure listeners, err error) {
	places := make(chan struct{}, connections)
	if plain, err = listenOn(ctx, append([]string{cfg.Listen}, cfg.AlsoListen...), places); err != nil {
		return nil, nil, fmt.Errorf("--listen: %w", err)
	}
	if secure, err = listenOn(ctx, cfg.TLS.Listen, places); err != nil {
		plain.close()
		return nil, nil, fmt.Errorf("--listen-tls: %w", err)
	}
	return plain, secure, nil
}

func listenOn(ctx context.Context, addresses []string, places chan struct{}) (all listeners, err error) {
	for _, address := range addresses {
		// net/http's own timeouts find dead peers, so keep-alive probes would only cost system calls.
		l, err := (&net.ListenConfig{KeepAlive: -1}).Listen(ctx, "tcp", address)
		if err != nil {
			all.close()
			return nil, err
		}
		closed := make(chan struct{})
		all = append(all, &limitedListener{l, places, closed, sync.OnceFunc(func() { close(closed) })})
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

// A limitedListener accepts a connection only when it has a place for it. Unlike netutil's, it shares its places.
type limitedListener struct {
	net.Listener
	places chan struct{}
	closed <-chan struct{}
	stop   func()
}

func (l *limitedListener) Accept() (net.Conn, error) {
	select {
	case l.places <- struct{}{}:
	case <-l.closed:
		return nil, net.ErrClosed
	}
	conn, err := l.Listener.Accept()
	if err != nil {
		<-l.places
		return nil, err
	}
	return &limitedConn{Conn: conn, places: l.places}, nil
}

func (l *limitedListener) Close() error {
	l.stop()
	return l.Listener.Close()
}

type limitedConn struct {
	net.Conn
	places chan struct{}
	leave  sync.Once
}

func (c *limitedConn) Close() error {
	defer c.leave.Do(func() { <-c.places })
	return c.Conn.Close()
}
