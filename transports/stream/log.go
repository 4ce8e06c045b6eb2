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

// The log is for people to watch, so it is read from history at intervals, and a busy cloud's is only sampled.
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
		s.pump(&logSocket{socket: socket{stream: s}, cursor: cursor, pinged: time.Now()}, logInterval)
	})
}

type logSocket struct {
	socket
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

func (s *logSocket) keepAlive(b eventlog.Batch) (err error) {
	var records []cloud.Activity
	records, s.cursor, err = s.core.Reports.Activity(s.life, s.cursor, logBatch)
	var frames []byte
	for _, a := range slices.Backward(records) {
		for _, entry := range logEntries(a) {
			frames = append(frames, ws.MustCompileFrame(ws.NewTextFrame(marshal(entry)))...)
		}
	}
	if len(frames) > 0 {
		return s.link.write(frames)
	}
	if err != nil || time.Since(s.pinged) < s.Handler.keepAlive {
		return err
	}
	s.pinged = time.Now()
	return s.socket.keepAlive(b)
}

func logEntries(a cloud.Activity) (entries []logEntry) {
	add := func(when bool, kind string, data logData) {
		if data.URL = a.URL; when {
			entries = append(entries, logEntry{kind, data, a.Took.Seconds(), a.At.UTC()})
		}
	}
	add(a.Kind == cloud.RecordPing || a.Kind == cloud.RecordFatPing, "ping", logData{Changed: new(a.Outcome == cloud.Changed), Millis: new(a.Took.Milliseconds())})
	add(a.Outcome == cloud.Changed, "resourceChanged", logData{Subscribers: &a.Subscribers})
	add(a.Outcome == cloud.NotRead, "error", logData{Scope: string(a.Kind), Error: a.Detail})
	add(a.Told > 0, "notify", logData{Count: a.Told})
	add(a.Kind == cloud.RecordNotification && a.Failed > 0, "notifyFailed", logData{Count: a.Failed, Error: a.Detail})
	return entries
}
