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

// maxIncoming limits the size of an incoming stanza. Passing it ends the connection, so it is far above the size that
// servers let their users send.
const maxIncoming = 8 << 20

var (
	errClosed   = errors.New("the server closed the stream")
	errTooLarge = errors.New("a stanza is past the size limit")
)

// A conn is one stream to the server.
type conn struct {
	cfg     Config
	socket  net.Conn
	limited io.LimitedReader // limits the size of the stanza being read
	decoder *xml.Decoder
	closed  chan struct{}

	writing sync.Mutex

	mu       sync.Mutex
	receipts map[string]*receipt
}

// dial returns a stream that the server has accepted. The operator chose the server, so the address guard
// does not apply.
func dial(ctx context.Context, cfg Config) (*conn, error) {
	dialer := net.Dialer{Timeout: cfg.Timeout}
	socket, err := dialer.DialContext(ctx, "tcp", cfg.Server)
	if err != nil {
		return nil, err
	}
	stopWatching := context.AfterFunc(ctx, func() { socket.Close() })
	defer stopWatching()
	c := &conn{cfg: cfg, socket: socket, closed: make(chan struct{}), receipts: map[string]*receipt{}}
	c.limited.R = socket
	c.decoder = xml.NewDecoder(&c.limited)
	if err := c.handshake(); err != nil {
		socket.Close()
		return nil, err
	}
	return c, nil
}

// handshake follows XEP-0114 section 3.
func (c *conn) handshake() error {
	start := startTag("stream:stream", "xmlns", "jabber:component:accept", "xmlns:stream", stream.NS, "to", c.cfg.Domain)
	if err := c.write(start); err != nil {
		return err
	}
	header, err := c.next()
	if err != nil {
		return err
	}
	if header.Name != (xml.Name{Space: stream.NS, Local: "stream"}) {
		return errors.New("what answered is no XMPP server")
	}
	digest := sha1.Sum([]byte(attr(header, "id") + c.cfg.Secret))
	// An error in writing is ignored. A server that refuses the domain has sent its reason, which the next read returns.
	_ = c.write(fmt.Sprintf("<handshake>%x</handshake>", digest))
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
		c.limited.N = maxIncoming
		_ = c.socket.SetReadDeadline(time.Now().Add(2 * c.cfg.Timeout)) // If this fails, so does the read.
		token, err := c.decoder.Token()
		if isEOF(err) {
			return xml.StartElement{}, errClosed
		}
		if err != nil {
			return xml.StartElement{}, err
		}
		switch token := token.(type) {
		case xml.EndElement:
			return xml.StartElement{}, errClosed
		case xml.StartElement:
			if token.Name != (xml.Name{Space: stream.NS, Local: "error"}) {
				return token, nil
			}
			var reason errorElement
			if err := c.decoder.DecodeElement(&reason, &token); err != nil {
				return token, err
			}
			return token, stream.Error{Err: reason.condition(stream.NSError)}
		}
	}
}

// isEOF reports whether the decoder's input has ended. Inside an element, the decoder calls that a syntax error.
func isEOF(err error) bool {
	if syntax, ok := errors.AsType[*xml.SyntaxError](err); ok {
		return syntax.Msg == "unexpected EOF"
	}
	return errors.Is(err, io.EOF)
}

// serve passes each stanza to handle until the stream or ctx ends. handle must not wait for a later stanza.
func (c *conn) serve(ctx context.Context, handle func(*incoming)) error {
	var background sync.WaitGroup
	defer background.Wait()
	defer close(c.closed)
	defer c.socket.Close()
	background.Go(func() { c.keepAlive(ctx) })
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

// keepAlive pings the component itself through the server, so that a silent stream is known to be dead. It closes the
// stream when ctx ends.
func (c *conn) keepAlive(ctx context.Context) {
	ticker := time.NewTicker(c.cfg.Timeout)
	defer ticker.Stop()
	for {
		select {
		case <-c.closed:
			return
		case <-ticker.C:
			_ = c.write(c.ping("alive", c.cfg.Domain)) // If the ping fails, the read ends too.
		case <-ctx.Done():
			c.closeStream()
			return
		}
	}
}

// closeStream sends the stream's end tag, for which it waits a second at most, and closes the socket.
func (c *conn) closeStream() {
	timer := time.AfterFunc(time.Second, func() { c.socket.Close() })
	defer timer.Stop()
	_ = c.write("</stream:stream>")
	c.socket.Close()
}

func (c *conn) ping(id, to string) string {
	return element("iq", element("ping", "", "xmlns", nsPing), "type", "get", "id", id, "from", c.cfg.Domain, "to", to)
}

// write sends stanzas in order. It sends none if one is so large that the server would end the stream.
func (c *conn) write(stanzas ...string) error {
	for _, s := range stanzas {
		if len(s) > c.cfg.MaxStanza {
			return errTooLarge
		}
	}
	c.writing.Lock()
	defer c.writing.Unlock()
	_ = c.socket.SetWriteDeadline(time.Now().Add(c.cfg.Timeout)) // If this fails, so does the write.
	_, err := io.WriteString(c.socket, strings.Join(stanzas, ""))
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		// Half a stanza may have been sent, so the stream is useless. After any other error the socket stays open, so
		// that the read can end with the server's reason.
		c.socket.Close()
	}
	return err
}
