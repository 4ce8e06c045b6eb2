package xmpp_test

import (
	"crypto/sha1"
	"encoding/xml"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"rsscloud/cloud"
	ct "rsscloud/internal/cloudtest"
	"rsscloud/internal/server"
	"rsscloud/transports/xmpp"
)

const (
	domain = "feeds.example"
	secret = "s3cret <&> of the component"
	ann    = "ann@chat.example"
)

type item struct {
	ID    string `xml:"id,attr"`
	Entry struct {
		Title   string `xml:"title"`
		Content string `xml:"content"`
	} `xml:"http://www.w3.org/2005/Atom entry"`
}

// A stanza is one that the component sent.
type stanza struct {
	XMLName xml.Name
	Type    string `xml:"type,attr"`
	ID      string `xml:"id,attr"`
	To      string `xml:"to,attr"`
	Markup  string `xml:",innerxml"`
	Event   struct {
		Node  string `xml:"node,attr"`
		Items []item `xml:"item"`
	} `xml:"event>items"`
	Items         []item `xml:"pubsub>items>item"`
	Subscriptions []struct {
		Node string `xml:"node,attr"`
		JID  string `xml:"jid,attr"`
	} `xml:"pubsub>subscriptions>subscription"`
	Last string `xml:"pubsub>set>last"`
}

// A mock is an XMPP server's port for components. It answers pings, and records everything else that it receives.
type mock struct {
	t    *testing.T
	addr string

	mu          sync.Mutex
	conn        net.Conn // of the component that it has accepted
	dials       int      // handshakes received
	asked       int      // requests sent, to number their ids
	largest     int64    // the size of the largest stanza received
	refusal     string   // the stream error for each handshake
	bounce      string   // the stanza error for each message
	ignorePings bool     // whether it leaves pings unanswered
	stanzas     []stanza
	messages    []stanza
}

func newMock(t *testing.T) *mock {
	listener, err := net.Listen("tcp", netip.AddrPortFrom(ct.NewAddr(), 0).String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	m := &mock{t: t, addr: listener.Addr().String()}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go m.serve(conn)
		}
	}()
	return m
}

func (m *mock) locked(do func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	do()
}

func (m *mock) eventually(what string, holds func() bool) {
	m.t.Helper()
	ct.Eventually(m.t, what, func() (ok bool) {
		m.locked(func() { ok = holds() })
		return ok
	})
}

func (m *mock) serve(conn net.Conn) {
	defer conn.Close()
	d := xml.NewDecoder(conn)
	if _, err := d.Token(); err != nil {
		return
	}
	fmt.Fprint(conn, `<?xml version='1.0'?><stream:stream xmlns:stream='http://etherx.jabber.org/streams' xmlns='jabber:component:accept' id='42'>`)
	var handshake string
	if d.Decode(&handshake) != nil {
		return
	}
	if refusal := m.authenticate(conn, handshake); refusal != "" {
		fmt.Fprintf(conn, `<stream:error><%s xmlns='urn:ietf:params:xml:ns:xmpp-streams'/></stream:error></stream:stream>`, refusal)
		return
	}
	for {
		var s stanza
		start := d.InputOffset()
		if d.Decode(&s) != nil {
			return
		}
		m.receive(conn, s, d.InputOffset()-start)
	}
}

// authenticate accepts the connection, or returns the stream error with which to refuse it.
func (m *mock) authenticate(conn net.Conn, handshake string) (refusal string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.dials++
	if handshake != fmt.Sprintf("%x", sha1.Sum([]byte("42"+secret))) {
		return "not-authorized"
	}
	if m.refusal != "" {
		return m.refusal
	}
	m.conn = conn
	fmt.Fprint(conn, "<handshake/> ")
	return ""
}

// receive records or answers one stanza from the component.
func (m *mock) receive(conn net.Conn, s stanza, size int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.largest = max(m.largest, size)
	switch {
	case s.XMLName.Local == "message" && m.bounce != "":
		fmt.Fprint(conn, bounce(s.To, s.ID, m.bounce))
	case s.XMLName.Local == "message":
		m.messages = append(m.messages, s)
	case s.Type != "get":
		m.stanzas = append(m.stanzas, s)
	case !m.ignorePings:
		fmt.Fprintf(conn, `<iq type='result' id='%s' from='%s' to='%s'/>`, s.ID, s.To, domain)
	}
}

func bounce(from, id, condition string) string {
	return fmt.Sprintf(`<message type='error' id='%s' from='%s' to='%s'><error type='cancel'><%s xmlns='urn:ietf:params:xml:ns:xmpp-stanzas'/>
		<text xmlns='urn:ietf:params:xml:ns:xmpp-stanzas'>%[2]s says no</text></error></message>`, id, from, domain, condition)
}

func (m *mock) send(markup string) { m.locked(func() { _, _ = io.WriteString(m.conn, markup) }) }

// hangUp ends the connection, and refuses later ones with the stream error refusal, unless that is empty.
func (m *mock) hangUp(refusal string) {
	m.locked(func() {
		m.refusal = refusal
		m.conn.Close()
	})
}

// iq sends a request with these attributes, and returns its answer.
func (m *mock) iq(attrs, payload string) (answer stanza) {
	m.t.Helper()
	var id string
	m.locked(func() {
		m.asked++
		id = fmt.Sprint("q", m.asked)
	})
	m.send(fmt.Sprintf(`<iq id='%s' to='%s' %s>%s</iq>`, id, domain, attrs, payload))
	m.eventually("an answer", func() bool {
		i := slices.IndexFunc(m.stanzas, func(s stanza) bool { return s.ID == id })
		if i >= 0 {
			answer = m.stanzas[i]
		}
		return i >= 0
	})
	return answer
}

func (m *mock) pubsub(kind, from, action string) stanza {
	m.t.Helper()
	return m.iq(fmt.Sprintf(`type='%s' from='%s'`, kind, from), `<pubsub xmlns='http://jabber.org/protocol/pubsub'>`+action+`</pubsub>`)
}

func action(name, node, jid string) string {
	return fmt.Sprintf(`<%s node='%s' jid='%s'/>`, name, strings.ReplaceAll(node, "&", "&amp;"), jid)
}

func (m *mock) subscribe(jid, node string) {
	m.t.Helper()
	ct.Contains(m.t, m.pubsub("set", jid, action("subscribe", node, jid)).Markup, `subscription="subscribed"`)
}

func (m *mock) subscriptions(jid string) int {
	return len(m.pubsub("get", jid, "<subscriptions/>").Subscriptions)
}

func (m *mock) received() (messages []stanza) {
	m.locked(func() { messages = slices.Clone(m.messages) })
	return messages
}

func (m *mock) titles() (titles []string) {
	for _, s := range m.received() {
		titles = append(titles, s.Event.Items[0].Entry.Title)
	}
	return titles
}

func (m *mock) option(cfg *server.Config) {
	cfg.XMPP = xmpp.Config{Server: m.addr, Domain: domain, Secret: secret, Timeout: ct.Patience}
}

func start(t *testing.T, options ...func(*server.Config)) (*ct.Cloud, *mock, *ct.Feed) {
	m := newMock(t)
	c := ct.Start(t, append([]func(*server.Config){m.option}, options...)...).Freeze()
	awaitOnline(t, c, true)
	return c, m, ct.NewFeed(t)
}

func awaitOnline(t *testing.T, c *ct.Cloud, online bool) {
	t.Helper()
	ct.Eventually(t, "the connection's state", func() bool { return c.Server.Cloud.Senders.CanSend(cloud.XMPP) == online })
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
