package main

import (
	"fmt"
	"net/url"
	"path"
	"strings"

	"rsscloud/cloud"
	"rsscloud/transports/client"
)

// A webURL is an http or https URL from the command line, kept as the user spelled it.
type webURL string

func (u *webURL) UnmarshalText(text []byte) error {
	if _, err := cloud.ParseURL(string(text)); err != nil {
		return fmt.Errorf("%q %w", text, err)
	}
	*u = webURL(strings.TrimSpace(string(text)))
	return nil
}

// asCloud infers a cloud's protocol from the last part of its URL. A URL that names no known endpoint is taken as the
// cloud's base URL.
func (u webURL) asCloud() client.Service {
	parsed, _ := url.Parse(string(u)) // UnmarshalText has checked it
	s := client.Service{URL: string(u), Protocol: client.REST}
	switch strings.ToLower(path.Base(parsed.Path)) {
	case "rpc2":
		s.Protocol = client.XMLRPC
	case "soap":
		s.Protocol = client.SOAP
	case "ping", "pleasenotify": // these are already REST endpoints
	default:
		if parsed.RawQuery == "" {
			s.URL = parsed.JoinPath("pleaseNotify").String()
		}
	}
	return s
}

func (u webURL) asHub() client.Service {
	return client.Service{URL: string(u), Protocol: client.WebSub}
}
