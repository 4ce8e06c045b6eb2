package xmpp

import (
	"context"
	"crypto/sha1"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"time"

	"mellium.im/xmpp/stream"
)

// maxIncoming is far above what servers let through, so that no user of theirs can end the connection.
const maxIncoming = 8 << 20

var (
	errClosed   = errors.New("the server closed the stream")
	errTooLarge = errors.New("a stanza is past the size limit")
)

// A conn is one stream to the server.
type conn struct {
	cfg     Config
	socket  net.Conn
	budget  io.LimitedReader // of the stanza being read
	decoder *xml.Decoder
	closed  chan struct{}

	writing sync.Mutex

	mu       sync.Mutex
	receipts map[string]*receipt
}

// dial returns a stream that the server has accepted. The server is the operator's own, so the address guard has no say.
func dial(ctx context.Context, cfg Config) (*conn, error) {
	socket, err := (&net.Dialer{Timeout: cfg.Timeout}).DialContext(ctx, "tcp", cfg.Server)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { socket.Close() })()
	c := &conn{cfg: cfg, socket: socket, closed: make(chan struct{}), receipts: map[string]*receipt{}}
	c.budget.R = socket
	c.decoder = xml.NewDecoder(&c.budget)
	if err := c.shakeHands(); err != nil {
		socket.Close()
		return nil, err
	}
	return c, nil
}

// shakeHands follows XEP-0114 section 3.
func (c *conn) shakeHands() error {
	if err := c.write(open("stream:stream", "xmlns", "jabber:component:accept", "xmlns:stream", stream.NS, "to", c.cfg.Domain)); err != nil {
		return err
	}
	header, err := c.next()
	if err != nil {
		return err
	}
	if header.Name != (xml.Name{Space: stream.NS, Local: "stream"}) {
		return errors.New("what answered is no XMPP server")
	}
	// A server that refuses the domain has sent its reason already, which says more than a failed write.
	_ = c.write(fmt.Sprintf("<handshake>%x</handshake>", sha1.Sum([]byte(attr(header, "id")+c.cfg.Secret))))
	answer, err := c.next()
	if err != nil {
		return err
	}
	if answer.Name.Local != "handshake" {
		return errors.New("the server did not answer the handshake; --xmpp must name its port for components")
	}
	return c.decoder.Skip()
}

// next returns the start of the stream's next element, or the stream's error.
func (c *conn) next() (xml.StartElement, error) {
	for {
		c.budget.N = maxIncoming
		_ = c.socket.SetReadDeadline(time.Now().Add(2 * c.cfg.Timeout)) // on a closed socket, the read fails too
		token, err := c.decoder.Token()
		if syntax, ok := errors.AsType[*xml.SyntaxError](err); ok && syntax.Msg == "unexpected EOF" || errors.Is(err, io.EOF) {
			err = errClosed
		}
		switch token := token.(type) {
		case nil:
			return xml.StartElement{}, err
		case xml.EndElement:
			return xml.StartElement{}, errClosed
		case xml.StartElement:
			if token.Name != (xml.Name{Space: stream.NS, Local: "error"}) {
				return token, nil
			}
			var reason failure
			if err := c.decoder.DecodeElement(&reason, &token); err != nil {
				return token, err
			}
			return token, stream.Error{Err: reason.condition(stream.NSError)}
		}
	}
}

// serve reads until the stream or ctx ends. handle gets each stanza, and must not wait for another.
func (c *conn) serve(ctx context.Context, handle func(*incoming)) error {
	var tending sync.WaitGroup
	defer tending.Wait()
	defer close(c.closed)
	defer c.socket.Close()
	tending.Go(func() { c.tend(ctx) })
	for {
		start, err := c.next()
		if err != nil {
			return err
		}
		s, err := decode(c.decoder, start)
		if err != nil {
			return err
		}
		c.noteAnswer(s)
		handle(s)
	}
}

// tend closes the stream when ctx ends. Until then it pings the component itself, through the server, so that a
// stream that stays silent is known to be dead.
func (c *conn) tend(ctx context.Context) {
	ticker := time.NewTicker(c.cfg.Timeout)
	defer ticker.Stop()
	for {
		select {
		case <-c.closed:
			return
		case <-ticker.C:
			_ = c.write(c.ping("alive", c.cfg.Domain)) // a failure ends the read
		case <-ctx.Done():
			defer time.AfterFunc(time.Second, func() { c.socket.Close() }).Stop()
			_ = c.write("</stream:stream>")
			c.socket.Close()
			return
		}
	}
}

func (c *conn) ping(id, to string) string {
	return element("iq", element("ping", "", "xmlns", nsPing), "type", "get", "id", id, "from", c.cfg.Domain, "to", to)
}

// write sends stanzas in order. It refuses one that the server would end the stream for.
func (c *conn) write(stanzas ...string) error {
	for _, s := range stanzas {
		if len(s) > c.cfg.MaxStanza {
			return errTooLarge
		}
	}
	c.writing.Lock()
	defer c.writing.Unlock()
	_ = c.socket.SetWriteDeadline(time.Now().Add(c.cfg.Timeout)) // on a closed socket, the write fails too
	_, err := io.WriteString(c.socket, strings.Join(stanzas, ""))
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		c.socket.Close() // half a stanza may have gone. After any other fault, the read ends with the server's reason
	}
	return err
}
