package server

import (
	"errors"
	"log/slog"

	"rsscloud/transports/xmpp"
)

// newXMPPComponent returns nil if XMPP is off.
func newXMPPComponent(cfg xmpp.Config, log *slog.Logger) (*xmpp.Component, error) {
	switch {
	case cfg.Server != "":
		return xmpp.New(cfg, log)
	case cfg.Domain != "":
		return nil, errors.New("--xmpp-domain needs --xmpp, the address at which the XMPP server takes components, such as 127.0.0.1:5347")
	}
	return nil, nil
}
