package stream

import (
	"net/http"
	"slices"
	"time"

	"github.com/gobwas/ws"

	"rsscloud/cloud"
	"rsscloud/cloud/eventlog"
	"rsscloud/transports/internal/inbound"
)

// The live log is for people to watch, so it is read from the activity history at intervals. On a busy cloud, it
// shows only a sample of logBatch records for each interval.
const (
	logInterval = 500 * time.Millisecond
	logBatch    = 100
)

// Log serves the reference server's live log, for listed feeds and without callbacks.
func (h *Handler) Log(w http.ResponseWriter, call inbound.Call) error {
	_, cursor, err := h.core.Reports.Activity(call.Request.Context(), 0, 0)
	if err != nil {
		return err
	}
	return h.upgrade(w, call.Request, eventlog.Query{Caller: call.Caller}, func(s *stream) {
		format := &logSocket{webSocket: webSocket{stream: s}, cursor: cursor, pinged: time.Now()}
		s.sendLog(format, logInterval)
	})
}

// A logSocket is the format of /wsLog. It ignores the event log, and sends recent activity in place of keep-alives.
type logSocket struct {
	webSocket
	cursor int64
	pinged time.Time
}

type logEntry struct {
	Type string    `json:"eventtype"`
	Data logData   `json:"data"`
	Secs float64   `json:"secs"`
	Time time.Time `json:"time"`
}

type logData struct {
	URL         string `json:"resourceUrl"`
	Changed     *bool  `json:"changed,omitzero"`
	Millis      *int64 `json:"durationMs,omitzero"`
	Subscribers *int   `json:"subscriberCount,omitzero"`
	Scope       string `json:"scope,omitzero"`
	Count       int    `json:"count,omitzero"`
	Error       string `json:"error,omitzero"`
}

func (*logSocket) send(eventlog.Batch) error { return nil }

func (s *logSocket) keepAlive(b eventlog.Batch) error {
	records, cursor, err := s.core.Reports.Activity(s.runCtx, s.cursor, logBatch)
	s.cursor = cursor
	var frames []byte
	for _, a := range slices.Backward(records) {
		for _, entry := range logEntries(a) {
			frames = append(frames, ws.MustCompileFrame(ws.NewTextFrame(marshal(entry)))...)
		}
	}
	if len(frames) > 0 {
		return s.conn.write(frames)
	}
	if err != nil {
		return err
	}
	if time.Since(s.pinged) < s.keepAliveInterval {
		return nil
	}
	s.pinged = time.Now()
	return s.webSocket.keepAlive(b)
}

// logEntries returns the entries that the reference server would log for an activity.
func logEntries(a cloud.Activity) (entries []logEntry) {
	add := func(kind string, data logData) {
		data.URL = a.URL
		entries = append(entries, logEntry{Type: kind, Data: data, Secs: a.Took.Seconds(), Time: a.At.UTC()})
	}
	if a.Kind == cloud.RecordPing || a.Kind == cloud.RecordFatPing {
		add("ping", logData{Changed: new(a.Outcome == cloud.Changed), Millis: new(a.Took.Milliseconds())})
	}
	if a.Outcome == cloud.Changed {
		add("resourceChanged", logData{Subscribers: &a.Subscribers})
	}
	if a.Outcome == cloud.NotRead {
		add("error", logData{Scope: string(a.Kind), Error: a.Detail})
	}
	if a.Told > 0 {
		add("notify", logData{Count: a.Told})
	}
	if a.Kind == cloud.RecordNotification && a.Failed > 0 {
		add("notifyFailed", logData{Count: a.Failed, Error: a.Detail})
	}
	return entries
}
