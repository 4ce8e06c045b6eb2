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
	return h.serve(w, call.Request, q, "text/event-stream", func(s *stream) { s.pump(&sse{stream: s}, h.keepAlive) })
}

type sse struct {
	*stream
	unanswered
	begun bool
}

func (s *sse) send(b eventlog.Batch) error {
	err := s.writeBatch(b, "event: missed\ndata: {\"missed\":true}\n\n", func(out *parcel, e cloud.Event) error {
		start, end, err := s.json(e)
		out.text("id: " + strconv.FormatInt(e.ID, 10) + "\ndata: ")
		out.add(start, end)
		out.text("\n\n")
		return err
	})
	begins := !s.begun
	if s.begun = true; err == nil && len(b.Events) == 0 && (begins || b.Missed) {
		return s.keepAlive(b)
	}
	return err
}

// keepAlive also moves the browser's Last-Event-ID, which an id does even without data (HTML, section 9.2.6). So a
// client has a cursor before its first event, and one whose feeds are quiet does not fall past retention.
func (s *sse) keepAlive(b eventlog.Batch) error {
	return s.link.write([]byte(":\nid: " + strconv.FormatInt(b.Cursor, 10) + "\n\n"))
}
