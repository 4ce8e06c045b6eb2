package main

import (
	"fmt"
	"net/url"
	"path"
	"strings"

	"rsscloud/cloud"
	"rsscloud/transports/client"
)

// A webURL is an argument's http or https URL, as it was spelled.
type webURL string

func (u *webURL) UnmarshalText(text []byte) error {
	if _, err := cloud.ParseURL(string(text)); err != nil {
		return fmt.Errorf("%q %w", text, err)
	}
	*u = webURL(strings.TrimSpace(string(text)))
	return nil
}

// asCloud tells a cloud's protocol by the end of its URL. Any other URL than an endpoint's is taken for the base.
func (u webURL) asCloud() client.Service {
	parsed, _ := url.Parse(string(u)) // it was checked as a flag
	s := client.Service{URL: string(u), Protocol: client.REST}
	switch strings.ToLower(path.Base(parsed.Path)) {
	case "rpc2":
		s.Protocol = client.XMLRPC
	case "soap":
		s.Protocol = client.SOAP
	case "ping", "pleasenotify":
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
