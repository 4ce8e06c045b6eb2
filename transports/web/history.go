package web

import (
	"cmp"
	"strconv"
	"time"

	"rsscloud/cloud"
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

func (h *Handler) feedPage() page {
	return page{api: "/api/feed", get: does(h.history, "A feed's history, newest first",
		param{"url", "The feed's URL.", required}, param{"limit", "How many records, from 1 to 1000; 100 by default.", optional})}
}

func (h *Handler) history(r request) (history, error) {
	url, err := feedQuery(r.form)
	if err != nil {
		return history{}, err
	}
	limit, err := strconv.Atoi(cmp.Or(r.form.Get("limit"), defaultRecords))
	if err != nil || limit < 1 || limit > maxRecords {
		return history{}, cloud.Errorf(cloud.Invalid, "limit must be a number from 1 to %d", maxRecords)
	}
	records, err := h.cloud.History(r.context(), url, limit)
	answer := history{URL: url, Records: make([]record, len(records))}
	for i, r := range records {
		answer.Records[i] = record{
			Time: r.At.UTC(), Kind: r.Kind, Outcome: r.Outcome, Version: r.Version, Told: r.Told, Failed: r.Failed,
			Cause: r.Cause, Status: r.Status, Detail: r.Detail, Next: r.Next.UTC(),
		}
	}
	return answer, err
}
