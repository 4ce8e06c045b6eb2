package delivery

import "rsscloud/cloud"

// Senders has a Sender for each protocol that is set up. Subscriptions may be stored in a protocol that no longer is.
type Senders map[cloud.Protocol]cloud.Sender

// Has reports whether a protocol is set up.
func (s Senders) Has(p cloud.Protocol) bool { return s[p] != nil }

// CanSend reports whether this node can send in a protocol just now.
func (s Senders) CanSend(p cloud.Protocol) bool {
	if connected, ok := s[p].(cloud.ConnectedSender); ok {
		return connected.Online()
	}
	return s.Has(p)
}

// Offline returns the protocols whose notifications this node must leave owed.
func (s Senders) Offline() (offline []cloud.Protocol) {
	for _, p := range cloud.Protocols {
		if !s.CanSend(p) {
			offline = append(offline, p)
		}
	}
	return offline
}

func (s Senders) standsBy(p cloud.Protocol) bool {
	connected, ok := s[p].(cloud.ConnectedSender)
	return ok && connected.StandsBy()
}
