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
	return h.serve(w, call.Request, q, inbound.Text, func(s *stream) { s.pump(lines{stream: s}, h.keepAlive) })
}

type lines struct {
	*stream
	unanswered
}

func (l lines) send(b eventlog.Batch) error {
	return l.writeBatch(b, "# missed\n", func(out *parcel, e cloud.Event) error {
		out.text(cmp.Or(e.Spelled, e.URL))
		out.text("\n")
		return nil
	})
}

func (l lines) keepAlive(eventlog.Batch) error { return l.link.write([]byte("\n")) }
