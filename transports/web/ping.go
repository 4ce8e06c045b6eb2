package web

import (
	"time"

	"rsscloud/cloud"
)

// lastPingDepth is how many of a feed's newest records lastPing searches.
const lastPingDepth = 100

// pinged is the result of a ping that the cloud has accepted.
type pinged struct {
	URL    string  `json:"url"`
	Result *record `json:"result,omitzero" doc:"What came of it, if that is known within a second."`
}

func (h *Handler) pingPage() page {
	return page{
		path:      "/pingForm",
		apiPath:   "/api/ping",
		templates: []string{"ping.html"},
		isForm:    true,
		post:      newAction(h.ping, "Ping a feed", feedParam),
	}
}

func (h *Handler) ping(r request) (pinged, error) {
	url := r.form.Get("url")
	began := h.core.Now()
	result, err := h.config.Service.Ping(r.Call, url)
	if err != nil {
		return pinged{}, err
	}
	if result.Err != nil {
		return pinged{}, result.Err
	}
	return pinged{URL: url, Result: h.lastPing(r, url, began)}, nil
}

// lastPing returns the record of a feed's last ping since a time, or nil if there is none among its newest records.
func (h *Handler) lastPing(r request, url string, since time.Time) *record {
	since = since.Truncate(time.Millisecond) // the history stores whole milliseconds
	// The error is ignored because a new feed has no history until its first check ends.
	history, _ := h.core.Reports.History(r.context(), url, lastPingDepth)
	for _, entry := range history {
		if entry.Kind == cloud.RecordPing && !entry.At.Before(since) {
			return new(newRecord(entry))
		}
	}
	return nil
}
