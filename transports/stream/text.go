package stream

import (
	"cmp"
	"net/http"

	"rsscloud/cloud"
	"rsscloud/cloud/eventlog"
	"rsscloud/transports/internal/inbound"
)

// Text serves the URL of each feed that changes, one a line.
func (h *Handler) Text(w http.ResponseWriter, call inbound.Call) error {
	q, _, err := readCursorQuery(call)
	if err != nil {
		return err
	}
	q.Entries = false
	return h.serve(w, call.Request, q, inbound.Text, func(s *stream) { s.sendLog(textStream{stream: s}, h.keepAliveInterval) })
}

// A textStream is the format of /stream.txt.
type textStream struct {
	*stream
	sendOnly
}

func (t textStream) send(b eventlog.Batch) error {
	return t.writeBatch(b, "# missed\n", func(out *writeBuffer, e cloud.Event) error {
		out.addString(cmp.Or(e.Spelled, e.URL))
		out.addString("\n")
		return nil
	})
}

func (t textStream) keepAlive(eventlog.Batch) error { return t.conn.write([]byte("\n")) }
