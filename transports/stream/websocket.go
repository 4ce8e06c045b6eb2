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
	messagesPerSecond = 10
	messageBurst      = 2 * cloud.MaxURLs
)

// WebSocket serves the events as messages, and takes messages that add and drop feeds.
func (h *Handler) WebSocket(w http.ResponseWriter, call inbound.Call) error {
	q, _, err := readCursorQuery(call)
	if err != nil {
		return err
	}
	return h.upgrade(w, call.Request, q, func(s *stream) { s.sendLog(&webSocket{stream: s}, h.keepAliveInterval) })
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
	// Pages on any origin may connect, because no cookie or password gives a socket more than anyone could ask for.
	conn, _, _, err := ws.HTTPUpgrader{Timeout: messageTimeout}.Upgrade(r, w)
	if conn != nil {
		s.conn.useSocket(conn)
	}
	if err != nil {
		s.close()
		return nil // the upgrader has answered
	}
	s.run(true, func() { run(s) })
	return nil
}

// A webSocket is the format of /ws.
type webSocket struct {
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

func (s *webSocket) send(b eventlog.Batch) error {
	err := s.writeBatch(b, missedFrame, func(out *writeBuffer, e cloud.Event) error {
		start, end, err := s.eventJSON(e)
		if err != nil {
			return err
		}
		header := ws.Header{Fin: true, OpCode: ws.OpText, Length: int64(len(start) + len(end))}
		if err := ws.WriteHeader(out, header); err != nil {
			return err
		}
		out.add(start, end)
		return nil
	})
	if err != nil {
		return err
	}
	answer := s.answer
	if answer == nil {
		return nil
	}
	s.answer = nil
	answer.Next = b.Cursor
	return s.writeFrame(ws.NewTextFrame(marshal(answer)))
}

func (s *webSocket) writeFrame(f ws.Frame) error { return s.conn.write(ws.MustCompileFrame(f)) }

func (s *webSocket) keepAlive(eventlog.Batch) error { return s.conn.write(ws.CompiledPing) }

// receive reads one message or control frame.
func (s *webSocket) receive(first byte) error {
	s.conn.setReadTimeout(messageTimeout)
	reader := wsutil.Reader{
		Source:         io.MultiReader(bytes.NewReader([]byte{first}), s.conn.socket),
		State:          ws.StateServerSide,
		CheckUTF8:      true,
		MaxMessageSize: maxMessage,
		OnIntermediate: s.answerControl,
	}
	header, err := reader.NextFrame()
	if err != nil {
		return err
	}
	if header.OpCode.IsControl() {
		return s.answerControl(header, &reader)
	}
	message, err := io.ReadAll(&reader)
	if err != nil {
		return err
	}
	if err := s.countMessage(); err != nil {
		return err
	}
	// A bad edit is reported in the answer, and the socket stays open.
	refused, err := s.applyEdit(message)
	s.answer = &socketAnswer{Refused: refusals(refused)}
	if err != nil {
		s.answer.Error = cloud.AsError(err).Message
	}
	return nil
}

func (s *webSocket) applyEdit(message []byte) ([]eventlog.Refusal, error) {
	edit, err := readEdit(message)
	if err != nil {
		return nil, err
	}
	return s.follower.Edit(s.runCtx, edit.Add, edit.Drop)
}

// countMessage counts a message or control frame against the socket's rate, and fails if it is past that rate.
func (s *webSocket) countMessage() error {
	if s.messages == nil {
		s.messages = rate.NewLimiter(messagesPerSecond, messageBurst)
	}
	if !s.messages.Allow() {
		return cloud.Errorf(cloud.Limited, "a socket may send %d messages a second, in bursts of %d", messagesPerSecond, messageBurst)
	}
	return nil
}

func (s *webSocket) answerControl(header ws.Header, payload io.Reader) error {
	if err := s.countMessage(); err != nil {
		return err
	}
	var reply bytes.Buffer
	handler := wsutil.ControlHandler{Src: payload, Dst: &reply, State: ws.StateServerSide, DisableSrcCiphering: true}
	handleErr := handler.Handle(header)
	if reply.Len() == 0 {
		return handleErr
	}
	if err := s.conn.write(reply.Bytes()); err != nil {
		return err
	}
	if handleErr != nil {
		return io.EOF // the reply was a close frame, so end must not send another
	}
	return nil
}

// end sends the close frame that fits, unless the connection itself has failed (RFC 6455, section 7.4.1).
func (s *webSocket) end(cause error) {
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
	s.conn.shutDown()
	_ = s.writeFrame(ws.NewCloseFrame(ws.NewCloseFrameBody(code, cause.Error()))) // the connection closes either way
}
