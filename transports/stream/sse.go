package stream

import (
	"net/http"
	"strconv"

	"rsscloud/cloud"
	"rsscloud/cloud/eventlog"
	"rsscloud/transports/internal/inbound"
)

// Events serves Server-Sent Events.
func (h *Handler) Events(w http.ResponseWriter, call inbound.Call) error {
	q, _, err := readCursorQuery(call)
	if err != nil {
		return err
	}
	return h.serve(w, call.Request, q, "text/event-stream", func(s *stream) { s.sendLog(&sse{stream: s}, h.keepAliveInterval) })
}

// An sse is the format of /events.
type sse struct {
	*stream
	sendOnly
	begun bool // the first batch has been sent
}

func (s *sse) send(b eventlog.Batch) error {
	err := s.writeBatch(b, "event: missed\ndata: {\"missed\":true}\n\n", func(out *writeBuffer, e cloud.Event) error {
		start, end, err := s.eventJSON(e)
		if err != nil {
			return err
		}
		out.addString("id: " + strconv.FormatInt(e.ID, 10) + "\ndata: ")
		out.add(start, end)
		out.addString("\n\n")
		return nil
	})
	if err != nil {
		return err
	}
	first := !s.begun
	s.begun = true
	// At the start and after a loss, the client needs a cursor even if no event carries one.
	if len(b.Events) == 0 && (first || b.Missed) {
		return s.keepAlive(b)
	}
	return nil
}

// keepAlive also moves the browser's Last-Event-ID, which an id does even without data (HTML, section 9.2.6). So a
// client has a cursor before its first event, and one whose feeds are quiet does not fall past retention.
func (s *sse) keepAlive(b eventlog.Batch) error {
	return s.conn.write([]byte(":\nid: " + strconv.FormatInt(b.Cursor, 10) + "\n\n"))
}
