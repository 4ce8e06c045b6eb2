package xmpp

import (
	"encoding/xml"
	"net/url"
	"strings"

	"mellium.im/xmpp/jid"
	"mellium.im/xmpp/stanza"

	"rsscloud/cloud"
	"rsscloud/transports/internal/xmltree"
)

const (
	nsPubSub = "http://jabber.org/protocol/pubsub"
	nsInfo   = "http://jabber.org/protocol/disco#info"
	nsItems  = "http://jabber.org/protocol/disco#items"
	nsPages  = "http://jabber.org/protocol/rsm"
	nsPing   = "urn:xmpp:ping"
)

// An incoming is a stanza from the server.
type incoming struct {
	name, kind, id string
	from, to       jid.JID // empty if invalid
	size           int

	Error    failure   `xml:"error"`
	Payloads []payload `xml:",any"`
}

type payload struct {
	XMLName xml.Name
	Node    string   `xml:"node,attr"`
	Page    page     `xml:"http://jabber.org/protocol/rsm set"`
	Actions []action `xml:",any"`
}

// An action is a child of <pubsub>.
type action struct {
	XMLName  xml.Name
	Node     string `xml:"node,attr"`
	JID      string `xml:"jid,attr"`
	SubID    string `xml:"subid,attr"`
	MaxItems string `xml:"max_items,attr"`
	Items    []struct {
		ID string `xml:"id,attr"`
	} `xml:"item"`
}

// A failure is the error of a stream or a stanza. Its text is not read: it is a stranger's, and may name the account.
type failure struct {
	Children []struct{ XMLName xml.Name } `xml:",any"`
}

func (f failure) condition(namespace string) string {
	for _, child := range f.Children {
		if child.XMLName.Space == namespace && child.XMLName.Local != "text" {
			return child.XMLName.Local
		}
	}
	return string(stanza.UndefinedCondition)
}

func decode(d *xml.Decoder, start xml.StartElement) (*incoming, error) {
	s := &incoming{name: start.Name.Local, kind: attr(start, "type"), id: attr(start, "id")}
	from, to, before := attr(start, "from"), attr(start, "to"), d.InputOffset()
	if address, err := jid.Parse(from); err == nil {
		s.from = address
	}
	if address, err := jid.Parse(to); err == nil {
		s.to = address
	}
	err := d.DecodeElement(s, &start)
	s.size = len(s.id) + len(from) + len(to) + int(d.InputOffset()-before)
	return s, err
}

// attr returns an attribute that has no namespace. A struct's tag would also match x:from, which the sender is free to
// choose, whereas from is the server's word.
func attr(start xml.StartElement, name string) string {
	for _, a := range start.Attr {
		if a.Name == (xml.Name{Local: name}) {
			return a.Value
		}
	}
	return ""
}

// open returns a start tag, with the names and values of those attributes that have a value.
func open(name string, attrs ...string) string {
	var tag strings.Builder
	tag.WriteString("<" + name)
	for i := 0; i < len(attrs); i += 2 {
		if attrs[i+1] != "" {
			tag.WriteString(" " + attrs[i] + `="` + xmltree.Escape(attrs[i+1]) + `"`)
		}
	}
	return tag.String() + ">"
}

// element encloses markup. Text must be escaped first.
func element(name, markup string, attrs ...string) string {
	if markup == "" {
		return strings.TrimSuffix(open(name, attrs...), ">") + "/>"
	}
	return open(name, attrs...) + markup + "</" + name + ">"
}

// accountOf spells an address for the core, with its domain in ASCII as the operator's blocks have it.
func accountOf(address jid.JID) (account cloud.Account, ok bool) {
	u := url.URL{Scheme: "xmpp", Host: address.Domainpart()}
	host, err := cloud.CanonicalHost(&u)
	if err != nil || u.Port() != "" {
		return account, false
	}
	if u.Host = host; address.Localpart() != "" {
		u.User = url.User(address.Localpart())
	}
	account.Name, u.Path = u.String(), address.Resourcepart()
	if u.Path != "" {
		u.Path = "/" + u.Path
	}
	account.Callback = u.String()
	// A malformed domain, such as one with two final dots, could come back as another's.
	back, err := addressOf(account.Callback)
	return account, err == nil && back.Equal(address)
}

// addressOf undoes accountOf.
func addressOf(callback string) (jid.JID, error) {
	u, err := url.Parse(callback)
	if err != nil {
		return jid.JID{}, err
	}
	return jid.New(u.User.Username(), u.Host, strings.TrimPrefix(u.Path, "/"))
}
