package web

import (
	"cmp"
	"slices"
	"time"

	"rsscloud/cloud"
)

// A pinged is a ping that the cloud has accepted.
type pinged struct {
	URL    string  `json:"url"`
	Result *record `json:"result,omitzero" doc:"What came of it, if that is known within a second."`
}

func (h *Handler) pingPage() page {
	return page{path: "/pingForm", api: "/api/ping", template: "ping.html", form: true, post: does(h.ping, "Ping a feed", feedParam)}
}

func (h *Handler) ping(r request) (pinged, error) {
	answer, began := pinged{URL: r.form.Get("url")}, h.core.Now().Truncate(time.Millisecond) // as history is dated
	result, err := h.config.Service.Ping(r.Call, answer.URL)
	if err = cmp.Or(err, result.Err); err != nil {
		return answer, err
	}
	answer.Result = h.lastPing(r, answer.URL, began)
	return answer, nil
}

// lastPing returns the record of a feed's last ping since a time, if it is among the newest.
func (h *Handler) lastPing(r request, url string, since time.Time) *record {
	records, _ := h.core.Reports.History(r.context(), url, 100) // a new feed has none until its first check ends
	if i := slices.IndexFunc(records, func(r cloud.Record) bool { return r.Kind == cloud.RecordPing && !r.At.Before(since) }); i >= 0 {
		return new(newRecord(records[i]))
	}
	return nil
}
