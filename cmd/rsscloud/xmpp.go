package main

import "rsscloud/transports/xmpp"

type xmppFlags struct {
	XMPP          string `name:"xmpp" placeholder:"ADDR" help:"An XMPP server's port for components, through which to serve feeds by PubSub."`
	XMPPDomain    string `name:"xmpp-domain" placeholder:"DOMAIN" help:"The component's domain."`
	XMPPSecret    string `name:"xmpp-secret" placeholder:"SECRET" help:"The component's secret. Other users can see a flag, so set it in the environment."`
	XMPPMaxStanza size   `name:"xmpp-max-stanza" default:"64KiB" help:"Largest stanza to send."`
}

func (f xmppFlags) xmpp() xmpp.Config {
	return xmpp.Config{Server: f.XMPP, Domain: f.XMPPDomain, Secret: f.XMPPSecret, MaxStanza: int(f.XMPPMaxStanza)}
}
