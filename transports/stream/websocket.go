package stream

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/gobwas/ws"
	"github.com/gobwas/ws/wsutil"
	"golang.org/x/time/rate"

	"rsscloud/cloud"
	"rsscloud/cloud/eventlog"
	"rsscloud/transports/internal/inbound"
)

const (
	maxMessage     = 256 << 10
	messageTimeout = 10 * time.Second
	// Messages do not pass the router, so each socket has a rate of its own.
	messagesPerSecond, messageBurst = 10, 2 * cloud.MaxURLs
)

// WebSocket serves the events as messages, and takes messages that add and drop feeds.
func (h *Handler) WebSocket(w http.ResponseWriter, call inbound.Call) error {
	q, _, err := readCursorQuery(call)
	if err != nil {
		return err
	}
	return h.upgrade(w, call.Request, q, func(s *stream) { s.pump(&socket{stream: s}, h.keepAlive) })
}

// upgrade answers a call with a WebSocket.
func (h *Handler) upgrade(w http.ResponseWriter, r *http.Request, q eventlog.Query, run func(*stream)) error {
	if !strings.EqualFold(r.Header.Get("Upgrade"), "websocket") {
		return cloud.Errorf(cloud.Invalid, "this route takes a WebSocket handshake; a proxy must pass on the Upgrade and Connection headers")
	}
	s, err := h.follow(r, q)
	if err != nil {
		return err
	}
	// Any origin is welcome: no cookie or password gives a page more than it could ask for itself.
	conn, _, _, err := ws.HTTPUpgrader{Timeout: messageTimeout}.Upgrade(r, w)
	if conn != nil {
		s.link.adopt(conn)
	}
	if err != nil {
		s.close()
		return nil // the upgrader has answered
	}
	s.run(true, func() { run(s) })
	return nil
}

type socket struct {
	*stream
	messages *rate.Limiter
	answer   *socketAnswer // waits for the next batch's cursor
}

// A socketAnswer follows each of the client's messages.
type socketAnswer struct {
	Next    int64     `json:"next,string"`
	Refused []refusal `json:"refused,omitempty"`
	Error   string    `json:"error,omitempty"`
}

// missedFrame is a whole text frame: its two bytes of header, and its payload.
const missedFrame = "\x81\x0f" + `{"missed":true}`

func (s *socket) send(b eventlog.Batch) error {
	err := s.writeBatch(b, missedFrame, func(out *parcel, e cloud.Event) error {
		start, end, err := s.json(e)
		if err == nil {
			err = ws.WriteHeader(out, ws.Header{Fin: true, OpCode: ws.OpText, Length: int64(len(start) + len(end))})
		}
		out.add(start, end)
		return err
	})
	if answer := s.answer; answer != nil && err == nil {
		s.answer, answer.Next = nil, b.Cursor
		return s.writeFrame(ws.NewTextFrame(marshal(answer)))
	}
	return err
}

func (s *socket) writeFrame(f ws.Frame) error { return s.link.write(ws.MustCompileFrame(f)) }

func (s *socket) keepAlive(eventlog.Batch) error { return s.link.write(ws.CompiledPing) }

// hear reads one message or control frame.
func (s *socket) hear(first byte) error {
	s.link.limitRead(messageTimeout)
	reader := wsutil.Reader{
		Source: io.MultiReader(bytes.NewReader([]byte{first}), s.link.conn), State: ws.StateServerSide,
		CheckUTF8: true, MaxMessageSize: maxMessage, OnIntermediate: s.control,
	}
	header, err := reader.NextFrame()
	if err != nil {
		return err
	}
	if header.OpCode.IsControl() {
		return s.control(header, &reader)
	}
	message, err := io.ReadAll(&reader)
	if err == nil {
		err = s.charge()
	}
	if err != nil {
		return err
	}
	s.answer = new(socketAnswer)
	var refused []eventlog.Refusal
	edit, err := readEdit(message)
	if err == nil {
		refused, err = s.follower.Edit(s.life, edit.Add, edit.Drop)
	}
	if s.answer.Refused = refusals(refused); err != nil {
		s.answer.Error = cloud.AsError(err).Message
	}
	return nil
}

func (s *socket) charge() error {
	if s.messages == nil {
		s.messages = rate.NewLimiter(messagesPerSecond, messageBurst)
	}
	if !s.messages.Allow() {
		return cloud.Errorf(cloud.Limited, "a socket may send %d messages a second, in bursts of %d", messagesPerSecond, messageBurst)
	}
	return nil
}

func (s *socket) control(header ws.Header, payload io.Reader) error {
	var reply bytes.Buffer
	err := s.charge()
	if err == nil {
		err = wsutil.ControlHandler{Src: payload, Dst: &reply, State: ws.StateServerSide, DisableSrcCiphering: true}.Handle(header)
	}
	if reply.Len() == 0 {
		return err
	}
	if writeErr := s.link.write(reply.Bytes()); writeErr != nil || err == nil {
		return writeErr
	}
	return io.EOF // the reply was a close frame
}

// end sends the close frame that fits, unless the connection itself has failed (RFC 6455, section 7.4.1).
func (s *socket) end(cause error) {
	refusal, refused := errors.AsType[*cloud.Error](cause)
	_, malformed := errors.AsType[ws.ProtocolError](cause)
	var code ws.StatusCode
	switch {
	case refused && refusal.Code == cloud.Busy:
		code = ws.StatusGoingAway
	case refused:
		code = ws.StatusPolicyViolation
	case malformed:
		code = ws.StatusProtocolError
	case errors.Is(cause, wsutil.ErrMessageTooLarge):
		code = ws.StatusMessageTooBig
	case errors.Is(cause, wsutil.ErrInvalidUTF8):
		code = ws.StatusInvalidFramePayloadData
	default:
		return
	}
	s.link.hangUp()
	_ = s.writeFrame(ws.NewCloseFrame(ws.NewCloseFrameBody(code, cause.Error()))) // the connection closes either way
}
