package outbound

import (
	"net/url"
	"strconv"

	"rsscloud/cloud"
)

// An endpoint is the server that a connection leads to. Requests to the same endpoint can share connections.
type endpoint struct {
	host   string // as in the Host header
	secure bool
}

func endpointOf(u *url.URL) (endpoint, error) {
	if u.Scheme != "http" && u.Scheme != "https" {
		return endpoint{}, cloud.Failf(cloud.CauseBlocked, "it leads to a URL that is not http or https")
	}
	host, err := cloud.CanonicalHost(u)
	if err != nil {
		return endpoint{}, cloud.Failf(cloud.CauseBlocked, "it leads to a URL that %v", err)
	}
	return endpoint{host: host, secure: u.Scheme == "https"}, nil
}

func (e endpoint) split() (name string, port uint16) {
	u := url.URL{Host: e.host}
	n, _ := strconv.ParseUint(u.Port(), 10, 16)
	switch {
	case n != 0:
		return u.Hostname(), uint16(n)
	case e.secure:
		return u.Hostname(), 443
	}
	return u.Hostname(), 80
}
