package web

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strconv"
	"time"

	"rsscloud/cloud"
	"rsscloud/transports/internal/inbound"
)

const (
	defaultRecords = "100"
	maxRecords     = 1000
)

type history struct {
	URL     string   `json:"url"`
	Records []record `json:"history"`
}

type record struct {
	Time    time.Time        `json:"time"`
	Kind    cloud.RecordKind `json:"kind"`
	Outcome cloud.Outcome    `json:"outcome"`
	Version int64            `json:"version,omitzero"`
	Told    int              `json:"told,omitzero"`
	Failed  int              `json:"failed,omitzero"`
	Cause   cloud.Cause      `json:"cause,omitzero"`
	Status  int              `json:"status,omitzero"`
	Detail  string           `json:"detail,omitzero"`
	Next    time.Time        `json:"next,omitzero"`
}

// History serves a feed's history as JSON, newest first.
func (h *Handler) History(w http.ResponseWriter, call inbound.Call) error {
	url, form, err := feedQuery(call)
	if err != nil {
		return err
	}
	limit, err := strconv.Atoi(cmp.Or(form.Get("limit"), defaultRecords))
	if err != nil || limit < 1 || limit > maxRecords {
		return cloud.Errorf(cloud.Invalid, "limit must be a number from 1 to %d", maxRecords)
	}
	records, err := h.cloud.History(call.Request.Context(), url, limit)
	if err != nil {
		return err
	}
	answer := history{URL: url, Records: make([]record, len(records))}
	for i, r := range records {
		answer.Records[i] = record{
			Time: r.At.UTC(), Kind: r.Kind, Outcome: r.Outcome, Version: r.Version, Told: r.Told, Failed: r.Failed,
			Cause: r.Cause, Status: r.Status, Detail: r.Detail, Next: r.Next.UTC(),
		}
	}
	body, err := json.MarshalIndent(answer, "", "  ")
	if err != nil {
		return err
	}
	w.Header().Set("Cache-Control", "no-store")
	inbound.Reply(w, http.StatusOK, inbound.JSON, string(body)+"\n")
	return nil
}

// RefuseJSON answers a call to the JSON API with err.
func RefuseJSON(w http.ResponseWriter, _ *http.Request, err error) {
	message, _ := json.Marshal(cloud.AsError(err).Message) // a string always encodes
	inbound.ReplyError(w, err, inbound.Status(err), inbound.JSON, `{"error":`+string(message)+"}\n")
}
