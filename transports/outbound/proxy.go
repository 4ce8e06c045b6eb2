package outbound

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"

	"golang.org/x/net/proxy"

	"rsscloud/cloud"
)

// A Proxy is the operator's way out to the internet. Every connection is a tunnel to an address that the guard has
// allowed, for plain HTTP too: a proxy that was given a name would look it up again, and could get another answer.
type Proxy struct {
	endpoint
	socks bool
	login *url.Userinfo
}

var proxyPorts = map[string]string{"http": "80", "https": "443", "socks5": "1080"}

// UnmarshalText reads a proxy's URL. Its error does not repeat the URL, which may hold a password.
func (p *Proxy) UnmarshalText(text []byte) error {
	u, err := url.Parse(string(text))
	if err != nil || proxyPorts[u.Scheme] == "" || u.Hostname() == "" {
		return errors.New("it takes an http://, https:// or socks5:// URL, such as http://proxy.example:3128")
	}
	host := net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), proxyPorts[u.Scheme]))
	*p = Proxy{endpoint: endpoint{host: host, secure: u.Scheme == "https"}, socks: u.Scheme == "socks5", login: u.User}
	return nil
}

// A tunneller connects to addresses through a Proxy.
type tunneller struct {
	Proxy
	direct dialer // reaches the proxy itself
}

func newTunneller(p Proxy, direct dialer) *tunneller {
	// The operator chose the proxy, so it may be at any address.
	direct.guard = guard{allow: []netip.Prefix{netip.MustParsePrefix("0.0.0.0/0"), netip.MustParsePrefix("::/0")}}
	return &tunneller{p, direct}
}

func (p *tunneller) tunnel(ctx context.Context, to netip.AddrPort) (link, error) {
	l, err := p.direct.dial(ctx, p.endpoint, handshakeOptions{protocols: onlyHTTP1})
	if err != nil {
		return link{}, proxyFailure("could not be reached: " + err.Error())
	}
	l.addr = to.Addr()
	ctx, cancel := context.WithTimeout(ctx, p.direct.timeout)
	defer cancel()
	stopWatching := context.AfterFunc(ctx, l.close)
	if p.socks {
		err = p.requestSOCKS(l.Conn, to)
	} else {
		err = p.requestConnect(l.Conn, to)
	}
	if !stopWatching() {
		return link{}, ctx.Err()
	}
	if err != nil {
		l.close()
		return link{}, err
	}
	return l, nil
}

// requestConnect asks an HTTP proxy for a tunnel (RFC 9110 section 9.3.6).
func (p *Proxy) requestConnect(conn net.Conn, to netip.AddrPort) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: to.String()}, Host: to.String(), Header: http.Header{}}
	if p.login != nil {
		request.Header.Set("Proxy-Authorization", basicAuth(p.login))
	}
	if err := request.Write(conn); err != nil {
		return proxyFailure("closed the connection")
	}
	// The buffer can hold nothing past the answer, because an HTTP or TLS server waits for its client to speak.
	res, err := http.ReadResponse(bufio.NewReaderSize(io.LimitReader(conn, maxHead), 512), request) //nolint:bodyclose // the body is the tunnel
	switch {
	case err != nil:
		return proxyFailure("did not answer in HTTP")
	case res.StatusCode/100 == 2:
		return nil
	case res.StatusCode == http.StatusProxyAuthRequired:
		return proxyFailure("wants a login, or another one")
	}
	return cloud.Failf(cloud.CauseUnreachable, "the cloud's proxy answered %s when asked for a tunnel to its port %d",
		statusText(res.StatusCode), to.Port())
}

func (p *Proxy) requestSOCKS(conn net.Conn, to netip.AddrPort) error {
	var auth *proxy.Auth
	if p.login != nil {
		password, _ := p.login.Password()
		auth = &proxy.Auth{User: p.login.Username(), Password: password}
	}
	socks, err := proxy.SOCKS5("tcp", p.host, auth, connected{conn})
	if err == nil {
		_, err = socks.Dial("tcp", to.String())
	}
	if err != nil {
		return cloud.Failf(cloud.CauseUnreachable, "the cloud's proxy did not open a tunnel to its port %d", to.Port())
	}
	return nil
}

// connected is a proxy.Dialer whose connection is already open.
type connected struct{ conn net.Conn }

func (c connected) Dial(_, _ string) (net.Conn, error) { return c.conn, nil }

// proxyFailure is a fault on the cloud's side, which says nothing about the server that was to be reached.
func proxyFailure(what string) *cloud.Failure {
	return cloud.Failf(cloud.CauseInternal, "the cloud's proxy %s", what)
}
