package cloud

import "time"

// Protocol is how a subscriber is notified. The numbers are stored.
type Protocol uint8

// The protocols. REST, XMLRPC and SOAP are thin: they send only the feed's URL. The others are fat: they send content.
const (
	REST           Protocol = 1
	XMLRPC         Protocol = 2
	SOAP           Protocol = 3
	WebSub         Protocol = 4 // and PuSH 0.4, which send the publisher's bytes
	PuSH           Protocol = 5 // 0.3, which sends only the new and changed entries
	SuperfeedrAtom Protocol = 6 // the new and changed entries, normalised, in Superfeedr's schema
	SuperfeedrJSON Protocol = 7
	XMPP           Protocol = 8 // the same entries, one by one
)

// Protocols lists them all.
var Protocols = [...]Protocol{REST, XMLRPC, SOAP, WebSub, PuSH, SuperfeedrAtom, SuperfeedrJSON, XMPP}

func (p Protocol) String() string {
	return [...]string{"", "http-post", "xml-rpc", "soap", "websub", "push-0.3", "superfeedr-atom", "superfeedr-json", "xmpp"}[p]
}

// Fat reports whether the protocol's notifications carry content.
func (p Protocol) Fat() bool { return p >= WebSub && p <= XMPP }

// AtHub reports whether the protocol's subscriptions are made at the hub.
func (p Protocol) AtHub() bool { return p >= WebSub && p <= SuperfeedrJSON }

// Normalised reports whether the protocol's notifications carry entries in one shape, whatever the feed's format.
func (p Protocol) Normalised() bool { return p >= SuperfeedrAtom && p <= XMPP }

// TakesEntries reports whether the protocol's subscribers are sent a feed's new and edited entries, and not every change.
func (p Protocol) TakesEntries() bool { return p == PuSH || p.Normalised() }

// TakesPages reports whether the protocol's subscribers are told of changes to a document that is not a feed.
func (p Protocol) TakesPages() bool { return p != SuperfeedrAtom && p != SuperfeedrJSON }

// ContentNeededUntil says until when a subscription needs its feed's bodies and entries to be stored. A time is zero if
// the protocol does not use that kind of content.
func (p Protocol) ContentNeededUntil(expires time.Time) (body, entries time.Time) {
	// The time is rounded up, so that most subscriptions find the feed's own times late enough and need not write them.
	until := expires.Add(2 * RenewalGrace).Truncate(RenewalGrace)
	if p.Fat() {
		body = until
	}
	if p.TakesEntries() {
		entries = until
	}
	return body, entries
}
