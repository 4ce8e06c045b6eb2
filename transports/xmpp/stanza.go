package xmpp

import (
	"encoding/xml"
	"strings"

	"mellium.im/xmpp/jid"
	"mellium.im/xmpp/stanza"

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

	Error    errorElement `xml:"error"`
	Payloads []payload    `xml:",any"`
}

// errorCondition returns the condition of a stanza whose type is error.
func (s *incoming) errorCondition() stanza.Condition {
	return stanza.Condition(s.Error.condition(stanza.NSError))
}

// A payload is a child of a stanza.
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

// An errorElement is the error of a stream or a stanza. Its text is not read, because a stranger wrote it and it may
// name the account.
type errorElement struct {
	Children []struct{ XMLName xml.Name } `xml:",any"`
}

func (e errorElement) condition(namespace string) string {
	for _, child := range e.Children {
		if child.XMLName.Space == namespace && child.XMLName.Local != "text" {
			return child.XMLName.Local
		}
	}
	return string(stanza.UndefinedCondition)
}

func decode(d *xml.Decoder, start xml.StartElement) (*incoming, error) {
	s := &incoming{name: start.Name.Local, kind: attr(start, "type"), id: attr(start, "id")}
	from, to := attr(start, "from"), attr(start, "to")
	if address, err := jid.Parse(from); err == nil {
		s.from = address
	}
	if address, err := jid.Parse(to); err == nil {
		s.to = address
	}
	before := d.InputOffset()
	err := d.DecodeElement(s, &start)
	s.size = len(s.id) + len(from) + len(to) + int(d.InputOffset()-before)
	return s, err
}

// attr returns an attribute that has no namespace. A struct's tag would also match x:from, which the sender is free to
// choose, whereas the server vouches for the plain from.
func attr(start xml.StartElement, name string) string {
	for _, a := range start.Attr {
		if a.Name == (xml.Name{Local: name}) {
			return a.Value
		}
	}
	return ""
}

// startTag returns a start tag. attrs are pairs of a name and a value, and a pair with an empty value is left out.
func startTag(name string, attrs ...string) string {
	var tag strings.Builder
	tag.WriteString("<" + name)
	for i := 0; i < len(attrs); i += 2 {
		key, value := attrs[i], attrs[i+1]
		if value != "" {
			tag.WriteString(" " + key + `="` + xmltree.Escape(value) + `"`)
		}
	}
	return tag.String() + ">"
}

// element returns an element that encloses markup. Any text in markup must be escaped already.
func element(name, markup string, attrs ...string) string {
	if markup == "" {
		return strings.TrimSuffix(startTag(name, attrs...), ">") + "/>"
	}
	return startTag(name, attrs...) + markup + "</" + name + ">"
}
